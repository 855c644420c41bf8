from dataclasses import replace

from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Node,
    Scope,
    Select,
    Selection,
    Sql,
    Step,
    at,
    require_distinct,
    setting,
    syntax,
)
from engine.steps.lowering.aggregation import aggregation, from_level


class Aggregate(Step):
    """Gives one row for each group, with counts, sums or any other aggregates."""

    kind = "aggregate"
    phase = "shuffle"
    example = {"by": ["status"], "values": {"hits": "count(*)"}}

    by: Selection = setting(
        "grouping",
        "The key: columns, or named expressions. Without one, all rows make one group.",
        {},
    )
    values: dict[str, Sql] = setting(
        "expressions", "Each new column's expression, such as count(*) or sum(a) / sum(b).", {}
    )
    rollup: bool = setting(
        "boolean",
        "Add subtotals and a total. In one over a key, that is null and grouping(key) is 1.",
        False,
    )

    def bind(self, scope: Scope) -> Link:
        keyed = scope.keyed(self.by)
        if not self.by and not self.values:
            raise Invalid("give by, values or both.", "values")
        if self.rollup and not self.by:
            raise Invalid("subtotals need a key. Give by.", "rollup")
        require_distinct([*keyed.named, *self.values], "values")
        scope = keyed.scope
        nodes: dict[str, Node] = {}
        for column, text in self.values.items():
            with at("values", column):
                node = scope.compiler.parse(text, scope.columns)
                for earlier in syntax.free_names(node):
                    if earlier in nodes and earlier not in scope.columns:
                        raise Invalid(
                            f"{earlier} is made by this step. Use it in a derive step after."
                        )
                nodes[column] = from_level(node, list(keyed.named)) if self.rollup else node
        with at("values"):
            link = aggregation(scope, keyed.columns, nodes, self.rollup)
        columns = {key: link.columns[column] for key, column in keyed.named.items()}
        columns |= {column: link.columns[column] for column in nodes}
        naming = Select({k: Expression.column(c) for k, c in keyed.named.items() if k != c})
        ops = [keyed.prepare, *link.ops, naming]
        return replace(link, columns=columns, ops=ops, grouping=keyed.grouping(self.rollup))
