"""Sees a run through: plans it, publishes each job, and plans again when a type widens."""

import asyncio
import datetime
import itertools
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from engine.coordinator import dependence, reuse
from engine.coordinator.context import Reopened, Replan, RunContext
from engine.coordinator.loops import run_loop
from engine.coordinator.scheduler import Scheduler
from engine.coordinator.state import JobState, grouped
from engine.events import JobChanged, Planned, Progress
from engine.ids import InputId, JobId
from engine.inputs import Source
from engine.ops import only
from engine.planner.explain import all_stages, summary
from engine.planner.passes import plan
from engine.planner.plan import Passes, Plan, Scan, Stage
from engine.report import JobReport, Report
from engine.results import checks
from engine.results.folder import EARLIER
from engine.results.publisher import Publisher, assemble
from engine.sql.types import Schema
from engine.workflow.check import Request, examine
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
        self._fingerprints = reuse.fingerprints(context.checked, request.document["inputs"])
        #: The reports of the jobs that have ended.
        self._ended: dict[JobId, JobReport] = {}
        self._jobs: dict[JobId, JobState] = {}
        self._channels: reuse.Channels = {}
        self._plan = Plan((), (), ())
        self._workbooks: dict[str, list[str]] = {}
        self._unwidened: dict[tuple[JobId, InputId], Schema] = {}

    async def run(self, earlier: Path | None) -> None:
        checked = self._context.checked
        for warning in checked.warnings:
            self._context.warn(warning)
        if earlier:
            staging = self._folder.new_staging()
            self._ended = reuse.reuse(earlier, staging, checked, self._fingerprints)
            self._folder.publish(staging, self.report("running"))
            for job in self._ended:
                self._warn_of_checks(self._ended[job])
                self._channels |= reuse.load_rows(self._folder.target, checked.jobs[job])
        ticker = asyncio.create_task(self._tick())
        try:
            for number in itertools.count(1):
                try:
                    await self._run_plan(self._folder.scratch / f"plan-{number}")
                    return self._publish_workbooks()
                except Replan as replan:
                    self._widen(replan)
                except Reopened as reopened:
                    self._reopen(reopened)
        finally:
            ticker.cancel()
            self._context.emit(self._progress())

    async def _run_plan(self, folder: Path) -> None:
        context = self._context
        checked = dependence.without_unused_late_columns(
            context.checked, self._passes, self._examine
        )
        context.checked, self._plan = checked, plan(checked, self._passes, self._ended)
        context.stops = dependence.stops(checked, self._plan, self._examine)
        self._jobs = {job: JobState(checked.jobs[job], folder) for job in self._plan.jobs}
        context.progress.clear()
        context.emit(Planned(summary(self._plan, checked)))
        for job, report in self._reports().items():
            context.emit(JobChanged(job, report))
        self._folder.write_report(self.report("running"))
        folder.mkdir()
        scheduler = Scheduler(
            context, self._plan, self._jobs, self._channels, folder, run_loop,
            finish=self._publish, announce=self._announce,
        )  # fmt: skip
        try:
            await scheduler.run()
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _widen(self, replan: Replan) -> None:
        context, old = self._context, self._context.checked
        wider = old.inputs[replan.input].widened(replan.widen)
        if doubt := replan.widen.ambiguity:
            doubt = replace(doubt, place=replan.place)
            wider = replace(wider, ambiguities=(*wider.ambiguities[:-1], doubt))
        assert wider != old.inputs[replan.input]
        cause = f"{replan.place}: {replan.widen.message}"
        context.warn(f"input {replan.input}: {cause}")
        self._spare_other_jobs(replan)
        remedy = "Correct the value, or declare the column's type in the input's types."
        self._check_again(replan.input, wider, f"The type was widened by {cause}\n{remedy}")

    def _reopen(self, reopened: Reopened) -> None:
        for note in reopened.source.notes:
            self._context.warn(f"input {reopened.input}: {note}")
        self._check_again(reopened.input, reopened.source, "The input's end changed its types.")

    def _examine(self, sources: Mapping[str, Source]) -> Checked:
        return examine(self._request, self._passes.combine, sources, self._unwidened)

    def _check_again(self, name: str, source: Source, cause: str) -> None:
        new = self._examine(self._context.checked.inputs | {name: source})
        self._context.checked = new
        for job in self._jobs.values():
            if job.is_live and job.job.id not in new.jobs:
                problem = next((p for p in new.problems if p.path[:2] == job.job.path), None)
                if problem:
                    job.end("failed", f"{problem}\n{cause}")
                else:
                    job.call_off(next(j for j in job.job.upstream if j not in new.jobs))
                self._announce(job)

    def _spare_other_jobs(self, replan: Replan) -> None:
        """A job that doesn't read a column keeps its narrow type, on which its checks passed."""
        checked = self._context.checked
        narrow = only(checked.inputs[replan.input].columns, frozenset(replan.widen.types))
        scans = [stage for stage, _ in all_stages(self._plan) if stage.source == Scan(replan.input)]
        for job in checked.every_job():
            read = {column for scan in scans for column in scan.program.columns.get(job, ())}
            unread = {column: type_ for column, type_ in narrow.items() if column not in read}
            key = (job, InputId(replan.input))
            self._unwidened[key] = unread | self._unwidened.get(key, {})

    def _publish(self, job: JobState) -> None:
        if own := {c: self._channels[c] for c in job.stored if c.producer}:
            self._channels |= reuse.keep_rows(self._folder.target, job.job, own)
        staging, report = self._folder.new_staging(), self.report("running")
        outputs = {
            name: assemble(output, staging / name)
            for name, output in (job.outputs | job.offenders).items()
        }
        # The job ends by this commit, so its report is written as it is about to be.
        report["jobs"][job.job.name] = (job.report() if job.error else self._reusable(job)) | {
            "status": "failed" if job.error else "succeeded",
            "seconds": round(time.monotonic() - (job.started or self._started), 3),
            "outputs": outputs,
        }
        self._folder.publish(staging, report)
        job.published = outputs

    def _reusable(self, job: JobState) -> JobReport:
        """The job's report, with what a later run must find unchanged to reuse it."""
        fingerprint = self._fingerprints[job.job.id]
        modules = job.modules if fingerprint else {}
        return job.report() | {"fingerprint": fingerprint, "modules": modules}

    def _announce(self, job: JobState) -> None:
        name, report = job.job.id, job.report()
        if job.status == "succeeded":
            report = self._reusable(job)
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
            shutil.rmtree(reuse.rows_folder(self._folder.target, name), ignore_errors=True)

    async def _tick(self) -> None:
        while True:
            self._context.log.catch_up()
            self._context.emit(self._progress())
            await asyncio.sleep(_TICK_SECONDS)

    def _progress(self) -> Progress:
        progress, inputs = self._context.progress, self._context.checked.inputs
        scans = {s.id: s.source for s, _ in all_stages(self._plan) if isinstance(s.source, Scan)}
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
            counters={job.job.name: grouped(job.counters) for job in self._jobs.values()},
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
        self._folder.clear_scratch()
        self._folder.write_report(report := self.report(status))
        if status != "cancelled":
            self._folder.replace_earlier(report)
        return report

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
            "params": {
                name: str(value) if isinstance(value, datetime.date) else value
                for name, value in context.checked.params.items()
            },
            "sandbox": context.resources.code.confined,
            "seconds": round(time.monotonic() - self._started, 3),
            "bytes_read": context.bytes_read,
            "bytes_unmerged": context.bytes_unmerged,
            "warnings": list(context.warnings),
            "inputs": {
                name: {
                    "files": len(source.files),
                    "bytes": source.size,
                    "options": source.options,
                    "columns": source.columns,
                }
                for name, source in context.checked.inputs.items()
            },
            "jobs": self._reports(),
            "workbooks": dict(self._workbooks),
        }
