"""What DuckDB's functions do besides computing a value from their arguments.

Asking `duckdb_functions()` would add 30 ms to every run, so the answers are written out here.
A test derives them from that catalog, macros expanded, and fails if they differ.
"""

import functools

from engine.sql.connection import binder

#: May give another value at each call.
VOLATILE = frozenset((
    "random", "uuid", "gen_random_uuid", "uuidv4", "uuidv7", "current_connection_id",
    "current_query", "current_query_id", "current_transaction_id", "currval", "nextval", "setval",
    "setseed", "sleep_ms", "pg_sleep", "stats", "vector_type", "write_log",
))  # fmt: skip
#: Exist to fail the job.
RAISING = frozenset(("error", "assert_true"))
#: Read settings or the catalog, or bind SQL that is given as text.
INTROSPECTING = frozenset((
    "current_setting", "getvariable", "json_serialize_plan", "pg_get_viewdef",
    "pg_get_constraintdef", "format_type", "get_block_size",
))  # fmt: skip
#: Ways to read the clock, and the type that each gives.
CLOCKS = {
    "now": "TIMESTAMPTZ",
    "current_timestamp": "TIMESTAMPTZ",
    "get_current_timestamp": "TIMESTAMPTZ",
    "transaction_timestamp": "TIMESTAMPTZ",
    "pg_conf_load_time": "TIMESTAMPTZ",
    "pg_postmaster_start_time": "TIMESTAMPTZ",
    "localtimestamp": "TIMESTAMP",
    "current_localtimestamp": "TIMESTAMP",
    "current_date": "DATE",
    "today": "DATE",
    "current_time": "TIMETZ",
    "get_current_time": "TIMETZ",
    "localtime": "TIME",
    "current_localtime": "TIME",
}
#: Calls that hide a clock or a sum, by name and number of arguments, and what each stands for.
EXPANSIONS = {
    ("ago", 1): "now() - CAST($a AS INTERVAL)",
    ("age", 1): "age(CAST(today() AS TIMESTAMP), $a)",
    **dict.fromkeys(
        (("weighted_avg", 2), ("wavg", 2)),
        "sum($a * $b) / sum(CASE WHEN $a IS NOT NULL THEN $b ELSE 0 END)",
    ),
    ("list_sum", 1): "list_aggregate($a, 'sum')",
    ("list_avg", 1): "list_aggregate($a, 'avg')",
}
#: Aggregates and window functions whose value depends on the order of rows that tie.
ORDER_SENSITIVE = frozenset((
    "first", "last", "any_value", "arbitrary", "list", "array_agg", "string_agg", "group_concat",
    "listagg", "arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by", "arg_max_null",
    "arg_min_null", "mode", "first_value", "last_value", "nth_value", "json_group_array",
    "json_group_object",
))  # fmt: skip
#: Macros that stand for an aggregate.
AGGREGATING_MACROS = frozenset((
    "geomean", "geometric_mean", "wavg", "weighted_avg", "json_group_array", "json_group_object",
    "json_group_structure",
))  # fmt: skip
#: Can make a value far larger than their arguments.
GROWING = frozenset((
    "repeat", "lpad", "rpad", "range", "generate_series", "list_resize", "array_resize", "printf",
    "format", "bar", "bitstring", "replace", "regexp_replace", "equi_width_bins",
    "array_to_string", "list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate",
))  # fmt: skip


@functools.cache
def function_kinds() -> dict[str, str]:
    """Each function's kind: scalar, aggregate, window or macro."""
    query = """
        SELECT function_name, min(function_type) FROM duckdb_functions()
        WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro') GROUP BY 1 ORDER BY 1
    """
    return dict(binder().execute(query).fetchall())
