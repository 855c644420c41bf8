"""The figures that the measurements give."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.data import MB
from benchmarks.timings import Timings
from benchmarks.workloads import LONG_LOOP, SHORT_LOOP, WORKLOADS

# What the tables call it, the peers of which the fastest counts, and the workloads.
_RATIOS = (
    (
        "The faster of Polars and DuckDB",
        ("polars", "duckdb"),
        ("feed", "feed-30-gz", "log", "orders", "words", "sort"),
    ),
    ("DuckDB", ("duckdb",), ("pagerank", "asof", "pivot", "sql")),
    ("DuckDB, one query a job", ("duckdb-each",), ("feed", "orders", "log")),
    ("mrweb --no-merge", ("no-merge",), ("feed", "log")),
    ("Hadoop, merged by hand", ("hadoop",), ("feed",)),
    ("PySpark DataFrames", ("spark",), ("feed", "orders")),
    ("Dask bag", ("dask",), ("words-mapper",)),
    ("mrjob, local runner", ("mrjob",), ("words-reducer",)),
    ("Importing DuckDB and Arrow", ("imports",), ("tiny",)),
)


@dataclass(frozen=True)
class Ratio:
    against: str
    workload: str
    ours: float
    theirs: float

    @property
    def value(self) -> float:
        return self.ours / self.theirs


@dataclass(frozen=True)
class Check:
    what: str
    measure: Callable[[Timings], float]
    unit: str


def ratios(timings: Timings) -> Iterator[Ratio]:
    for against, peers, workloads in _RATIOS:
        for workload in workloads:
            with contextlib.suppress(KeyError):
                theirs = min(timings.median(workload, peer) for peer in peers)
                yield Ratio(against, workload, timings.median(workload), theirs)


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
    return timings.median("orders", "checked") / timings.median("orders")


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
        Check(f"Speed of all workers against one: {name}", partial(_speed_up, name), "×")
        for name in ("feed", "orders", "log")
    ),
    *(
        Check(f"Time at ten times the input: {name}", partial(_growth, name), "×")
        for name in ("feed", "sort")
    ),
    *(
        Check(f"Largest process: {name}", partial(_largest, [name]), " MB")
        for name in ("feed-x10", "sort-x10")
    ),
    Check("Largest process: any workload measured", partial(_largest, [*WORKLOADS]), " MB"),
    Check("Time with three row checks: orders", _checking, "×"),
    Check("A round of a tiny loop", _round, " ms"),
    Check("One large .gz: most on disk, against its unpacked size", _unpacked, "×"),
    Check("One large .gz: cores kept busy", _busy, ""),
)
