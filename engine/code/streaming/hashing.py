"""Java's hash of each key, by which Hadoop's partitioners choose a reducer."""

from typing import Any

import numpy as np
import pyarrow as pa

from engine.sql.arrow import joined_bytes

#: Times 31 it is 1, in 32 bits.
_INVERSE = pow(31, -1, 2**32)
#: At once, as each takes 12 bytes meanwhile.
_MOST_UNITS = 1 << 20


def of_text(keys: pa.Array) -> pa.Array:
    """`Text.hashCode`, which HashPartitioner uses: over the signed bytes, starting from 1."""
    return _hashes(keys, np.int8, 1)


def of_fields(keys: pa.Array) -> pa.Array:
    """KeyFieldBasedPartitioner's, over the bytes of the chosen fields, starting from 0."""
    return _hashes(keys, np.int8, 0)


def of_string(keys: pa.Array) -> pa.Array:
    """`String.hashCode`, which that partitioner uses if no field is chosen: over UTF-16."""
    if bytes(joined_bytes(keys)).isascii():
        return of_fields(keys)
    units = [key.decode(errors="replace").encode("utf-16-le") for key in keys.to_pylist()]
    return _hashes(pa.array(units, pa.binary()), np.dtype("<u2"), 0)


def as_java_reads(keys: pa.Array) -> pa.Array:
    """Bytes that are not UTF-8 become U+FFFD."""
    try:
        keys.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([k.decode(errors="replace").encode() for k in keys.to_pylist()], keys.type)
    return keys


def _hashes(keys: pa.Array, unit: Any, first: int) -> pa.Array:
    """`h = 31 * h + unit` for each unit of each key, without the sign bit.

    Each unit is divided by 31 to the power of its place in the whole buffer. One running sum then
    serves all the keys: a key's share of it, times 31 to the power of its end, is its hash.
    """
    units = np.frombuffer(joined_bytes(keys), unit)
    if len(units) > _MOST_UNITS and (half := len(keys) // 2):
        return pa.concat_arrays([_hashes(part, unit, first) for part in (keys[:half], keys[half:])])
    bounds = np.frombuffer(keys.buffers()[1], np.int32)[keys.offset :][: len(keys) + 1]
    bounds = (bounds - bounds[0]) // units.itemsize
    powers, sums = _powers(31, len(units)), _powers(_INVERSE, len(units))
    sums[0] = 0
    sums[1:] *= units.astype(np.uint32)
    np.cumsum(sums, out=sums)
    starts, ends = bounds[:-1], bounds[1:]
    hashes = (sums[ends] - sums[starts]) * powers[ends] + first * powers[ends - starts]
    return pa.array((hashes & 0x7FFFFFFF).astype(np.int32))


def _powers(base: int, last: int) -> Any:
    powers = np.full(last + 1, base, np.uint32)
    powers[0] = 1
    return np.cumprod(powers, out=powers)
