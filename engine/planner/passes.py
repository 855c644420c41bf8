"""Makes a plan by calling the passes in order: prune, stages, merge, share and hoist."""

import graphlib
import itertools
from collections.abc import Collection, Iterator, Sequence

from engine.ids import InputId, JobId, Ref
from engine.planner import merge, share
from engine.planner.hoist import Hoister
from engine.planner.plan import LoopStage, Passes, Plan, Reason, ShuffleRead, Stage
from engine.planner.stages import Branch, Brancher, Loop
from engine.workflow.model import Checked, CheckedJob

#: What becomes one stage: merged branches, or one loop.
_Group = Sequence[Branch | Loop]


def plan(checked: Checked, passes: Passes, ended: Collection[JobId] = ()) -> Plan:
    """The plan for the jobs that have not ended yet."""
    jobs = [job for job in checked.jobs.values() if job.id not in ended]
    planner = _Planner(checked, passes)
    wanted = {ref for job in checked.every_job().values() for ref in job.refs}
    brancher = Brancher(wanted, _sizes(checked), passes, planner.reasons)
    stages = planner.stages([part for job in jobs for part in brancher.branches(job)])
    reasons = [*planner.reasons, *(r for job in jobs for r in _step_reasons(job))]
    reasons.sort(key=lambda reason: [*vars(passes), "divide"].index(reason.pass_))
    return Plan(tuple(job.id for job in jobs), stages, tuple(dict.fromkeys(reasons)))


def _sizes(checked: Checked) -> dict[JobId, int]:
    """A job is taken to give as many bytes as it reads."""
    sizes: dict[JobId, int] = {}
    for outer in checked.jobs.values():
        refs: set[Ref] = {ref for job in outer.family() for ref in job.refs}
        read = [checked.inputs[r.name].estimated_size for r in refs if isinstance(r, InputId)]
        read += [sizes.get(job, 0) for job in {ref.producer for ref in refs} if job]
        sizes[outer.id] = sum(read)
    return sizes


class _Planner:
    def __init__(self, checked: Checked, passes: Passes) -> None:
        self.reasons: list[Reason] = []
        self._passes = passes
        self._ids = itertools.count(1)
        self._ancestors: dict[JobId, frozenset[JobId]] = {}
        for job in (job for outer in checked.jobs.values() for job in outer.family()):
            direct = frozenset(job.upstream)
            self._ancestors[job.id] = direct.union(*(self._ancestors[j] for j in direct))

    def stages(
        self, parts: _Group, hoister: Hoister | None = None
    ) -> tuple[Stage | LoopStage, ...]:
        merged = merge.merge(_branches(parts), self._ancestors, self._passes.merge)
        self.reasons += merge.reasons(merged, self._ancestors, self._passes.merge)
        ids: dict[Branch | Loop, int] = {}
        stages: list[Stage | LoopStage] = []
        for group in self._in_order([*merged, *([p] for p in parts if isinstance(p, Loop))]):
            number = next(self._ids)
            after = frozenset(ids[earlier] for part in group for earlier in part.after)
            if isinstance(group[0], Loop):
                stages.append(self._loop(number, group[0], after))
            else:
                stage = self._stage(number, _branches(group), after)
                *prepared, stage = hoister.hoisted(stage) if hoister else [stage]
                stages += [*prepared, stage]
                self.reasons += (*share.reasons(stage.program), *_shuffle_reasons(stage))
            ids |= dict.fromkeys(group, stages[-1].id)
        return tuple(stages)

    def _in_order(self, groups: list[_Group]) -> list[_Group]:
        index = {part: number for number, group in enumerate(groups) for part in group}
        by_job: dict[JobId, set[int]] = {}
        for part, number in index.items():
            by_job.setdefault(part.job.id, set()).add(number)
        needs = {
            number: [index[earlier] for part in group for earlier in part.after]
            + sorted(n for job in self._waits(group[0]) for n in by_job.get(job, ()))
            for number, group in enumerate(groups)
        }
        return [groups[number] for number in graphlib.TopologicalSorter(needs).static_order()]

    def _waits(self, part: Branch | Loop) -> frozenset[JobId]:
        if isinstance(part, Branch):
            return merge.waits_for(part, self._ancestors)
        return frozenset(j for inner in part.body for j in inner.job.upstream if not j.loop)

    def _stage(self, number: int, group: list[Branch], after: frozenset[int]) -> Stage:
        jobs = tuple(dict.fromkeys(branch.job.id for branch in group))
        alone = {
            job: share.program([b for b in group if b.job.id == job], self._passes) for job in jobs
        }
        whole = share.program(group, self._passes) if len(jobs) > 1 else alone[jobs[0]]
        feeds = tuple(branch.job.id for branch in group if branch.is_input)
        waits = self._waits(group[0])
        return Stage(number, group[0].source, jobs, waits, after, whole, alone, feeds)

    def _loop(self, number: int, loop: Loop, after: frozenset[int]) -> LoopStage:
        assert loop.job.loop is not None
        hoister = Hoister(loop.job.loop.max_rounds, self._ids, self.reasons)
        stages = self.stages(loop.body, hoister if self._passes.hoist else None)
        body = Plan(tuple(job.id for job in loop.job.loop.jobs), stages, ())
        return LoopStage(
            number, (loop.job.id,), self._waits(loop), after, body, frozenset(hoister.once)
        )


def _branches(group: _Group) -> list[Branch]:
    return [part for part in group if isinstance(part, Branch)]


def _shuffle_reasons(stage: Stage) -> Iterator[Reason]:
    if not isinstance(source := stage.source, ShuffleRead):
        return
    for channel in (read.channel for read in stage.reads if not read.channel.is_shuffle):
        text = f"Stage {stage.id} reads {channel} as it is stored, so that needs no shuffle."
        yield Reason("forward", stage.jobs, True, text)
    if source.side and not source.partitioning.single:
        how = "broadcast if it is small, and otherwise " if source.broadcast else ""
        how = "broadcast" if source.partitioning.key is None else f"{how}repartitioned"
        text = f"The other side of {stage.jobs[0]}'s join in stage {stage.id} is {how}."
        yield Reason("broadcast", stage.jobs, source.broadcast, text)


def _step_reasons(outer: CheckedJob) -> Iterator[Reason]:
    for job, step in ((member, step) for member in outer.family() for step in member.steps):
        place = job.place(step.number)
        where = f"{job.id}, {place.label(step.kind if place.through else None)}"
        if step.link.division:
            applied, how = step.link.division
            yield Reason("divide", (job.id,), applied, f"{where}, {how}.")
        if step.link.combiner:
            applied, why = step.link.combiner
            text = f"{where}, has {'a' if applied else 'no'} combiner: {why}."
            yield Reason("combine", (job.id,), applied, text)
