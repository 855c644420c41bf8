"""Opening and decompressing a listed file.

A file must be as it was listed both before and after each read. Splits are byte ranges of it, so a
file that changed would give rows of two versions.
"""

import contextlib
import functools
import lzma
import os
import zipfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, cast

from engine.storage.errors import InputError

BLOCK = 2**20
#: Each ending of a compressed file's name, with the name of its codec if we have one.
CODECS = {
    ".gz": "gzip", ".deflate": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz",
    ".snappy": None, ".lzo": None, ".lzo_deflate": None, ".7z": None, ".rar": None, ".tgz": None,
}  # fmt: skip

#: What zipfile raises for an archive that is damaged, locked or in an unknown form.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)

#: Blocks of content, each with how far into the stored file the reading has come.
Blocks = Generator[tuple[bytes, int], None, None]


@dataclass(frozen=True)
class StoredFile:
    path: Path
    #: The path below the input's folder.
    name: str
    size: int
    mtime_ns: int
    #: Where this is one of several in a stored file (a zip's member, a sheet): that file's size.
    outer_size: int | None = None
    member: str | None = None

    @property
    def stored_size(self) -> int:
        return self.outer_size or self.size

    @property
    def is_seekable(self) -> bool:
        return not (self.compression or self.member)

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
    if (status.st_size, status.st_mtime_ns) != (file.stored_size, file.mtime_ns):
        raise _changed(file)


def _changed(file: StoredFile) -> InputError:
    return InputError(
        "the file changed during the run. Run again once nothing writes to it, or on a copy.",
        file.name,
    )


def archive(file: StoredFile) -> zipfile.ZipFile:
    return _archive(file.path, file.stored_size, file.mtime_ns, os.getpid())


@functools.lru_cache(maxsize=2)
def _archive(path: Path, *version: int) -> zipfile.ZipFile:
    """Kept open, since reading its directory again for each member would take quadratic time."""
    return zipfile.ZipFile(path)


def decompressed(file: StoredFile, block: int = BLOCK) -> Blocks:
    if file.size and file.compression and not CODECS[file.compression]:
        raise InputError(
            f"mrweb can't unpack {file.compression} files. Unpack it first (Hadoop's own: "
            "hadoop fs -text), or write it as .gz or .zst.",
            file.name,
        )
    with opened(file) as stored:
        try:
            if file.member:
                stored = cast(BinaryIO, archive(file).open(file.member))
            stream = _decompressor(stored, file.compression if file.size else None)
            while data := stream.read(block):
                yield data, stored.tell()
        except (*ZIP_ERRORS, lzma.LZMAError) as error:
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

    # Arrow closes what it is given, and `opened` still needs the file.
    borrowed = SimpleNamespace(read=stored.read, close=lambda: None, closed=False)
    return cast(
        BinaryIO, pa.CompressedInputStream(pa.PythonFile(borrowed, "r"), CODECS[compression])
    )
