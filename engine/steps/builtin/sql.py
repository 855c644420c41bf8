from collections.abc import Sequence
from dataclasses import replace

from engine.sdk import (
    Invalid,
    Link,
    Names,
    Node,
    Scope,
    Step,
    at,
    queries,
    require_distinct,
    setting,
)
from engine.steps.lowering.selects import Indivisible, Pipeline
from engine.steps.lowering.whole_queries import given_tables, takes_each_row_alone, whole


class SqlStep(Step):
    """Runs a query over the table `rows`. It can name no file, table function or setting."""

    kind = "sql"
    phase = "shuffle"
    shorthand = "query"
    sources_apart = True
    example = "select city, sum(amount) as total from rows group by all"

    query: str = setting("query", "Write a select, such as select * from rows.")
    with_: Names = setting(
        "source",
        "Other inputs and jobs that it reads, by their names; job.output as output.",
        [],
        alias="with",
    )

    def sources(self) -> Sequence[str]:
        return self.with_

    def bind(self, scope: Scope) -> Link:
        tables = ["rows", *(source.rpartition(".")[2].lower() for source in self.with_)]
        if twice := [table for table in tables if tables.count(table) > 1]:
            raise Invalid(f"two tables would be named {twice[0]}. Rename one.", "with")
        with at("query"):
            query = queries.vetted(self.query, tables)
            columns = queries.columns_of(query, given_tables(scope), scope.compiler)
            require_distinct(columns)
            return self._divided(query, scope)

    def _divided(self, query: Node, scope: Scope) -> Link:
        pipeline = Pipeline(scope)
        try:
            pipeline.add(query)
        except (Indivisible, Invalid) as obstacle:
            if takes_each_row_alone(query, scope):
                return replace(whole(query, scope, single=False), division=(True, "runs row-wise"))
            why = obstacle if isinstance(obstacle, Indivisible) else "no step does the same"
            division = (False, f"runs in one task, because {why}")
            return replace(whole(query, scope, single=True), division=division)
        how = ", then ".join(pipeline.divisions) or "row-wise"
        return Link(
            pipeline.scope.columns,
            pipeline.ops,
            ordered=pipeline.scope.ordered,
            combiner=pipeline.combiner,
            division=("in one task" not in pipeline.divisions, f"runs {how}"),
        )
