"""What the terminal shows: progress, a run's summary and a plan."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import engine
from engine import LOG, Setting, remedy, show_size
from engine.events import Event, JobChanged, Logged, Progress

FLAGS: dict[Setting, str] = {
    "memory": "--memory",
    "split_size": "--split-size",
    "task_seconds": "--task-seconds",
    "inputs": "--input NAME=PATH",
}
_COLOURS = {"succeeded": "green", "failed": "red", "running": "cyan"}


@contextmanager
def watching(show_log: bool) -> Iterator[Callable[[Event], None] | None]:
    """A listener that draws a bar for each job, if there is a terminal to draw on."""

    def log(event: Event) -> None:
        if show_log and isinstance(event, Logged):
            complain("\n".join(f"{event.job}: {line}" for line in event.text.splitlines()))

    if not sys.stderr.isatty():
        yield log if show_log else None
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[status]}"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    rows: dict[str, progress.TaskID] = {}

    def listen(event: Event) -> None:
        log(event)
        if isinstance(event, JobChanged):
            if event.job not in rows:
                rows[event.job] = bars.add_task(event.job, total=1, status="")
            status = event.report["status"]
            bars.update(rows[event.job], status=f"[{_COLOURS.get(status, 'dim')}]{status}")
        elif isinstance(event, Progress):
            for job in rows.keys() & event.jobs.keys():
                bars.update(rows[job], completed=event.jobs[job])

    with bars:
        yield listen


def warn(text: str) -> None:
    complain(f"warning: {text}")


def complain(text: str) -> None:
    print(harmless(text), file=sys.stderr)


def harmless(text: str) -> str:
    """Messages quote users' data, whose control characters must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def show_report(report: Mapping[str, Any], out: Path | None) -> None:
    rows, counters = [], []
    for name, job in report["jobs"].items():
        status = "reused" if job["reused"] else job["status"]
        status += f", {counted(job['rounds'], 'round')}" if job["rounds"] else ""
        lead = [name, status, f"{job['counters']['engine']['input_records']:,}"]
        for output, written in job["outputs"].items() or [("", None)]:
            figures = [f"{written['rows']:,}", show_size(written["bytes"])] if written else ["", ""]
            rows.append([*lead, output, *figures])
            lead = ["", "", ""]
        for group, values in job["counters"].items():
            for counter, value in values.items():
                if group != "engine" or (value and counter in ("bad_records", "dropped_records")):
                    label = counter if group in ("engine", "user") else f"{group}: {counter}"
                    counters.append(
                        [name, label, value if isinstance(value, str) else f"{value:,}"]
                    )
    table(["Job", "Status", "Records in", "Output", "Rows", "Size"], rows, right={2, 4, 5})
    if counters:
        table(["Job", "Counter", "Value"], counters, right={2})
    checks = [
        [
            check["job"],
            check["name"],
            check["status"],
            f"{check['rows']:,}",
            f"{check['offending']:,}",
        ]
        for job in report["jobs"].values()
        for check in job["checks"]
    ]
    if checks:
        table(["Job", "Check", "Result", "Rows", "Offending"], checks, right={3, 4})
    show_deliveries(report)
    read = f"read {show_size(report['bytes_read'])}"
    if report["bytes_unmerged"] > report["bytes_read"]:
        read += f" ({show_size(report['bytes_unmerged'])} without merging)"
    if report["bytes_reused"]:
        read += f", and reused the results for {show_size(report['bytes_reused'])}"
    for name, job in report["jobs"].items():
        if job["why_run"] and job["status"] == "succeeded":
            print(f"{name} ran because {job['why_run']}.")
    print(f"{report['status'].capitalize()} in {report['seconds']:.1f} s; {read}.", flush=True)
    if out and report["status"] != "cancelled":
        log = f" What the code printed is in {out / LOG}." if (out / LOG).exists() else ""
        print(f"The results are in {out}.{log}", flush=True)
    for warning in report["warnings"]:
        warn(warning)
    for status in ("failed", "dependency_failed"):
        for job in report["jobs"].values():
            if job["status"] == status:
                complain(f"\n{job['error']}{remedy(job['error_code'], FLAGS)}")
    complain_of_deliveries(report, out)


def show_deliveries(report: Mapping[str, Any]) -> None:
    if rows := [
        [d["output"], engine.described(d["to"]), d["status"]] for d in report["deliveries"]
    ]:
        table(["Output", "Destination", "Delivery"], rows, right=set())


def complain_of_deliveries(report: Mapping[str, Any], out: Path | None) -> None:
    if errors := [each["error"] for each in report["deliveries"] if each["error"]]:
        complain("\n".join(["", *errors, f"To try only that again: mrweb deliver {out}"]))


def show_plan(plan: Mapping[str, Any]) -> None:
    rows = [
        [
            str(stage["id"]),
            stage["text"],
            ", ".join(stage["jobs"]),
            ("once" if stage["once"] else "each round") if stage["loop"] else "",
            show_size(stage["bytes"]) if stage["kind"] == "scan" else "",
        ]
        for stage in plan["stages"]
    ]
    if rows:
        table(["Stage", "Work", "Jobs", "In a loop", "Reads"], rows, right={0, 4})
    for reason in plan["reasons"]:
        print(f"{reason['pass']}: {reason['text']}")
    merged, unmerged = show_size(plan["bytes_read"]), show_size(plan["bytes_unmerged"])
    most = "up to " if any(reason["pass"] == "reuse" for reason in plan["reasons"]) else ""
    print(f"The run would read {most}{merged}; without merging, {unmerged}.")


def table(
    header: list[str], rows: Sequence[list[str]], right: set[int], every: bool = False
) -> None:
    """Plain text, which reads as well in a log file. Columns with nothing in them are left out."""
    shown = [index for index in range(len(header)) if every or any(row[index] for row in rows)]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (row[i].rjust(widths[i]) if i in right else row[i].ljust(widths[i]) for i in shown)
        print("  ".join(cells).rstrip())
    print()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
