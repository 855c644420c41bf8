"""Reading a split: from a format's well-formed records to typed rows and rejects."""

import bisect
import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from engine.inputs import formats, limits
from engine.inputs.convert import typed_rows
from engine.inputs.errors import CutInsideRecord, Place, Reject, Widen, shown
from engine.inputs.formats.base import Found, Parsed, Request
from engine.inputs.source import Column, Piece, Source, Split
from engine.inputs.splits import join, splits
from engine.inputs.values import spelling
from engine.sql.connection import Connection
from engine.sql.text import name
from engine.sql.types import a_type

#: How many values that don't fit are looked at to choose a wider type.
_MISFITS = 1000
_SAMPLE_SPLIT_BYTES = 2**16
_MOST_SAMPLE_LINES = 100_000


class _Misfit(NamedTuple):
    record: int
    column: Column
    text: str


class Reading:
    """The rows of one split, until it is closed."""

    def __init__(self, request: Request, parsed: Parsed, numbered: bool) -> None:
        self._request = request
        self._batches = [batch for batch in parsed.batches if sum(batch.counts)]
        self._pieces = [(batch, n) for batch in self._batches for n in range(len(batch.counts))]
        self._firsts = [0, *itertools.accumulate(b.counts[n] for b, n in self._pieces)]
        #: Good and rejected.
        self.records = self._firsts[-1] + parsed.rejected
        self.rejects = parsed.rejects
        #: The line ends passed in the split's last file.
        self.lines = parsed.lines
        self.warnings = parsed.warnings
        self.arrow_lines = parsed.arrow_lines
        self._rows = self._build(numbered)

    def rows(self) -> str:
        """SQL to put after FROM, for the good records in the files' order."""
        return self._rows

    def locate(self, records: Sequence[int]) -> list[Place]:
        return [found.place for found in self._find(records)]

    def close(self) -> None:
        self._request.cleanup.close()

    def _build(self, numbered: bool) -> str:
        request = self._request
        relation, unfit = typed_rows(request, self._batches)
        if unfit and request.limit is None:
            self._widen_or_reject(relation, unfit)
        wanted = [f"c{n} AS {name(column.name)}" for n, column in enumerate(request.columns)]
        wanted += ['record AS "__record"'] if numbered else []
        where = f" WHERE coalesce({', '.join(f't{n}' for n in unfit)}) IS NULL" if unfit else ""
        limit = "" if request.limit is None else f" LIMIT {request.limit}"
        return f"(SELECT {', '.join(wanted) or 'NULL AS __row'} FROM {relation}{where}{limit})"

    def _widen_or_reject(self, table: str, unfit: list[int]) -> None:
        request = self._request
        if guessed := [n for n in unfit if not request.columns[n].declared]:
            raise self._widening(self._misfits(table, guessed, _MISFITS))
        first_of_each = {
            m.record: m for m in reversed(self._misfits(table, unfit, request.max_rejects))
        }
        misfits = list(reversed(first_of_each.values()))[: request.max_rejects]
        rejects = [
            Reject(found.place, found.text, _reason(misfit), misfit.column.name)
            for misfit, found in zip(misfits, self._find([m.record for m in misfits]), strict=True)
        ]
        order = {piece.file.name: n for n, piece in enumerate(request.pieces)}
        self.rejects = sorted(
            self.rejects + rejects, key=lambda r: (order[r.place.file], r.place.line or 0)
        )[: request.max_rejects]

    def _misfits(self, table: str, columns: list[int], limit: int) -> list[_Misfit]:
        """The first few in each column, in order of their records."""
        misfits = []
        for n in columns:
            query = f"SELECT record, t{n} FROM {table} WHERE t{n} IS NOT NULL LIMIT {limit}"
            rows = self._request.connection.execute(query).fetchall()
            misfits += [_Misfit(record, self._request.columns[n], text) for record, text in rows]
        return sorted(misfits, key=lambda misfit: misfit.record)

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
                is_last = False
                for _ in range(more):
                    neighbour = next(upcoming, None)
                    split = join(split, neighbour) if neighbour else split
                    size = sum(piece.end - piece.start for piece in split.pieces)
                    if is_last := not neighbour or size > limits.SAMPLE_BYTES:
                        break
                columns = list(source.recipe.columns)
                request = Request(
                    connection, source.recipe, split.pieces, columns, scratch, 0, rows
                )
                with contextlib.suppress(CutInsideRecord):
                    reading = _read(request, numbered=False)
                    if reading.records >= rows or reading.lines > _MOST_SAMPLE_LINES or is_last:
                        request.cleanup.callback(split.release)
                        return reading
                    reading.close()
                more *= 4
        except BaseException:
            split.release()
            raise
