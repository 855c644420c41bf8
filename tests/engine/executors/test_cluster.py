"""The same tasks on a real Dask scheduler and workers."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import distributed
import psutil
import pytest

from engine import CodePolicy, WorkflowError
from engine.events import Logged, Progress, TaskEnded
from engine.executors.dask import Cluster
from tests.engine.faulting import alive, strays, wait_for
from tests.engine.running import EXAMPLES, MRWEB, mrweb

TELECOM = EXAMPLES / "telecom" / "workflow.yaml"


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, command, *arguments, env=()):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", command, *arguments, "--host", "127.0.0.1",
                 "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
                stdout=log, stderr=log, cwd=self.folder, env=os.environ | dict(env),
            )  # fmt: skip
        self.processes.append(process)
        return process

    def add_workers(self, count=1, **env):
        before = len(self.client.nthreads())
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", self.folder)
        started = [self._start("worker", self.address, *options, env=env) for _ in range(count)]
        self.wait_for_workers(before + count)
        return started

    def wait_for_workers(self, count):
        wait_for(lambda: len(self.client.nthreads()) == count)

    def children(self):
        running = [psutil.Process(p.pid) for p in self.processes if p.poll() is None]
        return alive(child for process in running for child in process.children(recursive=True))

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def dask(tmp_path_factory, fault_folder):
    with contextlib.closing(Dask(tmp_path_factory.mktemp("dask"))) as started:
        started.add_workers(2)
        yield started


@pytest.fixture
def cluster(dask):
    with contextlib.closing(Cluster(dask.address, None)) as executor:
        yield executor
    assert not dask.children()


@pytest.mark.parametrize("example", sorted(p.parent.name for p in EXAMPLES.glob("*/workflow.yaml")))
def test_every_example_gives_what_it_does_locally(run, cluster, example):
    workflow = EXAMPLES / example / "workflow.yaml"
    remote = run(workflow, pool=cluster, split_size=20_000)
    assert remote.report["status"] == "succeeded"
    assert remote.everything() == run(workflow, split_size=20_000).everything()
    assert all(e.worker.startswith("tcp://") for e in remote.events if isinstance(e, TaskEnded))
    last = [event for event in remote.events if isinstance(event, Progress)][-1]
    assert last.done == last.total > 0
    assert not strays(remote)


def test_code_is_confined_there_too_and_gets_its_secrets(run, cluster, tmp_path):
    bodies = {"a": f"open('{tmp_path}/in.txt')", "b": "yield [ctx.secrets['salt']]"}
    jobs = {
        name: {
            "from": "t",
            "keep": True,
            "steps": [{"python": {"code": f"def mapper(row, ctx): {body}", "secrets": ["salt"]}}],
        }
        for name, body in bodies.items()
    }
    document = {"inputs": {"t": {"path": "in.txt"}}, "jobs": jobs}
    policy = CodePolicy(confined=True, secrets={"salt": "pepper"})
    result = run(document, {"in.txt": "a\n"}, pool=cluster, policy=policy)
    assert "PermissionError" in result.errors()["a"]
    assert (result.rows("b"), result.report["sandbox"]) == ([("pepper",)], True)


def test_a_worker_killed_mid_run_changes_nothing(run, dask, cluster, faults):
    workflow, options = EXAMPLES / "pagerank" / "workflow.yaml", {"params": {"rounds": 3}}
    faults.set("before_report", *["pass"] * 14, "SIGSTOP")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, workflow, pool=cluster, **options)
        child = faults.stopped()
        child.parent().parent().kill()  # above the fork server
        remote = running.result()
    wait_for(lambda: not alive([child]))
    assert any(isinstance(e, TaskEnded) and e.outcome == "lost" for e in remote.events)
    assert remote.everything() == run(workflow, **options).everything()
    assert not strays(remote)
    dask.add_workers()


def test_logs_and_failures_come_back(run, cluster):
    code = "def mapper(row, ctx):\n    print('hello')\n    raise ValueError('no')"
    job = {"from": "t", "steps": [{"python": {"code": code}}]}
    document = {"inputs": {"t": {"path": "in.txt"}}, "jobs": {"a": job}}
    result = run(document, {"in.txt": "x\n"}, pool=cluster)
    assert Logged("a", "hello\n") in result.events
    assert "step 1 (python): ValueError: no" in result.errors()["a"]


def test_cancelling_ends_the_running_task(run, cluster, faults):
    faults.set("task_start", "SIGSTOP")
    cancel = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, TELECOM, pool=cluster, cancel=cancel)
        child = faults.stopped()
        cancel.set()
        assert running.result().report["status"] == "cancelled"
    assert not alive([child])


def test_a_task_ends_when_its_coordinator_is_killed(dask, faults, tmp_path):
    faults.set("task_start", "SIGSTOP")
    command = [*MRWEB, "run", TELECOM, "--out", tmp_path / "out", "--cluster", dask.address]
    with subprocess.Popen(command) as coordinator:
        child = faults.stopped()
        coordinator.kill()
    wait_for(lambda: not alive([child]))
    wait_for(lambda: not dask.children())  # one that had finished its task ends when long idle


def test_a_worker_with_another_version_is_named(dask, tmp_path):
    metadata = tmp_path / "mrweb-0.0.1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mrweb\nVersion: 0.0.1\n")
    before = set(dask.client.nthreads())
    (old,) = dask.add_workers(PYTHONPATH=str(tmp_path))
    (address,) = set(dask.client.nthreads()) - before
    done = mrweb("run", TELECOM, "--out", tmp_path / "out", "--cluster", dask.address)
    old.kill()
    dask.wait_for_workers(2)
    assert done.returncode == 2
    assert f"worker {address} has mrweb 0.0.1" in done.stderr
    assert done.stderr.count("worker") == 1


def test_workers_that_cannot_see_the_files_are_named(dask, cluster, tmp_path):
    scratch = tmp_path / "out" / ".mrweb" / "work"
    scratch.mkdir(parents=True)
    with pytest.raises(WorkflowError) as refusal:
        cluster.prepare(scratch, [tmp_path / "unmounted.csv"])
    for address in dask.client.nthreads():
        assert f"worker {address} can't see {tmp_path}/unmounted.csv" in str(refusal.value)


def test_the_local_pool_imports_no_dask(tmp_path):
    script = (
        f"import sys, engine; engine.run({str(TELECOM)!r}, {str(tmp_path / 'out')!r}); "
        "print([name for name in ('dask', 'distributed', 'django') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
