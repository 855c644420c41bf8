"""Opening separated text: each file's layout, and the columns of them all."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from engine.inputs import limits, streams
from engine.inputs.detect import layout, non_data
from engine.inputs.detect.inferred import Inferred, Recall, afresh
from engine.inputs.detect.layout import Table
from engine.inputs.detect.rows import is_header
from engine.inputs.detect.types import Guesser, Texts, declared_types
from engine.inputs.errors import Ambiguity, Choice, shown
from engine.inputs.formats.csv.records import UNCLOSED, record_at, records
from engine.inputs.source import Column, InputFile, Layout, LeftOut
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.types import is_numeric
from engine.storage import checksums
from engine.storage.errors import InputError, Place
from engine.storage.files import Blocks, in_turn

#: Types are guessed from this much of a file, and of as many files as fill the total.
SAMPLE_BYTES = 2**17
_TOTAL_SAMPLE_BYTES = 2**19


#: After these, a small file is only glanced at for rows that are not data.
_FIRST_FILES = 4
#: The end of a small file that is looked at for rows that are not data.
_SHORT_TAIL_BYTES = 2**12


class Text(NamedTuple):
    """The ways to a file's text, or a sheet's."""

    blocks: Callable[[int], Blocks]
    #: So many of the last bytes; None where they can't be reached without reading all.
    tail: Callable[[int], bytes | None]


def infer(files: Sequence[InputFile], spec: InputSpec, recall: Recall, thorough: bool) -> Inferred:
    """With `thorough`, a compressed file is unpacked to see its end."""
    tables = Tables(spec, recall)
    for file in in_turn(files):
        file = replace(file, layout=Layout(tables.found.encoding(file, spec)))
        blocks = functools.partial(streams.text_blocks, file, file.layout.encoding)
        tables.add(file, Text(blocks, functools.partial(streams.tail, file, unpack=thorough)))
    return tables.finish(lambda: streams.elsewhere(tables.found.files))


class Tables:
    """Gathers the tables of an input's files, and matches their columns by name."""

    def __init__(self, spec: InputSpec, recall: Recall = afresh) -> None:
        self.spec, self._recall = spec, recall
        self.found = Inferred()
        self._names = {name.lower(): name for name in spec.columns or ()}
        #: The tables met so far, by the text above their first record.
        self._tables: dict[bytes, Table] = {}
        self._texts: dict[bytes, dict[str, Texts]] = defaultdict(lambda: defaultdict(dict))
        self._sampled = 0
        #: For each table whose rows leave out their empty last fields, the fewest that one has.
        self._least: dict[tuple[str, ...], int] = {}
        #: The types that a column may have, where its cells' own types narrow them.
        self.among: dict[str, tuple[str, ...]] = {}

    @property
    def wanted(self) -> int:
        """How much of the next file to look at."""
        return SAMPLE_BYTES if self._sampled < _TOTAL_SAMPLE_BYTES else 2**14

    def add(self, file: InputFile, source: Text) -> InputFile:
        spec = self.spec
        cut = _offset(source.blocks(2**20), spec.last_line) if spec.last_line else None
        if cut is not None:
            source = source._replace(blocks=functools.partial(_up_to, source.blocks, cut))
        lines = layout.ROWS + (spec.skip or 0)
        text, whole = streams.head(source.blocks(self.wanted), file, self.wanted, lines)
        table = self._like_an_earlier(text)
        is_new = table is None
        table = table or self._new_table(file, text)
        if table is None and not whole:
            raise InputError("its first lines are all blank. Set skip to pass them.", file.name)
        if table is None:
            chosen = replace(file.layout, start=len(text))
        else:
            own = file.layout
            chosen = replace(
                table.layout, encoding=own.encoding, sheet=own.sheet, merged_cells=own.merged_cells
            )
            if file.is_part or own.null_rows:
                chosen = replace(chosen, null_rows=True, quoted_nulls=False)
            if chosen.null_rows or spec.extra_rows == "keep":
                chosen = replace(chosen, header=b"")
            else:
                chosen = self._without_non_data(replace(file, layout=chosen), source, text, whole)
            if is_new or self._sampled < _TOTAL_SAMPLE_BYTES:
                self._sample(replace(file, layout=chosen), text, whole)
            least = 1 if spec.short_rows == "fill" else self._least.get(chosen.names, 0)
            chosen = replace(chosen, least_fields=least)
            self.found.options.append(_options(table, chosen))
        if cut is not None:
            chosen = replace(chosen, left_out=_cut_at(chosen.left_out, cut))
        self.found.files.append(file := replace(file, layout=chosen))
        return file

    def _without_non_data(self, file: InputFile, source: Text, text: bytes, whole: bool) -> Layout:
        chosen = file.layout
        is_early = len(self.found.files) < _FIRST_FILES or file.size > _TOTAL_SAMPLE_BYTES * 8
        size = limits.TAIL_BYTES if file.size > SAMPLE_BYTES else _SHORT_TAIL_BYTES
        wanted = (whole and is_early) or chosen.sheet is not None or self.spec.last_line is not None
        tail = None if wanted else text[-size:] if whole else source.tail(size)
        if not (wanted or is_early) and non_data.looks_plain(text, tail, chosen):
            return replace(chosen, end_unseen=tail is None)
        top = text[: 2**15 if is_early else chosen.start + _SHORT_TAIL_BYTES]
        drop, found = self.spec.extra_rows == "drop", None
        if not (wanted or (whole and len(text) <= size)):
            ends = [checksums.of_bytes(end or b"") for end in (top, tail)]
            look = functools.partial(non_data.look_at_ends, top, tail, file)
            found = self._recall(look, ["ends", ends, file.name, chosen])
        if found and found.is_all:
            chosen = replace(chosen, end_unseen=tail is None)
        elif whole:
            found = non_data.search(((text, 0) for _ in range(1)), file, drop)
        else:
            facts = ["search", chosen, file.member, file.size, self.spec.last_line, drop]
            found = self._recall(
                lambda: non_data.search(source.blocks(2**20), file, drop), facts, [file]
            )
        self.found.warnings += found.notes
        self.found.ambiguities += found.ambiguities
        return replace(chosen, left_out=tuple(found.left_out))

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
            table = layout.choose(text, file, spec, list(self._names.values()))
        except InputError as error:
            raise InputError(error.message, file.name) from None
        if table is None:
            return None
        names = tuple(self._names.setdefault(name.lower(), name) for name in table.layout.names)
        limits.check_columns(len(self._names), file.name)
        spare = tuple(name for name in table.layout.spare if name not in names)
        table = replace(table, layout=replace(table.layout, names=names, spare=spare))
        self.found.ambiguities += table.ambiguities
        self.found.warnings += [f"{file.name}: {remark}" for remark in table.remarks]
        top = text[: table.layout.start]
        if top.endswith((b"\n", b"\r")) if table.header else not top and not self.found.options:
            self._tables[top] = table
        return table

    def _sample(self, file: InputFile, text: bytes, whole: bool) -> None:
        chosen = file.layout
        columns = [self._texts[chosen.dialect.separator][name] for name in chosen.names]
        line, width = chosen.start_line + 1, len(columns)
        left_out = {each.start for each in chosen.left_out}
        end = min((each.start for each in chosen.left_out if not each.rows), default=len(text))
        short: list[tuple[list[bytes | None], int]] = []
        writes_empty_ends = False

        def take(fields: list[bytes | None], line: int) -> None:
            for texts, field in zip(columns, fields, strict=False):
                if field and (value := field.decode(errors="replace").strip(" ")):
                    texts.setdefault(value, (file.name, line))

        for record in records(text, chosen.dialect, chosen.start):
            fields = record.fields
            if (record.error == UNCLOSED and not whole) or record.start >= end:
                break
            is_again = chosen.header and text.startswith(chosen.header, record.start)
            if (
                record.error
                or record.start in left_out
                or not any(fields)
                or (is_again and is_header(text[record.start : record.end], chosen.header))
            ):
                pass
            elif len(fields) < width:
                short.append((fields, line))
            elif not any(fields[width:]):
                take(fields, line)
                writes_empty_ends |= fields[-1] is None
            line += streams.count_lines(text, record.start, record.end)
            if record.end - chosen.start > SAMPLE_BYTES and line > layout.ROWS:
                break
        self._sampled += min(len(text), SAMPLE_BYTES)
        setting = self.spec.short_rows
        if not setting and not writes_empty_ends and _end_early([f for f, _ in short], columns):
            self._least[chosen.names] = min(2, *(len(fields) for fields, _ in short))
            self.found.warnings.append(
                f"{Place(file.name, short[0][1])}: this row and others leave out their last "
                "fields, which are read as null. For bad records, set short_rows: reject."
            )
        if setting == "fill" or chosen.names in self._least:
            for fields, line in short:
                take(fields, line)

    def finish(self, elsewhere: Callable[[], Iterable[bytes]]) -> Inferred:
        found, names = self.found, list(self._names.values())
        if not names and isinstance(self.spec.types, dict):
            names = list(self.spec.types)
        declared = declared_types(self.spec, names)
        guesser = Guesser(self.spec, elsewhere, found)
        is_stored = any(file.layout.sheet is not None for file in found.files)
        decimals = {
            separator: guesser.decimal(
                {n: t for n, t in columns.items() if self._may_be_number(n, declared.get(n))},
                None if is_stored else separator,
            )
            for separator, columns in self._texts.items()
        }
        for name in names:
            groups = [(columns[name], decimals[s]) for s, columns in self._texts.items()]
            among = self.among.get(name, tuple(spelling.WIDER))
            found.columns.append(guesser.column(name, groups, declared.get(name), among))
        sampled = any(any(columns.values()) for columns in self._texts.values())
        if not sampled and len(declared) < len(names):
            found.warnings.append(
                "there are no rows to guess types from, so the columns are text. "
                "Declare them with types."
            )
        layouts = {file.layout for file in found.files}
        marked = {old: replace(old, decimal=decimals.get(old.dialect.separator)) for old in layouts}
        found.files = [replace(file, layout=marked[file.layout]) for file in found.files]
        self._report(set(decimals.values()))
        return found

    def _may_be_number(self, name: str, declared: str | None) -> bool:
        return is_numeric(declared) if declared else "DOUBLE" in self.among.get(name, ["DOUBLE"])

    def _report(self, decimals: set[str | None]) -> None:
        chosen: dict[str, object] = {}
        formats = {column.date_format for column in self.found.columns if column.date_format}
        if self.spec.date_format and self.spec.date_format not in formats and self._texts:
            self.found.warnings.append(
                f'date_format "{self.spec.date_format}" fits no column. Check it against the dates.'
            )
        in_doubt = {choice.key for each in self.found.ambiguities for choice in each.choices}
        if len(formats) == 1:
            chosen["date_format"] = formats.pop()
        if len(decimals) == 1 and (decimal := decimals.pop()):
            chosen["decimal"] = decimal
        if self.spec.nulls is None and (nulls := self._nulls()):
            chosen["nulls"] = nulls
        self.found.options = [
            {key: value for key, value in (options | chosen).items() if key not in in_doubt}
            for options in self.found.options
        ]

    def _nulls(self) -> list[str]:
        """The texts that were taken for no value, unless a column of text keeps one of them."""
        taken: set[str] = set()
        kept: list[tuple[str, Column, Place]] = []
        for columns in self._texts.values():
            for column in self.found.columns:
                for null in filter(columns[column.name].__contains__, spelling.NULLS):
                    if column.type == "VARCHAR":
                        kept.append((null, column, Place(*columns[column.name][null])))
                    else:
                        taken.add(null)
        both = [each for each in kept if each[0] in taken]
        # An output writes no value as an empty field, so its texts are all meant.
        is_output = all(file.layout.null_rows for file in self.found.files)
        for null, column, place in both:
            if not column.declared and not is_output:
                finding = (
                    f"{shown(null)} means no value in other columns, and may in {column.name}."
                )
                choices = (
                    Choice("it means no value here too", "nulls", tuple(sorted(taken))),
                    Choice("it is text here", "types", "varchar", column.name),
                )
                self.found.ambiguities.append(Ambiguity(place, finding, choices, column.name))
        return [] if both else sorted(taken)


