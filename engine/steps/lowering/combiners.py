"""Splits aggregates in two: what each map task computes, and how a reduce task merges that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import duckdb

from engine.errors import Invalid
from engine.sql import syntax
from engine.sql.connection import binder
from engine.sql.expressions import Calls, Expression, grouped, scalar
from engine.sql.syntax import Node
from engine.sql.text import literal
from engine.sql.types import Schema

#: Aggregates whose partial results merge by another aggregate.
_MERGED_BY = {
    "count_star": "sum", "count": "sum", "count_if": "sum", "countif": "sum", "sum": "sum",
    "min": "min", "max": "max", "bool_and": "bool_and", "bool_or": "bool_or",
    "bit_and": "bit_and", "bit_or": "bit_or", "bit_xor": "bit_xor",
}  # fmt: skip
#: Aggregates whose inner state DuckDB can export and merge, with any type that they insist on.
_EXPORTED = dict.fromkeys(("avg", "mean", "approx_count_distinct")) | dict.fromkeys(
    ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"), "DOUBLE"
)


@dataclass(frozen=True)
class Partial:
    #: An aggregate over the incoming rows. An exported state has no type that SQL can spell.
    start: Expression
    #: An aggregate over the column of partial results.
    merge: Expression


@dataclass(frozen=True)
class Combiner:
    partials: dict[str, Partial]
    #: Each value, over the keys and the merged partial results.
    values: dict[str, Expression]


def combiner(values: Mapping[str, Node], columns: Schema, keys: Sequence[str]) -> Combiner | str:
    """The combiner for these values, or the name of the value that rules one out."""
    calls = Calls()
    partials: dict[str, Partial] = {}
    merged = {key: columns[key] for key in keys}
    finished = {}
    for value, node in values.items():
        rest, new = calls.lift(node, _is_combinable)
        try:
            for column, call in new.items():
                whole = grouped(call, columns, keys)
                partials[column] = _partial(column, call, whole, columns)
                merged[column] = whole.type
            # This fails if an aggregate is left, such as a median.
            finished[value] = scalar(rest, merged)
        except (Invalid, duckdb.Error):
            return value
    return Combiner(partials, finished)


def _is_combinable(call: Node) -> bool:
    function, count = syntax.function_name(call), len(syntax.arguments(call))
    if call["distinct"] or call["order_bys"].get("orders") or call["export_state"]:
        return False
    return count <= 1 and (function in _MERGED_BY or function in _EXPORTED)


def _partial(column: str, call: Node, whole: Expression, columns: Schema) -> Partial:
    function = str(syntax.function_name(call))
    if function in _MERGED_BY:
        return _merged(whole, f"{_MERGED_BY[function]}({column})", column, whole.type)
    (argument,) = syntax.arguments(call)
    # The state must be read as the type that DuckDB cast the argument to. If that is not the
    # argument's own, such as for a tinyint's average, binding fails and there is no combiner.
    type_ = _EXPORTED[function] or scalar(argument, columns).type
    kind = f"{literal(function)}, {literal([type_])}"
    binder().sql(f"SELECT to_aggregate_state(NULL, {kind})")
    merged = f"finalize(combine_aggr(to_aggregate_state({column}, {kind})))"
    start = replace(whole, sql=f"{whole.sql} EXPORT_STATE", type="")
    return _merged(start, merged, column, whole.type)


def _merged(start: Expression, merge: str, column: str, type_: str) -> Partial:
    return Partial(start, Expression(f"CAST({merge} AS {type_})", frozenset({column})))
