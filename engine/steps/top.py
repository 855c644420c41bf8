from engine.ops import Columns, Exchange, Op, Partitioning
from engine.steps._base import Link, Scope, Step
from engine.steps._settings import Names, Number, setting
from engine.steps._shuffling import Ordering, ascending, by_range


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
        terms = scope.order(self.order)
        keys = scope.keys(self.by)

        def ops(needed: Columns) -> list[Op]:
            order = Ordering.of(terms, scope, needed, keys)
            if keys:
                first = order.query(f"{order.first(count, keys)} {order.clause(keys)}")
                ranges = by_range(ascending(keys), order.columns)
                before = first if scope.combine else order.query(order.clause(keys))
                return [order.prepare, before, Exchange(order.columns, ranges), first]
            first = order.query(f"{order.clause()} LIMIT {count}")
            exchange = Exchange(order.columns, Partitioning(single=True))
            return [order.prepare, *[first] * scope.combine, exchange, first]

        return Link(scope.columns, ops, ordered=True)
