import contextlib
import functools

import psutil

from engine.executors import forking
from engine.executors.local import LocalPool
from engine.executors.process import Supervised
from tests.engine.running import Runner

WORKFLOW = "{inputs: {t: in.txt}, jobs: {a: {from: t, steps: [{output: o}]}}}"


@contextlib.contextmanager
def own_pool(tmp_path, slots):
    """Gives a way to run on it, and its fork server. It must leave no process behind."""
    before = set(psutil.Process().children(recursive=True))
    with contextlib.closing(LocalPool(slots)) as pool:
        (server,) = set(psutil.Process().children()) - before
        yield functools.partial(Runner(tmp_path, pool), WORKFLOW, {"in.txt": "a\n"}), server
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_small_run_starts_few_of_many_slots(tmp_path):
    with own_pool(tmp_path, 16) as (run, server):
        assert run().rows("o") == [("a",)]
        assert 1 <= len(server.children()) <= 2


def test_a_killed_fork_server_is_replaced(tmp_path):
    with own_pool(tmp_path, 1) as (run, server):
        assert run().rows("o") == [("a",)]
        family = [server, *server.children()]
        for process in family:
            process.kill()
        assert run().rows("o") == [("a",)]


def test_a_fork_server_that_cannot_load_fails_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(forking, "_new_server", lambda: Supervised("engine.missing:serve"))
    with own_pool(tmp_path, 1) as (run, _):
        assert "the task's process could not be started" in run().errors()["a"]
