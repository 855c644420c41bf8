"""Without the permission, no route stores or runs new code. With it, the same request does."""

import copy
import json
from html.parser import HTMLParser

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile

from engine import edit
from engine.steps.registry import KINDS
from mrweb.accounts import gate
from mrweb.datasets.models import Dataset
from mrweb.runs.submission import submit
from mrweb.workflows.examples import gallery
from mrweb.workflows.models import Revision, Step, Workflow
from mrweb.workflows.saving import save_document

pytestmark = pytest.mark.operation

SAVED = {"code": "def mapper(row, ctx):\n    yield row\n", "config": {"a": 1, "b": 2}}


def document(*steps):
    return {
        "format": 1,
        "name": "Copy",
        "inputs": {"data": {"dataset": "data"}},
        "jobs": {"copy": {"from": "data", "steps": [*steps, {"output": "copied"}]}},
    }


class Form(HTMLParser):
    """The values that a browser would send from a page."""

    def __init__(self, html):
        super().__init__()
        self.values, self._textarea, self._select = {}, None, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        unsent = ("checkbox", "submit") if "checked" in given else ("checkbox", "submit", "radio")
        if tag == "input" and given.get("type") not in unsent and "name" in given:
            self.values[given["name"]] = given.get("value", "")
        elif tag == "option" and "selected" in given:
            self.values[self._select] = given["value"]
        self._textarea = given["name"] if tag == "textarea" else None
        self._select = given["name"] if tag == "select" else self._select

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea], self._textarea = data.strip(), None


class Attempts:
    """Each public method tries to bring in `self.new`, code that leaves a mark when it loads."""

    def __init__(self, client, workflow, mark):
        self._client, self._workflow, self._mark = client, workflow, mark
        self._job = workflow.jobs.get()
        self.new = {"code": f"open({str(mark)!r}, 'w').close()\n{SAVED['code']}"}
        self._document = document({"python": self.new})

    def _api(self, method, path, **body):
        send = getattr(self._client, method)
        send(f"/api/v1/{path}", body, content_type="application/json")

    def _admin(self, path, changes):
        url = f"/admin/workflows/{path}/"
        page = self._client.get(url)
        assert page.status_code == 200
        self._client.post(url, Form(page.text).values | changes)

    def create_from_a_document(self):
        self._api("post", "workflows", document=self._document)

    def create_from_text(self):
        self._api("post", "workflows", text=json.dumps(self._document))

    def replace(self):
        self._api("put", f"workflows/{self._workflow.pk}", document=self._document)

    def replace_inside_a_loop(self):
        loop = {"max_rounds": 1, "next": "copy", "jobs": self._document["jobs"]}
        looped = self._document | {"jobs": {"steps": {"from": "data", "loop": loop}}}
        self._api("put", f"workflows/{self._workflow.pk}", document=looped)

    def import_a_file(self):
        file = SimpleUploadedFile("workflow.yaml", json.dumps(self._document).encode())
        self._client.post("/workflows/import/", {"file": file})

    def restore_a_revision(self):
        self._workflow.revisions.update(text=json.dumps(self._document))
        version = self._workflow.revisions.get().version
        self._api("post", f"workflows/{self._workflow.pk}/revisions/{version}/restore")

    def preview(self):
        body = {"document": self._document, "job": "copy", "step": 0, "run_code": True}
        self._api("post", f"designer/{self._workflow.pk}/preview", **body)

    def trial(self):
        body = {"document": self._document, "job": "copy", "step": 0}
        self._api("post", f"designer/{self._workflow.pk}/trial", **body)

    def admin_step_of_a_job(self):
        self._admin(f"job/{self._job.pk}/change", {"steps-0-settings": json.dumps(self.new)})

    def admin_step_of_no_kind(self):
        changes = {"steps-1-kind": "", "steps-1-settings": json.dumps({"python": self.new})}
        self._admin(f"job/{self._job.pk}/change", changes)

    def admin_new_step(self):
        step = {"job": self._job.pk, "kind": "python", "settings": json.dumps(self.new)}
        self._admin("step/add", step)

    def admin_changed_step(self):
        step = self._job.steps.first()
        self._admin(f"step/{step.pk}/change", {"settings": json.dumps(self.new)})

    def _worked(self):
        stored = (edit.code_steps(workflow.document()) for workflow in Workflow.objects.all())
        return self._mark.exists() or any(("python", self.new) in steps for steps in stored)


