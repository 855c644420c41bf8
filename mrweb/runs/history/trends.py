"""A workflow's figures from run to run, as small charts."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mrweb.runs.models import JobReport, Output, Run
from mrweb.runs.templatetags.runs import digits, duration

WIDTH, HEIGHT, MARGIN = 280, 64, 6
#: The most charts under one heading.
SHOWN = 60


@dataclass(frozen=True)
class Point:
    run: Run
    x: str
    y: str
    text: str


@dataclass(frozen=True)
class Trend:
    title: str
    points: list[Point]
    lowest: str
    highest: str


def trends(runs: Sequence[Run]) -> dict[str, list[Trend]]:
    """By heading. `runs` are oldest first. A job that didn't succeed leaves a gap, not a zero."""
    rows: dict[str, dict[int, float]] = defaultdict(dict)
    outputs = Output.objects.filter(run__in=runs, rejects=False)
    for name, run, count in outputs.values_list("name", "run", "rows"):
        rows[name][run] = count
    counters: dict[str, dict[int, float]] = defaultdict(dict)
    for job in JobReport.objects.filter(run__in=runs, status="succeeded"):
        for title, amount in _counters(job).items():
            counters[title][job.run_id] = amount
    seconds = {run.pk: run.seconds for run in runs if run.seconds and run.status == "succeeded"}
    charted = {
        "Duration": [_trend("Runs that succeeded", runs, seconds, duration)] if seconds else [],
        "Rows of each output": [_trend(name, runs, own, digits) for name, own in rows.items()],
        "Counters": [
            _trend(t, runs, own, digits) for t, own in counters.items() if any(own.values())
        ],
    }
    return {heading: own[:SHOWN] for heading, own in charted.items() if own}


def _counters(job: JobReport) -> dict[str, float]:
    """A loop's are those of its last round. Output records are charted by output."""
    last = (job.report.get("round_counters") or [{}])[-1]
    found = {f"{job.name}: {name}, last round": amount for name, amount in last.items()}
    for group, own in job.report.get("counters", {}).items():
        for name, amount in own.items():
            title = name if group == "user" else f"{group}.{name}"
            if title not in last and title != "engine.output_records":
                found[f"{job.name}: {name.replace('_', ' ') if group == 'engine' else title}"] = (
                    amount
                )
    return {title: n for title, n in found.items() if not isinstance(n, str) and math.isfinite(n)}


def _trend(
    title: str, runs: Sequence[Run], values: dict[int, float], text: Callable[[float], str]
) -> Trend:
    lowest, highest = min(values.values()), max(values.values())
    low, high = min(0, lowest), max(0, highest)
    step = (WIDTH - 2 * MARGIN) / max(1, len(runs) - 1)
    points = []
    for index, run in enumerate(runs):
        if (value := values.get(run.pk)) is not None:
            y = HEIGHT - MARGIN - (value - low) / (high - low or 1) * (HEIGHT - 2 * MARGIN)
            points.append(Point(run, f"{MARGIN + index * step:.1f}", f"{y:.1f}", text(value)))
    return Trend(title, points, text(lowest), text(highest))