def _end_early(short: list[list[bytes | None]], columns: list[Texts]) -> bool:
    """Whether short rows lack only their last fields. One alone is more likely damaged."""
    if len(short) < 2 or all(len(fields) < 2 for fields in short):
        return False
    typed = [bool(c) and all(map(spelling.is_value, itertools.islice(c, 20))) for c in columns]
    cells = (
        (field or b"").decode(errors="replace")
        for fields in short[:100]
        for field in itertools.compress(fields, typed)
    )
    return all(not cell or cell in spelling.NULLS or spelling.is_value(cell) for cell in cells)


def _offset(blocks: Blocks, lines: int) -> int | None:
    """Where so many lines end; None if the text has fewer."""
    passed, held = 0, b""
    for block, _ in blocks:
        # A carriage return may be the first half of a line end.
        text, held = held + block.removesuffix(b"\r"), b"\r" if block.endswith(b"\r") else b""
        if (count := streams.count_lines(text)) >= lines:
            return passed + streams.after_lines(text, lines)
        passed, lines = passed + len(text), lines - count
    return None


def _up_to(blocks: Callable[[int], Blocks], end: int, size: int) -> Blocks:
    for block, position in blocks(size):
        yield block[:end], position
        if (end := end - len(block)) <= 0:
            return


def _cut_at(left_out: tuple[LeftOut, ...], cut: int) -> tuple[LeftOut, ...]:
    is_cut = bool(left_out) and left_out[-1].end > cut
    return left_out if is_cut else (*left_out, LeftOut(cut, 2**62, 0))


def _as_written(spec: InputSpec, file: InputFile, text: bytes) -> InputSpec:
    """The spec with the options that an output is written with, so that no row sways a guess."""
    separator = "\t" if file.extension == "tsv" else ","
    header = text.partition(b"\n")[0]
    if separator.encode() not in header and re.search(rb"[,;|\t\x01]", header):
        return spec  # another program's file
    written = {"separator": separator, "quote": '"', "escape": "", "skip": 0}
    return spec.model_copy(update={k: v for k, v in written.items() if getattr(spec, k) is None})


def _options(table: Table, chosen: Layout) -> dict[str, object]:
    options: dict[str, object] = {"header": table.header, "skip": table.skip}
    if chosen.sheet is not None:
        return {"sheet": chosen.sheet} | options
    dialect = chosen.dialect
    marks: dict[str, object] = {
        "encoding": chosen.encoding,
        "separator": dialect.separator.decode(),
        "quote": dialect.quote.decode() or "none",
    }
    return marks | ({"escape": dialect.escape.decode()} if dialect.escape else {}) | options
