"""Arrow's batches and buffers, used directly where a Python object for each row would be slow."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def joined_bytes(array: "pa.Array") -> memoryview:
    """The values of a string or binary array without nulls, one after another."""
    _, offsets, data = array.buffers()
    bounds = memoryview(offsets).cast("i")
    return memoryview(data or b"")[bounds[array.offset] : bounds[array.offset + len(array)]]


def buffered(
    batches: "Iterator[pa.RecordBatch]", least_bytes: int
) -> "Iterator[list[pa.RecordBatch]]":
    buffer, size = [], 0
    for batch in batches:
        buffer.append(batch)
        size += batch.get_total_buffer_size()
        if size >= least_bytes:
            yield buffer
            buffer, size = [], 0
    if buffer:
        yield buffer
