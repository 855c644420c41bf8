import re

from engine.sdk import Expression, Invalid, Link, Scope, Step, at, name, setting
from engine.steps.lowering.unnest import Unnest


class Explode(Step):
    """Gives a row for each element of a list, and none for an empty or null list."""

    kind = "explode"
    shorthand = "column"
    example = "tags"

    column: str = setting("column", "Pick a list. Each element takes its place.")
    position: str | None = setting("text", "A column for each element's position, from 1.", None)

    def bind(self, scope: Scope) -> Link:
        column = scope.column(self.column, "column")
        listed = re.fullmatch(r"(.+)\[\d*\]", scope.columns[column], re.DOTALL)
        if not listed:
            raise Invalid(
                f"{column} is {scope.columns[column].lower()}, not a list. "
                f"Derive one first, such as string_split({name(column)}, ',').",
                "column",
            )
        with at("position"):
            columns = scope.replacing(column, {column: listed[1]}, self.position)
        return Link(columns, [Unnest(Expression.column(column), column, self.position)])
