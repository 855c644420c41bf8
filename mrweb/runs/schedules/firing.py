"""Firing schedules, once a slot."""

from collections import deque
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from engine import WorkflowError
from mrweb.datasets.resolving import resolve
from mrweb.runs import slots, submission
from mrweb.runs.models import Schedule
from mrweb.workflows.library import self_contained

MAX_MISSED = 24


def fire_due() -> None:
    now = timezone.now()
    due = Schedule.objects.filter(enabled=True, next_slot__lte=now).select_related("workflow")
    for schedule in due:
        _fire(schedule, now)


def _fire(schedule: Schedule, now: datetime) -> None:
    """Queue a run for the slot that is due, and for the latest missed while the server was off."""
    assert schedule.next_slot
    due = deque([schedule.next_slot], maxlen=MAX_MISSED)
    upcoming = slots.following(schedule.cron, schedule.time_zone, schedule.next_slot)
    while (slot := next(upcoming)) <= now:
        due.append(slot)
    with transaction.atomic():
        unfired = Schedule.objects.filter(pk=schedule.pk, next_slot=schedule.next_slot)
        if unfired.update(next_slot=slot):
            for each in due:
                if not schedule.runs.filter(slot=each).exists():
                    _submit(schedule, each)


def _submit(schedule: Schedule, slot: datetime) -> None:
    """Nobody is there to be refused, so an invalid workflow fails as a run, in the history."""
    workflow = schedule.workflow
    document = submission.current_document(workflow)
    with suppress(WorkflowError):
        document = self_contained(document)
        document, _ = resolve(document)
    params = slots.fill(schedule.param_values, slot, schedule.time_zone)
    submission.create(
        document, params, workflow=workflow, name=str(workflow), schedule=schedule, slot=slot
    )
