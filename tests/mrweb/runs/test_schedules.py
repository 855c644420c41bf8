from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from django.utils import timezone

from mrweb.runs import slots
from mrweb.runs.models import Run, Schedule
from mrweb.runs.schedules import firing
from tests.mrweb.runs.helpers import finish, rows, save

DAILY = """
name: Daily
params: {day: "2026-01-01"}
inputs: {events: {dataset: events, files: "${day}.csv"}}
jobs: {all: {from: events, keep: true}}
"""


@pytest.fixture
def daily(editor, make_dataset):
    files = {f"2026-03-0{n}.csv": f"event\nof day {n}\n" for n in (1, 2, 3)}
    make_dataset("events", files | {"2026-01-01.csv": "event\nold\n"})
    return save(editor, DAILY)


@pytest.fixture
def at(monkeypatch):
    def set_clock(text):
        monkeypatch.setattr(timezone, "now", lambda: datetime.fromisoformat(f"{text}Z"))

    return set_clock


def following(cron, moment, count):
    found = slots.following(cron, "Europe/Berlin", datetime.fromisoformat(f"{moment}Z"))
    return [f"{slot:%d %H:%M}" for slot in islice(found, count)]


def test_a_time_that_autumn_repeats_is_one_slot():
    assert following("30 2 * * *", "2026-10-24 12:00", 2) == ["25 00:30", "26 01:30"]
    assert following("30 2 * * *", "2026-10-25 01:10", 1) == ["26 01:30"]


def test_a_time_that_spring_skips_falls_an_hour_later_and_once():
    assert following("30 2 * * *", "2026-03-28 12:00", 2) == ["29 01:30", "30 00:30"]
    assert following("30 * * * *", "2026-03-29 00:00", 3) == ["29 00:30", "29 01:30", "29 02:30"]


def test_placeholders_are_in_the_schedules_time_zone():
    given = {"a": "{date}", "b": "x{yesterday:%Y%m%d}", "c": "{time}", "d": "{other}", "e": 1}
    assert slots.fill(given, datetime(2026, 2, 28, 23, 30, tzinfo=UTC), "Asia/Tokyo") == {
        "a": "2026-03-01",
        "b": "x20260228",
        "c": "2026-03-01 08:30:00",
        "d": "{other}",
        "e": 1,
    }


def test_a_daily_run_reads_only_its_days_files(daily, at):
    at("2026-03-01 12:00")
    Schedule.objects.create(
        workflow=daily, cron="0 6 * * *", time_zone="Asia/Tokyo", params='{"day": "{date}"}'
    )
    at("2026-03-01 20:59")
    firing.fire_due()
    assert not Run.objects.exists()

    at("2026-03-01 21:00")
    firing.fire_due()
    firing.fire_due()
    assert rows(finish(Run.objects.get()), "all") == [("of day 2",)]


def test_two_keepers_fire_a_slot_once(daily, at):
    at("2026-03-01 12:00")
    Schedule.objects.create(workflow=daily, cron="0 6 * * *")
    at("2026-03-02 06:00")
    for seen_by_a_keeper in [Schedule.objects.get(), Schedule.objects.get()]:
        firing._fire(seen_by_a_keeper, timezone.now())
    assert Run.objects.count() == 1


def test_only_the_latest_missed_slots_are_made_up(daily, at):
    at("2026-03-01 00:30")
    Schedule.objects.create(workflow=daily, cron="0 * * * *")
    at("2026-03-05 00:30")
    firing.fire_due()
    last = datetime(2026, 3, 5, tzinfo=UTC)
    assert [run.slot for run in Run.objects.all()] == [last - timedelta(hours=n) for n in range(24)]
    assert Schedule.objects.get().next_slot == last + timedelta(hours=1)


def test_a_paused_schedule_makes_up_nothing(daily, at):
    at("2026-03-01 12:00")
    schedule = Schedule.objects.create(workflow=daily, cron="0 6 * * *", enabled=False)
    at("2026-03-09 12:00")
    firing.fire_due()
    schedule.enabled = True
    schedule.save()
    firing.fire_due()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cron": "every day"}, "five fields"),
        ({"cron": "0 0 31 2 *"}, "can't fire"),
        ({"cron": "61 * * * *"}, "can't fire"),
        ({"cron": "R 6 * * *"}, "random"),
        ({"time_zone": "../etc/passwd"}, "no such time zone"),
        ({"params": {"dya": "{date}"}}, "Did you mean day?"),
        ({"params": {"day": "{today}"}}, "Give a date"),
    ],
)
def test_a_bad_schedule_is_refused(client_for, editor, daily, change, message):
    body = {"workflow": daily.pk, "cron": "0 6 * * *"} | change
    response = client_for(editor).post("/api/v1/schedules", body, content_type="application/json")
    assert response.status_code == 422
    assert message in response.json()["detail"]
    assert not Schedule.objects.exists()


def test_the_api_makes_changes_and_deletes_a_schedule(client_for, editor, daily):
    client, body = client_for(editor), {"workflow": daily.pk, "cron": "0 6 * * *"}
    made = client.post("/api/v1/schedules", body, content_type="application/json").json()
    url = f"/api/v1/schedules/{made['id']}"
    assert made["next_slot"].endswith("06:00:00Z")

    client.put(url, body | {"enabled": False}, content_type="application/json")
    assert client.get("/api/v1/schedules").json()["items"] == [client.get(url).json()]
    assert client.get(url).json()["next_slot"] is None
    assert client.delete(url).status_code == 204
    assert client.get(url).status_code == 404


def test_the_form_keeps_what_was_typed_when_it_refuses(client_for, editor, daily):
    form = {"cron": "0 6 * * *", "time_zone": "UTC", "param_day": "soon"}
    page = client_for(editor).post(f"/runs/schedules/new/?workflow={daily.pk}", form).text
    assert "Give a date" in page and 'value="soon"' in page
    assert not Schedule.objects.exists()
