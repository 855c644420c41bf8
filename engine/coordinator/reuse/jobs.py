"""Reuses whole jobs, from an earlier run's folder or from the cache.

A job's *outline* is what its result depends on, as far as that is known without reading anything.
Its *fingerprint* adds the bytes of its inputs, the modules that its code imported, and the
fingerprints of the jobs that it depends on. Inputs are read for it only if the outline fits.
"""

import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.coordinator.reuse.memory import Memory, are_unchanged, settings_of, stamps, versions
from engine.coordinator.skipping import Skipping
from engine.coordinator.state import JobState
from engine.digest import digest
from engine.frozen import frozen
from engine.ids import Channel, InputId, JobId
from engine.inputs import InputFile, Source
from engine.report import JobReport, Reusable
from engine.results.folder import SUCCESS, read_report
from engine.sql.expressions import Effects
from engine.sql.types import Schema
from engine.steps import registry
from engine.storage import checksums
from engine.storage.cache import link
from engine.task.messages import ChannelFile
from engine.workflow.model import Checked, CheckedJob

Channels = dict[Channel, list[ChannelFile]]


@frozen
class Outline:
    versions: str
    steps: str
    inputs: dict[str, str]
    upstream: list[str]


@frozen
class LastTime:
    """A job of this name as it last ran: to say what has changed, and to keep its entries."""

    outline: Outline
    keys: list[str]


@dataclass
class Reused:
    report: JobReport
    #: Links to its outputs' parts, by their paths in a run's folder.
    parts: dict[str, Path]
    rows: Channels = field(default_factory=dict)

    def stage(self, folder: Path) -> None:
        for name, part in self.parts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            part.rename(folder / name)
        for output in self.report["outputs"]:
            (folder / output / SUCCESS).touch()


