"""Whole runs through the compiled combiner give what SQL does without a combiner."""

import random

import pytest

from engine.combine import CombineQuery, MergeQuery
from engine.errors import WorkflowError
from engine.events import TaskEnded
from engine.ops import HELD_ROW
from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.steps.lowering.unnest import SPACED
from engine.workflow.check import Request, check

VALUES = {"n": "count(*)", "total": "sum(price)", "mean": "avg(units)", "most": "max(units)"}
SPLIT = {"split": {"columns": {"shop": 1, "item": 2, "units": {"field": 3, "type": "bigint"}}}}
#: Each moves, changes or repeats a text between the scanner and the combiner.
BEFORE = {
    "nothing": [],
    "filtered": [{"filter": "units > 3 and shop <> 'Oslo'"}],
    "swapped": [{"select": {"shop": "item", "item": "shop", "units": "units", "price": "price"}}],
    "replaced": [{"derive": {"shop": "upper(shop)"}}],
    "copied": [{"derive": {"item": "shop"}}],
    "repeated": [{"derive": {"times": "range(units % 3)"}}, {"explode": "times"}],
    "stored": [{"derive": {"units": "if(units < 0, error('negative'), units)"}}],
    "queried": [{"sql": "SELECT * FROM rows WHERE units <> 2"}],
}


def sales(rows, items, header="shop,item,units,price\n"):
    chance = random.Random(rows)
    shops = ["Oslo", "Bern", "", "a shop with a long name", "Łódź"]
    return header + "".join(
        f"{chance.choice(shops)},item number {chance.randrange(items)},"
        f"{chance.randrange(9) or ''},{chance.randrange(9999) / 100}\n"
        for _ in range(rows)
    )


def workflow(steps, source="t", **job):
    aggregate = {"aggregate": {"by": ["shop", "item"], "values": VALUES}}
    steps = [*steps, aggregate, {"output": {"name": "o", "format": "parquet"}}]
    inputs = {"t": "t.csv", "u": "u.csv", "lines": {"path": "t.txt", "format": "lines"}}
    read = [source] if isinstance(source, str) else source
    jobs = {"a": {"from": source, "steps": steps, **job}}
    return {"inputs": {name: inputs[name] for name in read}, "jobs": jobs}


@pytest.mark.parametrize("before", BEFORE)
@pytest.mark.parametrize("source", ["t", "lines"])
def test_a_text_key_is_that_of_its_row(run, source, before):
    run.write({"t.csv": sales(3000, 40), "t.txt": sales(3000, 40, header="")})
    first = [SPLIT, {"derive": {"price": "units / 7"}}] if source == "lines" else []
    document = workflow([*first, *BEFORE[before]], source, reducers=3)
    combined = run(document, split_size=30_000)
    assert combined.rows("o")
    assert combined.everything() == run(document, combine=False).everything()


def test_a_key_meets_itself_from_clean_splits_unclean_ones_and_other_sources(run):
    unclean = sales(2000, 40).replace("Bern,", '"Be""rn" ,', 3) + "Oslo,item number 1,1\n"
    run.write({"t.csv": unclean + sales(2001, 40, header=""), "u.csv": sales(500, 40)})
    document = workflow([], ["t", "u"], reducers=5, bad_records=9)
    combined = run(document, split_size=20_000)
    assert len({row[:2] for row in combined.rows("o")}) == len(combined.rows("o")) >= 200
    assert combined.everything() == run(document, combine=False).everything()


@pytest.mark.slow
def test_groups_that_outgrow_memory_are_written_in_turns_and_merged_by_sql(run):
    run.write({"t.csv": sales(200_000, 10**9)})
    document = workflow([], reducers=1)
    combined = run(document, memory=32_000_000)
    assert len(combined.rows("o")) > 199_000
    assert combined.everything() == run(document, combine=False).everything()


