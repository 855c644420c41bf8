"""`lines` and `bytes`: a row a line."""

import array
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from engine.inputs import streams
from engine.inputs.formats.shared import Batch, Cell, Found, Parsed, Request, Survey, place
from engine.inputs.source import Column, InputFile, Layout
from engine.inputs.spec import InputSpec


def survey(files: Sequence[InputFile], spec: InputSpec) -> Survey:
    raw = spec.format == "bytes"
    found = Survey(columns=[Column("line", "BLOB" if raw else "VARCHAR", declared=True)])
    skip = spec.skip or 0
    for file in files:
        encoding = "utf-8" if raw else found.encoding(file, spec, streams.UNICODE)
        text, _ = streams.head(file, encoding, 4096, skip)
        start = 0 if raw and not skip else streams.after_lines(text, skip)
        found.files.append(replace(file, layout=Layout(encoding, start, skip)))
        found.options.append({} if raw else {"encoding": encoding})
    return found


def parse(request: Request) -> Parsed:
    import pyarrow as pa

    parsed = Parsed()
    texts = [streams.load(piece) for piece in request.pieces]
    if request.recipe.format == "lines":
        for number, piece in enumerate(request.pieces):
            if not streams.is_utf8(texts[number]):
                texts[number] = texts[number].decode(errors="replace").encode()
                parsed.warnings.append(
                    f"{piece.file.name}: bytes that are not {piece.file.layout.encoding} were "
                    "replaced by \ufffd. Set encoding, or use format: bytes to keep them."
                )
    lines, counts = split_lines(texts)
    if request.recipe.format == "lines":
        lines = lines.view(pa.large_string())

    def find(piece: int, records: list[int]) -> list[Found]:
        return [Found(place(request.pieces[piece], record), "") for record in records]

    view = request.view(pa.Table.from_arrays([lines], ["line"]))
    parsed.batches.append(Batch(request.pieces, view, {"line": Cell("line")}, counts, find))
    unended = texts[-1][-1:] not in (b"\n", b"\r", b"")
    parsed.lines = streams.lines_above(request.pieces[-1]) + counts[-1] - unended
    return parsed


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
