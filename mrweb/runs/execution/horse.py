"""What a work horse does: claim one run, give it to the engine, and publish its results."""

import json
import logging
import os
import shutil
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q
from django.utils import timezone

import engine
from engine import Report, WorkflowError, durable, edit
from mrweb import cache
from mrweb.code_policy import code_policy
from mrweb.connections.models import known
from mrweb.datasets.models import Dataset
from mrweb.datasets.resolving import resolve
from mrweb.datasets.staging import link_or_copy
from mrweb.runs import overtaking
from mrweb.runs.execution import states
from mrweb.runs.execution.recorder import Recorder
from mrweb.runs.models import Run
from mrweb.runs.results import datasets

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.2
HEARTBEAT_SECONDS = 3
GRACE_SECONDS = 1.5  # for the engine to end by itself, once cancelled
WORKER_PID = "MRWEB_WORKER_PID"


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def execute(pk: int) -> None:
    """Execute a run, in a process forked for it by a worker."""
    worker = int(os.environ[WORKER_PID])
    if not states.claim(pk, worker_name(worker)):
        return
    run = Run.objects.get(pk=pk)
    watch = Watch(pk, worker)
    watch.start()
    try:
        states.publish(run, run_engine(run, watch.cancel))
    except WorkflowError as error:
        states.refuse(pk, error)
    except Exception as error:
        logger.exception("Run %s broke", pk)
        states.abandon(states.running(pk), f"The run broke: {error}. {states.RESUME_HINT}")
    finally:
        watch.finished.set()
        watch.join()
        connection.close()


def fail_unfinished(pk: int, error: str) -> None:
    """For a worker whose horse has ended. A second delivery must not fail another's run."""
    mine = Q(status=Run.Status.QUEUED) | Q(worker=worker_name(os.getpid()))
    try:
        states.abandon(Run.objects.filter(mine, pk=pk), f"{error} {states.RESUME_HINT}")
    except DatabaseError as problem:
        logger.warning("Run %s is left to the keeper: %s", pk, problem)
    finally:
        connection.close()  # the next horse must not inherit it


def run_engine(run: Run, cancel: threading.Event) -> Report:
    report = _redeliver(run, cancel) if run.redelivers else _compute(run, cancel)
    if report["status"] == "succeeded":
        datasets.prepare_for_followers(states.outputs(run, report))
    return report


def _redeliver(run: Run, cancel: threading.Event) -> Report:
    """From links to the earlier run's files, since an ended run never changes."""
    if (earlier := _last_folder(run)) is None:
        raise WorkflowError("The results that it was to deliver are gone. Run the workflow again.")
    if reason := overtaking.objection(run):  # a run that was ahead of it in the queue
        raise WorkflowError(reason)
    durable.make_folder(run.folder)
    draft = shutil.copytree(earlier, run.folder / "linked", copy_function=link_or_copy)
    durable.sync_tree(draft)
    durable.sync_name(draft.rename(run.out))
    return engine.deliver(run.out, connections=known(), listener=Recorder(run), cancel=cancel)


def _compute(run: Run, cancel: threading.Event) -> Report:
    document, locations = resolve(json.loads(run.document), run.fired_by_id)
    durable.make_folder(run.folder)
    recorder, policy = Recorder(run), code_policy()
    if any(edit.code_steps(document)):
        states.running(run.pk).update(sandbox=policy.confined)
    try:
        return engine.run(
            document,
            run.out,
            inputs=locations,
            params=run.param_values,
            workers=settings.RUN_WORKERS,
            memory=settings.RUN_MEMORY,
            task_seconds=settings.TASK_SECONDS,
            cluster=settings.CLUSTER,
            sandbox=policy,
            connections=known(),
            resume=_last_folder(run),
            cache=cache.shared(),
            fresh=run.fresh,
            listener=recorder,
            cancel=cancel,
        )
    finally:
        recorder.flush()
        for tag in {place.tag for place in locations.values() if place.tag}:
            if not Dataset.objects.filter(key=tag).exists():  # it was deleted meanwhile
                cache.shared().forget(tag)


def _last_folder(run: Run) -> Path | None:
    """Of the runs that this one resumes, the latest that left a report."""
    while run.resumes:
        if (run := run.resumes).results.report():
            return run.out
    return None


class Watch(threading.Thread):
    """Beats the run's heartbeat, and ends the run when it is cancelled or its worker is gone."""

    def __init__(self, pk: int, worker: int) -> None:
        super().__init__(daemon=True)
        self.pk = pk
        self.worker = worker
        self.beaten = time.monotonic()
        self.cancel = threading.Event()
        self.finished = threading.Event()

    def run(self) -> None:
        while os.getppid() == self.worker:
            if self.finished.wait(WATCH_SECONDS):
                break
            if not self._wanted():
                self.cancel.set()
                if not self.finished.wait(GRACE_SECONDS):
                    self._die("", Run.Status.CANCELLED)
        else:
            self._die(f"The run's worker was killed. {states.RESUME_HINT}", Run.Status.FAILED)
        connection.close()

    def _wanted(self) -> bool:
        run = states.running(self.pk)
        try:
            if time.monotonic() > self.beaten + HEARTBEAT_SECONDS:
                run.update(heartbeat_at=timezone.now())
                self.beaten = time.monotonic()
            return run.filter(cancelling=False).exists()
        except DatabaseError:
            connection.close()
            return True

    def _die(self, error: str, status: str) -> None:
        with suppress(DatabaseError):
            states.abandon(states.running(self.pk), error, status)
        os.kill(os.getpid(), signal.SIGKILL)  # the engine's workers die with this process
