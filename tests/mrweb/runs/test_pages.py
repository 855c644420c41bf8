"""The main paths in a real browser, against a real worker."""

import re

import pytest
from playwright.sync_api import expect

from tests.mrweb.runs.helpers import SALES, TOTALS, held_workflow
from tests.mrweb.servers import wait_for

pytestmark = pytest.mark.operation

HOSTILE = "<img src=x onerror=alert(1)>"
PEOPLE = f"id,name\n9007199254740993,{HOSTILE}\n1,one,more\n" + "".join(
    f"{n},person {n}\n" for n in range(2, 25)
)
FAILING = """
name: People
inputs: {people: {dataset: people}, sales: {dataset: sales}}
jobs:
  everyone:
    from: people
    bad_records: 1
    steps: [{counter: {name: ids, add: id, where: id > 100}}, {output: listed}]
  halved:
    from: sales
    loop:
      max_rounds: 9
      until: large = 0
      next: halve
      jobs:
        halve:
          from: previous
          steps: [{derive: {amount: amount // 2}}, {counter: {name: large, where: amount > 1}}]
  broken:
    from: sales
    steps: [{select: [shop]}, {derive: {n: "shop::int"}}, {output: numbers}]
  dependant: {from: broken, keep: true}
"""


@pytest.fixture(scope="module")
def api(server):
    server.upload("shop sales", {"sales.csv": SALES})
    server.upload("people", {"people.csv": PEOPLE})
    return server.api()


def save(api, text, workflow=None):
    body = {"text": text.replace("dataset: sales", "dataset: shop sales")}
    if workflow:
        return api.put(f"/api/v1/workflows/{workflow}", json=body).json()["id"]
    return api.post("/api/v1/workflows", json=body).json()["id"]


def start(api, page, workflow, **options):
    response = api.post("/api/v1/runs", json={"workflow": workflow, **options})
    assert response.ok, response.text
    page.goto(response.json()["url"])


def expect_status(page, status):
    expect(page.locator("#run-status")).to_have_text(status)


