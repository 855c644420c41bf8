"""Small fragments from all over an input, from which a preview's sample is drawn."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from engine import inputs
from engine.inputs.source import Fragment, InputFile, Source
from engine.inputs.splits import next_record

PLACES = 24
_PLACE_BYTES = 128 << 10
#: A row group is read whole, so larger ones make for fewer places.
_GROUP_BYTES = 8 << 20


def places(source: Source, scratch: Path) -> Iterator[Fragment]:
    """In the input's order, its start and its end among them. A small input is covered whole."""
    files = [source.files[n] for n in _evenly(len(source.files), PLACES)]
    total = sum(file.size for file in files) or 1
    for file in files:
        count = max(1, PLACES * file.size // total)
        if source.format == "parquet":
            groups = list(inputs.fragments(source, file, 1, scratch))
            largest = max(_GROUP_BYTES, *(group.unpacked_bytes for group in groups))
            affordable = count * _GROUP_BYTES // largest
            yield from (groups[n] for n in _evenly(len(groups), affordable))
        elif _can_enter(source, file) and file.size - file.layout.start > count * _PLACE_BYTES:
            span = file.size - file.layout.start - _PLACE_BYTES
            yield from (_at(file, n) for n in _evenly(span + 1, count))
        else:
            yield from itertools.islice(
                inputs.fragments(source, file, _PLACE_BYTES, scratch), count
            )


def _can_enter(source: Source, file: InputFile) -> bool:
    """Compressed text, and numbered lines, can only be read from the start."""
    return not (source.is_streamed(file) or file.layout.line_column or source.format == "rows")


def _evenly(size: int, count: int) -> list[int]:
    return sorted({n * (size - 1) // max(1, count - 1) for n in range(count if size else 0)})


def _at(file: InputFile, offset: int) -> Fragment:
    """The records that start about `offset` bytes into the file."""
    target = file.layout.start + offset
    start = next_record(file, target) if offset else target
    end = next_record(file, target + _PLACE_BYTES)
    return Fragment(file, start, end, end - start, first=not offset, last=end == file.size)
