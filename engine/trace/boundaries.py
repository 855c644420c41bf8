"""Which incoming rows of a step bear on an outgoing one.

Most steps work row by row, and let a hidden column pass. Any other is a *boundary*. It gives each
incoming row a *signature*, which is a blob of its key or of all its values, and each outgoing row
has in OURS the signature of the rows that it was made from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.code.python.functions import Mapper, Reducer, defined_names
from engine.frozen import frozen
from engine.ops import (
    RECORD,
    Code,
    Columns,
    Op,
    Prunable,
    Query,
    Screen,
    Select,
    Shuffle,
    only,
    prune,
    uses,
)
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.sql.types import Schema
from engine.steps.base import Grouping
from engine.steps.lowering.aggregation import LEVEL
from engine.steps.lowering.ordering import ascending, sort_key
from engine.steps.lowering.stemming import Stemming
from engine.trace.tagging import OURS, THEIRS, ByCall, ByTask, TaskNumbers
from engine.workflow.model import CheckedStep

#: Hidden columns that say where an input's row is from.
FILE, LINE, TEXT = "__trace_file", "__trace_line", "__trace_text"
TAGS = {OURS: "BLOB", THEIRS: "BLOB"}
PLACE = {FILE: "VARCHAR", LINE: "BIGINT", TEXT: "VARCHAR"}
_TASK = "__trace_task"
_TAPS = ("output", "counter", "check")


@frozen
class Boundary:
    #: The step's own, changed so that they give OURS and THEIRS.
    ops: Sequence[Prunable]
    #: Over an incoming row, after `prepare`. A rollup's row has one for each level.
    signatures: Sequence[Expression]
    prepare: Sequence[Prunable] = ()
    #: Completes "12 rows went in …".
    how: str = ""
    note: str = ""
    #: For a join: the columns that it reads of the other side, and a signature over them.
    side: tuple[Schema, Expression] | None = None
    #: It can't be followed, for the reason in `note`.
    is_opaque: bool = False
    by_task: bool = False


def signature(values: Sequence[Expression]) -> Expression:
    """Equal exactly when the values are, nulls included. Each is cast to its `type`."""
    keys = (
        sort_key(ascending(["v"]), {"v": value.type})
        .removeprefix("create_sort_key(")
        .removesuffix(")")
        .replace('"v"', f"CAST({value.sql} AS {value.type})", 1)
        for value in values
    )
    # The text at its end makes it a blob. DuckDB gives an integer for a short key.
    sql = f"create_sort_key({''.join(f'{key}, ' for key in keys)}'', 'ASC NULLS LAST')"
    return Expression(sql, uses(values), "BLOB")


def of_columns(columns: Schema) -> Expression:
    return signature([Expression.column(column, type_) for column, type_ in columns.items()])


def reading(columns: Columns) -> Select:
    """Changes no row. Only a column that is read can make a record bad, or settle a tie."""
    return Select(where=Expression("true", columns))


def row_wise(step: CheckedStep, before: Columns, after: Columns) -> Sequence[Prunable] | None:
    """The step's ops, if they let hidden columns pass. Taps write and count nothing."""
    if step.kind in _TAPS:
        return [reading(before)]
    parts = [
        replace(part, columns=part.columns | TAGS | PLACE) if isinstance(part, Stemming) else part
        for part in step.link.ops
    ]
    if step.link.division == (True, "runs row-wise") and not step.side:
        return [_EachRow(part) if isinstance(part, Query) else part for part in parts]
    ops, _ = prune(parts, after | {OURS})
    return parts if all(map(_lets_tags_pass, ops)) else None


@frozen
class _EachRow:
    """A query that names its columns, run on each row alone so that hidden ones can go round it."""

    query: Query

    def pruned(self, needed: Columns) -> list[Query]:
        if not (hidden := sorted(needed & {*TAGS, *PLACE, RECORD})):
            return [self.query]
        own = ", ".join(f"__row.{name(column)}" for column in sorted(self.query.reads)) or "1"
        carried = ", ".join(f"__row.{column}" for column in hidden)
        head = (
            f"SELECT __made.*, {carried} FROM (SELECT *, row_number() OVER () AS __position FROM "
        )
        tail = f") __row, LATERAL {self.query.over(f'(SELECT {own})')} __made ORDER BY __position"
        return [Query(head, tail, self.query.reads.union(hidden), self.query.effects)]


def _lets_tags_pass(op: Op) -> bool:
    if isinstance(op, Code):
        return OURS in op.outgoing
    return isinstance(op, Screen) or (isinstance(op, Select) and not op.clauses)


def boundary(step: CheckedStep, incoming: Schema, before: Columns, after: Columns) -> Boundary:
    """`before` and `after` are the columns that the job uses from there on."""
    ops, whole = step.link.ops, of_columns(only(incoming, before))
    code = [op for op in ops if isinstance(op, Code)]
    if step.kind == "join":
        return _join(step, whole, after)
    if step.kind in ("sort", "top", "sample"):
        return Boundary([*ops, Select({OURS: whole})], [whole])
    if code and isinstance(code[-1].run, Reducer):
        return _reducer(step, code[-1])
    if grouping := step.link.grouping:
        return _grouped(ops, grouping)
    if len(code) == 1 and not any(isinstance(op, Shuffle) for op in prune(ops, after)[0]):
        return _mapper(ops, code[0], whole)
    why = {
        "sql": "A query is followed only if it works row by row on one table. Write it as steps.",
        "streaming": "A script's lines don't say which lines it made them from.",
    }
    return _opaque(ops, why.get(step.kind, "This step doesn't say which rows it made a row from."))


