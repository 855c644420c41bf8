from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from mrweb.runs import slots
from mrweb.runs.models import Run, Schedule
from tests.mrweb.runs.helpers import chores

# A line, a zone, a moment, and the slots after it. All are in UTC.
MEANINGS = """
0 6-6 * * *     | UTC           | 2026-03-01 00:00 | 03-01 06:00, 03-02 06:00
0 6 * * 1-1     | UTC           | 2026-03-01 00:00 | 03-02 06:00, 03-09 06:00
0 6 * * sun-sun | UTC           | 2026-03-01 00:00 | 03-01 06:00, 03-08 06:00
5-5/2 6 1 3-3 * | UTC           | 2026-01-01 00:00 | 03-01 06:05, 03-01 06:05
0 6 1-7 * */7   | UTC           | 2026-03-01 12:00 | 04-05 06:00, 05-03 06:00
0 6 */2 * mon   | UTC           | 2026-03-01 00:00 | 03-09 06:00, 03-23 06:00
0 6 4 * mon     | UTC           | 2026-03-01 00:00 | 03-02 06:00, 03-04 06:00, 03-09 06:00
0 6 1-31 * mon  | UTC           | 2026-03-01 00:00 | 03-01 06:00, 03-02 06:00, 03-03 06:00
0 6 * * 6-7     | UTC           | 2026-03-02 00:00 | 03-07 06:00, 03-08 06:00, 03-14 06:00
@hourly         | UTC           | 2026-03-01 00:00 | 03-01 01:00, 03-01 02:00
@daily          | Europe/Berlin | 2026-03-01 00:00 | 03-01 23:00, 03-02 23:00
@weekly         | UTC           | 2026-03-01 00:00 | 03-08 00:00, 03-15 00:00
@monthly        | UTC           | 2026-03-01 00:00 | 04-01 00:00, 05-01 00:00
@yearly         | UTC           | 2026-03-01 00:00 | 01-01 00:00, 01-01 00:00
*/15 * * * *    | Europe/Berlin | 2026-10-25 00:40 | 10-25 00:45, 10-25 01:00, 10-25 01:15
@hourly         | Europe/Berlin | 2026-10-24 23:30 | 10-25 00:00, 10-25 01:00, 10-25 02:00
30 2 * * *      | Europe/Berlin | 2026-10-24 12:00 | 10-25 00:30, 10-26 01:30
30 2 * * *      | Europe/Berlin | 2026-10-25 01:10 | 10-26 01:30
30 2 * * *      | Europe/Berlin | 2026-03-28 12:00 | 03-29 01:00, 03-30 00:30
30 * * * *      | Europe/Berlin | 2026-03-29 00:00 | 03-29 00:30, 03-29 01:30, 03-29 02:30
*/30 2 * * *    | Europe/Berlin | 2026-03-28 12:00 | 03-30 00:00, 03-30 00:30
30 23 * * *     | America/Nuuk  | 2027-03-27 12:00 | 03-28 01:00, 03-29 00:30
*/30 0 * * sun  | America/Havana | 2026-03-07 12:00 | 03-15 04:00, 03-15 04:30
*/20 3 * * *    | Australia/Lord_Howe | 2026-10-03 12:00 | 10-03 16:00, 10-03 16:20
"""


@pytest.mark.parametrize("row", MEANINGS.strip().splitlines())
def test_a_line_means_what_it_means_to_cron(row):
    cron, zone, moment, expected = map(str.strip, row.split("|"))
    slots.validate_cron(cron)
    found = slots.following(cron, zone, datetime.fromisoformat(f"{moment}Z"))
    assert ", ".join(f"{s:%m-%d %H:%M}" for s in islice(found, expected.count(",") + 1)) == expected


