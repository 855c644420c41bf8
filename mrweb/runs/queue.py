"""Run ids on their way through Redis. Losing or repeating one does no harm."""

import logging
import secrets
from datetime import timedelta

import django_rq
from django.conf import settings
from django.utils import timezone
from redis import RedisError
from rq import Queue, Worker
from rq.serializers import JSONSerializer

from mrweb.runs.models import Run

logger = logging.getLogger(__name__)

DELIVERY_TIME = timedelta(seconds=2)
WORKER_SILENCE = timedelta(seconds=15)


def get_queue() -> Queue:
    return django_rq.get_queue(serializer=JSONSerializer, commit_mode="auto")


def enqueue(pk: int) -> None:
    if not settings.REDIS_URL:
        return
    try:
        get_queue().enqueue_call(
            "mrweb.runs.execution.execute",
            args=(pk,),
            job_id=f"run-{pk}-{secrets.token_hex(4)}",
            description=f"Run {pk}",
            timeout=-1,  # RQ would otherwise end a run after 180 s
            result_ttl=600,
            failure_ttl=86_400,
        )
    except RedisError as error:
        logger.warning("Run %s will be queued when Redis is back: %s", pk, error)


def requeue() -> None:
    """Deliver again the queued runs that Redis never got, or has forgotten."""
    overdue = Run.objects.filter(
        status=Run.Status.QUEUED, created_at__lt=timezone.now() - DELIVERY_TIME
    )
    if not settings.REDIS_URL or not overdue.exists():
        return
    try:
        known = {job_id.rpartition("-")[0] for job_id in get_queue().get_job_ids()}
    except RedisError:
        return
    for pk in overdue.order_by("pk").values_list("pk", flat=True):
        if f"run-{pk}" not in known:
            enqueue(pk)


def obstacle() -> str:
    """Why queued runs can't start, or "" if a worker is there to take them."""
    if not settings.REDIS_URL:
        return ""
    try:
        workers = Worker.all(queue=get_queue(), serializer=JSONSerializer)
    except RedisError:
        return "Redis can't be reached. Queued runs will start when it is back."
    since = timezone.now() - WORKER_SILENCE
    if any(worker.last_heartbeat and worker.last_heartbeat > since for worker in workers):
        return ""
    return "No worker is alive. Queued runs will start when one does: start it with `mrweb worker`."
