from engine.sdk import (
    Expression,
    Link,
    Names,
    Number,
    Partitioning,
    Prunable,
    Scope,
    Shuffle,
    Step,
    setting,
)
from engine.steps.lowering.ordering import Ordering, ascending, by_range


class Top(Step):
    """Keeps the first rows in an order, overall or in each group."""

    kind = "top"
    phase = "shuffle"
    example = {"n": 10, "order": ["hits desc"]}

    n: Number = setting("number", "Say how many rows to keep.")
    order: Names = setting("order", "Columns or expressions. Nulls come last.", [])
    by: Names = setting("columns", "Keep n rows for each of these keys.", [])

    def bind(self, scope: Scope) -> Link:
        count = scope.number(self.n, "n", least=0)
        order = Ordering.of(scope.order(self.order), scope, scope.keys(self.by))
        sort = order.clause(by_keys=True)
        if order.keys:
            first = order.select(order.first(count), sort)
            partitioning = by_range(ascending(order.keys), order.columns)
            before = [first if scope.combine else order.select(sort)]
        else:
            first = order.select(sort, Expression(f"LIMIT {count}"))
            partitioning = Partitioning(single=True)
            before = [first] if scope.combine else []
        ops: list[Prunable] = [order.prepare, *before, Shuffle(order.columns, partitioning), first]
        return Link(scope.columns, ops, ordered=True)
