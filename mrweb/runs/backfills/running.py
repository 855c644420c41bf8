"""Starting a backfill, queueing its runs in turn, and cancelling it."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, time

from django.db import transaction
from django.utils import timezone

from engine import WorkflowError, edit
from mrweb import dates
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.alerts import raising
from mrweb.runs import submission
from mrweb.runs.execution import states
from mrweb.runs.models import Backfill, Run
from mrweb.workflows.library import self_contained
from mrweb.workflows.models import Workflow, to_text


def start(
    user: User,
    workflow: Workflow,
    first: date,
    last: date,
    every: str,
    params: Mapping[str, object],
) -> Backfill:
    """Raises WorkflowError if the range, the parameters or the workflow won't do."""
    gate.require(user, gate.Role.EDITOR)
    days = dates.between(first, last, every)
    document = self_contained(submission.current_document(workflow))
    params = dates.backfill_params(edit.section(document, "params"), params, days)
    dates.require_room(document, params)
    try:
        frozen = submission.freeze(document, dates.fill(params, days[0]))
    except WorkflowError:  # it may be only that day's files that are missing
        frozen = submission.freeze(document, dates.fill(params, days[-1]))
    return Backfill.objects.create(
        workflow=workflow,
        document=to_text(frozen),
        params=to_text(params),
        first=first,
        last=last,
        every=every,
        created_by=user,
    )


def advance_backfills() -> None:
    """Backfills take turns at one place in the queue, so no other run waits behind a range."""
    active = Run.objects.filter(status__in=Run.ACTIVE).exclude(backfill=None)
    idle = Backfill.objects.filter(status=Backfill.Standing.RUNNING).exclude(
        pk__in=active.values("backfill")
    )
    for backfill in idle.order_by("last_turn", "pk"):
        if backfill.made == backfill.total:
            _end(backfill)
        elif not active.filter(status=Run.Status.QUEUED).exists():
            _queue_next(backfill)


@transaction.atomic
def _queue_next(backfill: Backfill) -> None:
    made = backfill.made
    unmoved = Backfill.objects.filter(pk=backfill.pk, status=Backfill.Standing.RUNNING, made=made)
    if unmoved.update(made=made + 1, last_turn=timezone.now()):
        slot = datetime.combine(backfill.days[made], time(), UTC)
        submission.create(
            json.loads(backfill.document),
            dates.fill(backfill.param_values, backfill.days[made]),
            workflow=backfill.workflow,
            name=str(backfill.workflow),
            created_by=backfill.created_by,
            trigger=Run.Starter.BACKFILL,
            backfill=backfill,
            slot=slot,
            as_of=min(slot, timezone.now()),
        )


@transaction.atomic
def _end(backfill: Backfill) -> None:
    statuses = set(backfill.runs.values_list("status", flat=True))
    worst = next((s for s in ("failed", "cancelled") if s in statuses), "succeeded")
    if _close(backfill, worst):
        raising.backfill_ended(backfill)


@transaction.atomic
def cancel(backfill: Backfill) -> bool:
    """Cancels its present run, and queues no more. False if it had ended already."""
    if not _close(backfill, Backfill.Standing.CANCELLED):
        return False
    for run in backfill.runs.filter(status__in=Run.ACTIVE):
        states.cancel(run)
    return True


def _close(backfill: Backfill, status: str) -> bool:
    running = Backfill.objects.filter(pk=backfill.pk, status=Backfill.Standing.RUNNING)
    return bool(running.update(status=status, ended_at=timezone.now()))
