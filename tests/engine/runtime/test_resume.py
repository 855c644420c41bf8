import os
import shutil

import pytest

from engine.runtime.events import TaskEnded
from tests.engine.faulting import strays

FILES = {"in.csv": "n\n1\n2\n", "other.csv": "n\n5\n"}
WORKFLOW = """
params: {divisor: 1, unused: 0}
inputs: {t: {path: in.csv}, u: {path: other.csv}}
jobs:
  a: {from: t, steps: [{counter: seen}, {derive: {n: n * 6}}, {output: six}]}
  b: {from: a, steps: [{derive: {n: n // $divisor}}, {output: cut}]}
  c: {from: b, keep: true}
  d: {from: u, keep: true}
"""


def ran(result):
    jobs = {job for e in result.events if isinstance(e, TaskEnded) for job in e.jobs}
    assert jobs == {name for name, job in result.report["jobs"].items() if not job["reused"]}
    return "".join(sorted(jobs))


@pytest.mark.parametrize("in_place", [True, False])
def test_only_what_did_not_succeed_runs_again(run, in_place):
    failed = run(WORKFLOW, FILES, params={"divisor": 0})
    resumed = run(WORKFLOW, resume=failed.folder, out=failed.folder if in_place else None)
    assert ran(resumed) == "bc"
    if not in_place:
        shutil.rmtree(failed.folder)
    assert resumed.everything() == run(WORKFLOW).everything()
    assert resumed.report["bytes_read"] == 0
    assert not strays(resumed)


def test_changes_rerun_the_jobs_that_they_reach(run, tmp_path):
    first = run(WORKFLOW, FILES)
    assert ran(run(WORKFLOW, resume=first.folder, params={"unused": 1})) == ""
    # a's rows were deleted once b had succeeded, so b can't run without a.
    changed = run(WORKFLOW, resume=first.folder, params={"divisor": 2})
    assert (ran(changed), changed.rows("c")) == ("abc", [(3,), (6,)])
    assert ran(run(WORKFLOW.replace("from: u,", "from: t,"), resume=first.folder)) == "d"
    run.write({"other.csv": "n\n7\n"})
    os.utime(tmp_path / "other.csv", ns=(1, 1))
    touched = run(WORKFLOW, resume=first.folder)
    assert (ran(touched), touched.rows("d")) == ("d", [(7,)])


def test_damaged_results_are_not_reused(run):
    first = run(WORKFLOW, FILES, params={"divisor": 0})
    os.truncate(first.folder / "d/part-00000.csv", 2)
    os.truncate(next(first.folder.glob(".mrweb/rows/a/*.arrow")), 9)
    assert ran(run(WORKFLOW, resume=first.folder)) == "abcd"