def output(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_watch_cancel_resume_and_download(api, page, tmp_path, check_accessibility):
    start(api, page, save(api, held_workflow(tmp_path)))
    expect(page.get_by_text("One scan serves 2 jobs")).to_be_visible()
    expect(page.locator("[data-job=held]")).to_contain_text("Running")
    expect(page.locator("[data-job=by_shop]")).to_contain_text("Succeeded")
    expect(output(page, "Job by_shop")).to_contain_text("sold42")
    expect(output(page, "Overview")).to_contain_text("Codeconfined")
    check_accessibility(page)

    page.get_by_role("button", name="Cancel run").click()
    expect_status(page, "Cancelled")
    (tmp_path / "released").touch()
    page.get_by_role("button", name="Resume").click()
    expect_status(page, "Succeeded")
    expect(page.locator("[data-job=by_shop]")).to_contain_text("Reused")

    days = output(page, "days")
    days.get_by_role("button", name="day date").click()
    expect(days.get_by_role("cell")).to_have_text(["2026-01-01", "12", "2026-01-02", "30"])
    expect(days.get_by_role("img", name="total by day")).to_be_visible()
    check_accessibility(page)
    days.get_by_text("Download").click()
    offered = days.locator(".download-menu a")
    assert offered.first.get_attribute("href").endswith("format=spreadsheet_csv")
    assert offered.filter(has_text="Exact CSV").get_attribute("href").endswith("format=csv")
    with page.expect_download() as download:
        days.get_by_role("link", name="TSV").first.click()
    assert download.value.url.endswith("format=spreadsheet_tsv")
    assert download.value.suggested_filename == "days.tsv"
    assert "2026-01-02\t30\n" in download.value.path().read_text()

    page.get_by_role("tab", name="Log").click()
    expect(output(page, "Log")).to_contain_text("waiting to be released")
    page.get_by_role("tab", name="Timeline").click()
    expect(page.locator(".task").first).to_be_visible()
    page.get_by_role("tab", name="Results").click()
    days.get_by_role("button", name="Use as dataset").click()
    days.get_by_role("button", name="Make dataset").click()
    expect(page.get_by_role("heading", name="days")).to_be_visible()
    expect(page).to_have_url(re.compile("/datasets/"))


def test_understand_a_failure_and_browse_what_succeeded(api, page, page_as, check_accessibility):
    start(api, page, save(api, FAILING))
    cause = output(page, "Why it failed")
    expect(cause).to_contain_text("job broken, step 2 (derive)")
    expect(cause).to_contain_text("a failed job: dependant")
    link = cause.get_by_role("link", name="Open the step")
    expect(link).to_have_attribute("href", re.compile(r"\?job=broken&step=2&run=\d+$"))

    listed = output(page, "listed")
    cells = listed.get_by_role("cell")
    expect(cells.nth(0)).to_have_text("9007199254740993")
    expect(cells.nth(1)).to_have_text(HOSTILE)
    expect(listed).to_contain_text("ids9,007,199,254,740,993")
    listed.get_by_role("button", name="Last page").click()
    expect(listed).to_contain_text("21–24 of 24")
    expect(cells.last).to_have_text("person 24")
    listed.get_by_role("button", name="id bigint").click()
    expect(cells.first).to_have_text("2")
    expect(output(page, "everyone_rejects")).to_contain_text("1,one,more")
    check_accessibility(page)

    page.get_by_role("tab", name="Rounds").click()
    expect(page.get_by_role("img", name="large by round")).to_contain_text("round 4: 0")

    viewer = page_as("viewer", color_scheme="dark")
    viewer.goto(page.url.partition("#")[0])
    expect(output(viewer, "listed").get_by_role("cell").first).to_be_visible()
    expect(viewer.get_by_role("button", name=re.compile("Resume|again|dataset"))).to_have_count(0)
    check_accessibility(viewer)


def test_trace_a_row_through_code_on_a_worker(api, page, tmp_path, check_accessibility):
    (tmp_path / "released").touch()
    start(api, page, save(api, held_workflow(tmp_path).replace("name: Sales", "name: Traced")))
    expect_status(page, "Succeeded")
    (tmp_path / "released").unlink()
    output(page, "names").get_by_role("row", name="north").get_by_role("button").click()
    expect(page.get_by_text("Reading the inputs again")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("The trace was cancelled.")
    (tmp_path / "released").touch()
    page.get_by_role("button", name="Try again").click()
    expect(output(page, "Lines").locator(".mono")).to_have_text(SALES.splitlines()[1::2])
    check_accessibility(page)


def test_the_timeline_marks_a_stage_that_one_task_holds_up(api, server, page):
    start(api, page, save(api, TOTALS), fresh=True)
    expect_status(page, "Succeeded")
    run = re.search(r"/runs/(\d+)", page.url)[1]
    # The first stage's slow task is the worker's first, and so may be its start.
    server.shell(
        f"from mrweb.runs.models import Run; tasks = Run.objects.get(pk={run}).tasks\n"
        "task = tasks.first(); tasks.all().delete()\n"
        "for task.stage, took in [(1, 2), (1, 0.1), (1, 0.1), (2, 0.1), (2, 0.1), (2, 1)]:\n"
        "    task.pk, task.started, task.ended = None, task.ended, task.ended + took\n"
        "    task.save()"
    )
    page.reload()
    page.get_by_role("tab", name="Timeline").click()
    expect(output(page, "Timeline of tasks").locator(".badge")).to_have_text(["Skew: 10×"])


def test_schedule_a_workflow_and_find_its_run_in_the_history(
    api, server, page, check_accessibility
):
    workflow = save(api, TOTALS.replace("name: Sales", "name: Nightly"))
    page.goto(f"/runs/schedules/?workflow={workflow}")
    page.get_by_role("button", name="New schedule").click()
    page.get_by_label("Cron line").fill("0 3 1 1 *")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    page.get_by_label("floor").fill("{date:%d}")
    expect(output(page, "Next slots")).to_contain_text(
        re.compile(r"1 Jan \d+, 03:00 JST\s+floor=01")
    )
    expect(output(page, "Next slots")).to_contain_text("At 03:00 on January 1")
    check_accessibility(page)
    page.get_by_role("button", name="Save schedule").click()

    server.shell(
        "from mrweb.runs.models import Schedule; from django.utils.timezone import now\n"
        f"Schedule.objects.filter(workflow={workflow}).update(next_slot=now())"
    )
    page.get_by_role("row", name="Nightly").get_by_role("link", name="Runs").click()
    run = page.get_by_role("link", name=re.compile("Nightly #"))
    wait_for(lambda: page.reload() and run.count())
    check_accessibility(page)
    run.click()
    expect_status(page, "Succeeded")
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_text("by admin")).to_be_visible()
    expect_status(page, "Succeeded")


def test_take_a_suggestion_to_combine(api, server, page, check_accessibility):
    server.upload("twice read", {"sales.csv": SALES})
    for name in ("North", "South"):
        save(api, TOTALS.replace("Sales", name).replace("dataset: sales", "dataset: twice read"))
    page.goto("/datasets/?q=twice")
    page.get_by_role("link", name="twice read").click()
    page.get_by_role("link", name="Combine them").click()
    check_accessibility(page)
    expect(page.get_by_role("checkbox", name="North")).to_be_visible()
    suggestion = page.locator(".suggestion", has_text="twice read")
    expect(suggestion).to_contain_text(f"Saves {len(SALES)} bytes")
    suggestion.get_by_role("button").click()
    page.wait_for_url(re.compile(r"/workflows/\d+"))

    start(api, page, int(re.search(r"/workflows/(\d+)", page.url)[1]))
    expect(page.get_by_text("One scan serves 4 jobs")).to_be_visible()
    expect(output(page, "south_shops")).to_contain_text("north35")
