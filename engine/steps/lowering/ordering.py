"""Keys and orders, for the shuffle steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from engine.frozen import frozen
from engine.ops import Columns, Partitioning, Prunable, Select, Shuffle
from engine.sql.expressions import Expression, Term
from engine.sql.text import literal, name, names
from engine.sql.types import FLOATS, Schema, is_nested
from engine.steps.base import Scope

_POSITION = "__position"
#: Window functions that must tell equal rows apart, and those that must not.
BY_POSITION = {"row_number", "lag", "lead", "ntile"}
BY_RANK = {"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}
#: Types whose stored form sorts differently from their values, as 30 hours does against 1 day.
_COMPARABLE = {
    "INTERVAL": "normalized_interval({})",
    "TIME WITH TIME ZONE": "timetz_byte_comparable({})",
    "BIT": "CAST({} AS VARCHAR)",
}


def by_hash(keys: Sequence[str]) -> Partitioning:
    """Without any keys, all rows go to one task."""
    return Partitioning(names(keys), uses=frozenset(keys)) if keys else Partitioning(single=True)


def group_keys(keys: Iterable[str], columns: Schema) -> dict[str, Expression]:
    """Adding zero makes -0.0 into 0.0, or a group would show the sign that it saw first."""
    return {
        key: Expression(f"({name(key)} + 0::{columns[key]})", frozenset({key}))
        for key in keys
        if columns[key] in FLOATS
    }


def group_by(keys: Sequence[str]) -> Expression:
    return Expression(f"GROUP BY {names(keys) or '()'}", frozenset(keys))


@frozen
class Ordering:
    """An order with its ties settled, so that neither pruning nor the tasks' sizes can change it.

    Rows that arrive in a defined order keep it. Others are compared by all their other columns,
    from left to right.
    """

    #: The incoming columns, with any that were computed for the order.
    columns: Schema
    #: Computes those. The other queries here start from its rows.
    prepare: Select
    keys: tuple[str, ...]
    terms: tuple[tuple[str, str], ...]
    #: The columns that settle ties, or None where the rows' own order does.
    tiebreakers: Schema | None

    @staticmethod
    def of(terms: Sequence[Term], scope: Scope, keys: Sequence[str] = ()) -> "Ordering":
        computed: dict[str, Expression] = {}
        plain: list[tuple[str, str]] = []
        for term in terms:
            column = next(iter(term.expression.uses), "")
            if term.expression.sql not in (column, name(column)):
                column = f"__order{len(plain)}"
                computed[column] = term.expression
            plain.append((column, term.direction))
        others = {c: t for c, t in scope.columns.items() if c not in (*keys, *dict(plain))}
        columns = scope.columns | {column: e.type for column, e in computed.items()}
        tiebreakers = None if scope.ordered else others
        return Ordering(columns, Select(computed), tuple(keys), tuple(plain), tiebreakers)

    def clause(self, by_keys: bool = False, ties: bool = True) -> Expression:
        """An ORDER BY clause for `select`."""
        terms = [*ascending(self.keys if by_keys else ()), *self.terms]
        terms += ascending([_POSITION] if ties else [])
        listed = ", ".join(f"{name(column)} {direction}" for column, direction in terms)
        return Expression(f"ORDER BY {listed}" if terms else "", frozenset(dict(terms)))

    def over(self, ties: bool = True) -> Expression:
        """A window of each key's rows, without its frame."""
        order = self.clause(ties=ties)
        partition = f"PARTITION BY {names(self.keys)} " if self.keys else ""
        return Expression(partition + order.sql, order.uses.union(self.keys))

    def first(self, count: int) -> Expression:
        """A clause that keeps the first rows of each key."""
        window = self.over()
        return replace(window, sql=f"QUALIFY row_number() OVER ({window.sql}) <= {count}")

    def select(
        self,
        *clauses: Expression,
        columns: Mapping[str, Expression] | None = None,
        helpers: tuple[Mapping[str, Expression], ...] = (),
    ) -> "Ordered":
        joined = Expression(
            " ".join(clause.sql for clause in clauses),
            frozenset().union(*(clause.uses for clause in clauses)),
        )
        select = Select(columns or {}, helpers=helpers, clauses=joined if clauses else None)
        return Ordered(select, self.tiebreakers)


@frozen
class Ordered:
    """A Select that can use an Ordering's clauses, as it gives the rows their positions."""

    select: Select
    tiebreakers: Schema | None

    def pruned(self, needed: Columns) -> list[Select]:
        return [
            replace(select, helpers=(self._position(select.reads), *select.helpers), share=None)
            for select in self.select.pruned(needed)
        ]

    def _position(self, reads: Columns) -> dict[str, Expression]:
        if _POSITION not in reads:
            return {}
        if self.tiebreakers is None:
            return {_POSITION: Expression("row_number() OVER ()")}
        # Rows that agree up to the last column in use look alike, whichever comes first.
        compared = list(self.tiebreakers)
        while compared and compared[-1] not in reads:
            compared.pop()
        key = sort_key(ascending(compared), self.tiebreakers) if compared else "0"
        return {_POSITION: Expression(key, frozenset(compared))}


def sort_key(terms: Iterable[tuple[str, str]], columns: Schema) -> str:
    """SQL for one value that compares, in Python too, as these columns do."""
    keys = (
        f"{_COMPARABLE.get(columns[column], '{}').format(name(column))}, {literal(way)}"
        for column, way in terms
    )
    return f"create_sort_key({', '.join(keys)})"


def by_range(terms: Sequence[tuple[str, str]], columns: Schema) -> Partitioning:
    nested = [columns[column] for column, _ in terms if is_nested(columns[column])]
    if any(awkward in type_ for type_ in nested for awkward in _COMPARABLE):
        return Partitioning(single=True)
    return Partitioning(sort_key(terms, columns), by_range=True, uses=frozenset(dict(terms)))


def ascending(keys: Iterable[str]) -> list[tuple[str, str]]:
    return [(key, "ASC NULLS LAST") for key in keys]


def sorting(terms: Sequence[Term], scope: Scope) -> list[Prunable]:
    order = Ordering.of(terms, scope)
    # Each task's rows are sorted too, so that a range of keys is a range of its file.
    sort = order.select(order.clause())
    return [order.prepare, sort, Shuffle(order.columns, by_range(order.terms, order.columns)), sort]


def first_rows(terms: Sequence[Term], scope: Scope, count: int) -> list[Prunable]:
    order = Ordering.of(terms, scope)
    first = order.select(order.clause(), Expression(f"LIMIT {count}"))
    before = [first] if scope.combine else []
    return [order.prepare, *before, Shuffle(order.columns, Partitioning(single=True)), first]
