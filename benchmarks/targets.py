"""What mrweb aims for, and the figures measured against each aim."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.data import MB
from benchmarks.timings import Timings
from benchmarks.workloads import LONG_LOOP, SHORT_LOOP, WORKLOADS

# The peer as the tables name it, the peer, the most that our time may be of its time, workloads.
_RATIOS = (
    ("DuckDB, merged by hand", "duckdb", 1.25, ("feed", "orders", "log")),
    ("DuckDB, one query a job", "duckdb-each", 0.75, ("feed", "orders", "log")),
    ("mrweb --no-merge", "no-merge", 0.55, ("feed", "log")),
    ("Hadoop, merged by hand", "hadoop", 0.3, ("feed",)),
    ("PySpark DataFrames", "spark", 0.15, ("feed", "orders")),
    ("Dask bag", "dask", 0.8, ("words-mapper",)),
    ("mrjob, local runner", "mrjob", 0.2, ("words-reducer",)),
    ("DuckDB", "duckdb", 1.5, ("words",)),
    ("DuckDB", "duckdb", 1.8, ("pagerank",)),
    ("DuckDB", "duckdb", 1.25, ("sort",)),
    ("DuckDB", "duckdb", 1.3, ("asof", "pivot", "sql")),
)


@dataclass(frozen=True)
class Ratio:
    against: str
    workload: str
    ours: float
    theirs: float
    target: float

    @property
    def value(self) -> float:
        return self.ours / self.theirs

    @property
    def met(self) -> bool:
        return self.value <= self.target


@dataclass(frozen=True)
class Check:
    what: str
    measure: Callable[[Timings], float]
    target: float
    unit: str
    at_least: bool = False

    def met_by(self, value: float) -> bool:
        return value >= self.target if self.at_least else value <= self.target


def ratios(timings: Timings) -> Iterator[Ratio]:
    for against, peer, target, workloads in _RATIOS:
        for workload in workloads:
            with contextlib.suppress(KeyError):
                ours, theirs = timings.median(workload), timings.median(workload, peer)
                yield Ratio(against, workload, ours, theirs, target)


def checks(timings: Timings) -> Iterator[tuple[Check, float]]:
    for check in _CHECKS:
        with contextlib.suppress(KeyError):
            yield check, check.measure(timings)


def _speed_up(workload: str, timings: Timings) -> float:
    return timings.median(workload, "one-worker") / timings.median(workload)


def _growth(workload: str, timings: Timings) -> float:
    return timings.median(f"{workload}-x10") / timings.median(workload)


def _largest(workloads: list[str], timings: Timings) -> float:
    peaks = []
    for workload in workloads:
        with contextlib.suppress(KeyError):
            peaks.append(timings.peak(workload, "mrweb", "largest_bytes"))
    if not peaks:
        raise KeyError(workloads)
    return max(peaks) / MB


def _checking(timings: Timings) -> float:
    return timings.median("orders-checked") / timings.median("orders")


def _round(timings: Timings) -> float:
    extra = timings.median("long-loop") - timings.median("short-loop")
    return 1000 * extra / (LONG_LOOP - SHORT_LOOP)


def _unpacked(timings: Timings) -> float:
    plain = timings.good("feed", "mrweb")["input_bytes"]
    return timings.peak("feed-gz", "mrweb", "disk_bytes") / plain


def _busy(timings: Timings) -> float:
    return timings.median("feed-gz", measure="cpu_seconds") / timings.median("feed-gz")


_CHECKS = (
    *(
        Check(f"Speed of all workers against one: {name}", partial(_speed_up, name), 1.7, "×", True)
        for name in ("feed", "orders", "log")
    ),
    *(
        Check(f"Time at ten times the input: {name}", partial(_growth, name), 11, "×")
        for name in ("feed", "sort")
    ),
    *(
        Check(f"Largest process: {name}", partial(_largest, [name]), 600, " MB")
        for name in ("feed-x10", "sort-x10")
    ),
    Check("Largest process: any workload measured", partial(_largest, [*WORKLOADS]), 600, " MB"),
    Check("Time with three row checks: orders", _checking, 1.1, "×"),
    Check("A tiny workflow", lambda timings: timings.median("tiny"), 1, " s"),
    Check("A round of a tiny loop", _round, 50, " ms"),
    Check("One large .gz: most on disk, against its unpacked size", _unpacked, 0.5, "×"),
    Check("One large .gz: cores kept busy", _busy, 1.7, "", True),
)
