import re

from engine.errors import Invalid, at
from engine.ops import Columns, Exchange, Op, Query, uses
from engine.sql import syntax
from engine.sql.expressions import Expression, function_kinds, lift, scalar, windowed
from engine.sql.syntax import Node
from engine.sql.text import name, names
from engine.steps._base import Link, Scope, Step, require_distinct, types_of
from engine.steps._settings import Names, Sql, setting
from engine.steps._shuffling import Ordering, aliased, by_hash

_FRAME = re.compile(
    r"(rows|range|groups)( (between|and|unbounded|preceding|following|current|row|exclude|group"
    r"|ties|no|others|interval|\d+(\.\d+)?|'[\w ]+'|(year|month|week|day|hour|minute|second)s?))+"
)
#: Functions that must tell equal rows apart, and those that must not.
_BY_POSITION = {"row_number", "lag", "lead", "ntile"}
_BY_RANK = {"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}


class Window(Step):
    """Adds columns that depend on neighbouring rows, such as ranks and running totals."""

    kind = "window"
    phase = "shuffle"
    example = {"by": ["client"], "order": ["time"], "values": {"previous": "lag(time)"}}

    by: Names = setting("columns", "The key. Without one, all rows make one group.", [])
    order: Names = setting("order", "The order within a group.", [])
    values: dict[str, Sql] = setting(
        "expressions", "Name a column, and give an expression such as lag(x).", min_length=1
    )
    frame: str | None = setting(
        "text", "The rows that an aggregate sees, such as rows 6 preceding.", None
    )

    def bind(self, scope: Scope) -> Link:
        keys, terms, frame = scope.keys(self.by), scope.order(self.order), self._frame(scope)
        partition = f"PARTITION BY {names(keys)}" if keys else ""
        listed = ", ".join(f"{term.expression.sql} {term.direction}" for term in terms)
        window = f"{partition} {f'ORDER BY {listed}' if terms else ''} {frame}"
        with at("frame"):
            windowed(syntax.parse("count(*)"), scope.columns, window)
        nodes: dict[str, Node] = {}
        calls: dict[str, Expression] = {}
        values: dict[str, Expression] = {}
        for column, text in self.values.items():
            with at("values", column):
                require_distinct([*scope.columns, *values, column])
                rest = lift(scope.compiler.parse(text, scope.columns), _takes_a_window, nodes)
                calls = {c: windowed(node, scope.columns, window) for c, node in nodes.items()}
                values[column] = scalar(rest, scope.columns | types_of(calls))

        def ops(needed: Columns) -> list[Op]:
            wanted = {column: value for column, value in values.items() if column in needed}
            used = uses(wanted.values())
            made = {column: call for column, call in calls.items() if column in used}
            order = Ordering.of(terms, scope, needed | used | uses(made.values()), keys)
            selected = {column: name(column) for column in order.columns}
            for column, call in made.items():
                function = syntax.function_name(nodes[column])
                if function in _BY_POSITION or (function == "first_value" and not frame):
                    over = order.clause()
                else:
                    ties = frame.startswith("rows") and function not in _BY_RANK
                    over = f"{order.clause(ties=ties)} {frame}"
                selected[column] = f"{call.sql} OVER ({partition} {over})"
            finished = {column: name(column) for column in scope.only(needed)}
            finished |= {column: value.sql for column, value in wanted.items()}
            return [
                order.prepare,
                Exchange(order.columns, by_hash([name(key) for key in keys])),
                order.query("", aliased(selected)),
                Query(f"SELECT {aliased(finished)} FROM ", "", frozenset(selected)),
            ]

        return Link(scope.columns | types_of(values), ops, ordered=False)

    def _frame(self, scope: Scope) -> str:
        frame = " ".join((self.frame or "").split())
        frame = re.sub(r"\$\w+", lambda m: str(scope.number(m[0], "frame", least=0)), frame).lower()
        if frame and not _FRAME.fullmatch(frame):
            raise Invalid(
                "write a frame such as rows 6 preceding, or "
                "range between interval 1 hour preceding and current row.",
                "frame",
            )
        return frame


def _takes_a_window(call: Node) -> bool:
    return function_kinds().get(str(syntax.function_name(call))) in ("aggregate", "window")
