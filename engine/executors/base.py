"""What the coordinator asks of any place where tasks run."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from engine.executors.slot import Outcome
from engine.task.messages import Task


class Executor:
    """Watches each task from a thread of its own. Those beyond `slots` wait their turn."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._threads = ThreadPoolExecutor(slots, "slot")
        self._abandon: dict[Future[Outcome], threading.Event] = {}

    def prepare(self, scratch: Path, inputs: Sequence[Path]) -> None:
        """Raises WorkflowError unless tasks can reach the run's folder and its input files."""

    def submit(self, task: Task) -> Future[Outcome]:
        abandoned = threading.Event()
        future = self._threads.submit(self._run, task, abandoned.is_set)
        self._abandon[future] = abandoned
        future.add_done_callback(self._abandon.pop)
        return future

    def kill(self, future: Future[Outcome]) -> None:
        """Ends the task's process. The future is done once it has ended."""
        if not future.cancel() and (abandoned := self._abandon.get(future)):
            abandoned.set()

    def release(self) -> None:
        """Begins to close, when no task is left but the run still has other things to do."""

    def close(self) -> None:
        for future in list(self._abandon):
            self.kill(future)
        self._threads.shutdown()

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        raise NotImplementedError
