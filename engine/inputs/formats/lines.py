"""`lines` and `bytes`: a row a line."""

import array
import bisect
import codecs
import contextlib
from typing import Any

from engine.inputs import streams
from engine.inputs.errors import BadRecord
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place

_RARE = b"\x1f\x1e\x1d\x1c\x01\x02"
_BLOCK = 2**22


def parse(context: ReadContext) -> Parsed:
    parsed = Parsed()
    texts = [streams.load(fragment) for fragment in context.fragments]
    bad: list[list[int]] = [[] for _ in texts]
    for index, fragment in enumerate(context.fragments):
        if context.recipe.format == "lines" and not streams.is_utf8(texts[index]):
            lines = texts[index].splitlines(keepends=True)
            bad[index] = [n for n, line in enumerate(lines) if not streams.is_utf8(line)]
            reason, remedy = streams.undecodable(fragment.file.layout.encoding)
            for n in bad[index][: context.max_bad - len(parsed.bad_records)]:
                text = lines[n].rstrip(b"\r\n").decode(errors="backslashreplace")
                parsed.bad_records.append(
                    BadRecord(place(fragment, n), text, reason, None, f"{remedy}, or format: bytes")
                )
            parsed.bad_count += len(bad[index])
            good = filter(streams.is_utf8, lines)
            texts[index] = b"".join(line.rstrip(b"\r\n") + b"\n" for line in good)
    table, counts = _table(texts, raw=context.recipe.format == "bytes")

    def find(fragment: int, records: list[int]) -> list[Found]:
        # For each bad line, how many good ones come before it.
        before = [line - n for n, line in enumerate(bad[fragment])]
        lines = (record + bisect.bisect_right(before, record) for record in records)
        return [Found(place(context.fragments[fragment], line), "") for line in lines]

    if table["line"].type == "string":
        parsed.arrow_lines = table["line"]
    view = context.view(table)
    passed = None if any(bad) else list(map(range, counts))
    cells = {"line": Cell("line")}
    parsed.batches.append(Batch(context.fragments, view, cells, counts, find, passed=passed))
    unended = texts[-1][-1:] not in (b"\n", b"\r", b"")
    parsed.lines = streams.lines_above(context.fragments[-1]) + counts[-1] + len(bad[-1]) - unended
    return parsed


def _table(texts: list[bytes], raw: bool) -> tuple[Any, list[int]]:
    """The lines of all the texts as an Arrow table, and how many each has."""
    import pyarrow as pa
    from pyarrow import csv

    # Arrow's CSV reader needs the least memory, given a separator that never occurs.
    ended = [text if text[-1:] in b"\n" else text + b"\n" for text in texts[:-1]]
    data = b"".join([*ended, texts[-1]])
    unused = next((mark for mark in _RARE if mark not in data), None)
    # It drops a byte order mark, and refuses an empty text or a line longer than a block.
    if unused and not data.startswith(codecs.BOM_UTF8):
        with contextlib.suppress(pa.ArrowInvalid):
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=["line"]),
                csv.ParseOptions(delimiter=chr(unused), quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    check_utf8=False, column_types={"line": pa.binary() if raw else pa.string()}
                ),
            )
            counts = [streams.count_lines(text) for text in ended]
            return table, [*counts, len(table) - sum(counts)]
    lines, counts = split_lines(texts)
    return pa.Table.from_arrays([lines if raw else lines.view(pa.large_string())], ["line"]), counts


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
