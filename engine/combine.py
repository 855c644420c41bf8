"""The Combine and Merge operations: rows become partial results, and those become one for each key.

Each is a Select with a GROUP BY, and that SQL defines its result. It also says what each of its
columns is, so that beside a shuffle the faster kernels in `task/combiner/` can compute them.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from engine.frozen import frozen
from engine.ops import Query, Select, passing
from engine.parse import is_scanned
from engine.sql.expressions import Expression
from engine.sql.types import Schema

#: Of keys and values together, since a batch of them all is in memory at once.
_MOST_COLUMNS = 64
#: `average` is DuckDB's inner state. `billionths` and `rest` are those of `sql/sums.py`.
Function = Literal["count", "sum", "average", "min", "max", "billionths", "rest"]


class Fold(NamedTuple):
    """An aggregate that the kernel knows."""

    function: Function
    #: SQL over the incoming rows, of a type that `is_scanned`; None to count all rows.
    argument: str | None = None


@frozen(kw_only=True)
class CombineQuery(Query):
    keys: tuple[str, ...]
    folds: Mapping[str, Fold]


@frozen(kw_only=True)
class MergeQuery(Query):
    keys: tuple[str, ...]
    #: For each partial result: sum, min or max.
    functions: Mapping[str, str]
    #: The query over rows that a kernel has merged.
    after_groups: Query


@frozen(kw_only=True)
class Combine(Select):
    keys: Schema
    #: For those of the partial results that the kernel can compute.
    folds: Mapping[str, Fold]

    def query(self) -> Query:
        query = super().query()
        if (folds := self._own_folds()) is None:
            return query
        return CombineQuery(**vars(query), keys=tuple(self.keys), folds=folds)

    def _own_folds(self) -> dict[str, Fold] | None:
        partials = [column for column in self.columns if column not in self.keys]
        if (
            self.effects
            or not self.keys
            or len(self.columns) > _MOST_COLUMNS
            or not all(map(_is_equal_by_bytes, self.keys.values()))
            or not all(column in self.folds for column in partials)
        ):
            return None
        return {column: self.folds[column] for column in partials}


@frozen(kw_only=True)
class Merge(Combine):
    """Its `folds` are those that made the partial results."""

    #: Each column, where its group has only one row.
    alone: Mapping[str, Expression]

    def query(self) -> Query:
        query = Select.query(self)
        if (folds := self._own_folds()) is None:
            return query
        functions = {c: f if f in ("min", "max") else "sum" for c, (f, _) in folds.items()}
        after = Select(passing(self.keys) | {c: self.alone[c] for c in folds}).query()
        return MergeQuery(
            **vars(query), keys=tuple(self.keys), functions=functions, after_groups=after
        )


def _is_equal_by_bytes(type_: str) -> bool:
    return type_ == "VARCHAR" or (is_scanned(type_) and type_ != "DOUBLE")
