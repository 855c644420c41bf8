"""Sees a run through: plans it, publishes each job, and plans again when it must."""

import asyncio
import functools
import itertools
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from engine import limits
from engine.code.pacing import Pace
from engine.coordinator import dependence
from engine.coordinator.context import InputChange, Note, Reopened, Replan, RunContext
from engine.coordinator.loops import run_loop
from engine.coordinator.reuse.jobs import Channels, JobReuse, inputs_of
from engine.coordinator.scheduler import Scheduler
from engine.coordinator.state import JobState, grouped
from engine.coordinator.widening import Widening, widest
from engine.counters import add
from engine.errors import WorkflowError
from engine.events import JobChanged, Planned, Progress
from engine.ids import JobId
from engine.inputs import Changed, InputError, Source
from engine.planner.explain import all_stages, summary
from engine.planner.passes import plan
from engine.planner.plan import Passes, Plan, Scan, Stage
from engine.report import JobReport, OutputReport, Report
from engine.results import checks
from engine.results.folder import EARLIER
from engine.results.publisher import Publisher, assemble
from engine.storage.snapshot import Watch
from engine.task.messages import ChannelFile, Failure
from engine.workflow.bind import Spared
from engine.workflow.check import Request, check, examine
from engine.workflow.model import Checked

_TICK_SECONDS = 0.2
#: In a job's progress, a scan counts for this many other stages.
_SCAN_WEIGHT = 4


