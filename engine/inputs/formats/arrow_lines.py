"""Lines as one Arrow array, for the formats that go on with Arrow's functions."""

import array
from typing import Any


def split_lines(texts: list[bytes]) -> tuple[Any, list[int]]:
    """An Arrow array of the lines of all the texts, and how many each has."""
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = [_with_newlines(text) for text in texts]
    lines = pc.split_pattern(one_value(b"".join(texts)), b"\n").values[:-1]
    counts = [text.count(b"\n") for text in texts[:-1]]
    return lines.cast(pa.large_binary()), [*counts, len(lines) - sum(counts)]


def _with_newlines(text: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if not text or text.endswith(b"\n") else text + b"\n"


def one_value(data: bytes) -> Any:
    """An Arrow array whose only value is these bytes, not a copy of them."""
    import pyarrow as pa

    offsets = pa.py_buffer(array.array("q", [0, len(data)]))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
