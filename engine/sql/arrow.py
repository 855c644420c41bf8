"""Arrow's batches and buffers, used directly where a Python object for each row would be slow."""

import functools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


class HeldTexts:
    """A column of texts that a task has in Arrow, and can look up by a row's place."""

    def __init__(self, chunks: "pa.ChunkedArray") -> None:
        self.chunks = chunks

    @functools.cached_property
    def whole(self) -> "pa.Array":
        return self.chunks.combine_chunks()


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


@functools.cache
def defer_pandas(runs_users_python: bool) -> None:
    """Keeps Arrow from importing pandas until something else does.

    Where pandas is installed, Arrow imports it to make its first array, which takes longer than
    many a task. So Arrow is shown that there is none, and made to look again if it is imported.
    The part of Arrow that infers types never looks again, so users' Python keeps that part whole.
    """
    import pyarrow as pa

    class Watcher:
        hiding = True

        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                if self.hiding:
                    raise ModuleNotFoundError(name)
                pa.lib._pandas_api.__init__()

    sys.meta_path.insert(0, watcher := Watcher())
    pa.array([0], pa.int8() if runs_users_python else None)
    watcher.hiding = False
