"""What draws random numbers or reads the clock is known by what it calls, however it is spelled."""

import datetime
import re

import pytest

from engine import WorkflowError
from engine.sql import functions
from engine.sql.connection import binder

NUMBERS = {"in.csv": "n\n" + "".join(f"{n}\n" for n in range(200))}


def workflow(**jobs):
    return {"inputs": {"t": {"path": "in.csv"}}, "jobs": jobs}


def job(*steps, source="t"):
    return {"from": source, "steps": list(steps)}


def test_the_tables_of_functions_are_what_duckdb_says():
    catalog = binder().execute(
        "SELECT function_name, stability, len(parameters), macro_definition FROM duckdb_functions()"
    )
    rows = catalog.fetchall()

    def with_macros(names):
        calling = {n for n, _, _, body in rows if body and names & set(re.findall(r"\w+", body))}
        return names if calling <= names else with_macros(names | calling)

    volatile = {name for name, stability, _, _ in rows if stability == "VOLATILE"} - {"error"}
    assert with_macros(volatile) == functions.VOLATILE
    checking_their_arguments = {
        "json_group_object",
        "histogram",
        "histogram_values",
        "list_histogram",
    }
    assert with_macros({"error"}) == functions.RAISING | checking_their_arguments
    steady = {n for n, s, arguments, _ in rows if s == "CONSISTENT_WITHIN_QUERY" and not arguments}
    steady -= {"current_database", "current_schema", "txid_current"}
    assert with_macros(steady | {"current_timestamp"}) <= {*functions.CLOCKS, "ago"}


@pytest.mark.parametrize("call", ["random ()", '"RANDOM"/**/()', "main.random()"])
def test_merged_jobs_draw_their_own_samples(run, call):
    sample = {"filter": f"{call} < 0.5"}
    result = run(workflow(a=job(sample, {"output": "o"}), b=job(sample, {"output": "p"})), NUMBERS)
    assert result.rows("o") != result.rows("p")


def test_a_job_that_reads_a_random_output_gets_the_rows_that_were_written(run):
    drawn = {"name": "o", "where": "random() < 0.5", "select": {"n": "n", "r": "random()"}}
    result = run(workflow(a=job({"output": drawn}), b=job({"output": "p"}, source="a.o")), NUMBERS)
    assert result.rows("o") == result.rows("p")
    assert 0 < len(result.rows("o")) < 200


@pytest.mark.parametrize(("pure", "draws"), [(False, 3), (True, 1)])
def test_code_runs_in_every_round_unless_it_is_pure(run, pure, draws):
    code = "import random\ndef mapper(row, ctx):\n    ctx.count('x', random.uniform(0, 1))\n"
    inner = {"draw": job({"python": {"code": code, "pure": pure}}), "same": job(source="previous")}
    loop = {"from": "t", "loop": {"max_rounds": 3, "next": "same", "jobs": inner}}
    rounds = run(workflow(a=loop), NUMBERS).job("a")["round_counters"]
    assert len({counters["x"] for counters in rounds}) == draws


def test_every_way_to_read_the_clock_gives_the_runs_now(run):
    readings = {
        "now": "now()::timestamp",
        "ago": "(ago(interval 1 day) + interval 1 day)::timestamp",
        "method": "(interval 0 day).ago()::timestamp",
        "age": "age(timestamp '2000-01-01') = age(today()::timestamp, timestamp '2000-01-01')",
    }
    result = run(workflow(a=job({"select": readings}, {"output": "o"})), NUMBERS, split_size=300)
    now = datetime.datetime.fromisoformat(result.report["now"]).replace(tzinfo=None)
    assert set(result.rows("o")) == {(now, now, now, True)}


def test_setseed_is_refused(run):
    with pytest.raises(WorkflowError, match="setseed can't make random"):
        run(workflow(a=job({"derive": {"seed": "setseed(0.5)"}})), NUMBERS)
