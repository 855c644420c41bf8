"""Parse and Match over an input's lines: kernels do the first part of what their SQL would.

SQL makes a list of all the fields of each line, and checks each value by itself. The scanner
touches only the wanted fields.
"""

from collections.abc import Sequence

import pyarrow as pa

from engine.inputs import scanner
from engine.inputs.scanner import LINE, NUMBER, WIDTH, Records, Wanted
from engine.ops import HELD_ROW, RECORD, Query
from engine.parse import MatchQuery, ParseQuery, Spaced
from engine.sql.arrow import HeldTexts
from engine.sql.connection import Connection, scan
from engine.sql.text import name
from engine.task import matcher


def split_lines(
    connection: Connection, texts: Sequence[bytes], parse: ParseQuery
) -> tuple[str, dict[str, HeldTexts], Query]:
    """SQL for the lines' shapes and fields, their texts, and the query that is left to run.

    Lines with one number of fields are a table of their own, so each job scans only its own.
    """
    fields = parse.fields
    for query in (parse.after_values, parse.after_texts):
        kinds = [_records(parse, query, count) for count in (*fields.counts, None)]
        scanned = scanner.scan(texts, fields.separator.encode(), kinds)
        if scanned and not scanned.misfits:
            break
    assert scanned, "the lines have been read once already"
    selects: list[str] = []
    held: dict[str, HeldTexts] = {}
    for table, kind in zip(scanned.tables, kinds, strict=True):
        if selects and not kind.fields and not len(table):
            continue  # planning its scan would cost each job a millisecond
        shape = f", {kind.fields} AS {name(fields.shape)}" if kind.fields else ""
        place = f"row_number() OVER () - 1 AS {HELD_ROW}"
        selects.append(f"SELECT *, {place}{shape} FROM {scan(connection, table)}")
        # A field is in one table, and a job that has it leaves out the others' rows.
        held |= {
            column: HeldTexts(table[column]) for column in kind.columns if column in fields.texts
        }
    return f"({' UNION ALL BY NAME '.join(selects)})", held, query


def match_lines(connection: Connection, lines: HeldTexts, match: MatchQuery) -> str | None:
    """SQL for the lines with what was found in them, unless the pattern is one for RE2 alone."""
    helper = match.helper
    if isinstance(helper, Spaced):
        found = [matcher.spaced(lines.chunks, helper.lowercase)]
    elif not (found := matcher.captures(lines.chunks, helper.pattern, helper.groups)):
        return None
    view = scan(connection, pa.table([lines.chunks, *found], ["line", *helper.found]))
    return f"(SELECT *, row_number() OVER () - 1 AS {RECORD} FROM {view})"


def _records(parse: ParseQuery, query: Query, count: int | None) -> Records:
    fields = parse.fields
    texts = {
        column: Wanted("VARCHAR", field.number - 1, field.among or 0)
        for column, field in fields.texts_of(count).items()
    }
    columns = {RECORD: Wanted(NUMBER), fields.column: Wanted(LINE), **texts}
    if query is parse.after_values:
        for column, (text, type_) in fields.values.items():
            columns |= {column: texts[text]._replace(type=type_)} if text in texts else {}
    read = {column: wanted for column, wanted in columns.items() if column in query.reads}
    if count is None:
        return Records(0, read | {fields.shape: Wanted(WIDTH)})
    return Records(count, read or {RECORD: Wanted(NUMBER)})
