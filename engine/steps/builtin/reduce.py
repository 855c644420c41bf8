from typing import Any

from engine.sdk import Link, Names, Scope, setting
from engine.steps.lowering.code import CodeStep, reducing


class Reduce(CodeStep):
    """Runs your own function on each group of rows."""

    kind = "reduce"
    phase = "shuffle"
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
        return reducing(self, scope, self.code, self.columns, self.config, keys, terms)
