import pytest

from tests.engine.running import EXAMPLES


def test_fields_become_typed_columns_and_quotes_mean_nothing(chain):
    steps = "[{split: {separator: '|', columns: {b: 2, n: {field: 3, type: bigint}}}}]"
    result = chain(steps, '1|"x|7\n\n2||\n3|é| 09 |more\n', "in.txt")
    assert result.rows("o") == [('"x', 7), ("", None), ("é", 9)]
    assert result.counters()["a"]["engine"] == {
        "input_records": 4, "dropped_records": 1, "bad_records": 0, "output_records": 3,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("type_", "value"),
    [("bigint", "1.5"), ("bigint", "lots"), ("tinyint", "300"), ("decimal(5,2)", "1.234"),
     ("date", "2026-01-31 10:00"), ("double", "1e999")],
)  # fmt: skip
def test_a_type_rejects_what_it_cannot_hold_exactly(chain, type_, value):
    steps = [{"split": {"columns": {"v": {"field": 2, "type": type_}}}}]
    error = chain(steps, "x,\n" * 1500 + f"x,{value}\n", "in.txt", split_size=2000).errors()["a"]
    advice = "Declare a type that holds it."
    if value in ("lots", "1e999"):
        advice = "Declare it varchar, or set bad_records to put such lines aside."
    assert error == (
        f'job a, step 1 (split): in.txt line 1,501: field 2 is "{value}", not a {type_}.\n{advice}'
    )


@pytest.mark.parametrize("split_size", [3, 1000])
def test_bad_records_are_set_aside_up_to_the_budget(chain, split_size):
    steps, lines = "[{split: {columns: {n: {field: 2, type: int}}}}]", "a,1\nb\nc,3\nd,x\n"
    result = chain(steps, lines, "in.txt", {"bad_records": 2}, split_size=split_size)
    assert result.rows("o") == [(1,), (3,)]
    assert result.rows("a_rejects") == [
        ("in.txt", 2, "b", "the line has 1 of the 2 fields that the step needs"),
        ("in.txt", 4, "d,x", 'field 2 is "x", not an integer'),
    ]
    over = chain(steps, lines, "in.txt", {"bad_records": 1}, split_size=split_size)
    assert "line 4" in over.errors()["a"]
    assert "one more than the 1 allowed" in over.errors()["a"]
    assert not over.outputs()


def test_only_columns_that_the_job_uses_can_make_a_record_bad(chain):
    steps = "[{split: {columns: {k: 1, n: {field: 2, type: int}}}}, {select: [k]}]"
    assert chain(steps, "a,1\nb,x\n", "in.txt").rows("o") == [("a",), ("b",)]


def test_a_bad_record_is_traced_through_earlier_steps(chain):
    split = {"column": "pair", "separator": ":", "columns": {"n": {"field": 2, "type": "int"}}}
    steps = [{"filter": "k > 1"}, {"split": split}]
    error = chain(steps, 'k,pair\n1,a:x\n2,"a\nb:2"\n3,a:y\n').errors()["a"]
    assert 'step 2 (split): in.csv line 5: field 2 is "y"' in error


@pytest.mark.parametrize("merge", [True, False])
def test_lines_that_no_job_takes_get_one_warning(run, tmp_path, merge):
    feed = (EXAMPLES / "telecom/data/feed-01.csv").read_text()
    run.write({"feed.csv": f"{feed}a,b,c\n\nd,e\n"})
    workflow = EXAMPLES / "telecom/workflow.yaml"
    result = run(workflow, inputs={"feed": tmp_path / "feed.csv"}, merge=merge, split_size=9000)
    assert result.report["warnings"] == [
        "2 lines were left out, having a number of fields that no job takes. "
        "feed.csv line 401 has 3."
    ]
    assert not run(workflow, merge=merge).report["warnings"]


def test_a_bad_record_after_a_shuffle_has_no_place(chain):
    steps = "[distinct, {split: {columns: {n: {field: 1, type: int}}}}]"
    result = chain(steps, "x\n", "in.txt", {"bad_records": 1})
    assert result.rows("a_rejects") == [(None, None, "x", 'field 1 is "x", not an integer')]
