"""Reading JSON, a record a line, with DuckDB's JSON functions."""

import bisect
import itertools
import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from engine.inputs import limits, streams
from engine.inputs.errors import BadRecord, Widen, shown
from engine.inputs.formats.arrow_lines import split_lines
from engine.inputs.formats.base import Batch, Cell, Found, Parsed, ReadContext, place
from engine.inputs.formats.json import shapes
from engine.inputs.source import Column, distinct_names
from engine.sql.text import literal
from engine.sql.types import a_type, is_nested
from engine.storage.errors import Place

_UNDECODABLE = streams.undecodable("in its encoding")


def parse(context: ReadContext) -> Parsed:
    lines = _Lines(context)
    lines.drop_too_deep()
    if context.limit is not None:
        lines.drop_huge()
    spellings = _check_keys(context, lines)
    good = lines.good()
    fields = _extracted(context, context.view(pa.Table.from_arrays([good], ["line"])), spellings)
    cells = {column.name: _cell(n, column) for n, column in enumerate(context.columns)}
    batch = Batch(context.fragments, fields, cells, lines.good_counts(), lines.find, stored=False)
    if context.limit is None:
        _check_nested(context, fields, lines)
    errors = sorted((n, error) for n, error in lines.dropped.items() if error)
    bad_records = [
        BadRecord(
            *lines.found(n),
            error or "",
            None,
            _UNDECODABLE[1] if error == _UNDECODABLE[0] else None,
        )
        for n, error in errors[: context.max_bad]
    ]
    return Parsed([batch], bad_records, len(errors), lines.passed)


class _Lines:
    """The lines of a split, numbered from 0, less those that are dropped."""

    def __init__(self, context: ReadContext) -> None:
        self._fragments = context.fragments
        texts = [streams.load(fragment) for fragment in context.fragments]
        self._stored, counts = split_lines(texts)
        self._firsts = [0, *itertools.accumulate(counts)]
        self.passed = counts[-1]
        #: Each with its error, or None for a blank one.
        self.dropped: dict[int, str | None] = {}
        self.all = self._stored
        if any(fragment.file.layout.document for fragment in context.fragments):
            self.all = pa.concat_arrays([self._unnumbered(n) for n in range(len(counts))])
        if not all(map(streams.is_utf8, texts)):
            self._drop_undecodable()
        self.all = self.all.view(pa.large_string())

    def _unnumbered(self, fragment: int) -> Any:
        lines = self._stored[self._firsts[fragment] : self._firsts[fragment + 1]]
        if not self._fragments[fragment].file.layout.document:
            return lines
        return pc.list_element(pc.split_pattern(lines, b"\t", max_splits=1), 1)

    def _drop_undecodable(self) -> None:
        lines = self.all.to_pylist()
        for number, line in enumerate(lines):
            if not streams.is_utf8(line):
                self.dropped[number] = _UNDECODABLE[0]
                lines[number] = b""
        self.all = pa.array(lines, pa.large_binary())

    def drop_too_deep(self) -> None:
        many_brackets = rf"^(?:[^\[{{]*[\[{{]){{{limits.JSON_DEPTH + 1}}}"
        suspects = pc.match_substring_regex(self.all.view(pa.large_binary()), many_brackets)
        for number in pc.indices_nonzero(suspects).to_pylist():
            if shapes.is_too_deep(self.all[number].as_py()):
                self.dropped[number] = shapes.TOO_DEEP

    def drop_huge(self) -> None:
        """A record of millions of values takes too long to show."""
        huge = pc.greater(pc.count_substring(self.all, ","), limits.JSON_CONTAINERS)
        self.dropped |= dict.fromkeys(pc.indices_nonzero(huge).to_pylist(), "it is too large")

    def numbers(self) -> Any:
        """The numbers of the lines that are kept."""
        numbers = pa.arange(0, len(self.all))
        if not self.dropped:
            return numbers
        return numbers.filter(pc.invert(pc.is_in(numbers, pa.array(self.dropped, pa.int64()))))

    def good(self) -> Any:
        return self.all.take(self.numbers()) if self.dropped else self.all

    def good_counts(self) -> list[int]:
        dropped = sorted(self.dropped)
        firsts = [first - bisect.bisect_left(dropped, first) for first in self._firsts]
        return [end - start for start, end in itertools.pairwise(firsts)]

    def found(self, number: int) -> Found:
        index = bisect.bisect_right(self._firsts, number) - 1
        fragment = self._fragments[index]
        text = self._stored[number].as_py().decode(errors="backslashreplace")
        if not fragment.file.layout.document:
            return Found(place(fragment, number - self._firsts[index]), text)
        line, _, text = text.partition("\t")
        return Found(Place(fragment.file.name, int(line)), text)

    def find(self, fragment: int, records: list[int]) -> list[Found]:
        numbers, first = self.numbers(), sum(self.good_counts()[:fragment])
        return [self.found(numbers[first + record].as_py()) for record in records]


