import contextlib

import psutil
import pytest

from engine.coordinator.dividing import Sizing
from engine.executors.local import LocalPool
from tests.engine.running import Runner

WORKFLOW = "{inputs: {t: in.txt}, jobs: {a: {from: t, steps: [{output: o}]}}}"


@pytest.mark.parametrize(("size", "started"), [(1000, 1), (20 << 20, 3)])
def test_workers_start_early_only_for_a_large_input(tmp_path, size, started):
    before = set(psutil.Process().children())
    with contextlib.closing(LocalPool(3)) as pool:
        pool.expect(Sizing(size + 1, runs_code=False).tasks(size))
        assert len(set(psutil.Process().children()) - before) == started
        assert Runner(tmp_path, pool)(WORKFLOW, {"in.txt": "a\n"}).rows("o") == [("a",)]
    assert set(psutil.Process().children()) <= before
