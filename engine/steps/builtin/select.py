from engine.sdk import Link, Scope, Select, Selection, Step, setting, types_of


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
        expressions = scope.selection(self.columns, "columns")
        return Link(types_of(expressions), [Select(expressions)])
