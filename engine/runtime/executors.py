"""Where tasks run: the interface, and the pool of local processes."""

import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from engine.runtime.slot import Outcome, Slot
from engine.runtime.task import Task


class Executor(Protocol):
    #: How many tasks it runs at once. It is never given more.
    slots: int

    def prepare(self, scratch: Path, inputs: Sequence[Path]) -> None:
        """Raises WorkflowError unless tasks can reach the run's folder and its input files."""

    def submit(self, task: Task) -> Future[Outcome]: ...

    def kill(self, future: Future[Outcome]) -> None:
        """Ends the task's process. The future is done once it has."""

    def close(self) -> None:
        """Ends every task and process."""


class LocalPool:
    """A process for each slot, so that one can be killed or die without harm to the rest."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._all = [Slot(str(number + 1)) for number in range(slots)]
        # Last in, first out: a run of one task at a time then needs only one process.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        for slot in reversed(self._all):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(slots, "slot")
        self._abandon: dict[Future[Outcome], threading.Event] = {}
        self._all[0].start()

    def prepare(self, scratch: Path, inputs: Sequence[Path]) -> None:
        pass

    def submit(self, task: Task) -> Future[Outcome]:
        abandoned = threading.Event()
        future = self._threads.submit(self._run, task, abandoned)
        self._abandon[future] = abandoned
        future.add_done_callback(self._abandon.pop)
        return future

    def _run(self, task: Task, abandoned: threading.Event) -> Outcome:
        slot = self._free.get()
        try:
            return slot.run(task, abandoned)
        finally:
            self._free.put(slot)

    def kill(self, future: Future[Outcome]) -> None:
        if abandoned := self._abandon.get(future):
            abandoned.set()

    def close(self) -> None:
        for future in list(self._abandon):
            self.kill(future)
        self._threads.shutdown()
        for slot in self._all:
            slot.close()
