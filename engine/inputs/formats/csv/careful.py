"""Reading separated text. Large clean splits take the fast path in `csv_fast`."""

import functools
import itertools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from engine.inputs import limits, streams
from engine.inputs.detect.non_data import totals_warning
from engine.inputs.errors import CutInsideRecord, Reject
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, Request, place
from engine.inputs.formats.csv.records import (
    UNCLOSED,
    Record,
    clean_records,
    loose_records,
    record_at,
    tidied,
)
from engine.inputs.source import Layout, Piece
from engine.sql.text import literal

#: Below this, the fast path saves less than importing Arrow costs.
FAST_BYTES = 2**20
#: Stand for the line ends inside a sheet's cell, so that lines and rows count alike.
_FEED, _RETURN = "\ufdd0", "\ufdd1"
_BLANK_LINES = re.compile(rb"[\r\n]+")
_RUN = 200


class Stretch(NamedTuple):
    """Clean records as they stand, records that were rewritten, or one that has a fault."""

    start: int
    end: int
    rewritten: bytes | None = None
    fault: str | None = None
    #: How many records were rewritten.
    records: int = 1


def parse(request: Request) -> Parsed:
    parsed = Parsed()
    for layout, group in itertools.groupby(request.pieces, lambda piece: piece.file.layout):
        pieces = list(group)
        texts = [streams.load(piece) for piece in pieces]
        if not layout.names:
            continue
        fast = None
        if sum(map(len, texts)) >= FAST_BYTES:
            from engine.inputs.formats.csv import fast as csv_fast

            fast = csv_fast.read(request, layout, texts)
        lines = fast.lines if fast else streams.count_lines(texts[-1])
        parsed.lines = streams.lines_above(pieces[-1]) + lines
        if fast:
            relation, counts, typed = request.view(fast.table), fast.counts, fast.typed
        else:
            relation, counts = _careful(request, pieces, texts, parsed)
            typed = set()
        cells = _cells(request, layout, typed)
        find = functools.partial(_find, pieces)
        parsed.batches.append(Batch(pieces, relation, cells, counts, find, stored=bool(fast)))
        for piece, text in zip(pieces, texts, strict=True):
            if piece.last and piece.chunks:
                parsed.warnings += totals_warning(text, piece.file.name, layout.dialect)
    return parsed


def _cells(request: Request, layout: Layout, typed: set[int]) -> dict[str, Cell]:
    """Field n is named fn, and is text unless n is in `typed`."""
    wanted = {column.name for column in request.columns}
    in_cell = f"replace(replace(f{{}}, '{_FEED}', chr(10)), '{_RETURN}', chr(13))"
    text = "f{}" if layout.sheet is None else in_cell
    return {
        name: Cell(f"f{n}") if n in typed else Cell(text=text.format(n))
        for n, name in enumerate(layout.names)
        if name in wanted
    }


def _careful(
    request: Request, pieces: Sequence[Piece], texts: list[bytes], parsed: Parsed
) -> tuple[str, list[int]]:
    """Write the well-formed records, all clean, to a scratch file for DuckDB to parse."""
    layout = pieces[0].file.layout
    request.scratch.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(".csv", dir=request.scratch)
    request.cleanup.callback(Path(name).unlink, missing_ok=True)
    counts, longest = [], 0
    with os.fdopen(handle, "wb") as copy:
        # DuckDB learns the line end from the first line, and drops a byte order mark there.
        copy.write(layout.dialect.separator.join([b"f"] * len(layout.names)) + layout.newline)
        for piece, text in zip(pieces, texts, strict=True):
            counts.append(0)
            for clean, count in _cleaned(request, piece, text, parsed):
                copy.write(clean)
                counts[-1] += count
                longest = max(longest, len(clean))
    return _read_csv(name, layout, longest), counts


def _cleaned(
    request: Request, piece: Piece, text: bytes, parsed: Parsed
) -> Iterator[tuple[bytes, int]]:
    """Clean text, with how many records it holds. Bad records go to `parsed`."""
    layout = piece.file.layout
    valid = streams.is_utf8(text)
    single = _clean(layout, 1, valid)
    line = position = 0
    for stretch in _stretches(piece, text, _RUN, valid):
        if stretch.fault:
            parsed.rejected += 1
            if len(parsed.rejects) < request.max_rejects:
                line += streams.count_lines(text, position, stretch.start)
                position = stretch.start
                parsed.rejects.append(
                    Reject(place(piece, line), _text(text, stretch), stretch.fault)
                )
        elif stretch.rewritten is not None:
            yield stretch.rewritten, stretch.records
        else:
            run = text[stretch.start : stretch.end]
            # A run that more clean records follow has its full length.
            if single.match(text, stretch.end):
                yield run, _RUN
            else:
                yield run, len(single.findall(run))


