import re
from dataclasses import replace

from engine.sdk import (
    ORDER_SENSITIVE,
    Calls,
    ExactSums,
    Expression,
    Invalid,
    Link,
    Names,
    Node,
    Scope,
    Select,
    Selection,
    Shuffle,
    Sql,
    Step,
    at,
    effects_of,
    function_kinds,
    require_distinct,
    scalar,
    setting,
    syntax,
    types_of,
    uses,
    windowed,
)
from engine.steps.lowering.ordering import BY_POSITION, BY_RANK, Ordering, by_hash

_FRAME = re.compile(
    r"(rows|range|groups)( (between|and|unbounded|preceding|following|current|row|exclude|group"
    r"|ties|no|others|interval|\d+(\.\d+)?|'[\w ]+'|(year|month|week|day|hour|minute|second)s?))+"
)


class Window(Step):
    """Adds columns that depend on neighbouring rows, such as ranks and running totals."""

    kind = "window"
    phase = "shuffle"
    example = {"by": ["client"], "order": ["time"], "values": {"previous": "lag(time)"}}

    by: Selection = setting("grouping", "The key. Without one, all rows make one group.", {})
    order: Names = setting("order", "The order within a group.", [])
    values: dict[str, Sql] = setting(
        "expressions", "Name a column, and give an expression such as lag(x).", min_length=1
    )
    frame: str | None = setting(
        "text", "The rows that an aggregate sees, such as rows 6 preceding.", None
    )

    def bind(self, scope: Scope) -> Link:
        keyed = scope.keyed(self.by)
        scope, keys = keyed.scope, keyed.columns
        terms, frame = scope.order(self.order), self._frame(scope)
        order = Ordering.of(terms, scope, keys)
        window = replace(order.over(ties=False), sql=f"{order.over(ties=False).sql} {frame}")
        with at("frame"):
            windowed(syntax.parse("count(*)"), order.columns, window)
        require_distinct([*keyed.visible, *self.values], "values")
        sums, lifted, known = ExactSums(dict(order.columns)), Calls(), dict(scope.columns)
        calls: dict[str, Expression] = {}
        values: dict[str, Expression] = {}
        for column, text in self.values.items():
            with at("values", column):
                node = scope.compiler.parse(text, scope.columns)
                rest, new = lifted.lift(sums.rewrite(node), _takes_a_window)
                for helper, call in new.items():
                    typed = windowed(call, sums.columns, window)
                    calls[helper], known[helper] = _over(call, typed, order, frame), typed.type
                values[column] = replace(scalar(rest, known), effects=effects_of(node))
        ops = (
            keyed.prepare,
            order.prepare,
            Shuffle(order.columns, by_hash(keys)),
            order.select(columns=calls, helpers=sums.helpers),
            Select(values),
        )
        return Link(keyed.visible | types_of(values), ops, ordered=False, grouping=keyed.grouping())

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


def _over(call: Node, typed: Expression, order: Ordering, frame: str) -> Expression:
    """The call with its window, in which ties are settled wherever they could show."""
    function = syntax.function_name(call)
    if function in BY_POSITION or (function == "first_value" and not frame):
        ties, frame = True, ""
    else:
        ties = frame.startswith("rows") and function not in BY_RANK
    sql, window, within = typed.sql, order.over(ties), None
    if not ties and function in ORDER_SENSITIVE and not call["order_bys"].get("orders"):
        # The frame takes tied rows together, so the function must order them itself.
        within = order.clause()
        orders = syntax.parse(f"f(1 {within.sql})")["order_bys"]
        sql = sql if call["distinct"] else syntax.render(call | {"order_bys": orders})
    sql = f"{sql} OVER ({window.sql} {frame})"
    return replace(typed, sql=sql, uses=uses((typed, window, within)))


def _takes_a_window(call: Node) -> bool:
    return function_kinds().get(str(syntax.function_name(call))) in ("aggregate", "window")
