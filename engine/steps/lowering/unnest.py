"""One row becomes several, for `explode` and `tokenize`."""

from dataclasses import dataclass

from engine.digest import digest
from engine.ops import Columns, Select, passing
from engine.sql.expressions import Expression


@dataclass(frozen=True)
class Unnest:
    """A row for each element of a list, even when no later step needs the element itself."""

    elements: Expression
    into: str

    def pruned(self, needed: Columns) -> list[Select]:
        helper = {"__element": Expression(f"unnest({self.elements.sql})", self.elements.uses)}
        element = {self.into: Expression.column("__element")} if self.into in needed else {}
        return [Select(passing(needed) | element, helpers=(helper,), share=digest(self))]
