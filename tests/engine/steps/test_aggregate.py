import statistics

import pytest

VALUES = [3, -8, 2**53 + 1, 14, 3, 0, 77]
ROWS = "k,v\n" + "".join(f"a,{value}\n" for value in VALUES) + "a,\n"


@pytest.mark.parametrize("combine", [True, False])
def test_each_combinable_aggregate_gives_the_whole_answer(chain, combine):
    small = [value for value in VALUES if value < 100]
    expected = {
        "count(*)": 8, "count(v)": 7, "sum(v)": sum(VALUES), "min(v)": -8, "max(v)": 2**53 + 1,
        "count_if(v = 3)": 2, "bool_and(v > 0)": False, "bool_or(v > 0)": True,
        "bit_or(v) filter (v between 0 and 20)": 15, "bit_and(v) filter (v in (3, 14))": 2,
        "bit_xor(v) filter (v in (3, 14))": 14, "approx_count_distinct(v)": 6,
        "k || (max(v) - min(v))": f"a{2**53 + 9}", "avg(v) filter (v > 2 ** 60)": None,
    }  # fmt: skip
    for function, oracle in {
        "avg": statistics.mean, "mean": statistics.mean, "stddev": statistics.stdev,
        "stddev_samp": statistics.stdev, "stddev_pop": statistics.pstdev,
        "variance": statistics.variance, "var_samp": statistics.variance,
        "var_pop": statistics.pvariance,
    }.items():  # fmt: skip
        for type_ in ("integer", "double", "decimal(9,2)"):
            sql = f"{function}(try_cast(v as integer)::{type_})"
            expected[sql] = pytest.approx(oracle(small), rel=1e-12)
    values = {f"v{number}": sql for number, sql in enumerate(expected)}
    result = chain(
        [{"aggregate": {"by": "k", "values": values}}], ROWS, split_size=9, combine=combine
    )
    assert result.rows("o") == [("a", *expected.values())]
    assert (result.job("a")["shuffled"]["records"] < 8) == combine


def test_aggregates_without_a_combiner_see_rows_in_order(chain):
    values = {"m": "median(v)", "d": "count(distinct v)", "l": "list(v)", "n": "count(*)"}
    result = chain([{"aggregate": {"by": "k", "values": values}}], ROWS, split_size=9)
    assert result.rows("o") == [("a", 3, 6, [*VALUES, None], 8)]


@pytest.mark.parametrize("combine", [True, False])
def test_no_rows_give_one_row_only_without_a_key(chain, combine):
    steps = "[{filter: false}, {aggregate: {%s values: {n: count(*), s: avg(v)}}}]"
    assert chain(steps % "", ROWS, combine=combine).rows("o") == [(0, None)]
    assert chain(steps % "by: k,", ROWS, combine=combine).rows("o") == []


def test_keys_are_values_and_not_text_put_together(chain):
    content = "a,b\n1,23\n12,3\n1,23\n,3\n,3\n"
    result = chain(
        "[{aggregate: {by: [a, b], values: {n: count(*)}}}]",
        content,
        job={"reducers": 3},
        split_size=5,
    )
    assert set(result.rows("o")) == {(1, 23, 2), (12, 3, 1), (None, 3, 2)}
    assert len(result.outputs()["o"]["parts"]) == 3


def test_a_group_of_zeros_has_no_sign(chain):
    steps = "[{aggregate: {by: x, values: {n: count(*)}}}]"
    assert repr(chain(steps, "x\n-0.0\n0.0\n").rows("o")) == "[(0.0, 2)]"
