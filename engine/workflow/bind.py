"""Binds each step to the columns that reach it, which checks it and gives its operations."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine import limits
from engine.code.policy import CodePolicy
from engine.errors import DocumentPath, Invalid, at, choices
from engine.ids import InputId, JobId, Ref
from engine.inputs import Source
from engine.ops import CELLS
from engine.sql import syntax
from engine.sql.compiler import Compiler
from engine.sql.expressions import Expression
from engine.sql.types import Schema, common_type, is_decimal, lookup
from engine.steps.base import Link, RecordType, Scope, Step
from engine.steps.settings import Number, whole_number
from engine.workflow.model import (
    Checked,
    CheckedJob,
    CheckedLoop,
    CheckedStep,
    Place,
    UnionByName,
    counter_name,
)
from engine.workflow.names import Draft, noting
from engine.workflow.spec import LoopSpec

#: A decimal that is multiplied gains digits each round. After this many, it becomes a double.
_WIDENINGS = 4
_UNKNOWN_YET = "the pivot's columns aren't known until it has run. List them in its columns"


@dataclass
class Spared:
    """By job and input: what a job keeps when another one widens a type, as if it ran alone."""

    #: The guessed types of columns that it doesn't read.
    types: dict[tuple[JobId, InputId], Schema] = field(default_factory=dict)
    #: The whole input, if it skips the file that had the value. A loop's jobs have their loop's.
    sources: dict[tuple[JobId, InputId], Source] = field(default_factory=dict)

    def apart(self, job: JobId) -> dict[str, Source]:
        return {ref.name: own for (its, ref), own in self.sources.items() if its == job.outermost}


class _Blocked(Exception):
    """Something that the job reads has a problem, which is reported there."""


@dataclass
class Binder:
    checked: Checked
    compiler: Compiler
    combine: bool
    #: For each input, the job and step that watch for lines which no job takes.
    watchers: Mapping[tuple[JobId, int], frozenset[int]]
    folder: Path | None
    policy: CodePolicy | None
    spared: Spared
    places: Mapping[DocumentPath, Sequence[Place]]

    def check(self, draft: Draft, visible: dict[JobId, CheckedJob], previous: Schema) -> None:
        """Adds the job to `visible` if it is valid."""
        try:
            with noting(self.checked.problems, draft.path):
                if draft.sound:
                    clocks = len(self.compiler.clocks_read)
                    job = self._job(draft, visible, previous)
                    job = replace(job, reads_clock=len(self.compiler.clocks_read) > clocks)
                    whole = len(job.steps) == len(draft.steps)
                    whole = whole and all(other in visible for other in draft.after)
                    (visible if whole else self.checked.unfinished)[draft.id] = job
        except _Blocked:
            pass

    def _job(self, draft: Draft, visible: dict[JobId, CheckedJob], previous: Schema) -> CheckedJob:
        spec = draft.spec
        with at("from"):
            source = self._union(draft, draft.sources, visible, previous)
        reducers = spec.reducers
        if reducers is not None:
            reducers = self._number("reducers", reducers, 1, limits.PARTITIONS)
        job = CheckedJob(
            id=draft.id,
            path=draft.path,
            definition=draft.definition,
            source=source,
            after=tuple(draft.after),
            loop=None,
            steps=(),
            columns=source.columns,
            ordered=all(self._is_ordered(ref, visible) for ref in draft.sources),
            reducers=reducers,
            merge=spec.merge,
            bad_records=self._number("bad_records", spec.bad_records, 0, 2**62),
            keep=spec.keep,
            places=tuple(self.places.get(draft.path, ())),
            apart=self.spared.apart(draft.id),
        )
        if spec.loop:
            self.checked.seeds[draft.id] = source
            with at("loop"):
                loop = self._loop(draft, spec.loop, source.columns, visible)
            job = replace(job, loop=loop, columns=loop.columns, ordered=loop.next.ordered)
        scope = Scope(job.columns, self.compiler, job.ordered, not spec.loop, self.combine)
        written = self._written(source, visible)
        scope = replace(scope, folder=self.folder, policy=self.policy, written=written)
        steps: list[CheckedStep] = []
        for index, parsed in enumerate(draft.steps):
            if parsed is None or len(steps) < index:
                break
            step, refs = parsed
            try:
                with noting(self.checked.problems, (*draft.path, "steps", index), step.kind):
                    own, side = (
                        replace(scope, field_counts=self.watchers.get((draft.id, index))),
                        None,
                    )
                    if refs:
                        with at("with"):
                            side = self._union(draft, refs, visible, previous, step.sources_apart)
                        own = replace(
                            own,
                            side=side.columns,
                            side_ordered=all(self._is_ordered(ref, visible) for ref in refs),
                            sides=[columns for _, columns in side.parts],
                        )
                    link = _bound(step, own)
                    steps.append(CheckedStep(index + 1, step.kind, link, side))
                    scope = replace(
                        scope,
                        columns=link.columns,
                        spread=link.spread or scope.spread,
                        ordered=scope.ordered if link.ordered is None else link.ordered,
                        traced=scope.traced and step.phase != "shuffle" and not step.is_code,
                    )
            except _Blocked:
                break
        if scope.spread and spec.keep:
            raise Invalid(f"{_UNKNOWN_YET}, or use an output step.", "keep")
        return replace(job, steps=tuple(steps), columns=scope.columns, ordered=scope.ordered)

    def _written(
        self, source: UnionByName, visible: Mapping[JobId, CheckedJob]
    ) -> tuple[datetime.date, datetime.date] | None:
        refs, seen, times = source.refs, set(), []
        while refs:
            ref = refs.pop()
            if isinstance(ref, InputId):
                times += [file.mtime_ns // 10**9 for file in self.checked.inputs[ref.name].files]
            elif ref.job in visible and ref.job not in seen:
                seen.add(ref.job)
                refs += visible[ref.job].source.refs
        days = [
            datetime.datetime.fromtimestamp(f(times), datetime.UTC) for f in (min, max) if times
        ]
        return (days[0].date(), days[1].date()) if days else None

    def _number(self, key: str, value: Number, least: int, most: int) -> int:
        with at(key):
            return whole_number(value, self.compiler, least, most)

    def _is_ordered(self, ref: Ref, visible: Mapping[JobId, CheckedJob]) -> bool:
        if isinstance(ref, InputId) or ref.kind == "previous":
            return isinstance(ref, InputId)
        job = visible[ref.job]
        ordered = not job.loop and all(self._is_ordered(r, visible) for r in job.source.refs)
        for step in job.steps:
            ordered = ordered if step.link.ordered is None else step.link.ordered
            if step.link.output and ref == job.output_channel(step.link.output):
                return ordered
        return job.ordered

    def _union(
        self,
        draft: Draft,
        refs: Sequence[Ref],
        visible: Mapping[JobId, CheckedJob],
        previous: Schema,
        apart: bool = False,
    ) -> UnionByName:
        parts = tuple((ref, self._columns(draft, ref, visible, previous)) for ref in refs)
        for ref, part in parts:
            if CELLS in part:
                raise Invalid(f"in {ref}, {_UNKNOWN_YET}.")
        if apart:
            return UnionByName.side_by_side(parts)
        columns: Schema = {}
        for ref, part in parts:
            for name, type_ in part.items():
                column = lookup(name, columns) or name
                earlier = columns.get(column, type_)
                # Any value can be written as text without loss.
                common = "VARCHAR" if "VARCHAR" in (earlier, type_) else common_type(earlier, type_)
                if common is None:
                    raise Invalid(
                        f"{column} is {type_.lower()} in {ref}, but {earlier.lower()} "
                        "in an earlier source. Cast one of them."
                    )
                columns[column] = common
        return UnionByName(parts, columns)

    def _columns(
        self, draft: Draft, ref: Ref, visible: Mapping[JobId, CheckedJob], previous: Schema
    ) -> Schema:
        if isinstance(ref, InputId):
            if ref.name not in self.checked.inputs:
                raise _Blocked
            source = self.spared.apart(draft.id).get(ref.name) or self.checked.inputs[ref.name]
            return source.columns | self.spared.types.get((draft.id, ref), {})
        if ref.kind == "previous":
            return previous
        if ref.job not in visible:
            raise _Blocked
        job, wanted = visible[ref.job], str(ref.label)
        if ref.kind == "rows":
            return job.columns
        output = lookup(wanted, job.outputs)
        if output is None:
            hint = choices(wanted, job.outputs, "output steps")
            raise Invalid(f"{job.name} has no output step named {wanted}.{hint}")
        return job.outputs[output].schema

    def _loop(
        self, draft: Draft, spec: LoopSpec, seed: Schema, visible: dict[JobId, CheckedJob]
    ) -> CheckedLoop:
        columns = dict(seed)
        for attempt in range(3 * _WIDENINGS):
            inside = dict(visible)
            for inner in draft.inner.values():
                self.check(inner, inside, columns)
            jobs = {job: inside[job] for job in draft.inner if job in inside}
            self.checked.unfinished |= jobs
            last = lookup(spec.next, spec.jobs)
            if last is None:
                hint = choices(spec.next, spec.jobs, "jobs in the loop")
                raise Invalid(f"the loop has no job {spec.next}.{hint}", "next")
            if len(jobs) < len(spec.jobs):
                raise _Blocked
            with at("next"):
                wider = _widened(columns, jobs[JobId(last, draft.id)], attempt >= _WIDENINGS)
            if wider == columns:
                break
            columns = wider
        else:
            raise Invalid(f"{last} changes its types every round. Cast its columns.", "next")
        with at("until"):
            until, assumed = self._until(spec, draft, jobs)
        if spec.must_converge and until is None:
            raise Invalid("give until, which says when the loop has converged.", "must_converge")
        rounds = self._number("max_rounds", spec.max_rounds, 1, limits.ROUNDS)
        if spec.keep_rounds and lookup("round", columns):
            raise Invalid("the folders are named for round, so rename that column.", "keep_rounds")
        for job in jobs:
            del self.checked.unfinished[job]
        kept = f"{draft.id}_rounds" if spec.keep_rounds else None
        next_ = jobs[JobId(last, draft.id)]
        return CheckedLoop(
            rounds, until, assumed, next_, kept, columns, tuple(jobs.values()), spec.must_converge
        )

    def _until(
        self, spec: LoopSpec, draft: Draft, jobs: Mapping[JobId, CheckedJob]
    ) -> tuple[Expression | None, frozenset[str]]:
        if spec.until is None:
            return None, frozenset()
        counters = [c for job in jobs.values() for step in job.steps for c in step.link.counters]
        known = {counter_name(*c).lower(): "DOUBLE" for c in counters} | {"round": "BIGINT"}
        assumed: set[str] = set()
        if any(step and step[0].is_code for job in draft.inner.values() for step in job.steps):
            names = syntax.free_names(self.compiler.parse(spec.until, known))
            assumed = {name.lower() for name in names} - set(known)
        try:
            until = self.compiler.condition(spec.until, known | dict.fromkeys(assumed, "DOUBLE"))
        except Invalid as error:
            raise Invalid(error.message.replace("column", "counter")) from None
        return until, frozenset(assumed)


def _bound(step: Step, scope: Scope) -> Link:
    if scope.spread and not step.takes_found_columns:
        raise Invalid(f"{_UNKNOWN_YET}: only sort, top and output can do without them.")
    try:
        return step.bind(scope)
    except Invalid as error:
        if scope.spread and error.message.startswith("there is no column"):
            raise Invalid(
                f"{error.message.partition(' here.')[0]} here, as {_UNKNOWN_YET}.", *error.path
            ) from None
        raise


def _widened(previous: Schema, job: CheckedJob, to_double: bool) -> Schema:
    if {c.lower() for c in previous} != {c.lower() for c in job.columns}:
        raise Invalid(
            f"{job.name} gives {', '.join(job.columns)}, but previous has {', '.join(previous)}. "
            "End it with a select of the same columns."
        )
    wider = {}
    for column, old in previous.items():
        new = job.columns[str(lookup(column, job.columns))]
        common = common_type(old, new)
        if common is None:
            raise Invalid(
                f"{column} is {old.lower()} in previous, but {job.name} makes it {new.lower()}. "
                "Cast one of them."
            )
        wider[column] = "DOUBLE" if to_double and common != old and is_decimal(common) else common
    return wider


def watchers(
    drafts: Mapping[JobId, Draft], compiler: Compiler
) -> dict[tuple[JobId, int], frozenset[int]]:
    """Picks, for each input whose jobs all take record types, one step to watch for other lines."""
    readers: dict[Ref, list[tuple[JobId, int, RecordType] | None]] = {}
    for draft in (d for outer in drafts.values() for d in (outer, *outer.inner.values())):
        parsed = [step for step in draft.steps if step]
        kinds = [
            (draft.id, i, kind) for i, (s, _) in enumerate(parsed) if (kind := s.record_type())
        ]
        for ref in draft.sources:
            readers.setdefault(ref, []).append(kinds[0] if kinds else None)
        for ref in (ref for _, refs in parsed for ref in refs):
            readers.setdefault(ref, []).append(None)
    found = {}
    for takers in readers.values():
        typed = [taker for taker in takers if taker]
        if len(typed) == len(takers) and len({(k.column, k.separator) for *_, k in typed}) == 1:
            try:
                counts = frozenset(whole_number(k.fields, compiler, 1) for *_, k in typed)
            except Invalid:
                continue  # the step itself reports it
            job, index, _ = min(typed, key=lambda taker: taker[1])
            found[job, index] = counts
    return found
