"""A lock in S3: an object that is made only if it isn't there, and rewritten while it is held.

One that has stopped changing was left by a delivery that died. So no two clocks need agree.
"""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

from engine.errors import stop_if
from engine.storage.errors import InputError
from engine.storage.s3 import Refused, Store

_RENEW_SECONDS, _POLL_SECONDS = 3, 0.2
ABANDONED_SECONDS = 20
_TAKEN, _GONE, _UNSUPPORTED = (409, 412), 404, 501


class Lease:
    def __init__(self, store: Store, bucket: str, key: str) -> None:
        self._store, self._address = store, f"s3://{bucket}/{key}"
        self._where = {"Bucket": bucket, "Key": key}

    @contextlib.contextmanager
    def held(self, cancel: threading.Event) -> Iterator[None]:
        self._take(cancel)
        done = threading.Event()
        (renewing := threading.Thread(target=self._renew, args=[done], daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            with contextlib.suppress(InputError), self._store.client(self._address) as client:
                client.delete_object(**self._where)

    def _take(self, cancel: threading.Event) -> None:
        seen, since = None, time.monotonic()
        while True:
            is_abandoned = seen and time.monotonic() > since + ABANDONED_SECONDS
            try:
                self._write(**{"IfMatch": seen} if is_abandoned else {"IfNoneMatch": "*"})
                return
            except Refused as error:
                if error.status == _UNSUPPORTED:  # a store that can't lock must still take files
                    return
                if error.status not in _TAKEN and not (is_abandoned and error.status == _GONE):
                    raise
            if (present := self._etag()) != seen:
                seen, since = present, time.monotonic()
            cancel.wait(_POLL_SECONDS)
            stop_if(cancel)

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(_RENEW_SECONDS):
            with contextlib.suppress(InputError):
                self._write()

    def _write(self, **condition: object) -> None:
        with self._store.client(self._address) as client:
            client.put_object(**self._where, **condition, Body=uuid.uuid4().hex)

    def _etag(self) -> str | None:
        try:
            with self._store.client(self._address) as client:
                return str(client.head_object(**self._where)["ETag"])
        except Refused as error:
            if error.status != _GONE:
                raise
        return None
