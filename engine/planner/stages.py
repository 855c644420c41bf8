"""The first pass: each job's chain is pruned to the columns in use, and cut at its shuffles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from engine.ops import RECORD, ChannelWrite, Columns, Op, Partitioning, Select, Shuffle, Write
from engine.planner import prune
from engine.planner.plan import ChannelRead, Origin, Passes, Reason, Scan, ShuffleRead
from engine.planner.prune import Chain
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.sql.types import Schema, lookup
from engine.workflow.model import CheckedJob, Ref, UnionByName

#: A shuffle has a partition for each so many bytes of input, up to so many partitions: small ones
#: until there are enough for every core. Those that prove too small are put together at run time.
_PARTITIONS = ((4 << 20, 24), (32 << 20, 256))
#: A few partitions are rounded up to one of these, which tasks can share evenly.
_DIVISIBLE = (1, 2, 4, 12, 24)


@dataclass(eq=False)
class Branch:
    """A stretch of one job's chain that runs in one task."""

    job: CheckedJob
    source: Scan | ChannelRead | ShuffleRead
    chain: Chain
    reads: Columns
    #: What it reads, unless that is the job's own rows.
    ref: Ref | None = None
    #: The job's branches, or its loop, that write what this one reads.
    after: "list[Branch | LoopStart]" = field(default_factory=list)
    is_side: bool = False


@dataclass(eq=False)
class LoopStart:
    job: CheckedJob
    after: list[Branch]


@dataclass(frozen=True)
class Cutter:
    #: The channels that some job reads.
    wanted: Collection[str]
    #: A guess at the size of each input and job.
    sizes: Mapping[str, int]
    passes: Passes
    #: For the `next` job of a loop that keeps its rounds: that output, and its columns.
    rounds: Mapping[str, tuple[str, Schema]]

    def cut(self, job: CheckedJob, reasons: list[Reason]) -> list[Branch | LoopStart]:
        chain, needed = prune.pruned(job, self._ends(job), self.wanted, self.passes.prune)
        reasons += prune.reasons(job, chain)
        parts: list[Branch | LoopStart] = []
        stretch, rest = _until_exchange(chain)
        if job.loop:
            seed = ChannelWrite(f"{job.id}#seed", _typed(job.source.columns))
            seeds = _stacked(job, job.source, [(seed, Origin(job.id, 0))], seed.reads)
            start = LoopStart(job, seeds)
            result = ChannelRead(f"{job.id}#result", job.loop.columns)
            parts += [*seeds, start]
            branches = [Branch(job, result, stretch, needed, after=[start])]
        else:
            branches = _stacked(job, job.source, stretch, needed)
        while rest:
            parts += branches
            (shuffle, origin), (stretch, rest) = rest[0], _until_exchange(rest[1:])
            assert isinstance(shuffle, Shuffle)
            sides, shuffled = self._shuffle(job, shuffle, origin, branches)
            parts += sides
            if job.reducers:
                stretch = [(_keeping_empty_parts(op), origin) for op, origin in stretch]
            branches = [Branch(job, shuffled, stretch, shuffle.reads, after=[*branches, *sides])]
        return parts + branches

    def _ends(self, job: CheckedJob) -> list[Op]:
        """The taps that take the rows which leave the job's last step."""
        ends: list[Op] = []
        if job.keep:
            ends.append(Write(job.name, "csv", _typed(job.columns)))
        if job.id in self.rounds:
            output, columns = self.rounds[job.id]
            ends.append(Write(output, "csv", cast_columns(columns, job.columns)))
        if job.id in self.wanted:
            ends.append(ChannelWrite(job.id, _typed(job.columns)))
        return ends

    def _shuffle(
        self, job: CheckedJob, shuffle: Shuffle, origin: Origin, writers: list[Branch]
    ) -> tuple[list[Branch], ShuffleRead]:
        partitioning, channel = shuffle.partitioning, f"{job.id}#{origin.step}"
        partitions = 1 if partitioning.single else job.reducers or self._partitions(job)

        def store(channel: str, columns: Schema, how: Partitioning) -> ChannelWrite:
            return ChannelWrite(channel, _typed(columns), None, how, partitions if how.key else 1)

        for number, branch in enumerate(writers):
            ours = store(channel, shuffle.columns, partitioning)
            branch.chain.append((ours, replace(origin, branch=number)))
        shuffled = ShuffleRead(
            ChannelRead(channel, shuffle.columns), partitioning, partitions, bool(job.reducers)
        )
        if shuffle.side is None:
            return [], shuffled
        side = shuffle.side
        stack = job.steps[(origin.step or 0) - 1].side
        assert stack is not None
        theirs = store(f"{channel}with", side.columns, side.partitioning)
        broadcast = side.may_broadcast and self.passes.broadcast and not job.reducers
        shuffled = replace(
            shuffled, side=ChannelRead(theirs.channel, side.columns), broadcast=broadcast
        )
        return _stacked(job, stack, [(theirs, origin)], theirs.reads, origin), shuffled

    def _partitions(self, job: CheckedJob) -> int:
        count = max(min(most, self.sizes[job.id] // each) for each, most in _PARTITIONS)
        return next((even for even in _DIVISIBLE if even >= count), count)


def _until_exchange(chain: Chain) -> tuple[Chain, Chain]:
    at = next((i for i, (op, _) in enumerate(chain) if isinstance(op, Shuffle)), len(chain))
    return chain[:at], chain[at:]


def _stacked(
    job: CheckedJob, stack: UnionByName, chain: Chain, needed: Columns, start: Origin | None = None
) -> list[Branch]:
    """A branch for each source, which first gives its rows the stack's columns."""
    branches = []
    for number, (ref, columns) in enumerate(stack.parts):
        own = [(op, replace(origin, branch=number)) for op, origin in chain]
        wanted = {column: type_ for column, type_ in stack.columns.items() if column in needed}
        adapted = cast_columns(wanted, columns)
        if RECORD in needed:
            traced = ref.kind == "input"
            adapted[RECORD] = Expression.column(RECORD) if traced else Expression("NULL::BIGINT")
        adapter = Select(adapted, share=f"stack {stack.columns}")
        if any(e.sql != name(column) for column, e in adapted.items()):
            own.insert(0, (adapter, replace(start or Origin(job.id, 0), branch=number)))
        source = Scan(ref.name) if ref.kind == "input" else ChannelRead(ref.name, columns)
        branches.append(Branch(job, source, own, adapter.reads, ref, is_side=start is not None))
    return branches


def cast_columns(wanted: Schema, present: Schema) -> dict[str, Expression]:
    cast = {}
    for column, type_ in wanted.items():
        found = column if column in present else lookup(column, present)
        sql = name(found) if found else "NULL"
        if not found or present[found] != type_:
            sql = f"CAST({sql} AS {type_})"
        cast[column] = Expression(sql, frozenset([found] if found else []), type_)
    return cast


def _typed(columns: Schema) -> dict[str, Expression]:
    return {column: Expression.column(column, type_) for column, type_ in columns.items()}


def _keeping_empty_parts(op: Op) -> Op:
    return replace(op, keep_empty_parts=True) if isinstance(op, Write) else op
