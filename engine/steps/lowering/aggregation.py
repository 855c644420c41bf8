"""Rows become groups, by way of a combiner where there is one. For aggregate, pivot and sql."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.combine import Combine, Merge
from engine.errors import Invalid, at
from engine.ops import Partitioning, Prunable, Select, Shuffle
from engine.sql import syntax
from engine.sql.expressions import Expression, grouped
from engine.sql.functions import ORDER_SENSITIVE
from engine.sql.sums import ExactSums
from engine.sql.syntax import Node
from engine.sql.text import names
from engine.steps.base import Link, Scope, types_of
from engine.steps.lowering.combiners import Combiner, combiner
from engine.steps.lowering.ordering import Ordering, by_hash, group_by, group_keys

#: In a rollup, a bit for each key that the row is a total over. The last key has the lowest.
LEVEL = "__level"


def aggregation(
    scope: Scope,
    keys: Sequence[str],
    nodes: Mapping[str, Node],
    rollup: bool = False,
    partitioning: Partitioning | None = None,
) -> Link:
    """A fault is placed at its value's name. `partitioning` may be coarser than the keys."""
    grouped_by = [*keys, LEVEL] if rollup else list(keys)
    known = scope.columns | ({LEVEL: "BIGINT"} if rollup else {})
    sums, exact = ExactSums(dict(known)), {}
    values: dict[str, Expression] = {}
    for column, node in nodes.items():
        with at(column):
            values[column] = grouped(node, known, grouped_by)
            exact[column] = sums.rewrite(node)
    columns = {key: known[key] for key in keys} | types_of(values)
    by_key = group_keys(keys, columns)
    grouping = Select(by_key, helpers=sums.helpers, clauses=group_by(keys))
    level = Expression(f"grouping({names(keys)})", frozenset(keys))
    if rollup:
        clause = Expression(f"GROUP BY ROLLUP ({names(keys)})", frozenset(keys))
        grouping = replace(grouping, columns=by_key | {LEVEL: level}, clauses=clause)
    combined = combiner(exact, sums, grouped_by) if scope.combine else None
    ops: list[Prunable]
    if isinstance(combined, Combiner):
        starts = {column: partial.start for column, partial in combined.partials.items()}
        merges = {column: partial.merge for column, partial in combined.partials.items()}
        grouping = replace(grouping, columns={**grouping.columns, **starts})
        typed = {key: known[key] for key in grouped_by}
        folds = {c: partial.fold for c, partial in combined.partials.items() if partial.fold}
        alone = {column: partial.alone for column, partial in combined.partials.items()}
        ops = [
            grouping if rollup else Combine(**vars(grouping), keys=typed, folds=folds),
            Shuffle(typed | types_of(starts), partitioning or by_hash(grouped_by)),
            Merge(
                by_key | merges, clauses=group_by(grouped_by), keys=typed, folds=folds, alone=alone
            ),
            Select({c: replace(e, effects=values[c].effects) for c, e in combined.values.items()}),
        ]
        reason = (True, "each task aggregates its own rows first")
        return Link(columns, ops, ordered=False, combiner=reason)

    # The grand total of a rollup is a group of all the rows.
    ops = [Shuffle(scope.columns, partitioning or by_hash([] if rollup else keys))]
    called = map(syntax.function_name, syntax.walk(list(exact.values())))
    if not scope.ordered and ORDER_SENSITIVE.intersection(called):
        order = Ordering.of([], scope, [] if rollup else keys)
        ops.append(order.select(order.clause()))

    def with_level(node: Node) -> Node | None:
        return syntax.parse(level.sql) if node.get("column_names") == [LEVEL] else None

    whole = {
        column: replace(
            grouped(syntax.rewrite(node, with_level), sums.columns, keys),
            effects=values[column].effects,
        )
        for column, node in exact.items()
    }
    ops.append(replace(grouping, columns={**grouping.columns, **whole}))
    why_not = (False, f"{combined} needs all the rows of a group") if combined else None
    return Link(columns, ops, ordered=False, combiner=why_not)


def from_level(node: Node, keys: Sequence[str]) -> Node:
    """A tree in which each grouping(…) is computed from LEVEL, so that a combiner can give it."""

    def bits(call: Node) -> Node | None:
        if call["type"] != "GROUPING_FUNCTION":
            return None
        lowered, sql = [key.lower() for key in reversed(keys)], "0"
        for argument in call["children"]:
            key = argument.get("column_names", [""])[0].lower()
            if key not in lowered:
                raise Invalid("grouping() takes keys that are in by.")
            sql = f"({sql}) * 2 + (({LEVEL} >> {lowered.index(key)}) & 1)"
        return syntax.parse(sql)

    rewritten: Node = syntax.rewrite(node, bits)
    return rewritten
