"""The table in each sheet that is asked for, found as in separated text."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.inputs.detect.inferred import Inferred
from engine.inputs.detect.tables import Tables, Text
from engine.inputs.errors import Ambiguity, Choice
from engine.inputs.formats.xlsx import Sheet, load_sheet
from engine.inputs.source import InputFile, Layout
from engine.inputs.spec import InputSpec
from engine.storage.errors import InputError, Place

_NOT_NUMBERS = ("BOOLEAN", "DATE", "TIMESTAMP", "TIME", "INTERVAL")


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    tables = Tables(spec.model_copy(update={"separator": "\t", "quote": '"', "escape": ""}))
    found = tables.found
    texts: list[bytes] = []
    #: The kinds of cell that each column has, besides text.
    kinds: dict[str, set[str]] = defaultdict(set)
    for workbook in files:
        for file, sheet in _sheets(workbook, spec):
            blocks = functools.partial(sheet.blocks, spec.decimal, file.size)
            layout = Layout(sheet=sheet.name, merged_cells=spec.merged_cells, null_rows=sheet.exact)
            file = tables.add(replace(file, layout=layout), Text(blocks, lambda _: None))
            for number, name in enumerate(file.layout.names):
                own = sheet.kinds.get(number, {})
                kinds[name] |= {kind for kind, row in own.items() if row > file.layout.start_line}
            found.warnings += [f"{file.name}: {remark}" for remark in sheet.remarks]
            found.ambiguities += _ambiguities(file, sheet)
            if not spec.sheet:
                _tell_of_others(found, file, sheet)
            texts += [sheet.read(0, 2**21, spec.decimal)] if len(texts) < 8 else []
    for name, own_kinds in kinds.items():
        if "duration" in own_kinds:
            tables.among[name] = ("INTERVAL",)
        elif "number" not in own_kinds:
            tables.among[name] = _NOT_NUMBERS
    return tables.finish(lambda: texts)


def _sheets(file: InputFile, spec: InputSpec) -> Iterator[tuple[InputFile, Sheet]]:
    wanted: Sequence[str | None] = (
        [spec.sheet] if isinstance(spec.sheet, str) else spec.sheet or [None]
    )
    if "*" in wanted:
        wanted = load_sheet(file, None, spec.merged_cells).tables or [None]
    if len(wanted) == 1:
        yield file, load_sheet(file, wanted[0], spec.merged_cells)
        return
    seen = set()
    for number, name in enumerate(wanted):
        sheet = load_sheet(file, name, spec.merged_cells)
        if sheet.name in seen and file.size:
            raise InputError(f"sheet names {sheet.name} twice. Remove one.", file.name)
        seen.add(sheet.name)
        # The sheets' sizes add up to the workbook's.
        size = file.size // len(wanted) + (0 if number else file.size % len(wanted))
        yield (
            replace(file, name=f"{file.name}[{sheet.name}]", size=size, outer_size=file.size),
            sheet,
        )


def _tell_of_others(found: Inferred, file: InputFile, sheet: Sheet) -> None:
    if sheet.alike:
        choices = (
            Choice("read them all", "sheet", (sheet.name, *sheet.alike)),
            Choice(f"read only {sheet.name}", "sheet", sheet.name),
        )
        finding = f"the sheet {sheet.name} has the same columns as {', '.join(sheet.alike)}."
        found.ambiguities.append(Ambiguity(Place(file.name, None), finding, choices))
    elif sheet.others:
        found.warnings.append(
            f"{file.name}: the sheet {sheet.name} is read, and not {', '.join(sheet.others)}. "
            "Set sheet to choose."
        )


def _ambiguities(file: InputFile, sheet: Sheet) -> Iterator[Ambiguity]:
    names, header = file.layout.names, file.layout.start_line
    for number, row in sheet.merged_numbers.items():
        if number < len(names) and row > header:
            choices = (
                Choice("it counts once", "merged_cells", "once"),
                Choice("each of the rows has it", "merged_cells", "repeat"),
            )
            finding = f"a number in {names[number]} is merged over several rows."
            yield Ambiguity(Place(file.name, row), finding, choices, names[number])
    for number, row in sheet.uncomputed.items():
        if number < len(names) and row > header:
            finding = (
                f"a formula in {names[number]} was saved without its result. "
                "Open the workbook in a spreadsheet program, and save it again."
            )
            yield Ambiguity(Place(file.name, row), finding, (), names[number])
