from engine.sdk import (
    Link,
    Names,
    Number,
    Scope,
    Selection,
    Shuffle,
    Step,
    setting,
)
from engine.steps.lowering.ordering import Ordering, ascending, by_range, first_rows


class Top(Step):
    """Keeps the first rows in an order, overall or in each group."""

    kind = "top"
    phase = "shuffle"
    example = {"n": 10, "order": ["hits desc"]}
    takes_found_columns = True

    n: Number = setting("number", "Say how many rows to keep.")
    order: Names = setting("order", "Columns or expressions. Nulls come last.", [])
    by: Selection = setting("grouping", "Keep n rows for each of these keys.", {})

    def bind(self, scope: Scope) -> Link:
        count = scope.number(self.n, "n", least=0)
        if not self.by:
            ops = first_rows(scope.order(self.order), scope, count)
            return Link(scope.columns, ops, ordered=True)
        keyed = scope.keyed(self.by)
        order = Ordering.of(keyed.scope.order(self.order), keyed.scope, keyed.columns)
        sort = order.clause(by_keys=True)
        first = order.select(order.first(count), sort)
        before = first if scope.combine else order.select(sort)
        shuffle = Shuffle(order.columns, by_range(ascending(order.keys), order.columns))
        ops = [keyed.prepare, order.prepare, before, shuffle, first]
        return Link(keyed.visible, ops, ordered=True)
