"""Runs segments and probes as jobs of the engine.

A *probe* takes the rows of one of a segment's sources through the segment's row-wise steps, with
a filter before or after them, and writes some hidden columns of the rows that are left.
"""

import asyncio
import itertools
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from engine.coordinator.context import RunContext
from engine.coordinator.loops import run_loop
from engine.coordinator.scheduler import Scheduler
from engine.coordinator.state import JobState
from engine.errors import Cancelled
from engine.frozen import frozen
from engine.ids import Channel, InputId, JobId, Ref
from engine.inputs import Source
from engine.ops import Count, Prunable, Select, Write, uses
from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.sql.connection import Connection
from engine.sql.expressions import Expression
from engine.sql.text import literal, name
from engine.sql.types import Schema
from engine.steps.base import Link
from engine.task.messages import ChannelFile
from engine.trace import boundaries, lines
from engine.trace.answer import TraceError
from engine.trace.boundaries import TAGS
from engine.trace.graph import Graph, Segment
from engine.trace.tagging import OURS
from engine.workflow.model import CheckedJob, CheckedStep, UnionByName

#: Up to so many signatures are written into a query. More are read from their files.
_LISTED = 20
_CANCEL_POLL_SECONDS = 0.05
_COUNT = Select({"total": Expression("count(*)")}).query()


@frozen
class Probe:
    segment: Segment
    #: Which of the segment's sources.
    part: int
    written: Mapping[str, Expression]
    first: Expression | None = None
    last: Expression | None = None
    #: It counts the rows before the first step, and after each.
    counts: bool = False

    @property
    def ref(self) -> Ref:
        return self.segment.source.refs[self.part]


@frozen
class Found:
    rows: int
    files: list[Path]
    counts: list[int]


def parquet(files: Sequence[Path]) -> str:
    return f"read_parquet({literal(list(map(str, files)))}, hive_partitioning = false)"


def any_of(conditions: Sequence[Expression]) -> Expression:
    return Expression(" OR ".join(f"({each.sql})" for each in conditions), uses(conditions))


def tags_of(segment: Segment) -> Schema:
    return TAGS if segment.end.side else {OURS: TAGS[OURS]}


