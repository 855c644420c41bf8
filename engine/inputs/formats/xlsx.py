"""`xlsx`: a sheet is written out as separated text, a line a row, and read as that."""

import functools
import os
import re
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree

from engine.errors import choices
from engine.inputs import limits
from engine.inputs.formats.capped import run_capped
from engine.inputs.source import InputFile
from engine.storage.errors import InputError
from engine.storage.files import BLOCK, ZIP_ERRORS, Blocks, on_disk, opened

#: Marks the point of a cell that is stored as a number, until the decimal mark is known.
_POINT = b"\xff"
_ERROR_CELL = re.compile(rb' t="e"')
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


class Sheet:
    """A sheet's text, in a temporary file that lasts as long as this does."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.name = ""
        #: The workbook is a download, so every row is data.
        self.exact = False
        #: What the user should know of the workbook.
        self.remarks: list[str] = []
        #: If no sheet was asked for: those that hold a table, those with this one's header, and
        #: all that are not read.
        self.tables: list[str] = []
        self.alike: list[str] = []
        self.others: list[str] = []
        #: By column, from 0: the last row with each kind of cell that is not text, with a number
        #: that is merged over rows, and with a formula that has no result.
        self.kinds: dict[int, dict[str, int]] = {}
        self.merged_numbers: dict[int, int] = {}
        self.uncomputed: dict[int, int] = {}

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, start: int, count: int, decimal: str | None) -> bytes:
        text = os.pread(self.file.fileno(), count, max(0, start))
        return text.replace(_POINT, (decimal or ".").encode())

    def blocks(self, decimal: str | None, stored: int, block: int) -> Blocks:
        for start in range(0, size := self.size, block):
            yield self.read(start, block, decimal), stored * start // size


_KEPT = 8
_kept: dict[tuple[InputFile, str | None, str | None], Sheet] = {}


def blocks(file: InputFile) -> Blocks:
    layout = file.layout
    name = file.name.removesuffix(f"[{layout.sheet}]")
    as_listed = InputFile(file.path, name, file.stored_size, file.stamp, remote=file.remote)
    with opened(file):
        sheet = load_sheet(as_listed, layout.sheet or None, layout.merged_cells)
    yield from sheet.blocks(layout.decimal, file.size, BLOCK)


def load_sheet(file: InputFile, wanted: str | None, merged_cells: str | None) -> Sheet:
    """The last few are kept, under the name that was asked for and under their own."""
    sheet = _kept.get((file, wanted, merged_cells))
    if sheet is None:
        sheet = _loaded(file, wanted, merged_cells)
        _kept[file, wanted, merged_cells] = sheet
        _kept.setdefault((file, sheet.name, merged_cells), sheet)
        for key in list(_kept)[:-_KEPT]:
            _kept.pop(key, None)
    return sheet


def _loaded(file: InputFile, wanted: str | None, merged_cells: str | None) -> Sheet:
    sheet = Sheet()
    if not file.size:
        return sheet
    if not file.is_seekable:
        raise InputError("a workbook can't be read while packed. Unpack the file.", file.name)
    with on_disk(file) as stored:
        try:
            _check_size(stored, file)
            found = _converted(file, stored, sheet, wanted=wanted, merged_cells=merged_cells)
            if found.get("name"):
                _inspect(stored, sheet, found["name"], found["left"])
        except (*ZIP_ERRORS, ElementTree.ParseError) as error:
            raise _unreadable(file, error) from None
    if "error" in found:
        raise _unreadable(file, found["error"])
    if "too_long" in found:
        raise _too_large(file)
    if wanted and "choices" in found:
        hint = choices(wanted, found["choices"], "sheets")
        raise InputError(f"there is no sheet {wanted}.{hint}", file.name)
    sheet.name, sheet.exact = found["name"], found["exact"]
    sheet.tables, sheet.alike, sheet.others = found["tables"], found["alike"], found["others"]
    sheet.kinds, sheet.merged_numbers = dict(found["kinds"]), dict(found["merged"])
    return sheet


def _converted(file: InputFile, stored: BinaryIO, sheet: Sheet, **options: object) -> Any:
    """Compacting is slow, so it is kept for a workbook that doesn't fit in memory as it is."""
    most = {"most_columns": limits.COLUMNS, "most_bytes": limits.WORKBOOK_BYTES}
    for compact in (False, True) if zipfile.is_zipfile(stored) else (False,):
        sheet.file.seek(0)
        sheet.file.truncate()
        try:
            return run_capped("sheet", file, stored, sheet.file, compact=compact, **options, **most)
        except MemoryError as error:
            allowed = str(error)
    raise InputError(
        f"its cells take more than {allowed}, the limit for a workbook of its size. "
        "Save the sheet as .csv.",
        file.name,
    )


def _unreadable(file: InputFile, error: object) -> InputError:
    return InputError(
        f"it is damaged, locked or not a workbook ({error}). Save it again as .xlsx or .csv.",
        file.name,
    )


def _check_size(stored: BinaryIO, file: InputFile) -> None:
    if zipfile.is_zipfile(stored):
        with zipfile.ZipFile(stored) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise _too_large(file)


def _inspect(stored: BinaryIO, sheet: Sheet, name: str, left: int) -> None:
    """Finds the cells that calamine gives as empty. The text starts at column `left`."""
    has_errors = False
    for xml in _sheet_xml(stored, name):
        has_errors |= bool(_ERROR_CELL.search(xml))
        for letters, row in _NO_RESULT.findall(xml) if b"<f" in xml else ():
            number = functools.reduce(lambda total, letter: total * 26 + letter - 64, letters, 0)
            sheet.uncomputed[max(0, number - 1 - left)] = int(row)
    if has_errors:
        sheet.remarks.append("error cells, such as #N/A or #DIV/0!, are read as null.")


def _sheet_xml(stored: BinaryIO, name: str) -> Iterator[bytes]:
    if not zipfile.is_zipfile(stored):
        return
    with zipfile.ZipFile(stored) as archive:
        parts = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        if not all(p in archive.namelist() and archive.getinfo(p).file_size < 2**24 for p in parts):
            return
        book, links = (ElementTree.fromstring(archive.read(part)) for part in parts)
        tags = (tag for tag in book.iterfind(".//{*}sheet") if tag.get("name") == name)
        ids = {value for tag in tags for key, value in tag.items() if key.endswith("}id")}
        targets = {link.get("Target", "") for link in links if link.get("Id") in ids}
        paths = {"xl/" + target.removeprefix("/xl/") for target in targets}
        for path in paths & set(archive.namelist()):
            with archive.open(path) as member:
                block = b""
                while more := member.read(BLOCK):
                    block = block[-1024:] + more
                    yield block


def _too_large(file: InputFile) -> InputError:
    limit = f"{limits.WORKBOOK_BYTES // 2**30} GB when unpacked"
    return InputError(f"it is over the limit of {limit}. Save the sheet as .csv.", file.name)
