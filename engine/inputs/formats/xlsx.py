"""`xlsx`: a sheet is written out as separated text, a line a row, and read as that."""

from __future__ import annotations

import datetime
import functools
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.errors import choices
from engine.inputs import limits, streams
from engine.inputs.errors import InputError
from engine.inputs.formats.csv_parse import CELL_BREAK, parse
from engine.inputs.formats.csv_survey import SAMPLE_BYTES, Tables
from engine.inputs.formats.shared import Survey
from engine.inputs.source import InputFile, Layout
from engine.inputs.totals import totals_warning
from engine.sql.types import lookup

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

__all__ = ["blocks", "parse", "survey"]

#: Marks the point of a cell that is stored as a number, until the decimal mark is known.
_POINT = "\ufdd1"
_BREAK = re.compile(r"\r\n?|\n")
_CORNER = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_EMPTIED = {
    "error cells, such as #N/A or #DIV/0!, are read as null.": re.compile(rb' t="e"'),
    "formulas that were saved without a result are read as null. "
    "Open the workbook and save it again.": re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>"),
}


def survey(files: Sequence[InputFile], spec: InputSpec) -> Survey:
    tables = Tables(spec.model_copy(update={"separator": "\t", "quote": '"', "escape": ""}))
    warnings = tables.found.warnings
    texts: list[bytes] = []
    for file in files:
        sheet, text, remarks = _sheet_text(file, spec.sheet) if file.size else ("", b"", ())
        text = _pointed(text, spec.decimal)
        warnings += [f"{file.name}: {remark}" for remark in remarks]
        end = text.find(b"\n", streams.after_lines(text, spec.skip or 0) + SAMPLE_BYTES) + 1
        top = text[: end or None]
        file = replace(file, layout=Layout(sheet=spec.sheet or ""))
        file = tables.add(file, top, len(top) == len(text), sheet)
        warnings += totals_warning(text, file.name, file.layout.dialect)
        texts += [text[: 2**21]] if len(texts) < 8 else []
    return tables.finish(lambda: texts)


def blocks(file: InputFile) -> streams.Blocks:
    if not file.size:
        return
    as_listed = replace(file, layout=Layout(), constants=())
    with streams.opened(file):
        _, text, _ = _sheet_text(as_listed, file.layout.sheet or None)
    text = _pointed(text, file.layout.decimal)
    for start in range(0, len(text), streams.BLOCK):
        yield text[start : start + streams.BLOCK], file.size * start // len(text)


def _pointed(text: bytes, decimal: str | None) -> bytes:
    return text.replace(_POINT.encode(), (decimal or ".").encode())


@functools.lru_cache(maxsize=2)
def _sheet_text(file: InputFile, wanted: str | None) -> tuple[str, bytes, tuple[str, ...]]:
    """A sheet's name and text, and what the user should know of the workbook."""
    workbook, remarks = _workbook(file)
    if wanted is None:
        sheet, others = _first_table(workbook, file)
    else:
        sheet, others = _sheet(workbook, _named(workbook, wanted, file), file), []
    if sheet is None:
        return "", b"", remarks
    if listed := ", ".join(others):
        remarks += (f"the sheet {sheet.name} is read, and not {listed}. Set sheet to choose.",)
    if tall := [top for top, bottom in sheet.merged_cell_ranges or () if bottom[0] > top[0]]:
        remarks += (
            f"a cell that is merged over several rows, as from row {max(tall)[0] + 1:,}, is null "
            "in all but the first. Unmerge such cells and fill them in.",
        )
    return sheet.name, _text(sheet), remarks


def _first_table(
    workbook: CalamineWorkbook, file: InputFile
) -> tuple[CalamineSheet | None, list[str]]:
    """The sheet to read, and the names of the others that hold something."""
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    chosen, filled = None, []
    for name in visible or workbook.sheet_names:
        sheet = _sheet(workbook, name, file)
        if sheet.start is not None:
            filled.append(name)
            # A sheet of notes has one column.
            chosen = sheet if chosen is None or chosen.width == 1 < sheet.width else chosen
    return chosen, [name for name in filled if chosen and name != chosen.name]


def _named(workbook: CalamineWorkbook, wanted: str, file: InputFile) -> str:
    names = workbook.sheet_names
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if name := lookup(wanted, names) or numbered.get(wanted):
        return name
    raise InputError(f"there is no sheet {wanted}.{choices(wanted, names, 'sheets')}", file.name)


def _workbook(file: InputFile) -> tuple[CalamineWorkbook, tuple[str, ...]]:
    with streams.opened(file) as stored:
        try:
            remarks = _inspect(stored, file)
            stored.seek(0)
            return CalamineWorkbook.from_filelike(stored), remarks
        except (CalamineError, zipfile.BadZipFile) as error:
            raise _unreadable(file, error) from None


def _unreadable(file: InputFile, error: Exception) -> InputError:
    return InputError(
        f"it is damaged, locked or not a workbook ({error}). Save it again as .xlsx or .csv.",
        file.name,
    )


def _inspect(stored: BinaryIO, file: InputFile) -> tuple[str, ...]:
    """Refuse what is too large to load, and find the cells that calamine gives as empty."""
    if not zipfile.is_zipfile(stored):
        return ()
    remarks: set[str] = set()
    with zipfile.ZipFile(stored) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise _too_large(file, f"{limits.WORKBOOK_BYTES // 2**30} GB when unpacked")
        for xml in _sheets_xml(archive):
            if (corner := _CORNER.search(xml)) and _cells(*corner.groups()) > limits.SHEET_CELLS:
                raise _too_large(file, f"{limits.SHEET_CELLS:,} cells a sheet, empty ones included")
            remarks |= {remark for remark, sign in _EMPTIED.items() if sign.search(xml)}
    return tuple(sorted(remarks))


def _sheets_xml(archive: zipfile.ZipFile) -> Iterator[bytes]:
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as member:
                block = b""
                while more := member.read(streams.BLOCK):
                    block = block[-64:] + more
                    yield block


def _cells(letters: bytes, row: bytes) -> int:
    return functools.reduce(lambda total, letter: total * 26 + letter - 64, letters, 0) * int(row)


def _too_large(file: InputFile, limit: str) -> InputError:
    return InputError(f"it is over the limit of {limit}. Save the sheet as .csv.", file.name)


def _sheet(workbook: CalamineWorkbook, name: str, file: InputFile) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name)
    except CalamineError as error:
        raise _unreadable(file, error) from None


def _text(sheet: CalamineSheet) -> bytes:
    if sheet.start is None:
        return b""
    # The rows start at the sheet's first, and the columns at the first that is used.
    return b"".join(("\t".join(map(_cell, row)) + "\n").encode() for row in sheet.iter_rows())


def _cell(value: object) -> str:
    match value:
        case str():
            text = value.strip()
            if "\n" in text or "\r" in text:
                text = _BREAK.sub(CELL_BREAK, text)
            return '"' + text.replace('"', '""') + '"' if '"' in text or "\t" in text else text
        case float():
            # Past this, a double's last digits are not the ones that were typed.
            whole = value.is_integer() and abs(value) < 2**53
            return str(int(value)) if whole else repr(value).replace(".", _POINT)
        case bool():
            return str(value).lower()
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
