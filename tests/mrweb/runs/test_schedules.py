import os
from datetime import UTC, datetime

import pytest
from django.utils import timezone
from django.utils.html import escape

from mrweb.datasets.models import Dataset
from mrweb.runs import submission
from mrweb.runs.models import Listing, Run, Schedule
from mrweb.runs.schedules import arrivals, firing
from tests.mrweb.runs.helpers import DAILY, chores, end, finish, queued, rows, save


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
        drain()
    assert Run.objects.count() == 1


def drain():
    """Lets each run that the keeper queues succeed, and sees that it comes alone."""
    done = []
    while firing.fire_due() or (queued := list(Run.objects.filter(status="queued"))):
        (run,) = queued
        done.append(end(run))
    return done


def test_only_the_latest_missed_slots_are_made_up_and_one_at_a_time(daily, at):
    at("2026-01-01 12:00")
    Schedule.objects.create(workflow=daily, cron="@daily", params='{"day": "{date}"}')
    at("2026-03-25 00:30")
    days = [run.param_values["day"] for run in drain()]
    assert days == [f"2026-03-{n:02}" for n in range(2, 26)]
    assert Schedule.objects.get().next_slot == datetime(2026, 3, 26, tzinfo=UTC)


def test_slots_that_wait_with_the_same_parameters_get_one_run(daily, at):
    at("2026-03-01 21:30")
    Schedule.objects.create(workflow=daily, cron="@hourly", params='{"day": "{date}"}')
    for time in ("01 22:00", "01 23:00", "02 00:00", "02 01:00", "02 02:00"):
        at(f"2026-03-{time}")
        firing.fire_due()
    assert Run.objects.count() == 1
    assert [f"{run.slot:%d %H}" for run in drain()] == ["01 22", "01 23", "02 02"]


def test_a_slot_that_spring_puts_past_midnight_keeps_its_date(daily, at):
    at("2027-03-26 12:00")
    nuuk = {"time_zone": "America/Nuuk", "params": '{"day": "{date}"}'}
    Schedule.objects.create(workflow=daily, cron="30 23 * * *", **nuuk)
    at("2027-03-29 12:00")
    assert [r.param_values["day"] for r in drain()] == ["2027-03-26", "2027-03-27", "2027-03-28"]


@pytest.mark.parametrize("damage", [{"cron": "0 6 15W * *"}, {"time_zone": "Mars/Olympus"}])
def test_a_schedule_that_cant_be_read_is_flagged_and_stops_no_other(
    daily, at, client_for, editor, damage
):
    at("2026-03-01 12:00")
    bad, good = (Schedule.objects.create(workflow=daily, cron="0 6 * * *") for _ in range(2))
    Schedule.objects.filter(pk=bad.pk).update(**damage)
    at("2026-03-02 06:00")
    firing.fire_due()
    assert Run.objects.get().schedule == good
    client = client_for(editor)
    assert "1 schedule that can't fire" in client.get("/workflows/").text
    problem = client.get(f"/api/v1/schedules/{bad.pk}").json()["problem"]
    assert problem and escape(problem) in client.get(bad.get_absolute_url()).text


def test_a_failed_run_is_retried_after_its_pause_and_before_the_next_slot(daily, at):
    at("2026-03-01 05:00")
    again = {"retries": 2, "retry_minutes": 40, "params": '{"day": "{date}"}'}
    Schedule.objects.create(workflow=daily, cron="@hourly", **again)
    seen = []
    for time in ("06:00", "06:39", "06:40", "07:00", "07:20", "07:21"):
        at(f"2026-03-01 {time}")
        chores()
        chores()
        for run in Run.objects.filter(status="queued"):
            seen.append((time, f"{run.slot:%H}", run.attempt, bool(run.resumes)))
            end(run, "failed")
    assert seen == [
        ("06:00", "06", 1, False),
        ("06:40", "06", 2, True),
        ("07:20", "06", 3, True),
        ("07:21", "07", 1, False),
    ]
    assert [run.attempt for run in Run.objects.unseen()] == [1, 3]


def test_a_run_that_was_cancelled_or_resumed_is_not_retried(daily, at, editor):
    at("2026-03-01 05:00")
    for _ in range(2):
        Schedule.objects.create(workflow=daily, cron="0 6 * * *", retries=1, retry_minutes=0)
    at("2026-03-01 06:00")
    chores()
    cancelled, resumed = Run.objects.all()
    end(cancelled, "cancelled")
    queued(daily, resumes=end(resumed, "failed"))
    chores()
    assert not Run.objects.filter(attempt=2).exists()


