"""Where tasks run: the interface, and the pool of local processes."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from engine.coordinator.dividing import Sizing
from engine.executors.slot import Outcome, Slot
from engine.task.messages import ChannelRows, Task

_SMALL_BYTES = 1 << 20
#: Less than a new process takes to load.
_WAIT_SECONDS = 0.2


class Executor:
    """Watches each task from a thread of its own. It is never given more than `slots` at once."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._threads = ThreadPoolExecutor(slots, "slot")
        self._abandon: dict[Future[Outcome], threading.Event] = {}

    def expect(self, size: int) -> None:
        """Before any task is submitted: gets ready for an input of this many bytes."""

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
        self._unused = self._all[:0:-1]
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._free.put(self._all[0])
        self._all[0].start()

    def expect(self, size: int) -> None:
        tasks = min(self.slots, Sizing(size + 1, runs_code=False).tasks(size))
        if tasks == 1:
            return
        while self._unused and self.slots - len(self._unused) < tasks:
            self._free.put(self._unused.pop())
        for slot in self._all[:tasks]:
            slot.warm()

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        slot = self._take(task)
        try:
            return slot.run(task, abandoned)
        finally:
            self._free.put(slot)

    def _take(self, task: Task) -> Slot:
        """A slot that has a process already, if one is free or a small task can wait for it."""
        small = isinstance(task.rows, ChannelRows) and task.rows.bytes < _SMALL_BYTES
        with contextlib.suppress(queue.Empty):
            return self._free.get(timeout=_WAIT_SECONDS if small else 0)
        with contextlib.suppress(IndexError):
            return self._unused.pop()
        return self._free.get()

    def close(self) -> None:
        super().close()
        for slot in self._all:  # each takes a while to give back its memory
            slot.kill()
        for slot in self._all:
            slot.close()
