"""Arrow's buffers, used directly where a Python object for each row would be slow."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def joined_bytes(array: "pa.Array") -> memoryview:
    """The values of a string or binary array without nulls, one after another."""
    _, offsets, data = array.buffers()
    bounds = memoryview(offsets).cast("i")
    return memoryview(data or b"")[bounds[array.offset] : bounds[array.offset + len(array)]]
