"""A workflow's latest success: at an address that stays, and as another workflow's dataset."""

from datetime import date, timedelta

from django.test import Client
from django.utils import timezone

from mrweb.accounts.models import Token
from mrweb.runs import retention, submission
from mrweb.runs.backfills import running
from mrweb.runs.models import Run, Schedule
from mrweb.runs.results import datasets
from mrweb.workflows import inspecting
from tests.mrweb.runs.helpers import TOTALS, chores, end, finish, queued, rows, save

JSON = {"content_type": "application/json"}
READER = """
name: Reader
inputs: {days: {dataset: days}}
jobs: {next: {from: days, steps: [{select: {day: day + 1, total: total}}, {output: later}]}}
"""


def test_the_address_follows_successes_and_says_when_there_is_none(
    workflow, coder, viewer, client_for
):
    script = Client(headers={"Authorization": f"Bearer {Token.issue(viewer, 'notebook')}"})
    address, page = f"/api/v1/workflows/{workflow.pk}/latest", f"/runs/latest/{workflow.pk}/shops/"
    assert "succeeded yet" in script.get(f"{address}/shops").json()["detail"]
    assert client_for(viewer).get(page).status_code == 404

    finish(submission.submit(coder, workflow))
    second = finish(submission.submit(coder, workflow, {"floor": 8}))
    failed = end(queued(workflow), "failed")
    download = script.get(f"{address}/Shops", {"format": "csv"})
    assert download.getvalue() == b"shop,total\nnorth,30\n"
    assert int(download["Mrweb-Run"]) == script.get(address).json()["id"] == second.pk
    assert Client().get(f"{address}/shops").status_code == 401
    shown = client_for(viewer).get(page).context
    assert (shown["run"], shown["failed"]) == (second, failed)

    save(coder, TOTALS.replace("output: shops", "output: stores"), workflow)
    finish(submission.submit(coder, workflow))
    assert "has no output shops" in script.get(f"{address}/shops").json()["detail"]


def test_a_backfill_of_the_past_is_not_the_latest_nor_makes_retention_drop_that(
    daily, editor, settings
):
    nightly = end(queued(daily))
    running.start(editor, daily, date(2026, 3, 1), date(2026, 3, 1), "day", {"day": "{date}"})
    chores()
    backfilled = end(Run.objects.get(status="queued"), "failed")
    end(submission.rerun(editor, backfilled, resume=True))
    assert daily.runs.latest_success() == nightly

    settings.KEEP_RUNS_DAYS = 1
    Run.objects.update(ended_at=timezone.now() - timedelta(days=2))
    retention.expire()
    assert list(Run.objects.all()) == [nightly]


def test_a_dataset_follows_an_output_with_its_types(workflow, coder, client_for):
    client, first = client_for(coder), finish(submission.submit(coder, workflow))
    made = client.post(f"/api/v1/runs/{first.pk}/outputs/days/dataset", {"latest": True}, **JSON)
    reader = save(coder, READER)
    later = [("2026-01-02", "12"), ("2026-01-03", "30")]
    assert rows(finish(submission.submit(coder, reader)), "later") == later

    save(coder, TOTALS.replace("sum(amount)", "max(amount)"), workflow)
    second = finish(submission.submit(coder, workflow))
    assert list(second.folder.glob("parquet/*")) == [second.folder / "parquet/days"]
    end(queued(workflow), "failed")
    assert rows(finish(submission.submit(coder, reader)), "later")[0] == ("2026-01-02", "7")

    workflow.delete()
    assert "a deleted workflow" in inspecting.describe(reader.document())["problems"][0]["message"]
    assert "a deleted workflow" in client.get(made.json()["url"]).text


def test_a_run_that_is_fired_reads_the_run_that_fired_it(daily, editor):
    """Though that is not the latest by then, as when a chain is catching up."""

    def night(day):
        run = finish(submission.submit(editor, daily, {"day": f"2026-03-0{day}"}))
        chores()
        return run

    datasets.follow(editor, night(1).outputs.get(), "days")
    reader = save(editor, "inputs: {days: {dataset: days}}\njobs: {all: {from: days, keep: true}}")
    Schedule.objects.create(
        workflow=reader, trigger="workflow", after=daily, retries=1, retry_minutes=0
    )
    for day in (1, 2, 3):
        night(day)
    failed, read = end(reader.runs.get(), "failed"), []
    chores()
    while run := reader.runs.filter(status="queued").first():
        read += rows(finish(run), "all")
        chores()
    assert read == [("of day 1",), ("of day 2",), ("of day 3",)]
    assert rows(finish(submission.rerun(editor, failed)), "all") == [("of day 1",)]
    assert rows(finish(submission.submit(editor, reader)), "all") == [("of day 3",)]
