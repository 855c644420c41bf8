from typing import Any

from engine.code.python.functions import Mapper, UserCode, check_types, defined_names
from engine.errors import Invalid
from engine.ops import Code
from engine.steps.base import Link, Scope, Step, declared
from engine.steps.settings import COUNTERS, PURE, setting


class Python(Step):
    """Runs your own function on each row, or on each Arrow batch."""

    kind = "python"
    is_code = True
    example = {"code": "def mapper(row, ctx):\n    yield row\n"}

    code: str = setting("python", "Define mapper(row, ctx) or batch(table, ctx).")
    columns: dict[str, str] = setting(
        "types", "The columns that the code yields; by default, the incoming ones.", {}
    )
    config: dict[str, Any] = setting("mapping", "Values that the code gets as ctx.config.", {})
    counters: list[str] = COUNTERS
    pure: bool = PURE

    def bind(self, scope: Scope) -> Link:
        if not defined_names(self.code) & {"mapper", "batch"}:
            raise Invalid("define mapper(row, ctx) or batch(table, ctx).", "code")
        columns = declared(self.columns) or scope.columns
        check_types(scope.columns, columns)
        program = UserCode(self.code, self.config, dict(scope.compiler.params))
        mapper = Mapper(program, scope.columns, columns, bool(self.columns))
        counters = tuple(("user", name) for name in self.counters)
        return Link(columns, [Code(mapper, scope.columns, columns, self.pure)], counters=counters)