@pytest.fixture
def saved(coder, make_dataset, settings):
    settings.SANDBOX = False  # or code that got past the gate could leave no mark
    make_dataset("data", {"a.csv": "n\n1\n"})
    return save_document(coder, document({"python": SAVED}))


@pytest.mark.parametrize("route", [name for name in vars(Attempts) if not name.startswith("_")])
def test_new_code_needs_the_permission(route, saved, staff_editor, client_for, tmp_path):
    attempts = Attempts(client_for(staff_editor), saved, tmp_path / "ran")
    getattr(attempts, route)()
    assert not attempts._worked()
    assert Workflow.objects.get().document() == document({"python": SAVED})

    staff_editor.role = gate.Role.CODER
    staff_editor.save()
    getattr(attempts, route)()
    assert attempts._worked()


def test_code_in_a_rows_other_settings_is_not_stored(saved, staff_editor, client_for, tmp_path):
    attempts = Attempts(client_for(staff_editor), saved, tmp_path / "ran")
    jobs = attempts._document["jobs"]
    attempts._admin(f"workflow/{saved.pk}/change", {"settings": json.dumps({"jobs": jobs})})
    attempts._admin(f"job/{attempts._job.pk}/change", {"settings": json.dumps(jobs["copy"])})
    assert not attempts._worked()


def test_checks_and_plain_previews_never_load_code(saved, coder, client_for, tmp_path):
    attempts = Attempts(client_for(coder), saved, tmp_path / "ran")
    attempts._api("post", "designer/describe", document=attempts._document)
    body = {"document": attempts._document, "job": "copy", "step": 1}
    attempts._api("post", f"designer/{saved.pk}/preview", **body)
    assert not attempts._worked()


def test_the_admin_cannot_write_a_revision_or_a_frozen_copy(saved, admin, client_for):
    run, revision, client = submit(admin, saved), saved.revisions.get(), client_for(admin)
    before = run.document, revision.text
    client.post(f"/admin/runs/run/{run.pk}/change/", {"document": "{}"})
    client.post(f"/admin/workflows/revision/{revision.pk}/change/", {"text": "{}"})
    run.refresh_from_db()
    assert (run.document, Revision.objects.get().text) == before
    assert client.get("/admin/runs/run/add/").status_code == 403
    assert client.get("/admin/workflows/revision/add/").status_code == 403


def test_an_example_with_code_is_refused_whole(editor, client_for, monkeypatch):
    example = copy.deepcopy(gallery()["telecom"])
    example.document["jobs"]["hlog"]["steps"].append({"python": SAVED})
    monkeypatch.setitem(gallery(), "coded", example)
    assert client_for(editor).post("/workflows/examples/coded/").status_code == 403
    assert (Workflow.objects.count(), Dataset.objects.count()) == (0, 0)


def test_any_editor_runs_saved_code_and_changes_what_is_around_it(saved, editor, client_for):
    client, url = client_for(editor), f"/api/v1/workflows/{saved.pk}"
    reordered = dict(reversed(SAVED.items()))
    changed = document({"filter": "n > 0"}, {"python": reordered}, {"python": SAVED})
    assert client.put(url, {"document": changed}, "application/json").status_code == 200
    assert Step.objects.count() == 4
    assert (
        client.post("/api/v1/runs", {"workflow": saved.pk}, "application/json").status_code == 201
    )


@pytest.mark.parametrize("kind", ["python", "reduce", "streaming"])
def test_every_setting_of_every_kind_of_code_is_guarded(kind, editor):
    assert {k for k, step in KINDS.items() if step.is_code} == {"python", "reduce", "streaming"}
    settings = dict.fromkeys(KINDS[kind].model_fields, "saved")
    before = document({kind: settings})
    gate.check_code(editor, before, before)
    for key in settings:
        with pytest.raises(PermissionDenied):
            gate.check_code(editor, before, document({kind: settings | {key: "changed"}}))
