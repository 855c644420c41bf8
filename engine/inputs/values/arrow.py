"""Gives a column of texts its type in Arrow, if all are spelled so plainly that this is exact."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.inputs.values import spelling
from engine.sql.arrow import joined_bytes

_ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
}
#: Arrow would also take 1 for true, and a timestamp without its seconds.
_SHORTEST = {"BOOLEAN": len("true"), "TIMESTAMP": len("2026-01-31 23:59:59")}
#: Few enough for what is worked out about them to stay in the processor's cache.
_BATCH_ROWS = 2**16


def typed(column: pa.ChunkedArray, type_: str, mark: str) -> pa.ChunkedArray | None:
    """`mark` is the decimal mark."""
    if type_ not in _ARROW_TYPES:
        return None
    pointed = column if type_ != "DOUBLE" or mark == "." else _swapped(column, mark)
    try:
        values = pointed.cast(_ARROW_TYPES[type_])
    except pa.ArrowInvalid:
        return None
    if type_ in ("BIGINT", "DOUBLE"):
        for start in range(0, len(pointed), _BATCH_ROWS):
            texts = pointed.slice(start, _BATCH_ROWS).combine_chunks().drop_null()
            if len(texts) and not _are_plain_numbers(texts, whole=type_ == "BIGINT"):
                return None
    elif type_ in _SHORTEST and pc.any(pc.less(pc.binary_length(column), _SHORTEST[type_])).as_py():
        return None
    return values


def _swapped(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """With the mark and the point in each other's places."""
    texts = column.combine_chunks()
    *others, data = texts.buffers()
    table = bytes.maketrans(f"{mark}.".encode(), f".{mark}".encode())
    buffers = [*others, pa.py_buffer(bytes(data or b"").translate(table))]
    return pa.chunked_array(
        [pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)]
    )


def _are_plain_numbers(texts: pa.Array, whole: bool) -> bool:
    """Of texts that Arrow has read as numbers: it also takes 007, +5, .5, 0x1F, 1e999 and nan."""
    data = np.frombuffer(joined_bytes(texts), np.uint8)
    bounds = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    bounds = np.subtract(bounds, bounds[0], dtype=np.intp)
    starts, ends = bounds[:-1], bounds[1:]
    if data.max() > ord("9"):
        return False
    negative = data.take(starts) == ord("-")
    starts = starts + negative
    firsts = data.take(starts)
    zeros = np.flatnonzero(firsts == ord("0"))
    seconds = starts[zeros] + 1
    if firsts.min() < ord("0") or (data.take(seconds[seconds < ends[zeros]]) != ord(".")).any():
        return False
    if whole:
        return not negative[zeros].any()
    digits = ends - starts
    if digits.max() > spelling.SAFE_DIGITS:
        digits -= pc.match_substring(texts, ".").to_numpy(zero_copy_only=False)
    return bool(digits.max() <= spelling.SAFE_DIGITS and data.take(ends - 1).min() >= ord("0"))
