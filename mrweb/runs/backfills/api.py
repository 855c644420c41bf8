from datetime import date, datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Path, Router, Schema, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from mrweb import dates
from mrweb.accounts import gate
from mrweb.runs.backfills import running
from mrweb.runs.models import Backfill
from mrweb.runs.schemas import Id, Params
from mrweb.workflows.models import Workflow

router = Router(tags=["backfills"])


class BackfillIn(Schema):
    workflow: Id
    first: date
    last: date = Field(description=f"Included. The range may take up to {dates.MAX_RUNS:,} runs")
    every: dates.Period = "day"
    params: Params = Field(
        {}, description="Text may hold {date}. If none does, the one date parameter gets it"
    )


class BackfillOut(Schema):
    id: int
    url: str = Field(alias="get_absolute_url", description="The backfill's page")
    workflow: int = Field(alias="workflow_id")
    first: date
    last: date
    every: dates.Period
    params: dict[str, Any] = Field(alias="param_values")
    status: Backfill.Standing
    total: int = Field(description="Its dates")
    succeeded: int
    failed: int
    user: str | None = Field(None, alias="created_by.username")
    created_at: datetime
    ended_at: datetime | None


def _backfill(pk: int) -> Backfill:
    return get_object_or_404(Backfill.objects.counted(), pk=pk)


@router.get("", response=list[BackfillOut])
@paginate
def list_backfills(request: HttpRequest) -> QuerySet[Backfill]:
    """Newest first."""
    return Backfill.objects.counted()


@router.post("", response={201: BackfillOut})
def create_backfill(request: HttpRequest, body: BackfillIn) -> Status[Backfill]:
    """Runs the workflow as it is now for each date, oldest first and one at a time."""
    workflow = get_object_or_404(Workflow, pk=body.workflow)
    user = gate.user_of(request)
    made = running.start(user, workflow, body.first, body.last, body.every, body.params)
    return Status(201, _backfill(made.pk))


@router.get("/{int:backfill_id}", response=BackfillOut)
def get_backfill(request: HttpRequest, backfill_id: Path[Id]) -> Backfill:
    """Its runs so far are at /runs?backfill=."""
    return _backfill(backfill_id)


@router.post("/{int:backfill_id}/cancel", response=BackfillOut)
def cancel_backfill(request: HttpRequest, backfill_id: Path[Id]) -> Backfill:
    """Cancels its present run, and starts no more."""
    if not running.cancel(_backfill(backfill_id)):
        raise HttpError(409, "This backfill has ended already.")
    return _backfill(backfill_id)
