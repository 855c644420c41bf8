from dataclasses import replace
from typing import Any

from engine.code.python.functions import GROUP, Reducer, UserCode, check_types, defined_names
from engine.errors import Invalid
from engine.ops import Code, Prunable, Shuffle
from engine.sql.expressions import Expression
from engine.sql.types import ARROW_INTEGERS
from engine.steps.base import Link, Scope, Step, declared
from engine.steps.lowering.ordering import Ordering, ascending, by_hash, sort_key
from engine.steps.settings import COUNTERS, PURE, Names, setting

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
    counters: list[str] = COUNTERS
    pure: bool = PURE

    def bind(self, scope: Scope) -> Link:
        keys, terms = scope.keys(self.by), scope.order(self.order)
        defined = defined_names(self.code)
        if "reducer" not in defined:
            raise Invalid("define reducer(key, rows, ctx).", "code")
        incoming, columns = scope.columns, declared(self.columns) or scope.columns
        check_types(incoming, columns)
        program = UserCode(self.code, self.config, dict(scope.compiler.params))
        order = Ordering.of(terms, scope, keys)
        # Python's == would take two NaN keys for different groups.
        group = sort_key(ascending(keys), incoming) if keys else "''::BLOB"
        marks = {GROUP: Expression(group, frozenset(keys))}
        grouped = (order.prepare, order.select(order.clause(by_keys=True), columns=marks))
        given = incoming | {GROUP: "BLOB"}

        ops: list[Prunable] = []
        if combining := "combiner" in defined and scope.combine:
            combiner = Reducer(program, incoming, incoming, True, tuple(keys), "combiner")
            if scope.ordered and not terms and keys and all(incoming[k] in _HASHED for k in keys):
                ops = [Code(replace(combiner, is_grouped=False), incoming, incoming, self.pure)]
            else:
                ops = [*grouped, Code(combiner, given, incoming, self.pure)]
        reducer = Reducer(program, incoming, columns, bool(self.columns), tuple(keys), "reducer")
        ops += [
            Shuffle(incoming, by_hash(keys)),
            *grouped,
            Code(reducer, given, columns, self.pure),
        ]
        return Link(
            columns,
            ops,
            ordered=False,
            counters=tuple(("user", name) for name in self.counters),
            combiner=(True, "the code defines a combiner") if combining else None,
        )
