"""What confined code can and can't do. Every file, socket and process here is the test's own."""

import json
import os
import socket
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from engine import CodePolicy, WorkflowError
from engine.code.sandbox import landlock
from tests.engine.running import mrweb

CONFINED = CodePolicy(confined=True)


def workflow(body, **settings):
    code = (
        "import os, shutil, socket, subprocess, tempfile\n"
        f"def mapper(row, ctx):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    )
    step = {"python": {"code": code, "columns": {"x": "varchar"}, **settings}}
    return with_step(step)


def with_step(step):
    job = {"from": "t", "steps": [step, {"output": "o"}]}
    return {"inputs": {"t": {"path": "in.txt"}}, "jobs": {"a": job}}


@pytest.fixture
def attempt(run):
    run.write({"in.txt": "a\n", "private/key": "hunter2"})
    return lambda body, policy=CONFINED: run(workflow(body), policy=policy)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


@pytest.mark.parametrize(
    "action",
    [
        "open({key!r}).read()",
        "open({input!r}).read()",
        "os.listdir({folder!r})",
        "os.listdir('..')",
        "open({key!r}, 'a').write('x')",
        "open({folder!r} + '/new', 'w')",
        "os.truncate({key!r}, 0)",
        "os.remove({key!r})",
        "os.rename({key!r}, 'stolen')",
        "os.symlink({key!r}, 'link'); open('link').read()",
        "open('/proc/{pid}/environ').read()",
        "os.kill({pid}, 0)",
        "os.setsid()",
    ],
)
def test_a_denial_is_an_error_at_its_line(attempt, tmp_path, action):
    key = tmp_path / "private/key"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        places = {"key": str(key), "folder": str(key.parent), "input": str(tmp_path / "in.txt")}
        error = attempt(action.format(pid=other.pid, **places)).errors()["a"]
    assert error.startswith("job a, step 1 (python): PermissionError")
    assert "At line 3 of the code" in error
    assert "ask an admin to add that to MRWEB_CODE_READS" in error
    assert (key.read_text(), list(key.parent.iterdir())) == ("hunter2", [key])


def test_a_files_mode_and_times_stay_as_they_are(attempt, tmp_path):
    key = tmp_path / "private/key"
    before = key.stat()
    attempt(f"os.chmod({str(key)!r}, 0); os.utime({str(key)!r}, (0, 0))")
    assert (key.stat().st_mode, key.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


def test_the_network_is_closed_until_an_admin_opens_it(attempt, listener):
    body = f"socket.create_connection({listener}).close(); yield ['connected']"
    assert "set MRWEB_CODE_NETWORK=true" in attempt(body).errors()["a"]
    assert attempt(body, replace(CONFINED, network=True)).rows("o") == [("connected",)]


@pytest.mark.parametrize(
    "kind", ["socket(socket.AF_UNIX)", "socketpair(type=socket.SOCK_DGRAM)[0]"]
)
def test_unix_sockets_stay_closed_even_then(attempt, tmp_path_factory, kind):
    path = str(tmp_path_factory.mktemp("s") / "s")
    style = socket.SOCK_DGRAM if "DGRAM" in kind else socket.SOCK_STREAM
    with socket.socket(socket.AF_UNIX, style) as server:
        server.bind(path)
        if style == socket.SOCK_STREAM:
            server.listen()
        body = f"socket.{kind}.connect({path!r})"
        assert attempt(body, CodePolicy()).statuses() == {"a": "succeeded"}
        assert attempt(body, replace(CONFINED, network=True)).statuses() == {"a": "failed"}


def test_an_admin_can_open_a_folder_but_what_is_hidden_in_it_stays_so(attempt, run, tmp_path):
    run.write({"rates/eur": "1.1"})
    policy = replace(CONFINED, reads=(tmp_path,), hidden=(tmp_path / "private",))
    assert attempt(f"yield [open('{tmp_path}/rates/eur').read()]", policy).rows("o") == [("1.1",)]
    for denied in (f"open('{tmp_path}/private/key')", f"open('{tmp_path}/rates/eur', 'w')"):
        assert "PermissionError" in attempt(denied, policy).errors()["a"]


def test_a_folder_can_be_opened_inside_one_that_is_hidden(attempt, run, tmp_path):
    run.write({"private/rates/eur": "1.1"})
    hidden = (tmp_path / "private", Path(sys.prefix).resolve().parent)
    policy = replace(CONFINED, reads=(tmp_path / "private/rates",), hidden=hidden)
    body = f"import xlsxwriter; yield [open('{tmp_path}/private/rates/eur').read()]"
    assert attempt(body, policy).rows("o") == [("1.1",)]
    assert "PermissionError" in attempt(f"open('{tmp_path}/private/key')", policy).errors()["a"]


def test_a_reducer_gets_its_files_after_a_mapper_that_had_none(run, tmp_path):
    step = {"streaming": {"reducer": "cat rates/eur", "files": ["rates"]}}
    run.write({"in.txt": "a\n", "rates/eur": "1.1", "w.json": json.dumps(with_step(step))})
    out = tmp_path / "out"
    done = mrweb("run", tmp_path / "w.json", "--out", out, "--sandbox", "--workers", "1")
    assert done.returncode == 0, done.stderr
    assert "1.1" in next(out.glob("o/part-*")).read_text()


def test_code_can_tell_that_a_file_exists_but_has_no_shared_memory(attempt, tmp_path):
    assert attempt(f"yield [str(os.stat('{tmp_path}/private/key').st_size)]").rows("o") == [("7",)]
    assert "PermissionError" in attempt("import multiprocessing as m; m.Lock()").errors()["a"]


def test_code_holds_no_descriptor_but_its_own_two(attempt):
    body = """
    targets = [os.readlink(f'/proc/self/fd/{n}') for n in range(1024) if os.path.lexists(f'/proc/self/fd/{n}')]
    yield from ([target.partition(':')[0]] for target in set(targets))
    """  # noqa: E501
    assert sorted(attempt(body).rows("o")) == [("/dev/null",), ("pipe",), ("socket",)]


def test_pandas_subprocesses_and_temporary_files_work(attempt):
    body = """
    import asyncio, concurrent.futures, sys, zoneinfo, pyarrow
    assert pyarrow.array([1], "int8") and "pandas" not in sys.modules
    import pandas
    assert pyarrow.table(pandas.DataFrame({"n": [1]})).to_pandas().n[0] == 1
    with tempfile.TemporaryDirectory() as folder:
        pandas.DataFrame({"n": [3, 1, 3]}).to_csv(f"{folder}/n.csv", index=False)
        shutil.copy2(f"{folder}/n.csv", "copy.csv")
    yield [str(pandas.read_csv("copy.csv").n.sum())]
    yield [subprocess.getoutput("tail -n +2 copy.csv | sort -u | awk '{ s += $1 } END { print s }'")]
    yield [subprocess.check_output(["python3", "-c", "print(6 * 7, end='')"], text=True)]
    yield [concurrent.futures.ThreadPoolExecutor().submit(str, zoneinfo.ZoneInfo("Asia/Tokyo")).result()]
    yield [asyncio.run(asyncio.sleep(0, "slept"))]
    """  # noqa: E501
    assert attempt(body).rows("o") == [("7",), ("4",), ("42",), ("Asia/Tokyo",), ("slept",)]


def test_a_script_gets_its_files_but_not_one_that_its_command_names(attempt, run, tmp_path):
    pipeline = {"mapper": "./m.sh", "files": {"m.sh": "#!/bin/sh\ntr a b | sed s/b/bb/\n"}}
    assert run(with_step({"streaming": pipeline}), policy=CONFINED).rows("o") == [("bb",)]
    reading = {"mapper": f"cat {tmp_path}/private/key"}
    error = run(with_step({"streaming": reading}), policy=CONFINED).errors()["a"]
    assert "Permission denied" in error
    assert "MRWEB_CODE_READS" in error


@pytest.mark.parametrize("abi", [1, 3])
def test_an_older_kernel_keeps_the_same_promises(tmp_path, abi):
    """There Landlock knows nothing of signals, or of truncation, and seccomp steps in."""
    (tmp_path / "own").mkdir()
    (readable := tmp_path / "readable").write_text("kept")
    program = f"""
import os, pathlib, subprocess
from engine.code.policy import CodePolicy
from engine.code.sandbox import confine, landlock
landlock.version = lambda: {abi}
confine.confine(CodePolicy(), pathlib.Path("own").resolve(), [pathlib.Path({str(readable)!r})])
for action in (
    lambda: os.kill({os.getpid()}, 0),
    lambda: os.truncate({str(readable)!r}, 0),
    lambda: os.open({str(readable)!r}, os.O_RDONLY | os.O_TRUNC),
):
    try:
        action()
    except OSError:
        print("denied")
print(subprocess.getoutput("echo written > f; cat f"))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().split() == ["denied"] * 3 + ["written"], done.stderr
    assert readable.read_text() == "kept"


def test_a_machine_that_cannot_confine_refuses_code(attempt, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with pytest.raises(WorkflowError, match=r"step 1 \(python\): .* lacks Landlock.*MRWEB_SANDBOX"):
        attempt("yield ['x']")
    assert attempt("yield ['x']", CodePolicy()).report["sandbox"] is False


def test_the_command_line_confines_only_when_asked(run, tmp_path):

    document = workflow(f"yield [open('{tmp_path}/in.txt').read()]")
    run.write({"in.txt": "a\n", "w.json": json.dumps(document)})
    for flags, status in (([], 0), (["--sandbox"], 1)):
        out = tmp_path / f"out{status}"
        assert mrweb("run", tmp_path / "w.json", "--out", out, *flags).returncode == status
        assert json.loads((out / "run.json").read_text())["sandbox"] is bool(flags)
