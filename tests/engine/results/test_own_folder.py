"""A run never reads its own folder, and never deletes what it did not write."""

import os
from pathlib import Path

import pytest

import engine
from engine import WorkflowError
from tests.engine.faulting import files_in, while_stopped

FILES = {"own/in.csv": "n\n1\n2\n"}
AGAIN = [{"overwrite": True}, {"resume": "own/results"}]


def copying(path, *steps, output="copy"):
    job = {"from": "t", "steps": [*steps, {"output": output}]}
    return {"inputs": {"t": {"path": path}}, "jobs": {"a": job}}


@pytest.fixture
def out(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    return run(copying("own/in.csv"), FILES, out=tmp_path / "own/results").folder


@pytest.mark.parametrize("path", ["own", "own/**/*.csv", "o*", "own/../own", "link/**"])
@pytest.mark.parametrize("spelling", ["own/results", "link/results", "own/../own/results"])
def test_folders_and_globs_pass_over_the_runs_folder(run, out, path, spelling):
    Path("link").symlink_to("own")
    Path("own/latest").symlink_to("results/copy")
    Path("own/all").symlink_to(out)
    Path("own/last.csv").symlink_to("results/copy/part-00000.csv")
    for options in ({"overwrite": True}, {"resume": out}):
        assert run(copying(path), out=Path(spelling), **options).rows("copy") == [(1,), (2,)]


def test_another_runs_folder_is_read(run, out):
    assert len(run(copying("own/**/*.csv")).rows("copy")) == 4


@pytest.mark.parametrize("again", AGAIN)
@pytest.mark.parametrize(
    "path",
    ["own/results/copy", "own/results/copy/part-00000.csv", "own/results/*/*.csv", "link",
     "link/*.csv", "file.csv", "own/res*/copy/*.csv", "links"],
)  # fmt: skip
def test_an_input_in_the_runs_folder_is_refused(out, path, again):
    Path("link").symlink_to(out / "copy")
    Path("file.csv").symlink_to(out / "copy/part-00000.csv")
    Path("links").mkdir()
    Path("links/a.csv").symlink_to("../file.csv")
    before = files_in(out)
    for workflow, inputs in ((copying(path), None), (copying("own/in.csv"), {"t": path})):
        with pytest.raises(WorkflowError, match="run's own folder"):
            engine.run(workflow, "own/results", inputs=inputs, **again)
    assert files_in(out) == before


@pytest.mark.parametrize("again", AGAIN)
@pytest.mark.parametrize("file", ["own/results/copy/part-00000.csv", "own/results/copy", "link"])
def test_a_steps_file_in_the_runs_folder_is_refused(out, file, again):
    Path("link").symlink_to(out / "copy/part-00000.csv")
    Path("w.yaml").write_text(
        "inputs: {t: {path: own/in.csv, format: lines}}\n"
        f"jobs: {{a: {{from: t, keep: true, steps: [streaming: {{mapper: cat, files: {file}}}]}}}}"
    )
    before = files_in(out)
    with pytest.raises(WorkflowError, match=r"job a, step 1 \(streaming\).*run's own folder"):
        engine.run("w.yaml", "own/results", **again)
    assert files_in(out) == before


def test_a_workflow_in_the_runs_folder_is_refused(out):
    inside = out / ".mrweb/work/w.yaml"
    inside.parent.mkdir(parents=True)
    inside.write_text(str(copying(str(out.parent / "in.csv"))))
    Path("w.yaml").symlink_to(inside)
    with pytest.raises(WorkflowError, match=r"The workflow w\.yaml.*run's own folder"):
        engine.run("w.yaml", out, overwrite=True)
    assert inside.exists()


@pytest.mark.parametrize(
    "name",
    ["notes.txt", "copy/part-notes.txt", "copy/part-00001.csv", "copy/old/part-00000.csv",
     "_earlier/notes.txt", "_earlier/copy/notes.txt", "mine/_SUCCESS"],
)  # fmt: skip
def test_a_folder_with_someones_file_is_refused(run, out, name):
    (out / ".mrweb/work").mkdir(parents=True)  # as after a kill
    run.write({out / name: "mine"})
    before = files_in(out)
    with pytest.raises(WorkflowError, match="which no run wrote"):
        run(copying("own/in.csv"), out=out, overwrite=True)
    assert files_in(out) == before


def test_a_folder_with_someones_link_is_refused(run, out, tmp_path):
    (out / "copy/link").symlink_to(tmp_path)
    with pytest.raises(WorkflowError, match="copy/link, which no run wrote"):
        run(copying("own/in.csv"), out=out, overwrite=True)


def test_files_that_are_added_during_the_run_are_kept(faulty_run, faults, out):
    added = {out / name: f"my {name}" for name in ("notes.txt", "copy/notes.txt", "new/a.txt")}
    workflow = copying("own/in.csv", {"output": "new"})
    faults.set("task_start", "SIGSTOP")
    result = while_stopped(
        faults,
        lambda: faulty_run(workflow, out=out, overwrite=True),
        lambda: faulty_run.write(added),
    )
    assert result.rows("new") == result.rows("copy") == [(1,), (2,)]
    kept = {name: text for name, text in files_in(out).items() if text.startswith(b"my ")}
    assert sorted(kept) == ["_earlier/copy/notes.txt", "_earlier/new/a.txt", "notes.txt"]


def test_earlier_outputs_stay_until_a_run_succeeds(run, out):
    failing = copying("own/in.csv", {"filter": "n < 0 or error('no')"}, output="other")
    for _ in range(2):
        run(failing, out=out, overwrite=True)
        assert (out / "_earlier/copy/part-00000.csv").read_text() == "n\n1\n2\n"
    run(copying("own/in.csv"), out=out, overwrite=True)
    assert sorted(os.listdir(out)) == [".mrweb", "copy", "run.json"]  # noqa: PTH208
