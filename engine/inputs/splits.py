"""Dividing an input into splits.

Text is divided where a record probably starts. The reader proves it: a split that ends inside
quotes raises CutInsideRecord, and is joined to the next. Text that can't be entered midway
(compressed, in another encoding, a sheet) is streamed into scratch files, one a fragment.
"""

import re
import uuid
import zlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path

from engine.inputs import limits, streams
from engine.inputs.formats import multiline, xlsx
from engine.inputs.formats.csv.records import likely_start
from engine.inputs.formats.json import document
from engine.inputs.source import Fragment, InputFile, Source, Split
from engine.storage.files import Blocks, opened

_WINDOW = 32 * 1024
#: A file's last fragment may be this much larger, as in Hadoop, since a sliver is not worth a task.
_SLACK = 1.1
#: Up to so many files, each has tasks of its own.
_FEW_FILES = 32
#: In a pack of tiny files.
_USUAL_FILES, _MOST_FILES = 128, 500
# A carriage return at a window's end may be the first half of a line end.
_LINE_END = re.compile(rb"\r?\n|\r(?=[^\n])")

#: Is given the last text of each file whose end could not be seen when it was opened.
OnEnd = Callable[[InputFile, bytes], None] | None


def plan_splits(
    source: Source, size: int, scratch: Path, on_end: OnEnd = None
) -> Generator[Split, None, None]:
    """Splits of about `size` decompressed bytes, in order, each made when it is asked for."""
    return packed(source, size, lambda file: fragments(source, file, size, scratch, on_end))


def packed(
    source: Source, size: int, divide: Callable[[InputFile], Iterator[Fragment]]
) -> Generator[Split, None, None]:
    """Each fragment is a split, except that small files are put together if there are many.

    A file's own bytes decide whether a pack ends with it. So a file that is added, removed or
    renamed changes only its own pack, and the results of the others can be reused.
    """
    waiting: list[Fragment] = []
    held = count = 0
    for file in source.files:
        for fragment in divide(file):
            whole = fragment.first and fragment.last
            if waiting and (not whole or held + fragment.unpacked_bytes > size):
                yield Split(source.recipe, tuple(waiting))
                waiting, held = [], 0
            if whole:
                waiting.append(fragment)
                held += fragment.unpacked_bytes
            else:
                yield Split(source.recipe, (fragment,))
        count += 1
        if _ends_a_pack(source, file, size, count):
            if waiting:
                yield Split(source.recipe, tuple(waiting))
            waiting, held, count = [], 0, 0
    if waiting:
        yield Split(source.recipe, tuple(waiting))


def _ends_a_pack(source: Source, file: InputFile, size: int, count: int) -> bool:
    if len(source.files) <= _FEW_FILES or count == _MOST_FILES:
        return True
    chance = source.estimated_size_of(file) / size + (1 / _USUAL_FILES if count > 4 else 0)
    return zlib.crc32((file.ends or str(file.size)).encode()) < chance * 2**32


def fragments(
    source: Source, file: InputFile, size: int, scratch: Path, on_end: OnEnd = None
) -> Iterator[Fragment]:
    """Each starts `size` bytes after the last, so those of a file stay the same as it grows."""
    if source.format == "parquet":
        yield from _row_groups(file, size)
    elif not source.is_streamed(file):
        yield from _counted(_ranges(file, size))
    else:
        tail = b""
        for fragment in _counted(_chunks(file, _blocks(source.format, file), size, scratch)):
            if on_end and file.layout.end_unseen:
                with fragment.chunks[0].open("rb") as chunk:
                    chunk.seek(max(0, fragment.end - fragment.start - limits.TAIL_BYTES))
                    tail = (tail + chunk.read())[-limits.TAIL_BYTES :]
                if fragment.last:
                    on_end(file, tail)
            yield fragment


def _counted(of_a_file: Iterator[Fragment]) -> Iterator[Fragment]:
    """A task can't know its lines' numbers unless the text before it has been read."""
    lines = 0
    for fragment in of_a_file:
        counted = replace(fragment, lines_before=lines)
        if fragment.file.layout.line_column and not fragment.last:
            lines += streams.lines_above(fragment) + streams.count_lines(streams.text_of(fragment))
        yield counted


