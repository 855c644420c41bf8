from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from engine.sdk import (
    Columns,
    Expression,
    Invalid,
    Join,
    Link,
    Names,
    Op,
    Partitioning,
    Schema,
    Scope,
    Selection,
    Shuffle,
    Side,
    Step,
    aliased,
    at,
    common_type,
    find_column,
    lookup,
    name,
    only,
    setting,
)


@dataclass(frozen=True)
class _Key:
    ours: str
    theirs: str
    #: Equal values of different types hash differently, so both sides are cast to this.
    type: str

    def cast(self, column: str, table: str = "") -> str:
        return f"CAST({table}{name(column)} AS {self.type})"


@dataclass(frozen=True)
class _Joining:
    how: str
    keys: Sequence[_Key]
    ours: Schema
    theirs: Schema
    #: Their columns, by the names that they have afterwards.
    added: Mapping[str, str]

    def pruned(self, needed: Columns) -> list[Op]:
        keys = self.keys
        added = {new: column for new, column in self.added.items() if new in needed}
        selected = {column: f"ours.{name(column)}" for column in only(self.ours, needed)}
        selected |= {new: f"theirs.{name(column)}" for new, column in added.items()}
        pairs = {k.ours: (k.cast(k.ours, "ours."), k.cast(k.theirs, "theirs.")) for k in keys}
        if self.how == "full":
            selected |= {c: f"coalesce({a}, {b})" for c, (a, b) in pairs.items() if c in needed}
        on = " ON " + " AND ".join(map(" = ".join, pairs.values())) if keys else ""
        ours = only(self.ours, needed.union(pairs))
        side = Side(
            only(self.theirs, frozenset((*added.values(), *(key.theirs for key in keys)))),
            Partitioning(", ".join(key.cast(key.theirs) for key in keys) or None),
            # Each task would add the rows that it alone found no match for.
            may_broadcast=self.how != "full",
        )
        head = f"SELECT {aliased({c: Expression(sql) for c, sql in selected.items()})} FROM "
        return [
            Shuffle(ours, Partitioning(", ".join(k.cast(k.ours) for k in keys) or None), side),
            Join(head, f" AS ours {self.how.upper()} JOIN ", f" AS theirs{on}", frozenset(ours)),
        ]


class JoinStep(Step):
    """Matches each row with the rows of another input or job that have the same key."""

    kind = "join"
    phase = "shuffle"
    example = {"with": "customers", "by": ["customer"]}

    with_: Names = setting(
        "source", "Pick the input, job or job.output to match with.", alias="with", min_length=1
    )
    by: Selection = setting("keys", "The key: columns of both sides, or ours to theirs.", {})
    how: Literal["inner", "left", "full", "semi", "anti", "cross"] = setting(
        "choice",
        "Keep matches (inner), all our rows (left), all rows (full), our rows that have a match "
        "(semi) or have none (anti), or every pair (cross).",
        "inner",
    )
    prefix: str = setting("text", "Put before the names of their columns.", "")

    def sources(self) -> Sequence[str]:
        return self.with_

    def bind(self, scope: Scope) -> Link:
        assert scope.side is not None
        side = scope.side
        keys = self._keys(scope, side)
        theirs = self._their_columns(scope, side, keys)
        columns = scope.columns | {new: side[column] for new, column in theirs.items()}
        if self.how == "full":
            columns |= {key.ours: key.type for key in keys}
        return Link(columns, [_Joining(self.how, keys, scope.columns, side, theirs)], ordered=False)

    def _keys(self, scope: Scope, side: Schema) -> list[_Key]:
        if self.how == "cross" and self.by:
            raise Invalid("a cross join pairs every row with every row. Remove by.", "by")
        if self.how != "cross" and not self.by:
            raise Invalid("name the columns to match, or set how to cross.", "by")
        keys = []
        for ours, wanted in zip(scope.keys(list(self.by)), self.by.values(), strict=True):
            try:
                theirs = find_column(wanted, side)
            except Invalid as error:
                where = f"in {', '.join(self.with_)}."
                raise Invalid(error.message.replace("here.", where, 1), "by") from None
            type_ = common_type(scope.columns[ours], side[theirs])
            if type_ is None:
                raise Invalid(
                    f"our {ours} is {scope.columns[ours].lower()}, and their {theirs} is "
                    f"{side[theirs].lower()}. Cast one of them in a derive step.",
                    "by",
                )
            keys.append(_Key(ours, theirs, type_))
        return keys

    def _their_columns(self, scope: Scope, side: Schema, keys: list[_Key]) -> dict[str, str]:
        """Their columns, by the names that they have afterwards."""
        if self.how in ("semi", "anti"):
            return {}
        dropped = {key.theirs for key in keys}
        theirs = {self.prefix + column: column for column in side if column not in dropped}
        with at("prefix"):
            if clashes := [new for new in theirs if lookup(new, scope.columns)]:
                raise Invalid(
                    f"both sides have {', '.join(clashes)}. Set a prefix for their columns."
                )
        return theirs
