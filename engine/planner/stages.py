"""The stages pass: a job's chain is divided at its shuffles into branches.

A *branch* is a stretch of one job that runs within one task. A shuffle requires its rows in some
partitioning. Where they are stored that way already, the next branch reads them where they lie;
otherwise the branch before ends by writing them so.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from engine.frozen import frozen
from engine.ids import Channel, InputId, JobId, Ref
from engine.ops import (
    RECORD,
    ChannelWrite,
    Columns,
    Fork,
    Op,
    Partitioning,
    Select,
    Shuffle,
    Write,
    cast_columns,
)
from engine.planner import prune
from engine.planner.plan import ChannelRead, Origin, Passes, Reason, Scan, ShuffleRead
from engine.planner.prune import Chain
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.sql.types import Schema
from engine.workflow.model import CheckedJob, CheckedLoop, UnionByName

#: A shuffle's partitions, for an input of up to so many bytes. Small ones are put together at run
#: time. The count seldom changes as an input grows, since that makes earlier results useless.
_HASHED = ((8 << 20, 1), (math.inf, 256))
_RANGES = ((8 << 20, 1), (2 << 30, 32), (math.inf, 256))


@dataclass(eq=False)
class Branch:
    job: CheckedJob
    source: Scan | ChannelRead | ShuffleRead
    chain: Chain
    reads: Columns
    #: The inputs and other jobs' channels that it reads.
    refs: tuple[Ref, ...] = ()
    #: The job's branches, or its loop, that write what this one reads.
    after: "list[Branch | Loop]" = field(default_factory=list)
    #: Its rows are those of the job's `from`, and so count as the job's input records.
    is_input: bool = False


@dataclass(eq=False)
class Loop:
    job: CheckedJob
    after: list[Branch]
    body: "list[Branch | Loop]"


@frozen
class Brancher:
    #: The channels that some job reads.
    wanted: Collection[Ref]
    #: A guess at the bytes that each job reads.
    sizes: Mapping[JobId, int]
    passes: Passes
    reasons: list[Reason]
    #: A loop's channels whose rows have no order. Each takes the partitioning that its first
    #: reader requires, since they are written anew in every round.
    _free: dict[Channel, Partitioning | None] = field(default_factory=dict)

    def branches(self, job: CheckedJob, within: CheckedLoop | None = None) -> list[Branch | Loop]:
        chain, needed = prune.pruned(job, self._ends(job, within), self.wanted, self.passes.prune)
        self.reasons.extend(prune.reasons(job, chain))
        stretch, rest = _until_shuffle(chain)
        parts: list[Branch | Loop] = []
        if job.loop:
            loop = self._loop(job, job.loop)
            result = ChannelRead(Channel(job.id, "result"), job.loop.columns)
            parts += [*loop.after, loop]
            branches = [Branch(job, result, stretch, needed, after=[loop])]
        else:
            branches = _for_each_source(job, job.source, stretch, needed)
        labels = _Labels()
        while rest:
            (shuffle, origin), (stretch, rest) = rest[0], _until_shuffle(rest[1:])
            assert isinstance(shuffle, Shuffle)
            if job.reducers:
                stretch = [(_keeping_empty_parts(op), origin) for op, origin in stretch]
            writers, reader = self._shuffle(
                job, shuffle, origin, labels.next(origin), branches, stretch
            )
            parts += writers
            branches = [reader]
        parts += branches
        return parts + self._forked(job, [p for p in parts if isinstance(p, Branch)], labels)

    def _forked(self, job: CheckedJob, branches: list[Branch], labels: "_Labels") -> list[Branch]:
        """Makes each Fork a write to a shuffle, and gives the branches that this adds."""
        forks: dict[int | None, list[Branch]] = {}
        for branch in branches:
            for op, origin in branch.chain:
                if isinstance(op, Fork):
                    forks.setdefault(origin.step, []).append(branch)
        added: list[Branch] = []
        for step, holders in forks.items():
            tails = []
            for holder in holders:
                at = next(
                    i
                    for i, (op, o) in enumerate(holder.chain)
                    if isinstance(op, Fork) and o.step == step
                )
                holder.chain, ((fork, origin), *tail) = holder.chain[:at], holder.chain[at:]
                tails.append(tail)
            assert isinstance(fork, Fork)
            origin = replace(origin, branch=0)
            own: Chain = [(op, origin) for op in fork.ops]
            writers, reader = self._shuffle(
                job, fork.shuffle, origin, labels.next(origin), holders, own, forks=True
            )
            for holder, tail in zip(holders, tails, strict=True):
                holder.chain += tail
            added += [*(writer for writer in writers if writer not in holders), reader]
        return added

    def _ends(self, job: CheckedJob, within: CheckedLoop | None) -> list[Op]:
        """The taps that take the rows which leave the job's last step."""
        ends: list[Op] = []
        is_next = within is not None and within.next is job
        if job.keep:
            ends.append(Write(job.name, "csv", _typed(job.columns)))
        if within and is_next and within.rounds_output:
            columns = cast_columns(within.columns, job.columns)
            ends.append(Write(within.rounds_output, "csv", columns))
        if is_next or job.rows in self.wanted:
            ends.append(ChannelWrite(job.rows, _typed(job.columns)))
        return ends

    def _loop(self, job: CheckedJob, loop: CheckedLoop) -> Loop:
        previous, seed = Channel(job.id, "previous"), Channel(job.id, "seed")
        self._free.update({j.rows: None for j in loop.jobs if not j.ordered and j is not loop.next})
        if not loop.next.ordered and loop.next.columns == loop.columns:
            self._free[previous] = None
        write = ChannelWrite(seed, _typed(loop.columns))
        source = replace(job.source, columns=loop.columns)
        seeds = _for_each_source(job, source, [(write, Origin(job.id, 0))], write.reads)
        body = [part for inner in loop.jobs for part in self.branches(inner, loop)]
        chosen = self._free | dict.fromkeys((seed, loop.next.rows), self._free.get(previous))
        for branch in (part for part in (*seeds, *body) if isinstance(part, Branch)):
            for index, (op, origin) in enumerate(branch.chain):
                if isinstance(op, ChannelWrite) and (partitioning := chosen.get(op.channel)):
                    branch.chain[index] = replace(op, partitioning=partitioning), origin
        return Loop(job, seeds, body)

    def _shuffle(
        self,
        job: CheckedJob,
        shuffle: Shuffle,
        origin: Origin,
        label: str,
        before: list[Branch],
        rest: Chain,
        forks: bool = False,
    ) -> tuple[list[Branch], Branch]:
        """The branches that write the shuffle's rows, and the one that reads them."""
        assert origin.step is not None
        count = 1 if shuffle.partitioning.single else job.reducers or self._partitions(job, shuffle)
        writers: list[Branch] = []
        skipped: list[Branch] = []

        def require(
            branches: list[Branch], channel: Channel, columns: Schema, how: Partitioning
        ) -> ChannelRead:
            how = replace(how, count=count if how.key else 1)
            first, *others = branches
            is_copy = isinstance(first.source, ChannelRead) and not first.chain and not others
            is_copy = is_copy and not (forks and branches is before)
            if is_copy and isinstance(first.source, ChannelRead) and self._has(first.source, how):
                skipped.append(first)
                return replace(first.source, columns=columns)
            for number, branch in enumerate(branches):
                write = ChannelWrite(channel, _typed(columns), partitioning=how)
                branch.chain.append((write, replace(origin, branch=number)))
            writers.extend(branches)
            return ChannelRead(channel, columns)

        ours = Channel(job.id, "shuffle", label)
        source = ShuffleRead(
            require(before, ours, shuffle.columns, shuffle.partitioning),
            replace(shuffle.partitioning, count=count),
            origin.step,
            exact=bool(job.reducers),
        )
        if side := shuffle.side:
            union = job.steps[origin.step - 1].side
            assert union is not None
            theirs = _for_each_source(job, union, [], frozenset(side.columns), origin)
            source = replace(
                source,
                side=require(theirs, replace(ours, kind="side"), side.columns, side.partitioning),
                broadcast=side.may_broadcast and self.passes.broadcast and not job.reducers,
            )
        refs = tuple(ref for branch in skipped for ref in branch.refs)
        after = [*writers, *(earlier for branch in skipped for earlier in branch.after)]
        is_input = any(branch.is_input for branch in skipped)
        return writers, Branch(job, source, rest, shuffle.reads, refs, after, is_input)

    def _has(self, stored: ChannelRead, required: Partitioning) -> bool:
        """Whether a channel's rows are, or can be, written in the required partitions."""
        if not self.passes.forward or required.by_range:
            return False
        if required.count == 1:
            return True
        if self._free.get(stored.channel, required) is None:
            self._free[stored.channel] = required
        return self._free.get(stored.channel) == required

    def _partitions(self, job: CheckedJob, shuffle: Shuffle) -> int:
        size = self.sizes[job.id.loop or job.id]
        counts = _RANGES if shuffle.partitioning.by_range else _HASHED
        return next(count for up_to, count in counts if size <= up_to)


