"""Runs the passes in order: cut, forward, merge, hoist, share and emit."""

import graphlib
import itertools
from collections.abc import Collection, Iterable
from dataclasses import replace

from engine.planner import forward, share
from engine.planner.hoist import Hoister
from engine.planner.merge import merge, waits_for
from engine.planner.plan import LoopStage, Passes, Plan, Reason, ShuffleRead, Stage
from engine.planner.stages import Branch, Cutter, LoopStart
from engine.workflow.model import PREVIOUS, Checked, CheckedJob

_Group = list[Branch] | list[LoopStart]


def plan(checked: Checked, passes: Passes, ended: Collection[str] = ()) -> Plan:
    """The plan for the jobs that have not ended yet."""
    jobs = [job for job in checked.jobs.values() if job.id not in ended]
    return _Planner(checked, passes).plan(jobs)


class _Planner:
    def __init__(self, checked: Checked, passes: Passes) -> None:
        self._passes = passes
        self._ids = itertools.count(1)
        self._ancestors: dict[str, frozenset[str]] = {}
        sizes = {name: source.estimated_size for name, source in checked.inputs.items()}
        wanted: set[str] = set()
        rounds = {}
        for outer in checked.jobs.values():
            read = {ref.job or ref.name for job in outer.family() for ref in job.refs}
            sizes[outer.id] = sum(sizes.get(name, 0) for name in read)
            for job in outer.family():
                sizes[job.id] = sizes[outer.id]
                wanted.update(ref.name for ref in job.refs)
                direct = frozenset(job.upstream)
                self._ancestors[job.id] = direct.union(*(self._ancestors[j] for j in direct))
            if outer.loop:
                wanted.add(outer.loop.next)
                if outer.loop.keep_rounds:
                    rounds[outer.loop.next] = (f"{outer.id}_rounds", outer.loop.columns)
        self._cutter = Cutter(wanted, sizes, passes, rounds)

    def plan(self, jobs: list[CheckedJob], owner: CheckedJob | None = None) -> Plan:
        """For a loop's body, `owner` is the job that has the loop."""
        dropped: list[Reason] = []
        parts = [part for job in jobs for part in self._cutter.cut(job, dropped)]
        branches = [part for part in parts if isinstance(part, Branch)]
        hoister = None
        if owner and owner.loop:
            if self._passes.forward:
                forward.partition_for_readers(branches, _previous(owner), owner.loop.next)
            if self._passes.hoist:
                hoister = Hoister(_previous(owner), owner.loop.max_rounds, self._ids)
        copying = forward.copying(branches) if self._passes.forward else {}
        merged, reasons = merge(branches, self._ancestors, self._passes.merge)
        groups: list[_Group] = [*merged, *([p] for p in parts if isinstance(p, LoopStart))]
        ids: dict[Branch | LoopStart, int] = {}
        stages: list[Stage | LoopStage] = []
        for group in self._in_order(groups):
            number = next(self._ids)
            after = frozenset(ids[earlier] for part in group for earlier in part.after)
            if isinstance(group[0], LoopStart):
                stages.append(loop := self._loop(number, group[0].job, after))
                reasons += loop.body.reasons
            else:
                stage = self._stage(number, _branches(group), after)
                stage = replace(stage, may_forward=all(part in copying for part in group))
                stages += hoister.hoisted(stage) if hoister else [stage]
            ids |= dict.fromkeys(group, stages[-1].id)
        reasons += dropped
        reasons += hoister.reasons if hoister else []
        reasons += (reason for stage in stages for reason in _stage_reasons(stage))
        reasons += (reason for job in jobs for reason in _combiner_reasons(job))
        return Plan(tuple(job.id for job in jobs), tuple(stages), tuple(reasons))

    def _in_order(self, groups: list[_Group]) -> list[_Group]:
        index = {part: number for number, group in enumerate(groups) for part in group}
        by_job: dict[str, set[int]] = {}
        for part, number in index.items():
            by_job.setdefault(part.job.id, set()).add(number)
        needs = {
            number: [index[earlier] for part in group for earlier in part.after]
            + [n for job in self._waits(group[0]) for n in by_job.get(job, ())]
            for number, group in enumerate(groups)
        }
        return [groups[number] for number in graphlib.TopologicalSorter(needs).static_order()]

    def _waits(self, part: Branch | LoopStart) -> frozenset[str]:
        if isinstance(part, Branch):
            return waits_for(part, self._ancestors)
        inner = list(part.job.family())[1:]
        return frozenset(job for j in inner for job in j.upstream) - {j.id for j in inner}

    def _stage(self, number: int, group: list[Branch], after: frozenset[int]) -> Stage:
        jobs = tuple(dict.fromkeys(branch.job.id for branch in group))
        alone = {
            job: share.program([b for b in group if b.job.id == job], self._passes) for job in jobs
        }
        whole = share.program(group, self._passes) if len(jobs) > 1 else alone[jobs[0]]
        feeds = tuple(branch.job.id for branch in group if branch.ref and not branch.is_side)
        waits = self._waits(group[0])
        return Stage(number, group[0].source, jobs, waits, after, whole, alone, feeds)

    def _loop(self, number: int, job: CheckedJob, after: frozenset[int]) -> LoopStage:
        assert job.loop is not None
        return LoopStage(
            id=number,
            jobs=(job.id,),
            after_jobs=self._waits(LoopStart(job, [])),
            after_stages=after,
            seed=f"{job.id}#seed",
            previous=_previous(job),
            next=job.loop.next,
            result=f"{job.id}#result",
            body=self.plan(list(job.loop.jobs.values()), job),
        )


def _previous(owner: CheckedJob) -> str:
    return f"{owner.id}/{PREVIOUS}"


def _branches(group: Iterable[Branch | LoopStart]) -> list[Branch]:
    return [part for part in group if isinstance(part, Branch)]


def _stage_reasons(stage: Stage | LoopStage) -> Iterable[Reason]:
    if isinstance(stage, LoopStage):
        return
    shared: dict[tuple[str, ...], dict[str | None, None]] = {}
    for node in stage.program.walk():
        jobs = tuple(dict.fromkeys(origin.job for origin in node.origins))
        if len(jobs) > 1 and node.origins[0].kind:
            shared.setdefault(jobs, {})[node.origins[0].kind] = None
    for jobs, kinds in shared.items():
        steps = " and ".join(map(str, kinds))
        text = f"{', '.join(jobs[:-1])} and {jobs[-1]} share their leading {steps}."
        yield Reason("share", jobs, True, text)
    if stage.may_forward:
        text = f"Stage {stage.id} hands its rows on uncopied, unless they need partitioning."
        yield Reason("forward", stage.jobs, True, text)
    if isinstance(stage.source, ShuffleRead) and stage.source.side:
        how = "broadcast if it is small, and otherwise " if stage.source.broadcast else ""
        how = "broadcast" if stage.source.partitioning.key is None else f"{how}repartitioned"
        text = f"The other side of {stage.jobs[0]}'s join in stage {stage.id} is {how}."
        yield Reason("broadcast", stage.jobs, stage.source.broadcast, text)


def _combiner_reasons(job: CheckedJob) -> Iterable[Reason]:
    for step in job.steps:
        if step.link.combiner:
            applied, why = step.link.combiner
            text = f"{job.id}, step {step.number}, has {'a' if applied else 'no'} combiner: {why}."
            yield Reason("combine", (job.id,), applied, text)
