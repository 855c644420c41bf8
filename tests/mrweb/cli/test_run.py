"""`mrweb run` and `mrweb plan`, as real processes."""

import json
import os
import pty
import signal
import subprocess

import psutil
import pytest

from engine.faults import VARIABLE
from mrweb.cli import main
from tests.engine.faulting import Faults, alive, wait_for
from tests.engine.running import EXAMPLES, MRWEB, mrweb

TELECOM = EXAMPLES / "telecom/workflow.yaml"
COPY = """
params: {fail: false}
inputs: {t: {path: in.csv}}
jobs:
  a: {from: t, steps: [{filter: "if($fail, error('asked to'), true)"}, {output: copy}]}
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.yaml").write_text(COPY)
    (tmp_path / "in.csv").write_text("n\n1\n")
    (tmp_path / "new.csv").write_text("n\n2\n")
    (tmp_path / "engine.py").write_text("raise SystemExit('a file of the user was imported')")
    return tmp_path


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and ".mrweb" not in p.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_run_writes_the_contracts_folder_and_a_summary(here):
    done = mrweb("run", TELECOM, "--out", "out", "--param", "floor=0", "--workers", "1")
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(contents(here / "out")) == [
        "dsl_by_port/_SUCCESS", "dsl_by_port/part-00000.csv",
        "hlog_by_port/_SUCCESS", "hlog_by_port/part-00000.csv", "run.json",
    ]  # fmt: skip
    report = json.loads((here / "out/run.json").read_text())
    assert report["bytes_read"] == sum(p.stat().st_size for p in TELECOM.parent.glob("data/*"))
    assert report["jobs"]["hlog"]["counters"]["engine"]["input_records"] == 800
    assert ["hlog", "succeeded", "800", "hlog_by_port", "48"] in [
        line.split()[:5] for line in done.stdout.splitlines()
    ]


def test_a_terminal_gets_progress_bars(here):
    ours, theirs = pty.openpty()
    command = [*MRWEB, "run", TELECOM, "--out", "out"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # the terminal closes
            while True:
                shown += os.read(ours, 65536)
    os.close(ours)
    assert process.returncode == 0
    assert b"hlog" in shown
    assert b"100%" in shown


def test_plan_gives_stages_and_reasons(capsys):
    assert main(["plan", str(TELECOM)]) == 0
    assert "merge: hlog and dsl share one scan of feed." in capsys.readouterr().out
    assert main(["plan", str(TELECOM), "--no-merge"]) == 0
    assert (
        "dsl has its own scan of feed, because merging is switched off" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.yaml"], "Can't read the workflow"),
        (["w.yaml", "--input", "u=in.csv"], "input u: there is no such input"),
        (["w.yaml", "--input", "t=gone.csv"], "gone.csv"),
        (["w.yaml", "--param", "fail"], 'must be a name, "=", and a value'),
        (["w.yaml", "--memory", "lots"], "--memory: lots is not a size"),
        (["w.yaml", "--split-size", "1,000"], "--split-size: 1,000 is not a size"),
        (["w.yaml", "--workers", "0"], "--workers must be above 0"),
    ],
)
def test_an_invalid_call_exits_with_2_before_any_work(here, arguments, message):
    done = mrweb("run", *arguments, "--out", "out")
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (here / "out").exists()


def test_a_remedy_is_worded_as_a_flag(here):
    (here / "w.yaml").write_text(COPY.replace("path: in.csv", "dataset: sales"))
    assert "You can give its path with --input NAME=PATH." in mrweb("plan", "w.yaml").stderr
    endless = '{python: {code: "def mapper(row, ctx):\\n  while True: pass"}}'
    (here / "w.yaml").write_text(COPY.replace("{output: copy}", endless))
    done = mrweb("run", "w.yaml", "--out", "out", "--task-seconds", "1")
    assert done.stderr.rstrip().endswith("You can raise --task-seconds.")


def test_overwrite_replaces_an_earlier_run_and_nothing_else(here):
    run = ("run", "w.yaml", "--out", "out")
    assert mrweb(*run).returncode == 0
    assert "is not empty" in mrweb(*run).stderr
    assert mrweb(*run, "--overwrite", "--input", "t=new.csv").returncode == 0
    assert contents(here / "out")["copy/part-00000.csv"] == "n\n2\n"
    assert "reused" in mrweb(*run, "--resume", "--input", "t=new.csv").stdout

    failed = mrweb(*run, "--overwrite", "--param", "fail=true")
    assert failed.returncode == 1
    assert "job a, step 1 (filter): asked to." in failed.stderr
    assert contents(here / "out")["_earlier/copy/part-00000.csv"] == "n\n2\n"

    (here / "out/notes.txt").write_text("mine")
    before = contents(here)
    for folder in ("out", "."):
        refused = mrweb("run", "w.yaml", "--out", folder, "--overwrite")
        assert (refused.returncode, "which no run wrote" in refused.stderr) == (2, True)
    assert contents(here) == before


@pytest.mark.parametrize(
    ("point", "number"),
    [("after_output", signal.SIGINT), ("after_output", signal.SIGTERM),
     ("after_output", signal.SIGKILL), ("publishing", signal.SIGKILL)],
)  # fmt: skip
def test_a_signal_leaves_no_process_and_the_old_results(here, point, number):
    run = ("run", "w.yaml", "--out", "out", "--overwrite")
    assert mrweb(*run).returncode == 0
    before, faults = contents(here / "out"), Faults(here / "faults")
    faults.set(point, "SIGSTOP")
    with subprocess.Popen(
        [*MRWEB, *run, "--input", "t=new.csv"],
        env=os.environ | {VARIABLE: str(faults.folder)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        faults.stopped()
        children = psutil.Process(process.pid).children(recursive=True)
        assert "Another run is using" in mrweb(*run).stderr
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert children
    wait_for(lambda: not alive(children))
    assert contents(here / "out") == before
    if number == signal.SIGKILL:  # nothing can tidy up but the next run
        assert mrweb(*run).returncode == 0
    else:
        assert process.returncode == 130
    assert not (here / "out/.mrweb/work").exists()


@pytest.mark.parametrize("closed", [">&-", "2>&-", "| true"])
@pytest.mark.parametrize("command", ["run w.yaml --out out", "plan w.yaml", "--version"])
def test_a_closed_output_stops_nothing_and_gives_no_traceback(here, command, closed):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    shell = ["sh", "-c", f'"$@" {command} {closed}', "sh", *MRWEB]
    done = subprocess.run(shell, env=buffered, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (here / "out/copy/part-00000.csv").exists() == command.startswith("run")
