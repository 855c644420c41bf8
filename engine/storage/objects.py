"""An object in S3 as a file that can be read and entered anywhere.

Every request names the ETag that was listed, so all that is read belongs to that one version.
"""

import collections
import contextlib
import io
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field
from typing import TypeVar

from engine.frozen import frozen
from engine.storage.errors import InputError
from engine.storage.s3 import Refused, Store

T = TypeVar("T")
Range = tuple[int, int]

#: Opening an input looks at both ends of each file several times, so that much of them is kept.
_END_BYTES = 2**16
#: The most that is fetched ahead of one object, and that is kept of all.
HEAD_BYTES, _KEPT_BYTES = 2**20, 40 * 2**20
#: A reader that keeps going on asks for twice as much each time, up to this.
_MOST_AHEAD = 2**23
_AT_ONCE = 16


class Replaced(Exception):
    """The object is gone, or another has its key."""


@frozen
class StoredObject:
    bucket: str
    key: str
    etag: str
    size: int
    store: Store = field(repr=False)
    #: The name of the connection that it was listed through, if any.
    connection: str | None = None

    @property
    def address(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    @property
    def identity(self) -> list[object]:
        """The key counts too, since some stores' ETags say nothing of the bytes."""
        return [self.store.endpoint, self.address, self.etag, self.size]

    def fetch(self, start: int, end: int) -> bytes:
        """Botocore repeats a request that fails, but not one whose answer breaks off."""
        from botocore import exceptions

        broken = (exceptions.HTTPClientError, exceptions.IncompleteReadError)
        for attempt in range(self.store.attempts):
            time.sleep(0.1 * (2**attempt - 1))
            try:
                with self.store.client(self.address) as client:
                    answer = client.get_object(
                        Bucket=self.bucket,
                        Key=self.key,
                        Range=f"bytes={start}-{end - 1}",
                        IfMatch=self.etag,
                    )
                    with contextlib.closing(answer["Body"]) as body, contextlib.suppress(*broken):
                        # Not every store heeds the condition.
                        if answer.get("ETag", self.etag).strip('"') != self.etag.strip('"'):
                            raise Replaced
                        if answer["ContentLength"] != end - start:
                            raise InputError("the store ignores byte ranges.", self.address)
                        return bytes(body.read())
            except Refused as error:
                raise Replaced if error.status in (404, 412, 416) else error from None
        message = "the store keeps breaking off its answer. Check that it is up, and run again."
        raise InputError(message, self.address)

    @property
    def ends(self) -> list[Range]:
        if self.size <= 2 * _END_BYTES:
            return [(0, self.size)]
        return [(0, _END_BYTES), (self.size - _END_BYTES, self.size)]

    @property
    def head(self) -> Range:
        return 0, min(self.size, HEAD_BYTES)

    def part(self, start: int, end: int) -> bytes:
        for first, last in (self.head, *self.ends):
            if first <= start and end <= last:
                data = _kept.get(self, (first, last), fetching=(first, last) in self.ends)
                if data is not None:
                    return data[start - first : end - first]
        return self.fetch(start, end)


class _Kept:
    """The ranges that were fetched last."""

    def __init__(self) -> None:
        self._ranges: dict[tuple[StoredObject, Range], bytes] = {}
        self._size, self._lock = 0, threading.Lock()

    def get(self, stored: StoredObject, range_: Range, fetching: bool = True) -> bytes | None:
        data = self._ranges.get(key := (stored, range_))
        if data is None and fetching:
            data = stored.fetch(*range_)
        if data is not None:
            with self._lock:
                self._size += len(data) - len(self._ranges.pop(key, b""))
                self._ranges[key] = data
                while self._size > _KEPT_BYTES:
                    self._size -= len(self._ranges.pop(next(iter(self._ranges))))
        return data


_kept = _Kept()


class ObjectReader(io.BufferedIOBase):
    """`replaced` makes the error for an object that is no longer the one that was listed."""

    def __init__(self, stored: StoredObject, replaced: Callable[[], Exception]) -> None:
        self._stored, self._replaced = stored, replaced
        self._position = self._held_at = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self._stored.size)[whence] + offset
        if position < 0:
            raise OSError("that is before the object's start")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start, left = self._position, max(0, self._stored.size - self._position)
        size = left if size is None or size < 0 else min(size, left)
        offset = start - self._held_at
        data = self._held[offset : offset + size] if offset >= 0 else b""
        if missing := size - len(data):
            start += len(data)
            goes_on = start == self._held_at + len(self._held)
            ahead = min(2 * len(self._held), _MOST_AHEAD) if goes_on else 0
            end = min(start + max(missing, ahead), self._stored.size)
            try:
                self._held_at, self._held = start, self._stored.part(start, end)
            except Replaced:
                raise self._replaced() from None
            data += self._held[:missing]
        self._position += size
        return data

    read1 = read


def fetching_ahead(
    items: Iterable[T], wanted: Callable[[T], Iterable[tuple[StoredObject, Range]]]
) -> Iterator[T]:
    """The items, while the heads or ends that the next ones want are fetched side by side."""

    def fetch(item: T) -> None:
        for stored, range_ in wanted(item):
            _kept.get(stored, range_)

    upcoming, threads = iter(items), ThreadPoolExecutor(_AT_ONCE, "fetch")
    begun = collections.deque(
        (item, threads.submit(fetch, item)) for item in itertools.islice(upcoming, 2 * _AT_ONCE)
    )
    try:
        while begun:
            item, fetching = begun.popleft()
            with contextlib.suppress(Replaced):  # its reader will find that, and say so
                fetching.result()
            begun += ((new, threads.submit(fetch, new)) for new in itertools.islice(upcoming, 1))
            yield item
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
