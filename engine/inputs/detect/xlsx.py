"""The table in each workbook, found as in separated text."""

from collections.abc import Sequence
from dataclasses import replace

from engine.inputs import streams
from engine.inputs.detect import layout
from engine.inputs.detect.inferred import Inferred
from engine.inputs.detect.non_data import totals_warning
from engine.inputs.detect.tables import SAMPLE_BYTES, Tables
from engine.inputs.formats.xlsx import load_sheet
from engine.inputs.source import InputFile, Layout
from engine.inputs.spec import InputSpec


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    tables = Tables(spec.model_copy(update={"separator": "\t", "quote": '"', "escape": ""}))
    warnings = tables.found.warnings
    texts: list[bytes] = []
    for file in files:
        sheet = load_sheet(file, spec.sheet)
        warnings += [f"{file.name}: {remark}" for remark in sheet.remarks]
        text = sheet.blocks(spec.decimal, file.size, SAMPLE_BYTES)
        top, whole = streams.head(text, file, SAMPLE_BYTES, layout.ROWS + (spec.skip or 0))
        file = replace(file, layout=Layout(sheet=spec.sheet or "", null_rows=sheet.exact))
        file = tables.add(file, top, whole, sheet.name)
        tail = sheet.read(sheet.size - SAMPLE_BYTES, SAMPLE_BYTES, spec.decimal)
        warnings += totals_warning(tail, file.name, file.layout.dialect)
        texts += [sheet.read(0, 2**21, spec.decimal)] if len(texts) < 8 else []
    return tables.finish(lambda: texts)
