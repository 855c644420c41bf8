"""Compares an output with the rows that a test expects, as values of the output's types."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

from engine.errors import Invalid, choices
from engine.frozen import frozen
from engine.results.parts import NUMBER, TIME
from engine.results.reading import Output
from engine.results.tables import texts_of
from engine.sql.types import is_nested, lookup

Row = tuple[str | None, ...]


@frozen
class Difference:
    columns: list[str]
    #: Each marked "-" if it is expected but missing, and "+" if it is there but not expected.
    rows: list[tuple[str, Row]]


def recorded(output: Output, ordered: bool, columns: Sequence[str] = ()) -> list[dict[str, object]]:
    """The output's rows as a test would write them: with these of its columns, or with all."""
    kept = [n for n, (name, _) in enumerate(output.columns) if lookup(name, columns)]
    rows = texts_of(output)
    return [
        {
            name: _plain(row[n], type_)
            for n, (name, type_) in enumerate(output.columns)
            if n in kept or not kept
        }
        for row in (rows if ordered else sorted(rows, key=str))
    ]


def compare(
    output: Output, expected: Sequence[Mapping[str, object]], ordered: bool
) -> Difference | None:
    """Only the columns that some expected row names count."""
    types = dict(output.columns)
    named = {key: lookup(key, types) for row in expected for key in row}
    for key in (key for key, column in named.items() if column is None):
        raise Invalid(f"there is no column {key}.{choices(key, types, 'columns')}")
    columns = [column for column in types if column in named.values() or not named]
    places = [list(types).index(column) for column in columns]
    wanted = [
        tuple(_canonical(_text(own.get(c), types[c]), types[c]) for c in columns)
        for own in ({named[key]: value for key, value in row.items()} for row in expected)
    ]
    found = [
        tuple(_canonical(row[n], types[c]) for n, c in zip(places, columns, strict=True))
        for row in texts_of(output)
    ]
    rows = [("-", row) for row in (Counter(wanted) - Counter(found)).elements()]
    rows += [("+", row) for row in (Counter(found) - Counter(wanted)).elements()]
    rows.sort(key=lambda pair: str(pair[1][0]))
    if ordered and not rows:
        changes = difflib.SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes()
        for _, first, end, start, stop in (c for c in changes if c[0] != "equal"):
            rows += [("-", row) for row in wanted[first:end]]
            rows += [("+", row) for row in found[start:stop]]
    return Difference(columns, rows) if rows else None


def _text(value: object, type_: str) -> str | None:
    if value is None or (isinstance(value, str) and not is_nested(type_)):
        return value
    return json.dumps(value, ensure_ascii=False)


def _canonical(text: str | None, type_: str) -> str | None:
    """One spelling for each value. Unlike a cast, it never rounds 1.5 to fit a bigint."""
    if text is None:
        return None
    if is_nested(type_):
        value = json.loads(
            text, parse_float=lambda x: int(n) if (n := float(x)).is_integer() else n
        )
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    if NUMBER.fullmatch(type_):
        try:
            digits = f"{Decimal(text):f}"
        except InvalidOperation:
            return text
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if TIME.fullmatch(type_):
        return re.sub(r"(?<= \d\d:\d\d)$", ":00", re.sub(r"(?<=\d)T", " ", text))
    return text


def _plain(text: str | None, type_: str) -> object:
    if text is not None and (is_nested(type_) or type_ == "BOOLEAN"):
        return json.loads(text)
    if text is not None and NUMBER.fullmatch(type_) and Decimal(text).is_finite():
        number = json.loads(text)
        return number if Decimal(str(number)) == Decimal(text) else text
    return text