def _check_keys(context: ReadContext, lines: _Lines) -> dict[str, list[str]]:
    """Drop the lines that are not records, and give the keys under which each column is found."""
    view = context.view(pa.Table.from_arrays([lines.numbers(), lines.good()], ["n", "line"]))
    is_object = "prefix(line, '{') OR regexp_matches(line, '^[ \\t]+[{]')"
    groups: Any = context.connection.sql(
        f"SELECT CASE WHEN {is_object} THEN TRY(json_keys(line)) END AS keys, list(n) "
        f"FROM {view} GROUP BY keys ORDER BY min(n)"
    ).to_arrow_table()
    names = {column.name.lower(): column.name for column in context.recipe.columns}
    renamed = dict(context.recipe.renamed)
    spellings: dict[str, list[str]] = {}
    late: dict[str, tuple[str, int]] = {}
    for keys, numbers in zip(groups[0].to_pylist(), groups[1], strict=True):
        for key in keys or ():
            if key not in renamed:
                (name,) = distinct_names([key])
                renamed[key] = names.setdefault(name.lower(), name)
        columns = [renamed[key] for key in keys or ()]
        if keys is None or len(set(columns)) < len(columns):
            for number in numbers.as_py():
                lines.dropped[number] = _error(lines.all[number].as_py(), columns)
            continue
        for key, column in zip(keys, columns, strict=True):
            if key not in spellings.setdefault(column, []):
                spellings[column].append(key)
                late.setdefault(column, (key, numbers[0].as_py()))
    for known in context.recipe.columns:
        late.pop(known.name, None)
    if late and context.limit is None and context.recipe.late_columns:
        raise _new_columns(context, lines, late)
    return spellings


def _error(line: str, columns: list[str]) -> str | None:
    if not line.strip(" \t\x1a"):
        return None
    if columns:
        return f"it has the key {shown(max(columns, key=columns.count))} twice"
    try:
        json.loads(line)
    except ValueError as error:
        detail = getattr(error, "msg", "a number is too long").lower().removesuffix(" at")
        return f"it is not valid JSON ({detail} at character {getattr(error, 'colno', 1)})"
    return "it is not valid JSON" if line.lstrip().startswith("{") else "it is not a JSON object"


def _loaded(context: ReadContext, text: str) -> Any:
    """DuckDB takes a few things, such as a comma after the last item, that Python doesn't."""
    (row,) = context.connection.execute("SELECT json(?)", [text]).fetchall()
    return json.loads(row[0], parse_int=lambda digits: int(digits[:100]))


def _new_columns(context: ReadContext, lines: _Lines, late: dict[str, tuple[str, int]]) -> Widen:
    """Each key is typed by its first value alone, which is the same however the file is cut."""
    name, (_, number) = next(iter(late.items()))
    where = lines.found(number).place
    limits.check_columns(len(context.recipe.columns) + len(late), where.file)
    types, open_shapes = {}, {}
    for column, (key, first) in late.items():
        shape = shapes.holding(None, _loaded(context, lines.all[first].as_py())[key])
        types[column] = "VARCHAR" if context.recipe.all_text else shapes.type_of(shape)
        open_shapes[column] = None if context.recipe.all_text else shapes.if_open(shape)
    return Widen(types, where, f"the key {name} is new, so it is added as a column.", open_shapes)


