"""A file's text as UTF-8, whatever it is stored in, and the lines in such text."""

import bisect
import codecs
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import cast

from engine.inputs import limits
from engine.inputs.source import Fragment, InputFile, LeftOut
from engine.storage.errors import InputError
from engine.storage.files import BLOCK, Blocks, decompressed, opened

LINE_END = re.compile(rb"\r\n?|\n")

# What can't be decoded becomes a byte that is not UTF-8, so readers meet one kind of bad text.
codecs.register_error("mrweb_mark", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


def text_blocks(file: InputFile, encoding: str, block: int = BLOCK) -> Blocks:
    if encoding == "utf-8":
        yield from decompressed(file, block)
        return
    decoder = codecs.getincrementaldecoder(encoding)("mrweb_mark")
    try:
        for data, position in decompressed(file, block):
            yield decoder.decode(data).encode(errors="surrogateescape"), position
        yield decoder.decode(b"", final=True).encode(errors="surrogateescape"), file.size
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} ({error}). Change encoding.", file.name) from None


def first_block(blocks: Blocks) -> bytes:
    with contextlib.closing(blocks):
        return next(blocks, (b"", 0))[0]


def head(blocks: Blocks, file: InputFile, size: int, lines: int) -> tuple[bytes, bool]:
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
    if not file.is_seekable or file.layout.encoding != "utf-8":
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


def text_of(fragment: Fragment) -> bytes:
    if fragment.chunks:
        data = b"".join(chunk.read_bytes() for chunk in fragment.chunks if chunk.exists())
    else:
        with opened(fragment.file) as stored:
            stored.seek(fragment.start)
            data = stored.read(fragment.end - fragment.start)
    if len(data) != fragment.end - fragment.start:
        raise InputError("part of it was lost while it was read. Run again.", fragment.file.name)
    return data


def load(fragment: Fragment) -> bytes:
    data = text_of(fragment)
    check_lengths(data, fragment.file.name, lines_above(fragment), relative=not fragment.first)
    return _without_left_out(data, fragment)


def left_out(fragment: Fragment) -> list[LeftOut]:
    """The ranges that reach into the fragment, counted from its start."""
    layout = fragment.file.layout
    start = fragment.start + (layout.start if fragment.chunks else 0)
    size = fragment.end - fragment.start
    first = bisect.bisect_right(layout.left_out, start, key=lambda each: each.end)
    last = bisect.bisect_left(layout.left_out, start + size, key=lambda each: each.start)
    return [
        LeftOut(max(0, begin - start), min(size, end - start), rows if begin >= start else 0)
        for begin, end, rows in layout.left_out[first:last]
    ]


def _without_left_out(data: bytes, fragment: Fragment) -> bytes:
    parts, position = [], 0
    for start, end, _ in left_out(fragment):
        parts += [data[position:start], b"\r\n" * count_lines(data, start, end)]
        position = end
    return b"".join([*parts, data[position:]]) if parts else data


def tail(file: InputFile, size: int, unpack: bool = False) -> bytes | None:
    """The last text, from midway in a line; None if it would have to be unpacked for that."""
    if not file.is_seekable:
        last = b""
        for block, _ in text_blocks(file, file.layout.encoding) if unpack else ():
            last = (last + block)[-size:]
        return last if unpack else None
    with opened(file) as stored:
        mark = stored.read(4) if file.layout.encoding in ("utf-16", "utf-32") else b""
        stored.seek(max(0, file.size - size) // 4 * 4)
        return (mark + stored.read()).decode(file.layout.encoding, "replace").encode()


def undecodable(encoding: str) -> tuple[str, str]:
    """The reason and the remedy for a record whose bytes the encoding doesn't have."""
    return f"it has bytes that are not {encoding}", "Set encoding to the one that the file is in"


def lines_above(fragment: Fragment) -> int:
    return fragment.file.layout.start_line if fragment.first else 0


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
