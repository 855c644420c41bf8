"""Traces, a workflow's history and comparisons, as the server gives them."""

import threading
from datetime import timedelta

from django.utils import timezone

from engine.results.folder import RECORD
from mrweb.runs.execution import tracing
from mrweb.runs.models import Run, Trace
from mrweb.runs.submission import submit
from tests.mrweb.runs.helpers import TOTALS, finish, held_workflow, save


def traced(client, run, **question):
    url = client.post(f"/runs/{run.pk}/trace/", question).url
    tracing.answer(Trace.objects.get(status="queued"), threading.Event())
    return url, client.get(url).text


def test_a_viewer_traces_a_row_downloads_its_lines_and_follows_one(
    client_for, viewer, coder, workflow
):
    client, run = client_for(viewer), finish(submit(coder, workflow, {"floor": 6}))
    number = [day for day, _ in run.outputs.get(name="days").open().page(0, 9)].index("2026-01-01")
    url, page = traced(client, run, output="days", row=number + 1)
    assert "2 input lines" in page
    lines = b"".join(client.get(f"{url}lines/").streaming_content).decode().splitlines()
    assert lines[1:] == [
        'sales,sales.csv,2,"2026-01-01,north,5"',
        'sales,sales.csv,3,"2026-01-01,south,7"',
    ]
    _, page = traced(client, run, file="sales/sales.csv", line=2)
    assert "Job by_shop, step 1 (filter)" in page and ">days</a>" in page

    (run.out / RECORD).unlink()
    assert "mrweb 0.1.0 made it" in traced(client, run, output="days", row=1)[1]
    Trace.objects.update(created_at=timezone.now() - timedelta(days=2))
    tracing.expire()
    assert (client.get(url).status_code, list(run.folder.glob("traces/*"))) == (404, [])


def test_code_is_traced_only_by_an_editor(client_for, viewer, editor, coder, sales, tmp_path):
    run = submit(coder, save(coder, held_workflow(tmp_path)))
    Run.objects.update(status="succeeded")
    url, question = f"/runs/{run.pk}/trace/", {"output": "names", "row": 1}
    assert client_for(viewer).post(url, question).status_code == 403
    assert client_for(editor).post(url, {"output": "names"}).url == run.get_absolute_url()
    _, page = (client_for(editor).post(url, question).url for _ in range(2))
    assert [trace.status for trace in Trace.objects.order_by("pk")] == ["cancelled", "queued"]
    assert client_for(viewer).post(f"{page}cancel/").status_code == 403
    assert "was cancelled" in client_for(editor).post(f"{page}cancel/", follow=True).text


def test_two_runs_are_charted_and_compared(client_for, viewer, coder, workflow):
    before = finish(submit(coder, workflow))
    save(coder, TOTALS.replace("output: days", "output: daily"), workflow)
    after = finish(submit(coder, workflow, {"floor": 8}))
    client = client_for(viewer)
    charts = client.get(f"/runs/history/{workflow.pk}/").context["trends"]
    figures = {t.title: [p.text for p in t.points] for own in charts.values() for t in own}
    assert (figures["shops"], figures["days"], figures["by_shop: sold"]) == (
        ["2", "1"],
        ["2"],
        ["42", "30"],
    )

    page = client.get("/runs/compare/", {"before": before.pk, "after": after.pk})
    found = page.context["found"]
    assert (found.keys, found.added.rows, found.removed.rows) == (["shop"], [], [("south", "7")])
    assert "<del>35</del> <ins>30</ins>" in page.text
    assert page.context["params"] == [("floor", 0, 8)]
    assert [line.split()[-1] for kind, line in page.context["lines"] if kind] == ["days", "daily"]
    assert client.get("/runs/compare/", {"before": "x"}).status_code == 404
