from dataclasses import replace
from typing import Any

from engine.errors import Invalid
from engine.ops import Code, Columns, Exchange, Op
from engine.sql.text import name, names
from engine.sql.types import ARROW_INTEGERS
from engine.steps._base import Link, Scope, Step, declared
from engine.steps._programs import GROUP, Program, Reducer, check_types, defined_names
from engine.steps._settings import Names, setting
from engine.steps._shuffling import Ordering, ascending, by_hash, sort_key

#: Types of keys that Arrow can group by.
_HASHED = {*ARROW_INTEGERS, "VARCHAR", "BLOB", "BOOLEAN", "DATE", "TIMESTAMP"}


class Reduce(Step):
    """Runs your own function on each group of rows."""

    kind = "reduce"
    phase = "shuffle"
    is_code = True
    example = {"code": "def reducer(key, rows, ctx):\n    yield from rows\n"}

    by: Names = setting("columns", "The key. Without one, all rows make one group.", [])
    order: Names = setting("order", "The order within a group.", [])
    code: str = setting("python", "Define reducer(key, rows, ctx), and a combiner if you like.")
    columns: dict[str, str] = setting(
        "types", "The columns that the reducer yields; by default, the incoming ones.", {}
    )
    config: dict[str, Any] = setting("mapping", "Values that the code gets as ctx.config.", {})

    def bind(self, scope: Scope) -> Link:
        keys, terms = scope.keys(self.by), scope.order(self.order)
        defined = defined_names(self.code)
        if "reducer" not in defined:
            raise Invalid("define reducer(key, rows, ctx).", "code")
        incoming, columns = scope.columns, declared(self.columns) or scope.columns
        check_types(incoming, columns)
        program = Program(self.code, self.config, dict(scope.compiler.params))
        combining = "combiner" in defined and scope.combine

        def ops(needed: Columns) -> list[Op]:
            order = Ordering.of(terms, scope, incoming, keys)
            # Python's == would take two NaN keys for different groups.
            group = sort_key(ascending(keys), incoming) if keys else "''::BLOB"
            grouped = order.query(order.clause(keys), f"{names(incoming)}, {group} AS {GROUP}")
            given = incoming | {GROUP: "BLOB"}
            combiner = Reducer(program, incoming, incoming, True, tuple(keys), "combiner")
            reducer = Reducer(
                program, incoming, columns, bool(self.columns), tuple(keys), "reducer"
            )
            combine: list[Op] = [order.prepare, grouped, Code(combiner, given, incoming)]
            if order.stable and not terms and keys and all(incoming[k] in _HASHED for k in keys):
                combine = [Code(replace(combiner, is_grouped=False), incoming, incoming)]
            return [
                *(combine if combining else ()),
                Exchange(incoming, by_hash([name(key) for key in keys])),
                order.prepare,
                grouped,
                Code(reducer, given, columns),
            ]

        reason = (True, "the code defines a combiner") if combining else None
        return Link(columns, ops, ordered=False, combiner=reason)
