import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from engine.sdk import (
    Columns,
    Expression,
    Invalid,
    Join,
    Link,
    Names,
    Op,
    Schema,
    Scope,
    Selection,
    Shuffle,
    Side,
    Sql,
    Step,
    aliased,
    as_comparisons,
    at,
    is_nested,
    lookup,
    name,
    only,
    scalar,
    setting,
    syntax,
    uses,
)
from engine.steps.lowering.matching import Key, matched, partitionings
from engine.steps.lowering.ordering import ascending, sort_key


@dataclass(frozen=True)
class _Joining:
    how: str
    keys: Sequence[Key]
    ours: Schema
    theirs: Schema
    #: Their columns, by the names that they have in `where` and afterwards.
    added: Mapping[str, str]
    where: Expression | None

    def pruned(self, needed: Columns) -> list[Op]:
        wanted = needed | uses([self.where])
        selected = self._selected(needed)
        if self.how == "full":
            selected |= {
                key.ours: f"coalesce({key.our_value('ours.')}, __key{number})"
                for number, key in enumerate(self.keys)
                if key.ours in needed
            }
        tests = [*self._equalities(), *([f"({self.where.sql})"] if self.where else [])]
        on = f" ON {' AND '.join(tests)}" if tests else ""
        return self._ops(selected, wanted, self.keys, self.how.upper(), "", on)

    def _selected(self, needed: Columns) -> dict[str, str]:
        selected = {column: f"ours.{name(column)}" for column in only(self.ours, needed)}
        theirs = () if self.how in ("semi", "anti") else self.added
        return selected | {new: f"theirs.{name(new)}" for new in theirs if new in needed}

    def _equalities(self) -> list[str]:
        return [f"{key.our_value('ours.')} = __key{n}" for n, key in enumerate(self.keys)]

    def _ops(
        self,
        selected: Mapping[str, str],
        wanted: Columns,
        keys: Sequence[Key],
        how: str,
        clause: str,
        on: str,
        besides: Columns = frozenset(),
    ) -> list[Op]:
        """Their rows get `clause`, which may use the columns `besides`."""
        added = {new: column for new, column in self.added.items() if new in wanted}
        renamed = {new: Expression.column(column) for new, column in added.items()}
        renamed |= {f"__key{n}": Expression(key.their_value()) for n, key in enumerate(keys)}
        ours = only(self.ours, wanted.union(key.ours for key in keys))
        theirs = only(self.theirs, besides.union(added.values(), (key.theirs for key in keys)))
        our_partitioning, their_partitioning = partitionings(self.keys)
        # In a full join, each task would add the rows that it alone found no match for.
        side = Side(theirs, their_partitioning, may_broadcast=self.how != "full")
        join = Join(
            f"SELECT {aliased({c: Expression(sql) for c, sql in selected.items()})} FROM ",
            f" AS ours {how} JOIN (SELECT {aliased(renamed)} FROM ",
            f"{clause}) AS theirs{on}",
            frozenset(ours),
            pairs_all=self.how == "cross",
        )
        return [Shuffle(ours, our_partitioning, side), join]


@dataclass(frozen=True)
class _AsOf(_Joining):
    moment: Key
    #: Over our moment and theirs: whether a match is recent enough.
    recent: Expression | None
    #: Their rows come in an order of their own, which settles ties.
    ordered: bool

    def pruned(self, needed: Columns) -> list[Op]:
        keys, selected = [*self.keys, self.moment], self._selected(needed)
        if self.recent:
            for new in self.added.keys() & needed:
                selected[new] = f"CASE WHEN {self.recent.sql} THEN {selected[new]} END"
        # Rows that agree up to the last column in use look alike, whichever comes last.
        used = {column for new, column in self.added.items() if new in needed}
        compared = [] if self.ordered else list(self.theirs)
        while compared and compared[-1] not in used:
            compared.pop()
        position = sort_key(ascending(compared), self.theirs) if compared else "__position"
        alike = ", ".join(key.their_value() for key in keys)
        latest = f" QUALIFY row_number() OVER (PARTITION BY {alike} ORDER BY {position} DESC) = 1"
        tests = [*self._equalities(), f"{self.moment.our_value('ours.')} >= __key{len(self.keys)}"]
        on = f" ON {' AND '.join(tests)}"
        shuffle, join = self._ops(
            selected, needed, keys, "ASOF LEFT", f"){latest}", on, frozenset(compared)
        )
        assert isinstance(join, Join)
        numbering = "(SELECT *, row_number() OVER () AS __position FROM "
        return [shuffle, replace(join, middle=join.middle + numbering)]


