"""A workflow after its checks: what the planner starts from."""

import datetime
import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.errors import DocumentPath, Problem, step_label
from engine.frozen import frozen
from engine.ids import Channel, JobId, Ref
from engine.inputs import Source
from engine.ops import SOURCE, Write, cast_columns, prune, source_column
from engine.sql.expressions import Effects, Expression
from engine.sql.types import Schema, lookup
from engine.steps.base import Link


def counter_name(group: str, name: str) -> str:
    """What a loop's `until` calls a counter."""
    return name if group == "user" else f"{group}.{name}"


def offenders_name(job: str, check: str) -> str:
    """The output that holds a check's offending rows."""
    return f"{job}_{check}_offenders"


@frozen
class UnionByName:
    """One or more sources, put one after another and matched by column name."""

    parts: tuple[tuple[Ref, Schema], ...]
    columns: Schema
    #: No columns are matched: each source has its own, and SOURCE says whose a row is.
    apart: bool = False

    @staticmethod
    def side_by_side(parts: tuple[tuple[Ref, Schema], ...]) -> "UnionByName":
        columns = {
            source_column(number, column): type_
            for number, (_, own) in enumerate(parts)
            for column, type_ in own.items()
        }
        return UnionByName(parts, {SOURCE: "INTEGER"} | columns, apart=True)

    @property
    def refs(self) -> list[Ref]:
        return [ref for ref, _ in self.parts]

    def adapted(self, number: int, wanted: Schema) -> dict[str, Expression]:
        """Some of the union's columns, computed from the rows of one of its sources."""
        _, own = self.parts[number]
        if not self.apart:
            return cast_columns(wanted, own)
        given = {source_column(number, c): Expression.column(c, t) for c, t in own.items()}
        given[SOURCE] = Expression(str(number), type="INTEGER")
        return {
            column: given.get(column, null) for column, null in cast_columns(wanted, {}).items()
        }


@frozen
class Place:
    """Where a step was written: in its job or, through a `use` step there, in a chain."""

    #: Among the job's own steps, from 0.
    index: int
    #: Each chain on the way, with the index of the step in it.
    through: tuple[tuple[str, int], ...] = ()

    def inside(self, kind: str | None) -> str:
        """Such as "chain words, step 2 (stem)"."""
        kinds = [*["use"] * (len(self.through) - 1), kind]
        return ", ".join(
            f"chain {chain}, {step_label(index + 1, own)}"
            for (chain, index), own in zip(self.through, kinds, strict=False)
        )

    def label(self, kind: str | None) -> str:
        if not self.through:
            return step_label(self.index + 1, kind)
        return f"{step_label(self.index + 1, 'use')}: {self.inside(kind)}"


@frozen
class CheckedStep:
    #: From 1, among the steps that the job has once its chains are expanded.
    number: int
    kind: str
    link: Link
    side: UnionByName | None

    @functools.cached_property
    def effects(self) -> Effects:
        ops, _ = prune(self.link.ops, frozenset(self.link.columns))
        return functools.reduce(operator.or_, (op.effects for op in ops), Effects.NONE)


@frozen
class CheckedLoop:
    max_rounds: int
    until: Expression | None
    #: The counters that `until` names but no step declares, which code must count.
    assumed_counters: frozenset[str]
    #: The job whose rows are the next round's `previous`.
    next: "CheckedJob"
    #: The output that keeps every round's rows, if they are kept.
    rounds_output: str | None
    #: The columns of `previous` and of the result.
    columns: Schema
    jobs: "tuple[CheckedJob, ...]"
    must_converge: bool


@frozen
class CheckedJob:
    id: JobId
    path: DocumentPath = field(compare=False)
    definition: dict[str, Any] = field(compare=False)
    source: UnionByName
    after: tuple[JobId, ...]
    loop: CheckedLoop | None
    steps: tuple[CheckedStep, ...]
    columns: Schema
    ordered: bool
    reducers: int | None
    merge: bool = field(compare=False)
    bad_records: int
    keep: bool
    reads_clock: bool = False
    #: One for each step, checked or not.
    places: tuple[Place, ...] = field(default=(), compare=False)
    #: The inputs that it reads in another way than other jobs do. It is then merged with none.
    apart: Mapping[str, Source] = field(default_factory=dict, compare=False)

    def place(self, number: int) -> Place:
        return self.places[number - 1] if number <= len(self.places) else Place(number - 1)

    def position(self, written: int) -> int:
        """How many steps come before the one that was written at this index."""
        return sum(place.index < written for place in self.places) if self.places else written

    @property
    def name(self) -> str:
        return self.id.name

    @property
    def rows(self) -> Channel:
        return Channel(self.id, "rows")

    def output_channel(self, write: Write) -> Channel:
        return Channel(self.id, "output", write.output.lower())

    @property
    def outputs(self) -> dict[str, Write]:
        return {
            step.link.output.output: step.link.output for step in self.steps if step.link.output
        }

    def family(self) -> "Iterator[CheckedJob]":
        """The job, and those inside its loop."""
        yield self
        yield from self.loop.jobs if self.loop else ()

    @property
    def refs(self) -> list[Ref]:
        """What the job itself reads, its loop apart."""
        return self.source.refs + [ref for s in self.steps if s.side for ref in s.side.refs]

    @property
    def upstream(self) -> list[JobId]:
        """The jobs that must succeed first, those that its loop needs included."""
        jobs = [
            j for job in self.family() for j in (*(ref.producer for ref in job.refs), *job.after)
        ]
        return [job for job in dict.fromkeys(jobs) if job and job.loop != self.id]


@dataclass
class Checked:
    name: str = ""
    params: dict[str, object] = field(default_factory=dict)
    inputs: dict[str, Source] = field(default_factory=dict)
    #: The valid jobs, each after those that it depends on.
    jobs: dict[JobId, CheckedJob] = field(default_factory=dict)
    #: Jobs that are valid only up to some step, with the steps before it.
    unfinished: dict[JobId, CheckedJob] = field(default_factory=dict)
    #: What each loop starts from, even if the loop itself has problems.
    seeds: dict[JobId, UnionByName] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def params_as_json(self) -> dict[str, object]:
        return {n: str(v) if isinstance(v, datetime.date) else v for n, v in self.params.items()}

    def source_for(self, job: CheckedJob, input_: str) -> Source:
        return job.apart.get(input_) or self.inputs[input_]

    def workbooks(self) -> dict[str, list[str]]:
        """Each workbook's outputs. Letter case doesn't tell workbooks apart."""
        found: dict[str, list[str]] = {}
        for job in (job for outer in self.jobs.values() for job in outer.family()):
            for write in job.outputs.values():
                if write.workbook:
                    workbook = lookup(write.workbook, found) or write.workbook
                    found.setdefault(workbook, []).append(write.output)
        return found

    def every_job(self) -> dict[JobId, CheckedJob]:
        """By id: the valid and the unfinished, inside loops and out."""
        outer = (*self.jobs.values(), *self.unfinished.values())
        return {job.id: job for member in outer for job in member.family()}
