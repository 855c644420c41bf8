"""A task whose process dies is tried again, and counts once."""

import random

import pytest

from engine.events import TaskEnded
from tests.engine.faulting import strays
from tests.engine.running import EXAMPLES

FILES = {"in.csv": "k,v\n" + "".join(f"k{n % 7},{n}\n" for n in range(60))}
MERGED = """
inputs: {t: {path: in.csv}}
jobs:
  a:
    from: t
    steps:
      - counter: seen
      - output: raw
      - output: {name: even, where: v % 2 = 0, format: parquet}
      - aggregate: {by: k, values: {total: sum(v)}}
      - output: totals
  b:
    from: t
    steps: [{counter: {name: sum, add: v}}, {sort: v desc}, {output: sorted}]
"""


def lost(result):
    return [e for e in result.events if isinstance(e, TaskEnded) and e.outcome == "lost"]


@pytest.mark.parametrize("point", ["task_start", "mid_write", "after_output", "before_report"])
def test_a_killed_task_is_retried_with_the_same_rows_and_counters(faulty_run, faults, point):
    clean = faulty_run(MERGED, FILES, split_size=150)
    faults.set(point, "pass", "SIGKILL")
    hurt = faulty_run(MERGED, split_size=150)
    assert len(lost(hurt)) == 1
    assert hurt.everything() == clean.everything()
    assert hurt.report["bytes_read"] == clean.report["bytes_read"]
    assert len(hurt.rows("raw")) == 60
    assert not strays(hurt)


ALONE = "{inputs: {t: {path: in.csv}}, jobs: {a: {from: t, steps: [{output: copy}]}}}"


def test_a_task_gets_four_attempts_and_no_more(faulty_run, faults):
    faults.set("task_start", *["SIGKILL"] * 3)
    assert len(faulty_run(ALONE, FILES).rows("copy")) == 60
    faults.clear()
    faults.set("task_start", *["SIGKILL"] * 5)
    result = faulty_run(ALONE)
    assert [event.attempt for event in lost(result)] == [1, 2, 3, 4]
    assert "Killed), in each of 4 attempts" in result.errors()["a"]
    assert not (result.folder / "copy").exists()
    assert not strays(result)


def test_code_that_dies_after_two_of_three_rows_gives_each_row_once(run, tmp_path):
    code = """
import os
def mapper(row, ctx):
    if row["n"] == 3 and not os.path.exists(ctx.config["flag"]):
        open(ctx.config["flag"], "w").close()
        os._exit(0)
    ctx.count("rows")
    yield row
"""
    step = {"python": {"code": code, "config": {"flag": str(tmp_path / "died")}}}
    steps = [{"output": "before"}, step, {"output": "after"}]
    document = {"inputs": {"t": {"path": "n.csv"}}, "jobs": {"a": {"from": "t", "steps": steps}}}
    result = run(document, {"n.csv": "n\n1\n2\n3\n"})
    assert (tmp_path / "died").exists()
    assert result.rows("before") == result.rows("after") == [(1,), (2,), (3,)]
    assert result.counters()["a"]["user"] == {"rows": 3}
    assert not strays(result)


def test_random_kills_through_merges_joins_and_a_loop_change_nothing(faulty_run, faults):
    workflow, params = EXAMPLES / "pagerank" / "workflow.yaml", {"rounds": 3}
    clean = faulty_run(workflow, params=params, split_size=40)
    rng = random.Random(9)
    for point in ("task_start", "mid_write", "before_report"):
        actions = ["pass"] * 36
        for stretch in range(3):  # far enough apart that no one task can use up its attempts
            actions[12 * stretch + rng.randrange(6)] = "SIGKILL"
        faults.set(point, *actions)
    hurt = faulty_run(workflow, params=params, split_size=40)
    assert len(lost(hurt)) == 9
    assert {event.round for event in lost(hurt)} > {None}
    assert hurt.everything() == clean.everything()
    assert hurt.job("ranks")["round_counters"] == clean.job("ranks")["round_counters"]
    assert not strays(hurt)
