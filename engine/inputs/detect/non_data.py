"""Noticing rows that are not data: totals, notes below a table, and a header that comes again."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from engine.inputs.errors import shown
from engine.inputs.formats.csv.records import records
from engine.inputs.source import Column, Dialect
from engine.inputs.values import spelling
from engine.storage.errors import Place

_WORD = (
    r"(?i:(?:grand |sub-?)?(?:totals?|totaal|totale|totalt|sum|summe|gesamt|gesamtsumme)\b"
    r"|合计|合計)"
)
_LABEL = re.compile(_WORD + ".{0,30}")
#: Away from the end, less is taken for a label: neither a film's title nor a counted word.
_INNER_LABEL = re.compile(f"(?![a-z]){_WORD}:?")
_TAIL = 2**14
_MOST_NOTES = 10
_TOTALS = "looks like a totals row"
_ADVICE = "It is read as data: delete it, or drop it with a filter step."


def totals_warning(text: bytes, file: str, dialect: Dialect) -> list[str]:
    """Warnings about the end of a table: a row of totals, and notes below a blank row."""
    rows = _last_rows(text[-_TAIL:], dialect)
    last = max((n for n, row in enumerate(rows) if sum(map(bool, row)) > 1), default=None)
    if last is None:
        return []
    warnings = []
    label = next((cell for cell in rows[last] if cell and not spelling.is_value(cell)), "")
    if not _LABEL.fullmatch(label):
        unlabelled = not rows[-1][0] and len(text) <= _TAIL and _sums_up(text, dialect)
        label = next(filter(None, rows[-1]), "") if unlabelled else ""
    if label:
        warnings.append(f"{file}: the last row, with {shown(label)}, {_TOTALS}. {_ADVICE}")
    # A note that has too few fields is a bad record, which is reported anyway.
    below = rows[last + 1 :]
    if below and not any(below[0]) and len(below[-1]) > 1 and (note := below[-1][0]):
        warnings.append(f"{file}: {shown(note)}, below the table, looks like a note. {_ADVICE}")
    return warnings


def inner_warnings(
    texts: Mapping[str, Mapping[str, tuple[str, int]]],
    columns: Sequence[Column],
    given: Sequence[str],
) -> Iterator[str]:
    """Warnings about sampled rows, from where each column first has each text."""
    # Each of the joined files may have brought its byte order mark along.
    named = {texts[c.name].get(c.name) or texts[c.name].get(f"\ufeff{c.name}") for c in columns}
    if len(columns) > 1 and len(named) == 1 and (place := named.pop()):
        yield f"{Place(*place)}: the header comes again, as when files were joined. {_ADVICE}"
    numbers = any(column.type in ("BIGINT", "DOUBLE") for column in columns)
    if not numbers or any(_TOTALS in warning for warning in given):
        return
    for column in columns:
        if column.type == "VARCHAR" and not column.declared:
            for label in filter(_INNER_LABEL.fullmatch, texts[column.name]):
                yield f"{Place(*texts[column.name][label])}: {shown(label)} {_TOTALS}. {_ADVICE}"
                return


def _last_rows(tail: bytes, dialect: Dialect) -> list[list[str]]:
    lines = tail.splitlines()
    while lines and not lines[-1].strip(b' "\x1a' + dialect.separator):
        lines.pop()
    return [_cells(line, dialect) for line in lines[-_MOST_NOTES:]]


def _cells(line: bytes, dialect: Dialect) -> list[str]:
    record = next(records(line, dialect), None)
    fields = record.fields if record and not record.error else [line]
    return [(field or b"").decode(errors="replace").strip() for field in fields]


def _sums_up(text: bytes, dialect: Dialect) -> bool:
    rows = [record.fields for record in records(text, dialect) if any(record.fields)]
    for n in range(len(rows[-1]) if rows else 0):
        numbers = [_number(row[n] if n < len(row) else None) for row in rows]
        above = [number for number in numbers[:-1] if number]
        if numbers[-1] and len(above) > 1 and math.isclose(sum(above), numbers[-1]):
            return True
    return False


def _number(field: bytes | None) -> float:
    try:
        return float((field or b"").replace(b",", b"."))
    except ValueError:
        return 0