def join_splits(first: Split, second: Split) -> Split:
    """One split in place of two neighbours."""
    if not second.continues:
        return replace(first, fragments=first.fragments + second.fragments)
    left, right = first.fragments[-1], second.fragments[0]
    joined = replace(
        left,
        end=right.end,
        last=right.last,
        stored_bytes=left.stored_bytes + right.stored_bytes,
        chunks=left.chunks + right.chunks,
    )
    return replace(first, fragments=(*first.fragments[:-1], joined, *second.fragments[1:]))


def _blocks(format_: str, file: InputFile) -> Blocks:
    if format_ == "xlsx":
        return xlsx.blocks(file)
    decode = document.blocks if file.layout.document else streams.text_blocks
    return decode(file, file.layout.encoding)


def _row_groups(file: InputFile, size: int) -> Iterator[Fragment]:
    groups = file.layout.groups
    total = sum(groups) or 1
    start = passed = held = stored = 0
    for end, group in enumerate(groups[:-1], 1):
        held += group
        if held >= size:
            passed += held
            share = file.size * passed // total - stored
            yield Fragment(file, start, end, share, first=start == 0, last=False)
            start, held, stored = end, 0, stored + share
    yield Fragment(file, start, len(groups), file.size - stored, first=start == 0, last=True)


def next_record(file: InputFile, target: int) -> int:
    """In plain text: the first likely start of a record from `target` on, or else the end."""

    def read(position: int, count: int) -> bytes:
        with opened(file) as stored:
            stored.seek(position)
            return stored.read(count)

    return _boundary(read, target, file.size, file)


def _ranges(file: InputFile, size: int) -> Iterator[Fragment]:
    start, stored = file.layout.start, 0
    while file.size - start > size * _SLACK:
        if (end := next_record(file, start + size)) >= file.size:
            break
        yield Fragment(file, start, end, end - stored, first=stored == 0, last=False)
        start = stored = end
    yield Fragment(file, start, file.size, file.size - stored, first=stored == 0, last=True)


def _chunks(file: InputFile, blocks: Blocks, size: int, scratch: Path) -> Iterator[Fragment]:
    """Text goes straight to its chunk. Only that in which a chunk may end is held."""
    text = bytearray()
    start = stored = position = written = 0
    chunk = scratch / f"{uuid.uuid4().hex}.chunk"

    def read(position: int, count: int) -> bytes:
        return bytes(text[position : position + count])

    def write(count: int) -> None:
        nonlocal written
        with chunk.open("ab") as out, memoryview(text) as view:
            written += out.write(view[:count])
        del text[:count]

    def take(count: int, last: bool) -> Fragment:
        nonlocal start, stored, written, chunk
        write(count)
        whole = written + len(text)
        share = file.size - stored if last else (position - stored) * written // whole
        fragment = Fragment(file, start, start + written, share, start == 0, last, True, (chunk,))
        start, stored, written = start + written, stored + share, 0
        chunk = chunk.with_stem(uuid.uuid4().hex)
        return fragment

    scratch.mkdir(parents=True, exist_ok=True)
    skip = file.layout.start
    try:
        for block, position in blocks:  # noqa: B007
            text += block[skip:]
            skip = max(0, skip - len(block))
            # Searching a long line anew for each of its blocks would take quadratic time.
            may_end = b"\n" in block or b"\r" in block or len(text) > limits.LINE_BYTES
            while may_end and written + len(text) > size * _SLACK:
                if (end := _boundary(read, size - written, len(text), file)) >= len(text):
                    break
                yield take(end, last=False)
            write(min(len(text), size - written - 1))
        yield take(len(text), last=True)
    finally:
        chunk.unlink(missing_ok=True)


def _boundary(read: Callable[[int, int], bytes], target: int, total: int, file: InputFile) -> int:
    """The first likely start of a record from `target` on, or else `total`."""
    position = target - 1
    while position < total - 1:
        window = read(position, _WINDOW)
        if line_end := _LINE_END.search(window):
            start = position + line_end.end()
            if pattern := file.layout.record_start:
                return multiline.next_start(read, start, total, pattern)
            if not file.layout.names:
                return start
            ahead = read(start, _WINDOW)
            return start + likely_start(ahead, file.layout.dialect, len(file.layout.names))
        position += max(1, len(window) - 1)
        if position - target > limits.LINE_BYTES:
            # The reader refuses this fragment, and can say which line it is.
            return min(position, total)
    return total
