from dataclasses import dataclass

from engine.sdk import (
    Columns,
    Link,
    Prunable,
    Scope,
    Select,
    Selection,
    Shuffle,
    Step,
    setting,
)
from engine.steps.lowering.ordering import Ordering, by_hash, group_by, group_keys


@dataclass(frozen=True)
class _FirstOfEachKey:
    order: Ordering

    def pruned(self, needed: Columns) -> list[Select]:
        order, keys = self.order, group_keys(self.order.keys, self.order.columns)
        if needed.issubset(order.keys):  # grouping is faster than numbering
            return Select(keys, clauses=group_by(order.keys)).pruned(needed)
        return order.select(order.first(1), columns=keys).pruned(needed)


class Distinct(Step):
    """Keeps one row for each key: the first, with all its columns."""

    kind = "distinct"
    phase = "shuffle"
    example = {"by": ["client"]}

    by: Selection = setting("grouping", "The key; by default, all columns.", {})

    def bind(self, scope: Scope) -> Link:
        keyed = scope.keyed(self.by)
        scope, keys = keyed.scope, keyed.columns or list(scope.columns)
        first = _FirstOfEachKey(Ordering.of([], scope, keys))
        combiner = [first] if scope.combine else []
        ops: list[Prunable] = [*combiner, Shuffle(scope.columns, by_hash(keys)), first]
        grouping = (keyed if self.by else scope.keyed({key: key for key in keys})).grouping()
        return Link(keyed.visible, [keyed.prepare, *ops], ordered=False, grouping=grouping)
