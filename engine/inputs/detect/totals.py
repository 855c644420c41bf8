"""Finds totals and subtotals: rows whose numbers are the sums of other rows.

Arithmetic comes first, and no label makes a total of a row that doesn't add up. But 3 is the sum
of 1 and 2 by chance, so a row that adds up also needs *weight*: many digits, many rows, or a shape
that the other rows lack. In a table too small for that, a word such as Total decides.
"""

import copy
import itertools
import math
import operator
import re
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from engine.inputs.detect.rows import Rows
from engine.inputs.formats.csv.records import record_at
from engine.inputs.source import Dialect
from engine.inputs.values import spelling

_WORD = re.compile(
    r"(?i)\b(?:(?:sub|sous|del|zwischen|end|gesamt|eind)?-?(?:tota+l[est]?|totaux|totali|sum"
    r"|summ?[ae]n?|soma|ergebnis)|(?:ins)?gesamt|overall|razem|ogółem|celkem|spolu|ukupno|skupaj"
    r"|összesen|yhteensä|kokku|i alt|toplam|jumlah|tổng|итого?|всего|разом|всього|общо|σύνολο)\b"
    r"|[合总總総小][计計]|합계|소계|총계|المجموع|الإجمالي|סה.כ|कुल|รวม"
)
_DIGIT = re.compile(rb"\d")
#: The weight at which a row that adds up is left out, and that at which the user is asked.
_CERTAIN, _DOUBTFUL = 5, 4
#: What rows need if they add up only in part or only nearly, or have nothing else to show.
_BEYOND_CHANCE = 7
#: Subtotals within subtotals, and the grand total.
_LEVELS = 4
#: A total may be followed by a few rows such as an average or a tax.
_MOST_BELOW = 4


class Sum(NamedTuple):
    row: int
    weight: int
    #: It has a total's label, or no label at all.
    is_marked: bool


class Totals(NamedTuple):
    certain: list[int]
    doubtful: list[int]


def find(rows: Rows, first: int, end: int) -> Totals:
    """Among the rows from `first` up to `end`."""
    if not rows.numbers or end - first < 2 or rows.width < 2:
        return Totals([], [])
    found = _find(_Table(rows, first, end))
    # An empty cell sets a row apart only in a column that the rows of data always fill.
    named = {*found.certain, *found.doubtful}
    data = [cells for n, cells in enumerate(rows.profile[:end]) if n >= first and n not in named]
    filled = [n for n in rows.usually_filled if all(cells[n] for cells in data)]
    if not named or filled == rows.usually_filled:
        return found
    rows = copy.copy(rows)
    rows.usually_filled = filled
    return _find(_Table(rows, first, end))


def _find(table: "_Table") -> Totals:
    rows, sums = table.rows, table.sums(0)
    # A row that adds up by chance spoils the sums below it, so ever fewer are let in.
    for least in (2, _CERTAIN, math.inf):
        if sums and not table.is_closed(sums):
            sums = table.sums(least)
    if table.is_closed(sums):
        # The same number twice is one chance, not two.
        weights = {tuple(v[each.row] for v in rows.numbers.values()): each.weight for each in sums}
        weight = max(sum(weights.values()) + len(weights) - 1, *(each.weight for each in sums))
        found = [each.row for each in sums]
        if weight >= _DOUBTFUL:
            return Totals(found, []) if weight >= _CERTAIN else Totals([], found)
    unclosed = table.unclosed()
    return unclosed if unclosed.certain else table.grouped() or unclosed


def may_end_in_total(rows: Rows, end: int) -> bool:
    """Of the last rows of a table, whether they call for a search of it all."""
    if not rows.numbers or end < 2:
        return False
    for row in range(max(1, end - 1 - _MOST_BELOW), end):
        shape = _Shape(rows, row)
        if towers(rows, row, range(row)) and (row == end - 1 or shape.has_gap or shape.has_word):
            return True
    last = rows.cells(end - 1)
    if shape.has_word or any(
        not cell and len(column) >= len(rows.profile) - 1
        for cell, column in zip(last, rows.columns, strict=False)
    ):
        return True
    return any(
        (shape.has_gap or _digits(values[end - 1]) >= 4)
        and any(
            math.isclose(total, values[end - 1])
            for total in itertools.islice(itertools.accumulate(values[end - 2 :: -1]), 1, None)
        )
        for values in rows.numbers.values()
        if values[end - 1]
    )


