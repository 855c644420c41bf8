"""The child processes that check and preview, and the gate before code."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mrweb.workflows import children, inspecting
from mrweb.workflows.saving import save_document
from tests.mrweb.servers import wait_for

pytestmark = pytest.mark.own_database


@pytest.fixture(autouse=True)
def _numbers(make_dataset):
    make_dataset("numbers", {"n.csv": "n\n1\n"})


def document(body):
    code = f"import os, subprocess, time\ndef mapper(row, ctx):\n    {body}\n"
    steps = [{"python": {"code": code, "columns": {"seen": "varchar"}}}]
    inputs = {"numbers": {"dataset": "numbers"}}
    return {"format": 1, "inputs": inputs, "jobs": {"a": {"from": "numbers", "steps": steps}}}


def run_code(user, body):
    draft = document(body)
    return inspecting.preview_code(user, save_document(user, draft), draft, "a", 0)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_code_runs_only_when_asked_and_only_past_the_gate(
    client_for, editor, coder, tmp_path, settings
):
    settings.SANDBOX = False  # or code that got past the gate could leave no mark

    def marking(name):
        return document(f"open({str(tmp_path / name)!r}, 'w'); yield {{'seen': 'yes'}}")

    workflow = save_document(coder, marking("saved"))

    def ask(user, what, draft, **more):
        body = {"document": draft, "job": "a", "step": 0, **more}
        url = f"/api/v1/designer/{workflow.pk}/{what}"
        return client_for(user).post(url, body, "application/json")

    assert ask(coder, "preview", marking("new")).json()["needs_code"]
    assert ask(editor, "preview", marking("new"), run_code=True).status_code == 403
    assert ask(editor, "trial", marking("new")).status_code == 403
    assert list(tmp_path.iterdir()) == []
    saved = ask(editor, "preview", marking("saved"), run_code=True)
    assert saved.json()["out"]["rows"] == [["yes"]]


def test_code_gets_no_secrets_and_a_process_that_then_ends(coder, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "hunter2")
    children.for_code.close()
    answer = run_code(coder, "print('noise'); yield (str(os.getpid()),); yield (str(os.environ),)")
    [pid], [environment] = answer["out"]["rows"]
    assert "PATH" in environment
    assert not any(word in environment for word in ("hunter2", "MRWEB_", "DJANGO"))
    assert int(pid) != os.getpid()
    assert has_ended(int(pid))


def test_code_that_exits_is_reported(coder):
    assert "exited with status 0" in run_code(coder, "os._exit(0)")["error"]


def test_an_endless_preview_is_stopped_with_what_it_started(coder, settings, tmp_path):
    settings.PREVIEW_SECONDS = 5
    pool, note = children.Children(1), tmp_path / "pid"
    with pytest.raises(children.NoAnswer, match="Stopped after 5 seconds"):
        pool.ask("os:system", f"sleep 600 & echo $! > {note}; wait")
    wait_for(lambda: has_ended(int(note.read_text())))
    assert pool.ask("math:gcd", 12, 18) == 6
    pool.close()


def test_a_child_is_kept_warm_replaced_when_dead_and_delays_no_other(settings, tmp_path):
    settings.PREVIEW_SECONDS = 120
    pool = children.Children(2)
    first = pool.ask("os:getpid")
    assert pool.ask("os:getpid") == first
    psutil.Process(first).kill()
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert pool.ask("os:getpid") != first

    with ThreadPoolExecutor() as threads:
        waiting = f"touch started; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
        slow = threads.submit(pool.ask, "os:system", f"cd {tmp_path}; {waiting}")
        wait_for((tmp_path / "started").exists)
        pool.ask("os:mkdir", str(tmp_path / "go"))
        assert slow.result() == 0
    pool.close()


def test_a_child_ends_with_its_parent_and_the_next_clears_its_folder():
    program = (
        "from mrweb.workflows.children import Child; import time; child = Child(); "
        "child.channel.recv_bytes(); child.channel.send(('time:sleep', [600], {})); "
        "print(child.pid, child.folder, flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        pid, folder = parent.stdout.readline().split()
        parent.kill()
    wait_for(lambda: has_ended(int(pid)))
    children.Child().close()  # the next server's first child
    assert not Path(folder.decode()).exists()
