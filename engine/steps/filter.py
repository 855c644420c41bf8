from engine.ops import Select
from engine.steps._base import Link, Scope, Step, passing
from engine.steps._settings import Sql, setting


class Filter(Step):
    """Keeps the rows for which a condition is true."""

    kind = "filter"
    shorthand = "where"
    example = "status >= 500"

    where: Sql = setting("expression", "Write a condition, such as status >= 500.")

    def bind(self, scope: Scope) -> Link:
        where = scope.condition(self.where)
        return Link(scope.columns, lambda needed: [Select(self.share, passing(needed), where)])
