"""Opening and decompressing a listed file.

A file must hold the bytes that were listed both before and after each read. Splits are byte ranges
of it, so one that changed would give rows of two versions. Text may grow, unseen by its readers.
"""

import contextlib
import functools
import io
import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from isal import igzip, isal_zlib

from engine.frozen import frozen
from engine.storage import checksums
from engine.storage.errors import InputError
from engine.storage.objects import HEAD_BYTES, ObjectReader, Range, StoredObject, fetching_ahead

BLOCK = 2**20
#: So much of each end of a text tells one that has grown from one that was replaced.
END_BYTES = 4096
#: Each ending of a compressed file's name, with the name of its codec if we have one.
CODECS = {
    ".gz": "gzip", ".deflate": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz",
    ".snappy": None, ".lzo": None, ".lzo_deflate": None, ".7z": None, ".rar": None, ".tgz": None,
}  # fmt: skip

#: What zipfile raises for an archive that is damaged, locked or in an unknown form.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)

_UNPACKING_ERRORS: Any = (*ZIP_ERRORS, lzma.LZMAError, isal_zlib.error)

#: Blocks of content, each with how far into the stored file the reading has come.
Blocks = Generator[tuple[bytes, int], None, None]


class Stamp(NamedTuple):
    """Any write changes it, even one that puts the size and the time of modification back."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @staticmethod
    def of(status: os.stat_result) -> "Stamp":
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


@frozen
class StoredFile:
    path: Path
    #: The path below the input's folder.
    name: str
    size: int
    stamp: Stamp
    #: Where this is one of several in a stored file (a zip's member, a sheet): that file's size.
    outer_size: int | None = None
    member: str | None = None
    #: For text that may grow: a checksum of its first and last bytes.
    ends: str = ""
    #: Its last line has no end, and was taken to be whole. So it must not grow.
    lacks_line_end: bool = False
    #: It is still being written, and may end inside the quotes of a record.
    unfinished: bool = False
    #: For an object in S3, whose `path` then only tells it from others.
    remote: StoredObject | None = None

    @property
    def address(self) -> str:
        return self.remote.address if self.remote else str(self.path)

    @property
    def mtime_ns(self) -> int:
        return self.stamp.mtime_ns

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


_File = TypeVar("_File", bound=StoredFile)


class Changed(InputError):
    """A file no longer has the bytes that were listed."""

    def __init__(self, stored: StoredFile) -> None:
        super().__init__(
            "the file changed during the run. Run again once nothing replaces it, or on a copy.",
            stored.name,
        )
        self.args, self.path = (stored,), stored.path


class _FirstBytes(io.FileIO):
    """A file that seems to end at `size`."""

    size = 0

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: max(0, self.size - self.tell())]) or 0

    def readall(self) -> bytes:
        return os.read(self.fileno(), max(0, self.size - self.tell()))


def in_turn(files: Sequence[_File], whole: bool = False) -> Iterable[_File]:
    """For a loop that would otherwise wait for S3 at each file.

    It looks at each one's ends, or at a packed one's start. With `whole`, it reads the small ones.
    """

    def wanted(file: _File) -> list[tuple[StoredObject, Range]]:
        if not (stored := file.remote) or not stored.size or (whole and stored.size > HEAD_BYTES):
            return []
        ranges = [stored.head] if whole or file.compression else stored.ends
        return [(stored, each) for each in ranges]

    return fetching_ahead(files, wanted) if files[1:] and files[0].remote else files


def open_stored(file: StoredFile) -> BinaryIO:
    """Whatever is at the file's path now, up to the file's size."""
    if file.remote:
        return cast(BinaryIO, ObjectReader(file.remote, lambda: Changed(file)))
    try:
        raw = _FirstBytes(file.path)
    except (FileNotFoundError, NotADirectoryError):
        raise Changed(file) from None
    except OSError as error:
        raise InputError(f"it can't be read: {error.strerror}.", file.name) from None
    raw.size = file.stored_size
    return io.BufferedReader(raw)


@contextlib.contextmanager
def opened(file: StoredFile) -> Iterator[BinaryIO]:
    with open_stored(file) as stored:
        _require_listed_bytes(stored, file)
        try:
            yield stored
        finally:
            _require_listed_bytes(stored, file)


@contextlib.contextmanager
def on_disk(file: StoredFile, ranges: Iterable[tuple[int, int]] = ()) -> Iterator[BinaryIO]:
    """Like `opened`, for a reader in another process. An object is copied: `ranges`, or all."""
    with opened(file) as stored:
        if not file.remote:
            yield stored
            return
        with tempfile.TemporaryFile() as copy:
            copy.truncate(file.stored_size)
            for start, end in ranges or [(0, file.stored_size)]:
                copy.seek(stored.seek(start))
                for position in range(start, end, BLOCK):
                    copy.write(stored.read(min(BLOCK, end - position)))
            copy.seek(0)
            yield copy


def stamp(stored: BinaryIO) -> Stamp:
    return Stamp.of(os.fstat(stored.fileno()))


def ends(stored: BinaryIO, size: int) -> str:
    count = min(size, END_BYTES)
    first, last = (os.pread(stored.fileno(), count, start) for start in (0, size - count))
    return checksums.of_bytes(first + last)


def _require_listed_bytes(stored: BinaryIO, file: StoredFile) -> None:
    if file.remote:  # each of its reads does
        return
    now, then = stamp(stored), file.stamp
    is_untouched = (now.size, now.mtime_ns) == (then.size, then.mtime_ns)
    if not is_untouched and not (now.size > then.size and file.ends == ends(stored, file.size)):
        raise Changed(file)


def archive(file: StoredFile) -> zipfile.ZipFile:
    whole = StoredFile(file.path, file.path.name, file.stored_size, file.stamp, remote=file.remote)
    return _archive(whole, os.getpid())


@functools.lru_cache(maxsize=2)
def _archive(file: StoredFile, process: int) -> zipfile.ZipFile:
    """Kept open, since reading its directory again for each member would take quadratic time."""
    return zipfile.ZipFile(open_stored(file) if file.remote else file.path)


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
        except _UNPACKING_ERRORS as error:
            raise InputError(
                f"it is damaged, cut short or not a {file.compression or 'readable'} file "
                f"({error}). Get a whole copy.",
                file.name,
            ) from None


def _decompressor(stored: BinaryIO, compression: str | None) -> BinaryIO:
    if compression is None:
        return stored
    if compression == ".gz":  # twice as fast as Arrow's zlib
        return cast(BinaryIO, igzip.IGzipFile(fileobj=stored))
    if compression == ".xz":  # Arrow lacks it
        return cast(BinaryIO, lzma.LZMAFile(stored))
    import pyarrow as pa

    # Arrow closes what it is given, and `opened` still needs the file.
    borrowed = SimpleNamespace(read=stored.read, close=lambda: None, closed=False)
    return cast(
        BinaryIO, pa.CompressedInputStream(pa.PythonFile(borrowed, "r"), CODECS[compression])
    )
