"""Noticing a totals row at the end of a table."""

import math
import re

from engine.inputs.errors import shown
from engine.inputs.records import Dialect, records

_LABEL = re.compile(
    r"(?i)(?:(?:grand |sub-?)?(?:totals?|totaal|totale|totalt|sum|summe|gesamt|gesamtsumme)\b"
    r"|合计|合計).{0,30}"
)
_TAIL = 2**14


def totals_warning(text: bytes, file: str, dialect: Dialect) -> list[str]:
    """A warning if the last row is labelled as a total, or has no label and sums the rows above."""
    lines = text[-_TAIL:].rstrip(b'\r\n "' + dialect.separator).splitlines()
    cells = [cell.strip(b' "') for line in lines[-1:] for cell in line.split(dialect.separator)]
    label, *rest = [cell.decode(errors="replace") for cell in cells if cell] or [""]
    unlabelled = bool(label) and not cells[0] and len(text) <= _TAIL
    if not ((_LABEL.fullmatch(label) and rest) or (unlabelled and _sums_up(text, dialect))):
        return []
    return [
        f"{file}: the last line, with {shown(label)}, looks like a totals row. It is read as data: "
        "delete it, or drop it with a filter step, so that nothing is counted twice."
    ]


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
