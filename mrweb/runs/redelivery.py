"""Trying a run's failed deliveries again, as a new run that computes nothing."""

import json

from django.db import transaction
from django.db.models import Q
from ninja.errors import HttpError

import engine
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.runs import submission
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
    run = Run.objects.select_for_update().get(pk=run.pk)  # a second click waits here
    if not (owed := undelivered(run)):
        raise HttpError(409, "This run has no failed delivery, or hasn't ended.")
    if later := run.resumed_by.first():  # it may have appended the rows already
        raise HttpError(409, f"Run {later.pk} has taken over from this one. Go on from there.")
    _require_nothing_newer(run, owed)
    waiting = {"status": "waiting", "error": None}
    deliveries = [{**each, **waiting} if each in owed else each for each in run.delivery_reports]
    return submission.create(
        json.loads(run.document),
        run.param_values,
        **{name: getattr(run, name) for name in ("workflow", "name", "slot", "plan", "sandbox")},
        created_by=user,
        resumes=run,
        redelivers=True,
        as_of=run.as_of or run.created_at,
        deliveries=json.dumps(deliveries),
    )


def _require_nothing_newer(run: Run, owed: "list[engine.Delivery]") -> None:
    """Rows that are replaced by key or by partition are taken to differ when the parameters do."""
    first = run
    while first.redelivers and first.resumes:
        first = first.resumes
    partitioned = {o.name for o in first.outputs.all() if json.loads(o.layout)["partition_by"]}
    later = Run.objects.listed().filter(workflow=run.workflow_id or 0, pk__gt=first.pk)
    of_older = Q(redelivers=True, as_of__lte=first.as_of or first.created_at)
    for other in later.exclude(of_older).exclude(deliveries="[]"):
        made = [each["to"] for each in other.delivery_reports if each["status"] == "succeeded"]
        for each in (each for each in owed if each["to"] in made):
            is_keyed = each["to"].get("replace_by") or each["output"] in partitioned
            is_apart = is_keyed and other.param_values != run.param_values
            if each["to"].get("mode") != "append" and not is_apart:
                raise HttpError(
                    409,
                    f"Run {other.pk} has since delivered to {engine.described(each['to'])}, and "
                    "this run's older rows would replace that. Resume it, to deliver current ones.",
                )
