"""What is run: each workload's data, workflow and peers."""

from dataclasses import dataclass, field

from benchmarks import data
from benchmarks.data import Maker


@dataclass(frozen=True)
class Workload:
    name: str
    data: Maker
    work: str  # what the peers compute, and a key of answers.OUTPUTS
    peers: tuple[str, ...]
    workflow: str = ""  # in workflows/; by default named as the work
    params: dict[str, int] = field(default_factory=dict)
    watch_disk: bool = False


_PLAIN = ("duckdb", "mrweb")
_FASTEST = (*_PLAIN, "polars")
_MERGING = (*_FASTEST, "duckdb-each", "no-merge", "one-worker")
SHORT_LOOP, LONG_LOOP = 10, 60

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("feed", data.feed, "feed", (*_MERGING, "hadoop", "spark")),
        Workload(
            "orders",
            data.orders,
            "orders",
            (*_FASTEST, "checked", "duckdb-each", "one-worker", "spark"),
        ),
        Workload("log", data.log, "log", _MERGING),
        Workload("words", data.words, "words", _FASTEST),
        Workload("words-mapper", data.words, "words", ("mrweb", "dask"), "words-mapper"),
        Workload(
            "words-reducer", data.tenth(data.words), "words", ("mrweb", "mrjob"), "words-reducer"
        ),
        Workload("pagerank", data.links, "pagerank", _PLAIN),
        Workload("sort", data.records, "sort", _FASTEST),
        Workload("asof", data.trades, "asof", _PLAIN),
        Workload("pivot", data.orders, "pivot", _PLAIN),
        Workload("sql", data.orders, "sql", _PLAIN),
        Workload("feed-gz", data.gzipped(data.feed), "feed", _PLAIN, watch_disk=True),
        Workload("feed-30-gz", data.in_gzipped_parts(data.feed, 30), "feed", _FASTEST),
        Workload("tiny", data.tiny(data.feed), "feed", ("mrweb", "imports")),
        Workload(
            "short-loop", data.tiny(data.links), "pagerank", ("mrweb",), "", {"rounds": SHORT_LOOP}
        ),
        Workload(
            "long-loop", data.tiny(data.links), "pagerank", ("mrweb",), "", {"rounds": LONG_LOOP}
        ),
        Workload("feed-x10", data.tenfold(data.feed), "feed", ("mrweb",)),
        Workload("sort-x10", data.tenfold(data.records), "sort", ("mrweb",)),
    )
}
