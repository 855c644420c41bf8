from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Path, Router, Status
from ninja.pagination import paginate

from mrweb.accounts import gate
from mrweb.datasets.models import Dataset
from mrweb.runs.models import Schedule
from mrweb.runs.schemas import Id, ScheduleIn, ScheduleOut
from mrweb.workflows.models import Workflow, to_text

router = Router(tags=["schedules"])


@transaction.atomic
def _save(schedule: Schedule, body: ScheduleIn) -> Schedule:
    triggers = [trigger for trigger, (name, _) in Schedule.NEEDS.items() if getattr(body, name)]
    if len(triggers) != 1:
        raise ValidationError("Say when it fires: give exactly one of cron, dataset and after.")
    schedule.trigger = triggers[0]
    schedule.dataset = get_object_or_404(Dataset, pk=body.dataset) if body.dataset else None
    schedule.after = get_object_or_404(Workflow, pk=body.after) if body.after else None
    schedule.retries, schedule.retry_minutes = body.retries, body.retry_minutes
    schedule.workflow = get_object_or_404(Workflow, pk=body.workflow)
    schedule.cron, schedule.time_zone = body.cron, body.time_zone
    schedule.params, schedule.enabled = to_text(body.params), body.enabled
    schedule.full_clean()
    schedule.save()
    return schedule


@router.get("", response=list[ScheduleOut])
@paginate
def list_schedules(request: HttpRequest) -> QuerySet[Schedule]:
    return Schedule.objects.select_related("dataset", "after").order_by("pk")


@router.post("", response={201: ScheduleOut})
def create_schedule(request: HttpRequest, body: ScheduleIn) -> Status[Schedule]:
    return Status(201, _save(Schedule(created_by=gate.user_of(request)), body))


@router.get("/{int:schedule_id}", response=ScheduleOut)
def get_schedule(request: HttpRequest, schedule_id: Path[Id]) -> Schedule:
    return get_object_or_404(Schedule, pk=schedule_id)


@router.put("/{int:schedule_id}", response=ScheduleOut)
def change_schedule(request: HttpRequest, schedule_id: Path[Id], body: ScheduleIn) -> Schedule:
    return _save(get_object_or_404(Schedule, pk=schedule_id), body)


@router.delete("/{int:schedule_id}", response={204: None})
def delete_schedule(request: HttpRequest, schedule_id: Path[Id]) -> Status[None]:
    get_object_or_404(Schedule, pk=schedule_id).delete()
    return Status(204, None)
