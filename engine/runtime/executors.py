"""Where tasks run: the interface, and the pool of local processes."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from engine.runtime.slot import Outcome, Slot
from engine.runtime.task import Task


class Executor:
    """Watches each task from a thread of its own. It is never given more than `slots` at once."""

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
        if abandoned := self._abandon.get(future):
            abandoned.set()

    def close(self) -> None:
        for future in list(self._abandon):
            self.kill(future)
        self._threads.shutdown()

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        raise NotImplementedError


class LocalPool(Executor):
    """A process for each slot, so that one can be killed or die without harm to the rest."""

    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self._all = [Slot(str(number + 1)) for number in range(slots)]
        # Last in, first out: a run of one task at a time then needs only one process.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        for slot in reversed(self._all):
            self._free.put(slot)
        self._all[0].start()

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        slot = self._free.get()
        try:
            return slot.run(task, abandoned)
        finally:
            self._free.put(slot)

    def close(self) -> None:
        super().close()
        for slot in self._all:
            slot.close()
