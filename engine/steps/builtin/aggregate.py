from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.sdk import (
    ORDER_SENSITIVE,
    ExactSums,
    Expression,
    Invalid,
    Link,
    Names,
    Prunable,
    Scope,
    Select,
    Shuffle,
    Sql,
    Step,
    at,
    grouped,
    require_distinct,
    setting,
    syntax,
    types_of,
)
from engine.steps.lowering.combiners import Combiner, combiner
from engine.steps.lowering.ordering import Ordering, by_hash, group_by, group_keys


class Aggregate(Step):
    """Gives one row for each group, with counts, sums or any other aggregates."""

    kind = "aggregate"
    phase = "shuffle"
    example = {"by": ["status"], "values": {"hits": "count(*)"}}

    by: Names = setting("columns", "The key. Without one, all rows make one group.", [])
    values: dict[str, Sql] = setting(
        "expressions", "Each new column's expression, such as count(*) or sum(a) / sum(b).", {}
    )

    def bind(self, scope: Scope) -> Link:
        keys = scope.keys(self.by)
        if not keys and not self.values:
            raise Invalid("give by, values or both.", "values")
        require_distinct([*keys, *self.values], "values")
        sums, nodes = ExactSums(dict(scope.columns)), {}
        values: dict[str, Expression] = {}
        for column, text in self.values.items():
            with at("values", column):
                node = scope.compiler.parse(text, scope.columns)
                for earlier in syntax.free_names(node):
                    if earlier in values and earlier not in scope.columns:
                        raise Invalid(
                            f"{earlier} is made by this step. Use it in a derive step after."
                        )
                values[column] = grouped(node, scope.columns, keys)
                nodes[column] = sums.rewrite(node)
        columns = {key: scope.columns[key] for key in keys} | types_of(values)
        grouping = Select(group_keys(keys, columns), helpers=sums.helpers, clauses=group_by(keys))
        combined = combiner(nodes, sums.columns, keys) if scope.combine else None
        if isinstance(combined, Combiner):
            reason = (True, "each task aggregates its own rows first")
            ops = _combined(combined, grouping, values, keys, scope)
            return Link(columns, ops, ordered=False, combiner=reason)

        ops = [Shuffle(scope.columns, by_hash(keys))]
        called = map(syntax.function_name, syntax.walk(list(nodes.values())))
        if not scope.ordered and ORDER_SENSITIVE.intersection(called):
            order = Ordering.of([], scope, keys)
            ops.append(order.select(order.clause()))
        exact = {
            column: replace(grouped(node, sums.columns, keys), effects=values[column].effects)
            for column, node in nodes.items()
        }
        ops.append(replace(grouping, columns={**grouping.columns, **exact}))
        why_not = (False, f"{combined} needs all the rows of a group") if combined else None
        return Link(columns, ops, ordered=False, combiner=why_not)


def _combined(
    combined: Combiner,
    grouping: Select,
    values: Mapping[str, Expression],
    keys: Sequence[str],
    scope: Scope,
) -> list[Prunable]:
    starts = {column: partial.start for column, partial in combined.partials.items()}
    merges = {column: partial.merge for column, partial in combined.partials.items()}
    return [
        replace(grouping, columns={**grouping.columns, **starts}),
        Shuffle({key: scope.columns[key] for key in keys} | types_of(starts), by_hash(keys)),
        Select({**grouping.columns, **merges}, clauses=grouping.clauses),
        Select({c: replace(e, effects=values[c].effects) for c, e in combined.values.items()}),
    ]
