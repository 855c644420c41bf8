"""Run ids on their way through Redis. Losing or repeating one does no harm."""

import logging
import secrets
from datetime import timedelta

import django_rq
from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from redis import RedisError
from rq import Queue, Worker
from rq.serializers import JSONSerializer
from rq.worker import BaseWorker

from mrweb.runs.models import Run, Trace

logger = logging.getLogger(__name__)

DELIVERY_TIME = timedelta(seconds=2)
WORKER_SILENCE = timedelta(seconds=15)
NO_WORKER = "No worker is alive, so queued runs wait. Start one with `mrweb worker`."
#: What a worker takes: each kind's model, and the function that a horse calls with its id.
KINDS: dict[str, tuple[type[Run] | type[Trace], str]] = {
    "run": (Run, "mrweb.runs.execution.horse.execute"),
    "trace": (Trace, "mrweb.runs.execution.tracing.execute"),
}


def get_queue() -> Queue:
    return django_rq.get_queue(serializer=JSONSerializer, commit_mode="auto")


def enqueue(pk: int, kind: str = "run") -> None:
    if not settings.REDIS_URL:
        return
    try:
        get_queue().enqueue_call(
            KINDS[kind][1],
            args=(pk,),
            job_id=f"{kind}-{pk}-{secrets.token_hex(4)}",
            description=f"{kind.capitalize()} {pk}",
            timeout=-1,  # RQ would otherwise end a run after 180 s
            result_ttl=600,
            failure_ttl=86_400,
        )
    except RedisError as error:
        logger.warning("%s %s will be queued when Redis is back: %s", kind.capitalize(), pk, error)


def waiting(seconds: float = 0) -> list[tuple[str, int]]:
    """The runs and traces that have been queued for so long, oldest first."""
    found = []
    for kind, (model, _) in KINDS.items():
        queued = model._default_manager.filter(status=Run.Status.QUEUED)
        if seconds:
            queued = queued.filter(created_at__lt=timezone.now() - timedelta(seconds=seconds))
        found += [(at, kind, pk) for at, pk in queued.values_list("created_at", "pk")]
    return [(kind, pk) for _, kind, pk in sorted(found)]


def requeue() -> None:
    """Deliver again what Redis never got, or has forgotten."""
    if not settings.REDIS_URL or not (overdue := waiting(DELIVERY_TIME.total_seconds())):
        return
    try:
        known = {job_id.rpartition("-")[0] for job_id in get_queue().get_job_ids()}
    except RedisError:
        return
    for kind, pk in overdue:
        if f"{kind}-{pk}" not in known:
            enqueue(pk, kind)


def obstacle() -> str:
    """Why queued runs can't start, or "" if a worker is there to take them."""
    if not settings.REDIS_URL:
        return NO_WORKER if _unattended() else ""
    try:
        return "" if live_workers() else NO_WORKER
    except RedisError:
        return "Redis can't be reached. Queued runs will start when it is back."


def live_workers() -> list[BaseWorker]:
    """Those that Redis has lately heard from."""
    workers = Worker.all(queue=get_queue(), serializer=JSONSerializer)
    since = timezone.now() - WORKER_SILENCE
    return [each for each in workers if each.last_heartbeat and each.last_heartbeat > since]


def _unattended() -> bool:
    """Without Redis no worker signs in, but an idle one would have taken a waiting run by now."""
    since = timezone.now() - WORKER_SILENCE
    waited = Run.objects.filter(status=Run.Status.QUEUED, created_at__lt=since)
    worked_on = Q(status=Run.Status.RUNNING) | Q(ended_at__gt=since, started_at__isnull=False)
    is_tracing = Trace.objects.filter(status=Run.Status.RUNNING).exists()
    return waited.exists() and not is_tracing and not Run.objects.filter(worked_on).exists()
