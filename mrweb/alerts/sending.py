"""Sending alerts: each channel's in order and in a thread of its own, until they get through."""

import logging
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Min, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from mrweb import storage, turns
from mrweb.alerts import services, wording
from mrweb.alerts.models import UNSENT, Alert, Channel
from mrweb.runs import background

logger = logging.getLogger(__name__)

FIRST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=10)
PATIENCE = timedelta(days=1)
#: After this, the keeper that was sending an alert is taken to be dead.
LEASE = timedelta(seconds=services.SEND_SECONDS + 60)
KEPT = timedelta(days=90)
_TONES: dict[str, str] = {Alert.Kind.FAILURE: "failure", Alert.Kind.RECOVERY: "success"}


def send_alerts() -> None:
    for channel in _due().values_list("channel", flat=True):
        background.start(send_to_channel, channel)


def _due() -> QuerySet[Alert]:
    """Only each channel's oldest, so that a recovery never overtakes its failure."""
    now, pending = timezone.now(), Alert.objects.filter(status=Alert.Delivery.PENDING)
    oldest = pending.order_by().values("channel").annotate(first=Min("pk")).values("first")
    unclaimed = Q(claimed_until=None) | Q(claimed_until__lt=now)
    return pending.filter(unclaimed, pk__in=oldest, next_attempt__lte=now)


def send_to_channel(pk: int) -> None:
    while alert := _due().filter(channel=pk).select_related("channel").first():
        unclaimed = _due().filter(pk=alert.pk, attempts=alert.attempts)
        if unclaimed.update(attempts=alert.attempts + 1, claimed_until=timezone.now() + LEASE):
            _attempt(alert)


def _attempt(alert: Alert) -> None:
    row = Alert.objects.filter(pk=alert.pk)
    if not connection.in_atomic_block:
        connection.close()  # the wait may be long
    try:
        tone = _TONES.get(alert.kind, "warning")
        services.send(alert.channel.url, alert.title, alert.text, _link(alert.path), tone)
    except services.NotSent as error:
        logger.warning("Alert %s was not sent to %s: %s", alert.pk, alert.channel, error)
        now = timezone.now()
        pause = min(FIRST_PAUSE * 2 ** min(alert.attempts, 10), LONGEST_PAUSE)
        is_stale = now - alert.created_at > PATIENCE
        status = Alert.Delivery.ABANDONED if is_stale else Alert.Delivery.PENDING
        row.update(status=status, error=str(error), next_attempt=now + pause, claimed_until=None)
    else:
        row.update(status=Alert.Delivery.SENT, error="", sent_at=timezone.now(), claimed_until=None)


def send_again(alerts: QuerySet[Alert]) -> int:
    """Makes those that haven't got through due now, even if they had been given up."""
    return alerts.filter(UNSENT).update(status=Alert.Delivery.PENDING, next_attempt=timezone.now())


def test(channel: Channel) -> str:
    """Sends a message now. Returns why that failed, or "" if it didn't."""
    text = f"This is a test of the channel {wording.plain(channel)}. Its alerts will come here."
    try:
        with turns.given_up():
            services.send(
                channel.url, "Test from mrweb", text, _link(reverse("alerts:list")), "info"
            )
    except services.NotSent as error:
        return str(error)
    send_again(channel.alerts.all())
    return ""


def _link(path: str) -> str:
    last = Path(settings.DATA_DIR, storage.ADDRESS)
    return (settings.PUBLIC_URL or (last.read_text() if last.exists() else "")) + path


def expire_alerts() -> None:
    Alert.objects.filter(created_at__lt=timezone.now() - KEPT).delete()
