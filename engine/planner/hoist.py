"""The hoist pass: what is the same in every round of a loop is done once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engine.ids import Channel, JobId
from engine.ops import ChannelWrite
from engine.planner.plan import Node, Origin, Program, Reason, ShuffleRead, Stage
from engine.sql.expressions import Effects, Expression

#: Clustering a join's rows costs about what it saves in this many rounds.
_REPAID_ROUNDS = 2


@dataclass
class Hoister:
    """Is given the stages of a round in their order."""

    max_rounds: int
    ids: Iterator[int]
    reasons: list[Reason]
    #: The stages that need only run in the first round.
    once: set[int] = field(default_factory=set)
    #: The stages, jobs and channels whose rows may differ from round to round.
    _changing: set[int | JobId | Channel] = field(default_factory=set)

    def hoisted(self, stage: Stage) -> list[Stage]:
        """The stage, after any that it now needs."""
        ops = [node.op for node in stage.program.walk()]
        if (
            self._changing.isdisjoint((*stage.after_stages, *stage.after_jobs))
            and not any(self._changes(read.channel) for read in stage.reads)
            and not any(Effects.VOLATILE in op.effects for op in ops)
        ):
            self.once.add(stage.id)
            text = f"Stage {stage.id} is the same in every round, so it runs once."
            self.reasons.append(Reason("hoist", stage.jobs, True, text))
            return [stage]
        stages = self._clustered(stage)
        written = (op.channel for op in ops if isinstance(op, ChannelWrite))
        self._changing.update((stages[-1].id, *stage.jobs, *written))
        return stages

    def _changes(self, channel: Channel) -> bool:
        return channel.kind == "previous" or not self._changing.isdisjoint(
            (channel, channel.producer)
        )

    def _clustered(self, join: Stage) -> list[Stage]:
        """Rows that are joined in every round are first clustered by their key.

        Those with one key then find their match while it is still in the processor's cache.
        """
        source = join.source
        if (
            not isinstance(source, ShuffleRead)
            or not source.side
            or self._changes(source.rows.channel)
        ):
            return [join]
        if self.max_rounds <= _REPAID_ROUNDS or not source.partitioning.hashed_by:
            return [join]
        (job,) = join.jobs
        rows = replace(source.rows, channel=Channel(job, "clustered", source.step))
        columns = {c: Expression.column(c, type_) for c, type_ in rows.columns.items()}
        write = ChannelWrite(
            rows.channel, columns, None, replace(source.partitioning, clustered=True)
        )
        node = Node(write, (Origin(job, 0, source.step, "join"),))
        program = Program({job: write.reads}, (node,), join.program.fuse)
        clustering = replace(
            join,
            source=replace(source, side=None, broadcast=False),
            after_stages=join.after_stages & self.once,
            program=program,
            alone={job: program},
        )
        self.once.add(clustering.id)
        join = replace(
            join,
            id=next(self.ids),
            source=replace(source, rows=rows),
            after_stages=join.after_stages | {clustering.id},
            feeds=(),
        )
        text = f"Stage {clustering.id} puts like keys together once, to speed up stage {join.id}."
        self.reasons.append(Reason("hoist", join.jobs, True, text))
        return [clustering, join]
