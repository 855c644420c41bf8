"""Opening and decompressing a listed file.

A file must be as it was listed both before and after each read. Splits are byte ranges of it, so a
file that changed would give rows of two versions.
"""

import contextlib
import lzma
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from engine.storage.errors import InputError

BLOCK = 2**20
#: Each ending of a compressed file's name, with the name of its codec.
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}

#: Blocks of content, each with how far into the stored file the reading has come.
Blocks = Generator[tuple[bytes, int], None, None]


@dataclass(frozen=True)
class StoredFile:
    path: Path
    #: The path below the input's folder.
    name: str
    size: int
    mtime_ns: int

    @property
    def compression(self) -> str | None:
        return next((end for end in CODECS if self.name.lower().endswith(end)), None)

    @property
    def extension(self) -> str:
        """Such as csv for orders.csv.gz."""
        name = self.name.lower().removesuffix(self.compression or "").rpartition("/")[2]
        return name.rpartition(".")[2] if "." in name else ""


@contextlib.contextmanager
def opened(file: StoredFile) -> Iterator[BinaryIO]:
    try:
        stored = file.path.open("rb")
    except FileNotFoundError:
        raise _changed(file) from None
    except OSError as error:
        raise InputError(f"it can't be read: {error.strerror}.", file.name) from None
    with stored:
        _check_unchanged(stored, file)
        try:
            yield stored
        finally:
            _check_unchanged(stored, file)


def _check_unchanged(stored: BinaryIO, file: StoredFile) -> None:
    status = os.fstat(stored.fileno())
    if (status.st_size, status.st_mtime_ns) != (file.size, file.mtime_ns):
        raise _changed(file)


def _changed(file: StoredFile) -> InputError:
    return InputError(
        "the file changed during the run. Run again once nothing writes to it, or on a copy.",
        file.name,
    )


def decompressed(file: StoredFile, block: int = BLOCK) -> Blocks:
    with opened(file) as stored:
        try:
            stream = _decompressor(stored, file.compression if file.size else None)
            while data := stream.read(block):
                yield data, stored.tell()
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise InputError(
                f"it is damaged, cut short or not a {file.compression or 'readable'} file "
                f"({error}). Get a whole copy.",
                file.name,
            ) from None


def _decompressor(stored: BinaryIO, compression: str | None) -> BinaryIO:
    if compression is None:
        return stored
    if compression == ".xz":  # Arrow lacks it
        return cast(BinaryIO, lzma.LZMAFile(stored))
    import pyarrow as pa

    # Arrow closes what it is given; a duplicate shares the position but stays apart.
    duplicate = os.fdopen(os.dup(stored.fileno()), "rb", buffering=0)
    return cast(BinaryIO, pa.CompressedInputStream(duplicate, CODECS[compression]))
