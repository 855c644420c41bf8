from datetime import datetime
from typing import Annotated

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Path, Router, Schema, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from mrweb.accounts.gate import require_admin
from mrweb.alerts import sending
from mrweb.alerts.models import MAX_MINUTES, Alert, Channel, Rule
from mrweb.runs.schemas import Id, Text
from mrweb.workflows.models import Workflow

router, channels, rules = (Router(tags=["alerts"]) for _ in range(3))
routers = {"channels": channels, "workflows": rules}

Minutes = Annotated[int, Field(ge=1, le=MAX_MINUTES)]


class AlertOut(Schema):
    id: int
    channel: int = Field(alias="channel_id")
    workflow: int | None = Field(alias="workflow_id")
    kind: Alert.Kind
    title: str
    text: str
    url: str = Field(alias="path", description="The page that it links to")
    status: Alert.Delivery
    attempts: int
    error: str = Field(description="Why the last attempt failed")
    created_at: datetime
    sent_at: datetime | None


class ChannelIn(Schema):
    name: Text
    url: Text = Field("", description="An Apprise URL. In a change, leave it out to keep it")


class ChannelOut(Schema):
    id: int
    name: str
    service: str


class Tested(Schema):
    sent: bool
    error: str


class AlertRule(Schema):
    channels: list[Id] = Field(max_length=100, description="With none, no alert is sent")
    failure: bool = True
    recovery: bool = True
    checks: bool = True
    late_minutes: Minutes | None = 15
    overlong_minutes: Minutes | None = 60
    by_hand: bool = Field(True, description="Also for runs that people and the API start")


@router.get("", response=list[AlertOut])
@paginate
def list_alerts(request: HttpRequest) -> QuerySet[Alert]:
    """Newest first."""
    return Alert.objects.all()


@router.post("/{int:alert_id}/retry", response=AlertOut)
def retry_alert(request: HttpRequest, alert_id: Path[Id]) -> Alert:
    """Makes an alert that hasn't got through due now."""
    alert = get_object_or_404(Alert, pk=alert_id)
    if not sending.send_again(Alert.objects.filter(pk=alert_id)):
        raise HttpError(409, "This alert has been sent, or has not been tried yet.")
    alert.refresh_from_db()
    return alert


def _save(channel: Channel, body: ChannelIn) -> Channel:
    channel.name, channel.url = body.name, body.url or channel.url
    if not channel.url:
        raise ValidationError("Give the channel's url.")
    channel.full_clean()
    channel.save()
    sending.send_again(channel.alerts.all())
    return channel


@channels.get("", response=list[ChannelOut])
@paginate
def list_channels(request: HttpRequest) -> QuerySet[Channel]:
    """A channel's URL is never given out."""
    return Channel.objects.defer("url")


@channels.post("", response={201: ChannelOut})
def create_channel(request: HttpRequest, body: ChannelIn) -> Status[Channel]:
    """For admins."""
    require_admin(request)
    return Status(201, _save(Channel(), body))


@channels.put("/{int:channel_id}", response=ChannelOut)
def change_channel(request: HttpRequest, channel_id: Path[Id], body: ChannelIn) -> Channel:
    """For admins."""
    require_admin(request)
    return _save(get_object_or_404(Channel, pk=channel_id), body)


@channels.delete("/{int:channel_id}", response={204: None})
def delete_channel(request: HttpRequest, channel_id: Path[Id]) -> Status[None]:
    """For admins. Its alerts go with it."""
    require_admin(request)
    get_object_or_404(Channel, pk=channel_id).delete()
    return Status(204, None)


@channels.post("/{int:channel_id}/test", response=Tested)
def test_channel(request: HttpRequest, channel_id: Path[Id]) -> Tested:
    """For admins. Sends a message, and waits for the outcome."""
    require_admin(request)
    fault = sending.test(get_object_or_404(Channel, pk=channel_id))
    return Tested(sent=not fault, error=fault)


@rules.get("/{int:id}/alerts", response=AlertRule)
def get_alert_rule(request: HttpRequest, id: Path[Id]) -> AlertRule:
    rule = Rule.of(get_object_or_404(Workflow, pk=id))
    chosen = list(rule.channels.values_list("pk", flat=True)) if rule.pk else []
    settings = {name: getattr(rule, name) for name in AlertRule.model_fields if name != "channels"}
    return AlertRule(channels=chosen, **settings)


@rules.put("/{int:id}/alerts", response=AlertRule)
def set_alert_rule(request: HttpRequest, id: Path[Id], body: AlertRule) -> AlertRule:
    with transaction.atomic():
        workflow = get_object_or_404(Workflow, pk=id)
        known = Channel.objects.values_list("pk", flat=True)
        if unknown := set(body.channels) - set(known):
            raise ValidationError(f"There is no channel {min(unknown)}. /channels lists them.")
        settings = body.model_dump(exclude={"channels"})
        rule, _ = Rule.objects.update_or_create(workflow=workflow, defaults=settings)
        rule.channels.set(body.channels)
    return get_alert_rule(request, id)