def is_like_its_neighbours(lines: list[bytes], dialect: Dialect) -> bool:
    """A glance at the last of some lines, which spares most of many files a closer look."""
    if len(lines) < 9 or _WORD.search(
        b" ".join(lines[-1 - _MOST_BELOW :]).decode(errors="replace")
    ):
        return False
    *others, last = (_fields(line, dialect) for line in lines[-9:])
    if any(len(fields) != len(last) for fields in others):
        return False
    for own, *column in zip(last, *others, strict=True):
        if not _DIGIT.search(own):
            if all(cell and (not own or _DIGIT.search(cell)) for cell in column):
                return False
        elif len(own) >= max(map(len, column)) and b"-" not in own[1:] and b":" not in own:
            sizes = sum(map(_size, column))
            if 0 < sizes <= _size(own) * 1.02:
                return False
    return True


def _fields(line: bytes, dialect: Dialect) -> list[bytes]:
    if dialect.quote and dialect.quote in line:
        return [field or b"" for field in record_at(line, 0, dialect).fields]
    return line.split(dialect.separator)


def _size(field: bytes) -> float:
    """A number, whatever its sign and unit; a comma before two digits is a decimal mark."""
    try:
        return abs(float(field))
    except ValueError:
        whole = re.sub(rb"[.,]\d\d?\D*$|\D", b"", field[:30])
        return float(whole or 0)


def towers(rows: Rows, row: int, others: range) -> bool:
    """Whether a number of the row is as large as those of many others together."""
    for values in rows.numbers.values():
        rest = values[others.start : others.stop]
        if len(rest) - rest.count(0) >= 5 and abs(values[row]) >= 0.98 * sum(map(abs, rest)):
            return True
    return False


class _Shape:
    def __init__(self, rows: Rows, row: int) -> None:
        cells = rows.cells(row)
        self.cells = cells
        self.labels = [cell for cell in cells if cell and not spelling.is_value(cell)]
        self.has_word = any(len(label) < 60 and _WORD.search(label) for label in self.labels)
        self.has_gap = any(not cells[n] for n in rows.usually_filled) or any(
            cells[n] in self.labels for n in rows.typed
        )
        self.has_date = any(spelling.is_value(cells[n]) for n in rows.dated)
        # Among names, a code such as 007 is one too.
        is_named = any(cell for n, cell in enumerate(cells) if n not in rows.typed)
        self.is_unlabelled = self.has_gap and not (self.labels or is_named or cells[0])
        #: Such as Total,FR,101, which has all that a row of data has.
        self.is_full = not self.has_gap and (len(self.labels) > 1 or self.has_date)


