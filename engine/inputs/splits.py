"""Cutting an input into splits."""

import os
import re
import tempfile
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path

from engine.inputs import formats, limits, streams
from engine.inputs.formats.csv.records import likely_start
from engine.inputs.source import InputFile, Piece, Source, Split

_WINDOW = 32 * 1024
_FILES_A_SPLIT = 500
# A carriage return at a window's end may be the first half of a line end.
_LINE_END = re.compile(rb"\r?\n|\r(?=[^\n])")


def splits(source: Source, size: int, scratch: Path) -> Generator[Split, None, None]:
    """Splits of about `size` unpacked bytes, in order, each made when it is asked for."""
    waiting: list[Piece] = []
    held = 0
    for file in source.files:
        for piece in _pieces(source.format, file, size, scratch):
            whole = piece.first and piece.last
            weight = sum(file.layout.groups) or piece.end - piece.start
            if waiting and (not whole or held + weight > size or len(waiting) == _FILES_A_SPLIT):
                yield Split(source.recipe, tuple(waiting))
                waiting, held = [], 0
            if whole:
                waiting.append(piece)
                held += weight
            else:
                yield Split(source.recipe, (piece,))
    if waiting:
        yield Split(source.recipe, tuple(waiting))


def join(first: Split, second: Split) -> Split:
    """One split in place of two neighbours."""
    if not second.continues:
        return replace(first, pieces=first.pieces + second.pieces)
    left, right = first.pieces[-1], second.pieces[0]
    joined = replace(
        left,
        end=right.end,
        last=right.last,
        stored_bytes=left.stored_bytes + right.stored_bytes,
        chunks=left.chunks + right.chunks,
    )
    return replace(first, pieces=(*first.pieces[:-1], joined, *second.pieces[1:]))


def _pieces(format_: str, file: InputFile, size: int, scratch: Path) -> Iterator[Piece]:
    if format_ == "parquet":
        return _row_groups(file, size)
    if blocks := formats.converted(format_, file):
        return _chunks(file, blocks, size, scratch)
    return _ranges(file, size)


def _row_groups(file: InputFile, size: int) -> Iterator[Piece]:
    groups = file.layout.groups
    total = sum(groups) or 1
    start = passed = held = stored = 0
    for end, group in enumerate(groups[:-1], 1):
        held += group
        if held >= size:
            passed += held
            share = file.size * passed // total - stored
            yield Piece(file, start, end, share, first=start == 0, last=False)
            start, held, stored = end, 0, stored + share
    yield Piece(file, start, len(groups), file.size - stored, first=start == 0, last=True)


def _ranges(file: InputFile, size: int) -> Iterator[Piece]:
    def read(position: int, count: int) -> bytes:
        with streams.opened(file) as stored:
            stored.seek(position)
            return stored.read(count)

    start, stored = file.layout.start, 0
    while (end := _cut(read, start + size, file.size, file)) < file.size:
        yield Piece(file, start, end, end - stored, first=stored == 0, last=False)
        start = stored = end
    yield Piece(file, start, file.size, file.size - stored, first=stored == 0, last=True)


def _chunks(file: InputFile, blocks: streams.Blocks, size: int, scratch: Path) -> Iterator[Piece]:
    text = bytearray()
    start = stored = position = 0

    def read(position: int, count: int) -> bytes:
        return bytes(text[position : position + count])

    def take(count: int, last: bool) -> Piece:
        nonlocal start, stored
        share = file.size - stored if last else (position - stored) * count // len(text)
        handle, name = tempfile.mkstemp(".chunk", dir=scratch)
        with os.fdopen(handle, "wb") as chunk, memoryview(text) as view:
            chunk.write(view[:count])
        del text[:count]
        piece = Piece(file, start, start + count, share, start == 0, last, (Path(name),))
        start, stored = start + count, stored + share
        return piece

    scratch.mkdir(parents=True, exist_ok=True)
    skip = file.layout.start
    for block, position in blocks:  # noqa: B007
        text += block[skip:]
        skip = max(0, skip - len(block))
        # Searching a long line anew for each of its blocks would take quadratic time.
        may_cut = b"\n" in block or b"\r" in block or len(text) > size + limits.LINE_BYTES
        while may_cut and (end := _cut(read, size, len(text), file)) < len(text):
            yield take(end, last=False)
    yield take(len(text), last=True)


def _cut(read: Callable[[int, int], bytes], target: int, total: int, file: InputFile) -> int:
    """The first likely start of a record from `target` on, or else `total`."""
    position = target - 1
    while position < total - 1:
        window = read(position, _WINDOW)
        if line_end := _LINE_END.search(window):
            start = position + line_end.end()
            if not file.layout.names:
                return start
            ahead = read(start, _WINDOW)
            return start + likely_start(ahead, file.layout.dialect, len(file.layout.names))
        position += max(1, len(window) - 1)
        if position - target > limits.LINE_BYTES:
            # The reader refuses this piece, and can say which line it is.
            return min(position, total)
    return total
