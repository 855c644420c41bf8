"""Writes one sheet of a workbook as tab-separated text, a line a row."""

import datetime
import functools
import io
import itertools
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

#: Stand for the point of a stored number, until the decimal mark is known, and for a cell's line
#: feed and carriage return. The first is written as the byte 0xFF.
_POINT, _FEED, _RETURN = "\udcff", "\ufdd0", "\ufdd1"
_KINDS = {int: "number", float: "number", datetime.timedelta: "duration"}
_BREAK = re.compile(r"\r\n?|\n")
_PLACE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\b[^<>]*?\sr=["'])([A-Z]*)(\d+)""")
_CELL_OR_ROW = re.compile(rb"<(?:\w+:)?(?:c|row)[\s/>]")


class Used(NamedTuple):
    """The numbers, from 0, of the rows and columns that a compacted workbook has kept."""

    rows: list[int]
    columns: list[int]


def main(
    source: int,
    target: int,
    wanted: str | None,
    merged_cells: str | None,
    compact: bool,
    most_columns: int,
    most_bytes: int,
) -> dict[str, Any]:
    stored: IO[bytes] = os.fdopen(source, "rb")
    stored.seek(0)
    stored, used = _compacted(stored) if compact else (stored, None)
    workbook = CalamineWorkbook.from_filelike(stored)
    cells = _Cells(used, most_columns, _is_download(workbook), merged_cells)
    found: dict[str, Any] = {"exact": cells.exact, "tables": [], "alike": [], "others": []}
    if wanted is None:
        found |= _first_table(workbook)
    elif name := _named(workbook.sheet_names, wanted):
        found["name"] = name
    else:
        return {"choices": workbook.sheet_names}
    with os.fdopen(target, "wb") as text:
        for line in cells.lines(_loaded(workbook, found["name"])) if found["name"] else ():
            most_bytes -= text.write(line.encode(errors="surrogateescape"))
            if most_bytes < 0:
                return {"too_long": True}
    kinds, merged = list(cells.kinds.items()), list(cells.merged_numbers.items())
    return found | {"kinds": kinds, "merged": merged, "left": cells.left}


def _is_download(workbook: CalamineWorkbook) -> bool:
    """Whether mrweb wrote it, and nobody has saved it since. Its blanks are then all data."""
    try:
        return workbook.workbook_properties.last_modified_by == "mrweb"
    except CalamineError:
        return False


@functools.lru_cache(maxsize=1)
def _loaded(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name)


def _first_table(workbook: CalamineWorkbook) -> dict[str, Any]:
    """The sheet to read, and the others that hold something."""
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    widths, headers = {}, {}
    for name in visible or workbook.sheet_names:
        _loaded.cache_clear()
        if _loaded(workbook, name).start is not None:
            widths[name] = _loaded(workbook, name).width
            top = itertools.islice(_loaded(workbook, name).iter_rows(), 20)
            rows = [{str(cell).strip().lower() for cell in row} - {""} for row in top]
            headers[name] = max(rows, key=len, default=set())
    # A sheet of notes has one column.
    tables = [name for name in widths if widths[name] > 1] or list(widths)
    chosen = tables[0] if tables else ""
    if chosen != name:
        _loaded.cache_clear()
    others = [name for name in widths if name != chosen]
    alike = [name for name in others if headers[name] == headers[chosen]]
    return {"name": chosen, "tables": tables, "others": others, "alike": alike}


