from engine.ops import Columns, Exchange, Op
from engine.sql.text import name, names
from engine.steps._base import Link, Scope, Step
from engine.steps._settings import Names, setting
from engine.steps._shuffling import Ordering, aliased, by_hash, key_sql


class Distinct(Step):
    """Keeps one row for each key: the first, with all its columns."""

    kind = "distinct"
    phase = "shuffle"
    example = {"by": ["client"]}

    by: Names = setting("columns", "The key; by default, all columns.", [])

    def bind(self, scope: Scope) -> Link:
        keys = scope.keys(self.by) or list(scope.columns)

        def ops(needed: Columns) -> list[Op]:
            order = Ordering.of([], scope, needed, keys)
            once = order.query(order.first(1, keys))
            if needed.issubset(keys):
                values = aliased({key: key_sql(key, scope.columns) for key in keys})
                once = order.query(f"GROUP BY {names(keys)}", values)
            exchange = Exchange(order.columns, by_hash([name(key) for key in keys]))
            return [order.prepare, *[once] * scope.combine, exchange, once]

        return Link(scope.columns, ops, ordered=False)
