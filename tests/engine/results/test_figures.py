"""What a run's report says for its page: the columns' roles, and the bad records of a failure."""

import pytest

from engine import Choice, RunFolder
from engine.events import Progress
from tests.engine.running import EXAMPLES

CHARTS = {
    "access_log": {
        "by_day": Choice("line", ("day",), "hits"),
        "by_status": Choice("bars", ("status",), "hits"),
        "errors": Choice("bars", ("status",)),
    },
    "telecom": {
        "hlog_by_port": Choice("bars", ("device", "port"), "errors"),
        "dsl_by_port": Choice("bars", ("device", "port"), "rate"),
    },
    "nightly_logs": {
        "by_day": Choice("line", ("day",), "hits"),
        "failing_paths": Choice("bars", ("path",), "errors"),
    },
    "diamond": {"return_rates": Choice("bars", ("product",), "percent")},
    "kmeans": {"centres": Choice("bars", ("centre",), "points")},
}


@pytest.mark.parametrize("example", CHARTS)
def test_a_chart_draws_a_measure_by_the_keys(run, example):
    result = run(EXAMPLES / example / "workflow.yaml")
    for name, choice in CHARTS[example].items():
        assert (
            RunFolder(result.folder).output(name, result.outputs()[name]).chart().choice == choice
        )


def test_one_days_results_are_bars_and_not_a_line(run):
    workflow = """
    inputs: {a: a.csv}
    jobs: {j: {from: a, steps: [aggregate: {by: [day, city], values: {n: sum(n)}}, output: o]}}
    """
    result = run(workflow, {"a.csv": "day,city,n\n2026-03-01,Oslo,1\n2026-03-01,Bern,2\n"})
    chart = RunFolder(result.folder).output("o", result.outputs()["o"]).chart()
    assert chart.choice == Choice("bars", ("city",), "n")


def test_a_failed_job_lists_the_bad_records_that_it_met_by_reason(run):
    workflow = """
    inputs: {a: {path: a.csv, types: {n: bigint}, header: true}}
    jobs: {all: {from: a, bad_records: 2, keep: true}}
    """
    text = "n,m\n" + "1,2\n" * 20 + "x,2\n1,2,3\ny,2\n" + "1,2\n" * 20
    first, second = run(workflow, {"a.csv": text}).job("all")["bad_records"]
    assert (first["reason"], first["count"]) == ('n is "…", not a bigint', 2)
    assert second["examples"] == ["a.csv line 23: 1,2,3"]


def test_progress_and_counters_move_while_a_task_runs(run):
    """The code goes slowly until the listener has seen it on its way."""
    code = f"""
import os, time
def mapper(row, ctx):
    ctx.count("seen")
    if not os.path.exists("{run.folder}/noticed"):
        time.sleep(0.01)
    yield row
"""
    jobs = {"slow": {"from": "a", "steps": [{"python": {"code": code}}], "keep": True}}
    midway = []

    def listen(event):
        if isinstance(event, Progress) and 0 < event.done < event.total:
            midway.append(event.counters["slow"]["user"]["seen"])
            (run.folder / "noticed").touch()

    files = {"a.txt": "line\n" * 2000}
    result = run({"inputs": {"a": "a.txt"}, "jobs": jobs}, files, listener=listen)
    assert 0 < midway[0] < 2000
    assert result.job("slow")["counters"]["user"] == {"seen": 2000}
