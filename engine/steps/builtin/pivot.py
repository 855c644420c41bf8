from dataclasses import replace
from typing import Any

from engine.sdk import (
    CELLS,
    Expression,
    Invalid,
    Link,
    Scope,
    Select,
    Selection,
    Spread,
    Sql,
    Step,
    at,
    is_nested,
    limits,
    literal,
    of_no_rows,
    once,
    require_distinct,
    scalar,
    setting,
    syntax,
    types_of,
)
from engine.steps.lowering.aggregation import aggregation
from engine.steps.lowering.ordering import by_hash, group_by

_ACROSS, _CELL = "__group", "__cell"


class Pivot(Step):
    """Gives a row for each key, and a column for each value of `across`."""

    kind = "pivot"
    phase = "shuffle"
    example = {"by": ["account"], "across": "month", "value": "sum(amount)"}

    by: Selection = setting("grouping", "The rows' key: columns, or named expressions.", {})
    across: Sql = setting(
        "expression", "Give the column or expression whose values become columns."
    )
    value: Sql = setting("expression", "Give each cell's aggregate, such as sum(amount).")
    columns: list[Any] = setting(
        "values",
        "The values to make columns of. If only sort, top and output follow, they can be left "
        "to be found in the data.",
        [],
        max_length=limits.PIVOT_COLUMNS,
    )
    others: str | None = setting(
        "text",
        "A column for all the values that aren't listed. Without it, one fails the job.",
        None,
    )

    def bind(self, scope: Scope) -> Link:
        keyed = scope.keyed(self.by)
        scope, keys = keyed.scope, keyed.columns
        across = scope.scalar(self.across, "across")
        if is_nested(across.type):
            raise Invalid("this has parts, so it can't name a column. Cast it to text.", "across")
        if self.others and not self.columns:
            raise Invalid("list the values that have columns of their own.", "columns")
        with at("columns"):
            titles = [*map(_title, self.columns), *filter(None, [self.others])]
            require_distinct([*keyed.named, *titles])
            group = self._numbered(across, scope) if titles else across
        with at("value"):
            value = scope.compiler.parse(self.value, scope.columns)
        inner = replace(scope, columns=scope.columns | {_ACROSS: group.type})
        try:
            # All the cells of a row end in one task, so putting them together needs no shuffle.
            cells = aggregation(inner, [*keys, _ACROSS], {_CELL: value}, partitioning=by_hash(keys))
        except Invalid as error:
            raise Invalid(error.message, "value") from None
        empty = of_no_rows(value, scope.columns, cells.columns[_CELL])
        made = _listed(titles, empty) if titles else _found(empty)
        naming = {
            key: Expression.column(column, inner.columns[column])
            for key, column in keyed.named.items()
        }
        rows = Select(
            {f"__call{n}": e for n, e in enumerate(made.values())}, clauses=group_by(keys)
        )
        named = {
            c: Expression.column(f"__call{n}", e.type) for n, (c, e) in enumerate(made.items())
        }
        combiner = cells.combiner and (cells.combiner[0], cells.combiner[1].replace(_CELL, "value"))
        return Link(
            types_of(naming | named),
            [keyed.prepare, Select({_ACROSS: group}), *cells.ops, rows, Select(naming | named)],
            ordered=False,
            combiner=combiner,
            grouping=keyed.grouping(),
            spread=None if titles else Spread(across.type, empty),
        )

    def _numbered(self, across: Expression, scope: Scope) -> Expression:
        """The number of a row's column, from 0."""
        node = syntax.parse(across.sql)
        tests: list[str] = []
        for value in self.columns:
            constant = scope.compiler.constant(
                None if value is None else _title(value), across.type
            )
            tests.append(f"WHEN $x IS NOT DISTINCT FROM {constant} THEN {len(tests)}")
        before = literal(f'{self.across} is "')
        after = literal('", which is not in columns. List it, or name a column for such in others.')
        refusal = f"error({before} || coalesce(CAST($x AS VARCHAR), 'null') || {after})"
        otherwise = len(tests) if self.others else refusal
        case = once(f"CASE {' '.join(tests)} ELSE {otherwise} END", node)
        # It is a key, so it is evaluated for every row in any case.
        return replace(scalar(case, scope.columns), effects=across.effects)


def _title(value: object) -> str:
    if isinstance(value, list | dict):
        raise Invalid("list plain values, such as [jan, feb].")
    return "null" if value is None else str(value).lower() if type(value) is bool else str(value)


def _listed(titles: list[str], empty: Expression) -> dict[str, Expression]:
    made = {}
    for number, title in enumerate(titles):
        own = f"FILTER ({_ACROSS} = {number})"
        sql = f"CASE WHEN count(*) {own} > 0 THEN first({_CELL}) {own} ELSE {empty.sql} END"
        made[title] = Expression(sql, frozenset({_ACROSS, _CELL}), empty.type)
    return made


def _found(empty: Expression) -> dict[str, Expression]:
    entry = f"(coalesce('=' || CAST({_ACROSS} AS VARCHAR), ''), {_CELL})"
    type_ = f"MAP(VARCHAR, {empty.type})"
    return {
        CELLS: Expression(f"map_from_entries(list({entry}))", frozenset({_ACROSS, _CELL}), type_)
    }
