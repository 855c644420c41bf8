"""The plan: plain data that says which stages there are and what each task computes."""

from collections.abc import Iterable, Iterator, Mapping

from engine.combine import MergeQuery
from engine.frozen import frozen
from engine.ids import Channel, JobId
from engine.ops import Code, Join, Partitioning, Query, Tap
from engine.sql.types import Schema


@frozen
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
    #: Stored rows that are in a shuffle's partitions already are read where they lie.
    forward: bool = True


@frozen
class Origin:
    """Whose operation this is. A job has a branch for each source in its `from`."""

    job: JobId
    branch: int
    step: int | None = None
    kind: str | None = None


@frozen
class Node:
    op: Query | Join | Code | Tap
    origins: tuple[Origin, ...]
    children: "tuple[Node, ...]" = ()

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()


@frozen
class Program:
    """What a task does with its rows: a tree, whose branches are jobs."""

    #: The source's columns that each job uses.
    columns: Mapping[JobId, frozenset[str]]
    nodes: tuple[Node, ...]
    fuse: bool

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield from node.walk()


@frozen
class Scan:
    input: str


@frozen
class ChannelRead:
    """The rows that an earlier job or round stored."""

    channel: Channel
    columns: Schema


@frozen
class ShuffleRead:
    """The reduce side of a shuffle: each task reads whole partitions."""

    rows: ChannelRead
    partitioning: Partitioning
    #: The number of the step that requires it.
    step: int
    #: The user set `reducers`, so small partitions are not put together.
    exact: bool
    side: ChannelRead | None = None
    broadcast: bool = False


@frozen
class Stage:
    id: int
    source: Scan | ChannelRead | ShuffleRead
    jobs: tuple[JobId, ...]
    after_jobs: frozenset[JobId]
    after_stages: frozenset[int]
    program: Program
    #: Each job's program by itself, for when the merged one fails.
    alone: Mapping[JobId, Program]
    #: The jobs that name the source in `from`, once for each time.
    feeds: tuple[JobId, ...]

    @property
    def reads(self) -> list[ChannelRead]:
        """The channels that it reads: its rows, and then a join's other side."""
        if isinstance(self.source, ShuffleRead):
            return [self.source.rows, *filter(None, [self.source.side])]
        return [self.source] if isinstance(self.source, ChannelRead) else []

    @property
    def merge(self) -> MergeQuery | None:
        """If it starts by merging one job's partial results with the kernel."""
        match self.program.nodes, self.jobs:
            case (Node(op=MergeQuery() as op),), (_,):
                return op
        return None


@frozen
class LoopStage:
    id: int
    jobs: tuple[JobId]
    after_jobs: frozenset[JobId]
    after_stages: frozenset[int]
    #: One round.
    body: "Plan"
    #: The body's stages that run in the first round only. Later rounds use their results.
    once: frozenset[int]


@frozen
class Reason:
    """A sentence for `mrweb plan` on what a pass did, or why it could not."""

    pass_: str
    jobs: tuple[JobId, ...]
    applied: bool
    text: str


@frozen
class Plan:
    """Each stage comes after those that it needs."""

    jobs: tuple[JobId, ...]
    stages: tuple[Stage | LoopStage, ...]
    reasons: tuple[Reason, ...]


def listed(things: Iterable[object]) -> str:
    *first, last = map(str, things)
    return f"{', '.join(first)} and {last}" if first else last
