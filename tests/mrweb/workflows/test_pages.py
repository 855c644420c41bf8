"""The list, the gallery, importing, and the admin."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mrweb.datasets.models import Dataset
from mrweb.workflows import examples, inspecting
from mrweb.workflows.models import Job, Step, Workflow
from mrweb.workflows.saving import save_document

ADMIN = "/admin/workflows"
ONE_JOB = {"name": "Mine", "jobs": {"a": {"from": "x", "steps": [{"filter": "true"}]}}}


def test_every_example_opens_without_a_problem_and_reuses_its_dataset(client_for, coder):
    client = client_for(coder)
    gallery = client.get("/workflows/new/").text
    for name, example in examples.gallery().items():
        assert f"/workflows/examples/{name}/" in gallery
        client.post(f"/workflows/examples/{name}/")
        workflow = Workflow.objects.get(name=example.document["name"])
        assert inspecting.describe(workflow.document())["problems"] == []
    datasets = Dataset.objects.count()
    examples.seed(coder)
    assert Dataset.objects.count() == datasets


def test_starting_from_a_dataset_makes_a_valid_input_name(client_for, editor, make_dataset):
    make_dataset("2024 sales.v2", {"a.csv": "n\n1\n"})
    client_for(editor).post("/workflows/new/", {"dataset": "2024 sales.v2"})
    assert Workflow.objects.get().document()["inputs"] == {"sales_v2": {"dataset": "2024 sales.v2"}}


def test_the_list_searches_duplicates_and_deletes(client_for, editor, coder):
    client = client_for(editor)
    assert "No workflows yet" in client.get("/workflows/").text
    document = {"name": "<i>Code", "jobs": {"a": {"steps": [{"python": {"code": "pass"}}]}}}
    workflow = save_document(coder, document)
    assert "&lt;i&gt;Code" in client.get("/workflows/?q=code").text
    assert "No workflow matches" in client.get("/workflows/?q=other").text
    client.post(f"/workflows/{workflow.pk}/duplicate/")
    client.post(f"/workflows/{workflow.pk}/delete/")
    assert Workflow.objects.get().document() == document | {"name": "Copy of <i>Code"}


@pytest.mark.parametrize(
    ("content", "shown", "made"),
    [
        (b"\xef\xbb\xbfname: From a file", "From a file", 1),
        (b"jobs: [", "line 1", 0),
        (b"name: \xff", "not UTF-8", 0),
        (b"jobs: {a: {steps: [{reduce: {code: x}}]}}", "permission to write code", 0),
    ],
)
def test_importing_a_file(client_for, editor, content, shown, made):
    upload = {"file": SimpleUploadedFile("w.yaml", content)}
    assert shown in client_for(editor).post("/workflows/import/", upload, follow=True).text
    assert Workflow.objects.count() == made


def inline(prefix, *rows, initial=0):
    fields = {f"{prefix}-{n}-{k}": v for n, row in enumerate(rows) for k, v in row.items()}
    return {f"{prefix}-TOTAL_FORMS": len(rows), f"{prefix}-INITIAL_FORMS": initial, **fields}


def job_form(kind, settings):
    return {
        "name": "a",
        "position": 0,
        "settings": "{}",
        **inline("steps", {"position": 1, "kind": kind, "settings": settings}),
        **inline("dependencies", {"position": 1, "kind": "after", "source": "b"}),
    }


def test_the_admin_builds_a_workflow_with_inline_rows(client_for, staff_editor):
    client = client_for(staff_editor)
    job = {"name": "a", "position": 0, "settings": "{}"}
    form = {"name": "Mine", "settings": '{"format": 1}', **inline("jobs", job)}
    client.post(f"{ADMIN}/workflow/add/", form)
    client.post(f"{ADMIN}/job/{Job.objects.get().pk}/change/", job_form("output", '"o"'))
    workflow = Workflow.objects.get()
    jobs = {"a": {"after": ["b"], "steps": [{"output": "o"}]}}
    assert workflow.document() == {"format": 1, "name": "Mine", "jobs": jobs}
    assert workflow.revisions.get(version=2).document() == workflow.document()

    client.post(f"{ADMIN}/step/{Step.objects.get().pk}/delete/", {"post": "yes"})
    assert workflow.revisions.get(version=3).document()["jobs"] == {"a": {"after": ["b"]}}
    for model, search in (("workflow", "mine"), ("job", "a"), ("dependency", "b")):
        assert client.get(f"{ADMIN}/{model}/?q={search}").context["cl"].result_count == 1
        assert client.get(f"{ADMIN}/{model}/?q=zzz").context["cl"].result_count == 0


def test_the_admin_lets_no_code_past_the_gate(client_for, staff_editor):
    client, workflow = client_for(staff_editor), save_document(staff_editor, ONE_JOB)
    job, step = Job.objects.get(), Step.objects.get()
    hidden = '{"loop": {"jobs": {"i": {"steps": [{"python": {"code": "x"}}]}}}}'
    attempts = {
        f"job/{job.pk}/change": job_form("python", '{"code": "x"}'),
        f"step/{step.pk}/change": {"position": 0, "kind": "python", "settings": '{"code": "x"}'},
        "step/add": {"job": job.pk, "position": 0, "settings": '{"reduce": {"code": "x"}}'},
        f"workflow/{workflow.pk}/change": {
            "settings": "{}",
            **inline("jobs", {"name": "b", "position": 1, "settings": hidden}),
        },
    }
    for path, form in attempts.items():
        assert client.post(f"{ADMIN}/{path}/", form).status_code == 403, path
    workflow.refresh_from_db()
    assert (workflow.version, workflow.document()) == (1, ONE_JOB)
