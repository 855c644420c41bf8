"""The hoist pass: what is the same in every round of a loop is done once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engine.ops import ChannelWrite
from engine.planner.plan import CLUSTERED, ChannelRead, Node, Program, Reason, ShuffleRead, Stage
from engine.sql.expressions import Effects

#: Clustering a join's rows costs about what it saves in this many rounds.
_REPAID_ROUNDS = 2


@dataclass
class Hoister:
    """Is given the stages of a round in their order."""

    #: The channel that the last round's rows come back in.
    previous: str
    max_rounds: int
    ids: Iterator[int]
    reasons: list[Reason] = field(default_factory=list)
    _changing: set[int | str] = field(default_factory=set)
    _earlier: list[Stage] = field(default_factory=list)

    def hoisted(self, stage: Stage) -> list[Stage]:
        """The stage, after any that it now needs."""
        reads_previous = (
            isinstance(stage.source, ChannelRead) and stage.source.channel == self.previous
        )
        varies = reads_previous or any(
            Effects.VOLATILE in n.op.effects for n in stage.program.walk()
        )
        if varies or not self._changing.isdisjoint(stage.after_stages | stage.after_jobs):
            stages = self._clustered(stage)
            self._changing |= {stages[-1].id, *stage.jobs}
        else:
            stages = [replace(stage, once=True)]
            text = f"Stage {stage.id} is the same in every round, so it runs once."
            self.reasons.append(Reason("hoist", stage.jobs, True, text))
        self._earlier += stages
        return stages

    def _clustered(self, join: Stage) -> list[Stage]:
        """Rows that are joined in every round are first clustered by their key.

        Those with one key then find their match while it is still in the processor's cache.
        """
        shuffled = join.source
        if (
            not isinstance(shuffled, ShuffleRead)
            or not shuffled.side
            or self.max_rounds <= _REPAID_ROUNDS
        ):
            return [join]
        writers = [
            (stage, node, node.op)
            for stage in self._earlier
            for node in stage.program.walk()
            if isinstance(node.op, ChannelWrite) and node.op.channel == shuffled.rows.channel
        ]
        _, first, store = writers[0]
        if not store.hashed_by or not all(stage.once for stage, _, _ in writers):
            return [join]
        rows = replace(shuffled.rows, channel=store.channel + CLUSTERED)
        node = Node(replace(store, channel=rows.channel, clustered=True), first.origins)
        (job,) = join.jobs
        program = Program({job: store.reads}, (node,), join.program.fuse)
        clustering = replace(
            join,
            source=replace(shuffled, side=None, broadcast=False),
            after_stages=frozenset(stage.id for stage, _, _ in writers),
            program=program,
            alone={job: program},
            once=True,
            clusters=True,
        )
        after = join.after_stages | {clustering.id}
        join = replace(
            join, id=next(self.ids), source=replace(shuffled, rows=rows), after_stages=after
        )
        text = f"Stage {clustering.id} puts like keys together once, to speed up stage {join.id}."
        self.reasons.append(Reason("hoist", join.jobs, True, text))
        return [clustering, join]
