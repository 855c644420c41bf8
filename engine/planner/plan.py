"""The plan: plain data that says which stages there are and what each task computes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from engine.ops import Code, Join, Partitioning, Query, Tap
from engine.sql.types import Schema

#: Ends the name of the channel that holds a shuffle's rows once they are clustered.
CLUSTERED = "clustered"


@dataclass(frozen=True)
class Passes:
    """Each can be switched off, and the rows stay the same."""

    #: Only the columns in use are read and computed. Without it, a bad value in any other counts.
    prune: bool = True
    #: Jobs that read the same data share one pass over it.
    merge: bool = True
    #: Merged jobs compute their equal leading steps once.
    share: bool = True
    #: Neighbouring steps become one query.
    fuse: bool = True
    #: Map tasks shrink their rows before a shuffle.
    combine: bool = True
    #: The small side of a join goes whole to every task.
    broadcast: bool = True
    #: What doesn't change between a loop's rounds is done once.
    hoist: bool = True
    #: Stored rows that are in a shuffle's partitions already are not copied into it.
    forward: bool = True


@dataclass(frozen=True)
class Origin:
    """Whose operation this is. A stacked job has a branch for each of its sources."""

    job: str
    branch: int
    step: int | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Node:
    op: Query | Join | Code | Tap
    origins: tuple[Origin, ...]
    children: "tuple[Node, ...]" = ()

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Program:
    """What a task does with its rows: a tree, whose branches are jobs."""

    #: The source's columns that each job uses.
    columns: Mapping[str, frozenset[str]]
    nodes: tuple[Node, ...]
    fuse: bool

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield from node.walk()


@dataclass(frozen=True)
class Scan:
    input: str


@dataclass(frozen=True)
class ChannelRead:
    """The rows that an earlier job or round stored."""

    channel: str
    columns: Schema


@dataclass(frozen=True)
class ShuffleRead:
    """The reduce side of a shuffle."""

    rows: ChannelRead
    partitioning: Partitioning
    partitions: int
    #: The user set `reducers`, so small partitions are not put together.
    exact: bool
    side: ChannelRead | None = None
    broadcast: bool = False


@dataclass(frozen=True)
class Stage:
    id: int
    source: Scan | ChannelRead | ShuffleRead
    jobs: tuple[str, ...]
    after_jobs: frozenset[str]
    after_stages: frozenset[int]
    program: Program
    #: Each job's program by itself, for when the merged one fails.
    alone: Mapping[str, Program]
    #: The jobs that name the source in `from`, once for each time.
    feeds: tuple[str, ...]
    #: In a loop: runs in the first round only, and later rounds use its results.
    once: bool = False
    #: It only copies stored rows into shuffles, so it may hand on their files and run no task.
    may_forward: bool = False
    #: It only clusters a shuffle's rows by their key, for a join in every round of a loop.
    clusters: bool = False


@dataclass(frozen=True)
class LoopStage:
    id: int
    jobs: tuple[str]
    after_jobs: frozenset[str]
    after_stages: frozenset[int]
    seed: str
    previous: str
    next: str
    result: str
    body: "Plan"


@dataclass(frozen=True)
class Reason:
    pass_: str
    jobs: tuple[str, ...]
    applied: bool
    text: str


@dataclass(frozen=True)
class Plan:
    """Each stage comes after those that it needs."""

    jobs: tuple[str, ...]
    stages: tuple[Stage | LoopStage, ...]
    reasons: tuple[Reason, ...]
