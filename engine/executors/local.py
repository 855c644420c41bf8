"""Runs tasks in processes on this machine."""

import contextlib
import queue
from collections.abc import Callable

from engine.executors.base import Executor
from engine.executors.slot import Outcome, Slot
from engine.task.messages import ChannelRows, Task

_SMALL_BYTES = 1 << 20
#: Less than a new process takes to load.
_WAIT_SECONDS = 0.2


class LocalPool(Executor):
    """A process for each slot, so that one can be killed or die without harm to the rest."""

    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self._all = [Slot(str(number + 1)) for number in range(slots)]
        self._unused = self._all[:0:-1]
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._free.put(self._all[0])
        self._all[0].start()

    def expect(self, tasks: int) -> None:
        tasks = min(self.slots, tasks)
        if tasks == 1:
            return
        while self._unused and self.slots - len(self._unused) < tasks:
            self._free.put(self._unused.pop())
        for slot in self._all[:tasks]:
            slot.start()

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