class _Table:
    def __init__(self, rows: Rows, first: int, end: int) -> None:
        self.rows, self.first, self.end = rows, first, end
        self.values = {n: numbers[first:end] for n, numbers in rows.numbers.items()}
        #: For each column and row, the sum of the rows above less the row's own number.
        self.rests = [
            array("d", map(operator.sub, itertools.accumulate(values, initial=0), values))
            for values in self.values.values()
        ]
        self.noise = [1e-9 + 1e-13 * sum(map(abs, values)) for values in self.values.values()]
        #: Numbers that are shown rounded may miss their total by the last digit.
        self.units = [_unit(values[:200]) for values in self.values.values()]

    def is_closed(self, sums: list[Sum]) -> bool:
        if not sums or sums[-1].row != self.end - 1:
            return False
        # Among labelled totals, a row that has nothing but its sum to show is data.
        return sums[-1].weight > 1 or not any(each.is_marked for each in sums)

    def sums(self, least: float) -> list[Sum]:
        """The rows of at least this weight that add up a group above them, and the last row."""
        found: list[Sum] = []
        last = self.end - self.first - 1
        # For each level: the rows of data above its group, and the rest that closes it.
        counts, bases = [0] * _LEVELS, [[0.0] * len(self.rests) for _ in range(_LEVELS)]
        slack = [noise + 2.5 * unit for noise, unit in zip(self.noise, self.units, strict=True)]
        follows = -1
        for n, rests in enumerate(zip(*self.rests, strict=True)):
            misses = map(abs, map(operator.sub, rests, bases[0]))
            if n != follows and n != last and not any(map(operator.le, misses, slack)):
                continue
            own = [values[n] for values in self.values.values()]
            for level in range(_LEVELS):
                count = n - len(found) - counts[level]
                each = self._weighed(n, count, list(map(operator.sub, rests, bases[level])), found)
                if each and (each.weight >= least or n == last):
                    found.append(each)
                    follows = n + 1
                    bases = [list(map(operator.add, base, own)) for base in bases]
                    closed = [rest + 2 * value for rest, value in zip(rests, own, strict=True)]
                    bases[: level + 1] = [closed] * (level + 1)
                    counts[: level + 1] = [n + 1 - len(found)] * (level + 1)
                    break
        return found

    def _weighed(self, n: int, count: int, misses: list[float], found: list[Sum]) -> Sum | None:
        """Row n as the sum of `count` rows, which it misses by so much in each column."""
        own = {column: values[n] for column, values in self.values.items()}
        exact, near = [], []
        for column, miss, noise, unit in zip(own, misses, self.noise, self.units, strict=True):
            if own[column] and abs(miss) <= noise:
                exact.append(column)
            elif own[column] and abs(miss) <= min(unit * count**0.5, abs(own[column]) / 100):
                near.append(column)
        is_zero = found and not any(own.values()) and all(abs(miss) < 1e-6 for miss in misses)
        if count < 1 or not (exact or near or is_zero):
            return None
        row = self.first + n
        shape = _Shape(self.rows, row)
        if shape.has_word:
            is_alone = count == 1 and not (shape.has_gap or found)
            is_plain = is_alone and not _WORD.fullmatch(shape.labels[0].rstrip(":"))
            if shape.is_full or is_plain:
                return Sum(row, _DOUBTFUL if count > 1 else 2, False)
            return Sum(row, _CERTAIN, True)
        # A date, a row's own number or a second name: no total has them.
        is_keyed = 0 in own and shape.cells[0] not in ("", *shape.labels) and shape.has_gap
        if is_zero or shape.has_date or is_keyed or (own.get(0) and 0 not in exact):
            return None
        filled = sum(map(bool, own.values()))
        # A number that is no sum may be a total's average, or may show that the row is data.
        has_others = filled > len(exact + near)
        if count == 1:
            return Sum(row, 2, False) if shape.has_gap and not has_others else None
        # A number among zeros that comes again is no sum.
        summed = slice(max(0, n - count, n - 200), n) if n else slice(1, 200)
        is_repeat = all(own[c] in self.values[c][summed] for c in exact + near)
        # 10, 20, 30 is a series.
        telling = [c for c in exact + near if count > 2 or self.values[c][n - 2] * 3 != own[c]]
        weight = sum(_digits(own[column]) for column in telling) or 1
        weight += 2 * (count > 2) + 2 * (count > 7) + self._oddness(shape, row)
        is_thin = (has_others or (count == 2 and not exact)) and weight < _BEYOND_CHANCE
        if shape.is_unlabelled:
            return Sum(row, _DOUBTFUL if is_thin or is_repeat else _CERTAIN, True)
        if is_repeat or (not shape.has_gap and len(exact) * 2 < filled):
            return None
        if not shape.has_gap and shape.labels and self._are_usual(shape):
            return None
        if shape.is_full:
            weight -= 3
        return Sum(row, min(weight, _DOUBTFUL) if is_thin or shape.is_full else weight, False)

    def _are_usual(self, shape: _Shape) -> bool:
        """Whether other rows have each of its labels."""
        columns = zip(shape.cells, self.rows.columns, strict=False)
        return all(column.count(cell) > 1 for cell, column in columns if cell in shape.labels)

    def _oddness(self, shape: _Shape, row: int) -> int:
        weight = 2 * shape.has_gap
        if shape.labels:
            label = shape.labels[0]
            others = list(self.rows.columns[min(shape.cells.index(label), self.rows.width - 1)])
            if row < len(self.rows.profile) and label in others:
                others.remove(label)
            if label.endswith(":") or len(label) > 2 + 2 * max(map(len, others), default=0):
                weight += 3
            elif shape.has_gap and len(label) > 3:
                weight += 1
        return weight

    def grouped(self) -> Totals | None:
        """Whatever their shape: rows that divide a whole column into groups, and add each up."""
        for values in self.values.values():
            sums, added = _closing_rows(values)
            weight = sum(_digits(value) - 1 for value in added) if len(sums) > 1 else 0
            if weight < _DOUBTFUL:
                continue
            rows = [self.first + n for n in sums]
            # A payment may add up its invoices, but has a date or a number of its own.
            if not (shape := _Shape(self.rows, rows[0])).has_date:
                is_keyed = spelling.is_value(shape.cells[0])
                is_certain = len(added) > 1 and weight >= _BEYOND_CHANCE and not is_keyed
                return Totals(rows, []) if is_certain else Totals([], rows)
        return None

    def unclosed(self) -> Totals:
        """For a table whose last row adds up nothing."""
        sums = self.sums(_DOUBTFUL)
        shapes = {each.row: _Shape(self.rows, each.row) for each in sums}
        worded = [each.row for each in sums if each.is_marked and shapes[each.row].has_word]
        unmarked = (each for each in sums if each.row not in worded)
        others = [e.row for e in unmarked if _stands_out(e, shapes[e.row])]
        if worded or others:
            below = range(max(worded + others) + 1, self.end)
            is_grand = len(sums) == 1 and len(below) <= _MOST_BELOW
            odd = [row for row in below if is_grand or _Shape(self.rows, row).has_word]
            return Totals(worded, others + odd)
        totals = [sum(values) for values in self.values.values()]
        count = self.end - self.first - 1
        misses = [t - 2 * v[0] for t, v in zip(totals, self.values.values(), strict=True)]
        if count > 1 and (top := self._weighed(0, count, misses, [])):
            if top.is_marked and (count > 2 or _Shape(self.rows, top.row).has_word):
                return Totals([top.row], []) if top.weight >= _CERTAIN else Totals([], [top.row])
            if top.weight > _CERTAIN:
                return Totals([], [top.row])
        # As when rows were filtered out after the total was made, or all were rounded.
        shape = _Shape(self.rows, self.end - 1)
        is_close = any(
            values[-1] and math.isclose(total, 2 * values[-1], rel_tol=0.02)
            for total, values in zip(totals, self.values.values(), strict=True)
        )
        is_large = towers(self.rows, self.end - 1, range(self.first, self.end - 1))
        is_odd = shape.has_word and not (shape.is_full or shape.has_date) and count > 1
        if (is_odd and (is_close or is_large or (shape.has_gap and self._is_bare(shape)))) or (
            shape.is_unlabelled and is_large
        ):
            return Totals([], [self.end - 1])
        return Totals([], [])

    @staticmethod
    def _is_bare(shape: _Shape) -> bool:
        return len(shape.labels) == 1 and len(shape.labels[0].split()) <= 2


