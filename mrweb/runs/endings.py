"""What follows the end of a run: a retry, or else its alerts and the workflows that wait for it.

The keeper does this and not the run's own process, which may have been killed.
"""

import logging

from django.db import transaction
from django.utils import timezone

from mrweb.alerts import raising
from mrweb.runs.models import Run
from mrweb.runs.schedules import firing

logger = logging.getLogger(__name__)

ENDED = [status for status in Run.Status if status not in Run.ACTIVE]


def settle_runs() -> None:
    # With an order, or with NOT IN, SQLite would pass over the index and read every run.
    unsettled = Run.objects.listed().filter(settled=False, status__in=ENDED).order_by()
    now = timezone.now()
    for run in sorted(unsettled, key=lambda run: (run.ended_at or now, run.pk)):
        if (run.retry_at or now) > now:
            continue
        try:
            _settle(run)
        except Exception:  # one run must not keep the others' alerts back
            logger.exception("What follows run %s could not be done", run.pk)


@transaction.atomic
def _settle(run: Run) -> None:
    row = Run.objects.filter(pk=run.pk)
    if not row.filter(settled=False).select_for_update().exists():  # as by whoever resumes it
        return
    is_retried = run.retry_at is not None
    row.update(settled=True)
    if is_retried:
        row.update(seen=True)  # the last attempt speaks for all
        firing.retry(run)
    elif run.workflow_id and run.trigger != Run.Starter.BACKFILL:
        raising.run_ended(run)
        if run.status == Run.Status.SUCCEEDED:
            firing.fire_followers(run)
