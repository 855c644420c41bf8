"""Finds the files and row groups in which a job's leading filters would keep no row.

A filter counts if only steps that work row by row, and leave its columns alone, come before it. Of
its terms joined by `and`, one rules out a file if it uses only columns from the file's name and
folders, and a Parquet row group if it compares a column with a constant that the group's least and
greatest values exclude. Whatever is in doubt is read.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from engine.frozen import frozen
from engine.ids import InputId
from engine.inputs import InputFile, Source
from engine.inputs.source import Fragment
from engine.inputs.values import sql as values
from engine.ops import Screen, Select, prune
from engine.sql import syntax
from engine.sql.connection import binder
from engine.sql.expressions import Expression, scalar, type_of
from engine.sql.syntax import Node
from engine.sql.text import literal, name
from engine.workflow.model import CheckedJob

#: When `column <comparison> $x` may hold for some value between $least and $most.
_MAY_HOLD = {
    "COMPARE_EQUAL": "$least <= $x AND $most >= $x",
    "COMPARE_LESSTHAN": "$least < $x",
    "COMPARE_LESSTHANOREQUALTO": "$least <= $x",
    "COMPARE_GREATERTHAN": "$most > $x",
    "COMPARE_GREATERTHANOREQUALTO": "$most >= $x",
}
_ENDS = ("least", "most")
_ORDERED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DATE", "TIMESTAMP", "VARCHAR", "DOUBLE")


@frozen
class Skipping:
    source: Source
    #: The terms that a row must meet, each with the columns that it uses.
    terms: Sequence[tuple[Node, frozenset[str]]]

    @staticmethod
    def of(job: CheckedJob, input_: str, source: Source) -> "Skipping":
        if not (source.files[0].constants or source.format == "parquet"):
            return Skipping(source, [])
        reads = [ref for member in job.family() for ref in member.refs if ref == InputId(input_)]
        is_plain = not job.loop and len(reads) == 1 and InputId(input_) in job.source.refs
        intact = {c for c, type_ in source.columns.items() if job.source.columns.get(c) == type_}
        return Skipping(source, list(_leading_terms(job, intact)) if is_plain else [])

    def files(self) -> Sequence[InputFile]:
        """Those that must be read."""
        files = self.source.files
        known = {column for column, _ in files[0].constants}
        tests = [(syntax.render(term), used) for term, used in self.terms if used <= known]
        if not (used := sorted(frozenset().union(*(used for _, used in tests)))):
            return files
        columns = {column.name: column for column in self.source.recipe.columns}
        texts = [[dict(file.constants)[column] for file in files] for column in used]
        typed = [
            f"{values.typed(f'v{n}', columns[column], None)} AS {name(column)}"
            if columns[column].type != "VARCHAR"
            else f"v{n} AS {name(column)}"
            for n, column in enumerate(used)
        ]
        misfits = [f"v{n} IS NOT NULL AND {name(c)} IS NULL" for n, c in enumerate(used)]
        condition = " OR ".join([*misfits, _all(test for test, _ in tests)])
        kept = _evaluated(condition, typed, texts)
        return [file for file, is_kept in zip(files, kept, strict=True) if is_kept]

    def size(self, file: InputFile) -> int:
        """The stored bytes of a file that must be read."""
        whole = Fragment(file, 0, len(file.layout.groups), file.size, first=True, last=True)
        return sum(stretch.stored_bytes for stretch in self.row_groups(whole))

    def row_groups(self, fragment: Fragment) -> Iterator[Fragment]:
        """The stretches of a fragment that must be read."""
        layout, types = fragment.file.layout, self.source.columns
        stored = dict(zip(layout.names, layout.types, strict=False))
        tests = [
            (column, test)
            for term, used in self.terms
            for column in used
            if len(used) == 1 and stored.get(column) == types[column] and types[column] in _ORDERED
            if (test := _may_hold(term, types[column]))
        ]
        if not tests or fragment.start == fragment.end:
            yield fragment
            return
        from engine.inputs.formats.parquet import bounds  # slow to load

        groups = range(fragment.start, fragment.end)
        kept = [True] * len(groups)
        for column, test in tests:
            typed = [f"CAST(v{n} AS {types[column]}) AS {end}" for n, end in enumerate(_ENDS)]
            condition = f"v0 IS NULL OR v1 IS NULL OR {_all([test])}"
            found = _evaluated(condition, typed, bounds(fragment.file, column, groups))
            kept = list(map(all, zip(kept, found, strict=True)))
        yield from _stretches(fragment, kept)


def _leading_terms(job: CheckedJob, intact: set[str]) -> Iterator[tuple[Node, frozenset[str]]]:
    columns = job.source.columns
    for step in job.steps:
        ops, _ = prune(step.link.ops, frozenset(step.link.columns))
        if any(op.effects or not (isinstance(op, Screen) or _is_row_wise(op)) for op in ops):
            return
        for term in _terms(step.link.keeps) if step.link.keeps else ():
            if (used := scalar(term, columns).uses) and used <= intact:
                yield term, used
        for op in (op for op in ops if isinstance(op, Select)):
            shadowed = {column for layer in op.helpers for column in layer}
            intact = {c for c in intact - shadowed if op.columns.get(c) == Expression.column(c)}
        columns = step.link.columns


def _is_row_wise(op: object) -> bool:
    return isinstance(op, Select) and not op.clauses


def _terms(node: Node) -> list[Node]:
    if node["type"] == "CONJUNCTION_AND":
        return [term for child in node["children"] for term in _terms(child)]
    if node["type"] == "COMPARE_BETWEEN":
        return _terms(syntax.fill("$input >= $lower AND $input <= $upper", **node))
    return [node]


def _may_hold(term: Node, type_: str) -> str | None:
    """SQL over a row group's least and greatest value, if the term has a form that allows it."""
    if term["type"] == "COMPARE_IN":
        comparison, (column, *constants) = "COMPARE_EQUAL", term["children"]
    elif term["type"] in _MAY_HOLD:
        comparison, column, constants = term["type"], term["left"], [term["right"]]
    else:
        return None
    if column["class"] != "COLUMN_REF" or any(map(syntax.free_names, constants)):
        return None
    # Text would be cast to the constant's type, which has another order.
    if type_ == "VARCHAR" and any(type_of(constant, {}) != type_ for constant in constants):
        return None
    ends = {end: syntax.column_node(end) for end in _ENDS}
    if type_ == "DOUBLE":  # NaN is above every number, and statistics leave it out
        ends["most"] = syntax.parse("CAST('nan' AS DOUBLE)")
    tests = (syntax.fill(_MAY_HOLD[comparison], x=constant, **ends) for constant in constants)
    return " OR ".join(map(syntax.render, tests))


def _all(tests: Iterable[str]) -> str:
    """False only if some test is false or null. One that fails is left for the run to report."""
    return f"coalesce(TRY(coalesce({' AND '.join(f'({test})' for test in tests)}, false)), true)"


def _evaluated(condition: str, typed: list[str], texts: list[list[str | None]]) -> list[bool]:
    lists = ", ".join(f"unnest({literal(own)}::VARCHAR[]) AS v{n}" for n, own in enumerate(texts))
    query = f"SELECT {condition} FROM (SELECT *, {', '.join(typed)} FROM (SELECT {lists}))"
    with binder().cursor() as cursor:
        return [is_kept for (is_kept,) in cursor.execute(query).fetchall()]


def _stretches(fragment: Fragment, kept: list[bool]) -> Iterator[Fragment]:
    sizes, start = fragment.file.layout.groups, fragment.start
    whole = sum(sizes[fragment.start : fragment.end]) or 1
    for is_kept, run in itertools.groupby(kept):
        end = start + len(list(run))
        if is_kept:
            stored = fragment.stored_bytes * sum(sizes[start:end]) // whole
            yield replace(fragment, start=start, end=end, stored_bytes=stored)
        start = end
