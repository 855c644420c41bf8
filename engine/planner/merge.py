"""The merge pass: which branches share a pass over their data."""

from collections.abc import Mapping, Sequence

from engine.planner.plan import Reason
from engine.planner.stages import Branch


def merge(
    branches: Sequence[Branch], ancestors: Mapping[str, frozenset[str]], enabled: bool
) -> tuple[list[list[Branch]], list[Reason]]:
    """Groups branches that read the same source and wait for the same jobs.

    A group then waits for nothing that each of its members wouldn't, so merging can never make a
    job wait for its own dependant, or for another job's.
    """
    groups: dict[object, list[Branch]] = {}
    for branch in branches:
        company = waits_for(branch, ancestors) if enabled and branch.job.merge else branch.job.id
        key = (branch.ref, company) if branch.ref else branch
        groups.setdefault(key, []).append(branch)
    return list(groups.values()), _reasons(list(groups.values()), ancestors, enabled)


def waits_for(branch: Branch, ancestors: Mapping[str, frozenset[str]]) -> frozenset[str]:
    """The jobs that must succeed first, less those that others among them imply."""
    jobs = {*branch.job.after, *([branch.ref.job] if branch.ref and branch.ref.job else [])}
    return frozenset(jobs.difference(*(ancestors[job] for job in jobs)))


def _reasons(
    groups: list[list[Branch]], ancestors: Mapping[str, frozenset[str]], enabled: bool
) -> list[Reason]:
    readers: dict[str, set[str]] = {}
    for branch in (branch for group in groups for branch in group if branch.ref):
        readers.setdefault(branch.ref.name if branch.ref else "", set()).add(branch.job.id)
    reasons = []
    for group in groups:
        first = group[0]
        if first.ref is None or len(readers[first.ref.name]) < 2:
            continue
        jobs = tuple(dict.fromkeys(branch.job.id for branch in group))
        what = f"{'scan' if first.ref.kind == 'input' else 'read'} of {first.ref.name}"
        if len(jobs) > 1:
            text = f"{', '.join(jobs[:-1])} and {jobs[-1]} share one {what}."
        else:
            waits = sorted(waits_for(first, ancestors) - {first.ref.job})
            if not enabled:
                why = "merging is switched off"
            elif not first.job.merge:
                why = "it has merge: false"
            elif waits:
                why = f"it must wait for {', '.join(waits)}"
            else:
                why = "the other readers must wait for other jobs, or have merge: false"
            text = f"{jobs[0]} has its own {what}, because {why}."
        reasons.append(Reason("merge", jobs, len(jobs) > 1, text))
    return list(dict.fromkeys(reasons))
