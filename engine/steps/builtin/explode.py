import re
from dataclasses import dataclass

from engine.digest import digest
from engine.errors import Invalid
from engine.ops import Columns, Select, passing
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.steps.base import Link, Scope, Step
from engine.steps.settings import setting


@dataclass(frozen=True)
class Unnest:
    """A row for each element of a list, even when no later step needs the element itself."""

    elements: Expression
    into: str

    def pruned(self, needed: Columns) -> list[Select]:
        helper = {"__element": Expression(f"unnest({self.elements.sql})", self.elements.uses)}
        element = {self.into: Expression.column("__element")} if self.into in needed else {}
        return [Select(passing(needed) | element, helpers=(helper,), share=digest(self))]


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
            scope.columns | {column: listed[1]}, [Unnest(Expression.column(column), column)]
        )
