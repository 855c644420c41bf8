"""The process that takes queued runs, and forks a work horse for each."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from django.conf import settings
from django.db import DatabaseError, connection
from redis import RedisError
from redis.client import Pipeline
from rq import Queue, Worker, worker_registration
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer

import engine
from mrweb.runs.execution import horse, queue, tracing

logger = logging.getLogger(__name__)

BEAT_SECONDS = 5
POLL_SECONDS = 0.1
STOP_SECONDS = 4
KILLED = "The run's process was killed, perhaps for lack of memory."
STOPPED = "The run's worker was stopped."
HORSES = {"run": horse, "trace": tracing}


def work() -> None:
    """Take runs until SIGTERM or SIGINT: from Redis, or from the database if there is none."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _stop)
    engine.warm_up()
    while settings.REDIS_URL:
        runs = queue.get_queue()
        try:
            RunWorker([runs], connection=runs.connection).work(logging_level="WARNING")
        except RedisError as error:
            logger.warning("The worker is waiting for Redis: %s", error)
        time.sleep(1)
    _prepare()
    while True:
        if (oldest := _oldest_queued()) is None:
            time.sleep(POLL_SECONDS)
        else:
            _fork_horse(*oldest)


class RunWorker(Worker):
    """An RQ worker that outlasts Redis outages, and lets no run outlast its horse."""

    max_connection_wait_time = 1.0
    pubsub_thread: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["serializer"] = JSONSerializer  # `rqworker` would ask for pickle
        kwargs["job_monitoring_interval"] = BEAT_SECONDS
        super().__init__(*args, **kwargs)
        _prepare()

    @property
    def dequeue_timeout(self) -> int:
        return BEAT_SECONDS

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        if pipeline is None and not self.connection.hexists(self.key, "birth"):  # Redis was emptied
            self.connection.hset(self.key, mapping=self.serialize())
            worker_registration.register(self)
        super().heartbeat(timeout or 60, pipeline)

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        with suppress(RedisError):  # a run needs nothing more from Redis
            self.heartbeat()
            super().maintain_heartbeats(job, execution)

    def execute_job(self, job: Job, queue: Queue) -> None:
        cause = STOPPED
        try:
            with suppress(RedisError):
                super().execute_job(job, queue)
            cause = KILLED
        finally:
            if self.horse_pid:
                _end_horse(self.horse_pid)
            if os.environ.pop("RQ_JOB_ID", None):  # set by the fork; else the run was never tried
                HORSES.get(job.id.partition("-")[0], horse).fail_unfinished(job.args[0], cause)
        engine.warm_up()

    def subscribe(self) -> None:
        # RQ's own listener sleeps 60 s at a time, and stopping the worker may wait for it.
        self.pubsub = self.connection.pubsub()
        self.pubsub.subscribe(**{self.pubsub_channel_name: self.handle_payload})
        self.pubsub_thread = self.pubsub.run_in_thread(
            sleep_time=0.25, daemon=True, exception_handler=self._pubsub_exception_handler
        )

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        _stop(signum, frame)

    def teardown(self) -> None:
        with suppress(RedisError):
            super().teardown()  # type: ignore[no-untyped-call]


def _prepare() -> None:
    os.environ[horse.WORKER_PID] = str(os.getpid())
    engine.preload()
    connection.close()


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, signal.SIG_IGN)  # a second signal must not cut the tidying short
    # A library may swallow the exception, or be waiting for Redis. A horse notices either exit.
    deadline = threading.Timer(STOP_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    raise SystemExit


def _oldest_queued() -> tuple[str, int] | None:
    try:
        return next(iter(queue.waiting()), None)
    except DatabaseError as error:
        logger.warning("The worker is waiting for the database: %s", error)
        connection.close()
        time.sleep(1)
        return None


def _fork_horse(kind: str, pk: int) -> None:
    connection.close()
    if (pid := os.fork()) == 0:
        try:
            os.setpgrp()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            HORSES[kind].execute(pk)
        finally:
            os._exit(0)
    cause = STOPPED
    try:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        cause = KILLED
    finally:
        _end_horse(pid)
        HORSES[kind].fail_unfinished(pk, cause)
    engine.warm_up()


def _end_horse(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
