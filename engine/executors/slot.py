"""Runs one task at a time in a worker process, within the limits on time, memory and logs."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import wait

from engine import limits
from engine.errors import FailureCode
from engine.executors import process
from engine.ids import JobId
from engine.planner.plan import Origin
from engine.task.messages import Task, TaskResult

_POLL_SECONDS = 0.1
#: Allowed beyond a worker's memory, for Python and its libraries.
MEMORY_MARGIN = 256 << 20


@dataclass(frozen=True)
class Loss:
    """An attempt that gave no result."""

    message: str
    #: Whose code was running.
    origin: Origin | None = None
    #: It broke a limit, and would again.
    final: bool = False
    code: FailureCode | None = None


@dataclass
class Outcome:
    result: TaskResult | Loss
    worker: str
    started: float
    ended: float
    log: list[tuple[JobId, str]] = field(default_factory=list)


class _Log:
    def __init__(self) -> None:
        self._printed: dict[JobId, bytearray] = {}

    def drain(self, output: int, job: JobId) -> None:
        # One read empties a pipe, and a flood must not keep the limits from being checked.
        with contextlib.suppress(BlockingIOError):
            if chunk := os.read(output, 1 << 20):
                printed = self._printed.setdefault(job, bytearray())
                printed += chunk[: limits.TASK_LOG_BYTES + 1 - len(printed)]

    def entries(self) -> list[tuple[JobId, str]]:
        cut = f"\n[The rest is left out: a task may print {limits.TASK_LOG_BYTES:,} bytes.]"
        return [
            (job, text.decode(errors="replace") + cut * (len(text) > limits.TASK_LOG_BYTES))
            for job, text in self._printed.items()
        ]


class Slot:
    def __init__(self, name: str) -> None:
        self.name = name
        self._worker: process.Supervised | None = None
        self._lock = threading.Lock()

    def start(self) -> process.Supervised:
        with self._lock:
            if self._worker and self._worker.has_ended():
                self._worker.close()
                self._worker = None
            self._worker = self._worker or process.take()
            return self._worker

    def warm(self) -> None:
        """Has the worker load what large tasks need, without waiting for it."""
        with contextlib.suppress(OSError):  # its first task will tell how it died
            self.start().channel.send(None)

    def kill(self) -> None:
        with self._lock:
            if self._worker:
                self._worker.kill()

    def close(self) -> int:
        with self._lock:
            worker, self._worker = self._worker, None
            return worker.close() if worker else 0

    def run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        started, log = time.time(), _Log()
        result = self._supervise(self.start(), task, log, abandoned)
        return Outcome(result, self.name, started, time.time(), log.entries())

    def _supervise(
        self, worker: process.Supervised, task: Task, log: _Log, abandoned: Callable[[], bool]
    ) -> TaskResult | Loss:
        origin: Origin | None = None
        job = next(iter(task.jobs))
        started = checked = time.monotonic()
        try:
            worker.channel.send(task)
            while not abandoned():
                ready = wait([worker.channel, worker.output], _POLL_SECONDS)
                log.drain(worker.output, job)
                if worker.channel in ready:
                    message = worker.channel.recv()
                    if isinstance(message, TaskResult):
                        return message
                    origin = message
                    job = origin.job if origin else job
                    worker.channel.send(None)
                if time.monotonic() - checked >= _POLL_SECONDS:
                    checked = time.monotonic()
                    if worker.has_ended():
                        break
                    if broken := _broken_limit(worker.pid, task, checked - started, origin):
                        self.close()
                        return broken
        except (EOFError, OSError):
            log.drain(worker.output, job)
        return Loss(_death(self.close()), origin)


def _broken_limit(pid: int, task: Task, seconds: float, origin: Origin | None) -> Loss | None:
    import psutil

    if seconds > task.resources.seconds:
        message = f"a task ran past the limit of {task.resources.seconds:g} s."
        return Loss(f"{message} Look for an endless loop.", origin, final=True, code="time_limit")
    held = 0
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        # Only code starts processes, and finding them is slow.
        for member in (worker, *(worker.children(recursive=True) if origin else ())):
            held += member.memory_info().rss
    if held > task.resources.memory + MEMORY_MARGIN:
        message = f"a task went over the memory limit of {task.resources.memory / 1e6:,.0f} MB."
        return Loss(f"{message} Hold fewer rows at once.", origin, final=True, code="memory_limit")
    return None


def _death(status: int) -> str:
    if status >= 0:
        return f"the task's process exited with status {status}"
    return f"the task's process was ended by a signal ({signal.strsignal(-status)})"
