"""The share pass: merged branches become a tree, in which equal leading steps are computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from engine.ids import JobId
from engine.ops import Columns, Op, Select, Shuffle, Tap
from engine.planner.plan import Node, Origin, Passes, Program, Reason, listed
from engine.planner.stages import Branch


@dataclass
class _Growing:
    op: Op
    origins: list[Origin]
    children: "list[_Growing]" = field(default_factory=list)


def program(branches: Sequence[Branch], passes: Passes) -> Program:
    columns: dict[JobId, Columns] = {}
    for branch in branches:
        columns[branch.job.id] = columns.get(branch.job.id, frozenset()) | branch.reads
    return Program(columns, tree([branch.chain for branch in branches], passes.share), passes.fuse)


def tree(chains: Sequence[Sequence[tuple[Op, Origin]]], sharing: bool = True) -> tuple[Node, ...]:
    roots: list[_Growing] = []
    for chain in chains:
        siblings = roots
        for op, origin in chain:
            node = _share(op, siblings) if sharing else None
            if node is None:
                siblings.append(node := _Growing(op, []))
            node.origins.append(origin)
            if not isinstance(op, Tap):
                siblings = node.children
    return tuple(map(_finished, roots))


def _share(op: Op, siblings: list[_Growing]) -> _Growing | None:
    """Finds a sibling that does the same, and makes it give this operation's columns too."""
    if not isinstance(op, Select) or op.share is None:
        return None
    for node in siblings:
        if isinstance(node.op, Select) and node.op.share == op.share:
            node.op = node.op.merged(op)
            return node
    return None


def _finished(node: _Growing) -> Node:
    assert not isinstance(node.op, Shuffle)
    op = node.op.query() if isinstance(node.op, Select) else node.op
    return Node(op, tuple(node.origins), tuple(map(_finished, node.children)))


def reasons(merged: Program) -> Iterator[Reason]:
    shared: dict[tuple[JobId, ...], dict[str, None]] = {}
    for node in merged.walk():
        jobs = tuple(dict.fromkeys(origin.job for origin in node.origins))
        if len(jobs) > 1 and (kind := node.origins[0].kind):
            shared.setdefault(jobs, {})[kind] = None
    for jobs, kinds in shared.items():
        yield Reason("share", jobs, True, f"{listed(jobs)} share their leading {listed(kinds)}.")
