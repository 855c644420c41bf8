from datetime import date

import pytest

from mrweb import dates
from mrweb.cli import main
from mrweb.runs.backfills import running
from mrweb.runs.models import Backfill, Run, Schedule
from tests.mrweb.runs.helpers import DAILY, chores, end, queued, save

JSON = {"content_type": "application/json"}


@pytest.fixture
def start(client_for, editor, daily):
    def post(**change):
        body = {"workflow": daily.pk, "first": "2026-03-01", "last": "2026-03-03"} | change
        return client_for(editor).post("/api/v1/backfills", body, **JSON)

    return post


@pytest.mark.parametrize(
    ("every", "last", "expected"),
    [
        ("day", date(2027, 12, 15), ["12-15"]),
        ("week", date(2028, 1, 4), ["12-15", "12-22", "12-29"]),
        ("month", date(2028, 3, 14), ["12-15", "01-15", "02-15"]),
    ],
)
def test_a_range_has_both_its_ends(every, last, expected):
    assert [f"{day:%m-%d}" for day in dates.between(date(2027, 12, 15), last, every)] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"last": "2026-02-28"}, "before the first"),
        ({"last": "2028-11-25"}, "1,001 runs, and a backfill has at most 1,000"),
        ({"first": "0001-01-01"}, "in the years"),
        ({"first": "2026-01-31", "every": "month"}, "Not every month"),
        ({"params": {"day": "2026-03-01"}}, "every run would be the same"),
        ({"params": {"dya": "{date}"}}, "Did you mean day?"),
        ({"params": {"day": "{date:%d}"}}, "Give a date"),
    ],
)
def test_a_bad_backfill_is_refused(start, change, message):
    response = start(**change)
    assert response.status_code == 422
    assert message in response.json()["detail"]
    assert not Backfill.objects.exists()


@pytest.mark.parametrize(
    ("output", "is_refused"),
    [
        ("to: {connection: shop, table: events}", True),
        ("partition_by: [event], to: {connection: shop, table: events}", True),
        ("to: {connection: out, path: events}", True),
        ("to: {connection: shop, table: events, replace_by: [event]}", False),
        ("to: {connection: shop, table: events, mode: append}", False),
        ("to: {connection: out, path: 'events/${Day}'}", False),
        ("partition_by: [day], to: {connection: out, path: events}", False),
    ],
)
def test_no_date_may_replace_the_others_rows(
    start, daily, editor, shop, connect, tmp_path, output, is_refused
):
    connect("out", f"file://{tmp_path}/out", writable=True)
    steps = f"steps: [derive: {{day: $day}}, output: {{name: o, {output}}}]"
    save(editor, DAILY.replace("keep: true", steps), daily)
    answer = start()
    assert answer.status_code == (422 if is_refused else 201), answer.text
    assert ("would replace all of events" in answer.text) == is_refused


def test_each_date_runs_in_order_from_one_copy_and_fires_nothing(start, daily, editor, client_for):
    Schedule.objects.create(workflow=save(editor, DAILY), trigger="workflow", after=daily)
    pk = start(first="2026-02-28", last="2026-03-02").json()["id"]
    save(editor, DAILY.replace("all:", "changed:"), daily)
    for status in ("failed", "succeeded", "succeeded"):
        chores()
        chores()
        end(Run.objects.get(status="queued", document__contains='"all"'), status)
    chores()
    days = [run.param_values["day"] for run in Run.objects.order_by("pk")]
    assert days == ["2026-02-28", "2026-03-01", "2026-03-02"]
    state = client_for(editor).get(f"/api/v1/backfills/{pk}").json()
    assert [state[key] for key in ("status", "total", "succeeded", "failed")] == ["failed", 3, 2, 1]


def test_backfills_take_turns_and_keep_nobody_waiting_behind_them(start, daily):
    first, second = (start().json()["id"] for _ in range(2))
    chores()
    queued(daily)
    order = []
    while run := Run.objects.filter(status="queued").last():
        order.append(end(run).backfill_id)
        chores()
    assert order == [first, None, second, first, second, first, second]


def test_a_backfill_is_cancelled_as_one(start, client_for, editor):
    url = f"/api/v1/backfills/{start().json()['id']}/cancel"
    chores()
    end(Run.objects.get())
    seen_by_two_keepers = [Backfill.objects.get(), Backfill.objects.get()]
    for backfill in seen_by_two_keepers:
        running._queue_next(backfill)
    stale = Backfill.objects.get()
    assert client_for(editor).post(url).json()["status"] == "cancelled"
    running._queue_next(stale)
    chores()
    assert [run.status for run in Run.objects.all()] == ["cancelled", "succeeded"]
    assert client_for(editor).post(url).status_code == 409


def test_the_command_needs_only_a_workflow_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # this process's own handlers stay
    (file := tmp_path / "daily.yaml").write_text(DAILY.replace("dataset: events", "path: events"))
    (tmp_path / "events").mkdir()
    (tmp_path / "events/2026-03-02.csv").write_text("event,n\nsecond,2\n")
    command = f"backfill {file} --from 2026-03-01 --to 2026-03-02 --out {tmp_path}/out".split()
    assert main(command) == 1
    printed = capsys.readouterr()
    assert printed.out.splitlines()[:2] == ["2026-03-01 failed", "2026-03-02 succeeded"]
    assert printed.err.startswith("2026-03-01: ")
    assert "second,2" in (tmp_path / "out/2026-03-02/all/part-00000.csv").read_text()

    assert main(command) == 2
    assert "Pass --resume" in capsys.readouterr().err
    (tmp_path / "events/2026-03-01.csv").write_text("event,n\nfirst,1\n")
    assert main([*command, "--resume"]) == 0
    assert "2 of 2 runs succeeded" in capsys.readouterr().out


def test_the_form_starts_with_a_schedules_parameters_and_says_what_is_wrong(
    daily, client_for, editor
):
    schedule = Schedule.objects.create(
        workflow=daily, cron="@daily", params='{"day": "{yesterday}"}'
    )
    client, url = client_for(editor), f"/runs/backfills/new/?workflow={daily.pk}"
    assert 'value="{yesterday}"' in client.get(f"{url}&schedule={schedule.pk}").text
    form = {"first": "2026-03-02", "last": "2026-03-01", "every": "day"}
    assert "Swap them" in client.post(url, form).text
