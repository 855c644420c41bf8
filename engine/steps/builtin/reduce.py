from dataclasses import replace
from typing import Any

from engine.sdk import Invalid, Link, Names, Scope, Selection, setting
from engine.steps.lowering.code import CodeStep, code_file, code_modules, reducing, source_of


class Reduce(CodeStep):
    """Runs your own function on each group of rows."""

    kind = "reduce"
    phase = "shuffle"
    example = {"code": "def reducer(key, rows, ctx):\n    yield from rows\n"}

    by: Selection = setting("grouping", "The key. Without one, all rows make one group.", {})
    order: Names = setting("order", "The order within a group.", [])
    code: str | None = setting(
        "python", "Define reducer(key, rows, ctx), and a combiner if you like.", None
    )
    file: str | None = code_file()
    columns: dict[str, str] = setting(
        "types", "The columns that the reducer yields; by default, the incoming ones.", {}
    )
    config: dict[str, Any] = setting("mapping", "Values that the code gets as ctx.config.", {})
    modules: dict[str, str] = code_modules()

    def bind(self, scope: Scope) -> Link:
        keyed = scope.keyed(self.by)
        if taken := [key for key, column in keyed.named.items() if key != column]:
            raise Invalid("a column has this name already. Give the key another.", "by", taken[0])
        scope, terms = keyed.scope, keyed.scope.order(self.order)
        source = source_of(self.code, self.file, self.modules)
        link = reducing(self, scope, source, self.columns, self.config, keyed.columns, terms)
        return replace(link, ops=[keyed.prepare, *link.ops], grouping=keyed.grouping())
