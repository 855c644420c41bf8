from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from engine.sdk import (
    Check,
    Expression,
    Fork,
    Group,
    Invalid,
    Join,
    Link,
    Name,
    Names,
    Number,
    NumberOrShare,
    Op,
    Prunable,
    Rule,
    Schema,
    Scope,
    Select,
    Selection,
    Shuffle,
    Side,
    Sql,
    Step,
    at,
    name,
    only,
    percentage,
    setting,
    shorten,
)
from engine.steps.lowering.matching import matched, partitionings
from engine.steps.lowering.ordering import ascending, by_hash, sort_key

_OFFENDS = "__offends"


class References(Group):
    with_: Names = setting(
        "source", "Pick the input or job that must have each key.", alias="with", min_length=1
    )
    by: Selection = setting(
        "keys", "Give the key: columns of both sides, or ours to theirs.", min_length=1
    )


class RowCount(Group):
    min: Number | None = setting("number", "The fewest rows that pass.", None)
    max: Number | None = setting("number", "The most rows that pass.", None)


class CheckStep(Step):
    """Tests the rows as they pass. If they fail, the job does, and publishes only the offenders."""

    kind = "check"
    example = {"name": "positive", "expect": "amount > 0"}

    name: Name = setting("name", "Name the check.")
    expect: Sql | None = setting(
        "expression", "What must be true of every row. Null is not true.", None
    )
    unique: Names = setting("columns", "Or a key that no two rows may share.", [])
    references: References | None = setting(
        "group", "Or a key that must be in another source: `with` and `by`, as in a join.", None
    )
    rows: RowCount | None = setting("group", "Or the number of rows: `min`, `max` or both.", None)
    where: Sql | None = setting("expression", "Test only the rows for which this is true.", None)
    allow: NumberOrShare = setting("number", "How many rows may offend, such as 5 or 1%.", 0)
    then: Literal["fail", "warn"] = setting("choice", "What a failed check does.", "fail")
    show: Names = setting(
        "columns",
        "What to keep of an offending row besides the tested columns; by default all.",
        [],
    )

    def sources(self) -> Sequence[str]:
        return self.references.with_ if self.references else ()

    def check_name(self) -> str:
        return self.name

    def bind(self, scope: Scope) -> Link:
        tests = {"expect": self.expect, "unique": self.unique, "references": self.references}
        given = [key for key, test in (tests | {"rows": self.rows}).items() if test]
        if not given:
            raise Invalid("give one of expect, unique, references and rows.", "expect")
        if len(given) > 1:
            raise Invalid(f"this check has {given[0]} already. Add another check.", given[1])
        where = scope.condition(self.where)
        if where and where.effects:
            raise Invalid("derive this in a step before, so that it is computed once.", "where")
        check = Check(self.name, Expression("false"), where, {}, None)
        ops: Sequence[Prunable] = [check]
        offence = ""
        if self.expect:
            check, ops = self._each_row(check, scope)
            offence = f"{shorten(self.expect, 80)} is not true"
        elif self.unique:
            check, ops = self._unique(check, scope)
            offence = f"another row has the same {', '.join(self.unique)}"
        elif self.references:
            with at("references"):
                check, ops = self._referring(self.references, check, scope)
            offence = f"{', '.join(self.references.by)} is not in {', '.join(self.sources())}"
        allowed = percentage(self.allow) or scope.number(self.allow, "allow", least=0)
        least, most = self._bounds(scope)
        warns = self.then == "warn"
        rule = Rule(self.name, offence, check.shown, check.traced, allowed, least, most, warns)
        return Link(scope.columns, ops, rule=rule)

    def _bounds(self, scope: Scope) -> tuple[int | None, int | None]:
        if self.rows is None:
            return None, None
        if self.allow:
            raise Invalid("this doesn't go with rows. Widen min or max.", "allow")
        least, most = (
            None if bound is None else scope.number(bound, "rows", key, least=0)
            for key, bound in (("min", self.rows.min), ("max", self.rows.max))
        )
        if least is None and most is None:
            raise Invalid("give min, max or both.", "rows")
        if least is not None and most is not None and least > most:
            raise Invalid("min is above max, so no number of rows would pass.", "rows")
        return least, most

    def _shown(self, scope: Scope, tested: Sequence[str]) -> Schema:
        wanted = scope.keys(self.show, "show") or scope.columns
        return only(scope.columns, frozenset((*wanted, *tested)))

    def _each_row(self, check: Check, scope: Scope) -> tuple[Check, list[Prunable]]:
        test = scope.condition(self.expect, "expect")
        assert test is not None
        shown = self._shown(scope, list(test.uses))
        check = replace(
            check,
            offends=replace(test, sql=f"({test.sql}) IS NOT TRUE"),
            shown=shown,
            order=None if scope.ordered else sort_key(ascending(shown), shown),
            traced=scope.traced,
        )
        if not test.effects:
            return check, [check]
        # The rows that are kept must be those that were counted.
        drawn = Select({_OFFENDS: replace(check.offends, sql=check.condition, uses=check.reads)})
        return check, [drawn, replace(check, offends=Expression.column(_OFFENDS))]

    def _by_key(self, check: Check, scope: Scope, keys: Sequence[str]) -> tuple[Check, Schema]:
        """The check as it is after a shuffle, and the columns that it needs shuffled."""
        shown = self._shown(scope, keys)
        order = sort_key(ascending(dict.fromkeys((*keys, *shown))), shown)
        check = replace(check, offends=Expression.column(_OFFENDS), shown=shown, order=order)
        return check, only(scope.columns, check.reads)

    def _unique(self, check: Check, scope: Scope) -> tuple[Check, list[Prunable]]:
        keys = scope.keys(self.unique, "unique")
        check, copied = self._by_key(check, scope, keys)
        sql = f"count(*) FILTER ({check.where.sql})" if check.where else "count(*)"
        sql += f" OVER (PARTITION BY {', '.join(map(name, keys))}) > 1"
        marking = Select({_OFFENDS: Expression(sql, frozenset(copied))}, clauses=Expression(""))
        ops: list[Op] = [*marking.pruned(check.reads), check]
        return check, [Fork(Shuffle(copied, by_hash(keys)), tuple(ops))]

    def _referring(
        self, references: References, check: Check, scope: Scope
    ) -> tuple[Check, list[Prunable]]:
        assert scope.side is not None
        keys = matched(scope, references.by, references.with_)
        check, copied = self._by_key(check, scope, [key.ours for key in keys])
        ours, theirs = partitionings(keys)
        side = Side(only(scope.side, frozenset(key.theirs for key in keys)), theirs, True)
        found = " AND ".join(key.compared() for key in keys)
        marking = Join(
            "WITH ours AS NOT MATERIALIZED (FROM ",
            ") SELECT *, NOT EXISTS (FROM ",
            f" AS theirs WHERE {found}) AS {_OFFENDS} FROM ours",
            frozenset(copied),
        )
        return check, [Fork(Shuffle(copied, ours, side), (marking, check))]
