from decimal import Decimal

from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Names,
    Number,
    Partitioning,
    Prunable,
    Scope,
    Select,
    Shuffle,
    Step,
    name,
    percentage,
    setting,
)
from engine.steps.lowering.ordering import by_hash

_DIGEST, _DRAW = "__drawn0", "__drawn1"


class Sample(Step):
    """Keeps some rows at random: the same ones in every run, however the work is divided."""

    kind = "sample"
    phase = "shuffle"
    shorthand = "share"
    example = {"share": "1%", "seed": 7}

    share: str | None = setting("text", "Each row's chance of being kept, such as 1%.", None)
    n: Number | None = setting("number", "Or exactly how many rows to keep.", None)
    by: Names = setting(
        "columns", "With share: keep all of a key's rows, or none. That needs no shuffle.", []
    )
    seed: Number = setting("number", "Another seed gives another sample.", 0)

    def bind(self, scope: Scope) -> Link:
        if (self.share is None) == (self.n is None):
            raise Invalid("give either share or n.", "share")
        if self.by and self.n is not None:
            raise Invalid("this goes with share. For n rows of each key, use top.", "by")
        keys = scope.keys(self.by)
        digest = _digest(keys or list(scope.columns), scope.number(self.seed, "seed", least=0))
        if keys:
            return Link(scope.columns, [Select(where=self._lucky(digest))])
        # Equal rows are brought together and numbered, so that each has a chance of its own.
        numbered = f"md5({_DIGEST} || row_number() OVER (PARTITION BY {_DIGEST}))"
        ops: list[Prunable] = [
            Select({_DIGEST: digest}),
            Shuffle(scope.columns | {_DIGEST: "VARCHAR"}, by_hash([_DIGEST])),
            Select({_DRAW: Expression(numbered, frozenset({_DIGEST}))}, clauses=Expression("")),
        ]
        if self.n is None:
            ops.append(Select(where=self._lucky(Expression.column(_DRAW))))
        else:
            limit = f"ORDER BY {_DRAW} LIMIT {scope.number(self.n, 'n', least=0)}"
            first = Select(clauses=Expression(limit, frozenset({_DRAW})))
            shuffle = Shuffle(scope.columns | {_DRAW: "VARCHAR"}, Partitioning(single=True))
            ops += [first, shuffle, first]
        return Link(scope.columns, ops, ordered=False)

    def _lucky(self, draw: Expression) -> Expression:
        percent = percentage(self.share)
        if percent is None:
            raise Invalid("give a share from 0% to 100%, such as 1%.", "share")
        bound = int(Decimal(percent) * 16**12 / 100)
        return Expression(f"'0' || {draw.sql} < '{bound:013x}'", draw.uses)


def _digest(columns: list[str], seed: int) -> Expression:
    """Of the values as text, so a sample outlasts a widened type and a new DuckDB."""
    texts = (f"coalesce('=' || CAST({name(column)} AS VARCHAR), '')" for column in columns)
    return Expression(f"md5(concat_ws(chr(31), {seed}, {', '.join(texts)}))", frozenset(columns))
