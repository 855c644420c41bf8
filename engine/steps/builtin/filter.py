from engine.sdk import Link, Scope, Select, Sql, Step, setting


class Filter(Step):
    """Keeps the rows for which a condition is true."""

    kind = "filter"
    shorthand = "where"
    example = "status >= 500"

    where: Sql = setting("expression", "Write a condition, such as status >= 500.")

    def bind(self, scope: Scope) -> Link:
        ops = [Select(where=scope.condition(self.where))]
        return Link(scope.columns, ops, keeps=scope.compiler.parse(self.where, scope.columns))
