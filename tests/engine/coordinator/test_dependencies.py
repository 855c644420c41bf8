import pytest

from engine.events import JobChanged, TaskEnded
from tests.engine.faulting import strays

FILES = {"in.csv": "k,v\na,1\nb,2\n"}


@pytest.mark.parametrize("merge", [True, False])
def test_a_failure_reaches_indirect_dependants_and_no_others(run, merge):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      a: {from: t, steps: [{filter: "error('broken')::boolean"}]}
      b: {from: a}
      c: {from: b, keep: true}
      d: {from: t, keep: true}
      joins: {from: t, steps: [{output: early}, {join: {with: c, by: [k, v]}}]}
      waits: {from: t, after: b, keep: true}
    """
    result = run(workflow, FILES, merge=merge)
    blocked = dict.fromkeys(("b", "c", "joins", "waits"), "dependency_failed")
    assert result.statuses() == {"a": "failed", "d": "succeeded"} | blocked
    assert result.errors()["c"] == "job c did not run, because it depends on a, which failed."
    assert result.report["status"] == "failed"
    assert list(result.outputs()) == ["d"]
    assert not strays(result)


def test_stacked_sources_and_another_jobs_output(run):
    workflow = """
    inputs: {t: {path: in.csv}, u: {path: more.csv}}
    jobs:
      a:
        from: t
        steps: [{output: {name: big, where: v > 1, select: {v: v * 10}}}, {filter: false}]
      stack: {from: [u, A.BIG, t, a], keep: true}
    """
    result = run(workflow, FILES | {"more.csv": "V,K\n0.5,z\n"})
    assert result.rows("stack") == [(0.5, "z"), (20, None), (1, "a"), (2, "b")]
    assert result.counters()["stack"]["engine"]["input_records"] == 4


def test_ready_jobs_run_side_by_side(run, tmp_path):
    code = """
import pathlib, time
def mapper(row, ctx):
    pathlib.Path(ctx.config["mine"]).touch()
    while not pathlib.Path(ctx.config["theirs"]).exists():
        time.sleep(0.01)
"""
    jobs = {}
    for mine, theirs in ("ab", "ba"):
        config = {"mine": str(tmp_path / mine), "theirs": str(tmp_path / theirs)}
        jobs[mine] = {
            "from": "t",
            "merge": False,
            "steps": [{"python": {"code": code, "config": config}}],
        }
    result = run({"inputs": {"t": {"path": "in.csv"}}, "jobs": jobs}, FILES, task_seconds=60)
    assert result.report["status"] == "succeeded"
    statuses = [
        e.report["status"] for e in result.events if isinstance(e, JobChanged) and e.job == "a"
    ]
    assert statuses == ["waiting", "ready", "running", "succeeded"]


def test_map_steps_around_shuffles_share_their_tasks(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      a:
        from: t
        steps:
          - derive: {v: v + 1}
          - python: {code: "def mapper(row, ctx): yield row"}
          - aggregate: {by: k, values: {v: sum(v)}}
          - python: {code: "def mapper(row, ctx): yield row"}
          - filter: v > 2
          - aggregate: {values: {v: sum(v)}}
          - derive: {v: -v}
          - output: o
    """
    result = run(workflow, FILES)
    assert result.rows("o") == [(-3,)]
    assert [e.stage for e in result.events if isinstance(e, TaskEnded)] == [1, 2, 3]


def test_intermediate_rows_go_as_soon_as_their_readers_have_succeeded(run, tmp_path):
    rows = tmp_path / "out/.mrweb/work/rows"
    look = f"import os\ndef mapper(row, ctx): print(sorted(os.listdir('{rows}')))"
    jobs = {
        "a": {"from": "t"},
        "b": {"from": "a"},
        "c": {"from": "b", "steps": [{"python": {"code": look}}]},
    }
    result = run({"inputs": {"t": {"path": "in.csv"}}, "jobs": jobs}, FILES, out=tmp_path / "out")
    assert (result.folder / "run.log").read_text() == "c: ['b']\n" * 2
    assert not (result.folder / ".mrweb/work").exists()


def test_a_widened_type_that_breaks_a_job_fails_only_that_job(run):
    workflow = """
    inputs: {t: {path: in.csv}}
    jobs:
      adds: {from: t, steps: [{aggregate: {values: {s: sum(code)}}}]}
      reads: {from: adds, keep: true}
      counts: {from: t, steps: [{aggregate: {by: code, values: {n: count(*)}}}, {output: counts}]}
    """
    result = run(
        workflow, {"in.csv": "code,n\n" + "7,1\n" * 400_000 + "X7,1\n" + "7,1\n" * 400_000}
    )
    assert result.statuses() == {
        "adds": "failed",
        "reads": "dependency_failed",
        "counts": "succeeded",
    }
    assert "in.csv line 400,002" in result.errors()["adds"]
    assert sorted(result.rows("counts")) == [("7", 800_000), ("X7", 1)]


def test_a_job_whose_rows_go_nowhere_gets_a_warning(run):
    result = run("{inputs: {t: {path: in.csv}}, jobs: {a: {from: t}, b: {from: a}}}", FILES)
    assert result.report["warnings"] == [
        "job b: nothing writes or reads its rows. Add an output step."
    ]
