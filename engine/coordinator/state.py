"""A job's state in the coordinator: what its tasks have given so far."""

import asyncio
import math
import time
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from engine import limits
from engine.counters import Amount, Counters, add
from engine.errors import REMEDIES, FailureCode, shorten
from engine.ids import Channel, JobId
from engine.inputs import Place
from engine.planner.plan import Origin
from engine.report import CheckReport, ErrorPlace, JobReport, OutputReport, Reusable
from engine.results.checks import by_reason, complaint, csv_field, offenders, verdict
from engine.results.publisher import PendingOutput
from engine.task.messages import BadRecord, ChannelFile, Failure, JobResult, Part, Tally
from engine.workflow.model import CheckedJob, offenders_name

REJECT_COLUMNS = {"file": "VARCHAR", "line": "BIGINT", "text": "VARCHAR", "reason": "VARCHAR"}
ENGINE_COUNTERS = ("input_records", "dropped_records", "bad_records", "output_records")
_BAD_RECORDS_KEPT = 10_000


class JobState:
    def __init__(self, job: CheckedJob, folder: Path) -> None:
        self.job = job
        self.status = "waiting"
        self.ended = asyncio.Event()
        self.error: str | None = None
        self.error_at: ErrorPlace | None = None
        self.error_code: FailureCode | None = None
        self.counters: Counters = {("engine", name): 0 for name in ENGINE_COUNTERS}
        self.counters |= {counter: 0 for step in job.steps for counter in step.link.counters}
        self.modules: dict[str, list[int] | None] = {}
        self.outputs: dict[str, PendingOutput] = {}
        self.published: dict[str, OutputReport] = {}
        self.stored: dict[Channel, list[tuple[int, ChannelFile]]] = {}
        self.round_counters: list[dict[str, Any]] | None = [] if job.loop else None
        self.shuffled = {"records": 0, "bytes": 0}
        self.started: float | None = None
        self.seconds = 0.0
        #: What its results are filed under in the cache, and the entries that it used or made.
        self.tags: list[str] = []
        self.cache_keys: list[str] = []
        self.bytes_reused = 0
        self.why_run: str | None = None
        self.reusable: Reusable | None = None
        self.checks: list[CheckReport] = []
        #: The checks' offending rows, which are published even if the job fails by them.
        self.offenders: dict[str, PendingOutput] = {}
        #: The first bad records that it met, to show if it fails.
        self._met: list[BadRecord] = []
        self._tallies: dict[str, Tally] = {}
        self._rejects = folder / f"{job.name}.rejects"

    @property
    def is_live(self) -> bool:
        return not self.ended.is_set()

    def end(self, status: str, error: str | None = None) -> None:
        self.status, self.error = status, error
        self.seconds = time.monotonic() - self.started if self.started else 0.0
        self.ended.set()

    def call_off(self, cause: JobId) -> None:
        message = (
            f"job {self.job.name} did not run, because it depends on {cause.name}, which failed."
        )
        self.end("dependency_failed", message)

    def absorb(self, result: JobResult, reused: bool = False) -> Failure | None:
        """Takes in a task's result, and gives the reason if that fails the job.

        A result that is `reused` from a loop's first round shuffles nothing more.
        """
        if failure := self._set_aside(result.bad_records) or result.failure:
            return failure
        self.note_modules(result.modules)
        for key, amount in result.counters.items():
            add(self.counters, key, amount)
        for name, tally in result.checks.items():
            self._tallies.setdefault(name, Tally()).include(tally)
        for channel, branch, file in result.stored:
            self.stored.setdefault(channel, []).append((branch, file))
            if channel.is_shuffle and not reused:
                self.shuffled["records"] += file.rows
                self.shuffled["bytes"] += file.size
        for name, branch, part in result.parts:
            output = self.outputs[name]
            output.parts.append((branch, part))
            output.folders.add(part.within)
            add(self.counters, ("engine", "output_records"), part.rows)
            if output.workbook and sum(p.rows for _, p in output.parts) > limits.SHEET_ROWS:
                message = f"{name} has more than a sheet's {limits.SHEET_ROWS:,} rows. Write csv."
                return Failure.of(self.job.id, message)
            if len(output.folders - {""}) > limits.PARTITION_VALUES:
                return Failure.of(self.job.id, limits.too_many_folders(output.partition_by))
        if len(self.counters) - len(ENGINE_COUNTERS) > limits.COUNTERS_A_JOB:
            return Failure.of(self.job.id, limits.TOO_MANY_COUNTERS)
        return None

    def judge(self) -> Failure | None:
        """Gives each check its result, once all rows are through. The first that failed is why."""
        failures = []
        for step in self.job.steps:
            if (rule := step.link.rule) is None:
                continue
            tally, output = self._tallies.get(rule.name, Tally()), None
            passed, found = verdict(rule, tally)
            if tally.offending:
                output = offenders_name(self.job.name, rule.name)
                self.offenders[output] = offenders(rule, tally, self._rejects.with_name(output))
            check = CheckReport(
                name=rule.name,
                job=str(self.job.id),
                step=self.job.place(step.number).index + 1,
                status="passed" if passed else "warned" if rule.warns else "failed",
                rows=tally.rows,
                offending=tally.offending,
                message=found,
                output=output,
            )
            self.checks.append(check)
            if check["status"] == "failed":
                origin = Origin(self.job.id, 0, step.number, step.kind)
                place = tally.first[0].place if tally.first else None
                failures.append(Failure(origin, complaint(check), place))
        return next(iter(failures), None)

    def note_modules(self, stamps: Mapping[str, list[int] | None]) -> None:
        for path, stamp in stamps.items():
            # Two tasks may have seen different versions.
            self.modules[path] = stamp if self.modules.get(path, stamp) == stamp else None

    def _set_aside(self, records: list[BadRecord]) -> Failure | None:
        records = sorted(records, key=_position)
        self._met += records[: _BAD_RECORDS_KEPT - len(self._met)]
        budget, before = self.job.bad_records, int(self.counters["engine", "bad_records"])
        if before + len(records) > budget:
            self.counters["engine", "bad_records"] = budget + 1
            return _over_budget(records[budget - before], budget)
        if records:
            self.counters["engine", "bad_records"] = before + len(records)
            self._write_rejects(records)
        return None

    def _write_rejects(self, records: list[BadRecord]) -> None:
        with self._rejects.open("a", newline="", encoding="utf-8", errors="replace") as file:
            if not file.tell():
                file.write(",".join(REJECT_COLUMNS) + "\n")
            for record in records:
                place = record.place or Place("", None)
                fields = (place.file or None, place.line, record.text, record.reason)
                file.write(",".join(map(csv_field, fields)) + "\n")

    def add_rejects_output(self) -> None:
        if self.job.definition.get("bad_records"):
            self._write_rejects([])
            part = Part(self._rejects, int(self.counters["engine", "bad_records"]))
            output = PendingOutput("csv", REJECT_COLUMNS, rejects=True, parts=[(0, part)])
            self.outputs[f"{self.job.name}_rejects"] = output

    def files(self, channel: Channel) -> list[ChannelFile]:
        return [file for _, file in sorted(self.stored[channel], key=lambda pair: pair[0])]

    def describe(self, failure: Failure) -> None:
        """Records where a failure is, and its message."""
        loop, name = self.job.id.loop, self.job.name
        origin = failure.origin
        where = f"job {name}"
        written = self.job.place(origin.step) if origin.step else None
        where += f", {written.label(origin.kind)}" if written else ""
        place = f"{failure.place}: " if failure.place else ""
        self.error = f"{where}: {place}{failure.message}"
        step = written.index + 1 if written else origin.step
        self.error_at = ErrorPlace(job=name, loop=loop.name if loop else None, step=step)
        self.error_code = failure.code

    def report(self) -> JobReport:
        rounds = self.round_counters
        # What a job did before it was called off depends on what it was merged with.
        counted = self.status not in ("dependency_failed", "cancelled")
        report: JobReport = {
            "status": self.status,
            "error": self.error,
            "error_at": self.error_at,
            "error_code": self.error_code,
            "error_setting": next(iter(REMEDIES[self.error_code])) if self.error_code else None,
            "reused": False,
            "bytes_reused": self.bytes_reused,
            "why_run": self.why_run,
            "seconds": round(self.seconds, 3),
            "rounds": None if rounds is None else len(rounds),
            "round_counters": None if rounds is None else list(rounds),
            "counters": grouped(self.counters if counted else dict.fromkeys(self.counters, 0)),
            "shuffled": dict(self.shuffled),
            "outputs": self.published,
            "checks": list(self.checks),
        }
        if self.reusable and not self.error:
            report["reusable"] = self.reusable
        if self.status == "failed" and self._met:
            report["bad_records"] = by_reason(self._met)
        return report


def grouped(counters: Counters) -> dict[str, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {"engine": {}, "user": {}}
    for (group, name), amount in counters.items():
        groups.setdefault(group, {})[name] = as_json(amount)
    return groups


def as_json(amount: Amount) -> int | float | str:
    if isinstance(amount, Decimal):
        return (
            int(amount) if amount.is_finite() and amount == int(amount) else as_json(float(amount))
        )
    return amount if isinstance(amount, int) or math.isfinite(amount) else str(amount)


def _position(record: BadRecord) -> tuple[str, int]:
    return (record.place.file, record.place.line or 0) if record.place else ("", 0)


def _over_budget(record: BadRecord, budget: int) -> Failure:
    remedy = "set bad_records to put such lines aside"
    if budget:
        remedy = f"raise bad_records: this is one more than the {budget:,} allowed"
    advice = f"Correct it, or {remedy}."
    if record.misfit:
        advice = f"Declare it varchar, or {remedy}."
    if record.remedy and not budget:
        advice = f"{record.remedy}."
    if not record.misfit or record.place is None:
        advice += f"\nThe line: {shorten(record.text)}"
    return Failure(record.origin, f"{record.reason}.\n{advice}", record.place)
