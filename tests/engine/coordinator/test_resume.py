import contextlib
import importlib.metadata
import os
import shutil

import pytest

from engine.coordinator.reuse import memory
from engine.events import TaskEnded
from engine.executors.local import LocalPool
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
    changed = run(WORKFLOW, resume=first.folder, params={"divisor": 2})
    assert (ran(changed), changed.rows("c")) == ("bc", [(3,), (6,)])
    assert ran(run(WORKFLOW.replace("from: u,", "from: t,"), resume=first.folder)) == "d"
    run.write({"other.csv": "n\n7\n"})
    os.utime(tmp_path / "other.csv", ns=(1, 1))
    touched = run(WORKFLOW, resume=first.folder)
    assert (ran(touched), touched.rows("d")) == ("d", [(7,)])


def test_damaged_results_are_not_reused(run):
    first = run(WORKFLOW, FILES, params={"divisor": 0})
    (first.folder / "d/part-00000.csv").write_text("n\n6\n")
    for file in first.folder.glob(".mrweb/cache/*/[0-9]"):
        os.truncate(file, 3)
    assert ran(run(WORKFLOW, resume=first.folder)) == "abcd"


def one_step(step, path="in.csv"):
    reader = {"from": "a", "keep": True}
    jobs = {"a": {"from": "t", "steps": [step]}, "b": reader, "c": {"from": "t", "keep": True}}
    return {"params": {"größe": 1}, "inputs": {"t": {"path": path}}, "jobs": jobs}


def test_a_parameter_counts_whatever_its_name(run):
    workflow = one_step({"derive": {"n": "n * $größe"}})
    resumed = run(workflow, resume=run(workflow, FILES).folder, params={"größe": 3})
    assert (ran(resumed), resumed.rows("b")) == ("ab", [(3,), (6,)])
    assert resumed.report["params"] == {"größe": 3}


@pytest.mark.parametrize(
    "step",
    [
        *({"derive": {"x": sql}} for sql in ("now()::timestamp", "current_date", "random()")),
        {"derive": {"x": "age(date '2000-01-01')"}},
        {"python": {"code": "def mapper(row, ctx): yield row"}},
    ],
)
def test_what_may_give_other_rows_is_run_again(run, step):
    assert ran(run(one_step(step), resume=run(one_step(step), FILES).folder)) == "ab"


def test_a_renamed_folder_of_links_gives_its_new_value(run, tmp_path):
    run.write(FILES)
    (tmp_path / "days/day=1").mkdir(parents=True)
    (tmp_path / "days/day=1/in.csv").symlink_to(tmp_path / "in.csv")
    workflow = one_step({"select": ["day"]}, "days")
    first = run(workflow)
    (tmp_path / "days/day=1").rename(tmp_path / "days/day=2")
    assert run(workflow, resume=first.folder).rows("b") == [(2,), (2,)]


def test_pure_code_is_reused_until_a_module_that_it_imports_is_edited(run, tmp_path):
    code = (
        f"import sys; sys.path.append({str(tmp_path)!r}); import rates\n"
        "def mapper(row, ctx): yield {'n': row['n'] * rates.RATE}"
    )
    workflow = one_step({"python": {"code": code, "pure": True}})

    def afresh(**options):
        with contextlib.closing(LocalPool(1)) as pool:
            return run(workflow, pool=pool, **options)

    run.write(FILES | {"rates.py": "RATE = 2"})
    first = afresh()
    assert ran(run(workflow, resume=first.folder)) == ""
    run.write({"rates.py": "RATE = 10"})
    resumed = afresh(resume=first.folder)
    assert (ran(resumed), resumed.rows("b")) == ("ab", [(10,), (20,)])


def test_nothing_is_reused_after_an_upgrade(run, monkeypatch):
    first, installed = run(WORKFLOW, FILES), importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda n: installed(n) + "1" * (n == "duckdb")
    )
    memory._own_versions.cache_clear()
    try:
        assert ran(run(WORKFLOW, resume=first.folder)) == "abcd"
    finally:
        memory._own_versions.cache_clear()
