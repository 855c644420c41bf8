from typing import Any

from engine.sdk import Link, Scope, setting
from engine.steps.lowering.code import CodeStep, code_file, code_modules, mapping, source_of


class Python(CodeStep):
    """Runs your own function on each row, or on each Arrow batch."""

    kind = "python"
    example = {"code": "def mapper(row, ctx):\n    yield row\n"}

    code: str | None = setting("python", "Define mapper(row, ctx) or batch(table, ctx).", None)
    file: str | None = code_file()
    columns: dict[str, str] = setting(
        "types", "The columns that the code yields; by default, the incoming ones.", {}
    )
    config: dict[str, Any] = setting("mapping", "Values that the code gets as ctx.config.", {})
    modules: dict[str, str] = code_modules()

    def bind(self, scope: Scope) -> Link:
        source = source_of(self.code, self.file, self.modules)
        return mapping(self, scope, source, self.columns, self.config)
