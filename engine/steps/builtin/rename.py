from engine.sdk import (
    Expression,
    Link,
    Scope,
    Select,
    Step,
    at,
    require_distinct,
    setting,
    types_of,
)


class Rename(Step):
    """Gives columns new names. They keep their places."""

    kind = "rename"
    shorthand = "columns"
    bare = True
    example = {"ts": "time"}

    columns: dict[str, str] = setting(
        "renames", "Pick a column, and give its new name.", min_length=1
    )

    def bind(self, scope: Scope) -> Link:
        new = dict(
            zip(scope.keys(list(self.columns), "columns"), self.columns.values(), strict=True)
        )
        with at("columns"):
            require_distinct(new.get(column, column) for column in scope.columns)
        columns = {new.get(c, c): Expression.column(c, t) for c, t in scope.columns.items()}
        return Link(types_of(columns), [Select(columns)])