def _clean(layout: Layout, most: int, valid: bool) -> re.Pattern[bytes]:
    ending = layout.dialect.separator * layout.padding + layout.newline
    return clean_records(layout.dialect, len(layout.names), ending, most, ascii_only=not valid)


def _stretches(piece: Piece, text: bytes, most: int, valid: bool) -> Iterator[Stretch]:
    layout = piece.file.layout
    clean = _clean(layout, most, valid)
    loose = loose_records(layout.dialect, len(layout.names), layout.padding, most)
    position = 0
    while position < len(text):
        if run := clean.match(text, position):
            yield Stretch(position, run.end())
            position = run.end()
            continue
        if valid and (run := loose.match(text, position)):
            tidy, count = tidied(run[0], layout.dialect, layout.newline)
            yield Stretch(position, run.end(), tidy, records=count)
            position = run.end()
            continue
        if not layout.null_rows and (run := _BLANK_LINES.match(text, position)):
            position = run.end()
            continue
        record = record_at(text, position, layout.dialect)
        position = record.end
        may_close = not piece.last and len(text) - record.start <= limits.LINE_BYTES
        if record.fault == UNCLOSED and may_close:
            raise CutInsideRecord
        if not record.fault and _is_blank(record, layout):
            continue
        fault = record.fault or _fault(
            record, layout, valid or streams.is_utf8(text[record.start : position])
        )
        yield Stretch(record.start, position, None if fault else _rewritten(record, layout), fault)


def _is_blank(record: Record, layout: Layout) -> bool:
    if record.fields == [b"\x1a"]:
        return True
    if layout.null_rows and len(record.fields) == len(layout.names):
        return False
    return not any(record.fields) and (layout.quoted_nulls or b"" not in record.fields)


def _fault(record: Record, layout: Layout, decodes: bool) -> str | None:
    count, width = len(record.fields), len(layout.names)
    if not decodes:
        return f"it has bytes that are not {layout.encoding}. Set encoding, such as cp1252"
    if count < width or any(record.fields[width:]):
        return f"it has {count} field{'s' * (count != 1)}, not {width}"
    return None


def _rewritten(record: Record, layout: Layout) -> bytes:
    return layout.dialect.written(record.fields[: len(layout.names)]) + layout.newline


def _read_csv(path: str, layout: Layout, longest: int) -> str:
    fields = ", ".join(f"f{n}: 'VARCHAR'" for n in range(len(layout.names)))
    quote = literal(layout.dialect.quote.decode())
    line_size = max(2**20, longest + 2)
    return (
        f"read_csv({literal(path)}, columns = {{{fields}}}, auto_detect = false, header = true, "
        f"delim = {literal(layout.dialect.separator.decode())}, quote = {quote}, escape = {quote}, "
        f"allow_quoted_nulls = {layout.quoted_nulls}, hive_partitioning = false, parallel = false, "
        f"max_line_size = {line_size}, buffer_size = {line_size * 2})"
    )


def _text(text: bytes, stretch: Stretch) -> str:
    record = text[stretch.start : stretch.end].rstrip(b"\r\n")
    return record.decode(errors="backslashreplace").replace(_FEED, "\n").replace(_RETURN, "\r")


def _find(pieces: Sequence[Piece], index: int, records: list[int]) -> list[Found]:
    piece, found = pieces[index], []
    text = streams.load(piece)
    wanted, line, position = set(records), 0, 0
    stretches = _stretches(piece, text, 1, streams.is_utf8(text))
    good = (stretch for stretch in stretches if not stretch.fault)
    for number, stretch in enumerate(itertools.islice(good, records[-1] + 1)):
        if number in wanted:
            line += streams.count_lines(text, position, stretch.start)
            position = stretch.start
            found.append(Found(place(piece, line), _text(text, stretch)))
    return found
