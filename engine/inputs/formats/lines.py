"""`lines` and `bytes`: a row a line."""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import pyarrow as pa

from engine.inputs import scanner, streams
from engine.inputs.errors import BadRecord
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place
from engine.inputs.scanner import BYTES, LINE, Records, Scanned, Wanted
from engine.inputs.source import Fragment


def parse(context: ReadContext) -> Parsed:
    first, *others = context.fragments
    if context.recipe.format == "bytes" and len(first.chunks) > 1 and not others:
        return _a_chunk_at_a_time(context, first)
    parsed = Parsed()
    texts = [streams.load(fragment) for fragment in context.fragments]
    bad: list[list[int]] = [[] for _ in texts]
    is_text = context.recipe.format == "lines"
    whole = [Records(0, {"line": Wanted(LINE if is_text else BYTES)})]
    if not (scanned := scanner.scan(texts, None, whole)):
        for index, fragment in enumerate(context.fragments):
            texts[index], bad[index] = _decodable(context, fragment, texts[index], parsed)
        scanned = scanner.scan(texts, None, whole)
    assert scanned

    def find(fragment: int, records: list[int]) -> list[Found]:
        # For each bad line, how many good ones come before it.
        before = [line - n for n, line in enumerate(bad[fragment])]
        lines = (record + bisect.bisect_right(before, record) for record in records)
        return [Found(place(context.fragments[fragment], line), "") for line in lines]

    parsed.texts, counts = texts if is_text else None, scanned.counts
    (table,) = scanned.tables
    view, cells = context.view(table), {"line": Cell("line")}
    passed = None if any(bad) else list(map(range, counts))
    batch = Batch(context.fragments, view, cells, counts, find, passed=passed, table=table)
    parsed.batches.append(batch)
    parsed.lines = streams.lines_above(context.fragments[-1]) + scanned.line_ends + len(bad[-1])
    return parsed


def _a_chunk_at_a_time(context: ReadContext, fragment: Fragment) -> Parsed:
    """For a mapper that gets the whole of a compressed file, which may not fit in memory."""

    def scans() -> Iterator[Scanned]:
        for chunk in fragment.chunks:
            end = fragment.start + chunk.stat().st_size
            text = streams.load(replace(fragment, end=end, chunks=(chunk,)))
            yield cast(Scanned, scanner.scan([text], None, [Records(0, {"line": Wanted(BYTES)})]))

    def rows() -> pa.RecordBatchReader:
        batches = (batch for scanned in scans() for batch in scanned.tables[0].to_batches())
        return pa.RecordBatchReader.from_batches(pa.schema({"line": pa.binary_view()}), batches)

    def find(_: int, records: list[int]) -> list[Found]:
        return [Found(place(fragment, record), "") for record in records]

    counts, ends = zip(*((s.counts[0], s.line_ends) for s in scans()), strict=True)
    batch = Batch([fragment], context.view(rows), {"line": Cell("line")}, [sum(counts)], find)
    return Parsed([batch], lines=streams.lines_above(fragment) + sum(ends))


def _decodable(
    context: ReadContext, fragment: Fragment, text: bytes, parsed: Parsed
) -> tuple[bytes, list[int]]:
    """The lines that are UTF-8, and the numbers of the others, which go to `parsed`."""
    lines = text.splitlines(keepends=True)
    bad = [n for n, line in enumerate(lines) if not streams.is_utf8(line)]
    reason, remedy = streams.undecodable(fragment.file.layout.encoding)
    for n in bad[: context.max_bad - len(parsed.bad_records)]:
        shown = lines[n].rstrip(b"\r\n").decode(errors="backslashreplace")
        parsed.bad_records.append(
            BadRecord(place(fragment, n), shown, reason, None, f"{remedy}, or format: bytes")
        )
    parsed.bad_count += len(bad)
    return b"".join(line.rstrip(b"\r\n") + b"\n" for line in filter(streams.is_utf8, lines)), bad
