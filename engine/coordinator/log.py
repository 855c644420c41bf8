"""The run's log: what code prints, taken from each task's own log while the task runs.

Those are files in the scratch folder, so they work across a cluster and outlive a killed task.
"""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from engine import limits
from engine.events import Event, Logged


@dataclass
class RunLog:
    file: Path
    emit: Callable[[Event], None]
    _written: int = 0
    #: How much has been taken of each running task's log.
    _taken: dict[Path, int] = field(default_factory=dict)

    @contextlib.contextmanager
    def following(self, task_log: Path) -> Iterator[None]:
        self._taken[task_log] = 0
        try:
            yield
        finally:
            self._take(task_log)
            del self._taken[task_log]

    def catch_up(self) -> None:
        for task_log in self._taken:
            self._take(task_log)

    def _take(self, task_log: Path) -> None:
        # Most tasks print nothing, and a log that can't be written must not fail the run.
        with contextlib.suppress(OSError), task_log.open("rb") as file:
            file.seek(self._taken[task_log])
            lines = [line for line in file if line.endswith(b"\n")]
            self._taken[task_log] += sum(map(len, lines))
            for job, entries in itertools.groupby(map(json.loads, lines), lambda entry: entry[0]):
                self._write(job, "".join(text.removesuffix("\n") + "\n" for _, text in entries))

    def _write(self, job: str, text: str) -> None:
        if self._written > limits.RUN_LOG_BYTES:
            return
        self._written += len(text)
        if self._written > limits.RUN_LOG_BYTES:
            text = f"[The rest is left out: a run's log holds {limits.RUN_LOG_BYTES:,} bytes.]"
        self.emit(Logged(job, text))
        with self.file.open("a", encoding="utf-8") as file:
            file.writelines(f"{job}: {line}\n" for line in text.splitlines())
