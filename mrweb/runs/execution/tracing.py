"""What a work horse does with a trace. As for a run, each change is a conditional update."""

import json
import logging
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

import engine
from mrweb.code_policy import code_policy
from mrweb.connections.models import known
from mrweb.runs.execution import horse, states
from mrweb.runs.models import Run, Trace

logger = logging.getLogger(__name__)

#: A trace holds lines of the inputs, and is quick to make again.
KEPT = timedelta(days=1)


def end(traces: QuerySet[Trace], status: str, error: str = "", answer: str = "null") -> None:
    active = traces.filter(status__in=Run.ACTIVE)
    active.update(status=status, error=states.storable(error), answer=answer)


def execute(pk: int) -> None:
    worker, traces = int(os.environ[horse.WORKER_PID]), Trace.objects.filter(pk=pk)
    if not traces.filter(status=Run.Status.QUEUED).update(
        status=Run.Status.RUNNING, worker=horse.worker_name(worker), heartbeat_at=timezone.now()
    ):
        return
    cancel, finished = threading.Event(), threading.Event()
    watch = threading.Thread(target=_watch, args=(traces, worker, cancel, finished), daemon=True)
    watch.start()
    try:
        answer(traces.get(), cancel)
    except Exception as error:
        logger.exception("Trace %s broke", pk)
        end(traces, Run.Status.FAILED, f"The trace broke: {error}.")
    finally:
        finished.set()
        watch.join()
        connection.close()


def answer(trace: Trace, cancel: threading.Event) -> None:
    traces = Trace.objects.filter(pk=trace.pk)
    try:
        found = engine.trace_run(
            trace.run.out,
            engine.Question(**json.loads(trace.question)),
            trace.folder,
            workers=settings.RUN_WORKERS,
            sandbox=code_policy(),
            connections=known(),
            cancel=cancel,
        )
    except engine.TraceError as error:
        end(traces, Run.Status.FAILED, str(error))
    else:
        end(traces, Run.Status.SUCCEEDED if found else Run.Status.CANCELLED, "", json.dumps(found))
    if not Run.objects.filter(pk=trace.run_id).exists():  # it was deleted meanwhile
        shutil.rmtree(trace.run.folder, ignore_errors=True)


def _watch(
    traces: QuerySet[Trace], worker: int, cancel: threading.Event, finished: threading.Event
) -> None:
    running, beaten = traces.filter(status=Run.Status.RUNNING), time.monotonic()
    while not finished.wait(horse.WATCH_SECONDS):
        with suppress(DatabaseError):
            if os.getppid() != worker:
                end(traces, Run.Status.FAILED, "The trace's worker was killed.")
            if time.monotonic() > beaten + horse.HEARTBEAT_SECONDS:
                beaten = time.monotonic()
                running.update(heartbeat_at=timezone.now())
            if not running.exists():
                cancel.set()
                if not finished.wait(horse.GRACE_SECONDS):
                    os.kill(os.getpid(), signal.SIGKILL)  # its task processes die with it
    connection.close()


def fail_unfinished(pk: int, error: str) -> None:
    """For a worker whose horse has ended."""
    mine = Q(status=Run.Status.QUEUED) | Q(worker=horse.worker_name(os.getpid()))
    with suppress(DatabaseError):  # it is then left to the keeper
        end(Trace.objects.filter(mine, pk=pk), Run.Status.FAILED, error.replace("run's", "trace's"))
    connection.close()


def expire() -> None:
    for trace in Trace.objects.filter(created_at__lt=timezone.now() - KEPT).exclude(
        status=Run.Status.RUNNING
    ):
        shutil.rmtree(trace.folder, ignore_errors=True)
        trace.delete()