def test_a_success_fires_the_next_workflow_for_the_same_date(daily, at, editor):
    second, third = (save(editor, DAILY) for _ in range(2))
    at("2026-03-01 05:00")
    dated = {"params": '{"day": "{date}"}'}
    Schedule.objects.create(workflow=daily, cron="0 6 * * *", **dated)
    Schedule.objects.create(workflow=second, trigger="workflow", after=daily, **dated)
    Schedule.objects.create(workflow=third, trigger="workflow", after=second, **dated)
    at("2026-03-03 12:00")
    for _ in range(6):
        chores()
        for run in Run.objects.filter(status="queued"):
            end(run, "failed" if (run.workflow, run.slot.day) == (daily, 2) else "succeeded")
    assert [run.param_values["day"] for run in third.runs.all()] == ["2026-03-03", "2026-03-01"]


def test_a_night_that_is_resumed_later_fires_the_next_workflow_for_its_own_date(daily, at, editor):
    at("2026-03-01 05:00")
    dated, second = {"params": '{"day": "{date}"}'}, save(editor, DAILY)
    Schedule.objects.create(workflow=daily, cron="0 6 1 * *", **dated)
    Schedule.objects.create(workflow=second, trigger="workflow", after=daily, **dated)
    at("2026-03-01 06:00")
    chores()
    failed = end(Run.objects.get(), "failed")
    at("2026-03-03 09:00")
    end(submission.rerun(editor, failed, resume=True))
    chores()
    assert second.runs.get().param_values == {"day": "2026-03-01"}


def test_workflows_cant_start_each_other_for_ever(daily, editor, client_for):
    other = save(editor, DAILY.replace("Daily", "Other"))

    def follow(workflow, after):
        body = {"workflow": workflow.pk, "after": after.pk}
        return client_for(editor).post("/api/v1/schedules", body, content_type="application/json")

    assert "Daily → Daily" in follow(daily, daily).json()["detail"]
    assert follow(other, daily).json()["in_words"] == "When Daily succeeds"
    assert "Daily → Other → Daily" in follow(daily, other).json()["detail"]

    raced = Schedule.objects.create(workflow=daily, trigger="workflow", after=other)
    end(queued(other))
    chores()
    assert Run.objects.count() == 1
    raced.refresh_from_db()
    assert "for ever" in raced.problem
    other.delete()
    assert "was deleted" in Schedule.objects.get().problem


@pytest.fixture
def watching(daily):
    """A dataset that a schedule watches, and a look at it that gives the number of runs so far."""
    dataset = Dataset.objects.get()
    Schedule.objects.create(workflow=daily, trigger="files", dataset=dataset)

    def look():
        Listing.objects.update(next_look=timezone.now())
        arrivals.look(Listing.objects.get().pk)
        drain()
        return Run.objects.count()

    return dataset.folder, look


def test_new_files_fire_once_they_have_stopped_changing(watching):
    folder, look = watching
    assert [look(), look()] == [0, 0]
    (folder / "new.csv").write_text("event\n")
    assert look() == 0
    (folder / "new.csv").write_text("event\nmore\n")
    assert [look(), look(), look()] == [0, 1, 1]
    (folder / "new.csv").unlink()
    assert [look(), look()] == [1, 1]


def test_a_file_that_comes_before_the_first_look_is_new(watching):
    folder, look = watching
    (folder / "new.csv").write_text("event\n")
    os.utime(folder / "new.csv", (Listing.objects.get().created_at.timestamp() + 1,) * 2)
    assert [look(), look()] == [0, 1]


def test_a_file_that_never_stops_growing_still_fires(watching, at):
    folder, look = watching
    look()
    counts = []
    for minute in (10, 15, 20):
        at(f"2026-03-01 12:{minute}")
        (folder / "log.csv").write_text("event\n" * minute)
        counts.append(look())
    assert counts == [0, 0, 1]


def test_a_dataset_that_cant_be_listed_is_flagged_and_is_not_new_when_it_is_back(watching):
    folder, look = watching
    look()
    away = folder.rename(folder.with_suffix(".away"))
    look()
    assert "finds no files in events" in Schedule.objects.get().problem
    away.rename(folder)
    assert [look(), look(), Schedule.objects.get().problem] == [0, 0, ""]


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
        ({"cron": "0 0 6 * * *"}, "five fields"),
        ({"cron": "@reboot"}, "the names are @hourly"),
        ({"cron": "0 22-2 * * *"}, "from low to high"),
        ({"cron": ""}, "exactly one of"),
        ({"after": 1}, "exactly one of"),
        ({"retries": 11}, "retries"),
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
