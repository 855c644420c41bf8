from engine.errors import Invalid
from engine.ops import Count
from engine.sql.types import is_numeric
from engine.steps._base import Link, Scope, Step
from engine.steps._settings import Name, Sql, setting


class Counter(Step):
    """Counts rows, or sums a number over them, as they pass."""

    kind = "counter"
    shorthand = "name"
    example = {"name": "errors", "where": "status >= 500"}

    name: Name = setting("name", "Name the counter.")
    where: Sql | None = setting("expression", "Count only the rows for which this is true.", None)
    add: Sql = setting("expression", "What each row adds. Nulls are skipped.", "1")

    def bind(self, scope: Scope) -> Link:
        amount = scope.scalar(self.add, "add")
        if not is_numeric(amount.type):
            raise Invalid(
                f"this gives {amount.type.lower()}, not a number. A condition goes in where.", "add"
            )
        count = Count(self.name, amount, scope.condition(self.where))
        return Link(scope.columns, lambda needed: [count], counter=self.name)
