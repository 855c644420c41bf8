"""The last passes: merged branches share their equal leading steps, and the tree becomes SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from engine.ops import Cutting, Op, Select, Shuffle, Tap
from engine.planner.plan import Node, Origin, Passes, Program
from engine.planner.stages import Branch
from engine.sql.expressions import Expression


@dataclass
class _Growing:
    op: Op
    origins: list[Origin]
    children: "list[_Growing]" = field(default_factory=list)


def program(branches: Sequence[Branch], passes: Passes) -> Program:
    roots: list[_Growing] = []
    columns: dict[str, frozenset[str]] = {}
    for branch in branches:
        columns[branch.job.id] = columns.get(branch.job.id, frozenset()) | branch.reads
        siblings = roots
        for op, origin in branch.chain:
            node = _share(op, siblings) if passes.share else None
            if node is None:
                siblings.append(node := _Growing(op, []))
            node.origins.append(origin)
            if not isinstance(op, Tap):
                siblings = node.children
    return Program(columns, tuple(map(_finished, roots)), passes.fuse)


def _share(op: Op, siblings: list[_Growing]) -> _Growing | None:
    """Finds a sibling that does the same, and makes it give this operation's columns too."""
    if not isinstance(op, Select) or op.share is None:
        return None
    for node in siblings:
        if isinstance(node.op, Select) and node.op.share == op.share:
            node.op = replace(
                op,
                columns=_pooled(node.op.columns, op.columns),
                helpers=tuple(map(_pooled, node.op.helpers, op.helpers)),
                cutting=_both(node.op.cutting, op.cutting),
            )
            return node
    return None


def _pooled(
    first: Mapping[str, Expression], second: Mapping[str, Expression]
) -> dict[str, Expression]:
    pooled = dict(first)
    for column, expression in second.items():
        pooled[column] = pooled.get(column, expression).shared_with(expression)
    return pooled


def _both(first: Cutting | None, second: Cutting | None) -> Cutting | None:
    if first is None or second is None:
        return None
    return replace(
        first,
        taken=first.taken | second.taken,
        texts={**first.texts, **second.texts},
        integers={**first.integers, **second.integers},
        simpler={**first.simpler, **second.simpler},
    )


def _finished(node: _Growing) -> Node:
    assert not isinstance(node.op, Shuffle)
    op = node.op.query() if isinstance(node.op, Select) else node.op
    return Node(op, tuple(node.origins), tuple(map(_finished, node.children)))
