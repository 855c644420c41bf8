"""The hoist pass: what is the same in every round of a loop is done once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from engine.ops import Query, Store
from engine.planner.plan import Gather, Node, Program, Read, Reason, Stage
from engine.sql.expressions import is_volatile

#: Sorting a join's rows costs about what it saves in this many rounds.
_REPAID_ROUNDS = 4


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
        reads_previous = isinstance(stage.source, Read) and stage.source.channel == self.previous
        varies = reads_previous or is_volatile(repr(stage.program))
        if varies or not self._changing.isdisjoint(stage.after_stages | stage.after_jobs):
            stages = self._presorted(stage)
            self._changing |= {stages[-1].id, *stage.jobs}
        else:
            stages = [replace(stage, once=True)]
            text = f"Stage {stage.id} is the same in every round, so it runs once."
            self.reasons.append(Reason("hoist", stage.jobs, True, text))
        self._earlier += stages
        return stages

    def _presorted(self, join: Stage) -> list[Stage]:
        """Rows that are joined in every round are first sorted by their key.

        Those with one key then find their match while it is still in the processor's cache.
        """
        gather = join.source
        if not isinstance(gather, Gather) or not gather.side or self.max_rounds <= _REPAID_ROUNDS:
            return [join]
        writers = [
            (stage, node, node.op)
            for stage in self._earlier
            for node in stage.program.walk()
            if isinstance(node.op, Store) and node.op.channel == gather.rows.channel
        ]
        _, first, store = writers[0]
        if not store.hashed_by or not all(stage.once for stage, _, _ in writers):
            return [join]
        rows = replace(gather.rows, channel=f"{store.channel}sorted")
        stored = Node(replace(store, channel=rows.channel), first.origins)
        sort = Query("SELECT * FROM ", f" ORDER BY {store.hashed_by}", store.reads)
        (job,), nodes = join.jobs, (Node(sort, first.origins, (stored,)),)
        program = Program({job: store.reads}, nodes, join.program.fuse)
        sorting = replace(
            join,
            source=replace(gather, side=None, broadcast=False),
            after_stages=frozenset(stage.id for stage, _, _ in writers),
            program=program,
            alone={job: program},
            once=True,
            presorts=True,
        )
        after = join.after_stages | {sorting.id}
        join = replace(
            join, id=next(self.ids), source=replace(gather, rows=rows), after_stages=after
        )
        text = f"Stage {sorting.id} sorts the rows that stage {join.id} joins in every round, once."
        self.reasons.append(Reason("hoist", join.jobs, True, text))
        return [sorting, join]
