from collections.abc import Mapping

from engine.errors import at
from engine.ops import Select
from engine.sql.expressions import Expression
from engine.steps.base import Link, Scope, Step, require_distinct, types_of
from engine.steps.settings import Selection, setting


def selected(selection: Mapping[str, str], scope: Scope, setting: str) -> dict[str, Expression]:
    with at(setting):
        require_distinct(selection)
    return {column: scope.scalar(text, setting, column) for column, text in selection.items()}


class SelectStep(Step):
    """Keeps only these columns, which it can also rename or compute."""

    kind = "select"
    shorthand = "columns"
    bare = True
    example = ["day", "status"]

    columns: Selection = setting(
        "selection", "Pick columns, or name expressions over the incoming row.", min_length=1
    )

    def bind(self, scope: Scope) -> Link:
        expressions = selected(self.columns, scope, "columns")
        return Link(types_of(expressions), [Select(expressions)])
