from typing import Any

from engine.sdk import Link, Scope, setting
from engine.steps.lowering.code import CodeStep, mapping


class Python(CodeStep):
    """Runs your own function on each row, or on each Arrow batch."""

    kind = "python"
    example = {"code": "def mapper(row, ctx):\n    yield row\n"}

    code: str = setting("python", "Define mapper(row, ctx) or batch(table, ctx).")
    columns: dict[str, str] = setting(
        "types", "The columns that the code yields; by default, the incoming ones.", {}
    )
    config: dict[str, Any] = setting("mapping", "Values that the code gets as ctx.config.", {})

    def bind(self, scope: Scope) -> Link:
        return mapping(self, scope, self.code, self.columns, self.config)
