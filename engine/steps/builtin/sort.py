from engine.sdk import Link, Names, Scope, Step, setting
from engine.steps.lowering.ordering import sorting


class Sort(Step):
    """Puts all the rows in order, across the part files."""

    kind = "sort"
    phase = "shuffle"
    shorthand = "order"
    example = ["hits desc", "path"]
    takes_found_columns = True

    order: Names = setting(
        "order", "Pick columns or write expressions. Nulls come last.", min_length=1
    )

    def bind(self, scope: Scope) -> Link:
        return Link(scope.columns, sorting(scope.order(self.order), scope), ordered=True)
