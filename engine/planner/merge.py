"""The merge pass: which branches share a pass over their data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from engine.ids import InputId, JobId, Ref
from engine.planner.plan import Reason, ShuffleRead, listed
from engine.planner.stages import Branch

#: For each job, all that it depends on, directly or not.
Ancestors = Mapping[JobId, frozenset[JobId]]


def merge(branches: Sequence[Branch], ancestors: Ancestors, enabled: bool) -> list[list[Branch]]:
    """Groups branches that read the same source and wait for the same jobs.

    A group then waits for nothing that each of its members wouldn't, so merging can never make a
    job wait for its own dependant, or for another job's.
    """
    groups: dict[object, list[Branch]] = {}
    for branch in branches:
        may_merge = enabled and branch.job.merge and not branch.job.apart
        company = waits_for(branch, ancestors) if may_merge else branch.job.id
        source = _mergeable(branch)
        groups.setdefault((source, company) if source else branch, []).append(branch)
    return list(groups.values())


def _mergeable(branch: Branch) -> Ref | None:
    return branch.refs[0] if branch.refs and not isinstance(branch.source, ShuffleRead) else None


def waits_for(branch: Branch, ancestors: Ancestors) -> frozenset[JobId]:
    """The jobs that must succeed first, less those that others among them imply."""
    jobs = {*branch.job.after, *(ref.producer for ref in branch.refs if ref.producer)}
    return frozenset(jobs.difference(*(ancestors[job] for job in jobs)))


def reasons(groups: list[list[Branch]], ancestors: Ancestors, enabled: bool) -> Iterator[Reason]:
    reading = {(_mergeable(branch), branch.job.id) for group in groups for branch in group}
    readers = Counter(source for source, _ in reading)
    for group in groups:
        first, source = group[0], _mergeable(group[0])
        if source is None or readers[source] < 2:
            continue
        jobs = tuple(dict.fromkeys(branch.job.id for branch in group))
        what = f"{'scan' if isinstance(source, InputId) else 'read'} of {source}"
        if len(jobs) > 1:
            yield Reason("merge", jobs, True, f"{listed(jobs)} share one {what}.")
            continue
        if not enabled:
            why = "merging is switched off"
        elif not first.job.merge:
            why = "it has merge: false"
        elif first.job.apart:
            why = "it skips a file that widened a type"
        elif waits := sorted(map(str, waits_for(first, ancestors) - {source.producer})):
            why = f"it must wait for {', '.join(waits)}"
        else:
            why = "the other readers must wait for other jobs, or have merge: false"
        yield Reason("merge", jobs, False, f"{jobs[0]} has its own {what}, because {why}.")
