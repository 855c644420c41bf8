"""Firing schedules: each trigger leaves a cue, and cues become runs, one at a time."""

import json
import logging
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import chain, takewhile
from typing import Any

from django.db import transaction
from django.utils import timezone

from engine import WorkflowError
from mrweb.datasets.resolving import resolve
from mrweb.runs import slots, submission
from mrweb.runs.models import Cue, Json, Run, Schedule
from mrweb.workflows.library import self_contained
from mrweb.workflows.models import to_text

logger = logging.getLogger(__name__)

MAX_WAITING = 24


def fire_due() -> None:
    now = timezone.now()
    for schedule in Schedule.objects.filter(enabled=True, next_slot__lte=now):
        _fire(schedule, now)
    busy = Run.objects.unfinished().exclude(schedule=None).values("schedule")
    for pk in set(Cue.objects.exclude(schedule__in=busy).values_list("schedule", flat=True)):
        try:
            _start_next(pk)
        except Exception:  # one schedule must not stop the others
            logger.exception("Schedule %s could not queue its run", pk)


def _fire(schedule: Schedule, now: datetime) -> None:
    """Cue the slot that is due, and those that were missed while the server was off."""
    assert schedule.next_slot
    unfired = Schedule.objects.filter(pk=schedule.pk, next_slot=schedule.next_slot)
    if fault := slots.fault(schedule.cron, schedule.time_zone):
        unfired.update(next_slot=None, fault=fault)
        return
    line = (schedule.cron, schedule.time_zone)
    missed = takewhile(now.__ge__, slots.following(*line, schedule.next_slot))
    due = _merged(_cue(schedule, slot, slot) for slot in chain([schedule.next_slot], missed))
    with transaction.atomic():
        if unfired.update(next_slot=next(slots.following(*line, now))):
            _add(schedule, due)


@transaction.atomic
def fire(pk: int, slot: datetime, by: Run | None = None) -> None:
    """Cue a run of a schedule whose files have come, or whose workflow has succeeded."""
    if schedule := _locked(pk):
        if fault := slots.zone_fault(schedule.time_zone) or schedule.circle():
            Schedule.objects.filter(pk=pk).update(fault=fault)
        else:
            cue = _cue(schedule, slot, timezone.now())
            cue.fired_by = by
            _add(schedule, [cue])


def fire_followers(run: Run) -> None:
    """They get its slot and its outputs, so that a chain that is catching up works on one date."""
    followers = Schedule.objects.filter(after=run.workflow_id, enabled=True).order_by("pk")
    for pk in followers.values_list("pk", flat=True):
        fire(pk, run.slot or run.origin.created_at, run)


def _locked(pk: int) -> Schedule | None:
    return Schedule.objects.select_for_update().filter(pk=pk, enabled=True).first()


def _cue(schedule: Schedule, slot: datetime, due_at: datetime) -> Cue:
    params = to_text(slots.fill(schedule.param_values, slot, schedule.time_zone, schedule.cron))
    return Cue(schedule=schedule, trigger=schedule.trigger, slot=slot, params=params, due_at=due_at)


def _merged(cues: Iterable[Cue]) -> deque[Cue]:
    """The latest few. Of neighbours with the same parameters, one run does the work of all."""
    kept: deque[Cue] = deque(maxlen=MAX_WAITING)
    for cue in cues:
        if kept and kept[-1].work == cue.work:
            kept[-1].slot, kept[-1].fired_by = cue.slot, cue.fired_by
        else:
            kept.append(cue)
    return kept


def _add(schedule: Schedule, cues: Iterable[Cue]) -> None:
    kept = _merged([*schedule.cues.all(), *cues])
    for cue in kept:
        cue.save()
    schedule.cues.exclude(pk__in=[cue.pk for cue in kept]).delete()


@transaction.atomic
def _start_next(pk: int) -> None:
    schedule = _locked(pk)
    if schedule is None or Run.objects.unfinished().filter(schedule=pk).exists():
        return
    if cue := schedule.cues.first():
        cue.delete()
        if schedule.runs.filter(trigger=Run.Starter.CLOCK, slot=cue.slot).exists():
            return  # the machine's clock was put back
        cued = {name: getattr(cue, name) for name in ("trigger", "slot", "fired_by", "due_at")}
        _submit(schedule, json.loads(cue.params), **cued)


def retry(run: Run) -> None:
    """Queue a failed run's next attempt, which keeps the jobs that had succeeded."""
    assert run.schedule
    again = {"trigger": Run.Starter.RETRY, "attempt": run.attempt + 1, "resumes": run}
    _submit(run.schedule, run.param_values, slot=run.slot, fired_by=run.fired_by, **again)


def _submit(schedule: Schedule, params: Json, **fields: Any) -> None:
    """Nobody is there to be refused, so an invalid workflow fails as a run, in the history."""
    workflow = schedule.workflow
    document = submission.current_document(workflow)
    with suppress(WorkflowError):
        document = self_contained(document)
        document, _ = resolve(document)
    submission.create(
        document, params, workflow=workflow, name=str(workflow), schedule=schedule, **fields
    )
