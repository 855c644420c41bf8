"""`xlsx`: a sheet is written out as separated text, a line a row, and read as that."""

from __future__ import annotations

import functools
import os
import re
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

from engine.errors import choices
from engine.inputs import limits, streams
from engine.inputs.detect import layout
from engine.inputs.detect.non_data import totals_warning
from engine.inputs.detect.tables import SAMPLE_BYTES, Tables
from engine.inputs.errors import InputError
from engine.inputs.formats.base import Survey
from engine.inputs.formats.capped import unpack
from engine.inputs.formats.csv.careful import parse
from engine.inputs.source import InputFile, Layout

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

__all__ = ["blocks", "parse", "survey"]

#: Marks the point of a cell that is stored as a number, until the decimal mark is known.
_POINT = b"\xff"
_EMPTIED = {
    "error cells, such as #N/A or #DIV/0!, are read as null.": re.compile(rb' t="e"'),
    "formulas that were saved without a result are read as null. "
    "Open the workbook and save it again.": re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>"),
}


class _Sheet:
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

    def blocks(self, decimal: str | None, stored: int, block: int) -> streams.Blocks:
        for start in range(0, size := self.size, block):
            yield self.read(start, block, decimal), stored * start // size


def survey(files: Sequence[InputFile], spec: InputSpec) -> Survey:
    tables = Tables(spec.model_copy(update={"separator": "\t", "quote": '"', "escape": ""}))
    warnings = tables.found.warnings
    texts: list[bytes] = []
    for file in files:
        sheet = _sheet(file, spec.sheet)
        warnings += [f"{file.name}: {remark}" for remark in sheet.remarks]
        text = sheet.blocks(spec.decimal, file.size, SAMPLE_BYTES)
        top, whole = streams.head_of(text, file, SAMPLE_BYTES, layout.ROWS + (spec.skip or 0))
        file = replace(file, layout=Layout(sheet=spec.sheet or "", null_rows=sheet.exact))
        file = tables.add(file, top, whole, sheet.name)
        tail = sheet.read(sheet.size - SAMPLE_BYTES, SAMPLE_BYTES, spec.decimal)
        warnings += totals_warning(tail, file.name, file.layout.dialect)
        texts += [sheet.read(0, 2**21, spec.decimal)] if len(texts) < 8 else []
    return tables.finish(lambda: texts)


def blocks(file: InputFile) -> streams.Blocks:
    as_listed = replace(file, layout=Layout(), constants=())
    with streams.opened(file):
        sheet = _sheet(as_listed, file.layout.sheet or None)
    yield from sheet.blocks(file.layout.decimal, file.size, streams.BLOCK)


@functools.lru_cache(maxsize=2)
def _sheet(file: InputFile, wanted: str | None) -> _Sheet:
    sheet = _Sheet()
    if not file.size:
        return sheet
    with streams.opened(file) as stored:
        try:
            sheet.remarks = _inspect(stored, file)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise _unreadable(file, error) from None
        found = _unpacked(file, stored, sheet, wanted)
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


def _unpacked(file: InputFile, stored: BinaryIO, sheet: _Sheet, wanted: str | None) -> Any:
    """Compacting is slow, so it is kept for a workbook that doesn't fit in memory as it is."""
    most = {"most_columns": limits.COLUMNS, "most_bytes": limits.WORKBOOK_BYTES}
    for compact in (False, True) if zipfile.is_zipfile(stored) else (False,):
        sheet.file.seek(0)
        sheet.file.truncate()
        try:
            return unpack("sheet", file, stored, sheet.file, wanted=wanted, compact=compact, **most)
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
                while more := member.read(streams.BLOCK):
                    block = block[-64:] + more
                    yield block


def _too_large(file: InputFile) -> InputError:
    limit = f"{limits.WORKBOOK_BYTES // 2**30} GB when unpacked"
    return InputError(f"it is over the limit of {limit}. Save the sheet as .csv.", file.name)
