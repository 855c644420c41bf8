"""The kernel for Match: `matcher.c` finds a pattern's groups in the lines that it can."""

import array
import ctypes
import itertools
from collections.abc import Sequence

import pyarrow as pa

from engine import compiled
from engine.task.matcher.program import program_for


class _Program(ctypes.Structure):
    _fields_ = compiled.numbers("steps count sets groups")


def captures(
    lines: pa.ChunkedArray, pattern: str, groups: Sequence[str]
) -> list[pa.ChunkedArray] | None:
    """Each group's texts, which are null where only RE2 can tell. None if it must for all.

    The lines are the scanner's.
    """
    if (program := program_for(pattern, tuple(groups))) is None:
        return None
    steps = pa.py_buffer(array.array("i", itertools.chain.from_iterable(program.steps)))
    sets = pa.py_buffer(b"".join(program.sets))
    struct = _Program(steps.address, len(program.steps), sets.address, len(groups))
    found: list[list[pa.Array]] = [[] for _ in groups]
    for chunk in lines.chunks:
        _, views, text, *_ = chunk.buffers()
        valid = pa.allocate_buffer(len(chunk) // 8 + 1)
        values = [pa.allocate_buffer(16 * len(chunk)) for _ in groups]
        addresses = (ctypes.c_int64 * len(groups))(*(own.address for own in values))
        given = (text.address, text.size, views.address, len(chunk), valid.address)
        left = compiled.call("match", struct, *given, ctypes.addressof(addresses))
        for arrays, own in zip(found, values, strict=True):
            buffers = [valid if left else None, own, text]
            arrays.append(pa.Array.from_buffers(pa.string_view(), len(chunk), buffers, left))
    return [pa.chunked_array(arrays, pa.string_view()) for arrays in found]
