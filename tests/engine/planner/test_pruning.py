"""Pruning changes no answer, and never drops a guard."""

import pytest

from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.workflow.check import Request, check

SCORES = {"in.csv": "city,name,score\nA,zoe,1\nB,amy,1\n"}
GROUPED = {"aggregate": {"by": ["city", "name"], "values": {"s": "sum(score)", "k": "1"}}}
GUARD = "case when a <> b then error('totals differ') else true end"


def workflow(*steps, **others):
    jobs = {"a": {"from": "t", "steps": list(steps)}} | others
    return {"inputs": {"t": {"path": "in.csv"}}, "jobs": jobs}


@pytest.mark.parametrize(
    "steps",
    [
        [{"top": {"n": 1, "order": ["s desc"]}}],
        [{"top": {"n": 1, "by": "k", "order": ["s desc"]}}],
        [{"distinct": {"by": "s"}}],
        [{"sort": "s"}, {"top": {"n": 1}}],
        [{"window": {"order": "s", "values": {"n": "row_number()"}}}, {"filter": "n = 1"}],
        [{"window": {"order": "s", "values": {"n": "list(name)[1]"}}}, {"filter": "n = name"}],
        [{"aggregate": {"values": {"name": "arg_max(name, s)", "city": "first(city)"}}}],
    ],
)
def test_ties_are_settled_by_all_the_columns_whichever_are_used(run, steps):
    named = [{"select": ["name"]}, {"output": "o"}]
    for options in ({}, {"prune": False}):
        for between in ([], [{"output": "whole"}]):
            result = run(workflow(GROUPED, *steps, *between, *named), SCORES, **options)
            assert result.rows("o") == [("zoe",)]


@pytest.mark.parametrize(
    "steps",
    [
        [{"filter": GUARD}],
        [{"derive": {"ok": GUARD}}],
        [{"derive": {"ok": GUARD}}, {"select": ["a"]}, {"output": "o"}],
        [{"derive": {"ok": GUARD}}, {"filter": "a > 5"}, {"output": "o"}],
        [{"filter": GUARD}, {"top": {"n": 0}}, {"output": "o"}],
        [{"derive": {"ok": "assert_true(a = b, 'totals differ')"}}],
        [{"aggregate": {"values": {"ok": "if(sum(a) <> sum(b), error('totals differ'), 1)"}}}],
        [{"aggregate": {"values": {"ok": f"sum(({GUARD})::double)"}}}],
        [{"window": {"values": {"ok": "if(max(a) <> max(b), error('totals differ'), 1)"}}}],
    ],
)
def test_a_guard_fails_its_job_though_nothing_uses_its_value(run, steps):
    report = {"from": "t", "after": "a", "keep": True}
    result = run(workflow(*steps, report=report), {"in.csv": "a,b\n1,2\n"})
    assert result.statuses() == {"a": "failed", "report": "dependency_failed"}
    assert "totals differ" in result.errors()["a"]
    assert run(workflow(*steps), {"in.csv": "a,b\n1,1\n"}).statuses() == {"a": "succeeded"}


def test_a_guard_sees_only_the_rows_that_reach_it(run):
    steps = [{"filter": "a::varchar like b::varchar"}, {"filter": GUARD}, {"output": "o"}]
    assert run(workflow(*steps), {"in.csv": "a,b\n1,2\n3,3\n"}).rows("o") == [(3, 3)]


def test_the_plan_names_the_steps_that_it_drops(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    steps = [{"derive": {"c": "a + 1"}}, {"filter": GUARD}, {"counter": "n"}, {"filter": "a > 0"}]
    reasons = plan(check(Request(workflow(*steps), tmp_path)), Passes()).reasons
    assert [reason.text for reason in reasons if reason.pass_ == "prune"] == [
        "a, step 1 (derive), is dropped: nothing uses it.",
        "a, step 4 (filter), is dropped: nothing uses it.",
    ]


def test_a_column_that_widens_for_one_job_stays_narrow_for_one_that_ignores_it(run):
    unused = [{"derive": {"y": "x * 2"}}, {"aggregate": {"values": {"n": "count(*)"}}}]
    document = workflow(
        *unused,
        {"output": "o"},
        b={"from": "t", "steps": [{"output": {"name": "p", "select": ["x"]}}]},
        c={"from": "t", "after": "b", "steps": [*unused, {"output": "q"}]},
    )
    result = run(document, {"in.csv": "x,z\n" + "1,1\n" * 150_000 + "n/a?,1\n"})
    assert result.outputs()["p"]["columns"] == {"x": "VARCHAR"}
    assert result.rows("o") == result.rows("q") == [(150_001,)]
