"""Changes how an input is read, for just the jobs that would have met the cause if they ran alone.

So no job's result depends on another's, which merging and reuse both rest on.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from engine.coordinator.context import InputChange, RunContext
from engine.coordinator.dependence import readers
from engine.coordinator.reuse.jobs import inputs_of
from engine.coordinator.skipping import Skipping
from engine.ids import InputId, JobId
from engine.inputs import Source
from engine.ops import Columns, only
from engine.planner.plan import Plan
from engine.sql.types import Schema, common_type
from engine.workflow.bind import Spared
from engine.workflow.model import Checked, CheckedJob

#: By input, the columns that turned out to have other types than were guessed.
Widened = dict[str, Schema]


@dataclass
class Widening:
    #: The inputs as they were opened.
    guessed: Mapping[str, Source] = field(default_factory=dict)
    spared: Spared = field(default_factory=Spared)
    #: Of the jobs that have been published.
    found: dict[JobId, Widened] = field(default_factory=dict)

    def apply(
        self, checked: Checked, plan: Plan, change: InputChange, new: Source
    ) -> tuple[dict[str, Source], list[JobId]]:
        """Gives the inputs to check the workflow with, and the jobs that read the `new` one."""
        name, ref, finder = change.input, InputId(change.input), change.job.id.outermost
        old, is_apart = checked.source_for(change.job, name), name in change.job.apart
        changed = []
        for job in [checked.jobs[finder]] if is_apart else checked.jobs.values():
            members = [member for member in job.family() if ref in member.refs]
            if not members or (name in job.apart and job.id != finder):
                continue
            wanted = {f.name for each in members for f in Skipping.of(each, name, old).files()}
            if job.id == finder or change.files <= wanted:
                changed.append(job.id)
                self._keep_unread_types(job, plan, ref, old.columns, new.columns)
            else:
                self.spared.sources[job.id, ref] = old
        if is_apart:
            self.spared.sources[finder, ref] = new
        return checked.inputs | ({} if is_apart else {name: new}), changed

    def settle(self, context: RunContext, plan: Plan, job: CheckedJob) -> tuple[Widened, list[str]]:
        """For a job that is about to be published: what it found itself, and the notes on that."""
        read = {name: _read(plan, name, job.family()) for name in inputs_of(job)}
        widened = self.found[job.id] = {}
        for name, columns in read.items():
            own, guessed = context.checked.source_for(job, name).columns, self.guessed[name].columns
            widened[name] = {c: t for c, t in only(own, columns).items() if t != guessed.get(c)}
        notes = context.notes.get(job.id, [])
        return widened, [n.text for n in notes if not n.columns or n.columns & read[n.input]]

    def _keep_unread_types(
        self, job: CheckedJob, plan: Plan, ref: InputId, old: Schema, new: Schema
    ) -> None:
        """A job that doesn't read a column keeps its narrow type, on which its checks passed."""
        for member in job.family():
            read, key = _read(plan, ref.name, [member]), (member.id, ref)
            unread = {c: t for c, t in old.items() if c not in read and new.get(c, t) != t}
            self.spared.types[key] = unread | self.spared.types.get(key, {})


def widest(found: Iterable[Widened], name: str) -> Schema:
    """The same in whichever order the jobs ended."""
    types: Schema = {}
    for column, type_ in (pair for each in found for pair in each.get(name, {}).items()):
        types[column] = common_type(types.get(column, type_), type_) or "VARCHAR"
    return types


def _read(plan: Plan, name: str, jobs: Iterable[CheckedJob]) -> Columns:
    ids = {job.id for job in jobs}
    return frozenset().union(*(columns for job, columns in readers(plan, name) if job in ids))
