"""One row becomes several, for `explode`, `tokenize` and `unpivot`."""

from dataclasses import replace

from engine.digest import digest
from engine.frozen import frozen
from engine.ops import Columns, Select, passing
from engine.sql.expressions import Expression


@frozen
class Unnest:
    """A row for each element of a list, even when no later step needs the element itself."""

    elements: Expression
    into: str
    #: A column for the element's place in the list, from 1.
    position: str | None = None
    #: Empty texts give no row, and have no place.
    skips_empty: bool = False

    def pruned(self, needed: Columns) -> list[Select]:
        made, whole = {self.into: Expression.column("__element")}, self.elements
        helpers: tuple[dict[str, Expression], ...] = ()
        unnested = {}
        kept = Expression("__element <> ''", frozenset({"__element"})) if self.skips_empty else None
        if self.position:
            if kept:  # slower than leaving out rows
                whole = replace(whole, sql=f"list_filter({whole.sql}, lambda w: w <> '')")
            helpers, whole = ({"__elements": whole},), Expression.column("__elements")
            made[self.position] = Expression.column("__index")
            unnested["__index"] = Expression(f"generate_subscripts({whole.sql}, 1)", whole.uses)
        unnested["__element"] = Expression(f"unnest({whole.sql})", whole.uses)
        columns = passing(needed) | {column: e for column, e in made.items() if column in needed}
        return [Select(columns, kept, helpers=(*helpers, unnested), share=digest(self))]
