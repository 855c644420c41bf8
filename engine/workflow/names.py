"""The jobs' names, what each refers to, and the order in which they can be checked."""

import graphlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from engine import limits
from engine.errors import DocumentPath, Invalid, Problem, at, choices
from engine.ids import PREVIOUS, Channel, InputId, JobId, Ref
from engine.sql.types import lookup
from engine.steps.base import Step
from engine.steps.settings import check_name
from engine.workflow.spec import Faults, JobSpec, parse_step, step_kind, validate


@contextmanager
def noting(problems: list[Problem], path: DocumentPath, kind: str | None = None) -> Iterator[None]:
    """Turns a fault into a problem, and carries on after the block."""
    try:
        yield
    except Invalid as fault:
        where = (*path, *fault.path)
        problems.append(Problem(where, fault.message, kind, fault.code, fault.lacks_column))
    except Faults as error:
        problems += (Problem((*path, *fault.path), fault.message, kind) for fault in error.faults)


@dataclass
class Draft:
    """A job whose shape is right and whose names are resolved, but whose columns are unchecked."""

    id: JobId
    path: DocumentPath
    definition: dict[str, Any]
    spec: JobSpec
    sources: list[Ref] = field(default_factory=list)
    after: list[JobId] = field(default_factory=list)
    #: Each step with what it reads, or None for one that is malformed.
    steps: list[tuple[Step, list[Ref]] | None] = field(default_factory=list)
    inner: "dict[JobId, Draft]" = field(default_factory=dict)
    #: Nothing is wrong so far, its steps apart.
    sound: bool = True

    def needs(self) -> list[JobId]:
        refs = self.sources + [ref for step in self.steps if step for ref in step[1]]
        own = [ref.producer for ref in refs if ref.producer] + self.after
        outer = [job for draft in self.inner.values() for job in draft.needs()]
        return own + [job for job in outer if job.loop != self.id]


class Names:
    """The inputs and jobs that can be referred to, from the top or from inside one loop."""

    def __init__(self, outer: "Names | None" = None) -> None:
        self._refs: dict[str, Ref] = dict(outer._refs) if outer else {}

    def add(self, name: str, ref: Ref) -> None:
        try:
            check_name(name)
        except ValueError as error:
            raise Invalid(str(error)) from None
        if taken := lookup(name, self._refs):
            other = self._refs[taken]
            what = (
                "an input"
                if isinstance(other, InputId)
                else "a job"
                if other.producer
                else "the loop"
            )
            raise Invalid(f"{what} has the name {taken} already. Rename one of them.")
        self._refs[name] = ref

    def shadow(self, name: str, ref: Ref) -> None:
        self._refs.pop(lookup(name, self._refs) or name, None)
        self._refs[name] = ref

    def resolve(self, text: str) -> Ref:
        name, dot, output = text.partition(".")
        found = lookup(name, self._refs)
        if found is None and name.lower() == PREVIOUS:
            raise Invalid("only a job inside a loop can read previous.")
        if found is None:
            hint = choices(name, self._refs, "inputs and jobs")
            raise Invalid(f"there is no input or job {name}.{hint}")
        ref = self._refs[found]
        if not dot:
            return ref
        if ref.producer is None:
            raise Invalid(f"{name} is not a job, so it has no output {output}.")
        return Channel(ref.producer, "output", output.lower())

    def job(self, text: str) -> JobId:
        ref = self.resolve(text)
        if not isinstance(ref, Channel) or ref.kind != "rows":
            raise Invalid(f"{text} is not a job. Name a job that must succeed first.")
        return ref.job


def drafts(
    jobs: Mapping[str, Any],
    names: Names,
    path: DocumentPath,
    problems: list[Problem],
    loop: JobId | None = None,
) -> dict[JobId, Draft]:
    """The well-formed jobs, each after those that it needs, and without any that form a cycle."""
    named = {}
    for name, definition in jobs.items():
        job = JobId(name, loop)
        with noting(problems, (*path, name)):
            names.add(name, Channel(job, "rows"))
            named[job] = ((*path, name), definition)
    found = {}
    for job, (job_path, definition) in named.items():
        with noting(problems, job_path):
            found[job] = Draft(job, job_path, definition, validate(JobSpec, definition))
            _resolve(found[job], names, problems)
    return _in_order(found, problems)


def _resolve(draft: Draft, names: Names, problems: list[Problem]) -> None:
    spec, before = draft.spec, len(problems)
    with noting(problems, (*draft.path, "from")):
        draft.sources = [names.resolve(text) for text in spec.from_]
    with noting(problems, (*draft.path, "after")):
        draft.after = [names.job(text) for text in spec.after]
    if spec.loop and draft.id.loop:
        problems.append(Problem((*draft.path, "loop"), "a loop can't hold another loop."))
    if len(spec.steps or ()) > limits.STEPS_A_JOB:
        message = f"a job can have at most {limits.STEPS_A_JOB} steps. Divide it in two."
        problems.append(Problem((*draft.path, "steps"), message))
    draft.sound = len(problems) == before
    if spec.loop and draft.sound:
        inner = Names(names)
        inner.shadow(PREVIOUS, Channel(draft.id, "previous"))
        path = (*draft.path, "loop", "jobs")
        draft.inner = drafts(spec.loop.jobs, inner, path, problems, draft.id)
    for index, raw in enumerate((spec.steps or [])[: limits.STEPS_A_JOB]):
        draft.steps.append(None)
        with noting(problems, (*draft.path, "steps", index), step_kind(raw)):
            step = parse_step(raw)
            with at("with"):
                draft.steps[-1] = (step, [names.resolve(text) for text in step.sources()])


def _in_order(found: dict[JobId, Draft], problems: list[Problem]) -> dict[JobId, Draft]:
    while True:
        needs = {job: [j for j in draft.needs() if j in found] for job, draft in found.items()}
        try:
            return {job: found[job] for job in graphlib.TopologicalSorter(needs).static_order()}
        except graphlib.CycleError as error:
            cycle = list(reversed(error.args[1]))
        spelled = ", which needs ".join(job.name for job in cycle[1:])
        problems.append(
            Problem(
                found[cycle[0]].path,
                f"the jobs form a cycle: {cycle[0].name} needs {spelled}. "
                "Remove one of these links, or use a loop.",
            )
        )
        found = {job: draft for job, draft in found.items() if job not in cycle}
