"""A file's bytes: checked against the listing, unpacked, and turned into UTF-8."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Generator, Iterator, Sequence
from typing import BinaryIO, cast

from engine.inputs import limits
from engine.inputs.errors import InputError
from engine.inputs.source import InputFile, Piece

BLOCK = 2**20
LINE_END = re.compile(rb"\r\n?|\n")
UNICODE = ("utf_8", "utf_16", "utf_32")

#: Blocks of text, each with how far into the stored file the reading has come.
Blocks = Generator[tuple[bytes, int], None, None]

# What can't be decoded becomes a byte that is not UTF-8, so readers meet one kind of bad text.
codecs.register_error("mrweb_mark", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


@contextlib.contextmanager
def opened(file: InputFile) -> Iterator[BinaryIO]:
    """The stored file, which must be as it was listed both before and after it is read."""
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


def _check_unchanged(stored: BinaryIO, file: InputFile) -> None:
    status = os.fstat(stored.fileno())
    if (status.st_size, status.st_mtime_ns) != (file.size, file.mtime_ns):
        raise _changed(file)


def _changed(file: InputFile) -> InputError:
    return InputError(
        "the file changed during the run. Run again once nothing writes to it, or on a copy.",
        file.name,
    )


def unpacked(file: InputFile, block: int = BLOCK) -> Blocks:
    with opened(file) as stored:
        try:
            stream = _unpacker(stored, file.packing if file.size else None)
            while data := stream.read(block):
                yield data, stored.tell()
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"it is damaged, cut short or not a {file.packing or 'readable'} file ({error}). "
                "Get a whole copy.",
                file.name,
            ) from None


def _unpacker(stored: BinaryIO, packing: str | None) -> BinaryIO | io.BufferedIOBase:
    match packing:
        case ".gz":
            return gzip.GzipFile(fileobj=stored)
        case ".bz2":
            return bz2.BZ2File(stored)
        case ".xz":
            return lzma.LZMAFile(stored)
        case ".zst":
            import pyarrow as pa

            # Arrow closes what it is given; a duplicate shares the position but stays apart.
            duplicate = os.fdopen(os.dup(stored.fileno()), "rb", buffering=0)
            return cast(BinaryIO, pa.CompressedInputStream(duplicate, "zstd"))
    return stored


def text_blocks(file: InputFile, encoding: str, block: int = BLOCK) -> Blocks:
    if encoding == "utf-8":
        yield from unpacked(file, block)
        return
    decoder = codecs.getincrementaldecoder(encoding)("mrweb_mark")
    try:
        for data, position in unpacked(file, block):
            yield decoder.decode(data).encode(errors="surrogateescape"), position
        yield decoder.decode(b"", final=True).encode(errors="surrogateescape"), file.size
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} ({error}). Change encoding.", file.name) from None


def first_block(blocks: Blocks) -> bytes:
    with contextlib.closing(blocks):
        return next(blocks, (b"", 0))[0]


def guess_encoding(file: InputFile, size: int, candidates: tuple[str, ...]) -> str:
    """The first of the candidates that the file's start could be in."""
    from charset_normalizer import from_bytes

    data = first_block(unpacked(file, size))
    if len(data) == size:
        # Half a character at the end would rule out the right encoding.
        data = data[: next((n for n in range(size, 0, -4) if data[n - 2 : n].isascii()), size)]
    matches = from_bytes(
        data, cp_isolation=list(candidates), threshold=100.0, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    return codecs.lookup(next((c for c in candidates if c in possible), "utf_8")).name


def head(file: InputFile, encoding: str, size: int, lines: int) -> tuple[bytes, bool]:
    return head_of(text_blocks(file, encoding, size), file, size, lines)


def head_of(blocks: Blocks, file: InputFile, size: int, lines: int) -> tuple[bytes, bool]:
    """Whole lines from the top, at least `lines` of them, and whether they are all there is."""
    text, seen = bytearray(), 0
    with contextlib.closing(blocks):
        for data, _ in blocks:
            if (len(text) >= size and seen > lines) or len(text) > 2 * limits.LINE_BYTES:
                check_lengths(text, file.name, 0, relative=False)
                return bytes(text[: max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1]), False
            text += data
            seen += count_lines(data)
    check_lengths(text, file.name, 0, relative=False)
    return bytes(text), True


def windows(file: InputFile, count: int, size: int) -> Iterator[bytes]:
    """Stretches of text from all over a file, or from its top where it can't be entered midway."""
    if file.packing or file.layout.encoding != "utf-8":
        yield first_block(text_blocks(file, file.layout.encoding, count * size))
        return
    with opened(file) as stored:
        for start in sorted({max(0, file.size - size) * n // count for n in range(count + 1)}):
            stored.seek(start)
            yield stored.read(size)


def elsewhere(files: Sequence[InputFile]) -> Iterator[bytes]:
    """About 2 MB of text from all over an input."""
    chosen = [*files[: -1 : 1 + len(files) // 32], files[-1]]
    for file in chosen:
        yield from windows(file, max(1, 32 // len(chosen)), 2**16)


def load(piece: Piece) -> bytes:
    if piece.chunks:
        data = b"".join(_chunks(piece))
    else:
        with opened(piece.file) as stored:
            stored.seek(piece.start)
            data = stored.read(piece.end - piece.start)
    if len(data) != piece.end - piece.start:
        raise InputError("part of it was lost while it was read. Run again.", piece.file.name)
    check_lengths(data, piece.file.name, lines_above(piece), relative=not piece.first)
    return data


def _chunks(piece: Piece) -> Iterator[bytes]:
    for chunk in piece.chunks:
        with contextlib.suppress(FileNotFoundError):
            yield chunk.read_bytes()


def lines_above(piece: Piece) -> int:
    return piece.file.layout.start_line if piece.first else 0


def count_lines(data: bytes | bytearray, start: int = 0, end: int | None = None) -> int:
    """The line ends of any kind in a range."""
    count = data.count(b"\n", start, end)
    if data.find(b"\r", start, end) >= 0:
        count += data.count(b"\r", start, end) - data.count(b"\r\n", start, end)
    return count


def after_lines(data: bytes, count: int) -> int:
    """The position after a byte order mark and `count` lines."""
    position = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    for _ in range(count):
        if not (end := LINE_END.search(data, position)):
            return len(data)
        position = end.end()
    return position


def check_lengths(data: bytes | bytearray, file: str, above: int, *, relative: bool) -> None:
    position = 0
    while len(data) - position > limits.LINE_BYTES:
        reach = position + limits.LINE_BYTES + 1
        end = data.rfind(b"\n", position, reach)
        end = data.rfind(b"\r", position, reach) if end < 0 else end
        if end < 0:
            raise limits.long_line(file, above + count_lines(data, 0, position) + 1, relative)
        position = end + 1


def is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), BLOCK):
            decoder.decode(data[start : start + BLOCK], final=start + BLOCK >= len(data))
    except UnicodeDecodeError:
        return False
    return True