class Replay:
    def __init__(
        self,
        graph: Graph,
        context: RunContext,
        connection: Connection,
        cancel: threading.Event | None,
    ) -> None:
        self.graph, self.connection, self.scratch = graph, connection, context.resources.scratch
        self._context, self._cancel = context, cancel or threading.Event()
        self._stored: dict[JobId, CheckedJob] = {}
        self._channels: dict[Channel, list[ChannelFile]] = {}
        self._numbers = itertools.count()

    def new_file(self) -> Path:
        return self.scratch / f"found-{next(self._numbers)}.parquet"

    def among(self, signature: Expression, queries: Sequence[str]) -> Expression | None:
        """A condition that the signature is one that the queries give, unless they give none."""
        listed = f"SELECT DISTINCT s FROM ({' UNION ALL '.join(queries)}) t(s) WHERE s IS NOT NULL"
        file = self.new_file()
        self.connection.execute(f"COPY ({listed}) TO {literal(str(file))}")
        few = self.connection.execute(f"FROM {parquet([file])} LIMIT {_LISTED + 1}").fetchall()
        values = ", ".join(literal(value) for (value,) in few)
        values = values if len(few) <= _LISTED else f"FROM {parquet([file])}"
        return Expression(f"{signature.sql} IN ({values})", signature.uses) if few else None

    def stored(self, segment: Segment, where: Expression) -> Probe:
        """A probe of a segment's own rows."""
        source = UnionByName(((segment.rows, {}),), {})
        reader = replace(segment, source=source, steps=[], used=frozenset())
        reader.end = boundaries.Boundary([], [])
        return Probe(reader, 0, {OURS: Expression.column(OURS, "BLOB")}, first=where)

    def run(self, probes: Sequence[Probe]) -> list[Found]:
        """Runs the probes, after the segments that they need and that have not run yet."""
        needed = self.graph.ancestors(probe.ref for probe in probes)
        jobs = [self._whole(each) for each in needed if each.rows.job not in self._stored]
        probing = list(map(self._probing, probes))
        states = self._run([*jobs, *probing])
        self._stored |= {job.id: job for job in jobs}
        found = []
        for state in (states[job.id] for job in probing):
            parts = [part for _, part in state.outputs[state.job.name].parts]
            counts = {
                int(key): int(n) for (group, key), n in state.counters.items() if group == "user"
            }
            rows, files = sum(part.rows for part in parts), [p.path for p in parts if p.rows]
            found.append(Found(rows, files, [counts[key] for key in sorted(counts)]))
        return found

    def _whole(self, segment: Segment) -> CheckedJob:
        steps = [_step(each.step.kind, each.ops, each.step) for each in segment.steps]
        kind = segment.last.kind if segment.last else "trace"
        ops = [boundaries.reading(segment.used), *segment.end.ops]
        steps.append(replace(_step(kind, ops), side=segment.side))
        columns = segment.columns | tags_of(segment)
        return _job(segment, segment.rows.job, segment.source, steps, columns)

    def _probing(self, probe: Probe) -> CheckedJob:
        segment, job = probe.segment, JobId(f"{probe.segment.job.name}~probe{next(self._numbers)}")
        ref, own = segment.source.parts[probe.part]
        placing: Prunable = Select()
        fetching: list[Prunable] = []
        if isinstance(ref, InputId):
            input_ = _apart(segment).get(ref.name) or self._context.checked.inputs[ref.name]
            hidden, placing = lines.placing(input_, own, segment)
            if input_.format == "lines" and not probe.first and not segment.end.by_task:
                placing, *fetching = lines.looked_up(input_)
        else:
            hidden = tags_of(self.graph.segments[ref])
        source = UnionByName(((ref, own | hidden),), segment.source.columns | hidden)

        def counted(number: int) -> list[Prunable]:
            return [Count(str(number), _COUNT)] if probe.counts else []

        steps = [_step("trace", [placing, Select(where=probe.first), *counted(0)])]
        for number, each in enumerate(segment.steps, 1):
            steps.append(_step(each.step.kind, [*each.ops, *counted(number)], each.step))
        write = Write(job.name, "parquet", probe.written)
        ends = [boundaries.reading(segment.used), *segment.end.prepare, Select(where=probe.last)]
        return _job(segment, job, source, [*steps, _step("trace", [*ends, *fetching, write])], {})

    def _run(self, jobs: Sequence[CheckedJob]) -> dict[JobId, JobState]:
        context, folder = self._context, self.scratch / f"plan-{next(self._numbers)}"
        folder.mkdir()
        context.checked = replace(context.checked, jobs=self._stored | {j.id: j for j in jobs})
        context.slots = asyncio.Semaphore(context.executor.slots)  # each has one event loop
        states = {job.id: JobState(job, folder) for job in jobs}
        planned = plan(context.checked, Passes(), self._stored)
        scheduler = Scheduler(context, planned, states, self._channels, folder, run_loop)
        with ThreadPoolExecutor(1, "replay") as thread:  # the caller's may have an event loop
            try:
                thread.submit(asyncio.run, self._watch(scheduler)).result()
            except KeyboardInterrupt:
                self._cancel.set()
                raise
        for state in states.values():
            if state.status == "failed":
                job = state.job.name.partition("~")[0]
                why = str(state.error).partition(": ")[2]
                raise TraceError(f"Job {job} failed when it was run again for the trace: {why}")
        return states

    async def _watch(self, scheduler: Scheduler) -> None:
        running = asyncio.create_task(scheduler.run())
        while not running.done():
            if self._cancel.is_set():
                running.cancel()
                await asyncio.wait([running])
                raise Cancelled
            await asyncio.wait([running], timeout=_CANCEL_POLL_SECONDS)
        running.result()


def tag_queries(found: Sequence[Found], tag: str) -> list[str]:
    return [f"SELECT {name(tag)} FROM {parquet(each.files)}" for each in found if each.files]


def _step(kind: str, ops: Sequence[Prunable], original: CheckedStep | None = None) -> CheckedStep:
    link = (
        Link(original.link.columns, ops, keeps=original.link.keeps) if original else Link({}, ops)
    )
    return CheckedStep(0, kind, link, None)


def _job(
    segment: Segment, id_: JobId, source: UnionByName, steps: list[CheckedStep], columns: Schema
) -> CheckedJob:
    # A filter's terms are read against the columns of the step before it.
    steps[0] = replace(
        steps[0], link=replace(steps[0].link, columns=steps[0].link.columns or source.columns)
    )
    return replace(
        segment.job,
        id=id_,
        definition={},
        source=source,
        after=(),
        loop=None,
        steps=tuple(replace(step, number=number) for number, step in enumerate(steps, 1)),
        columns=columns,
        merge=not segment.end.by_task,  # other jobs would change its tasks' numbers
        keep=False,
        places=(),
        apart=_apart(segment),
    )


def _apart(segment: Segment) -> dict[str, Source]:
    return {input_: lines.with_places(source) for input_, source in segment.job.apart.items()}
