"""Divides an input between tasks, and says which of a stage's jobs each task is for."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from engine import inputs
from engine.coordinator.ahead import Ahead
from engine.coordinator.context import Note, Reopened, RunContext
from engine.coordinator.dividing import TaskInput, split_size
from engine.coordinator.reuse.unpacking import Unpacking
from engine.coordinator.skipping import Skipping
from engine.coordinator.stage import Done
from engine.coordinator.state import JobState
from engine.ids import JobId
from engine.inputs import InputFile, Split
from engine.inputs.detect.opening import reopened
from engine.inputs.source import Fragment
from engine.ops import Code
from engine.planner.plan import Stage


class InputScan:
    def __init__(
        self, context: RunContext, stage: Stage, name: str, jobs: Mapping[JobId, JobState]
    ) -> None:
        self._context, self._name, self._jobs = context, name, jobs
        #: The jobs for which the header has come again.
        self._warned: set[JobId] = set()
        source = self._source = context.checked.source_for(jobs[stage.jobs[0]].job, name)
        code = [node.op for node in stage.program.walk() if isinstance(node.op, Code)]
        self._file_by_file = any(op.file_by_file for op in code)
        self._size = context.split_size or split_size(
            source.estimated_size, context.resources.task_bytes, any(op.is_users for op in code)
        )
        self._skipping = {job: Skipping.of(jobs[job].job, name, source) for job in stage.jobs}
        self._wanted = {job: {id(f) for f in s.files()} for job, s in self._skipping.items()}
        divide = functools.partial(
            inputs.fragments,
            source,
            size=self._size,
            scratch=context.resources.scratch,
            on_end=self._reopen_if_needed,
        )
        tags = context.memory.tags_of([name])
        self.unpacking = Unpacking(context.memory, source, tags, self._size, divide)
        wanted = filter(self._is_wanted, source.files)
        self._ahead = Ahead(wanted, self.unpacking.fragments, context.executor.slots)

    def close(self) -> None:
        self._ahead.close()

    def tasks(self) -> Iterator[TaskInput]:
        """A job's splits are the same whichever jobs it is merged with."""
        idle = dict.fromkeys(self._wanted)
        splits = inputs.packed(self._source, self._size, self._fragments)
        for split in self._for_mappers(splits) if self._file_by_file else splits:
            for fragments, jobs in self._shares(split.fragments):
                idle = {job: None for job in idle if job not in jobs}
                yield _task(replace(split, fragments=fragments), jobs)
        if idle:  # even without rows, a task must make their empty outputs
            nothing = Fragment(self._source.files[0], 0, 0, 0, first=True, last=True)
            yield _task(Split(self._source.recipe, (nothing,)), list(idle))

    def account(self, done: Done) -> None:
        context = self._context
        parsed = done.work.bytes - done.decoded_before if done.missed else 0
        context.bytes_read += parsed
        context.bytes_unmerged += parsed * len(done.missed)
        if done.result.jobs and isinstance(done.work.rows, Split):
            first = done.work.rows.fragments[0]
            share = done.work.jobs[0], self._name, first.file.name, first.start
            context.bytes_reused[share] = done.work.bytes - parsed
        keys = self.unpacking.take_keys()
        for job in done.result.jobs:
            self._jobs[job].bytes_reused += done.work.bytes - (parsed if job in done.missed else 0)
            self._jobs[job].cache_keys += keys
        if done.result.header_again and (unwarned := done.result.jobs.keys() - self._warned):
            self._warned |= unwarned
            text = (
                f"{done.result.header_again}: the header comes again, and is left out wherever it "
                "does. To read such rows as data, set extra_rows: keep."
            )
            context.note(unwarned, Note(text, self._name))

    def _reopen_if_needed(self, file: InputFile, end: bytes) -> None:
        if again := reopened(self._source, file, end):
            job = next(job for job, files in self._wanted.items() if id(file) in files)
            raise Reopened(self._name, self._jobs[job].job, frozenset([file.name]), again)

    def _for_mappers(self, splits: Iterator[Split]) -> Iterator[Split]:
        """As in Hadoop, each sees one file, and the whole of a compressed one other than bzip2."""
        for split in splits:
            fragment, *others = split.fragments
            is_packed = fragment.file.compression not in (None, ".bz2")
            if is_packed and not fragment.last and self._source.format == "bytes":
                whole = self.unpacking.filled(split)[0]
                while not whole.fragments[0].last:
                    whole = inputs.join_splits(whole, self.unpacking.filled(next(splits))[0])
                yield whole
            else:
                yield from (replace(split, fragments=(f,)) for f in (fragment, *others))

    def _fragments(self, file: InputFile) -> Iterator[Fragment]:
        return self._ahead.fragments(file) if self._is_wanted(file) else iter(())

    def _is_wanted(self, file: InputFile) -> bool:
        return any(id(file) in files for files in self._wanted.values())

    def _shares(
        self, fragments: Sequence[Fragment]
    ) -> list[tuple[tuple[Fragment, ...], list[JobId]]]:
        """The jobs that want the same fragments share a task, with its own links to their text."""
        shares: list[tuple[tuple[Fragment, ...], list[JobId]]] = []
        for job, skipping in self._skipping.items():
            wanted = (f for f in fragments if id(f.file) in self._wanted[job])
            if own := tuple(part for f in wanted for part in skipping.row_groups(f)):
                if jobs := next((jobs for theirs, jobs in shares if theirs == own), None):
                    jobs.append(job)
                else:
                    shares.append((own, [job]))
        return shares[:1] + [(tuple(f.linked() for f in own), jobs) for own, jobs in shares[1:]]


def _task(split: Split, jobs: Sequence[JobId]) -> TaskInput:
    return TaskInput(split, split.stored_bytes, jobs=tuple(jobs))
