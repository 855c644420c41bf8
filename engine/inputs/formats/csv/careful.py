"""The careful path for separated text: each record is passed as clean, rewritten or rejected."""

import codecs
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from engine.inputs import limits, streams
from engine.inputs.errors import BadRecord, CutInsideRecord, Widen
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place
from engine.inputs.formats.csv.clean import parse_clean
from engine.inputs.formats.csv.fast import read as read_clean
from engine.inputs.formats.csv.records import (
    UNCLOSED,
    Record,
    clean_records,
    loose_records,
    record_at,
    tidied,
)
from engine.inputs.source import Fragment, Layout
from engine.storage.files import BLOCK

#: Stand for the line ends inside a sheet's cell, so that lines and rows count alike.
_FEED, _RETURN = "\ufdd0", "\ufdd1"
_BLANK_LINES = re.compile(rb"[\r\n]+")
_RUN = 200


class Stretch(NamedTuple):
    """Clean records as they stand, records that were rewritten, one bad record, or the header."""

    start: int
    end: int
    rewritten: bytes | None = None
    error: str | None = None
    remedy: str | None = None
    is_header: bool = False


def parse(context: ReadContext) -> Parsed:
    parsed = Parsed()
    for layout, group in itertools.groupby(
        context.fragments, lambda fragment: fragment.file.layout
    ):
        fragments = list(group)
        texts = [streams.load(fragment) for fragment in fragments]
        if not layout.names:
            continue
        parsed.left_out += sum(each.rows for f in fragments for each in streams.left_out(f))
        fast = read_clean(context, layout, texts)
        lines = fast.lines if fast else streams.count_lines(texts[-1])
        parsed.lines = streams.lines_above(fragments[-1]) + lines
        table, counts = fast[:2] if fast else _careful(context, fragments, texts, parsed)
        typed = fast.typed if fast else set()
        cells = _cells(context, layout, typed)
        find = functools.partial(_find, fragments)
        view = context.view(table)
        parsed.batches.append(Batch(fragments, view, cells, counts, find, table=table))
    return parsed


def _cells(context: ReadContext, layout: Layout, typed: set[int]) -> dict[str, Cell]:
    """Field n is named fn, and is text unless n is in `typed`."""
    wanted = {column.name for column in context.columns}
    in_cell = f"replace(replace(f{{}}, '{_FEED}', chr(10)), '{_RETURN}', chr(13))"
    text = "f{}" if layout.sheet is None else in_cell
    return {
        name: Cell(f"f{n}") if n in typed else Cell(text=text.format(n))
        for n, name in enumerate(layout.names)
        if name in wanted
    }


def _careful(
    context: ReadContext, fragments: Sequence[Fragment], texts: list[bytes], parsed: Parsed
) -> tuple[pa.Table, list[int]]:
    """The well-formed records, and how many each fragment has."""
    layout = fragments[0].file.layout
    fields = {layout.names.index(c.name) for c in context.columns if c.name in layout.names} or {0}
    tables, counts = [parse_clean(b"", layout, fields)], []
    for fragment, text in zip(fragments, texts, strict=True):
        blocks = _blocks(_cleaned(context, fragment, text, parsed))
        own = [parse_clean(block, layout, fields) for block in blocks]
        tables += own
        counts.append(sum(map(len, own)))
    return pa.concat_tables(tables), counts


def _blocks(texts: Iterator[bytes]) -> Iterator[bytes]:
    block = bytearray()
    for text in texts:
        block += text
        if len(block) > 4 * BLOCK:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)


def _cleaned(
    context: ReadContext, fragment: Fragment, text: bytes, parsed: Parsed
) -> Iterator[bytes]:
    """The fragment as clean records. Bad records go to `parsed`."""
    valid = streams.is_utf8(text)
    line = position = 0
    for stretch in _stretches(fragment, text, _RUN, valid):
        if stretch.is_header:
            parsed.left_out += 1
            if not parsed.header_again:
                parsed.header_again = place(fragment, streams.count_lines(text, 0, stretch.start))
        elif stretch.error:
            if fragment.file.layout.spare and context.limit is None:
                _check_spare(context, fragment, text, stretch)
            parsed.bad_count += 1
            if len(parsed.bad_records) < context.max_bad:
                line += streams.count_lines(text, position, stretch.start)
                position = stretch.start
                parsed.bad_records.append(
                    BadRecord(
                        place(fragment, line),
                        _text(text, stretch),
                        stretch.error,
                        None,
                        stretch.remedy,
                    )
                )
        else:
            yield stretch.rewritten or text[stretch.start : stretch.end]


