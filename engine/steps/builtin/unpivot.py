from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Names,
    Prunable,
    Scope,
    Select,
    Step,
    at,
    common_type,
    literal,
    name,
    require_distinct,
    setting,
)
from engine.steps.lowering.unnest import Unnest


class Unpivot(Step):
    """Turns columns into rows: one for each, with the column's name and its value."""

    kind = "unpivot"
    shorthand = "columns"
    example = {"columns": ["jan", "feb"], "names": "month", "values": "amount"}

    columns: Names = setting("columns", "The columns that become rows.", [])
    keep: Names = setting("columns", "Or the columns that stay, while all others become rows.", [])
    names: str = setting("text", "The name of the column of their names.", "name")
    values: str = setting("text", "The name of the column of their values.", "value")
    keep_nulls: bool = setting("boolean", "Give a row for a null too.", False)

    def bind(self, scope: Scope) -> Link:
        if bool(self.columns) == bool(self.keep):
            raise Invalid("pick the columns that become rows, or else those to keep.", "columns")
        kept = scope.keys(self.keep, "keep")
        turned = scope.keys(self.columns, "columns") or [c for c in scope.columns if c not in kept]
        if not turned:
            raise Invalid("this leaves no column to become rows.", "keep")
        columns = {column: type_ for column, type_ in scope.columns.items() if column not in turned}
        with at("names"):
            require_distinct([*columns, self.names])
        with at("values"):
            require_distinct([*columns, self.names, self.values])
        type_ = scope.columns[turned[0]]
        for column in turned:
            common = common_type(type_, scope.columns[column])
            if common is None:
                raise Invalid(
                    f"{column} is {scope.columns[column].lower()}, and those before it are "
                    f"{type_.lower()}. Cast them to one type in a derive step.",
                    "columns",
                )
            type_ = common
        values = ", ".join(f"CAST({name(column)} AS {type_})" for column in turned)
        title = Expression(f"{literal(turned)}[{name(self.names)}]", frozenset({self.names}))
        present = Expression(f"{name(self.values)} IS NOT NULL", frozenset({self.values}))
        ops: list[Prunable] = [
            Unnest(Expression(f"[{values}]", frozenset(turned)), self.values, self.names),
            Select({self.names: title}, None if self.keep_nulls else present),
        ]
        return Link(columns | {self.names: "VARCHAR", self.values: type_}, ops)
