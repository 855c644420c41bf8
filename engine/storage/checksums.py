"""Checksums, which tell a changed or damaged file. They are no defence against forgery."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import xxhash


def of_bytes(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def of_file(path: Path) -> str:
    hasher: Any = xxhash.xxh3_128
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, hasher).hexdigest())


def of_new_file(path: Path) -> str:
    """For a file that this run wrote, which is read once however often it is renamed or linked."""
    status = path.stat()
    known = _known(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    if not known:
        known.append(of_file(path))
    return known[0]


@functools.lru_cache(maxsize=4096)
def _known(*identity: int) -> list[str]:
    return []
