"""The library of chains and code, and the permission to write code over it."""

import json

import pytest
from django.core.exceptions import PermissionDenied

from engine.workflow.text import parse
from mrweb.runs.submission import submit
from mrweb.workflows import inspecting, syncing
from mrweb.workflows.library_changes import save_files
from mrweb.workflows.models import LibraryFile
from mrweb.workflows.saving import save_document

CHAINS = """\
chains:
  doubled: {steps: [derive: {m: n * 2}]}
  shell: {params: {command: cat}, steps: [streaming: {mapper: $command}]}
  quiet: {steps: [use: shell]}
  tagged: {steps: [python: {file: tag.py}]}
"""
CODE = "def mapper(row, ctx):\n    yield row\n"


def using(*steps):
    job = {"from": "t", "steps": [*steps, {"output": "o"}]}
    inputs = {"t": {"rows": [{"n": 1, "line": "a"}]}}
    return {"name": "User", "include": ["lib/a.yaml"], "inputs": inputs, "jobs": {"j": job}}


@pytest.fixture
def file(coder):
    texts = {"lib/a.yaml": CHAINS, "lib/tag.py": CODE}
    return save_files(coder, texts, dict.fromkeys(texts, 0))[0]


def test_an_edit_says_what_it_would_break_and_a_run_keeps_the_old_chain(file, editor, client_for):
    workflow = save_document(editor, using({"use": "doubled"}, {"select": ["m"]}))
    run, client, url = submit(editor, workflow), client_for(editor), file.get_absolute_url()
    assert ">User</a>" in client.get("/workflows/library/").text
    form = {"text": CHAINS.replace("{m:", "{k:"), "version": 1}
    page = client.post(url, form)
    assert "would break 1 workflow" in page.text and "there is no column m" in page.text
    assert LibraryFile.objects.get(pk=file.pk).text == CHAINS
    assert client.post(url, form | {"anyway": page.context["seen"]}).status_code == 302
    assert "changed elsewhere" in client.post(url, form).text
    assert (
        "is not a kind of step"
        in client.post(url, {"text": CHAINS.replace("derive", "drive"), "version": 2}).text
    )
    assert client.get(f"{url}?version=1").context["form"].initial["text"] == CHAINS
    assert "is used by User" in client.post(f"{url}delete/", follow=True).text
    assert json.loads(run.document)["chains"] == {"doubled": parse(CHAINS)["chains"]["doubled"]}


@pytest.mark.parametrize(
    "step",
    [
        {"use": "tagged"},
        {"use": {"chain": "shell", "params": {"command": "sort"}}},
        {"python": {"file": "lib/tag.py"}},
    ],
)
def test_an_editor_gets_no_new_code_by_way_of_the_library(file, editor, coder, step):
    workflow = save_document(coder, using({"use": "quiet"}))
    save_document(editor, using({"use": "doubled"}, {"use": "shell"}), workflow)
    with pytest.raises(PermissionDenied):
        save_document(editor, using(step), workflow)
    with pytest.raises(PermissionDenied):
        inspecting.preview_code(editor, workflow, using(step), "j", 0)
    with pytest.raises(PermissionDenied):
        sent = syncing.Sent(path="w.yaml", text=json.dumps(using(step)))
        syncing.push(editor, syncing.Push(workflows=[sent], force=True))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("lib/tag.py", CODE + "print(1)"),
        ("lib/a.yaml", CHAINS.replace("command: cat", "command: sort")),
        ("lib/a.yaml", CHAINS.replace("use: shell", "use: tagged")),
        ("lib/a.yaml", CHAINS + "  more: {steps: [streaming: {mapper: sort}]}"),
    ],
)
def test_an_editor_changes_no_code_that_others_use(file, editor, coder, path, text):
    save_document(coder, using({"use": "quiet"}))
    with pytest.raises(PermissionDenied):
        save_files(editor, {path: text}, {path: 1})


def test_a_path_never_leads_to_the_disk(coder, tmp_path):
    (tmp_path / "a.yaml").write_text(CHAINS)
    (tmp_path / "tag.py").write_text(CODE)
    document = using({"python": {"file": str(tmp_path / "tag.py")}})
    problems = inspecting.describe(document | {"include": [str(tmp_path / "a.yaml")]})["problems"]
    assert [problem["message"] for problem in problems] == [
        f"there is no file {tmp_path / name}." for name in ("a.yaml", "tag.py")
    ]


def test_an_export_has_its_comments_and_its_chains(file, coder, client_for):
    text = "# Why\ninclude: [lib/a.yaml]\njobs:\n  j: {from: t, steps: [use: tagged]}  # how\n"
    workflow = save_document(coder, parse(text), text=text)
    save_document(coder, parse(text) | {"name": "Renamed"}, workflow)
    exported = client_for(coder).get(f"/api/v1/workflows/{workflow.pk}/export").text
    assert exported.startswith("# Why\njobs:\n  j: {from: t, steps: [use: tagged]}  # how\n")
    assert parse(exported)["chains"]["tagged"]["steps"][0]["python"]["modules"] == {"tag.py": CODE}


def test_code_behind_chains_that_are_too_large_is_not_overlooked(file, editor, coder, monkeypatch):
    workflow = save_document(coder, using({"use": "shell"}))
    monkeypatch.setattr("engine.limits.EXPANDED_BYTES", 0)
    with pytest.raises(PermissionDenied):
        step = {"use": {"chain": "shell", "params": {"command": "sort"}}}
        inspecting.preview_code(editor, workflow, using(step), "j", 0)
