"""Runs one task at a time in a task process, within the limits on time and memory."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from engine.executors.forking import Forker, TaskProcess
from engine.ops import Code
from engine.planner.plan import Origin
from engine.processes import ending, over_memory
from engine.task.messages import Loss, Task, TaskResult

_POLL_SECONDS = 0.1


@dataclass
class Outcome:
    result: TaskResult | Loss
    worker: str
    started: float
    ended: float


class Slot:
    def __init__(self, name: str, forker: Forker) -> None:
        self.name, self.forker = name, forker
        self._child: TaskProcess | None = None
        self._lock = threading.Lock()

    @property
    def has_process(self) -> bool:
        return self._child is not None

    def start(self) -> TaskProcess:
        with self._lock:
            if self._child and self._child.channel.poll():  # between tasks, that is its end
                self._child.close()
                self._child = None
            self._child = self._child or self.forker.start()
            return self._child

    def kill(self) -> None:
        with self._lock:
            if self._child:
                self._child.kill()

    def close(self) -> int:
        with self._lock:
            child, self._child = self._child, None
            return child.close() if child else 0

    def run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        started = time.time()
        try:
            result = self._supervise(self.start(), task, abandoned)
        except ConnectionError:
            result = Loss("the task's process could not be started")
        return Outcome(result, self.name, started, time.time())

    def _supervise(
        self, child: TaskProcess, task: Task, abandoned: Callable[[], bool]
    ) -> TaskResult | Loss:
        origin: Origin | None = None
        runs_code = any(isinstance(node.op, Code) for node in task.program.walk())
        started = checked = time.monotonic()
        with contextlib.suppress(EOFError, OSError):
            child.channel.send(task)
            while not abandoned():
                if child.channel.poll(_POLL_SECONDS):
                    message = child.channel.recv()
                    if isinstance(message, Loss):
                        self.close()  # and with it whatever the crashed code had started
                    if isinstance(message, TaskResult | Loss):
                        return message
                    origin = message
                if time.monotonic() - checked >= _POLL_SECONDS:
                    checked = time.monotonic()
                    if broken := _broken_limit(child.pid, task, checked - started, runs_code):
                        self.close()
                        return replace(broken, origin=origin)
        return Loss(f"the task's process {ending(self.close())}", origin)


def _broken_limit(pid: int, task: Task, seconds: float, runs_code: bool) -> Loss | None:
    if seconds > task.resources.seconds:
        message = f"a task ran past the limit of {task.resources.seconds:g} s."
        return Loss(f"{message} Look for an endless loop.", final=True, code="time_limit")
    # Only code starts processes, and finding them is slow.
    if over := over_memory(pid, task.resources.memory, with_children=runs_code):
        return Loss(over, final=True, code="memory_limit")
    return None