def _opaque(ops: Sequence[Prunable], why: str) -> Boundary:
    return Boundary(
        [*ops, Select({OURS: signature([])})], [signature([])], note=why, is_opaque=True
    )


def _by(keys: Mapping[str, str]) -> str:
    return f"with the same {', '.join(keys)}" if keys else "as one group"


def _grouped(ops: Sequence[Prunable], grouping: Grouping) -> Boundary:
    keys = [Expression.column(column, type_) for column, type_ in grouping.types.items()]
    outgoing, incoming = signature(keys), [signature(keys)]
    if grouping.rollup:
        outgoing, incoming = signature([Expression.column(LEVEL, "BIGINT"), *keys]), []
        for kept in range(len(keys) + 1):
            level = Expression(str(2 ** (len(keys) - kept) - 1), type="BIGINT")
            nulls = [Expression("NULL", type=key.type) for key in keys[kept:]]
            incoming.append(signature([level, *keys[:kept], *nulls]))
    how = f"{_by(grouping.keys)}{', or under that total' if grouping.rollup else ''}"
    return Boundary([*ops, Select({OURS: outgoing})], incoming, [grouping.prepare], how)


def _join(step: CheckedStep, whole: Expression, after: Columns) -> Boundary:
    joining: Any = step.link.ops[0]
    read = joining.pruned(after)[0].side.columns
    tagged, theirs, note = {"ours": joining.ours | {OURS: "BLOB"}}, of_columns(read), ""
    ends: list[Prunable] = []
    if joining.how in ("semi", "anti"):  # their rows leave no column behind
        keys = joining.keys
        ours = signature([Expression.column(key.ours, key.type) for key in keys])
        theirs = signature([Expression.column(key.theirs, key.type) for key in keys])
        ends = [Select({THEIRS: ours if joining.how == "semi" else Expression("NULL::BLOB")})]
        if joining.how == "anti":
            note = "An anti join's rows are those that match nothing on the other side."
        elif joining.where:
            note = "These have the key. At least one of them also met the join's condition."
    else:
        tagged |= {"theirs": joining.theirs | {OURS: "BLOB"}}
        tagged |= {"added": {**joining.added, THEIRS: OURS}}
    ops = [Select({OURS: whole}), replace(joining, **tagged), *ends]
    return Boundary(ops, [whole], how="from its own side", note=note, side=(read, theirs))


def _with_tags(op: Code, run: Any, incoming: Schema) -> Code:
    return replace(op, run=run, incoming=incoming, outgoing=op.outgoing | {OURS: "BLOB"})


def _reducer(step: CheckedStep, op: Code) -> Boundary:
    assert isinstance(op.run, Reducer)
    if "cleanup" in defined_names(op.run.program.code):
        return _opaque(step.link.ops, "Its cleanup can mix the rows of several keys.")
    keys = {key: op.run.incoming[key] for key in op.run.keys}
    key, tagged = of_columns(keys), _with_tags(op, ByCall(op.run), op.incoming | {OURS: "BLOB"})
    ops = [*step.link.ops[:-1], Select({OURS: key}), tagged]
    return Boundary(ops, [key], step.link.ops[:1], _by(keys))


def _mapper(ops: Sequence[Prunable], op: Code, whole: Expression) -> Boundary:
    names = defined_names(op.run.program.code) if isinstance(op.run, Mapper) else set()
    if isinstance(op.run, Mapper) and "mapper" in names and "cleanup" not in names:
        tagged = _with_tags(op, ByCall(op.run), op.incoming | {OURS: "BLOB"})
        return Boundary([Select({OURS: whole}), tagged], [whole])
    return Boundary(
        [_with_tags(op, ByTask(op.run), op.incoming) if each is op else each for each in ops],
        [Expression.column(_TASK)],
        [Select({_TASK: signature([])}), _Numbering()],
        note="Its code doesn't keep rows apart, so these are all the rows of the same split.",
        by_task=True,
    )


@frozen
class _Numbering:
    def pruned(self, needed: Columns) -> list[Code]:
        # It counts as users' code, since that decides how an input is divided.
        carried = only(TAGS | PLACE | {_TASK: "BLOB"}, needed | {_TASK})
        return [Code(TaskNumbers(_TASK), carried, carried, pure=True)]


def copies(parts: Sequence[Prunable], names: Mapping[str, str]) -> dict[str, str]:
    """`names` by the incoming columns that their keys are plain copies of."""
    found = dict(names)
    for op in reversed(prune(parts, frozenset(names))[0]):
        if not isinstance(op, Select) or any(op.helpers):
            return {}
        copied = op.copies
        found = {copied[column]: to for column, to in found.items() if column in copied}
    return found
