"""The server's chores. Each is safe to do from several processes at once."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.utils import timezone

from mrweb.alerts import raising, sending
from mrweb.runs import background, endings, retention
from mrweb.runs.backfills import running
from mrweb.runs.execution import queue, states, tracing
from mrweb.runs.models import Run, Trace
from mrweb.runs.schedules import arrivals, firing

logger = logging.getLogger(__name__)

SILENCE = timedelta(seconds=30)
RECOVERY_SECONDS = 10
#: For an alert that is on its way, which would be sent again if its arrival went unrecorded.
STOP_SECONDS = 3


def reap() -> None:
    """Fail the runs whose worker and horse both died, and so could tell nobody."""
    silent = Run.objects.filter(
        status=Run.Status.RUNNING, heartbeat_at__lt=timezone.now() - SILENCE
    )
    states.abandon(silent, f"The run's worker stopped answering. {states.RESUME_HINT}")
    lost = Trace.objects.filter(
        status=Run.Status.RUNNING, heartbeat_at__lt=timezone.now() - SILENCE
    )
    if lost.exists():  # an update would take SQLite's lock every second
        tracing.end(lost, Run.Status.FAILED, "The trace's worker stopped answering.")


# Each chore, with the seconds between its turns.
CHORES: dict[Callable[[], None], int] = {
    reap: 1,
    queue.requeue: 1,
    endings.settle_runs: 0,
    firing.fire_due: 0,
    arrivals.look_for_files: 1,
    running.advance_backfills: 0,
    raising.watch_the_time: 5,
    raising.watch_the_schedules: 5,
    sending.send_alerts: 0,
    retention.tidy: 2,
    retention.expire: 3600,
    tracing.expire: 3600,
    sending.expire_alerts: 3600,
    SessionStore.clear_expired: 3600,
}


def keep(stop: threading.Event) -> None:
    due = dict.fromkeys(CHORES, 0.0)
    last_turn = time.time()
    while not stop.is_set():
        # After the machine slept or the database was away, live runs are silent too, for a moment.
        if time.time() - last_turn > RECOVERY_SECONDS:
            due[reap] = time.monotonic() + RECOVERY_SECONDS
        last_turn = time.time()
        for chore, seconds in CHORES.items():
            if time.monotonic() >= due[chore]:
                done = _attempt(chore)
                due[chore] = time.monotonic() + (seconds if done else RECOVERY_SECONDS)
        stop.wait(0.5)
    background.wait(STOP_SECONDS)
    connection.close()


def _attempt(chore: Callable[[], None]) -> bool:
    try:
        chore()
    except Exception:
        logger.exception("The keeper failed to %s, and will try again", chore.__name__)
        connection.close()
        return False
    return True
