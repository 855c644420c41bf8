from engine.sdk import (
    Count,
    ExactSums,
    Invalid,
    Link,
    Name,
    Scope,
    Select,
    Sql,
    Step,
    at,
    grouped,
    is_numeric,
    scalar,
    setting,
    syntax,
)


class Counter(Step):
    """Counts rows, or sums a number over them, as they pass."""

    kind = "counter"
    shorthand = "name"
    example = {"name": "errors", "where": "status >= 500"}

    name: Name = setting("name", "Name the counter.")
    where: Sql | None = setting("expression", "Count only the rows for which this is true.", None)
    add: Sql = setting("expression", "What each row adds. Nulls are skipped.", "1")

    def bind(self, scope: Scope) -> Link:
        with at("add"):
            # The default is a number even where a column has its name, as after a pivot.
            named = scope.columns if "add" in self.model_fields_set else {}
            node = scope.compiler.parse(self.add, named)
            amount = scalar(node, scope.columns)
        if not is_numeric(amount.type):
            raise Invalid(
                f"this gives {amount.type.lower()}, not a number. A condition goes in where.", "add"
            )
        if scope.condition(self.where):
            where = scope.compiler.parse(str(self.where), scope.columns)
            node = syntax.fill("CASE WHEN $test THEN $x END", test=where, x=node)
        sums = ExactSums(dict(scope.columns))
        total = grouped(sums.rewrite(syntax.fill("sum($x)", x=node)), sums.columns, ())
        count = Count(self.name, Select({"total": total}, helpers=sums.helpers).query())
        return Link(scope.columns, [count], counters=(("user", self.name),))