def _named(names: list[str], wanted: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    return (numbered | {name.lower(): name for name in names}).get(wanted.lower(), "")


def _compacted(stored: IO[bytes]) -> tuple[IO[bytes], Used]:
    """The workbook without its unused rows and columns. Calamine would fill them with cells."""
    with zipfile.ZipFile(stored) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheets = [name for name in members if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
    digits, letters = set(), set()
    for xml in map(members.__getitem__, sheets):
        unplaced = sum(1 for _ in _CELL_OR_ROW.finditer(xml))
        for place in _PLACE.finditer(xml):
            letters.add(place[2])
            digits.add(int(place[3]))
            unplaced -= 1
        if unplaced:  # they follow their neighbours, and would move with them
            raise MemoryError
    columns = sorted(letters - {b""}, key=_column_number)
    new_columns = {old: _letters(new) for new, old in enumerate(columns, 1)} | {b"": b""}
    new_rows = {old: b"%d" % new for new, old in enumerate(sorted(digits), 1)}
    for name in sheets:
        members[name] = _PLACE.sub(
            lambda place: place[1] + new_columns[place[2]] + new_rows[int(place[3])], members[name]
        )
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        while members:
            archive.writestr(*members.popitem())
    packed.seek(0)
    return packed, Used([row - 1 for row in new_rows], [_column_number(c) - 1 for c in columns])


def _column_number(letters: bytes) -> int:
    return functools.reduce(lambda total, letter: total * 26 + letter - 64, letters, 0)


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([65 + (number - 1) % 26]) if number else b""


@dataclass
class _Cells:
    """Writes a sheet's cells, and notes what their text doesn't show. Rows count from 1."""

    used: Used | None
    most_columns: int
    exact: bool
    merged_cells: str | None
    #: The sheet's first column that is used, where the text starts.
    left: int = 0
    kinds: dict[int, dict[str, int]] = field(default_factory=dict)
    merged_numbers: dict[int, int] = field(default_factory=dict)

    def lines(self, sheet: CalamineSheet) -> Iterator[str]:
        if sheet.start is None:
            return
        used = self.used
        places = used.columns[sheet.start[1] :][: sheet.width] if used else []
        self.left = places[0] if used else sheet.start[1]
        places = [place - self.left for place in places]
        width = max((place + 1 for place in places if place < self.most_columns), default=0)
        tall: dict[int, list[tuple[int, int]]] = {}
        for top, bottom in sheet.merged_cell_ranges or ():
            if bottom[0] > top[0] and self.merged_cells != "once":
                tall.setdefault(top[0], []).append((top[1] - self.left, bottom[0]))
        repeated: dict[int, tuple[Any, int]] = {}
        last_rows: dict[tuple[type, ...], int] = {}
        passed = 0
        for index, row in enumerate(sheet.iter_rows()):
            if row.count("") == len(row) and not self.exact:
                continue
            if used:
                filled = {p: value for p, value in zip(places, row, strict=True) if value != ""}
                row = [filled.get(n, "") for n in range(max(width, max(filled, default=0) + 1))]
            number = used.rows[index] if used else index
            if repeated or number in tall:
                repeated = self._fill(row, number, repeated, tall.get(number, []))
            last_rows[tuple(map(type, row))] = number + 1
            if len(last_rows) > 1000:
                self._note_kinds(last_rows)
            cells = [_cell(value, self.exact) if value != "" else "" for value in row]
            yield "\n" * (number - passed) + "\t".join(cells) + "\n"
            passed = number + 1
        self._note_kinds(last_rows)

    def _fill(
        self,
        row: list[Any],
        number: int,
        above: dict[int, tuple[Any, int]],
        own: list[tuple[int, int]],
    ) -> dict[int, tuple[Any, int]]:
        """Repeats merged cells in a row. Gives, by column, those that reach on, with their ends."""
        repeated = {
            n: merged for n, merged in above.items() if merged[1] >= number and n < len(row)
        }
        for column, (value, _) in repeated.items():
            row[column] = value if row[column] == "" else row[column]
        for column, end in own:
            if 0 <= column < len(row):
                if isinstance(row[column], int | float) and not self.merged_cells:
                    self.merged_numbers[column] = number + 1
                repeated[column] = row[column], end
        return repeated

    def _note_kinds(self, last_rows: dict[tuple[type, ...], int]) -> None:
        for types, row in sorted(last_rows.items(), key=lambda pair: pair[1]):
            for column, type_ in enumerate(types):
                if type_ in _KINDS:
                    self.kinds.setdefault(column, {})[_KINDS[type_]] = row
        last_rows.clear()


def _cell(value: object, exact: bool) -> str:
    match value:
        case str():
            text = value.replace("\r", _RETURN) if exact else value.strip()
            if "\n" in text or "\r" in text:
                text = _BREAK.sub(_FEED, text)
            special = exact or '"' in text or "\t" in text
            return '"' + text.replace('"', '""') + '"' if special else text
        case float():
            # Past this, a double's last digits are not the ones that were typed.
            whole = value.is_integer() and abs(value) < 2**53
            if whole:
                return f"{value:.0f}" if exact else str(int(value))
            return repr(value).replace(".", _POINT)
        case bool():
            return str(value).lower()
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)


if __name__ == "__main__":
    try:
        print(json.dumps(main(**json.load(sys.stdin))))
    except (CalamineError, zipfile.BadZipFile) as error:
        if "Cell limit exceeded" in str(error):
            raise MemoryError from None
        print(json.dumps({"error": str(error)}))
