"""Finds sample rows at any point in a workflow, by running its steps as one small task would."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from engine.design.samples import SAMPLE_ROWS, samples
from engine.digest import digest
from engine.ids import InputId, JobId, Ref
from engine.ops import RECORD, Count, Fork, Join, Keep, Select, Shuffle, Write, cast_columns, prune
from engine.planner import share
from engine.planner.plan import Origin
from engine.results.checks import verdict
from engine.sql.connection import Connection, one_row
from engine.sql.types import Schema
from engine.steps.registry import is_code
from engine.task.code import CodeRunner, Lost
from engine.task.evaluate import Evaluation, Rows
from engine.task.messages import JobResult
from engine.workflow.model import Checked, CheckedJob, CheckedStep, UnionByName

#: A step can multiply rows, and a preview must stay quick.
_MOST_ROWS = 50_000
#: A search reads whole chunks of a file, and would miss the keys in rows that it cut off.
_MOST_SEARCHED_ROWS = 2_000_000
#: How long to search a join's other side: with some matches in hand, and without any.
_SEARCH_SECONDS, _PATIENT_SECONDS = 0.15, 4.0
_numbers = itertools.count()


class NeedsCode(Exception):
    """A user's code would have to run."""


class Stopped(Exception):
    """There are no rows to show, for the reason given."""


