"""Splits aggregates in two: what each map task computes, and how a reduce task merges that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import duckdb

from engine.combine import Fold, Function
from engine.errors import Invalid
from engine.frozen import frozen
from engine.parse import is_scanned
from engine.sql import syntax
from engine.sql.connection import binder
from engine.sql.expressions import Calls, Expression, grouped, scalar
from engine.sql.sums import ExactSums
from engine.sql.syntax import Node
from engine.sql.text import literal, name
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
_FOLDS: dict[str, Function] = {
    "count_star": "count", "count": "count", "sum": "sum", "avg": "average", "mean": "average",
    "min": "min", "max": "max",
}  # fmt: skip
#: The average of a smaller type has another state.
_FOLDED_TYPES = {
    "sum": r"\w*INT\w*|DECIMAL.*",
    "average": r"INTEGER|BIGINT|DECIMAL\(([5-9]|1\d),.*",
}


@frozen
class Partial:
    #: An aggregate over the incoming rows. An exported state has no type that SQL can spell.
    start: Expression
    #: An aggregate over the column of partial results.
    merge: Expression
    #: What `merge` gives for a single partial result.
    alone: Expression
    #: The same as `start`, if the compiled combiner can compute it.
    fold: Fold | None = None


@frozen
class Combiner:
    partials: dict[str, Partial]
    #: Each value, over the keys and the merged partial results.
    values: dict[str, Expression]


def combiner(values: Mapping[str, Node], sums: ExactSums, keys: Sequence[str]) -> Combiner | str:
    """The combiner for these values, or the name of the value that rules one out."""
    calls, columns = Calls(), sums.columns
    partials: dict[str, Partial] = {}
    merged = {key: columns[key] for key in keys}
    finished = {}
    for value, node in values.items():
        rest, new = calls.lift(node, _is_combinable)
        try:
            for column, call in new.items():
                whole = grouped(call, columns, keys)
                partial = _partial(column, call, whole, columns)
                partials[column] = replace(partial, fold=_fold(call, sums))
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
        return _merged(whole, f"{_MERGED_BY[function]}({column})", column, column, whole.type)
    (argument,) = syntax.arguments(call)
    # The state must be read as the type that DuckDB cast the argument to. If that is not the
    # argument's own, such as for a tinyint's average, binding fails and there is no combiner.
    type_ = _EXPORTED[function] or scalar(argument, columns).type
    kind = f"{literal(function)}, {literal([type_])}"
    binder().sql(f"SELECT to_aggregate_state(NULL, {kind})")
    state = f"to_aggregate_state({column}, {kind})"
    start = replace(whole, sql=f"{whole.sql} EXPORT_STATE", type="")
    return _merged(
        start, f"finalize(combine_aggr({state}))", f"finalize({state})", column, whole.type
    )


def _fold(call: Node, sums: ExactSums) -> Fold | None:
    function = _FOLDS.get(str(syntax.function_name(call)))
    if function is None:
        return None
    sql, type_ = None, "BOOLEAN"
    for argument in syntax.arguments(call):
        (*table, column) = argument.get("column_names") or [None]
        if column in sums.parts:
            part, value = sums.parts[column]
            return Fold("count" if function == "count" else part, value)
        if column in sums.columns and not table:
            sql, type_ = name(column), sums.columns[column]
        elif call["filter"]:
            return None  # SQL computes it, and so may fail, on the rows that are left out too
        else:
            typed = scalar(argument, sums.columns)
            sql, type_ = typed.sql, typed.type
    if function == "count" and not is_scanned(type_):
        sql = f"CASE WHEN ({sql}) IS NOT NULL THEN true END"
    elif not is_scanned(type_) or not re.fullmatch(_FOLDED_TYPES.get(function, ".*"), type_):
        return None
    if call["filter"]:
        sql = f"CASE WHEN {syntax.render(call['filter'])} THEN {sql or 'true'} END"
    return Fold(function, sql)


def _merged(start: Expression, merge: str, alone: str, column: str, type_: str) -> Partial:
    cast = (Expression(f"CAST({sql} AS {type_})", frozenset({column})) for sql in (merge, alone))
    return Partial(start, next(cast), next(cast))