def test_a_long_key_that_a_step_repeats_is_not_held_for_each_row(run):
    steps = [{"derive": {"n": "range(40000)", "k": "line || '!'"}}, {"explode": "n"}]
    steps += [{"aggregate": {"by": ["k"], "values": {"total": "sum(n)"}}}, {"output": "o"}]
    document = {"inputs": {"t": "t.txt"}, "jobs": {"a": {"from": "t", "steps": steps}}}
    result = run(document, {"t.txt": "x" * 70_000 + "\n"})
    assert result.rows("o") == [("x" * 70_000 + "!", sum(range(40_000)))]


LENGTHS = "def mapper(row, ctx):\n    yield {'k': str(len(row['k'])), 'n': row['n']}\n"


@pytest.mark.parametrize(
    "before",
    [[], [{"python": {"code": LENGTHS, "columns": {"k": "varchar", "n": "bigint"}}}]],
    ids=["shuffled", "given to code"],
)
def test_a_long_text_that_a_step_repeats_passes_in_small_batches(run, before):
    steps = [{"derive": {"n": "range(33000)", "k": "line || '!'"}}, {"explode": "n"}, *before]
    values = {"total": "sum(n)", "longest": "max(length(k))"}
    steps += [{"aggregate": {"by": ["n"], "values": values}}, {"output": "o"}]
    document = {"inputs": {"t": "t.txt"}, "jobs": {"a": {"from": "t", "steps": steps}}}
    memory = (512 if before else 256) << 20  # code runs in a second process
    result = run(document, {"t.txt": "x" * 20_000 + "\n"}, combine=False, memory=memory)
    longest = len("20001") if before else 20_001
    assert sorted(result.rows("o")) == [(n, n, longest) for n in range(33_000)]


def test_each_text_is_shuffled_once_however_many_keys_there_are(run):
    columns = [f"c{n}" for n in range(20)]
    rows = (",".join(f"the text {row} of {column}" for column in columns) for row in range(1000))
    text = "\n".join([",".join(columns), *rows])
    steps = [{"aggregate": {"by": columns}}, {"output": "o"}]
    document = {"inputs": {"t": "t.csv"}, "jobs": {"a": {"from": "t", "steps": steps}}}
    scan, merge = (e for e in run(document, {"t.csv": text}).events if isinstance(e, TaskEnded))
    assert scan.bytes < merge.bytes < 2.5 * scan.bytes


@pytest.mark.parametrize("column", [HELD_ROW, SPACED])
def test_a_kernels_hidden_column_is_not_for_users(run, column):
    with pytest.raises(WorkflowError, match=column):
        run(workflow([{"derive": {column: "7"}}]), {"t.csv": sales(10, 3)})


def test_a_value_that_fails_names_its_step_and_a_remedy(run):
    document = workflow([])
    document["jobs"]["a"]["steps"][0]["aggregate"]["values"] = {"n": "sum(item::integer)"}
    error = run(document, {"t.csv": sales(10, 3)}).errors()["a"]
    assert "step 1 (aggregate)" in error
    assert "try_cast" in error


@pytest.mark.parametrize(
    ("by", "value", "compiled"),
    [
        (["shop"], "count(item) filter (units > 1) + sum(price * units)", True),
        (["shop", "units"], "min(price)", True),
        (["price"], "count(*)", False),
        (["shop"], "min(item)", False),
        (["shop"], "stddev(price)", False),
        ([], "count(*)", False),
    ],
)
def test_which_aggregates_are_compiled(tmp_path, by, value, compiled):
    (tmp_path / "t.csv").write_text(sales(10, 3))
    document = workflow([])
    document["jobs"]["a"]["steps"][0] = {"aggregate": {"by": by, "values": {"v": value}}}
    scan, reduce = plan(check(Request(document, tmp_path, {}, {}), True), Passes()).stages
    assert any(isinstance(node.op, CombineQuery) for node in scan.program.walk()) == compiled
    assert isinstance(reduce.program.nodes[0].op, MergeQuery) == compiled
