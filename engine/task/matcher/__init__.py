"""The kernels for Match, over the scanner's lines. Each gives null for a line that needs SQL."""

import array
import ctypes
import itertools
from collections.abc import Sequence

import pyarrow as pa

from engine import compiled
from engine.task.matcher.program import program_for


class _Program(ctypes.Structure):
    _fields_ = compiled.numbers("steps count sets groups")


class _Lines(ctypes.Structure):
    _fields_ = compiled.numbers("text size views count valid")


def _described(lines: pa.Array) -> tuple[_Lines, pa.Buffer, pa.Buffer]:
    """With their text, and room to say which of them a kernel has done."""
    (_, views, text, *_), valid = lines.buffers(), pa.allocate_buffer(len(lines) // 8 + 1)
    return _Lines(text.address, text.size, views.address, len(lines), valid.address), text, valid


def spaced(lines: pa.ChunkedArray, lowercase: bool) -> pa.ChunkedArray:
    arrays = []
    for chunk in lines.chunks:
        described, text, valid = _described(chunk)
        # Only the pages that it writes take memory.
        offsets, out = pa.allocate_buffer(4 * len(chunk) + 4), pa.allocate_buffer(text.size)
        left = compiled.call("space", described, lowercase, offsets.address, out.address)
        buffers = [valid if left else None, offsets, out]
        arrays.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, left))
    return pa.chunked_array(arrays, pa.string())


def captures(lines: pa.ChunkedArray, pattern: str, groups: Sequence[str]) -> list[pa.ChunkedArray]:
    """Each group's texts; or nothing, if the pattern has what `matcher.c` doesn't know."""
    if (program := program_for(pattern, tuple(groups))) is None:
        return []
    steps = pa.py_buffer(array.array("i", itertools.chain.from_iterable(program.steps)))
    sets = pa.py_buffer(b"".join(program.sets))
    struct = _Program(steps.address, len(program.steps), sets.address, len(groups))
    found: list[list[pa.Array]] = [[] for _ in groups]
    for chunk in lines.chunks:
        described, text, valid = _described(chunk)
        values = [pa.allocate_buffer(16 * len(chunk)) for _ in groups]
        addresses = (ctypes.c_int64 * len(groups))(*(own.address for own in values))
        left = compiled.call("match", described, *map(ctypes.addressof, (struct, addresses)))
        for arrays, own in zip(found, values, strict=True):
            buffers = [valid if left else None, own, text]
            arrays.append(pa.Array.from_buffers(pa.string_view(), len(chunk), buffers, left))
    return [pa.chunked_array(arrays, pa.string_view()) for arrays in found]