class _Labels:
    """Tells apart the shuffles of one job."""

    def __init__(self) -> None:
        self._given: Counter[int | None] = Counter()

    def next(self, origin: Origin) -> str:
        self._given[origin.step] += 1
        return f"{origin.step}.{self._given[origin.step]}"


def _until_shuffle(chain: Chain) -> tuple[Chain, Chain]:
    at = next((i for i, (op, _) in enumerate(chain) if isinstance(op, Shuffle)), len(chain))
    return chain[:at], chain[at:]


def _for_each_source(
    job: CheckedJob, union: UnionByName, chain: Chain, needed: Columns, join: Origin | None = None
) -> list[Branch]:
    """A branch for each source, which first gives its rows the union's columns."""
    branches = []
    for number, (ref, columns) in enumerate(union.parts):
        own = [(op, replace(origin, branch=number)) for op, origin in chain]
        wanted = {column: type_ for column, type_ in union.columns.items() if column in needed}
        adapted = union.adapted(number, wanted)
        if RECORD in needed:
            traced = isinstance(ref, InputId)
            adapted[RECORD] = Expression.column(RECORD) if traced else Expression("NULL::BIGINT")
        adapter = Select(adapted, share=None if union.apart else f"union {union.columns}")
        if any(e.sql != name(column) for column, e in adapted.items()):
            own.insert(0, (adapter, replace(join or Origin(job.id, 0), branch=number)))
        source = Scan(ref.name) if isinstance(ref, InputId) else ChannelRead(ref, columns)
        branches.append(Branch(job, source, own, adapter.reads, (ref,), is_input=join is None))
    return branches


def _typed(columns: Schema) -> dict[str, Expression]:
    return {column: Expression.column(column, type_) for column, type_ in columns.items()}


def _keeping_empty_parts(op: Op) -> Op:
    return replace(op, keep_empty_parts=True) if isinstance(op, Write) else op
