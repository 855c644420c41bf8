"""Reading a split: from a format's well-formed records to typed rows and rejects."""

import bisect
import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from engine.inputs import formats, spelling, values
from engine.inputs.cutting import join, splits
from engine.inputs.errors import CutInsideRecord, Place, Reject, Widen, shown
from engine.inputs.formats.shared import Batch, Cell, Found, Parsed, Request
from engine.inputs.source import Column, Piece, Source, Split
from engine.sql.connection import Connection
from engine.sql.text import literal, name
from engine.sql.types import a_type

#: How many values that don't fit are looked at to choose a wider type.
_MISFITS = 1000
_SAMPLE_SPLIT_BYTES = 2**16
_MOST_SAMPLE_BYTES = 2**26


class _Misfit(NamedTuple):
    record: int
    column: Column
    text: str


class Reading:
    """The rows of one split, until it is closed."""

    def __init__(self, request: Request, parsed: Parsed, numbered: bool) -> None:
        self._request = request
        self._numbered = numbered
        self._batches = [batch for batch in parsed.batches if sum(batch.counts)]
        self._pieces = [(batch, n) for batch in self._batches for n in range(len(batch.counts))]
        self._firsts = [0, *itertools.accumulate(b.counts[n] for b, n in self._pieces)]
        #: Good and rejected.
        self.records = self._firsts[-1] + parsed.rejected
        self.rejects = parsed.rejects
        #: The line ends passed in the split's last file.
        self.lines = parsed.lines
        self.warnings = parsed.warnings
        self._rows = self._build()

    def rows(self) -> str:
        """SQL to put after FROM, for the good records in the files' order."""
        return self._rows

    def locate(self, records: Sequence[int]) -> list[Place]:
        return [found.place for found in self._find(records)]

    def close(self) -> None:
        self._request.cleanup.close()

    def _build(self) -> str:
        request, columns = self._request, self._request.columns
        cells = [_cells(batch, columns) for batch in self._batches]
        checked = any(cell.text for row in cells for cell in row)
        firsts = itertools.accumulate((sum(batch.counts) for batch in self._batches), initial=0)
        selects = [
            _select(*part, checked) for part in zip(self._batches, cells, firsts, strict=False)
        ]
        nothing = [f"NULL::{column.type} AS c{n}" for n, column in enumerate(columns)]
        query = " UNION ALL ".join(selects) or (
            f"SELECT {', '.join([*nothing, '0::BIGINT AS record'])} WHERE false"
        )
        is_cheap = not checked and len(selects) < 2 and all(b.stored for b in self._batches)
        relation = f"({query})" if is_cheap else request.table(query)
        where = " WHERE misfit IS NULL" if checked and self._check(relation) else ""
        wanted = [f"c{n} AS {name(column.name)}" for n, column in enumerate(columns)]
        wanted += ['record AS "__record"'] if self._numbered else []
        limit = "" if request.limit is None else f" LIMIT {request.limit}"
        return f"(SELECT {', '.join(wanted) or 'NULL AS __row'} FROM {relation}{where}{limit})"

    def _check(self, table: str) -> bool:
        """Widen or reject for values that don't fit, and say whether there are any."""
        request = self._request
        guessed = [n for n, column in enumerate(request.columns) if not column.declared]
        if not self._misfits(table, "true", 1):
            return False
        if request.limit is not None:
            return True
        if guessed and (late := self._misfits(table, f"n IN {literal(guessed)}", _MISFITS)):
            raise self._widening(late)
        misfits = self._misfits(table, "true", request.max_rejects)
        rejects = [
            Reject(found.place, found.text, _reason(misfit), misfit.column.name)
            for misfit, found in zip(misfits, self._find([m.record for m in misfits]), strict=True)
        ]
        order = {piece.file.name: n for n, piece in enumerate(request.pieces)}
        self.rejects = sorted(
            self.rejects + rejects, key=lambda r: (order[r.place.file], r.place.line or 0)
        )[: request.max_rejects]
        return True

    def _misfits(self, table: str, where: str, limit: int) -> list[_Misfit]:
        rows = self._request.connection.execute(
            f"SELECT * FROM (SELECT record, misfit.n, misfit.text FROM {table} "
            f"WHERE misfit IS NOT NULL) WHERE {where} LIMIT {limit}"
        ).fetchall()
        return [_Misfit(record, self._request.columns[n], text) for record, n, text in rows]

    def _widening(self, misfits: list[_Misfit]) -> Widen:
        types = {}
        for column in dict.fromkeys(misfit.column for misfit in misfits):
            wider = spelling.WIDER.get(column.type, ())
            chosen = {
                spelling.narrowest(
                    [m.text], self._piece(m).file.layout.decimal, column.date_format, wider
                )
                for m in misfits
                if m.column == column
            }
            types[column.name] = chosen.pop() if len(chosen) == 1 else "VARCHAR"
        first = misfits[0]
        column, wider_type = first.column, types[first.column.name]
        message = f"{_reason(first)}, so the column is read as {wider_type.lower()}."
        if wider_type == "VARCHAR":
            message += f" To keep {column.type.lower()}, {_remedy(first)}."
        return Widen(types, self._find([first.record])[0].place, message)

    def _piece(self, misfit: _Misfit) -> Piece:
        batch, n = self._pieces[bisect.bisect_right(self._firsts, misfit.record) - 1]
        return batch.pieces[n]

    def _find(self, records: Sequence[int]) -> list[Found]:
        found: dict[int, Found] = {}
        rising = sorted(set(records))
        for after, group in itertools.groupby(
            rising, lambda r: bisect.bisect_right(self._firsts, r)
        ):
            (batch, n), numbers = self._pieces[after - 1], list(group)
            within = [number - self._firsts[after - 1] for number in numbers]
            found |= zip(numbers, batch.find(n, within), strict=True)
        return [found[record] for record in records]


