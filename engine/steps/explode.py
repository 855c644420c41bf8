import re

from engine.errors import Invalid
from engine.ops import Columns, Op, Select
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.steps._base import Link, Scope, Step, passing
from engine.steps._settings import setting


def unnesting(share: str, elements: Expression, into: str, needed: Columns) -> list[Op]:
    """A row for each element of a list, even when no later step needs the element itself."""
    lets = ({"__element": Expression(f"unnest({elements.sql})", elements.uses)},)
    element = {into: Expression.column("__element")} if into in needed else {}
    return [Select(share, passing(needed) | element, lets=lets)]


class Explode(Step):
    """Gives a row for each element of a list, and none for an empty or null list."""

    kind = "explode"
    shorthand = "column"
    example = "tags"

    column: str = setting("column", "Pick a list. Each element takes its place.")

    def bind(self, scope: Scope) -> Link:
        column = scope.column(self.column, "column")
        listed = re.fullmatch(r"(.+)\[\d*\]", scope.columns[column], re.DOTALL)
        if not listed:
            raise Invalid(
                f"{column} is {scope.columns[column].lower()}, not a list. "
                f"Derive one first, such as string_split({name(column)}, ',').",
                "column",
            )
        return Link(
            scope.columns | {column: listed[1]},
            lambda needed: unnesting(self.share, Expression.column(column), column, needed),
        )
