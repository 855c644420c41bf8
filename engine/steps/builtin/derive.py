from engine.sdk import (
    Expression,
    Link,
    Scope,
    Select,
    Sql,
    Step,
    at,
    lookup,
    require_distinct,
    setting,
)


class Derive(Step):
    """Adds or replaces columns. Each expression can use the ones before it."""

    kind = "derive"
    shorthand = "columns"
    bare = True
    example = {"day": "time::date"}

    columns: dict[str, Sql] = setting(
        "expressions", "Name a column, and give its expression.", min_length=1
    )

    def bind(self, scope: Scope) -> Link:
        columns = dict(scope.columns)
        layers: list[dict[str, Expression]] = [{}]
        for wanted, text in self.columns.items():
            with at("columns", wanted):
                require_distinct([wanted])
                expression = scope.compiler.scalar(text, columns)
            column = lookup(wanted, columns) or wanted
            if column in layers[-1] or not expression.uses.isdisjoint(layers[-1]):
                layers.append({})
            layers[-1][column] = expression
            columns[column] = expression.type
        return Link(columns, [Select(layer) for layer in layers])
