"""Opening separated text: each file's layout, and the columns of them all."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from engine.inputs import limits, streams
from engine.inputs.detect import layout
from engine.inputs.detect.inferred import UNICODE, Inferred
from engine.inputs.detect.layout import Table
from engine.inputs.detect.non_data import inner_warnings, totals_warning
from engine.inputs.detect.types import Guesser, Texts, declared_types
from engine.inputs.formats.csv.records import UNCLOSED, record_at, records
from engine.inputs.source import InputFile, Layout
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.storage.errors import InputError

#: Types are guessed from this much of a file, and of as many files as fill the total.
SAMPLE_BYTES = 2**17
_TOTAL_SAMPLE_BYTES = 2**19


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    tables = Tables(spec)
    for file in files:
        encoding = tables.found.encoding(file, spec, (*UNICODE, "cp1252"))
        text, whole = streams.head(
            streams.text_blocks(file, encoding, tables.wanted),
            file,
            tables.wanted,
            layout.ROWS + (spec.skip or 0),
        )
        file = tables.add(replace(file, layout=Layout(encoding)), text, whole)
        if whole or not (file.compression or encoding != "utf-8"):
            tail = text if whole else list(streams.windows(file, 1, 4096))[-1]
            tables.found.warnings += totals_warning(tail, file.name, file.layout.dialect)
    return tables.finish(lambda: streams.elsewhere(tables.found.files))


class Tables:
    """Gathers the tables of an input's files, and matches their columns by name."""

    def __init__(self, spec: InputSpec) -> None:
        self.spec = spec
        self.found = Inferred()
        self._names = {name.lower(): name for name in spec.columns or ()}
        #: The tables met so far, by the text above their first record.
        self._tables: dict[bytes, Table] = {}
        self._texts: dict[bytes, dict[str, Texts]] = defaultdict(lambda: defaultdict(dict))
        self._sampled = 0

    @property
    def wanted(self) -> int:
        """How much of the next file to look at."""
        return SAMPLE_BYTES if self._sampled < _TOTAL_SAMPLE_BYTES else 2**14

    def add(self, file: InputFile, text: bytes, whole: bool, sheet: str | None = None) -> InputFile:
        table = self._like_an_earlier(text)
        is_new = table is None
        table = table or self._new_table(file, text)
        if table is None and not whole:
            raise InputError("its first lines are all blank. Set skip to pass them.", file.name)
        if table is None:
            chosen = replace(file.layout, start=len(text))
        else:
            chosen = replace(table.layout, encoding=file.layout.encoding, sheet=file.layout.sheet)
            if file.is_part or file.layout.null_rows:
                chosen = replace(chosen, null_rows=True, quoted_nulls=False)
            self.found.options.append(_options(table, chosen, sheet))
        file = replace(file, layout=chosen)
        if table and (is_new or self._sampled < _TOTAL_SAMPLE_BYTES):
            self._sample(file, text, whole)
        self.found.files.append(file)
        return file

    def _like_an_earlier(self, text: bytes) -> Table | None:
        for top, table in itertools.islice(reversed(self._tables.items()), 8):
            if text.startswith(top) and not text.startswith((b"\n", b"\xef\xbb\xbf"), len(top)):
                return table if top or self._starts_with_data(text, table.layout) else None
        return None

    @staticmethod
    def _starts_with_data(text: bytes, chosen: Layout) -> bool:
        fields = record_at(text, 0, chosen.dialect).fields
        named = (fields[0] or b"").lower() == chosen.names[0].lower().encode() if fields else True
        return len(fields) == len(chosen.names) + chosen.padding and not named

    def _new_table(self, file: InputFile, text: bytes) -> Table | None:
        spec = self.spec
        if self.found.options and not self.found.options[0]["header"] and not spec.columns:
            spec = spec.model_copy(update={"header": False})
        if file.is_part:
            spec = _as_written(spec, file, text)
        elif file.layout.null_rows and spec.skip is None:
            spec = spec.model_copy(update={"skip": 0})
        try:
            table = layout.choose(
                text, spec, list(self._names.values()), tabs=file.extension in ("tsv", "tab")
            )
        except InputError as error:
            raise InputError(error.message, file.name) from None
        if table is None:
            return None
        names = tuple(self._names.setdefault(name.lower(), name) for name in table.layout.names)
        limits.check_columns(len(self._names), file.name)
        table = replace(table, layout=replace(table.layout, names=names))
        self.found.warnings += [f"{file.name}: {remark}" for remark in table.remarks]
        top = text[: table.layout.start]
        if top.endswith((b"\n", b"\r")) if table.header else not top and not self.found.options:
            self._tables[top] = table
        return table

    def _sample(self, file: InputFile, text: bytes, whole: bool) -> None:
        chosen = file.layout
        columns = [self._texts[chosen.dialect.separator][name] for name in chosen.names]
        line, width = chosen.start_line + 1, len(columns)
        for record in records(text, chosen.dialect, chosen.start):
            if record.error == UNCLOSED and not whole:
                break
            if not record.error and len(record.fields) >= width and not any(record.fields[width:]):
                for texts, field in zip(columns, record.fields, strict=False):
                    if field and (value := field.decode(errors="replace").strip(" ")):
                        texts.setdefault(value, (file.name, line))
            line += streams.count_lines(text, record.start, record.end)
            if record.end - chosen.start > SAMPLE_BYTES and line > layout.ROWS:
                break
        self._sampled += min(len(text), SAMPLE_BYTES)

    def finish(self, elsewhere: Callable[[], Iterable[bytes]]) -> Inferred:
        found, names = self.found, list(self._names.values())
        if not names and isinstance(self.spec.types, dict):
            names = list(self.spec.types)
        declared = declared_types(self.spec, names)
        guesser = Guesser(self.spec, elsewhere, found.warnings)
        decimals = {
            separator: guesser.decimal(
                (texts for name, texts in columns.items() if declared.get(name) != "VARCHAR"),
                separator,
            )
            for separator, columns in self._texts.items()
        }
        for name in names:
            groups = [(columns[name], decimals[s]) for s, columns in self._texts.items()]
            found.columns.append(guesser.column(name, groups, declared.get(name)))
        sampled = any(any(columns.values()) for columns in self._texts.values())
        if not sampled and len(declared) < len(names):
            found.warnings.append(
                "there are no rows to guess types from, so the columns are text. "
                "Declare them with types."
            )
        layouts = {file.layout for file in found.files}
        marked = {old: replace(old, decimal=decimals.get(old.dialect.separator)) for old in layouts}
        found.files = [replace(file, layout=marked[file.layout]) for file in found.files]
        for columns in self._texts.values():
            found.warnings += inner_warnings(columns, found.columns, found.warnings)
        self._report(set(decimals.values()))
        return found

    def _report(self, decimals: set[str | None]) -> None:
        chosen: dict[str, object] = {}
        formats = {column.date_format for column in self.found.columns if column.date_format}
        if self.spec.date_format and self.spec.date_format not in formats and self._texts:
            self.found.warnings.append(
                f'date_format "{self.spec.date_format}" fits no column. Check it against the dates.'
            )
        if len(formats) == 1:
            chosen["date_format"] = formats.pop()
        if len(decimals) == 1 and (decimal := decimals.pop()):
            chosen["decimal"] = decimal
        if self.spec.nulls is None and (nulls := self._nulls()):
            chosen["nulls"] = nulls
        self.found.options = [options | chosen for options in self.found.options]

    def _nulls(self) -> list[str]:
        """The texts that were taken for no value, unless a column of text keeps one of them."""
        taken: set[str] = set()
        kept: dict[str, tuple[str, str, int]] = {}
        for columns in self._texts.values():
            for column in self.found.columns:
                for null in filter(columns[column.name].__contains__, spelling.NULLS):
                    if column.type == "VARCHAR":
                        kept.setdefault(null, (column.name, *columns[column.name][null]))
                    else:
                        taken.add(null)
        for null in sorted(taken & kept.keys()):
            name, file, line = kept[null]
            self.found.warnings.append(
                f'{file} line {line:,}: "{null}" is kept as text in {name}, though it means no '
                f"value among numbers and dates. Set nulls: ['{null}'] if it does everywhere."
            )
        return [] if taken & kept.keys() else sorted(taken)


def _as_written(spec: InputSpec, file: InputFile, text: bytes) -> InputSpec:
    """The spec with the options that an output is written with, so that no row sways a guess."""
    separator = "\t" if file.extension == "tsv" else ","
    header = text.partition(b"\n")[0]
    if separator.encode() not in header and re.search(rb"[,;|\t\x01]", header):
        return spec  # another program's file
    written = {"separator": separator, "quote": '"', "escape": "", "skip": 0}
    return spec.model_copy(update={k: v for k, v in written.items() if getattr(spec, k) is None})


def _options(table: Table, chosen: Layout, sheet: str | None) -> dict[str, object]:
    options: dict[str, object] = {"header": table.header, "skip": table.skip}
    if sheet is not None:
        return {"sheet": sheet} | options
    dialect = chosen.dialect
    marks: dict[str, object] = {
        "encoding": chosen.encoding,
        "separator": dialect.separator.decode(),
        "quote": dialect.quote.decode() or "none",
    }
    return marks | ({"escape": dialect.escape.decode()} if dialect.escape else {}) | options
