"""Choosing the reading options of a table: its separator, its title rows and its header."""

import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import duckdb

from engine.frozen import frozen
from engine.inputs import limits, streams
from engine.inputs.detect.non_data import several_tables
from engine.inputs.errors import Ambiguity, Choice, shown
from engine.inputs.formats.csv.records import OVERRUN, TOO_WIDE, record_at, records
from engine.inputs.source import Dialect, InputFile, Layout, distinct_names
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.connection import connect, one_row
from engine.sql.text import literal
from engine.storage.errors import Place

ROWS = 60
_MOST_SPARE = 16
_MALFORMED_BYTES = 2**12
_SEPARATORS = (b",", b"\t", b";", b"|", b"\x01")
_HINT = re.compile(rb'"?sep=([^\w\r\n])"?[ ,;]*(?:\r\n?|\n)')
_EMPTY = ("", *spelling.NULLS)


class Row(NamedTuple):
    start: int
    end: int
    cells: list[str]
    malformed: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@frozen
class Table:
    layout: Layout
    header: bool
    #: Lines above the header, or above the first record where there is none.
    skip: int
    #: What the user should know of these choices, each to follow the file's name.
    remarks: tuple[str, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()


def choose(text: bytes, file: InputFile, spec: InputSpec, known: Sequence[str]) -> Table | None:
    """Options for the table in a file's first lines; None if it has none.

    `known` are the columns of the input's earlier files.
    """
    start = streams.after_lines(text, spec.skip or 0)
    separator = spec.separator.encode() if spec.separator else None
    if hint := _HINT.match(text, start):
        start, separator = hint.end(), separator or hint[1]
    dialect = _dialect(text[start:], spec, separator, file.extension in ("tsv", "tab"))
    rows = _rows(text, dialect, start)
    if not any(row.filled for row in rows):
        return None
    top = _first_row(rows, titles=spec.skip is None)
    doubts = []
    if _is_table(above := [row for row in rows[:top] if row.filled]):
        lines = (streams.count_lines(text, 0, n) for n in (above[-1].end, rows[top].start))
        doubts.append(several_tables(file.name, *lines))
    titles, first = [row for row in rows[:top] if row.filled], rows[top]
    if first.malformed and record_at(text, first.start, dialect).error == TOO_WIDE:
        limits.check_columns(limits.FIELDS + 1)
    body = [row for row in rows[top + 1 :] if row.filled]
    header = _has_header(first, body, spec, known)
    names = _names(first, body, header, spec, known)
    skip = streams.count_lines(text, 0, first.start)
    given = distinct_names(first.cells)
    if header and not spec.columns and (spec.row_names or _is_one_short(first, body)):
        given = names = distinct_names(
            [*first.cells, ""] if spec.row_names is False else ["", *first.cells]
        )
        if spec.row_names is None and not _has_row_names(text, first, body, dialect):
            finding = "the header has one name fewer than the rows have fields."
            choices = (
                Choice("the first column has no name", "row_names", True),
                Choice("the last column has no name", "row_names", False),
            )
            doubts.append(Ambiguity(Place(file.name, skip + 1), finding, choices))
    limits.check_columns(len(names))
    remarks = tuple(_remarks(titles, [first, *body], header, spec, skip + 1))
    body = body if header else [first, *body]
    begin = first.end if header else first.start
    ending = re.search(rb"\r\n\Z|[\r\n]\Z", text[first.start : first.end])
    layout = Layout(
        start=begin,
        start_line=streams.count_lines(text, 0, begin),
        names=names,
        dialect=dialect,
        newline=ending[0] if ending else b"\n",
        padding=max(0, _usual_width(body) - len(names)),
        quoted_nulls=all(_all_quoted(text, row, dialect) for row in [first, *body[:3]]),
        spare=given[len(names) :][:_MOST_SPARE] if header and not spec.columns else (),
        header=text[first.start : first.end].rstrip(b"\r\n")
        if _is_telling(first, body, header)
        else b"",
    )
    return Table(layout, header, skip, remarks, tuple(doubts))


def _is_telling(first: Row, body: list[Row], header: bool) -> bool:
    """Whether a row that equals the header can't be data. One word among words can."""
    others = [row for row in body if row.cells != first.cells]
    return header and (len(first.filled) > 1 or _typed(first, others))


def _is_table(rows: list[Row]) -> bool:
    """Whether the rows above a table are too regular for a title and an export's details."""
    rows = [row for row in rows if len(row.filled) > 1 and not row.cells[0].startswith("#")]
    return len(rows) > 15 or (len(rows) > 2 and _could_be_names(rows[0]) and _typed(rows[0], rows))


def _is_one_short(first: Row, body: list[Row]) -> bool:
    longer = [row for row in body if len(row.cells) == len(first.cells) + 1]
    return len(longer) * 10 >= len(body) * 9 and sum(bool(r.cells[-1]) for r in longer) * 2 > len(
        body
    )


def _has_row_names(text: bytes, first: Row, body: list[Row], dialect: Dialect) -> bool:
    """As R writes them: each differs, and is in quotes like the header or stands before numbers."""
    if len({row.cells[0] for row in body}) < len(body):
        return False
    if all(dialect.quote and text.startswith(dialect.quote, row.start) for row in [first, *body]):
        return True
    # After a comma, the last field may be a fraction.
    return dialect.separator != b"," and all(
        not spelling.is_value(row.cells[0])
        and all(cell in _EMPTY or spelling.is_number(cell) for cell in row.cells[1:])
        for row in body
    )


def _remarks(
    titles: list[Row], rows: list[Row], header: bool, spec: InputSpec, line: int
) -> Iterator[str]:
    first, *body = rows
    if titles:
        yield (
            f"the table is read from line {line}, and what is above it, starting with "
            f"{shown(titles[0].filled[0])}, is skipped. To change that, set skip."
        )
    if spec.columns:
        return
    if not header and spec.header is None:
        yield (
            f"line {line} looks like data, not a header, so the columns are numbered: column1 "
            "and so on. Set header: true if it is one, or name them with columns."
        )
    if header and body and all(any(row.cells[len(first.cells) + 1 :]) for row in body):
        yield (
            f"the rows have more fields than line {line} has names. "
            "Name them all with columns, and set header: true."
        )
    if body and not spec.separator and all(len(row.cells) == 1 for row in rows):
        parts = {len(re.split(r"[ ,;|:]+", row.cells[0])) for row in rows}
        if len(parts) == 1 and parts.pop() > 2:
            yield (
                f"line {line}, {shown(first.cells[0])}, is read as one column. Set separator, "
                "or use format: lines and a split step."
            )


def _rows(text: bytes, dialect: Dialect, start: int = 0) -> list[Row]:
    """The first rows, up to a number that are not blank. A malformed one has a single cell."""
    rows, count = [], 0
    for record in records(text, dialect, start):
        fields = (
            [text[record.start : record.end][:_MALFORMED_BYTES]] if record.error else record.fields
        )
        cells = [(field or b"").decode(errors="replace").strip() for field in fields]
        rows.append(Row(record.start, record.end, cells, bool(record.error)))
        count += any(cells)
        if count == ROWS:
            break
    return rows


def _usual_width(rows: Iterable[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows if row.filled and not row.malformed)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _dialect(text: bytes, spec: InputSpec, separator: bytes | None, tabs: bool) -> Dialect:
    quote = b'"' if spec.quote is None else spec.quote.encode()
    escape = (spec.escape or "").encode() if quote else b""
    given = Dialect(b",", quote, b"" if escape == quote else escape)
    dialect = replace(given, separator=separator or _separator(text, given, tabs))
    if spec.quote is not None and spec.escape is not None:
        return dialect
    if (
        spec.quote is None
        and b"'" in text
        and b'"' not in text
        and _has_single_quotes(text, dialect)
    ):
        dialect = replace(dialect, quote=b"'")
    candidates = [dialect]
    if b'\\"' in text or re.search(rb"(?m)(?:^|[,;|\t])'[^'\n]*'(?:[,;|\t\r]|$)", text):
        sniffed = _sniffed(text, dialect)
        if spec.quote is None or sniffed.quote == quote:
            candidates.append(sniffed)
    if spec.quote is None and dialect.separator == b"\t":
        # Tab-separated files often give quotes no meaning.
        unquoted = replace(dialect, quote=b"", escape=b"")
        if any(record.error == OVERRUN for record in records(text, dialect)):
            candidates.append(unquoted)
    return min(candidates, key=lambda d: _uneven_rows(text, d)) if candidates[1:] else dialect


def _has_single_quotes(text: bytes, dialect: Dialect) -> bool:
    """Whether they are around every text of some column, and no other field starts with one."""
    rows = [row.cells for row in _rows(text, dialect) if row.filled]
    quoted = re.compile("'(?:[^']|'')*'").fullmatch
    if not all(quoted(cell) for row in rows for cell in row if cell.startswith("'")):
        return False
    columns = itertools.zip_longest(*rows[1:], fillvalue="")
    texts = ([cell for cell in column if cell not in _EMPTY] for column in columns)
    return any(column and all(map(quoted, column)) for column in texts)


def _sniffed(text: bytes, dialect: Dialect) -> Dialect:
    """The quote and escape that DuckDB's sniffer finds."""
    with tempfile.TemporaryDirectory() as folder, connect([Path(folder)]) as connection:
        path = Path(folder, "head.csv")
        path.write_bytes(streams.LINE_END.sub(b"\n", text).decode(errors="replace").encode())
        query = (
            f"SELECT Quote, Escape FROM sniff_csv({literal(path)}, all_varchar = true, "
            f"delim = {literal(dialect.separator.decode())})"
        )
        try:
            quote, escape = one_row(connection, query)
        except duckdb.Error:
            return dialect
    if quote not in ("'", '"'):
        return dialect
    return replace(dialect, quote=quote.encode(), escape=b"\\" if escape == "\\" else b"")


def _uneven_rows(text: bytes, dialect: Dialect) -> int:
    widths = Counter(
        0 if r.error else len(r.fields) for r in records(text, dialect) if any(r.fields) or r.error
    )
    return widths.total() - max((count for width, count in widths.items() if width), default=0)


def _separator(text: bytes, given: Dialect, tabs: bool) -> bytes:
    """The one that gives the most even rows, and then the fewest cells that hold another."""
    scores = {}
    for separator in _SEPARATORS:
        if separator not in text or separator == given.quote:
            continue
        rows = [row for row in _rows(text, replace(given, separator=separator)) if row.filled]
        rows = [row for row in rows if not row.cells[0].startswith("#")] or rows
        width = _usual_width(row for row in rows if len(row.cells) > 1)
        even = [row for row in rows if len(row.cells) == width]
        # A list of single texts may have separators in a few of them.
        divided = sum(len(row.cells) > 1 for row in rows)
        is_list = len(rows[0].cells) == 1 and divided * 2 <= len(rows)
        if not even or (is_list and not (rows[1] is even[0] and rows[0].end < rows[1].start)):
            continue
        if separator == b"," and _is_one_column_of_numbers(rows):
            continue
        if tabs and separator == b"\t":
            return separator
        cells = [cell for row in even for cell in row.cells]
        mixed = sum(bool(re.search(r'[,;|\t"]', c)) and not spelling.is_number(c) for c in cells)
        # A trailing separator on some rows doesn't make them uneven.
        uneven = sum(len(r.cells) < width or any(r.cells[width:]) for r in rows)
        scores[separator] = (uneven, mixed / len(cells))
    if scores:
        return min(scores, key=scores.__getitem__)
    if re.match(rb'"[^"\n]*" "', text):  # as R's write.table leaves it
        return b" "
    rows = [row for row in _rows(text, given) if row.filled]
    return b"\t" if tabs else b";" if _is_one_column_of_numbers(rows) else b","


def _is_one_column_of_numbers(rows: list[Row]) -> bool:
    """Whether the commas below a lone name are decimal marks."""
    return (
        any(len(row.cells) > 1 for row in rows)
        and len(rows[0].cells) == 1
        and rows[0].end == rows[1].start
        and all(spelling.is_number(",".join(row.cells)) for row in rows[1:])
    )


def _first_row(rows: list[Row], titles: bool) -> int:
    filled = [n for n, row in enumerate(rows) if row.filled]
    if not titles:
        return filled[0]
    # A title is known by the table below it, so the rows further down say what the table is like.
    width = _usual_width(rows[n] for n in filled[len(filled) // 3 :])
    fullest = max((len(row.filled) for row in rows if len(row.cells) <= width), default=0)
    for n, following in itertools.pairwise(filled):
        if not _is_title(rows[n], rows[following:], following > n + 1, width, fullest):
            return n
    return filled[-1]


def _is_title(row: Row, below: list[Row], gap: bool, width: int, fullest: int) -> bool:
    count, length = len(row.filled), len(row.cells)
    if row.cells[0].startswith("#"):
        above_header = _could_be_names(below[0]) and _typed(below[0], below)
        if length != width or count == 1 < width or (row.cells[0][:2] == "# " and above_header):
            return True
    if count >= fullest:
        return False
    alone = count == 1 and bool(row.cells[0])
    if alone and (length < width or gap):
        return True
    names = next((r for r in below if len(r.filled) > max(count, fullest / 2)), None)
    if names is None or not _could_be_names(names) or spelling.is_value(row.filled[0]):
        return False
    is_next = all(
        len(r.filled) * 2 <= fullest or len(r.cells) < width for r in below[: below.index(names)]
    )
    return is_next and (
        alone or (gap and count * 2 <= fullest) or length < width - 1 or _typed(names, below)
    )


def _typed(names: Row, below: list[Row]) -> bool:
    """Whether some column has nothing but values under a word."""
    above = (names.cells[n] for n in _value_columns(names, below))
    return any(cell not in _EMPTY and not spelling.is_value(cell) for cell in above)


def _value_columns(top: Row, below: list[Row]) -> list[int]:
    body = [row for row in below if row.start > top.start]
    columns = (
        [c for r in body for c in r.cells[n : n + 1] if c not in _EMPTY]
        for n in range(len(top.cells))
    )
    return [n for n, cells in enumerate(columns) if cells and all(map(spelling.is_value, cells))]


def _could_be_names(row: Row) -> bool:
    """Words, or words and then a run of years or months, as in a pivoted table."""
    filled = [cell for cell in row.filled if cell not in spelling.NULLS]
    values = [cell for cell in filled if spelling.is_value(cell)]
    periods = all(re.fullmatch(r"(?:19|20)\d\d(?:-\d\d){0,2}", value) for value in values)
    ordered = sorted(set(values)) in (values, values[::-1])
    return not values or (periods and ordered and len(filled) > len(values) > 1)


def _has_header(first: Row, body: list[Row], spec: InputSpec, known: Sequence[str]) -> bool:
    if spec.header is not None:
        return spec.header
    cells = [cell.lower() for cell in first.filled]
    if spec.columns:
        # One word that equals its column's name may well be data.
        telling = len(cells) > 1 or any(t.lower() != "varchar" for t in spec.columns.values())
        return telling and cells == [name.lower() for name in spec.columns]
    if set(cells) <= {name.lower() for name in known} or _typed(first, body):
        return True
    # A first column of row numbers often has no name. Any other column of values has one.
    unnamed = any(n and first.cells[n] in _EMPTY for n in _value_columns(first, body))
    return _could_be_names(first) and not unnamed


def _names(
    first: Row, body: list[Row], header: bool, spec: InputSpec, known: Sequence[str]
) -> tuple[str, ...]:
    if spec.columns:
        return tuple(spec.columns)
    width = len(first.cells) if header else _usual_width([first, *body])
    used = (n for row in [first, *body] for n, cell in enumerate(row.cells[:width], 1) if cell)
    last = max(used, default=1)
    if header:
        return distinct_names(first.cells[:last])
    # Without a header, a last column that is empty so far may still be a column.
    return tuple(known) if last <= len(known) <= width else distinct_names([""] * width)


def _all_quoted(text: bytes, row: Row, dialect: Dialect) -> bool:
    quotes = text.count(dialect.quote, row.start, row.end) if dialect.quote else 0
    words = [cell for cell in row.filled if not spelling.is_value(cell)]
    return quotes >= 2 * max(1, len(words))
