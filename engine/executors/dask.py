"""Sends tasks to a Dask cluster whose workers share the run's folder.

Dask can't stop a running call, so each attempt runs in a child of the Dask worker, under the same
supervision as a local one. Signals pass as empty files beside the attempt's folder.
"""

import contextlib
import importlib.metadata
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import distributed

from engine.errors import WorkflowError
from engine.executors.base import Executor
from engine.executors.forking import Forker
from engine.executors.slot import Outcome, Slot
from engine.task.messages import Loss, Task

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
#: How long a task waits while the cluster has no worker, and a kill for its confirmation.
_NO_WORKER_SECONDS, _KILL_SECONDS = 60, 2
#: A child that no task has wanted for this long is ended, in case its run has died.
_IDLE_SECONDS = 30
_INPUTS_CHECKED = 100
_dask: Any = distributed


class Cluster(Executor):
    def __init__(self, address: str, most: int | None) -> None:
        try:
            self._client = _dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WorkflowError(
                f"There is no Dask scheduler at {address}: {error}. "
                "Start one, or give an address such as tcp://HOST:8786."
            ) from None
        threads = sum(self._client.nthreads().values())
        if not threads:
            self._client.close()
            raise WorkflowError(f"The cluster at {address} has no workers. Start one.")
        super().__init__(min(threads, most or threads))
        self._scratch: Path | None = None

    def prepare(self, scratch: Path, inputs: Sequence[Path]) -> None:
        ours = importlib.metadata.version("mrweb")
        versions = self._client.run(importlib.metadata.version, "mrweb", on_error="return")
        faults = [
            f"The cluster's worker {worker} has mrweb {version}. Install {ours} there."
            if isinstance(version, str)
            else f"The cluster's worker {worker} has no mrweb. Install {ours} there."
            for worker, version in versions.items()
            if version != ours
        ]
        if not faults:
            # A new name, since a worker may have another folder of the same path.
            probe = scratch / f"probe-{time.time_ns()}"
            probe.mkdir()
            sample = inputs[:: len(inputs) // _INPUTS_CHECKED + 1]
            faults = [
                f"The cluster's worker {worker} can't {fault}. Mount it there at the same path."
                for worker, fault in self._client.run(_unreachable, probe, sample).items()
                if fault
            ]
        if faults:
            raise WorkflowError("\n".join(faults))
        self._scratch = scratch

    def _run(self, task: Task, abandoned: Callable[[], bool]) -> Outcome:
        started = last_worker = time.time()
        deadline = float("inf")
        try:
            future = self._client.submit(_attempt, task, pure=False)
            # Not result(timeout): one that ends in mid-fetch cancels other threads' fetches too.
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while time.time() < deadline:
                if done.wait(_POLL_SECONDS):
                    outcome: Outcome = future.result(_NO_WORKER_SECONDS)
                    return outcome
                if abandoned() and deadline == float("inf"):
                    task.folder.with_suffix(".abandoned").touch()
                    deadline = time.time() + _KILL_SECONDS
                elif time.time() - last_worker > 1 and self._client.nthreads():
                    last_worker = time.time()
                elif time.time() - last_worker > _NO_WORKER_SECONDS:
                    break
            future.cancel()
            loss = Loss("the cluster has no workers. Start one, and resume the run.", final=True)
        except (Exception, CancelledError) as error:
            loss = Loss(f"the cluster lost the task ({type(error).__name__}: {error})")
        return Outcome(loss, "cluster", started, time.time())

    def close(self) -> None:
        super().close()
        if self._scratch and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(_end_children, self._scratch, on_error="ignore")
        self._client.close()


# The rest runs in a Dask worker.

_lock = threading.Lock()
#: Each run's idle children, with the timers that will end them.
_idle: dict[Slot, tuple[Path, threading.Timer]] = {}
_numbers = itertools.count(1)


def _unreachable(probe: Path, inputs: Sequence[Path]) -> str | None:
    try:
        (probe / "seen").touch()
    except OSError:
        return f"write to {probe.parents[2]}"
    return next((f"see {path}" for path in inputs if not path.exists()), None)


def _attempt(task: Task) -> Outcome:
    worker, run = _dask.get_worker(), task.resources.scratch
    try:
        task.folder.with_suffix(".begun").touch(exist_ok=False)
    except FileExistsError:
        # Dask runs a dead worker's task again by itself. Retrying is the coordinator's to do.
        return Outcome(Loss("its cluster worker died"), worker.address, time.time(), time.time())
    state = worker.state.tasks[worker.get_current_task()]

    def abandoned() -> bool:
        # Dask marks a call cancelled when its client has gone.
        return state.state == "cancelled" or task.folder.with_suffix(".abandoned").exists()

    with _lock:
        slot = next((slot for slot, (owner, _) in _idle.items() if owner == run), None)
        if slot:
            _idle.pop(slot)[1].cancel()
    slot = slot or Slot(f"{worker.address} #{next(_numbers)}", Forker())
    try:
        return slot.run(task, abandoned)
    finally:
        timer = threading.Timer(_IDLE_SECONDS, _end_child, [slot])
        timer.daemon = True
        with _lock:
            _idle[slot] = (run, timer)
        timer.start()


def _end_child(slot: Slot) -> None:
    with _lock:
        if slot in _idle:
            _idle.pop(slot)[1].cancel()
            slot.close()
            slot.forker.close()


def _end_children(run: Path) -> None:
    for slot, (owner, _) in list(_idle.items()):
        if owner == run:
            _end_child(slot)
