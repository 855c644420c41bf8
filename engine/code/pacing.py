"""Says how far slow code has come, while its task runs.

The host tells its task between slices of rows. The task writes that to a file beside its log, which
the coordinator reads. Nothing here reaches a report, so a lost or repeated attempt does no harm.
"""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from engine.counters import Counters

if TYPE_CHECKING:
    import pyarrow as pa

_TELL_SECONDS, _QUICK_SECONDS = 0.5, 0.05
_FIRST_ROWS = 16


def paced(
    batches: "Iterator[pa.RecordBatch]", may_slice: bool, tell: Callable[[int], None]
) -> "Iterator[pa.RecordBatch]":
    """Slices grow while the code is quick, so quick code soon gets whole batches."""
    size, done, told = _FIRST_ROWS, 0, time.monotonic()
    for batch in batches:
        while True:
            rows = batch.slice(0, size) if may_slice else batch
            batch, started = batch.slice(len(rows)), time.monotonic()
            yield rows
            done, now = done + len(rows), time.monotonic()
            if now - started < _QUICK_SECONDS and len(rows) == size:
                size *= 4
            if now - told > _TELL_SECONDS:
                told = now
                tell(done)
            if not len(batch):
                break


@dataclass
class Pace:
    """One task's. `fraction` is a guess, as the steps before code may drop or multiply rows."""

    fraction: float = 0
    #: By job.
    counters: dict[str, Counters] = field(default_factory=dict)

    def write(self, file: Path) -> None:
        listed = [
            (job, *key, amount if isinstance(amount, int) else float(amount))
            for job, own in self.counters.items()
            for key, amount in own.items()
        ]
        with contextlib.suppress(OSError):
            file.with_suffix(".draft").write_text(json.dumps([self.fraction, listed]))
            file.with_suffix(".draft").replace(file)

    @staticmethod
    def read(file: Path) -> "Pace":
        pace = Pace()
        with contextlib.suppress(OSError, ValueError):
            pace.fraction, listed = json.loads(file.read_bytes())
            for job, group, name, amount in listed:
                pace.counters.setdefault(job, {})[group, name] = amount
        return pace
