"""Knows a range of an input file by its bytes, so that a renamed or grown file is recognised.

A file is hashed in blocks, each once. The blocks' hashes are remembered between runs under the
file's stamp, so an untouched file is not read at all. A stamp is trusted only once it is a little
old, since a second edit within one tick of the clock would leave it the same. An object in S3
is known by its key, ETag and size, and is never read for that.
"""

import time
from dataclasses import dataclass, field

from engine.digest import digest
from engine.storage import checksums
from engine.storage.files import BLOCK, Changed, Stamp, StoredFile, opened, stamp

#: Longer than the coarsest clock of a file system.
SETTLED_NS = 2_100_000_000

#: By a file's stamp and size: each block's hash, by the block's number.
Blocks = dict[tuple[int, ...], dict[int, str]]


@dataclass
class Contents:
    blocks: Blocks = field(default_factory=dict)
    #: The files that were too fresh to remember when they were hashed.
    _unsettled: set[tuple[int, ...]] = field(default_factory=set)
    _whole: dict[tuple[int, ...], str] = field(default_factory=dict)
    #: For a file that was touched: the stamp with which all its bytes were last found the same.
    _verified: dict[tuple[int, ...], Stamp] = field(default_factory=dict)

    def of(self, file: StoredFile, start: int = 0, end: int | None = None) -> str:
        """A hash of a range of the stored bytes, which is the same wherever the file ends."""
        if file.remote:
            return digest([file.remote.identity, start, end])
        if end is None:
            if _key(file) not in self._whole:
                self._whole[_key(file)] = self.of(file, 0, file.stored_size)
            return self._whole[_key(file)]
        parts = []
        for number in _covering(start, end):
            first, last = _extent(file, number)
            whole = self._block(file, number)
            low, high = max(start, first), min(end, last)
            parts.append(whole if (low, high) == (first, last) else _hash(file, low, high))
        return checksums.of_bytes("".join(parts).encode())

    def known(self, file: StoredFile) -> str | None:
        """The whole file's hash, if that takes no reading."""
        if file.remote:
            return self.of(file)
        hashed, blocks = self.blocks.get(_key(file), {}), _covering(0, file.stored_size)
        return self.of(file) if all(number in hashed for number in blocks) else None

    def verify(self, file: StoredFile, start: int = 0, end: int | None = None) -> None:
        """Raises Changed unless a range that was hashed, and then read, still has those bytes."""
        if file.remote or not file.stored_size:
            return
        with opened(file) as stored:
            now = stamp(stored)
        trusted = None if _key(file) in self._unsettled else file.stamp
        if now in (trusted, self._verified.get(_key(file))):
            return
        is_settled = _is_settled(now)
        known = self.blocks.get(_key(file), {})
        for number in _covering(start, file.stored_size if end is None else end):
            if number in known and known[number] != _hash(file, *_extent(file, number)):
                raise Changed(file)
        if end is None and is_settled:
            self._verified[_key(file)] = now

    def worth_keeping(self, files: tuple[StoredFile, ...]) -> Blocks:
        keys = {_key(file) for file in files} - self._unsettled
        return {key: self.blocks[key] for key in keys & self.blocks.keys()}

    def _block(self, file: StoredFile, number: int) -> str:
        known = self.blocks.setdefault(_key(file), {})
        if number not in known:
            if not _is_settled(file.stamp):
                self._unsettled.add(_key(file))
            known[number] = _hash(file, *_extent(file, number))
        return known[number]


def _is_settled(stamp_: Stamp) -> bool:
    return time.time_ns() - stamp_.ctime_ns > SETTLED_NS


def _key(file: StoredFile) -> tuple[int, ...]:
    return (*file.stamp, file.stored_size)


def _covering(start: int, end: int) -> range:
    return range(start // BLOCK, -(-end // BLOCK))


def _extent(file: StoredFile, number: int) -> tuple[int, int]:
    return number * BLOCK, min((number + 1) * BLOCK, file.stored_size)


def _hash(file: StoredFile, start: int, end: int) -> str:
    with opened(file) as stored:
        stored.seek(start)
        return checksums.of_bytes(stored.read(end - start))
