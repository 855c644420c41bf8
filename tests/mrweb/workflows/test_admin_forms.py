"""Forms that are open while things change: in the admin, and a schedule's."""

import json

import pytest
from playwright.sync_api import expect

from engine.workflow.text import parse
from mrweb.runs.models import Output, Run, Schedule
from mrweb.workflows.models import Job, Step, Workflow
from mrweb.workflows.saving import save_document
from tests.mrweb.accounts.test_code_permission import Form
from tests.mrweb.workflows.driving import SHOPS

STALE = "changed elsewhere since you opened it"
LOOPING = """
layout: {positions: {a: [1, 2]}}
jobs:
  a: {from: x, steps: [{output: {name: o}}]}
  b:
    from: [A.o, x]
    after: a
    loop:
      next: i
      jobs:
        i: {from: previous, steps: [{join: {with: a}}, {output: inner}]}
        j: {from: i}
  c: {from: b.inner}
"""


@pytest.fixture
def open_form(client_for, staff_editor):
    """Opens a page, and returns a function that sends its form with some fields changed."""
    client = client_for(staff_editor)

    def open_page(row, url=None):
        url = url or f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"
        values = Form(client.get(url).text).values
        return lambda changes: client.post(url, values | changes)

    return open_page


@pytest.fixture
def shops(editor):
    return save_document(editor, parse(SHOPS))


def stored():
    return Workflow.objects.get().document()


@pytest.mark.parametrize(
    ("row", "field", "old", "new"),
    [
        (Workflow, "description", "{dataset: sales}", "{dataset: other}"),
        (Workflow, "description", "amount > 2", "amount > 3"),
        (Workflow, "description", "later:", "renamed:"),
        (Job, "settings", "amount > 2", "amount > 3"),
        (Job, "settings", "  large:\n", "  large:\n    merge: false\n"),
        (Job, "settings", "  large:\n", "  renamed:\n"),
        (Step, "settings", "amount > 2", "amount > 3"),
    ],
)
def test_a_stale_form_is_refused_and_shows_what_was_typed(open_form, shops, row, field, old, new):
    send = open_form(row.objects.first())
    latest = parse(SHOPS.replace(old, new))
    save_document(shops.created_by, latest, shops)
    page = send({field: '{"typed by me": 1}'}).text
    assert "elsewhere since you opened it" in page
    assert "typed by me" in page
    assert stored() == latest


def test_a_jobs_form_outlasts_a_change_to_another_job(open_form, shops):
    send = open_form(Job.objects.get(name="large"))
    latest = SHOPS.replace("joined", "matched")
    save_document(shops.created_by, parse(latest), shops)
    send({"steps-0-settings": '"amount > 3"'})
    assert stored() == parse(latest.replace("amount > 2", "amount > 3"))


@pytest.mark.parametrize("in_admin", [True, False])
def test_a_stale_schedule_is_refused(open_form, shops, in_admin):
    schedule = Schedule.objects.create(workflow=shops, cron="0 6 * * *")
    send = open_form(schedule, None if in_admin else schedule.get_absolute_url())
    assert send({"cron": "0 7 * * *"}).status_code == 302
    assert STALE in send({"time_zone": "Europe/Oslo"}).text
    assert Schedule.objects.values_list("cron", "time_zone").get() == ("0 7 * * *", "UTC")


def test_a_step_from_its_own_form_goes_last(open_form, shops):
    job = Job.objects.get(name="large")
    open_form(None, "/admin/workflows/step/add/")({"job": job.pk, "kind": "distinct"})
    assert stored()["jobs"]["large"]["steps"][3:] == [{"distinct": {}}]


@pytest.mark.designer
def test_steps_added_at_the_bottom_run_last(designer):
    page = designer.open(SHOPS).page
    page.goto(f"/admin/workflows/job/?q=large&workflow__id__exact={designer.id}")
    page.get_by_role("link", name="large", exact=True).click()
    for row, name in ((3, "first"), (4, "second")):
        page.get_by_text("Add another Step").click()
        page.locator(f"[name=steps-{row}-kind]").fill("output")
        page.locator(f"[name=steps-{row}-settings]").fill(json.dumps(name))
    designer.button("Save").click()
    expect(page.locator(".success")).to_be_visible()
    steps = designer.revisions()[0]["jobs"]["large"]["steps"]
    assert steps[2:] == [{"output": "kept"}, {"output": "first"}, {"output": "second"}]


@pytest.mark.parametrize(
    ("job", "changes", "replacements"),
    [
        ("a", {"name": "z"}, {"{a:": "{z:", " a:": " z:", "A.o": "z.o", ": a": ": z"}),
        ("i", {"name": "z"}, {" i:": " z:", ": i\n": ": z\n", "from: i}": "from: z}"}),
        ("a", {"steps-0-settings": '{"name": "p"}'}, {"name: o": "name: p", "A.o": "A.p"}),
        ("i", {"steps-1-settings": '"p"'}, {"inner": "p"}),
    ],
)
def test_a_rename_is_followed_by_what_refers_to_it(open_form, editor, job, changes, replacements):
    workflow, expected = save_document(editor, parse(LOOPING)), LOOPING
    open_form(Job.objects.get(name=job))(changes)
    for old, new in replacements.items():
        expected = expected.replace(old, new)
    assert stored() == parse(expected) == workflow.revisions.first().document()


def test_two_jobs_swap_their_names(open_form, shops):
    open_form(shops)({"jobs-0-name": "later", "jobs-1-name": "large"})
    swapped = SHOPS.replace("large", "\0").replace("later", "large").replace("\0", "later")
    assert stored() == parse(swapped)


@pytest.mark.parametrize(
    ("row", "changes", "complaint"),
    [
        (Workflow, {"jobs-0-name": "later"}, "the same name"),
        (
            Workflow,
            {"jobs-TOTAL_FORMS": 3, "jobs-2-name": "LATER", "jobs-2-settings": "{}"},
            "same name",
        ),
        (Job, {"name": "later"}, "the same name"),
        (Job, {"steps-0-settings": json.dumps("x" * 2_000_000)}, "the limit of 2,000,000"),
        (Job, {"steps-0-kind": "python"}, "permission to write code"),
    ],
)
def test_a_refused_form_keeps_its_other_edits(open_form, shops, row, changes, complaint):
    page = open_form(row.objects.first())(changes | {"settings": '{"typed by me": 1}'}).text
    assert complaint in page
    assert json.loads(Form(page).values["settings"]) == {"typed by me": 1}
    assert stored() == parse(SHOPS)


def test_the_job_picker_names_each_jobs_workflow(client_for, admin, shops):
    query = {"app_label": "workflows", "model_name": "step", "field_name": "job", "term": "large"}
    [found] = client_for(admin).get("/admin/autocomplete/", query).json()["results"]
    assert found["text"] == f"large in Shops (#{shops.pk})"


def test_an_output_is_deleted_only_with_its_run(client_for, admin):
    client, run = client_for(admin), Run.objects.create(status="succeeded")
    output = run.outputs.create(name="o", rows=1, bytes=1)
    assert (
        client.post(f"/admin/runs/output/{output.pk}/delete/", {"post": "yes"}).status_code == 403
    )
    chosen = {"action": "delete_selected", "_selected_action": output.pk, "post": "yes"}
    client.post("/admin/runs/output/", chosen)
    assert Output.objects.count() == 1
    client.post(f"/admin/runs/run/{run.pk}/delete/", {"post": "yes"})
    assert (Run.objects.count(), Output.objects.count()) == (0, 0)
