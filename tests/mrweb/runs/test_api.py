import pytest

from mrweb import cache
from mrweb.datasets.models import Dataset
from mrweb.runs import live
from mrweb.runs.models import Run
from mrweb.runs.submission import submit
from tests.mrweb.runs.helpers import SALES, SHOPS, TOTALS, finish, held_workflow, rows, save

BROKEN = (
    TOTALS
    + """
  broken:
    from: sales
    steps:
      - select: [shop]
      - derive: {n: "shop::int"}
      - output: numbers
  dependant: {from: broken, keep: true}
"""
)


def test_a_remedy_is_worded_as_the_servers_setting(coder, workflow, settings, tmp_path):
    settings.TASK_SECONDS = 3
    run = finish(submit(coder, save(coder, held_workflow(tmp_path))))
    assert "--" not in run.error
    assert (
        live.state(run)["cause"]["hint"] == "You can raise the server's setting MRWEB_TASK_SECONDS."
    )
    failures = {(job.report["error_code"], job.report["error_setting"]) for job in run.jobs.all()}
    assert ("time_limit", "task_seconds") in failures


@pytest.fixture
def api(client_for, editor):
    client = client_for(editor)

    def call(method, path, **body):
        send = getattr(client, method)
        return send(f"/api/v1/runs{path}", body, content_type="application/json")

    return call


def test_a_run_gives_its_jobs_counters_and_outputs(api, workflow):
    made = api("post", "", workflow=workflow.pk, params={"floor": "6"})
    assert (made.status_code, made.json()["status"], made.json()["outputs"]) == (201, "queued", [])
    path = f"/{finish(Run.objects.get()).pk}"

    run = api("get", path).json()
    assert (run["status"], run["user"], run["params"]) == ("succeeded", "editor", {"floor": "6"})
    assert (run["bytes_read"], run["bytes_unmerged"]) == (len(SALES), 2 * len(SALES))
    assert [(each["name"], each["rows"]) for each in run["outputs"]] == [("shops", 2), ("days", 2)]
    assert api("get", f"{path}/counters").json()["by_shop"]["user"] == {"sold": 37}
    assert api("get", f"{path}/document").json()["jobs"] == workflow.document()["jobs"]
    page = api("get", f"{path}/outputs/shops", sort="total", limit=1).json()
    assert (page["count"], page["rows"]) == (2, [["south", "7"]])
    assert "Did you mean total?" in api("get", f"{path}/outputs/shops", sort="totl").text
    assert api("get", f"{path}/outputs/nothing").status_code == 404
    assert api("get", "", status="succeeded", workflow=workflow.pk).json()["count"] == 1
    assert api("get", "", status="failed").json()["count"] == 0


@pytest.mark.parametrize(
    ("text", "params", "message"),
    [
        (TOTALS, {"flor": 1}, "Did you mean floor?"),
        (TOTALS, {"floor": "1 or true"}, "Give a whole number"),
        (TOTALS.replace("sum(amount)", "sum(amont)"), {}, "job by_shop, step 3"),
        (TOTALS.replace("dataset: sales", "path: /etc/passwd"), {}, "a dataset, not a path"),
        ("name: Empty", {}, "no jobs"),
    ],
)
def test_an_invalid_run_is_refused_before_it_is_queued(api, editor, sales, text, params, message):
    response = api("post", "", workflow=save(editor, text).pk, params=params)
    assert response.status_code == 422
    assert message in response.json()["detail"]
    assert not Run.objects.exists()


def test_resume_reruns_only_what_failed_or_changed(api, editor, sales):
    workflow = save(editor, BROKEN)
    failed = finish(submit(editor, workflow))
    assert failed.error.startswith("job broken, step 2 (derive)")
    assert [job.status for job in failed.jobs.all()][2:] == ["failed", "dependency_failed"]
    assert [output.name for output in failed.outputs.all()] == ["shops", "days"]

    mended = BROKEN.replace("shop::int", "length(shop)").replace("output: days", "output: dates")
    save(editor, mended, workflow)
    dropped = api("post", f"/{failed.pk}/resume").json()["id"]
    api("post", f"/{dropped}/cancel")
    resumed = finish(Run.objects.get(pk=api("post", f"/{dropped}/resume").json()["id"]))
    assert resumed.status == "succeeded"
    assert [job.name for job in resumed.jobs.all() if job.report["reused"]] == ["by_shop"]
    assert rows(resumed, "shops") == SHOPS


def test_runs_share_a_cache_until_it_is_cleared_or_their_dataset_is_deleted(
    api, editor, admin, staff_editor, client_for, workflow, django_capture_on_commit_callbacks
):
    def amounts(run):
        shown = api("get", f"/{finish(run).pk}").json()
        assert rows(run, "shops") == SHOPS
        return shown["bytes_read"], shown["bytes_reused"]

    first = submit(editor, workflow)
    assert amounts(first) == (len(SALES), 0)
    assert amounts(submit(editor, save(editor, TOTALS))) == (0, len(SALES))
    again = Run.objects.get(pk=api("post", f"/{first.pk}/rerun").json()["id"])
    assert amounts(again) == (len(SALES), 0)
    assert client_for(staff_editor).post("/admin/disk/").status_code == 403
    assert client_for(admin).post("/admin/disk/").status_code == 302
    assert amounts(submit(editor, workflow)) == (len(SALES), 0)
    assert cache.shared().size()
    with django_capture_on_commit_callbacks(execute=True):
        Dataset.objects.get().delete()
    assert not cache.shared().size()


def test_a_run_is_cancelled_once_and_deleted_only_when_ended(api, editor, workflow):
    path = f"/{submit(editor, workflow).pk}"
    assert api("delete", path).status_code == 409
    assert api("post", f"{path}/cancel").json()["status"] == "cancelled"
    assert api("post", f"{path}/cancel").status_code == 409
    assert api("delete", path).status_code == 204
    assert api("get", path).status_code == 404


def test_a_deleted_workflow_runs_again_from_its_frozen_copy(api, editor, workflow):
    run = submit(editor, workflow)
    workflow.delete()
    again = api("post", f"/{run.pk}/rerun").json()
    assert (again["name"], again["workflow"]) == ("Sales", None)
    assert Run.objects.get(pk=again["id"]).document == run.document


def test_a_viewer_only_looks(client_for, viewer, editor, workflow):
    client, path = client_for(viewer), f"/api/v1/runs/{submit(editor, workflow).pk}"
    assert client.get(path).status_code == 200
    assert client.delete(path).status_code == 403
    for action in ("cancel", "resume", "rerun"):
        assert client.post(f"{path}/{action}").status_code == 403
