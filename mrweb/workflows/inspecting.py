"""Checks and previews of a draft, answered by a child process."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError

from engine import Problem, edit
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.code_policy import code_policy, policy_for_checks
from mrweb.connections.models import known
from mrweb.datasets.resolving import is_remote, resolve_draft
from mrweb.workflows import children
from mrweb.workflows.library import Library, check_code
from mrweb.workflows.models import Document, Workflow
from mrweb.workflows.saving import check_storable

Answer = dict[str, Any]


def checkers(resolved: Document) -> children.Children:
    """A connection that doesn't answer must hold up no workflow that reads only this machine."""
    waits = any(map(is_remote, edit.section(resolved, "inputs").values()))
    return children.for_remote_checks if waits else children.for_checks


def describe(document: Document, library: Library | None = None) -> Answer:
    check_storable(document)
    made = (library or Library()).bundle(document)
    resolved, locations, problems = resolve_draft(made.document)
    problems += made.problems
    try:
        answer: Answer = checkers(resolved).ask(
            "engine.design:describe", resolved, locations, {}, policy_for_checks(), known()
        )
    except children.NoAnswer as error:
        problems = [*problems, Problem((), f"The workflow could not be checked. {error}")]
        answer = {"problems": [], "warnings": [], "inputs": {}, "jobs": {}, "plan": None}
    # An input without its dataset also puzzles the engine; one message is enough.
    explained = {p.path[:2] if p.path[:1] == ("inputs",) else p.path for p in problems if p.path}
    answer["problems"] = [
        *(problem.as_json() for problem in problems),
        *(
            p
            for p in answer["problems"]
            if explained.isdisjoint((tuple(p["path"][:2]), tuple(p["path"])))
        ),
    ]
    answer["chains"] = made.homes
    return answer


def rename_column(document: Document, before: Document, *column: str | int) -> Document:
    """As `engine.design.rename_column`."""
    check_storable(document)
    check_storable(before)
    resolved, locations, _ = resolve_draft(Library().bundle(before).document)
    try:
        renamed: Document = checkers(resolved).ask(
            "engine.design:rename_column", document, resolved, locations, *column, known()
        )
    except children.NoAnswer as error:
        raise ValidationError(str(error)) from error
    return renamed


def worded(problem: Answer) -> str:
    return ": ".join(filter(None, (problem["where"], problem["message"])))


def preview(document: Document, job: str, step: int | None, inner: int | None = None) -> Answer:
    return _sample(children.for_previews, "preview", document, job, step, inner=inner)


def preview_code(
    user: User,
    workflow: Workflow,
    document: Document,
    job: str,
    step: int | None,
    inner: int | None = None,
) -> Answer:
    pass_gate(user, workflow, document)
    return _sample(children.for_code, "preview", document, job, step, inner=inner, **_for_code())


def trial(user: User, workflow: Workflow, document: Document, job: str, step: int) -> Answer:
    pass_gate(user, workflow, document)
    return _sample(children.for_code, "trial", document, job, step, **_for_code())


def _for_code() -> dict[str, object]:
    return {"policy": code_policy(), "memory": settings.RUN_MEMORY}


def pass_gate(user: User, workflow: Workflow, document: Document) -> None:
    gate.require(user, gate.Role.EDITOR)
    check_storable(document)
    check_code(user, [workflow.document()], document)


def _sample(
    pool: children.Children,
    function: str,
    document: Document,
    job: str,
    step: int | None,
    **options: object,
) -> Answer:
    check_storable(document)
    resolved, locations, _ = resolve_draft(Library().bundle(document).document)
    try:
        answer: Answer = pool.ask(
            f"engine.design:{function}",
            resolved,
            locations,
            job,
            step,
            connections=known(),
            **options,
        )
    except children.NoAnswer as error:
        return {"error": str(error)}
    return answer