def _check_spare(context: ReadContext, fragment: Fragment, text: bytes, stretch: Stretch) -> None:
    """Raises Widen where a record is the first to fill a column that the header left unnamed."""
    layout = fragment.file.layout
    record = record_at(text, stretch.start, layout.dialect)
    extra = record.fields[len(layout.names) :]
    if not record.error and any(extra) and not any(extra[len(layout.spare) :]):
        names = layout.spare[: max(n for n, field in enumerate(extra, 1) if field)]
        known = {column.name: column.type for column in context.recipe.columns}
        where = place(fragment, streams.count_lines(text, 0, stretch.start))
        raise Widen(
            {name: known.get(name, "VARCHAR") for name in names},
            where,
            f"a column without a name has a value, so it is added as {names[-1]}.",
            {name: "null" for name in names if name not in known and not context.recipe.all_text},
        )


def _stretches(fragment: Fragment, text: bytes, most: int, valid: bool) -> Iterator[Stretch]:
    layout = fragment.file.layout
    ending = layout.dialect.separator * layout.padding + layout.newline
    clean = clean_records(layout.dialect, len(layout.names), ending, most, ascii_only=not valid)
    loose = loose_records(layout.dialect, len(layout.names), layout.padding, most)
    position, header = 0, -1
    while position < len(text):
        if header < position:
            header = text.find(layout.header, position) if layout.header else -1
            header = len(text) if header < 0 else header
        # No run may take in the header, so runs end before the next text that looks like it.
        if run := clean.match(text, position, header):
            yield Stretch(position, run.end())
            position = run.end()
            continue
        if valid and (run := loose.match(text, position, header)):
            yield Stretch(position, run.end(), tidied(run[0], layout.dialect))
            position = run.end()
            continue
        if not layout.null_rows and (run := _BLANK_LINES.match(text, position)):
            position = run.end()
            continue
        record = record_at(text, position, layout.dialect)
        position = record.end
        may_close = not fragment.last and len(text) - record.start <= limits.LINE_BYTES
        if record.error == UNCLOSED and may_close:
            raise CutInsideRecord
        if record.error == UNCLOSED and fragment.last and fragment.file.unfinished:
            return
        if not record.error and _is_blank(record, layout):
            continue
        line = text[record.start : position]
        if layout.header and line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") == layout.header:
            yield Stretch(record.start, position, is_header=True)
        elif error := _error(record, layout, valid or streams.is_utf8(line)):
            yield Stretch(record.start, position, None, *error)
        else:
            fields = record.fields[: len(layout.names)]
            fields += [None] * (len(layout.names) + layout.padding - len(fields))
            yield Stretch(record.start, position, layout.dialect.written(fields) + b"\r\n")


def _is_blank(record: Record, layout: Layout) -> bool:
    if record.fields == [b"\x1a"]:
        return True
    if layout.null_rows and len(record.fields) == len(layout.names):
        return False
    return not any(record.fields) and (layout.quoted_nulls or b"" not in record.fields)


def _error(record: Record, layout: Layout, decodes: bool) -> tuple[str, str | None] | None:
    """Why a record is bad, and the setting that may make it good."""
    count, width = len(record.fields), len(layout.names)
    if record.error:
        return record.error, None
    if not decodes:
        return streams.undecodable(layout.encoding)
    reason = f"it has {count} field{'s' * (count != 1)}, not {width}"
    if count < (layout.least_fields or width):
        return reason, (
            "If rows leave out their empty last fields, set short_rows: fill. If this one is "
            "damaged, correct it, or set bad_records to put such lines aside"
        )
    return (reason, None) if any(record.fields[width:]) else None


def _text(text: bytes, stretch: Stretch) -> str:
    record = text[stretch.start : stretch.end].rstrip(b"\r\n")
    return record.decode(errors="backslashreplace").replace(_FEED, "\n").replace(_RETURN, "\r")


def _find(fragments: Sequence[Fragment], index: int, records: list[int]) -> list[Found]:
    fragment, found = fragments[index], []
    text = streams.load(fragment)
    wanted, line, position = set(records), 0, 0
    stretches = _stretches(fragment, text, 1, streams.is_utf8(text))
    good = (stretch for stretch in stretches if not stretch.error and not stretch.is_header)
    for number, stretch in enumerate(itertools.islice(good, records[-1] + 1)):
        if number in wanted:
            line += streams.count_lines(text, position, stretch.start)
            position = stretch.start
            found.append(Found(place(fragment, line), _text(text, stretch)))
    return found
