"""`xlsx`: a sheet is written out as separated text, a line a row, and read as that."""

import functools
import os
import re
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from engine.errors import choices
from engine.inputs import limits
from engine.inputs.formats.capped import run_capped
from engine.inputs.source import InputFile, Layout
from engine.storage.errors import InputError
from engine.storage.files import BLOCK, Blocks, opened

#: Marks the point of a cell that is stored as a number, until the decimal mark is known.
_POINT = b"\xff"
_EMPTIED = {
    "error cells, such as #N/A or #DIV/0!, are read as null.": re.compile(rb' t="e"'),
    "formulas that were saved without a result are read as null. "
    "Open the workbook and save it again.": re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>"),
}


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

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, start: int, count: int, decimal: str | None) -> bytes:
        text = os.pread(self.file.fileno(), count, max(0, start))
        return text.replace(_POINT, (decimal or ".").encode())

    def blocks(self, decimal: str | None, stored: int, block: int) -> Blocks:
        for start in range(0, size := self.size, block):
            yield self.read(start, block, decimal), stored * start // size


def blocks(file: InputFile) -> Blocks:
    as_listed = replace(file, layout=Layout(), constants=())
    with opened(file):
        sheet = load_sheet(as_listed, file.layout.sheet or None)
    yield from sheet.blocks(file.layout.decimal, file.size, BLOCK)


@functools.lru_cache(maxsize=2)
def load_sheet(file: InputFile, wanted: str | None) -> Sheet:
    sheet = Sheet()
    if not file.size:
        return sheet
    with opened(file) as stored:
        try:
            sheet.remarks = _inspect(stored, file)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise _unreadable(file, error) from None
        found = _converted(file, stored, sheet, wanted)
    if "error" in found:
        raise _unreadable(file, found["error"])
    if "too_long" in found:
        raise _too_large(file)
    if wanted and "choices" in found:
        hint = choices(wanted, found["choices"], "sheets")
        raise InputError(f"there is no sheet {wanted}.{hint}", file.name)
    sheet.name, sheet.exact = found["name"], found["exact"]
    if listed := ", ".join(found["others"]):
        sheet.remarks += [f"the sheet {sheet.name} is read, and not {listed}. Set sheet to choose."]
    if found["merged"]:
        sheet.remarks += [
            f"a cell that is merged over several rows, as from row {found['merged']:,}, is null "
            "in all but the first. Unmerge such cells and fill them in."
        ]
    return sheet


def _converted(file: InputFile, stored: BinaryIO, sheet: Sheet, wanted: str | None) -> Any:
    """Compacting is slow, so it is kept for a workbook that doesn't fit in memory as it is."""
    most = {"most_columns": limits.COLUMNS, "most_bytes": limits.WORKBOOK_BYTES}
    for compact in (False, True) if zipfile.is_zipfile(stored) else (False,):
        sheet.file.seek(0)
        sheet.file.truncate()
        try:
            return run_capped(
                "sheet", file, stored, sheet.file, wanted=wanted, compact=compact, **most
            )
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


def _inspect(stored: BinaryIO, file: InputFile) -> list[str]:
    """Refuse what is too large to load, and find the cells that calamine gives as empty."""
    if not zipfile.is_zipfile(stored):
        return []
    remarks: set[str] = set()
    with zipfile.ZipFile(stored) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise _too_large(file)
        for xml in _sheets_xml(archive):
            remarks |= {remark for remark, sign in _EMPTIED.items() if sign.search(xml)}
    return sorted(remarks)


def _sheets_xml(archive: zipfile.ZipFile) -> Iterator[bytes]:
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as member:
                block = b""
                while more := member.read(BLOCK):
                    block = block[-64:] + more
                    yield block


def _too_large(file: InputFile) -> InputError:
    limit = f"{limits.WORKBOOK_BYTES // 2**30} GB when unpacked"
    return InputError(f"it is over the limit of {limit}. Save the sheet as .csv.", file.name)