def _closing_rows(values: "array[float]") -> tuple[Sequence[int], set[float]]:
    """Subtotals and any grand total, if no row is left over; and the sums that are no copies."""
    rows, added = array("q"), set()
    total, start, last = 0.0, 0, len(values) - 1
    for n, value in enumerate(values):
        if value and math.isclose(total, value, rel_tol=1e-12):
            rows.append(n)
            if value not in values[start:n]:
                added.add(value)
            total, start = 0.0, n + 1
        else:
            total += value
    if start == last and math.isclose(sum(values[n] for n in rows), total, rel_tol=1e-12):
        return [*rows, last], added | ({total} - {values[n] for n in rows})
    return (rows, added) if start > last else ([], set())


def _stands_out(found: Sum, shape: _Shape) -> bool:
    """Of a row in mid-table. Every row is tried, so one that looks like the rest needs more."""
    return shape.has_word or found.weight > (_CERTAIN if shape.has_gap else 2 * _CERTAIN)


def _digits(number: float) -> int:
    return len(f"{abs(number):.11e}"[:13].replace(".", "").strip("0"))


def _unit(values: "array[float]") -> float:
    """The last digit that is shown, if it is a fraction's."""
    places = (n for n in range(7) if all(round(value, n) == value for value in values))
    return 10.0**-shown if (shown := next(places, 0)) else 0