class JobReuse:
    def __init__(self, memory: Memory, checked: Checked) -> None:
        self._memory, self._checked = memory, checked
        memory.recall_contents(checked)
        self._earlier = [(run, (read_report(run) or {}).get("jobs", {})) for run in memory.earlier]
        sources = {name: _described(source) for name, source in checked.inputs.items()}
        self._outlines: dict[JobId, Outline] = {}
        self._tags: dict[JobId, list[str]] = {}
        for job in checked.jobs.values():
            paths = (path for j in job.family() for step in j.steps for path in step.link.files)
            self._outlines[job.id] = Outline(
                versions(),
                digest([job, stamps(paths)]),
                {name: sources[name] for name in inputs_of(job)},
                [digest(self._outlines[other]) for other in job.upstream],
            )
            inherited = (tag for other in job.upstream for tag in self._tags[other])
            self._tags[job.id] = sorted({*memory.tags_of(inputs_of(job)), *inherited})
        #: Of the jobs whose results are known to be what this run would give.
        self._fingerprints: dict[JobId, str] = {}
        #: For each job that must run, why.
        self.reasons: dict[JobId, str] = {}
        #: The jobs of which no earlier run is known, and whose reason is therefore no news.
        self.new: set[JobId] = set()

    def prepare(self, job: JobState) -> JobState:
        name = job.job.id
        job.tags, job.why_run = self._tags[name], None if name in self.new else self.reasons[name]
        return job

    def files_of(self, job: CheckedJob) -> Iterator[InputFile]:
        for name in inputs_of(job):
            yield from Skipping.of(job, name, self._checked.inputs[name]).files()

    def choose(self, unreadable: Collection[str] = ()) -> dict[JobId, Reused]:
        jobs, found = self._checked.jobs, dict[JobId, Reused]()
        for job in jobs.values():
            last: LastTime | None = self._memory.get(self._last_key(job))
            if not (last or self._memory.fresh or any(job.name in r for _, r in self._earlier)):
                self.new.add(job.id)
            if obstacle := self._obstacle(job):
                self.reasons[job.id] = obstacle
            elif any(name in unreadable for name in inputs_of(job)):
                self.reasons[job.id] = "an input can't be read"
            elif reused := next(self._candidates(job), None):
                found[job.id] = reused
                self._memory.cache.touch(last.keys if last else ())
            else:
                self.reasons[job.id] = self._change(job, last)
        # Readers come first: one that must run needs its sources' rows, or needs them to run too.
        needed: dict[Channel, JobId] = {}
        for job in reversed(jobs.values()):
            wanted = {c: reader for c, reader in needed.items() if c.producer == job.id}
            if job.id in found and wanted:
                found[job.id].rows = self._rows(job)
                for reader in (wanted[c] for c in wanted.keys() - found[job.id].rows.keys()):
                    self.reasons[job.id] = f"job {reader} needs its rows, which were not kept"
            if job.id in self.reasons:
                found.pop(job.id, None)
                refs = (ref for member in job.family() for ref in member.refs)
                needed |= {ref: job.id for ref in refs if isinstance(ref, Channel)}
        return {job: found[job] for job in jobs if job in found}

    def bytes_spared(self, reused: Collection[JobId]) -> int:
        """Of the files that only these jobs read. A scan counts the others itself."""
        jobs, sizes = self._checked.jobs, Counter[int]()
        for job in reused:
            sizes |= self._sizes(jobs[job])
        for job in jobs.keys() - set(reused):
            for file in self.files_of(jobs[job]):
                sizes.pop(id(file), None)
        return sum(sizes.values())

    def reusable(
        self, job: JobState, widened: dict[str, Schema], notes: list[str]
    ) -> Reusable | None:
        """For the report of a job that has succeeded, unless its result may differ next time."""
        original = self._checked.jobs[job.job.id]
        if unrepeatable(original) or not self._fingerprints.keys() >= {*original.upstream}:
            return None
        self._fingerprints[original.id] = self._fingerprint(original, job.modules)
        return Reusable(
            outline=digest(self._outlines[original.id]),
            fingerprint=self._fingerprints[original.id],
            modules=job.modules,
            widened=widened,
            notes=notes,
        )

    def keep_rows(self, job: CheckedJob, rows: Channels) -> Channels:
        """Gives the same rows, with tokens if the cache has taken them."""
        if job.id not in self._fingerprints:
            return rows
        marked = {c: [file.with_token() for file in files] for c, files in rows.items()}
        value = [_schemas(job), marked]
        is_kept = self._memory.cache.put(self._rows_key(job), value, self._tags[job.id])
        return marked if is_kept else rows

    def keep(self, state: JobState, report: JobReport, run: Path) -> None:
        """For a job that has been published in the folder `run`."""
        job, cache, tags = state.job, self._memory.cache, state.tags
        keys = list(dict.fromkeys(state.cache_keys))
        if job.id in self._fingerprints:
            keys.append(self._rows_key(job))
            if self._memory.is_shared:
                parts = {name: run / name for name, _ in _parts(report)}
                cache.put(self._outputs_key(job), Reused(report, parts), tags)
        cache.put(self._last_key(job), LastTime(self._outlines[job.id], keys), tags)

    def _obstacle(self, job: CheckedJob) -> str | None:
        if self._memory.fresh:
            return "the run is a fresh one"
        changed = [other for other in job.upstream if other not in self._fingerprints]
        return unrepeatable(job) or next(
            (f"it depends on job {j}, which runs" for j in changed), None
        )

    def _candidates(self, job: CheckedJob) -> Iterator[Reused]:
        for folder, reports in self._earlier:
            report = reports.get(job.name, {})
            if self._fits(job, report) and (parts := self._linked(folder, report)) is not None:
                yield self._accepted(job, Reused(report, parts))
        if (kept := self._memory.get(self._outputs_key(job))) and self._fits(job, kept.report):
            yield self._accepted(job, kept)

    def _fits(self, job: CheckedJob, report: JobReport) -> bool:
        then = report.get("reusable")
        if not then or then["outline"] != digest(self._outlines[job.id]):
            return False
        modules = then["modules"]
        return are_unchanged(modules) and then["fingerprint"] == self._fingerprint(job, modules)

    def _accepted(self, job: CheckedJob, reused: Reused) -> Reused:
        self._fingerprints[job.id] = reused.report["reusable"]["fingerprint"]
        size = self._sizes(job).total()
        now: JobReport = reused.report | {
            "reused": True, "why_run": None, "bytes_reused": size, "seconds": 0,
        }  # fmt: skip
        return replace(reused, report=now)

    def _sizes(self, job: CheckedJob) -> Counter[int]:
        """How much the job reads of each file, by the file's id."""
        each = (Skipping.of(job, name, self._checked.inputs[name]) for name in inputs_of(job))
        return Counter({id(f): skipping.size(f) for skipping in each for f in skipping.files()})

    def _linked(self, folder: Path, report: JobReport) -> dict[str, Path] | None:
        parts = {}
        try:
            for name, checksum in _parts(report):
                parts[name] = link(folder / name, self._memory.scratch / uuid.uuid4().hex)
                if checksums.of_file(parts[name]) != checksum:
                    return None
        except OSError:
            return None
        return parts

    def _rows(self, job: CheckedJob) -> Channels:
        """Those that have today's types, which a late value may have widened last time."""
        schemas, rows = self._memory.get(self._rows_key(job)) or ({}, {})
        return {c: files for c, files in rows.items() if schemas[c] == _schemas(job).get(c)}

    def _fingerprint(self, job: CheckedJob, modules: Mapping[str, list[int] | None]) -> str:
        contents = list(map(self._memory.contents.of, self.files_of(job)))
        upstream = [self._fingerprints[other] for other in job.upstream]
        return digest([self._outlines[job.id], contents, modules, upstream])

    def _change(self, job: CheckedJob, last: LastTime | None) -> str:
        if last is None:
            return "no earlier result was kept"
        old, new = last.outline, self._outlines[job.id]
        if old.versions != new.versions:
            return "mrweb or one of its libraries has changed"
        if old.steps != new.steps:
            return "its steps, their parameters or its columns have changed"
        if changed := [name for name in new.inputs if old.inputs.get(name) != new.inputs[name]]:
            return f"input {changed[0]} has changed"
        return "a file or module that it reads was edited, or its earlier result is gone"

    def _last_key(self, job: CheckedJob) -> str:
        return digest(["last time", self._checked.name, job.id, self._tags[job.id]])

    def _outputs_key(self, job: CheckedJob) -> str:
        return digest(["outputs", self._outlines[job.id], self._tags[job.id]])

    def _rows_key(self, job: CheckedJob) -> str:
        return digest(["rows", self._fingerprints[job.id], self._tags[job.id]])


