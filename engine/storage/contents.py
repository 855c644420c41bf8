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

#: By a file's stamp and size: the hashes of its blocks and of parts of them, by `_name`.
Blocks = dict[tuple[int, ...], dict[str, str]]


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
        for first, last in _covering(file, start, end):
            whole, low, high = self._hashed(file, first, last), max(start, first), min(end, last)
            parts.append(whole if (low, high) == (first, last) else self._hashed(file, low, high))
        return checksums.of_bytes("".join(parts).encode())

    def known(self, file: StoredFile) -> str | None:
        """The whole file's hash, if that takes no reading."""
        if file.remote:
            return self.of(file)
        hashed, blocks = self.blocks.get(_key(file), {}), _covering(file, 0, file.stored_size)
        return self.of(file) if all(_name(*block) in hashed for block in blocks) else None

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
        for block in _covering(file, start, file.stored_size if end is None else end):
            if (then := known.get(_name(*block))) and then != _hash(file, *block):
                raise Changed(file)
        if end is None and is_settled:
            self._verified[_key(file)] = now

    def worth_keeping(self, files: tuple[StoredFile, ...]) -> Blocks:
        keys = {_key(file) for file in files} - self._unsettled
        return {key: self.blocks[key] for key in keys & self.blocks.keys()}

    def _hashed(self, file: StoredFile, start: int, end: int) -> str:
        known = self.blocks.setdefault(_key(file), {})
        if (name := _name(start, end)) not in known:
            if not _is_settled(file.stamp):
                self._unsettled.add(_key(file))
            known[name] = _hash(file, start, end)
        return known[name]


def _is_settled(stamp_: Stamp) -> bool:
    return time.time_ns() - stamp_.ctime_ns > SETTLED_NS


def _key(file: StoredFile) -> tuple[int, ...]:
    return (*file.stamp, file.stored_size)


def _name(start: int, end: int) -> str:
    return f"{start}-{end}"


def _covering(file: StoredFile, start: int, end: int) -> list[tuple[int, int]]:
    """The start and end of each block that the range touches."""
    size = file.stored_size
    return [(n, min(n + BLOCK, size)) for n in range(start - start % BLOCK, end, BLOCK)]


def _hash(file: StoredFile, start: int, end: int) -> str:
    with opened(file) as stored:
        stored.seek(start)
        return checksums.of_bytes(stored.read(end - start))
