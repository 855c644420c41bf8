"""Writes one sheet of a workbook as tab-separated text, a line a row."""

import datetime
import functools
import io
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

#: Stand for the point of a stored number, until the decimal mark is known, and for a cell's line
#: feed and carriage return. The first is written as the byte 0xFF.
_POINT, _FEED, _RETURN = "\udcff", "\ufdd0", "\ufdd1"
_BREAK = re.compile(r"\r\n?|\n")
_PLACE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\b[^<>]*?\sr=["'])([A-Z]*)(\d+)""")
_CELL_OR_ROW = re.compile(rb"<(?:\w+:)?(?:c|row)[\s/>]")


class Used(NamedTuple):
    """The numbers, from 0, of the rows and columns that a compacted workbook has kept."""

    rows: list[int]
    columns: list[int]


def main(
    source: int, target: int, wanted: str | None, compact: bool, most_columns: int, most_bytes: int
) -> dict[str, Any]:
    stored: IO[bytes] = os.fdopen(source, "rb")
    stored.seek(0)
    stored, used = _compacted(stored) if compact else (stored, None)
    workbook = CalamineWorkbook.from_filelike(stored)
    if wanted is None:
        name, others = _first_table(workbook)
    elif name := _named(workbook.sheet_names, wanted):
        others = []
    else:
        return {"choices": workbook.sheet_names}
    found = {"name": name, "others": others, "merged": 0, "exact": _is_download(workbook)}
    if not name:
        return found
    sheet = _loaded(workbook, name)
    with os.fdopen(target, "wb") as text:
        for line in _lines(sheet, used, most_columns, bool(found["exact"])):
            most_bytes -= text.write(line.encode(errors="surrogateescape"))
            if most_bytes < 0:
                return {"too_long": True}
    tall = (top[0] + 1 for top, bottom in sheet.merged_cell_ranges or () if bottom[0] > top[0])
    return found | {"merged": max(tall, default=0)}


def _is_download(workbook: CalamineWorkbook) -> bool:
    """Whether mrweb wrote it, and nobody has saved it since. Its blanks are then all data."""
    try:
        return workbook.workbook_properties.last_modified_by == "mrweb"
    except CalamineError:
        return False


@functools.lru_cache(maxsize=1)
def _loaded(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name)


def _first_table(workbook: CalamineWorkbook) -> tuple[str, list[str]]:
    """The sheet to read, and the others that hold something."""
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    widths = {}
    for name in visible or workbook.sheet_names:
        _loaded.cache_clear()
        if _loaded(workbook, name).start is not None:
            widths[name] = _loaded(workbook, name).width
    # A sheet of notes has one column.
    chosen = min(widths, key=lambda name: widths[name] == 1, default="")
    if chosen != name:
        _loaded.cache_clear()
    return chosen, [name for name in widths if name != chosen]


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


def _lines(
    sheet: CalamineSheet, used: Used | None, most_columns: int, exact: bool
) -> Iterator[str]:
    """The rows start at the sheet's first, and the columns at the first that is used."""
    if sheet.start is None:
        return
    places = used.columns[sheet.start[1] :][: sheet.width] if used else []
    places = [place - places[0] for place in places]
    width = max((place + 1 for place in places if place < most_columns), default=0)
    passed = 0
    for index, row in enumerate(sheet.iter_rows()):
        if row.count("") == len(row) and not exact:
            continue
        cells = [_cell(value, exact) if value != "" else "" for value in row]
        if used:
            filled = {place: cell for place, cell in zip(places, cells, strict=True) if cell}
            cells = [filled.get(n, "") for n in range(max(width, max(filled, default=0) + 1))]
        number = used.rows[index] if used else index
        yield "\n" * (number - passed) + "\t".join(cells) + "\n"
        passed = number + 1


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