@dataclass
class Sampler:
    checked: Checked
    connection: Connection
    code: CodeRunner
    run_code: bool
    #: The table that stands for an input.
    input_rows: Callable[[str], str]
    notes: list[str] = field(default_factory=list)
    most_rows: int = _MOST_ROWS
    #: Whether a run could give other rows than were found here.
    sampled: bool = False
    #: For each join, by job and step: how its keys matched.
    matches: dict[tuple[JobId, int], dict[str, int]] = field(default_factory=dict)
    _done: dict[tuple[JobId, int], str] = field(default_factory=dict)

    def job(self, id_: JobId) -> CheckedJob:
        if found := self.checked.every_job().get(id_):
            return found
        raise Stopped(f"Rows show here once {id_.name} has a source without problems.")

    def before(self, job: CheckedJob, index: int) -> str:
        """A table of the rows that reach a step."""
        if (job.id, index) not in self._done:
            if job.loop:
                last = job.loop.next
                rows = self._cast(
                    self.before(last, len(last.steps)), last.columns, job.loop.columns
                )
                self.note("A loop shows the result of its first round.")
            else:
                rows = self.union(job.source)
            for step in job.steps[:index]:
                key = (job.id, step.number)
                rows = self._done[key] = self._done.get(key) or self.step(job, step, rows)
            self._done[job.id, index] = rows
        return self._done[job.id, index]

    def input(self, name: str) -> str:
        table = self.input_rows(name)
        self.sampled |= table not in samples().whole
        return table

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def union(self, union: UnionByName) -> str:
        parts = [
            Select(union.adapted(number, union.columns)).query().over(self._source(ref, own))
            for number, (ref, own) in enumerate(union.parts)
        ]
        return f"({' UNION ALL '.join(f'SELECT * FROM {part}' for part in parts)})"

    def _source(self, ref: Ref, columns: Schema) -> str:
        if isinstance(ref, InputId):
            return self.input(ref.name)
        if ref.kind == "previous":
            seed = self.checked.seeds[ref.job]
            self.note("Inside a loop, these are the rows of its first round.")
            return self._cast(self.union(seed), seed.columns, columns)
        job = self.job(ref.job)
        for step in job.steps:
            write = step.link.output
            if write and ref == job.output_channel(write):
                rows = self.before(job, step.number)
                return Select(write.columns, write.where).query().over(rows)
        return self.before(job, len(job.steps))

    def _cast(self, rows: str, present: Schema, wanted: Schema) -> str:
        return Select(cast_columns(wanted, present)).query().over(rows)

    def _table(self, rows: str) -> str:
        table = f"preview_{next(_numbers)}"
        self.connection.execute(f"CREATE TEMP TABLE {table} AS FROM {rows} LIMIT {self.most_rows}")
        return table

    def step(self, job: CheckedJob, step: CheckedStep, rows: str) -> str:
        """A table of the rows that leave a step. They are all here, so none is shuffled."""
        if is_code(step.kind) and not self.run_code:
            raise NeedsCode
        kept = frozenset(step.link.columns).union(
            step.link.output.reads if step.link.output else ()
        )
        ops, reads = prune(step.link.ops, kept)
        if RECORD in reads:
            rows = f"(SELECT *, NULL AS {RECORD} FROM {rows})"
        forks = [op for op in ops if isinstance(op, Fork)]
        side = ""
        if step.side:
            rows = self._table(rows)
            shuffles = (*(op for op in ops if isinstance(op, Shuffle)), *(f.shuffle for f in forks))
            shuffle = next((s for s in shuffles if s.side), None)
            join = next((op for op in ops if isinstance(op, Join)), None)
            side = (
                self._matching(step.side, shuffle, rows, bool(join and join.pairs_all))
                if shuffle
                else ""
            )
            if join and shuffle and shuffle.partitioning.key:
                self.matches[job.id, step.number] = self._count_matches(shuffle, rows, side)
        keep = Keep(f"preview_{next(_numbers)}", kept, self.most_rows)
        origin = Origin(job.id, 0, step.number, step.kind)
        chains = [
            [(op, origin) for op in chain if not isinstance(op, Shuffle | Fork | Write | Count)]
            for chain in ((*ops, keep), *(fork.ops for fork in forks if step.link.rule))
        ]
        result, where = JobResult(), f"job {job.name}, {job.place(step.number).label(step.kind)}"
        budgets, results = {job.id: 2**62}, {job.id: result}
        task = Evaluation(
            self.connection, samples().scratch, budgets, results, 0, self.code, side=side
        )
        try:
            task.visit(share.tree(chains), Rows(rows))
        except Lost as lost:
            raise Stopped(f"{where}: {lost.loss.message}.") from None
        if result.failure:
            raise Stopped(f"{where}: {result.failure.message}")
        if bad := result.bad_records:
            records = "1 bad record" if len(bad) == 1 else f"{len(bad):,} bad records"
            self.note(f"{where}: {records} in the sample. The first: {bad[0].reason}.")
        if rule := step.link.rule:
            _, found = verdict(rule, result.checks[rule.name])
            self.note(f"{where}, on the sample: {found}.")
        (count,) = one_row(self.connection, f"SELECT count(*) FROM {keep.table}")
        self.sampled |= count >= self.most_rows
        return keep.table

    def _count_matches(self, shuffle: Shuffle, ours: str, theirs: str) -> dict[str, int]:
        """Our rows, those whose key the other side has, and the most rows that it has for one."""
        assert shuffle.side is not None
        their_keys = (
            f"SELECT hash(*COLUMNS(*)) AS __key FROM (SELECT {shuffle.side.partitioning.key} "
            f"FROM {theirs}) WHERE COLUMNS(*) IS NOT NULL"
        )
        counts = one_row(
            self.connection,
            "SELECT count(*), count(n), coalesce(max(n), 0) "
            f"FROM (SELECT hash({shuffle.partitioning.key}) AS __key FROM {ours}) LEFT JOIN "
            f"(SELECT __key, count(*) AS n FROM ({their_keys}) GROUP BY __key) USING (__key)",
        )
        return dict(zip(("rows", "matched", "most"), counts, strict=True))

    def _matching(self, union: UnionByName, shuffle: Shuffle, ours: str, pairs_all: bool) -> str:
        """Rows of a join's other side that have our rows' keys, so the join shows something."""
        assert shuffle.side is not None
        our_key, their_key = shuffle.partitioning.key, shuffle.side.partitioning.key
        if our_key is None and pairs_all:
            self.sampled = True
            return f"(FROM {self.union(union)} LIMIT {_MOST_ROWS // SAMPLE_ROWS})"
        if our_key is None:
            self.note("Only the other side's first rows were read, so matches may be missing.")
            return self.union(union)
        keys = self._table(f"(SELECT DISTINCT hash({our_key}) AS __key FROM {ours})")
        wanted = f"hash({their_key}) IN (FROM {keys})"

        def search() -> str:
            # A full join shows their unmatched rows too.
            first = wanted if shuffle.side and shuffle.side.may_broadcast else "true"
            found = self._table(f"(FROM {self.union(union)} WHERE {first})")
            started = time.monotonic()
            with closing(self._further(union)) as further:
                while True:
                    self.connection.execute(
                        f"DELETE FROM {keys} WHERE __key IN (SELECT hash({their_key}) FROM {found})"
                    )
                    left, matches = one_row(
                        self.connection,
                        f"SELECT (SELECT count(*) FROM {keys}), count(*) FROM {found}",
                    )
                    patience = _SEARCH_SECONDS if matches else _PATIENT_SECONDS
                    if not left or time.monotonic() - started > patience:
                        return found
                    if (more := next(further, None)) is None:
                        return found
                    self.connection.execute(
                        f"INSERT INTO {found} FROM {more} WHERE {wanted} LIMIT {_MOST_ROWS}"
                    )

        found = one_row(self.connection, f"SELECT count(*), bit_xor(__key) FROM {keys}")
        key = (their_key, shuffle.side.may_broadcast, found, *self._lineage(union))
        if self.sampled:
            self.note(
                "A join's other side was searched for the sample's keys; some may be missing."
            )
        return samples().kept(self.connection, key, search)

    def _further(self, union: UnionByName) -> Generator[str, None, None]:
        """The union's rows from one chunk of its inputs after another."""
        with ExitStack() as reading:
            chunks: dict[str, Iterator[str]] = {}
            latest: dict[str, str | None] = {}

            def input_rows(name: str) -> str:
                if name not in chunks:
                    source = self.checked.inputs[name]
                    chunks[name] = reading.enter_context(
                        closing(samples().chunks(self.connection, source))
                    )
                    latest[name] = next(chunks[name], None)
                return latest[name] or self.input_rows(name)

            while not chunks or any(latest.values()):
                yield replace(
                    self, input_rows=input_rows, notes=[], most_rows=_MOST_SEARCHED_ROWS, _done={}
                ).union(union)
                if not chunks:
                    return
                latest |= {name: next(chunk, None) for name, chunk in chunks.items()}

    def _lineage(self, union: UnionByName) -> Iterator[object]:
        """All that a union's rows depend on."""
        yield self.run_code
        pending, seen = list(union.refs), set()
        while pending:
            if (ref := pending.pop()) in seen:
                continue
            seen.add(ref)
            if isinstance(ref, InputId):
                self.input(ref.name)  # a kept search is as partial as a new one
                source = self.checked.inputs[ref.name]
                yield source.recipe, source.files
            elif ref.kind == "previous":
                pending += self.checked.seeds[ref.job].refs
            else:
                job = self.job(ref.job)
                pending += (other for member in job.family() for other in member.refs)
                yield ref, digest(job)
