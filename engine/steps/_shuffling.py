"""Keys and orders, for the shuffle steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from engine.ops import Columns, Partitioning, Query, uses
from engine.sql.expressions import Term
from engine.sql.text import literal, name, names
from engine.sql.types import FLOATS, Schema, is_nested
from engine.steps._base import Scope

_POSITION = "__position"
#: Types whose stored form sorts differently from their values, as 30 hours does against 1 day.
_COMPARABLE = {
    "INTERVAL": "normalized_interval({})",
    "TIME WITH TIME ZONE": "timetz_byte_comparable({})",
    "BIT": "CAST({} AS VARCHAR)",
}


def by_hash(keys: Sequence[str]) -> Partitioning:
    """`keys` is SQL. Without any, all rows go to one task."""
    return Partitioning(", ".join(keys)) if keys else Partitioning(single=True)


def key_sql(column: str, columns: Schema) -> str:
    """A key's value. Adding zero makes -0.0 into 0.0, or a group would show the sign seen first."""
    type_ = columns[column]
    return f"({name(column)} + 0::{type_})" if type_ in FLOATS else name(column)


def aliased(expressions: Mapping[str, str]) -> str:
    listed = ", ".join(f"{sql} AS {name(column)}" for column, sql in expressions.items())
    return listed or "NULL AS __row"


def listing(columns: Iterable[str]) -> str:
    return names(columns) or "NULL AS __row"


@dataclass(frozen=True)
class Ordering:
    """An order with its ties settled, so that no split size or partition count can change it.

    Rows that arrive in a defined order keep it. Others are compared by their other columns.
    """

    #: The columns that travel, with any that were computed for the order.
    columns: Schema
    #: Computes those. The other queries here start from its rows.
    prepare: Query
    terms: tuple[tuple[str, str], ...]
    stable: bool

    @staticmethod
    def of(
        terms: Sequence[Term], scope: Scope, needed: Iterable[str], keys: Sequence[str] = ()
    ) -> "Ordering":
        columns = scope.only({*needed, *keys})
        selected = {column: name(column) for column in columns}
        reads = frozenset(columns) | uses(term.expression for term in terms)
        plain: list[tuple[str, str]] = []
        for term in terms:
            column = next(iter(term.expression.uses), "")
            if term.expression.sql not in (column, name(column)):
                column = f"__order{len(plain)}"
            selected.setdefault(column, term.expression.sql)
            columns[column] = term.expression.type
            plain.append((column, term.direction))
        prepare = Query(f"SELECT {aliased(selected)} FROM ", "", reads)
        return Ordering(columns, prepare, tuple(plain), scope.ordered)

    @property
    def reads(self) -> Columns:
        return frozenset(self.columns)

    def clause(self, keys: Sequence[str] = (), ties: bool = True) -> str:
        """An ORDER BY clause over `numbered` rows."""
        terms = [name(key) for key in keys] + [f"{name(c)} {way}" for c, way in self.terms]
        if ties and self.stable:
            terms.append(_POSITION)
        elif ties:
            terms += [name(c) for c in self.columns if c not in keys and c not in dict(self.terms)]
        return f"ORDER BY {', '.join(terms)}" if terms else ""

    def query(self, tail: str, select: str | None = None) -> Query:
        """A query in whose `select` and `tail` the `clause` can be used."""
        select = select or listing(self.columns)
        if not self.stable:
            return Query(f"SELECT {select} FROM ", f" {tail}", self.reads)
        numbered = f"SELECT *, row_number() OVER () AS {_POSITION}"
        return Query(f"SELECT {select} FROM ({numbered} FROM ", f") {tail}", self.reads)

    def first(self, count: int, keys: Sequence[str]) -> str:
        """A tail that keeps the first rows of each group."""
        window = f"PARTITION BY {names(keys)} {self.clause()}"
        return f"QUALIFY row_number() OVER ({window}) <= {count}"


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
    return Partitioning(sort_key(terms, columns), by_range=True)


def ascending(keys: Iterable[str]) -> list[tuple[str, str]]:
    return [(key, "ASC NULLS LAST") for key in keys]
