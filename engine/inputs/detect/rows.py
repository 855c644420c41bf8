"""A table's rows as the search for totals and notes sees them: their shape, and their numbers."""

import codecs
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial

from engine.inputs.formats.csv.records import Record, record_at, records
from engine.inputs.source import Layout
from engine.inputs.values import spelling

#: The rows that show what each column holds, and the columns that are added up.
_PROFILE_ROWS = 200
_SUMMED_COLUMNS = 6
_DURATION = re.compile(r"(\d+):(\d\d)(?::(\d\d))?")


class Rows:
    """The rows from `start` on that are not blank. Only their places and numbers are kept."""

    def __init__(self, text: bytes, layout: Layout, start: int) -> None:
        self.text, self.layout, self.width = text, layout, len(layout.names)
        self.starts = array("q")
        #: The rows that follow a blank one, and the records that repeat the header.
        self.after_blank: set[int] = set()
        self.headers: list[Record] = []
        # These are gone through twice, and parsed once.
        first = list(itertools.islice(records(text, layout.dialect, start), _PROFILE_ROWS))
        rest = partial(records, text, layout.dialect, first[-1].end if first else start)
        self.profile = self._first_rows(itertools.chain(first, rest()))
        self.columns = [[row[n] for row in self.profile if row[n]] for n in range(self.width)]
        #: The columns in which most cells are numbers, dates or times.
        self.typed = [n for n, c in enumerate(self.columns) if _mostly_values(c)]
        marks = {n: _decimal_mark(self.columns[n]) for n in self.typed}
        numeric = [n for n in self.typed if _number(_middle(self.columns[n]), marks[n]) is not None]
        self.marks = {n: marks[n] for n in numeric[-_SUMMED_COLUMNS:]}
        self.dated = [n for n in self.typed if n not in numeric]
        self.numbers = {n: array("d") for n in self.marks}
        self._read(itertools.chain(first, rest()))

    def __len__(self) -> int:
        return len(self.starts)

    def record(self, row: int) -> Record:
        return record_at(self.text, self.starts[row], self.layout.dialect)

    def cells(self, row: int) -> list[str]:
        """At least one for each column. One that means no value is empty."""
        return self._cells(self.record(row))

    @cached_property
    def usually_filled(self) -> list[int]:
        return [n for n, cells in enumerate(self.columns) if len(cells) * 2 > len(self.profile)]

    def _cells(self, record: Record) -> list[str]:
        fields = [self.text[record.start : record.end]] if record.error else record.fields
        cells = [(field or b"").decode(errors="replace").strip() for field in fields]
        return ["" if c in spelling.NULLS else c for c in cells] + [""] * (self.width - len(cells))

    def _is_header(self, record: Record) -> bool:
        header = self.layout.header
        return bool(header) and is_header(self.text[record.start : record.end], header)

    def _first_rows(self, every: Iterator[Record]) -> list[list[str]]:
        rows = []
        for record in every:
            if any(record.fields) and not record.error and not self._is_header(record):
                rows.append(self._cells(record))
                if len(rows) == _PROFILE_ROWS:
                    break
        return rows

    def _read(self, every: Iterator[Record]) -> None:
        columns = [(n, mark, self.numbers[n].append) for n, mark in self.marks.items()]
        name = (record_at(self.layout.header, 0, self.layout.dialect).fields or [None])[0]
        firsts = (
            [name],
            [codecs.BOM_UTF8 + (name or b"")],
            [codecs.BOM_UTF8 + b'"%b"' % (name or b"")],
        )
        for record in every:
            fields = record.fields
            if not record.error and (not any(fields) or fields == [b"\x1a"]):
                self.after_blank.add(len(self.starts))
            elif fields[:1] in firsts and self._is_header(record):
                self.headers.append(record)
            else:
                self.starts.append(record.start)
                for n, mark, append in columns:
                    field = fields[n] if n < len(fields) else None
                    append(_number(field.decode(errors="replace"), mark) or 0 if field else 0)


def is_header(line: bytes, header: bytes) -> bool:
    return line.removeprefix(codecs.BOM_UTF8).translate(None, b'"\r\n') == header.translate(
        None, b'"\r\n'
    )


def _mostly_values(cells: list[str]) -> bool:
    some = Counter(map(spelling.is_value, cells[:40]))
    return some[True] > 0 and some[True] >= some[False]


def _middle(cells: list[str]) -> str:
    return next(filter(spelling.is_value, cells[len(cells) // 2 :] + cells))


def _decimal_mark(cells: list[str]) -> str:
    """Where all are like 1.234, the mark is taken to group thousands. Sums hold either way."""
    marked = [spelling.divided(cell)[0] for cell in cells[:60] if "," in cell or "." in cell]
    for cell in marked:
        if len(marks := [mark for mark in ".," if spelling.fits(cell, "DOUBLE", mark)]) == 1:
            return marks[0]
    return "," if marked and "." in marked[0] else "."


def _number(text: str, mark: str) -> float | None:
    plain = text.replace(mark, "", 1)
    if plain.isascii() and plain.isdigit() and len(plain) < 20:
        return float(text.replace(",", "."))
    if time := _DURATION.fullmatch(text) if len(text) < 20 else None:
        return int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3] or 0)
    number = spelling.number(text.strip(), mark) if len(text) < 40 else None
    return number if number is None or abs(number) < 1e100 else None