class JoinStep(Step):
    """Matches each row with the rows of another input or job: by a key, a time or a condition."""

    kind = "join"
    phase = "shuffle"
    example = {"with": "customers", "by": ["customer"]}

    with_: Names = setting(
        "source", "Pick the input, job or job.output to match with.", alias="with", min_length=1
    )
    by: Selection = setting("keys", "The key: columns of both sides, or ours to theirs.", {})
    how: Literal["inner", "left", "full", "semi", "anti", "cross", "asof"] = setting(
        "choice",
        "Keep matches (inner), all our rows (left), all rows (full), our rows that have a match "
        "(semi) or have none (anti), every pair (cross), or all our rows, each with their latest "
        "at or before it (asof).",
        "inner",
    )
    at: Selection = setting("keys", "For asof: our time, and theirs.", {}, when={"how": "asof"})
    within: Sql | None = setting(
        "expression",
        "For asof: how much older their row may be, such as 7 days.",
        None,
        when={"how": "asof"},
    )
    where: Sql | None = setting(
        "expression", "A condition on both sides' columns that a match must meet.", None
    )
    prefix: str = setting("text", "Put before the names of their columns.", "")

    def sources(self) -> Sequence[str]:
        return self.with_

    def bind(self, scope: Scope) -> Link:
        assert scope.side is not None
        self._require_fitting_settings()
        side, keys = scope.side, matched(scope, self.by, self.with_)
        moments = matched(scope, self.at, self.with_, "at")
        dropped = {key.theirs for key in keys}
        dropped |= {
            key.theirs for key in moments if lookup(self.prefix + key.theirs, scope.columns)
        }
        theirs = {self.prefix + column: column for column in side if column not in dropped}
        clashes = [new for new in theirs if lookup(new, scope.columns)]
        theirs = {new: column for new, column in theirs.items() if new not in clashes}
        columns = scope.columns | {new: side[column] for new, column in theirs.items()}
        where = replace(scope, columns=columns).condition(self.where)
        if self.how in ("semi", "anti"):
            columns = scope.columns
            clashes = [new for new in clashes if lookup(new, uses([where]))]
        if clashes:
            raise Invalid(
                f"both sides have {', '.join(clashes)}. Set a prefix for their columns.", "prefix"
            )
        if where and where.effects:
            raise Invalid("a match can't be drawn at random, or fail. Use a filter after.", "where")
        if where:
            where = replace(where, sql=syntax.render(as_comparisons(syntax.parse(where.sql))))
        if self.how == "full":
            columns |= {key.ours: key.type for key in keys}
        how = "inner" if self.how == "cross" and where else self.how
        joining = _Joining(how, keys, scope.columns, side, theirs, where)
        for moment in moments:
            if is_nested(moment.type):
                raise Invalid("pick a time, a date or a number.", "at")
            recent = self._recent(scope, moment, f"__key{len(keys)}")
            joining = _AsOf(
                **vars(joining), moment=moment, recent=recent, ordered=scope.side_ordered
            )
        return Link(columns, [joining], ordered=False)

    def _require_fitting_settings(self) -> None:
        if self.how == "cross" and self.by:
            raise Invalid("a cross join pairs every row with every row. Remove by.", "by")
        if self.how == "asof":
            if len(self.at) != 1:
                raise Invalid("name our time and theirs, as in at: {day: rate_day}.", "at")
            if self.where:
                raise Invalid(
                    "asof takes no condition. Filter their rows in a job before.", "where"
                )
        elif self.at or self.within:
            raise Invalid("this is for how: asof.", "at" if self.at else "within")
        elif self.how == "full" and not self.by:
            raise Invalid("a full join needs a key. Name the columns to match.", "by")
        elif self.how != "cross" and not self.by and not self.where:
            raise Invalid("name the columns to match, give where, or set how to cross.", "by")

    def _recent(self, scope: Scope, moment: Key, theirs: str) -> Expression | None:
        if self.within is None:
            return None
        is_duration = re.fullmatch(r"(\d+(\.\d+)? *[a-df-z][a-z]* *)+", self.within, re.IGNORECASE)
        with at("within"):
            text = scope.compiler.constant(self.within, "INTERVAL") if is_duration else self.within
            scope.compiler.scalar(text, {})
            test = syntax.fill(
                f"{theirs} >= $ours - $within",
                ours=syntax.parse(moment.our_value()),
                within=scope.compiler.parse(text, {}),
            )
            return scalar(test, scope.columns | {theirs: moment.type})
