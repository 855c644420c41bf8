"""Making a run: freeze the workflow, then queue the run's id."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from ninja.errors import HttpError

from engine import Problem, WorkflowError, edit, expand, resolve_params
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.code_policy import policy_for_checks
from mrweb.connections.models import known
from mrweb.datasets.resolving import resolve
from mrweb.runs.execution import queue
from mrweb.runs.models import Json, Run
from mrweb.workflows import children, inspecting
from mrweb.workflows.library import self_contained
from mrweb.workflows.models import Workflow, to_text
from mrweb.workflows.stale import StaleSave


def submit(
    user: User,
    workflow: Workflow,
    params: Mapping[str, object] | None = None,
    version: int | None = None,
    fresh: bool = False,
) -> Run:
    """Queue a run of the workflow as it is now. Raises WorkflowError if it is invalid."""
    gate.require(user, gate.Role.EDITOR)
    document = freeze(self_contained(current_document(workflow, version)), params or {})
    return create(
        document, params or {}, workflow=workflow, name=str(workflow), created_by=user, fresh=fresh
    )


def rerun(user: User, run: Run, *, resume: bool = False) -> Run:
    """Queue the run's workflow as it is now, or its frozen copy if it has been deleted."""
    gate.require(user, gate.Role.EDITOR)
    if resume and run.active:
        raise ValidationError(f"Run {run.pk} hasn't ended. Wait for it, or cancel it first.")
    document = (
        self_contained(current_document(run.workflow)) if run.workflow else json.loads(run.document)
    )
    declared = {name.lower() for name in edit.section(document, "params")}
    params = {name: value for name, value in run.param_values.items() if name.lower() in declared}
    document = freeze(document, params)
    is_for_a_date = params or (run.fired_by and run.fired_by.param_values)
    with transaction.atomic():
        if resume and any(edit.destinations(expand(document).document)):
            take_over(run)
        return create(
            document,
            params,
            workflow=run.workflow,
            name=str(run.workflow or run.name),
            created_by=user,
            resumes=run if resume else None,
            fresh=not resume,
            slot=run.slot if resume or is_for_a_date else None,
            fired_by=run.fired_by if is_for_a_date else None,
            **run.backfilled,
        )


def take_over(run: Run) -> None:
    """In a transaction. Only one run may go on from another, or each would append its rows."""
    Run.objects.select_for_update().filter(pk=run.pk).exists()  # a second click waits here
    if later := run.resumed_by.first():
        raise HttpError(409, f"Run {later.pk} has taken over from this one. Go on from there.")


@transaction.atomic
def current_document(workflow: Workflow, version: int | None = None) -> Json:
    """A document is read from several tables; the lock keeps a save from landing in between."""
    current = Workflow.objects.select_for_update().filter(pk=workflow.pk).first() or workflow
    if version not in (None, current.version):
        raise StaleSave
    return current.document()


def check(document: Json, params: Mapping[str, object]) -> None:
    """Raises WorkflowError if the document is invalid, and NoAnswer if the check was too slow."""
    resolve_params(edit.section(document, "params"), params)
    resolved, locations = resolve(document)
    answer = inspecting.checkers(resolved).ask(
        "engine.design:describe", resolved, locations, dict(params), policy_for_checks(), known()
    )
    if answer["is_invalid"]:
        raise WorkflowError(Problem(tuple(p["path"]), p["message"]) for p in answer["problems"])


def freeze(document: Json, params: Mapping[str, object]) -> Json:
    with suppress(children.NoAnswer):  # the run checks it again, with no limit on time
        check(document, params)
    return resolve(document)[0]


@transaction.atomic
def create(document: Json, params: Mapping[str, object], **fields: Any) -> Run:
    run = Run.objects.create(document=to_text(document), params=to_text(params), **fields)
    transaction.on_commit(partial(queue.enqueue, run.pk))
    return run