def _reason(misfit: _Misfit) -> str:
    return f"{misfit.column.name} is {shown(misfit.text)}, not {a_type(misfit.column.type)}"


def _remedy(misfit: _Misfit) -> str:
    if "," in misfit.text and spelling.is_number(misfit.text):
        return "set decimal"
    if misfit.column.date_format:
        return "check date_format, or declare it in types"
    return "list such texts in nulls, or declare it in types and set bad_records"


def _cells(batch: Batch, columns: list[Column]) -> list[Cell]:
    constants = dict(batch.pieces[0].file.constants)
    return [
        _constant(batch, column)
        if column.name in constants
        else batch.cells.get(column.name, Cell(f"NULL::{column.type}"))
        for column in columns
    ]


def _constant(batch: Batch, column: Column) -> Cell:
    texts = [dict(piece.file.constants)[column.name] for piece in batch.pieces]
    firsts = [0, *itertools.accumulate(batch.counts)]

    def search(low: int, high: int) -> str:
        if len(set(texts[low:high])) == 1:
            return f"{literal(texts[low])}::VARCHAR"
        middle = (low + high) // 2
        below, above = search(low, middle), search(middle, high)
        return f"CASE WHEN __n < {firsts[middle]} THEN {below} ELSE {above} END"

    text = search(0, len(texts))
    return Cell(text) if column.type == "VARCHAR" else Cell(values.typed(text, column, None), text)


def _select(batch: Batch, cells: list[Cell], first: int, checked: bool) -> str:
    """A batch's rows: column n as cn, `record`, and the first value that doesn't fit, if any."""
    numbered = f"(SELECT *, row_number() OVER () - 1 AS __n FROM {batch.relation})"
    inner = [f"{cell.value} AS c{n}" for n, cell in enumerate(cells)] + [f"__n + {first} AS record"]
    if not checked:
        return f"SELECT {', '.join(inner)} FROM {numbered}"
    inner += [f"{cell.text} AS t{n}" for n, cell in enumerate(cells) if cell.text]
    tests = "".join(
        f"WHEN c{n} IS NULL AND t{n} IS NOT NULL THEN {{n: {n}, text: t{n}}} "
        for n, cell in enumerate(cells)
        if cell.text
    )
    misfit = f"CASE {tests}END" if tests else "NULL::STRUCT(n INTEGER, text VARCHAR)"
    outer = ", ".join(f"c{n}" for n in range(len(cells)))
    typed = f"(SELECT {', '.join(inner)} FROM {numbered})"
    return f"SELECT {outer}, record, {misfit} AS misfit FROM {typed}"


def read(
    connection: Connection,
    split: Split,
    columns: Sequence[str],
    scratch: Path,
    *,
    numbered: bool,
    max_rejects: int,
) -> Reading:
    """Parse and check some columns of a split. May raise CutInsideRecord, Widen or InputError."""
    known = {column.name: column for column in split.recipe.columns}
    wanted = [known[column] for column in columns]
    return _read(
        Request(connection, split.recipe, split.pieces, wanted, scratch, max_rejects), numbered
    )


def _read(request: Request, numbered: bool) -> Reading:
    try:
        return Reading(request, formats.named(request.recipe.format).parse(request), numbered)
    except BaseException:
        request.cleanup.close()
        raise


def sample(connection: Connection, source: Source, rows: int, scratch: Path) -> Reading:
    """The first rows, with every column. Bad records are left out."""
    with contextlib.closing(splits(source, _SAMPLE_SPLIT_BYTES, scratch)) as upcoming:
        split, more = next(upcoming), 1
        try:
            while True:
                following = list(itertools.islice(upcoming, more))
                for neighbour in following:
                    split = join(split, neighbour)
                columns = list(source.recipe.columns)
                request = Request(
                    connection, source.recipe, split.pieces, columns, scratch, 0, rows
                )
                size = sum(piece.end - piece.start for piece in split.pieces)
                with contextlib.suppress(CutInsideRecord):
                    reading = _read(request, numbered=False)
                    if (
                        reading.records >= rows
                        or len(following) < more
                        or size > _MOST_SAMPLE_BYTES
                    ):
                        request.cleanup.callback(split.release)
                        return reading
                    reading.close()
                more *= 4
        except BaseException:
            split.release()
            raise
