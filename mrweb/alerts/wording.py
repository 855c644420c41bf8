"""What an alert says.

It leaves the server, and errors quote users' data. So a cause is made of names, codes and counts,
and never of an error's text, a parameter's value or a file's name.
"""

import json
import re
import unicodedata
from datetime import UTC, datetime, timedelta

from engine import Delivery
from mrweb.runs.models import JobReport, Run

NAME_LENGTH = 80
MOST_LINES = 10
CODES = {
    "out_of_memory": "it ran out of memory",
    "memory_limit": "it went over its memory limit",
    "time_limit": "a task went over its time limit",
    "process_died": "its process died",
    "no_path": "an input has no files",
}
# These mean something only at a word's edge (_stress_), or only inside one (example.org).
_MARKUP = re.compile(r"(?<![^\W_])_|_(?![^\W_])|\.(?=[^\d\s])|(?<!\d)\.")


def plain(name: object) -> str:
    """A name that no service takes for a mention, a link, markup or another line of a header."""
    kept = (c if unicodedata.category(c)[0] in "LMN" or c in "-_.,'()%" else " " for c in str(name))
    return " ".join(_MARKUP.sub(" ", "".join(kept)[:NAME_LENGTH]).split()) or "unnamed"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def span(length: timedelta) -> str:
    hours, minutes = divmod(int(length.total_seconds() // 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def which(run: Run) -> str:
    """Such as "Run 12, for 2026-03-01 06:00 UTC,", to start a sentence."""
    if run.slot and run.trigger == Run.Starter.BACKFILL:
        return f"Run {run.pk}, for {run.slot.date()},"
    return f"Run {run.pk}, for {moment(run.slot)}," if run.slot else f"Run {run.pk}"


def causes(run: Run) -> list[str]:
    """Why a run failed."""
    lines = [_job_cause(job) for job in run.jobs.filter(status="failed")]
    lines += (_delivery_cause(each) for each in run.delivery_reports if each["status"] == "failed")
    if lines:
        return _few(lines)
    if paths := json.loads(run.refused_at):
        if run.redelivers:
            return ["Its results are gone, or a later run has replaced them."]
        return _few(list(dict.fromkeys(f"It could not start: {_fault(path)}." for path in paths)))
    return ["Its worker was stopped, was killed or broke down."]


def _delivery_cause(delivery: Delivery) -> str:
    name = delivery["to"].get("connection")
    to = f" to {plain(name)}" if name else ""
    return f"The output {plain(delivery['output'])} is ready, but could not be delivered{to}."


def _fault(path: list[str | int]) -> str:
    match path:
        case ["inputs", name, *_]:
            return f"the input {plain(name)} is missing or can't be read"
        case ["jobs", name, "steps", int(index), *_]:
            return f"step {index + 1} of job {plain(name)} is invalid"
        case ["jobs", name, *_]:
            return f"job {plain(name)} is invalid"
        case ["params", name, *_]:
            return f"the parameter {plain(name)} doesn't fit"
    return "the workflow is invalid"


def _job_cause(job: JobReport) -> str:
    place = job.report.get("error_at") or {}
    line = f"Job {plain(place.get('job') or job.name)}"
    line += f" in the loop {plain(place['loop'])}" if place.get("loop") else ""
    line += f" failed at step {int(place['step'])}" if place.get("step") else " failed"
    if code := job.report.get("error_code"):
        return f"{line}: {CODES.get(code) or plain(code).replace('_', ' ')}."
    if any(check["status"] == "failed" for check in job.report.get("checks", [])):
        return f"{line}: a check didn't pass."
    if count := sum(group["count"] for group in job.report.get("bad_records", [])):
        return f"{line}, after {count:,} bad record{'s' * (count != 1)}."
    return f"{line}."


def failed_checks(run: Run) -> list[str]:
    return _few(
        [
            f"Check {plain(check['name'])} of job {plain(check['job'])} "
            f"{'warned' if check['status'] == 'warned' else 'failed'}: "
            + (f"{check['offending']:,} of " if check["offending"] else "it saw ")
            + f"{check['rows']:,} row{'s' * (check['rows'] != 1)}"
            + (" offended." if check["offending"] else ".")
            for job in run.jobs.all()
            for check in job.report.get("checks", [])
            if check["status"] != "passed"
        ]
    )


def _few(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], f"And {more:,} more."] if more > 0 else lines