def inputs_of(job: CheckedJob) -> list[str]:
    refs = (ref for member in job.family() for ref in member.refs)
    return sorted({ref.name for ref in refs if isinstance(ref, InputId)})


def unrepeatable(job: CheckedJob) -> str | None:
    for member in job.family():
        for step in member.steps:
            if Effects.VOLATILE in step.effects:
                where = member.place(step.number).label(step.kind)
                where += f" of {member.name}" if member is not job else ""
                if registry.is_code(step.kind):
                    return f"{where} runs code that isn't marked pure"
                return f"{where} draws random numbers"
    if job.loop and job.loop.until and Effects.VOLATILE in job.loop.until.effects:
        return "its until draws random numbers"
    return "it reads the clock" if job.reads_clock else None


def _described(source: Source) -> str:
    def named(file: InputFile) -> object:
        return file.name, file.size, settings_of(file)

    return digest(
        [source.origin[0], source.recipe, source.ambiguities, [*map(named, source.files)]]
    )


def _schemas(job: CheckedJob) -> dict[Channel, Schema]:
    outputs = {job.output_channel(write): write.schema for write in job.outputs.values()}
    return {job.rows: job.columns} | outputs


def _parts(report: JobReport) -> Iterator[tuple[str, str | None]]:
    for name, output in report["outputs"].items():
        yield from ((f"{name}/{part['path']}", part.get("checksum")) for part in output["parts"])
