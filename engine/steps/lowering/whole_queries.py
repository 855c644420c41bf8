"""A user's query as one operation: row by row beside other sources, or else in one task."""

from engine.errors import Invalid
from engine.ops import SOURCE, Join, Partitioning, Prunable, Query, Shuffle, Side, source_column
from engine.sql import queries, syntax
from engine.sql.expressions import effects_of
from engine.sql.syntax import Node
from engine.sql.text import name, names
from engine.sql.types import Schema
from engine.steps.base import Link, Scope
from engine.steps.lowering.ordering import ascending, sort_key
from engine.steps.lowering.selects import ROWS, is_row_wise, reads, selected


def given_tables(scope: Scope) -> dict[str, Schema]:
    return {queries.relation(n): own for n, own in enumerate([scope.columns, *scope.sides])}


def takes_each_row_alone(query: Node, scope: Scope) -> bool:
    """Whether it names `rows` once, at the start of a plain FROM whose joins add no other rows."""
    if not is_row_wise(query) or sum(t["table_name"] == ROWS for t in queries.tables(query)) != 1:
        return False
    table = query["from_table"]
    while table["type"] == "JOIN":
        if table["join_type"] not in ("INNER", "LEFT", "SEMI", "ANTI"):
            return False
        if table["ref_type"] == "POSITIONAL":
            return False
        table = table["left"]
    if table.get("table_name") != ROWS:
        return False
    # An aggregate of our columns groups the rows even from within a subquery. Then no plain column
    # could be selected beside it.
    probe = query | {"select_list": [*query["select_list"], syntax.column_node("__position")]}
    given = given_tables(scope) | {ROWS: scope.columns | {"__position": "BIGINT"}}
    try:
        queries.columns_of(probe, given, scope.compiler)
    except Invalid:
        return False
    return True


def whole(query: Node, scope: Scope, single: bool) -> Link:
    """Rows without an order of their own are first sorted, so that the answer is repeatable."""
    ours, *theirs = (reads(query, own) for own in given_tables(scope).values())
    sql, columns = queries.compiled(query, given_tables(scope), scope.compiler)
    effects = effects_of(syntax.parse_query(sql))
    head = f"WITH {ROWS} AS NOT MATERIALIZED (SELECT {names(ours) or 'NULL AS __row'} FROM "
    middle = f"{_in_order(ours, scope.ordered or not single)})"
    tail = f" SELECT {selected(columns)} FROM ({sql})"
    ordered = any(modifier["type"] == "ORDER_MODIFIER" for modifier in query["modifiers"])
    partitioning = Partitioning(single=single)
    if not theirs:
        before = [Shuffle(ours, partitioning)] if single else []
        ops: list[Prunable] = [*before, Query(head, middle + tail, frozenset(ours), effects)]
        return Link(columns, ops, ordered=ordered)
    stored, tables = {SOURCE: "INTEGER"}, ""
    for number, own in enumerate(theirs):
        apart = {source_column(number, column): type_ for column, type_ in own.items()}
        stored |= apart
        listed = ", ".join(f"{name(a)} AS {name(b)}" for a, b in zip(apart, own, strict=True))
        tables += (
            f", {queries.relation(number + 1)} AS (SELECT {listed or 'NULL AS __row'} FROM __sides "
            f"WHERE {SOURCE} = {number}{_in_order(apart, scope.side_ordered)})"
        )
    middle += ", __sides AS NOT MATERIALIZED (FROM "
    join = Join(head, middle, f"){tables}{tail}", frozenset(ours), effects)
    shuffle = Shuffle(ours, partitioning, Side(stored, Partitioning(), may_broadcast=True))
    return Link(columns, [shuffle, join], ordered=ordered)


def _in_order(columns: Schema, ordered: bool) -> str:
    return "" if ordered or not columns else f" ORDER BY {sort_key(ascending(columns), columns)}"
