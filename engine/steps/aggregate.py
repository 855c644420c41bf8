from collections.abc import Mapping, Sequence

from engine.errors import Invalid, at
from engine.ops import Columns, Exchange, Op, Query, uses
from engine.sql.expressions import Expression, grouped
from engine.sql.syntax import free_names
from engine.sql.text import name, names
from engine.steps._base import Link, Scope, Step, require_distinct, types_of
from engine.steps._combining import Combiner, combiner
from engine.steps._settings import Names, Sql, setting
from engine.steps._shuffling import aliased, by_hash, key_sql


class Aggregate(Step):
    """Gives one row for each group, with counts, sums or any other aggregates."""

    kind = "aggregate"
    phase = "shuffle"
    example = {"by": ["status"], "values": {"hits": "count(*)"}}

    by: Names = setting("columns", "The key. Without one, all rows make one group.", [])
    values: dict[str, Sql] = setting(
        "expressions", "Each new column's expression, such as count(*) or sum(a) / sum(b).", {}
    )

    def bind(self, scope: Scope) -> Link:
        keys = scope.keys(self.by)
        if not keys and not self.values:
            raise Invalid("give by, values or both.", "values")
        nodes = {}
        values: dict[str, Expression] = {}
        for column, text in self.values.items():
            with at("values", column):
                require_distinct([*keys, *values, column])
                nodes[column] = scope.compiler.parse(text, scope.columns)
                for earlier in set(free_names(nodes[column])) & (values.keys() - scope.columns):
                    raise Invalid(f"{earlier} is made by this step. Use it in a derive step after.")
                values[column] = grouped(nodes[column], scope.columns, keys)
        combined = combiner(nodes, scope.columns, keys) if scope.combine else None

        def ops(needed: Columns) -> list[Op]:
            wanted = {column: value for column, value in values.items() if column in needed}
            if isinstance(combined, Combiner):
                return _combined(combined, wanted, keys, scope)
            carried = scope.only({*keys, *uses(wanted.values())})
            return [
                Exchange(carried, by_hash([name(key) for key in keys])),
                _grouping(keys, {c: v.sql for c, v in wanted.items()}, frozenset(carried), scope),
            ]

        reason = None
        if isinstance(combined, str):
            reason = (False, f"{combined} needs all the rows of a group")
        elif combined:
            reason = (True, "each task aggregates its own rows first")
        columns = {key: scope.columns[key] for key in keys} | types_of(values)
        return Link(columns, ops, ordered=False, combiner=reason)


def _combined(
    combined: Combiner, wanted: Mapping[str, Expression], keys: Sequence[str], scope: Scope
) -> list[Op]:
    values = {column: combined.values[column] for column in wanted}
    used = uses(values.values())
    partials = {column: p for column, p in combined.partials.items() if column in used}
    starts = {column: partial.start for column, partial in partials.items()}
    carried = scope.only(keys) | types_of(starts)
    reads = uses(starts.values()).union(keys)
    finished = {key: name(key) for key in keys} | {c: v.sql for c, v in values.items()}
    return [
        _grouping(keys, {column: start.sql for column, start in starts.items()}, reads, scope),
        Exchange(carried, by_hash([name(key) for key in keys])),
        _grouping(keys, {c: p.merge for c, p in partials.items()}, frozenset(carried), scope),
        Query(f"SELECT {aliased(finished)} FROM ", "", frozenset(carried)),
    ]


def _grouping(
    keys: Sequence[str], values: Mapping[str, str], reads: Columns, scope: Scope
) -> Query:
    selected = {key: key_sql(key, scope.columns) for key in keys} | dict(values)
    return Query(f"SELECT {aliased(selected)} FROM ", f" GROUP BY {names(keys) or '()'}", reads)
