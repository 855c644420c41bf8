"""The two kinds of place that files are delivered to. Names are paths below the place."""

import contextlib
import fcntl
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from engine.delivery.leases import Lease
from engine.errors import stop_if
from engine.storage import durable
from engine.storage.connections import Bucket, Folder
from engine.storage.errors import InputError
from engine.storage.s3 import bucket_and_key

_UNSEEN, _LOCK = ".mrweb-sending", ".mrweb-lock"
_PART_BYTES, _MOST_PARTS = 2**24, 10_000


class Target(Protocol):
    def sizes(self, folder: str) -> dict[str, int]:
        """Of the files that are right in a folder."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...

    def send(self, name: str, file: Path) -> None:
        """Copies a file, which nobody sees until `reveal`."""

    def alone(self) -> contextlib.AbstractContextManager[None]:
        """Waits for any other delivery to the place, and keeps the next one waiting."""

    def reveal(self, name: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def close(self) -> None:
        """Drops what was sent and not revealed."""


def at(path: str, remote: Bucket | Folder | None, cancel: threading.Event) -> Target:
    address = remote.address(path, writing=True) if remote else path
    return (
        _Prefix(remote, address, cancel) if isinstance(remote, Bucket) else _Folder(address, cancel)
    )


class _Folder:
    """It is locked, so what is found unseen in it was left by a delivery that died."""

    def __init__(self, path: str, cancel: threading.Event) -> None:
        durable.make_folder(Path(path))
        self._root, self._cancel = Path(path).resolve(), cancel
        self._unseen, self._sent = self._root / _UNSEEN, dict[str, Path]()
        with contextlib.ExitStack() as cleanup:
            lock = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, lock)
            while not _locks(lock):
                stop_if(cancel)
                time.sleep(0.1)
            shutil.rmtree(self._unseen, ignore_errors=True)
            self._unseen.mkdir()
            cleanup.callback(shutil.rmtree, self._unseen, ignore_errors=True)
            self._cleanup = cleanup.pop_all()

    def _path(self, name: str) -> Path:
        if not (self._root / name).parent.resolve().is_relative_to(self._root):
            raise InputError(f"{Path(name).parent} is a link that leads out of it. Remove that.")
        return self._root / name

    def sizes(self, folder: str) -> dict[str, int]:
        path = self._path(f"{folder}_").parent
        return {each.name: each.lstat().st_size for each in path.glob("*")}

    def read(self, name: str) -> bytes:
        return self._path(name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        (draft := self._unseen / uuid.uuid4().hex).write_bytes(data)
        durable.make_folder(self._path(name).parent)
        durable.publish(draft, self._path(name))

    def send(self, name: str, file: Path) -> None:
        """A copy, not a link: whoever edits it must not change the run's own results."""
        stop_if(self._cancel)
        self._sent[name] = Path(shutil.copyfile(file, self._unseen / uuid.uuid4().hex))
        durable.sync(self._sent[name])

    def alone(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def reveal(self, name: str) -> None:
        durable.sync_name(self._sent[name].replace(self._path(name)))

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
        durable.sync_name(self._path(name))

    def close(self) -> None:
        self._cleanup.close()


def _locks(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Prefix:
    """S3 has no rename, but an upload in parts stays unseen until it is completed."""

    def __init__(self, remote: Bucket, address: str, cancel: threading.Event) -> None:
        self._store, self._address, self._cancel = remote.store, address, cancel
        self._bucket, key = bucket_and_key(address)
        self._prefix = key.removesuffix("/") + "/" if key else ""
        #: By name: the upload's id and its parts.
        self._uploads: dict[str, tuple[str, list[dict[str, Any]]]] = {}

    @contextlib.contextmanager
    def _object(self, name: str) -> Iterator[tuple[Any, dict[str, str]]]:
        with self._store.client(self._address) as client:
            yield client, {"Bucket": self._bucket, "Key": self._prefix + name}

    def sizes(self, folder: str) -> dict[str, int]:
        found = self._store.objects(self._bucket, prefix := self._prefix + folder, deep=False)
        return {each["Key"].removeprefix(prefix): each["Size"] for each in found if "Size" in each}

    def read(self, name: str) -> bytes:
        with self._object(name) as (client, where):
            return bytes(client.get_object(**where)["Body"].read())

    def write(self, name: str, data: bytes) -> None:
        with self._object(name) as (client, where):
            client.put_object(**where, Body=data)

    def send(self, name: str, file: Path) -> None:
        size = file.stat().st_size
        step = max(_PART_BYTES, -(-size // _MOST_PARTS))
        with self._object(name) as (client, where), file.open("rb") as source:
            upload = client.create_multipart_upload(**where)["UploadId"]
            _, parts = self._uploads[name] = upload, []
            for number, _ in enumerate(range(0, size or 1, step), 1):
                stop_if(self._cancel)
                sent = client.upload_part(
                    **where, UploadId=upload, PartNumber=number, Body=source.read(step)
                )
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})

    def alone(self) -> contextlib.AbstractContextManager[None]:
        return Lease(self._store, self._bucket, self._prefix + _LOCK).held(self._cancel)

    def reveal(self, name: str) -> None:
        upload, parts = self._uploads[name]
        with self._object(name) as (client, where):
            client.complete_multipart_upload(
                **where, UploadId=upload, MultipartUpload={"Parts": parts}
            )
        del self._uploads[name]

    def delete(self, name: str) -> None:
        with self._object(name) as (client, where):
            client.delete_object(**where)

    def close(self) -> None:
        with contextlib.suppress(InputError):  # a store that is down is not asked once for each
            for name, (upload, _) in self._uploads.items():
                with self._object(name) as (client, where):
                    client.abort_multipart_upload(**where, UploadId=upload)