def _extracted(context: ReadContext, view: str, spellings: dict[str, list[str]]) -> str:
    """A table with column n as jn: its JSON where the type is nested, and else its text.

    A fraction in those has passed through a double, so a column with decimals is in dn as well.
    """
    paths: dict[bool, list[str]] = {True: [], False: []}
    selected = []
    for n, column in enumerate(context.columns):
        as_json = is_nested(column.type) or column.type == "JSON"
        found, exact = [], ["NULL"]
        for key in spellings.get(column.name, ()):
            paths[as_json].append("/" + key.replace("~", "~0").replace("/", "~1"))
            exact.append(_decimals(key, paths[as_json][-1], column.type))
            found.append(f"{'nested' if as_json else 'texts'}[{len(paths[as_json])}]")
        selected.append(
            f"coalesce({', '.join([*found, 'NULL::JSON' if as_json else 'NULL::VARCHAR'])}) AS j{n}"
        )
        if column.open_shape and not as_json:
            own = paths[False][len(paths[False]) - len(found) :]
            raw = ", ".join([*(f"json_extract(line, {literal(p)})" for p in own), "NULL::JSON"])
            selected.append(f"CASE WHEN j{n} IS NOT NULL THEN coalesce({raw}) END AS r{n}")
        if "DECIMAL(" in column.type:
            selected.append(f"CAST(coalesce({', '.join(exact)}) AS {column.type}) AS d{n}")
    # Asking for all the paths at once parses a line once.
    lists = [f"json_extract(line, {literal(paths[True])}) AS nested"] if paths[True] else []
    lists += (
        [f"json_extract_string(line, {literal(paths[False])}) AS texts"] if paths[False] else []
    )
    source = f"(SELECT {', '.join(['line', *lists])} FROM {view})"
    query = f"(SELECT {', '.join(selected) or 'NULL'} FROM {source})"
    is_checked = any(is_nested(c.type) or c.open_shape for c in context.columns)
    return context.table(query) if is_checked else query


def _decimals(key: str, path: str, type_: str) -> str:
    structure = literal(json.dumps({key: shapes.readable(type_)}))
    value = f"struct_extract_at(json_transform(line, {structure}), 1)"
    return f"CASE WHEN json_type(line, {literal(path)}) <> 'VARCHAR' THEN {value} END"


def _cell(n: int, column: Column) -> Cell:
    field, has_decimals = f"j{n}", "DECIMAL(" in column.type
    text = f"nullif(CAST({field} AS VARCHAR), 'null')"
    if column.type == "JSON":
        return Cell(f"CAST({text} AS JSON)")
    if not is_nested(column.type):
        same = f"CAST(CAST(d{n} AS VARCHAR) AS DOUBLE) = TRY_CAST({field} AS DOUBLE)"
        digits = f"CASE WHEN {same} THEN CAST(d{n} AS VARCHAR) ELSE {field} END"
        return Cell(text=digits if has_decimals else field)
    if not column.declared:
        return Cell(f"json_transform({field}, {literal(json.dumps(column.type))})")
    type_ = shapes.readable(column.type)
    wide = shapes.type_of(shapes.unrounded(shapes.shape_of(type_)))
    value, exact = (f"TRY(CAST({field} AS {each}))" for each in (type_, wide))
    kept = f"d{n}" if has_decimals else f"TRY(CAST({value} AS {column.type}))"
    return Cell(f"CASE WHEN CAST({value} AS {wide}) = {exact} THEN {kept} END", text)


def _check_nested(context: ReadContext, table: str, lines: _Lines) -> None:
    """Widen guessed nested types, looking at one value of each structure."""
    for n, column in enumerate(context.columns):
        if column.declared or not (is_nested(column.type) or column.open_shape):
            continue
        j = f"j{n}" if is_nested(column.type) else f"r{n}"
        # The structure doesn't show a whole number that is too long for its type.
        long = rf"CASE WHEN regexp_matches({j}, '(^|[\[:,])-?\d{{16}}') THEN {j} END"
        rows = context.connection.execute(
            f"SELECT min(rowid), first({j}) FROM {table} WHERE {j} IS NOT NULL "
            f"GROUP BY json_structure({j}), {long} ORDER BY 1"
        ).fetchall()
        if wider := _wider(column, rows):
            record, shape = wider
            type_ = shapes.type_of(shape)
            where = lines.found(lines.numbers()[record].as_py()).place
            message = (
                f"{column.name} is not {a_type(column.type)}, so it is read as {type_.lower()}."
            )
            raise Widen({column.name: type_}, where, message, {column.name: shapes.if_open(shape)})


def _wider(column: Column, rows: Iterable[tuple[int, str]]) -> tuple[int, shapes.Shape] | None:
    """The first record that changes the column's type, and the shape that holds them all."""
    shape = json.loads(column.open_shape) if column.open_shape else shapes.shape_of(column.type)
    first = None
    for record, text in rows:
        held = shapes.holding(shape, json.loads(text, parse_int=lambda d: int(d[:100])))
        if first is None and held != shape and shapes.type_of(held) != column.type:
            first = record
        shape = held
    return None if first is None else (first, shape)
