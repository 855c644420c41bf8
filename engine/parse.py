"""The Parse and Match operations: lines of text become fields, by SQL or by a faster kernel.

A Parse is a Select whose helper columns split a text at a separator of one byte. That SQL defines
its result. It also says which fields the SQL takes, so that where the rows are an input's lines,
`task/parsing.py` can find just those, and leave only the rest of the query to DuckDB. A Match is
the same for a pattern's groups, or for words.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from engine.frozen import frozen
from engine.ops import Query, Select
from engine.sql.expressions import Expression
from engine.sql.text import name


def is_scanned(type_: str) -> bool:
    """Whether the scanner reads plainly spelled values of this type."""
    numbers = r"(TINY|SMALL|BIG)INT|INTEGER|DOUBLE|DECIMAL\((1[0-8]|\d),\d+\)"
    return type_ in ("DATE", "TIMESTAMP", "BOOLEAN") or bool(re.fullmatch(numbers, type_))


class Field(NamedTuple):
    #: Counted from 1.
    number: int
    #: It is null unless the line has this many fields.
    among: int | None


@frozen
class Fields:
    """What a kernel must find in each line, by the names of the helper columns that hold it."""

    column: str
    separator: str
    #: The helper column for the number of fields, which is 0 for a blank line.
    shape: str
    #: The number of fields that each job takes; None for any.
    taken: frozenset[int | None]
    texts: Mapping[str, Field]
    #: For each helper that reads one of `texts` as a scanned type: that text, and the type.
    values: Mapping[str, tuple[str, str]]

    @property
    def counts(self) -> list[int]:
        """The numbers of fields whose lines can be kept apart, as no job needs their order."""
        return [] if None in self.taken else sorted(filter(None, self.taken))

    def texts_of(self, count: int | None) -> dict[str, Field]:
        """Those of the lines with one of the `counts`, or of all the other lines."""
        return {c: f for c, f in self.texts.items() if f.among == count or not self.counts}


@frozen(kw_only=True)
class ParseQuery(Query):
    fields: Fields
    #: The rest of the query, once a kernel has found the texts.
    after_texts: Query
    #: The rest, if the kernel could also read every one of its values.
    after_values: Query
    #: Then no cast is left to compute.
    casts_nothing: bool


@frozen(kw_only=True)
class Parse(Select):
    """Its last layer of helpers casts the texts, which the layers before it find."""

    fields: Fields
    #: The simpler SQL that some columns have if none of the kernel's values is bad.
    without_values: Mapping[str, Expression]

    def merged(self, other: Select) -> "Parse":
        assert isinstance(other, Parse)
        ours, theirs = self.fields, other.fields
        fields = replace(
            ours,
            taken=ours.taken | theirs.taken,
            texts={**ours.texts, **theirs.texts},
            values={**ours.values, **theirs.values},
        )
        simpler = {**self.without_values, **other.without_values}
        return replace(super().merged(other), fields=fields, without_values=simpler)

    def query(self) -> ParseQuery:
        casts = self.helpers[-1]
        others = {c: cast for c, cast in casts.items() if c not in self.fields.values}
        return ParseQuery(
            **vars(super().query()),
            fields=self.fields,
            after_texts=Select(self.columns, helpers=(casts,)).query(),
            after_values=Select({**self.columns, **self.without_values}, helpers=(others,)).query(),
            casts_nothing=not others,
        )


@frozen(kw_only=True)
class Captures(Expression):
    """A struct of the texts of some of a pattern's groups, in the one column that it uses."""

    pattern: str
    groups: tuple[str, ...]

    @property
    def found(self) -> list[str]:
        """The columns in which a kernel gives it. They are null where the kernel can't."""
        return [f"__found{n}" for n in range(len(self.groups))]

    @property
    def from_found(self) -> str:
        fields = map("{} := {}".format, map(name, self.groups), self.found)
        return f"struct_pack({', '.join(fields)})"


@frozen(kw_only=True)
class Spaced(Expression):
    """The one column that it uses, with only spaces between its words."""

    lowercase: bool
    found, from_found = ["__found0"], "__found0"


@frozen(kw_only=True)
class MatchQuery(Query):
    helper: Captures | Spaced
    #: The query over the rows with the helper's `found` columns.
    after_finding: Query


class Match(Select):
    """Its first layer of helpers is one Captures or one Spaced."""

    def query(self) -> MatchQuery:
        ((column, helper),) = self.helpers[0].items()
        assert isinstance(helper, Captures | Spaced)
        sql = f"CASE WHEN {helper.found[0]} IS NULL THEN {helper.sql} ELSE {helper.from_found} END"
        first = {column: Expression(sql, helper.uses.union(helper.found))}
        after = Select(self.columns, self.where, (first, *self.helpers[1:])).query()
        return MatchQuery(**vars(super().query()), helper=helper, after_finding=after)
