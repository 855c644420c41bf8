"""Code on a server is confined by default, and gets the secrets that an admin entered."""

import textwrap

import pytest

from engine import WorkflowError
from engine.code.sandbox import landlock
from mrweb import environment
from mrweb.runs import live
from mrweb.runs.execution import horse
from mrweb.runs.submission import submit
from mrweb.vault.models import Secret
from mrweb.workflows import inspecting
from mrweb.workflows.saving import save_document
from tests.mrweb.runs.helpers import finish, rows


def document(body, dataset="sales", **settings):
    code = f"def mapper(row, ctx):\n{textwrap.indent(textwrap.dedent(body), '    ')}"
    step = {"python": {"code": code, "columns": {"x": "varchar"}, **settings}}
    job = {"from": "t", "steps": [step, {"distinct": {}}, {"output": "o"}]}
    return {"format": 1, "inputs": {"t": {"dataset": dataset}}, "jobs": {"a": job}}


@pytest.mark.operation
def test_a_real_servers_code_reaches_nothing_of_the_server(server):
    server.upload("confined", {"a.txt": "a\n"})
    (server.data.parent / "allowed/confined.txt").write_text("a\n")
    paths = [
        server.data / "secret-key",
        server.data / "datasets",
        server.data / "runs",
        server.data.parent / "allowed/confined.txt",
        *server.data.glob("mrweb.sqlite3"),
        f"/proc/{server.process.pid}/environ",
    ]
    body = """
    import os
    for path in ctx.config["paths"]:
        try:
            os.open(path, os.O_RDONLY)
        except PermissionError:
            yield [path]
    """
    api, draft = (
        server.api("coder"),
        document(body, "confined", config={"paths": [*map(str, paths)]}),
    )
    run = api.run(api.post("/api/v1/workflows", json={"document": draft}).json()["id"])
    assert (run["sandbox"], run["outputs"][0]["rows"]) == (True, len(paths))


def test_an_admin_opens_a_folder_or_turns_the_sandbox_off(
    coder, admin, sales, client_for, settings, tmp_path
):
    (tmp_path / "rate").write_text("1.1")
    settings.DATASET_FOLDERS = [tmp_path]
    workflow = save_document(coder, document(f"yield [open('{tmp_path}/rate').read()]"))
    assert "MRWEB_CODE_READS" in finish(submit(coder, workflow)).error
    for settings.CODE_READS, settings.SANDBOX in (([tmp_path], True), ([], False)):
        run = finish(submit(coder, workflow))
        assert (rows(run, "o"), live.state(run)["sandbox"]) == ([("1.1",)], settings.SANDBOX)
    listed = client_for(admin).get("/admin/runs/run/").text
    assert (listed.count(">Confined<"), listed.count(">Not confined<")) == (2, 1)


def test_a_run_without_code_says_nothing_of_the_sandbox(coder, workflow):
    assert finish(submit(coder, workflow)).sandbox is None


def test_a_server_that_cannot_confine_refuses_code_and_says_why(coder, sales, monkeypatch):
    run = submit(coder, save_document(coder, document("yield ['x']")))
    monkeypatch.setattr("engine.code.sandbox.seccomp.LIBRARY", "libmissing.so")
    with pytest.raises(WorkflowError, match=r"lacks the library libseccomp.*MRWEB_SANDBOX=off"):
        horse.run_engine(run, None)
    monkeypatch.setattr(landlock, "version", lambda: 0)
    assert "lacks Landlock" in next(environment.doubts({}, "localhost"))
    assert list(environment.doubts({"MRWEB_SANDBOX": "off"}, "localhost")) == []


def test_checks_previews_and_runs_know_the_secrets(coder, sales):
    draft = document("print(ctx.secrets['salt']); yield [ctx.secrets['salt']]", secrets=["salt"])
    workflow = save_document(coder, draft)
    (problem,) = inspecting.describe(draft)["problems"]
    assert problem["message"].endswith(
        "no secret salt. Ask an admin to add it, under Admin → Secrets."
    )
    with pytest.raises(WorkflowError, match="no secret salt"):
        submit(coder, workflow)

    Secret.objects.create(name="salt", value="pepper")
    assert inspecting.describe(draft)["problems"] == []
    assert inspecting.preview_code(coder, workflow, draft, "a", 0)["out"]["rows"][0] == ["pepper"]
    run = finish(submit(coder, workflow))
    assert rows(run, "o") == [("pepper",)]
    assert {line for entry in run.log.all() for line in entry.text.split()} == {"***"}
