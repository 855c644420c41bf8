"""The Combine operation: a task's rows become partial results, by SQL or by a faster kernel.

A Combine is a Select with a GROUP BY, and that SQL defines its result. It also says what each of
its columns is, so that where they go straight to a shuffle, `task/combiner/` can compute them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engine.ops import Query, Select
from engine.parse import is_scanned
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


@dataclass(frozen=True, kw_only=True)
class CombineQuery(Query):
    keys: tuple[str, ...]
    folds: Mapping[str, Fold]


@dataclass(frozen=True, kw_only=True)
class Combine(Select):
    keys: Schema
    #: For those of the partial results that the kernel can compute.
    folds: Mapping[str, Fold]

    def query(self) -> Query:
        query = super().query()
        partials = [column for column in self.columns if column not in self.keys]
        if (
            self.effects
            or not self.keys
            or len(self.columns) > _MOST_COLUMNS
            or not all(map(_is_equal_by_bytes, self.keys.values()))
            or not all(column in self.folds for column in partials)
        ):
            return query
        folds = {column: self.folds[column] for column in partials}
        return CombineQuery(**vars(query), keys=tuple(self.keys), folds=folds)


def _is_equal_by_bytes(type_: str) -> bool:
    return type_ == "VARCHAR" or (is_scanned(type_) and type_ != "DOUBLE")
