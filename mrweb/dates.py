"""Dates in parameters, for schedules and backfills. The command line uses this without Django."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import Any, Literal, get_args

from engine import WorkflowError, edit, expand, resolve_params

PLACEHOLDER = re.compile(r"\{(date|yesterday|time)(?::([^{}]+))?\}")
Period = Literal["day", "week", "month"]
PERIODS: tuple[str, ...] = get_args(Period)
MAX_RUNS = 1000
YEARS = range(1900, 3000)


def fill(params: Mapping[str, object], moment: datetime | date) -> dict[str, object]:
    """Parameters with {date}, {yesterday} and {time}, or such as {date:%Y%m}, filled in."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    values = {"date": moment.date(), "yesterday": moment.date() - timedelta(days=1), "time": moment}

    def text(match: re.Match[str]) -> str:
        return format(values[match[1]], match[2] or "")

    return {
        name: PLACEHOLDER.sub(text, value) if isinstance(value, str) else value
        for name, value in params.items()
    }


def between(first: date, last: date, every: str) -> list[date]:
    """A backfill's dates, with both ends."""
    if first.year not in YEARS or last.year not in YEARS:
        raise WorkflowError(f"Give dates in the years {YEARS[0]} to {YEARS[-1]}.")
    if last < first:
        raise WorkflowError(f"The last date, {last}, is before the first, {first}. Swap them.")
    if every == "month":
        if first.day > 28:
            raise WorkflowError(f"Not every month has a day {first.day}. Start on day 1 to 28.")
        months = range(first.year * 12 + first.month - 1, last.year * 12 + last.month)
        found = [date(month // 12, month % 12 + 1, first.day) for month in months]
        found = [day for day in found if day <= last]
    else:
        offsets = range(0, (last - first).days + 1, 7 if every == "week" else 1)
        found = [first + timedelta(days=offset) for offset in offsets]
    if len(found) > MAX_RUNS:
        raise WorkflowError(
            f"{first} to {last} would take {len(found):,} runs, and a backfill has at most "
            f"{MAX_RUNS:,}. Split the range: this one can go up to {found[MAX_RUNS - 1]}."
        )
    return found


def usual_params(declared: Mapping[str, object]) -> dict[str, object]:
    """{date} for the workflow's date parameter, if it has exactly one."""
    dated = [name for name, value in resolve_params(declared, {}).items() if type(value) is date]
    return {dated[0]: "{date}"} if len(dated) == 1 else {}


def backfill_params(
    declared: Mapping[str, object], given: Mapping[str, object], days: list[date]
) -> dict[str, object]:
    """The parameters, with a placeholder in at least one, once they are seen to fit every day."""
    params = dict(given)
    if not any(isinstance(value, str) and PLACEHOLDER.search(value) for value in given.values()):
        usual = usual_params(declared)
        if not usual or {name.lower() for name in usual} & {name.lower() for name in given}:
            raise WorkflowError(
                "No parameter takes the date, so every run would be the same. "
                + (
                    f"Set one to {{date}}. The parameters are: {', '.join(declared)}."
                    if declared
                    else "Give the workflow a parameter such as day: 2026-01-31, and read by it."
                )
            )
        params |= usual
    for day in days:
        resolve_params(declared, fill(params, day))
    return params


def require_room(document: Mapping[str, Any], params: Mapping[str, object]) -> None:
    """Refuses a backfill in which each date's delivery would replace all the others'."""
    dated = {name.lower() for name, value in params.items() if PLACEHOLDER.search(str(value))}
    for _, entry in edit.destinations(expand(document).document):
        output, to = entry.holder, edit.section(entry.holder, entry.key)
        place = str(to.get("table") or to.get("path") or "")
        is_kept = (
            dated & set(edit.PATH_PARAMETER.findall(place.lower()))
            or to.get("replace_by")
            or to.get("mode") == "append"
            or (to.get("path") and output.get("partition_by"))
        )
        if place and not is_kept:
            setting = "replace_by" if to.get("table") else "partition_by"
            raise WorkflowError(
                f"Each date would replace all of {place}, and only the last one's rows would be "
                f"left. Give the output {setting}, or put ${{{min(dated)}}} in that name."
            )
