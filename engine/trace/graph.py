"""A run's jobs as a graph of segments, with each loop's rounds one after another.

A *segment* is some steps that work row by row, and then at most one boundary. Its rows can be
stored, each with the signatures of the rows that it was made from.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from engine.frozen import frozen
from engine.ids import Channel, InputId, JobId, Ref
from engine.ops import CELLS, Code, Columns, Prunable, Select, Write, only, prune
from engine.sql.expressions import Effects, Expression
from engine.sql.types import FLOATS, Schema
from engine.trace import boundaries
from engine.trace.boundaries import Boundary
from engine.trace.tagging import OURS
from engine.workflow.model import Checked, CheckedJob, CheckedStep, UnionByName


@frozen
class RowStep:
    step: CheckedStep
    ops: Sequence[Prunable]


@dataclass(eq=False)
class Segment:
    number: int
    job: CheckedJob
    round: int | None
    #: Its refs are inputs, and other segments' `rows`.
    source: UnionByName
    steps: Sequence[RowStep]
    #: The columns that are used after `steps`, and those that the segment gives.
    used: Columns
    columns: Schema
    end: Boundary
    #: The step that `end` is of. Without one, the rows end as they are.
    last: CheckedStep | None = None
    side: UnionByName | None = None
    #: The join whose other side this is.
    side_of: "Segment | None" = None
    #: The first of its steps that draws random numbers.
    random: CheckedStep | None = None

    @property
    def rows(self) -> Channel:
        return Channel(JobId(f"{self.job.name}~{self.number}"), "rows")

    @property
    def refs(self) -> list[Ref]:
        return self.source.refs + (self.side.refs if self.side else [])

    def place(self, step: CheckedStep | None) -> str:
        parts = [f"job {self.job.name}"]
        parts += [f"round {self.round}"] if self.round else []
        parts += [self.job.place(step.number).label(step.kind)] if step else []
        return ", ".join(parts)


@dataclass
class Graph:
    checked: Checked
    #: Each comes after those that it reads.
    segments: dict[Ref, Segment] = field(default_factory=dict)
    outputs: dict[str, Segment] = field(default_factory=dict)
    #: For a loop's output of every round, each round's rows by its number as text.
    kept_rounds: dict[str, dict[str, Segment]] = field(default_factory=dict)
    #: The segment that stands for each of the workflow's channels, as of the latest round.
    _channels: dict[Ref, Segment] = field(default_factory=dict)
    _used: dict[JobId, list[Columns]] = field(default_factory=dict)

    @staticmethod
    def of(checked: Checked, rounds: Mapping[str, int]) -> "Graph":
        """`rounds` names the jobs that succeeded, with the rounds that each took."""
        graph = Graph(checked)
        jobs = checked.every_job().values()
        read = {ref for job in jobs for ref in job.refs}
        read |= {job.loop.next.rows for job in jobs if job.loop}
        graph._used = {job.id: _used(job, job.keep or job.rows in read) for job in jobs}
        for job in checked.jobs.values():
            if job.name in rounds:
                source = (
                    graph._looped(job, rounds[job.name]) if job.loop else graph._own(job.source)
                )
                graph._add_job(job, None, source)
        return graph

    def ancestors(self, of: Iterable[Ref]) -> list[Segment]:
        """These segments and all that they need, in order."""
        needed = set(of)
        for segment in reversed(self.segments.values()):
            if segment.rows in needed:
                needed.update(segment.refs)
        return [segment for segment in self.segments.values() if segment.rows in needed]

    def _own(self, union: UnionByName) -> UnionByName:
        parts = tuple(
            (ref, columns) if isinstance(ref, InputId) else _part(self._channels[ref])
            for ref, columns in union.parts
        )
        return replace(union, parts=parts)

    def _looped(self, job: CheckedJob, rounds: int) -> UnionByName:
        assert job.loop is not None
        columns = job.loop.columns
        source = replace(self._own(job.source), columns=columns)
        for number in range(1, rounds + 1):
            previous = self._add_plain(job, None, source, [], columns)
            self._channels[Channel(job.id, "previous")] = previous
            for inner in job.loop.jobs:
                self._add_job(inner, number, self._own(inner.source))
            source = UnionByName((_part(self._channels[job.loop.next.rows]),), columns)
            if output := job.loop.rounds_output:
                kept = self._add_plain(job, None, source, [], columns)
                self.kept_rounds.setdefault(output, {})[str(number)] = kept
        return source

    def _add(self, segment: Segment) -> Segment:
        self.segments[segment.rows] = segment
        used = self._used[segment.job.id]
        steps = [each.step for each in segment.steps if not each.step.link.output]
        steps += [segment.last] if segment.last else []
        segment.random = next((s for s in steps if _is_random(s, used[s.number])), None)
        return segment

    def _add_plain(
        self,
        job: CheckedJob,
        round_: int | None,
        source: UnionByName,
        steps: Sequence[RowStep],
        columns: Schema,
        signature: Expression | None = None,
    ) -> Segment:
        signature = signature or boundaries.of_columns(columns)
        end = Boundary([Select({OURS: signature})], [signature])
        number, used = len(self.segments), frozenset(columns)
        return self._add(Segment(number, job, round_, source, list(steps), used, columns, end))

    def _add_job(self, job: CheckedJob, round_: int | None, source: UnionByName) -> None:
        used, incoming, steps = self._used[job.id], source.columns, list[RowStep]()
        for step in job.steps:
            before, after = used[step.number - 1], used[step.number]
            if (ops := boundaries.row_wise(step, before, after)) is not None:
                steps.append(RowStep(step, ops))
            else:
                end = boundaries.boundary(step, incoming, before, after)
                side, other = step.side and self._own(step.side), None
                if side and end.side:
                    other = self._add_plain(job, round_, side, [], *end.side)
                    tag = {OURS: "BLOB"}
                    side = UnionByName(((other.rows, other.columns | tag),), side.columns | tag)
                columns, number = only(step.link.columns, after), len(self.segments)
                made = Segment(number, job, round_, source, steps, before, columns, end, step, side)
                if other:
                    other.side_of = made
                source, steps = UnionByName((_part(self._add(made)),), columns), []
            if write := step.link.output:
                selected = RowStep(step, [Select(write.columns, write.where)])
                output = self._add_plain(
                    job, round_, source, [*steps, selected], write.schema, _as_written(write)
                )
                if _is_random(step, after):
                    output.random = output.random or step
                self.outputs[write.output] = self._channels[job.output_channel(write)] = output
            incoming = step.link.columns
        end_rows = self._add_plain(job, round_, source, steps, only(job.columns, used[-1]))
        self._channels[job.rows] = end_rows
        if job.keep:
            self.outputs[job.name] = end_rows


def _part(segment: Segment) -> tuple[Ref, Schema]:
    return segment.rows, segment.columns


def _as_written(write: Write) -> Expression:
    """A signature of the values as the output has them: JSON has null for NaN and infinities."""
    values = []
    for column, type_ in write.schema.items():
        value = Expression.column(column, type_)
        if write.format == "jsonl" and type_ in FLOATS:
            value = replace(value, sql=f"CASE WHEN isfinite({value.sql}) THEN {value.sql} END")
        if column != CELLS:  # a pivot's cells follow from its keys
            values.append(value)
    return boundaries.signature(values)


def _used(job: CheckedJob, is_read: bool) -> list[Columns]:
    """The columns that the run used before each step, and after the last."""
    used = [frozenset(job.columns if is_read else ())]
    befores = [job.loop.columns if job.loop else job.source.columns]
    befores += [step.link.columns for step in job.steps]
    for step in reversed(job.steps):
        used.append(prune(step.link.ops, used[-1])[1].intersection(befores[step.number - 1]))
    return used[::-1]


def _is_random(step: CheckedStep, used: Columns) -> bool:
    return any(Effects.VOLATILE in effects for effects in _effects(step, used))


def _effects(step: CheckedStep, used: Columns) -> Iterator[Effects]:
    """Code isn't taken to be random. If it gives other rows, the trace finds that out."""
    return (op.effects for op in prune(step.link.ops, used)[0] if not isinstance(op, Code))