@pytest.mark.parametrize("cron", ["*/20 * * * *", "10 */2 * * *", "0,30 1-3 * * *", "* 2 * * *"])
@pytest.mark.parametrize("change", ["2026-03-29", "2026-10-25"])
def test_slots_around_a_change_of_the_clocks_are_cronsims_from_any_start(cron, change):
    start = datetime.fromisoformat(f"{change} 01:00Z") - timedelta(hours=3)
    is_near = (start + timedelta(hours=7)).__gt__
    theirs = CronSim(cron, start.astimezone(ZoneInfo("Europe/Berlin")))
    expected = sorted(set(takewhile(is_near, (slot.astimezone(UTC) for slot in theirs))))
    for moment in (start + timedelta(minutes=n) for n in range(0, 360, 10)):
        ours = list(takewhile(is_near, slots.following(cron, "Europe/Berlin", moment)))
        assert ours == [slot for slot in expected if slot > moment]


def test_a_line_is_said_in_words():
    assert slots.in_words("@weekly") == "At 00:00 on Sunday"
    assert slots.in_words("0 6 1-7 * */7").endswith("from 1 through 7 if it's on Sunday")


def test_placeholders_are_in_the_schedules_time_zone():
    given = {"a": "{date}", "b": "x{yesterday:%Y%m%d}", "c": "{time}", "d": "{other}", "e": 1}
    assert slots.fill(given, datetime(2026, 2, 28, 23, 30, tzinfo=UTC), "Asia/Tokyo") == {
        "a": "2026-03-01",
        "b": "x20260228",
        "c": "2026-03-01 08:30:00",
        "d": "{other}",
        "e": 1,
    }


# As 0.1.0 stored it, as it is now, and its next slot after noon on Sunday 1 March 2026.
UPGRADED = [
    ("0 6-6 * * *", "0 6-6 * * *", "03-02 06:00"),
    ("0 22-2 * * *", "0 22-23,0-2 * * *", "03-01 22:00"),
    ("0 21-4/2 * * *", "0 21,23,1,3 * * *", "03-01 21:00"),
    ("0 6 * * SAT-SUN", "0 6 * * 6,0", "03-07 06:00"),
    ("0 6 1 nov-feb *", "0 6 1 11-12,1-2 *", "11-01 06:00"),
    ("0 6 ? * tue", "0 6 * * tue", "03-03 06:00"),
    ("0 6 * * L5", "0 6 * * 5L", "03-27 06:00"),
    ("0 6 25-L * *", "0 6 25-31 * *", "03-25 06:00"),
    ("0 6 * * mon-tue#2", "0 6 * * 1#2,2#2", "03-09 06:00"),
    ("0 6 15W * *", "0 6 15W * *", None),
]


def test_schedules_of_the_first_release_are_corrected_or_flagged(transactional_db, daily, at):
    at("2026-03-01 12:00")
    before = MigrationExecutor(connection).migrate([("runs", "0005_traces")]).apps
    try:
        old, runs = (before.get_model("runs", name).objects for name in ("Schedule", "Run"))
        for cron, *_ in UPGRADED:
            old.create(workflow_id=daily.pk, cron=cron, next_slot="2026-03-01 13:00Z")
        missed = old.create(workflow_id=daily.pk, cron="0 9-9 * * *", next_slot="2026-03-01 07:00Z")
        for day, status in enumerate(["failed", "succeeded", "failed"], 1):
            then = f"2026-02-0{day} 09:00Z"
            runs.create(schedule=missed, slot=then, ended_at=then, status=status)
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())

    *schedules, _ = Schedule.objects.order_by("pk")
    found = [(s.cron, s.next_slot and f"{s.next_slot:%m-%d %H:%M}") for s in schedules]
    assert found == [row[1:] for row in UPGRADED]
    assert [s.cron for s in schedules if s.problem] == ["0 6 15W * *"]
    assert Run.objects.unseen().get().slot.day == 3
    chores()
    assert Run.objects.get(status="queued").slot == datetime(2026, 3, 1, 9, tzinfo=UTC)
