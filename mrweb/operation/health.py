import socket

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from redis import RedisError

from mrweb.accounts.models import User
from mrweb.runs.execution import queue


@login_not_required
@never_cache
@require_safe
def health(request: HttpRequest) -> JsonResponse:
    """503 when pages can't be served; with `?queue`, also when runs can't start."""
    try:
        User.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "down", "detail": "The database failed."}, status=503)
    if obstacle := queue.obstacle():
        status = 503 if "queue" in request.GET else 200
        return JsonResponse({"status": "degraded", "detail": obstacle}, status=status)
    return JsonResponse({"status": "ok"})


def worker_is_alive_here() -> bool:
    if not settings.REDIS_URL:
        return False
    try:
        return any(worker.hostname == socket.gethostname() for worker in queue.live_workers())
    except RedisError:
        return False
