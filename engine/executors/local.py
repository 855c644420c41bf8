"""Runs tasks in processes on this machine."""

import queue
from collections.abc import Callable

from engine.executors.base import Executor
from engine.executors.forking import Forker
from engine.executors.slot import Outcome, Slot
from engine.task.messages import Task

#: So many processes get ready while a run is checked. Any others start when a task needs them.
_EARLY = 2


class LocalPool(Executor):
    """A process for each slot, so that one can be killed or die without harm to the rest."""

    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self._forker = Forker()
        self._all = [Slot(str(number + 1), self._forker) for number in range(slots)]
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        for slot in reversed(self._all):
            self._free.put(slot)
        for slot in self._all[:_EARLY]:
            self._threads.submit(slot.start)

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        slot = self._free.get()
        try:
            return slot.run(task, abandoned)
        finally:
            self._free.put(slot)

    def release(self) -> None:
        if not any(slot.has_process for slot in self._all):
            self._forker.interrupt()
        for slot in self._all:  # each takes a while to give back its memory
            slot.kill()

    def close(self) -> None:
        self.release()
        super().close()
        for slot in self._all:
            slot.close()
        self._forker.close()
