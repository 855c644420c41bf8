from engine.sdk import Link, Names, Scope, Shuffle, Step, setting
from engine.steps.lowering.ordering import Ordering, by_range


class Sort(Step):
    """Puts all the rows in order, across the part files."""

    kind = "sort"
    phase = "shuffle"
    shorthand = "order"
    example = ["hits desc", "path"]

    order: Names = setting(
        "order", "Pick columns or write expressions. Nulls come last.", min_length=1
    )

    def bind(self, scope: Scope) -> Link:
        order = Ordering.of(scope.order(self.order), scope)
        # Each task's rows are sorted too, so that a range of keys is a range of its file.
        sort = order.select(order.clause())
        shuffle = Shuffle(order.columns, by_range(order.terms, order.columns))
        return Link(scope.columns, [order.prepare, sort, shuffle, sort], ordered=True)
