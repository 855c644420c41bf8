"""Reuses one job's share of one task.

The key is the job's own program, never the merged one, with what the task reads. A split is known
by its bytes and by how they are read, not by its file's name. A channel's file is known by a random
token that it gets when the cache takes it, so a stage is reused only after the stages before it.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from engine import limits
from engine.coordinator.dividing import TaskInput
from engine.coordinator.reuse.memory import (
    Memory,
    are_unchanged,
    by_tokens,
    settings_of,
    stamps,
)
from engine.coordinator.reuse.merges import MergeReuse
from engine.coordinator.state import JobState
from engine.digest import digest
from engine.ids import JobId
from engine.inputs import Place, Split
from engine.inputs.source import Fragment, Recipe
from engine.ops import Code, Columns, Screen
from engine.planner.plan import Program, Stage
from engine.sql.expressions import Effects
from engine.storage.plain import Renaming
from engine.task.messages import JobResult, TaskResult

#: Rows that a stage doesn't shrink are kept only if its input is below this share of the cache.
_BULKY_SHARE = 1 / 16


@dataclass
class Lookup:
    #: Of the jobs that can be kept, until they are found.
    keys: dict[JobId, str] = field(default_factory=dict)
    found: TaskResult = field(default_factory=TaskResult)


class TaskReuse:
    def __init__(
        self, memory: Memory, stage: Stage, jobs: Mapping[JobId, JobState], total: int, scale: int
    ) -> None:
        """`total` is the size of the stage's input, and `scale` that of a task's buffers."""
        self._memory, self._stage, self._jobs = memory, stage, jobs
        self._keeps_bulk = total <= memory.cache.limit * _BULKY_SHARE
        self._programs = {
            job: memory.key(_described(program, job), scale, jobs[job].tags)
            for job, program in stage.alone.items()
            if memory.cache.limit and _is_repeatable(program, jobs[job])
        }
        #: The jobs whose code is told its task's number and file.
        self._placed = {j for j, p in stage.alone.items() if any(c.file_by_file for c in _code(p))}
        self.merges = None
        if memory.cache.limit and (op := stage.merge):
            self.merges = MergeReuse(memory, op, jobs[stage.jobs[0]])

    @property
    def applies(self) -> bool:
        return bool(self._programs or self.merges)

    def look_up(self, work: TaskInput, number: int) -> Lookup:
        """Finds only the keys."""
        jobs = [job for job in work.jobs if job in self._programs and self._jobs[job].is_live]
        if not jobs or (rows := self._identity(work)) is None:
            return Lookup()
        return Lookup(
            {j: digest([self._programs[j], rows, self._reading(work, j, number)]) for j in jobs}
        )

    def seems_whole(self, work: TaskInput, lookup: Lookup) -> bool:
        """Whether there is an entry for each job, whatever state it is in."""
        live = (job for job in work.jobs if self._jobs[job].is_live)
        return all(job in lookup.keys and self._memory.has(lookup.keys[job]) for job in live)

    def fetch(self, work: TaskInput, lookup: Lookup) -> None:
        names = _file_names(work)
        naming = _renaming(dict(zip(_numbers(names), names, strict=True)))
        for job, key in list(lookup.keys.items()):
            kept, claims = self._memory.get(key, naming) or (None, None)
            if kept and are_unchanged(kept.jobs[job].modules):
                if claims != _claims(self._stage.alone[job]):
                    kept.jobs[job].unclaimed = None
                lookup.found.include(kept)
                self._jobs[job].cache_keys.append(lookup.keys.pop(job))

    def keep(self, work: TaskInput, lookup: Lookup, result: TaskResult) -> None:
        """Stores the jobs' new results, whose files then have tokens."""
        if lookup.keys and isinstance(work.rows, Split):
            for fragment in work.rows.fragments:
                self._memory.contents.verify(fragment.file, *fragment.stored_range)
        names = _file_names(work)
        numbering = _renaming(dict(zip(names, _numbers(names), strict=True)))
        for job, key in lookup.keys.items():
            own, state = result.jobs.get(job), self._jobs[job]
            if (
                own
                and _is_whole(own, state)
                and (self._keeps_bulk or own.size < work.unpacked_bytes)
            ):
                stored = [(channel, n, file.with_token()) for channel, n, file in own.stored]
                alone = replace(result, jobs={job: replace(own, stored=stored)}, parsed=None)
                entry = alone, _claims(self._stage.alone[job])
                if self._memory.cache.put(key, entry, state.tags, numbering):
                    own.stored = stored
                    state.cache_keys.append(key)

    def _identity(self, work: TaskInput) -> str | None:
        if isinstance(work.rows, Split):
            return digest([(self._memory.bytes_of(f), _how_read(f)) for f in work.rows.fragments])
        read = [work.rows, *filter(None, [work.side])]
        if not all(piece.token for rows in read for piece in rows.slices):
            return None
        return digest([(rows.columns, rows.where, by_tokens(rows.slices)) for rows in read])

    def _reading(self, work: TaskInput, job: JobId, number: int) -> object:
        """Only the job's own columns count, so that one which it doesn't use may come or change."""
        if not isinstance(work.rows, Split):
            return None
        program, recipe = self._stage.alone[job], work.rows.recipe
        used = program.columns[job]
        constants = [[c for c in f.file.constants if c[0] in used] for f in work.rows.fragments]
        place = (number, work.rows.fragments[0].file.path) if job in self._placed else None
        return _of_columns(recipe, used), constants, place


def _how_read(fragment: Fragment) -> object:
    file = fragment.file
    return replace(settings_of(file), constants=(), unfinished=file.unfinished and fragment.last)


@functools.lru_cache(maxsize=limits.JOBS)
def _of_columns(recipe: Recipe, used: Columns) -> str:
    return digest(replace(recipe, columns=tuple(c for c in recipe.columns if c.name in used)))


def _code(program: Program) -> list[Code]:
    return [node.op for node in program.walk() if isinstance(node.op, Code)]


def _claims(program: Program) -> list[str | None]:
    """Which lines no job takes. A warning of them is out of date once the other jobs change."""
    return [node.op.unclaimed for node in program.walk() if isinstance(node.op, Screen)]


def _is_repeatable(program: Program, job: JobState) -> bool:
    """A loop is reused only as a whole."""
    is_volatile = any(Effects.VOLATILE in node.op.effects for node in program.walk())
    return not is_volatile and not job.job.id.loop


def _described(program: Program, job: JobId) -> object:
    files = stamps(path for op in _code(program) for path in op.files)
    return job, program.nodes, program.columns[job], files


def _is_whole(result: JobResult, job: JobState) -> bool:
    """A task gives up on a job once it has met more bad records than the job allows."""
    return not result.failure and len(result.bad_records) <= job.job.bad_records


def _file_names(work: TaskInput) -> list[str]:
    return [f.file.name for f in work.rows.fragments] if isinstance(work.rows, Split) else []


def _numbers(names: list[str]) -> list[str]:
    return list(map(str, range(len(names))))


def _renaming(names: Mapping[str, str]) -> Renaming:
    """In the cache a place has its file's number within the split, as the file may be renamed."""
    return lambda value: replace(value, file=names[value.file]) if type(value) is Place else value
