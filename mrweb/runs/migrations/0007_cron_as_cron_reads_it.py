"""Release 0.1.0 read cron lines with croniter, which takes some that cron doesn't, and gives some
others another meaning. Lines are respelled where cron can say the same, and flagged where not.
"""

import re
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import Max
from django.utils import timezone

from mrweb.runs import slots

CYCLES = [range(60), range(24), range(1, 32), range(1, 13), range(7)]
NAMES = {
    3: dict(
        zip(
            ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
            CYCLES[3],
            strict=True,
        )
    ),
    4: dict(zip(["sun", "mon", "tue", "wed", "thu", "fri", "sat"], CYCLES[4], strict=True)),
}


def respelled(term: str, field: int) -> str:
    if term == "?":
        return "*"
    if field == 4 and re.fullmatch(r"l\d", term):
        return f"{term[1]}L"
    if not (found := re.fullmatch(r"(\w+)-(\w+)(?:/(\d+))?(#\d)?", term)):
        return term
    cycle, names = list(CYCLES[field]), {"l": 31} if field == 2 else NAMES.get(field, {})
    first, last = (names[end] if end in names else int(end) for end in found.group(1, 2))
    step, nth = int(found[3] or 1), found[4] or ""
    if first <= last and not nth:
        return term.replace("-l", "-31")
    if field == 4:
        first, last = first % 7, last % 7
    turned = cycle[cycle.index(first) :] + cycle
    if step == 1 and not nth and first > last:
        halves = ((first, cycle[-1]), (cycle[0], last))
        return ",".join(f"{low}-{high}" if low < high else str(low) for low, high in halves)
    return ",".join(f"{value}{nth}" for value in turned[: turned.index(last) + 1 : step])


def translated(cron: str) -> str:
    try:
        line = " ".join(
            ",".join(respelled(term, number) for term in field.split(","))
            for number, field in enumerate(cron.lower().split())
        )
    except (ValueError, IndexError):
        return cron
    return cron if len(line) > 100 or slots.cron_fault(line) else line


def correct_schedules(apps: Any, schema_editor: Any) -> None:
    now = timezone.now()
    for schedule in apps.get_model("runs", "Schedule").objects.all():
        if slots.cron_fault(schedule.cron):
            schedule.cron = translated(schedule.cron)
        schedule.fault = slots.fault(schedule.cron, schedule.time_zone)
        # Slots that were missed while the server was off are still owed.
        since = min(now, (schedule.next_slot or now) - timedelta(seconds=1))
        schedule.next_slot = None
        if schedule.enabled and not schedule.fault:
            schedule.next_slot = next(slots.following(schedule.cron, schedule.time_zone, since))
        schedule.save()


def settle_runs(apps: Any, schema_editor: Any) -> None:
    """Old runs raise no alert. Only a schedule's failures since its last success are flagged."""
    runs = apps.get_model("runs", "Run").objects
    runs.exclude(slot=None).update(trigger="clock")
    runs.exclude(ended_at=None).update(settled=True)
    failed = runs.filter(status="failed")
    failed.filter(schedule=None).update(seen=True)
    successes = runs.filter(status="succeeded").exclude(schedule=None).order_by()
    for schedule, latest in list(successes.values_list("schedule").annotate(Max("pk"))):
        failed.filter(schedule=schedule, pk__lt=latest).update(seen=True)


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_triggers_and_backfills")]

    operations = [
        migrations.RunPython(correct_schedules, migrations.RunPython.noop),
        migrations.RunPython(settle_runs, migrations.RunPython.noop),
    ]
