"""Judges what a check found, and writes its offending rows."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from engine.errors import shorten, step_label
from engine.report import BadRecordGroup, CheckReport
from engine.results.publisher import PendingOutput
from engine.sql.types import lookup
from engine.steps.base import Rule
from engine.task.messages import BadRecord, Part, Tally


def verdict(rule: Rule, tally: Tally) -> tuple[bool, str]:
    """Whether the check passes, and a clause that says what it found."""
    rows = f"{tally.rows:,} row{'' if tally.rows == 1 else 's'}"
    if rule.least_rows is not None and tally.rows < rule.least_rows:
        return False, f"it saw {rows}, and expects at least {rule.least_rows:,}"
    if rule.most_rows is not None and tally.rows > rule.most_rows:
        return False, f"it saw {rows}, and expects at most {rule.most_rows:,}"
    if not tally.offending:
        return True, f"it saw {rows}"
    found = f"in {tally.offending:,} of {rows}, {rule.offence}"
    if isinstance(rule.allowed, str):
        passes = tally.offending * 100 <= Decimal(rule.allowed) * tally.rows
        return passes, f"{found}; it allows {rule.allowed}%"
    allowance = f"; it allows {rule.allowed:,}" if rule.allowed else ""
    return tally.offending <= rule.allowed, found + allowance


def complaint(check: CheckReport) -> str:
    kept = f" See the output {check['output']}." if check["output"] else ""
    return f"{check['name']} failed: {check['message']}.{kept}"


def warnings(checks: Iterable[CheckReport]) -> list[str]:
    return [
        f"job {check['job']}, {step_label(check['step'], 'check')}: {complaint(check)}"
        for check in checks
        if check["status"] == "warned"
    ]


def offenders(rule: Rule, tally: Tally, path: Path) -> PendingOutput:
    """The first offending rows as CSV, after their files and lines if those are known."""
    columns = {}
    located = any(row.place for row in tally.first)
    for column, type_ in (("file", "VARCHAR"), ("line", "BIGINT")) if located else ():
        while lookup(column, rule.shown):
            column = f"source_{column}"
        columns[column] = type_
    columns |= rule.shown
    lines: list[tuple[str | int | None, ...]] = [tuple(columns)]
    for row in tally.first:
        place = (row.place.file, row.place.line) if row.place else (None, None)
        lines.append((*place, *row.values) if located else row.values)
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        file.writelines(",".join(map(csv_field, line)) + "\n" for line in lines)
    return PendingOutput("csv", columns, rejects=True, parts=[(0, Part(path, len(tally.first)))])


def csv_field(value: str | int | None) -> str:
    """As DuckDB writes it: the csv module can't tell null from empty text."""
    return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value or "")


def by_reason(records: Sequence[BadRecord]) -> list[BadRecordGroup]:
    """The commonest reasons first, each with a few of its records."""
    groups: dict[str, list[BadRecord]] = {}
    for record in records:
        groups.setdefault(re.sub(r'(?s)".*"', '"…"', record.reason), []).append(record)
    return [
        BadRecordGroup(
            reason=alike[0].reason if len({r.reason for r in alike}) == 1 else reason,
            count=len(alike),
            examples=[f"{r.place or 'a row'}: {shorten(r.text)}" for r in alike[:3]],
        )
        for reason, alike in sorted(groups.items(), key=lambda pair: -len(pair[1]))[:10]
    ]
