"""The prune pass: a job computes, and reads, only the columns that something uses."""

from collections.abc import Collection, Iterator, Sequence

from engine.ids import Ref
from engine.ops import RECORD, ChannelWrite, Columns, Op, Select, prune
from engine.planner.plan import Origin, Reason
from engine.workflow.model import CheckedJob

Chain = list[tuple[Op, Origin]]


def pruned(
    job: CheckedJob, ends: Sequence[Op], wanted: Collection[Ref], enabled: bool
) -> tuple[Chain, Columns]:
    """The job's operations, and the columns of its source that they read.

    `ends` take the job's final rows, and `wanted` has the channels that other jobs read.
    """
    chain: Chain = [(op, Origin(job.id, 0)) for op in ends]
    needed = frozenset(job.columns if ends else ())
    for step in reversed(job.steps):
        if not enabled:
            needed = frozenset(step.link.columns) | (needed & {RECORD})
        ops, needed = prune(step.link.ops, needed)
        write = step.link.output
        if write and (channel := job.output_channel(write)) in wanted:
            ops.append(ChannelWrite(channel, write.columns, write.where))
        chain[:0] = [(op, Origin(job.id, 0, step.number, step.kind)) for op in ops]
    return chain, needed


def reasons(job: CheckedJob, chain: Chain) -> Iterator[Reason]:
    """Names the steps that are never evaluated. A Select is only if a later operation asks it."""
    evaluated = list(chain)
    while evaluated and isinstance(last := evaluated[-1][0], Select) and not last.effects:
        evaluated.pop()
    kept = {origin.step for _, origin in evaluated}
    for step in job.steps:
        if step.number not in kept:
            text = (
                f"{job.id}, {job.place(step.number).label(step.kind)}, is dropped: nothing uses it."
            )
            yield Reason("prune", (job.id,), True, text)