class Coordinator:
    def __init__(
        self,
        request: Request,
        context: RunContext,
        folder: Publisher,
        passes: Passes,
        started: float,
    ) -> None:
        self._request, self._context, self._folder = request, context, folder
        self._passes, self._started = passes, started
        self._restarts: list[Path] = []
        #: By input, why it can't be read: it changed too often, or no longer fits the workflow.
        self._unreadable: dict[str, InputError] = {}
        self._reset()

    def _reset(self) -> None:
        #: The reports of the jobs that have ended.
        self._ended: dict[JobId, JobReport] = {}
        self._jobs: dict[JobId, JobState] = {}
        self._channels: Channels = {}
        self._plan = Plan((), (), ())
        self._workbooks: dict[str, list[str]] = {}
        self._widening = Widening()
        self._reuse: JobReuse | None = None

    async def run(self) -> None:
        ticker = asyncio.create_task(self._tick())
        try:
            await self._extract()
            for number in itertools.count(1):
                try:
                    self._reuse = self._reuse or await self._take_reusable_jobs()
                    await self._run_plan(self._reuse, self._folder.scratch / f"plan-{number}")
                    return self._publish_workbooks()
                except Replan as replan:
                    self._widen(replan)
                except Reopened as reopened:
                    self._reopen(reopened)
                except Changed as changed:
                    self._start_again(changed)
        finally:
            ticker.cancel()
            self._context.emit(self._progress())

    async def _extract(self) -> None:
        """Copies the rows of the tables and queries that jobs read. So far there were none."""
        context, extracts = self._context, self._request.access.extracts
        read = {name for job in context.checked.jobs.values() for name in inputs_of(job)}
        wanted = {n: s.wanted for n, s in context.checked.inputs.items() if s.wanted and n in read}
        if not wanted:
            return
        try:
            failed = await asyncio.to_thread(extracts.take, wanted.values(), self._folder.scratch)
        except asyncio.CancelledError:
            extracts.interrupt()
            raise
        self._unreadable |= {name: failed[each] for name, each in wanted.items() if each in failed}
        others = {n: source for n, source in context.checked.inputs.items() if n not in wanted}
        if (checked := self._examine(others)).problems:
            error = InputError(f"its types changed once all rows were read: {checked.problems[0]}")
            self._unreadable = dict.fromkeys(wanted, error) | self._unreadable
        else:
            context.checked = checked

    async def _take_reusable_jobs(self) -> JobReuse:
        context, checked = self._context, self._context.checked
        for warning in checked.warnings:
            context.warn(warning)
        reuse, self._widening.guessed = JobReuse(context.memory, checked), checked.inputs
        if not (found := await asyncio.to_thread(reuse.choose, self._unreadable)):
            return reuse
        staging = self._folder.new_staging()
        for job, reused in found.items():
            reused.stage(staging)
            self._ended[job] = reused.report
            self._channels |= {c: self._moved(job, files) for c, files in reused.rows.items()}
            self._warn_of_checks(reused.report)
            self._widening.found[job] = reused.report["reusable"]["widened"]
            for note in reused.report["reusable"]["notes"]:
                context.warn(note)
        context.bytes_reused["whole jobs"] = reuse.bytes_spared(found)
        self._folder.publish(staging, self.report("running"))
        return reuse

    def _start_again(self, changed: Changed) -> None:
        """All of a run's jobs see one snapshot, so those that have ended must run again too."""
        context = self._context
        # A file whose last line was taken to be whole, and grew, twice, is being written.
        self._restarts.append(changed.path)
        growing = {path for path in self._restarts if self._restarts.count(path) > 1}
        try:
            if len(self._restarts) > limits.RESTARTS:
                raise changed
            checked = check(self._request.reaching(watch=Watch(growing)), self._passes.combine)
        except (WorkflowError, Changed):
            for name, source in context.checked.inputs.items():
                if any(file.path == changed.path for file in source.files):
                    self._unreadable[name] = changed
            return
        self._reset()
        context.checked, context.bytes_reused = checked, {}
        context.notes.clear()
        context.warnings.clear()
        context.memory.cache.start_again()
        context.warn(f"{changed.file} changed during the run, which therefore started again.")
        self._folder.retract(self.report("running"))

    async def _run_plan(self, reuse: JobReuse, folder: Path) -> None:
        context = self._context
        checked = dependence.without_unused_late_columns(
            context.checked, self._passes, self._supposing
        )
        context.checked, self._plan = checked, plan(checked, self._passes, self._ended)
        context.stops = dependence.stops(checked, self._plan, self._supposing)
        for name, error in self._unreadable.items():
            for job, _ in dependence.readers(self._plan, name):
                context.stops[job] = Failure.of(job, error.message, error.place)
        self._jobs = {j: reuse.prepare(JobState(checked.jobs[j], folder)) for j in self._plan.jobs}
        context.progress.clear()
        context.emit(Planned(summary(self._plan, checked)))
        for name, report in self._reports().items():
            context.emit(JobChanged(name, report))
        self._folder.write_report(self.report("running"))
        folder.mkdir()
        scheduler = Scheduler(
            context, self._plan, self._jobs, self._channels, folder, run_loop,
            finish=functools.partial(self._publish, reuse), announce=self._announce,
        )  # fmt: skip
        try:
            await scheduler.run()
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _widen(self, replan: Replan) -> None:
        old = self._context.checked.source_for(replan.job, replan.input)
        wider = old.widened(replan.widen)
        if doubt := replan.widen.ambiguity:
            doubt = replace(doubt, place=replan.place)
            wider = replace(wider, ambiguities=(*wider.ambiguities[:-1], doubt))
        assert wider != old
        cause = f"{replan.place}: {replan.widen.message}"
        remedy = "Correct the value, or declare the column's type in the input's types."
        note = Note(f"input {replan.input}: {cause}", replan.input, frozenset(replan.widen.types))
        self._check_again(replan, wider, [note], f"The type was widened by {cause}\n{remedy}")

    def _reopen(self, reopened: Reopened) -> None:
        name, source = reopened.input, reopened.source
        notes = [Note(f"input {name}: {text}", name) for text in source.notes]
        self._check_again(reopened, source, notes, "The input's end changed its types.")

    def _examine(self, sources: Mapping[str, Source], spared: Spared | None = None) -> Checked:
        return examine(self._request, self._passes.combine, sources, spared)

    def _supposing(self, names: Collection[str], changed: Callable[[Source], Source]) -> Checked:
        inputs, spared = self._context.checked.inputs, self._widening.spared
        apart = {key: changed(own) for key, own in spared.sources.items() if key[1].name in names}
        spared = replace(spared, sources=spared.sources | apart)
        return self._examine(inputs | {name: changed(inputs[name]) for name in names}, spared)

    def _check_again(
        self, change: InputChange, source: Source, notes: list[Note], cause: str
    ) -> None:
        inputs, jobs = self._widening.apply(self._context.checked, self._plan, change, source)
        for note in notes:
            self._context.note(jobs, note)
        new = self._examine(inputs, self._widening.spared)
        self._context.checked = new
        for job in self._jobs.values():
            if job.is_live and job.job.id not in new.jobs:
                problem = next((p for p in new.problems if p.path[:2] == job.job.path), None)
                if problem:
                    job.end("failed", f"{problem}\n{cause}")
                else:
                    job.call_off(next(j for j in job.job.upstream if j not in new.jobs))
                self._announce(job)

    def _publish(self, reuse: JobReuse, job: JobState) -> None:
        from engine.results import roles  # not needed for a run to start

        widened, notes = self._widening.settle(self._context, self._plan, job.job)
        job.reusable = None if job.error else reuse.reusable(job, widened, notes)
        rows = {c: self._moved(c.job, self._channels[c]) for c in job.stored if c.producer}
        self._channels |= reuse.keep_rows(job.job, rows) if rows else {}
        staging, report = self._folder.new_staging(), self.report("running")
        outputs = {
            name: assemble(output, staging / name)
            for name, output in (job.outputs | job.offenders).items()
        }
        for name, own_roles in roles.of_outputs(self._context.checked, job.job).items():
            if name in outputs:
                outputs[name] = cast(OutputReport, outputs[name] | own_roles)
        # The job ends by this commit, so its report is written as it is about to be.
        own = report["jobs"][job.job.name] = job.report() | {
            "status": "failed" if job.error else "succeeded",
            "seconds": round(time.monotonic() - (job.started or self._started), 3),
            "outputs": outputs,
        }
        self._folder.publish(staging, report)
        job.published = outputs
        reuse.keep(job, own, self._folder.target)

    def _moved(self, job: JobId, files: list[ChannelFile]) -> list[ChannelFile]:
        """Out of the plan's folder, as a job's rows outlast a new plan."""
        (folder := self._rows_folder(job)).mkdir(parents=True, exist_ok=True)
        return [replace(f, path=f.path.rename(folder / uuid.uuid4().hex)) for f in files]

    def _rows_folder(self, job: JobId) -> Path:
        return self._folder.scratch / "rows" / job.name

    def _announce(self, job: JobState) -> None:
        name, report = job.job.id, job.report()
        if not job.is_live:
            self._ended[name] = report
            self._warn_of_checks(report)
        self._context.emit(JobChanged(job.job.name, report))
        if job.status == "succeeded":
            self._delete_read_rows(job)

    def _warn_of_checks(self, report: JobReport) -> None:
        for warning in checks.warnings(report["checks"]):
            self._context.warn(warning)

    def _publish_workbooks(self) -> None:
        """A workbook spans jobs, so it is made last, of their published outputs."""
        outputs = {n: o for job in self._ended.values() for n, o in job["outputs"].items()}
        for workbook, names in self._context.checked.workbooks().items():
            from engine.results.reading import RunFolder  # slow to load, and seldom needed

            folder = RunFolder(self._folder.target, self._folder.scratch)
            file = f"{workbook}.xlsx"
            if missing := [name for name in names if name not in outputs]:
                self._context.warn(f"{file} was not written, for want of its sheet {missing[0]}.")
                continue
            staging = self._folder.new_staging()
            folder.write_workbook({name: outputs[name] for name in names}, staging / file)
            self._workbooks[file] = names
            self._folder.publish(staging, self.report("running"))

    def _delete_read_rows(self, job: JobState) -> None:
        waiting = {
            ref.producer
            for other in self._context.checked.jobs.values()
            if other.id not in self._ended or self._ended[other.id]["status"] != "succeeded"
            for member in other.family()
            for ref in member.refs
        }
        for name in {job.job.id, *job.job.upstream} - waiting:
            shutil.rmtree(self._rows_folder(name), ignore_errors=True)

    async def _tick(self) -> None:
        while True:
            self._context.log.catch_up()
            self._context.emit(self._progress())
            await asyncio.sleep(_TICK_SECONDS)

    def _progress(self) -> Progress:
        progress, inputs = dict(self._context.progress), self._context.checked.inputs
        scans = {s.id: s.source for s, _ in all_stages(self._plan) if isinstance(s.source, Scan)}
        counters = {str(job): dict(state.counters) for job, state in self._jobs.items()}
        for number, begun in self._context.begun.items():
            for size, file in begun.values():
                pace = Pace.read(file)
                if scan := scans.get(number):
                    done, total = progress.get(number, (0, inputs[scan.input].size))
                    progress[number] = min(total, done + int(size * pace.fraction)), total
                for name in pace.counters.keys() & counters.keys():
                    for key, amount in pace.counters[name].items():
                        add(counters[name], key, amount)
        fractions: dict[JobId, list[float]] = {job: [] for job in self._jobs}
        for stage in self._plan.stages:
            done, total = progress.get(stage.id, (0, 1))
            weight = 1 if isinstance(stage, Stage) and stage.id not in scans else _SCAN_WEIGHT
            for job in stage.jobs:
                fractions[job] += [done / total if total else 1.0] * weight
        return Progress(
            done=sum(progress.get(number, (0, 0))[0] for number in scans),
            total=sum(inputs[scan.input].size for scan in scans.values()),
            jobs={job.name: sum(own) / len(own) for job, own in fractions.items()}
            | {
                job.name: 1.0
                for job, ended in self._ended.items()
                if ended["status"] == "succeeded"
            },
            counters={name: grouped(own) for name, own in counters.items()},
        )

    def conclude(self) -> Report:
        """Writes the last report. Jobs that have not ended were cancelled."""
        for job in self._jobs.values():
            if job.is_live:
                job.end("cancelled")
                self._announce(job)
        statuses = {report["status"] for report in self._reports().values()}
        status = "succeeded" if statuses == {"succeeded"} else "failed"
        status = "cancelled" if "cancelled" in statuses or not statuses else status
        if status == "failed" and (kept := self._folder.earlier_outputs()):
            names = ", ".join(output.name for output in kept)
            self._context.warn(f"The earlier run's {names} had no replacement: see {EARLIER}/.")
        for delivery in self._context.deliveries:
            if delivery["status"] == "waiting" and status == "cancelled":
                delivery["status"] = "cancelled"
        is_to_deliver = status == "succeeded" and bool(self._context.deliveries)
        self._folder.clear_scratch()
        self._folder.write_report(report := self.report("running" if is_to_deliver else status))
        if status != "cancelled":
            self._folder.replace_earlier(report)
            self._record()
        self._context.memory.close(self._context.checked, succeeded=status == "succeeded")
        return report

    def _record(self) -> None:
        from engine.results import record  # not needed for a run to start

        context, resources = self._context, self._context.resources
        sizes = {"memory": resources.memory, "split_size": context.split_size}
        record.write(
            self._folder.path, self._request, context.checked.inputs, context.memory.contents,
            sizes | {"task_seconds": resources.seconds},
            {job.name: widened for job, widened in self._widening.found.items()},
        )  # fmt: skip

    def _reports(self) -> dict[str, JobReport]:
        reports = {name: job.report() for name, job in self._jobs.items() if job.is_live}
        reports |= self._ended
        listed = map(JobId, self._request.document["jobs"])
        return {job.name: reports[job] for job in listed if job in reports}

    def report(self, status: str) -> Report:
        context = self._context
        return {
            "status": status,
            "name": context.checked.name,
            "now": self._request.now.isoformat(),
            "params": context.checked.params_as_json,
            "sandbox": context.resources.code.confined,
            "seconds": round(time.monotonic() - self._started, 3),
            "bytes_read": context.bytes_read,
            "bytes_reused": sum(context.bytes_reused.values()),
            "bytes_unmerged": context.bytes_unmerged,
            "warnings": list(context.warnings),
            "inputs": {
                name: {
                    "files": len(source.files),
                    "bytes": source.size,
                    "options": source.options,
                    "columns": source.columns | widest(self._widening.found.values(), name),
                }
                for name, source in context.checked.inputs.items()
            },
            "jobs": self._reports(),
            "workbooks": dict(self._workbooks),
            "deliveries": context.deliveries,
        }
