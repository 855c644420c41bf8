"""One row becomes several, for `explode`, `tokenize` and `unpivot`."""

from dataclasses import replace

from engine.digest import digest
from engine.frozen import frozen
from engine.ops import Columns, Select, passing
from engine.parse import Match, Spaced
from engine.sql.expressions import Expression
from engine.sql.text import literal, name

SPACED = "__spaced"
# Marks count as letters, or words in scripts such as Devanagari would fall apart.
_BETWEEN_WORDS = r"[^\pL\pN\pM ]+"


@frozen
class Unnest:
    """A row for each element of a list, even when no later step needs the element itself."""

    elements: Expression
    into: str
    #: A column for the element's place in the list, from 1.
    position: str | None = None
    #: Empty texts give no row, and have no place.
    skips_empty: bool = False
    #: What `elements` may use as SPACED.
    spaced: Spaced | None = None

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
        if self.spaced:
            helpers = ({SPACED: self.spaced}, *helpers)
        select = Match if self.spaced else Select
        return [select(columns, kept, helpers=(*helpers, unnested), share=digest(self))]


def words(column: str, lowercase: bool, into: str, position: str | None) -> Unnest:
    """A row for each run of letters and digits."""
    text = f"lower({name(column)})" if lowercase else name(column)
    # A match costs much, and there are fewer of punctuation than of words.
    sql = f"regexp_replace({text}, {literal(_BETWEEN_WORDS)}, ' ', 'g')"
    spaced = Spaced(sql, frozenset({column}), lowercase=lowercase)
    elements = Expression(f"string_split({SPACED}, ' ')", frozenset({SPACED}))
    return Unnest(elements, into, position, skips_empty=True, spaced=spaced)
