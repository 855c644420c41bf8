"""Trying a run's failed deliveries again, as a new run that computes nothing."""

import json

from django.db import transaction
from ninja.errors import HttpError

import engine
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.runs import overtaking, submission
from mrweb.runs.models import Run


def undelivered(run: Run) -> "list[engine.Delivery]":
    """Those whose rows are there to be delivered."""
    owed = [each for each in run.delivery_reports if each["status"] in ("failed", "cancelled")]
    if run.active or not owed:
        return []
    unfinished = set(run.jobs.exclude(status="succeeded").values_list("name", flat=True))
    return [each for each in owed if each["job"] not in unfinished]


@transaction.atomic
def submit(user: User, run: Run) -> Run:
    gate.require(user, gate.Role.EDITOR)
    submission.take_over(run)
    run = Run.objects.get(pk=run.pk)
    if not (owed := undelivered(run)):
        raise HttpError(409, "This run has no failed delivery, or hasn't ended.")
    if reason := overtaking.objection(run):
        raise HttpError(409, reason)
    waiting = {"status": "waiting", "error": None}
    deliveries = [{**each, **waiting} if each in owed else each for each in run.delivery_reports]
    return submission.create(
        json.loads(run.document),
        run.param_values,
        **{name: getattr(run, name) for name in ("workflow", "name", "slot", "plan", "sandbox")},
        fired_by=run.fired_by,
        created_by=user,
        resumes=run,
        redelivers=True,
        deliveries=json.dumps(deliveries),
        **(run.backfilled or {"as_of": run.as_of or run.created_at}),
    )
