"""The list of runs, retention, and the admin."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from mrweb.runs import retention, strips
from mrweb.runs.execution import queue
from mrweb.runs.models import Run, Schedule
from mrweb.runs.submission import submit
from mrweb.workflows.models import to_text

LISTS = ["/runs/", "/runs/schedules/", "/workflows/", "/api/v1/runs", "/admin/runs/run/"]


def stored(workflow, status="succeeded", days=0, **fields):
    then = timezone.now() - timedelta(days=days)
    times = {"created_at": then} if status in Run.ACTIVE else {"created_at": then, "ended_at": then}
    document = to_text(workflow.document())
    return Run.objects.create(
        workflow=workflow, name=workflow.name, document=document, status=status, **times | fields
    )


@pytest.mark.operation
def test_list_pages_make_as_many_queries_with_10_000_runs_as_with_one(client_for, admin, workflow):
    client = client_for(admin)

    def queries_after_adding(schedules, runs_each):
        now = timezone.now()
        for _ in range(schedules):
            schedule = Schedule.objects.create(workflow=workflow, cron="0 6 * * *")
            same = {"workflow": workflow, "schedule": schedule, "created_by": admin}
            Run.objects.bulk_create(
                Run(status="failed", started_at=now, ended_at=now, **same) for _ in range(runs_each)
            )
        return {url: queries(url) for url in LISTS}

    def queries(url):
        with CaptureQueriesContext(connection) as made:
            assert client.get(url).status_code == 200
        return len(made)

    few = queries_after_adding(1, 1)
    assert queries_after_adding(20, 500) == few
    assert max(few.values()) < 15


def test_filters_narrow_the_list(client_for, viewer, editor, workflow):
    old = stored(workflow, days=9, created_by=editor)
    failed = stored(workflow, "failed", error="The disk is full.")

    def listed(**filters):
        return list(client_for(viewer).get("/runs/", filters).context["page"])

    assert listed() == listed(workflow=workflow.pk) == listed(q="sal") == [failed, old]
    assert listed(status="failed") == listed(q="disk") == [failed]
    assert listed(since=timezone.now().date() - timedelta(days=1)) == [failed]
    assert listed(user=editor.pk) == listed(q=f"#{old.pk}") == [old]
    assert listed(workflow="x") == listed(q="9" * 30) == []


def test_the_pages_say_when_no_worker_is_alive(client_for, editor, workflow, redis_url):
    client, run = client_for(editor), submit(editor, workflow)
    assert "No worker is alive" in client.get("/runs/").text
    assert "No worker is alive" in client.get(f"/api/v1/runs/{run.pk}/live").json()["obstacle"]


def test_without_redis_a_run_that_nobody_takes_shows_that_no_worker_is_alive(client, workflow):
    stored(workflow, days=1)
    stored(workflow, "queued")
    assert queue.obstacle() == ""

    stored(workflow, "queued", days=1)
    assert "No worker is alive" in queue.obstacle()
    assert client.get("/health?queue").status_code == 503

    busy = stored(workflow, "running", started_at=timezone.now())
    assert queue.obstacle() == ""
    Run.objects.filter(pk=busy.pk).update(status="succeeded", ended_at=timezone.now())
    assert queue.obstacle() == ""


def test_retention_deletes_old_runs_but_not_those_still_needed(
    workflow, settings, django_capture_on_commit_callbacks
):
    settings.KEEP_RUNS_DAYS = 30
    expired = [stored(workflow, days=50), stored(workflow, "failed", days=31)]
    being_resumed = stored(workflow, "failed", days=40)
    kept = [
        being_resumed,
        stored(workflow, days=45),  # the workflow's latest success
        stored(workflow, "queued", days=40, resumes=being_resumed),
        stored(workflow, "cancelled", days=29),
    ]
    for run in expired + kept:
        run.out.mkdir(parents=True)

    with django_capture_on_commit_callbacks(execute=True):
        retention.expire()
    assert set(Run.objects.all()) == set(kept)
    assert [run for run in expired + kept if run.folder.exists()] == kept


def test_retention_can_be_turned_off(workflow, settings):
    settings.KEEP_RUNS_DAYS = 0
    run = stored(workflow, "failed", days=5000)
    retention.expire()
    assert list(Run.objects.all()) == [run]


def act(client, action, *runs, **more):
    chosen = {"action": action, "_selected_action": [run.pk for run in runs]}
    return client.post("/admin/runs/run/", chosen | more, follow=True)


def test_the_admin_cancels_reruns_and_searches(client_for, staff_editor, workflow):
    client = client_for(staff_editor)
    queued, done = submit(staff_editor, workflow, {"floor": "6"}), stored(workflow)

    assert "Cancelled 1 of 2" in act(client, "cancel", queued, done).text
    assert [run.status for run in Run.objects.all()] == ["succeeded", "cancelled"]
    act(client, "rerun", queued)
    again = Run.objects.first()
    assert (again.status, again.param_values) == ("queued", {"floor": "6"})
    assert "hasn&#x27;t ended" in act(client, "resume", again).text
    found = client.get("/admin/runs/run/", {"q": "staff_ed", "status__exact": "cancelled"})
    assert list(found.context["cl"].result_list) == [queued]


def test_the_admin_deletes_only_ended_runs(client_for, admin, workflow):
    client = client_for(admin)
    running, done = stored(workflow, "running"), stored(workflow)
    act(client, "delete_selected", running, post="yes")
    act(client, "delete_selected", done, post="yes")
    assert list(Run.objects.all()) == [running]


def test_a_frozen_document_cannot_be_changed_in_the_admin(client_for, admin, workflow):
    url = f"/admin/runs/run/{stored(workflow).pk}/change/"
    assert client_for(admin).get(url).status_code == 200
    assert client_for(admin).post(url, {"document": "{}"}).status_code == 403


def test_a_strip_has_the_latest_runs_and_a_failure_stays_flagged_beyond_it(
    client_for, editor, workflow
):
    client, failed = client_for(editor), stored(workflow, "failed")
    later = [stored(workflow) for _ in range(strips.LENGTH)]
    (strip,) = client.get("/workflows/").context["strips"]
    assert (strip.runs, strip.unseen) == (later, 1)

    listed = client.get("/runs/", {"unseen": "on"}).context
    assert list(listed["page"]) == [failed]
    meanwhile = stored(workflow, "failed")
    for until in (listed["shown_at"], "0001-01-01T00:00+14:00", "9999-12-31T23:59-14:00"):
        client.post("/runs/seen/?unseen=on", {"until": until})
    assert [run["id"] for run in client.get("/api/v1/runs?unseen=true").json()["items"]] == [
        meanwhile.pk
    ]
    assert client.post(f"/api/v1/runs/{meanwhile.pk}/seen").json()["seen"]
    assert "nobody has seen" not in client.get("/workflows/").text


def test_a_schedules_failure_outlasts_retention_until_it_is_seen(
    workflow, settings, client_for, viewer
):
    settings.KEEP_RUNS_DAYS = 1
    schedule = Schedule.objects.create(workflow=workflow, cron="@daily")
    run = stored(workflow, "failed", days=9, schedule=schedule)
    retention.expire()
    assert client_for(viewer).get(run.get_absolute_url()).status_code == 200
    retention.expire()
    assert not Run.objects.exists()
