"""Deliveries on a server, and trying them again."""

from datetime import date

import pytest
from ninja.errors import HttpError

from engine import WorkflowError
from mrweb.alerts import wording
from mrweb.runs import live, redelivery, submission
from mrweb.runs.backfills import running
from mrweb.runs.execution import states
from mrweb.runs.models import Run, Schedule
from tests.mrweb.runs.helpers import chores, end, finish, queued, rows, save

DELIVERED = """
name: Delivered
params: {town: Oslo}
inputs: {orders: {connection: shop, table: orders}}
jobs:
  totals:
    from: orders
    steps:
      - filter: city = $town
      - aggregate: {by: [city], values: {total: sum(amount)}}
      - output: {name: history, to: {connection: shop, table: history, mode: append}}
      - output: {name: cities, to: {connection: shop, table: cities, replace_by: [city]}}
"""


@pytest.fixture
def failed(editor, shop):
    """A run that delivered `history`, and not `cities`. What was in the way has been put right."""
    shop.execute("CREATE TABLE cities (city TEXT)")
    run = finish(submission.submit(editor, save(editor, DELIVERED)))
    shop.execute("ALTER TABLE cities ADD total INTEGER")
    return run


def table(shop, name):
    return sorted(shop.execute(f"SELECT * FROM {name}"))


def test_a_failed_delivery_fails_the_run_keeps_its_results_and_is_retried_alone(
    failed, editor, shop, client_for
):
    client = client_for(editor)
    shown = client.get(f"/api/v1/runs/{failed.pk}").json()
    assert shown["status"] == "failed"
    assert "cities was not delivered to table cities of shop: the table has no" in shown["error"]
    assert [each["status"] for each in shown["deliveries"]] == ["succeeded", "failed"]
    assert rows(failed, "cities") == [("Oslo", "35")]
    assert wording.causes(failed) == [
        "The output cities is ready, but could not be delivered to shop."
    ]
    assert live.state(failed)["may_redeliver"]

    shop.execute("DELETE FROM orders")
    before = (failed.out / "run.json").read_bytes()
    retry = client.post(f"/api/v1/runs/{failed.pk}/deliver").json()
    assert client.post(f"/api/v1/runs/{failed.pk}/deliver").status_code == 409
    retried = finish(Run.objects.get(pk=retry["id"]))
    assert (retried.status, retried.error, retried.tasks.count()) == ("succeeded", "", 0)
    assert table(shop, "cities") == table(shop, "history") == [("Oslo", 35)]
    assert (failed.out / "run.json").read_bytes() == before

    assert client.post(f"/api/v1/runs/{retried.pk}/deliver").status_code == 409
    assert client.delete(f"/api/v1/runs/{failed.pk}").status_code == 204
    assert rows(retried, "cities") == [("Oslo", "35")]


def test_a_retry_that_was_cancelled_is_retried_in_turn(failed, editor, shop):
    states.cancel(first := redelivery.submit(editor, failed))
    assert finish(redelivery.submit(editor, first)).status == "succeeded"
    assert table(shop, "cities") == table(shop, "history") == [("Oslo", 35)]


def test_a_retry_never_replaces_what_a_later_run_delivered(failed, editor, shop):
    shop.execute("UPDATE orders SET amount = 1")
    later = submission.submit(editor, failed.workflow, {"town": "Oslo"})  # as by default
    waiting = redelivery.submit(editor, failed)
    finish(later)
    with pytest.raises(WorkflowError, match=f"Run {later.pk} has since delivered") as refusal:
        finish(waiting)
    states.refuse(waiting.pk, refusal.value)
    waiting.refresh_from_db()
    assert wording.causes(waiting) == ["Its results are gone, or a later run has replaced them."]
    with pytest.raises(HttpError, match=f"Run {later.pk} has since delivered"):
        redelivery.submit(editor, waiting)
    assert table(shop, "cities") == [("Oslo", 2)]


def test_a_retry_for_other_keys_goes_ahead_and_is_not_the_latest(failed, editor, shop):
    later = finish(submission.submit(editor, failed.workflow, {"town": "Bern"}))
    assert finish(redelivery.submit(editor, failed)).status == "succeeded"
    assert table(shop, "cities") == [("Bern", 7), ("Oslo", 35)]
    assert failed.workflow.runs.latest_success() == later


def test_a_run_that_delivers_is_resumed_only_once(editor, shop):
    first = end(queued(save(editor, DELIVERED)), "failed")
    second = finish(submission.rerun(editor, first, resume=True))
    with pytest.raises(HttpError, match=f"Run {second.pk} has taken over"):
        finish(submission.rerun(editor, first, resume=True))
    assert finish(submission.rerun(editor, second, resume=True)).status == "succeeded"
    assert table(shop, "history") == [("Oslo", 35)]


def test_a_date_of_a_backfill_stays_one_however_it_is_tried_again(editor, shop):
    shop.execute("CREATE TABLE cities (city TEXT)")
    workflow = save(editor, DELIVERED)
    nightly = end(queued(workflow, settled=True))
    Schedule.objects.create(workflow=save(editor, DELIVERED), trigger="workflow", after=workflow)
    running.start(editor, workflow, date(2026, 3, 1), date(2026, 3, 1), "day", {"town": "{date}"})
    chores()
    failed = finish(Run.objects.get(status="queued"))
    retried = end(redelivery.submit(editor, failed))
    resumed = end(submission.rerun(editor, retried, resume=True))
    chores()
    assert workflow.runs.latest_success() == nightly
    assert Run.objects.first() == resumed  # nothing was fired
