"""Amounts add up and round as they do on paper."""

import math
import random
from decimal import Decimal

import pytest

AMOUNTS = "x\n" + "0.10\n" * 10 + "19.99\n" * 1000


def workflow(*steps, **input_):
    job = {"from": "t", "steps": [*steps, {"output": "o"}]}
    return {"inputs": {"t": {"path": "in.csv", **input_}}, "jobs": {"a": job}}


@pytest.mark.parametrize("options", [{}, {"split_size": 700}, {"combine": False}])
def test_a_sum_of_amounts_is_the_double_nearest_to_their_total(run, options):
    values = {
        "sum": "sum(x)",
        "method": "x.sum()",
        "avg": "avg(x)",
        "some": "sum(x) filter (x < 1)",
        "none": "sum(x) filter (x < 0)",
        "distinct": "sum(distinct x + 0.1)",
        "weighted": "weighted_avg(x, 1)",
        "single": "sum(x::float)",
    }
    steps = [{"counter": {"name": "all", "add": "x"}}, {"aggregate": {"values": values}}]
    result = run(workflow(*steps), {"in.csv": AMOUNTS}, **options)
    mean = 19991.0 / 1010
    assert result.rows("o") == [(19991.0, 19991.0, mean, 1.0, None, 20.29, mean, 19991.0)]
    assert result.job("a")["counters"]["user"] == {"all": 19991.0}


def test_running_sums_and_sums_of_lists_are_exact(run):
    steps = [
        {"window": {"frame": "rows unbounded preceding", "values": {"running": "sum(x)"}}},
        {"derive": {"listed": "list_sum([x, x, x])"}},
    ]
    rows = run(workflow(*steps), {"in.csv": "x\n" + "0.10\n" * 30}).rows("o")
    assert sorted(rows) == [(0.1, n / 10, 0.3) for n in range(1, 31)]


@pytest.mark.parametrize(("places", "digits"), [(2, 4), (2, 14), (4, 13), (9, 11), (0, 15)])
def test_amounts_of_any_size_add_up(run, places, digits):
    draw = random.Random(digits)
    amounts = [
        (n % 5, Decimal(draw.randrange(-(10**digits) // 2, 10**digits)).scaleb(-places))
        for n in range(2000)
    ]
    text = "k,x\n" + "".join(f"{key},{amount:f}\n" for key, amount in amounts)
    step = {"aggregate": {"by": "k", "values": {"x": "sum(x)"}}}
    result = run(workflow(step, types={"x": "double"}), {"in.csv": text}, split_size=9000)
    totals = [(key, float(sum(a for k, a in amounts if k == key))) for key in range(5)]
    assert sorted(result.rows("o")) == totals


@pytest.mark.parametrize(
    "numbers",
    [[2**-10] * 3, [1e-300, 3e-300], [1e300, 1e300], [math.inf, 1.5], [1 / 3], [2.0**62, 2.0**61],
     [9e9, 2**-10], [1e10, 2**-10], [-1e10, 2**-10]],
)  # fmt: skip
def test_other_doubles_lose_nothing(run, numbers):
    text = "x\n" + "".join(f"{number!r}\n" for number in numbers)
    step = {"aggregate": {"values": {"x": "sum(x)"}}}
    assert run(workflow(step, types={"x": "double"}), {"in.csv": text}).rows("o") == [
        (sum(numbers),)
    ]


def test_python_gets_floats_and_its_counters_add_up(run):
    code = "def mapper(row, ctx):\n    assert type(row['x']) is float\n    ctx.count('x', row['x'])"
    result = run(workflow({"python": {"code": code}}), {"in.csv": AMOUNTS}, split_size=700)
    assert result.job("a")["counters"]["user"] == {"x": 19991.0}


@pytest.mark.parametrize("types", [{}, {"a": "decimal(18,2)", "b": "decimal(18,2)"}])
def test_a_half_rounds_away_from_zero(run, types):
    expected = {
        "round(a / b, 2)": 1.01,
        "round(-a / b, 2)": -1.01,
        "round(2.01 / 2, 2)": 1.01,
        "(a / b).round(2)": 1.01,
        "round(a / b * 100)": 101,
        "round(round(round(round(a / b, 5), 4), 3), 2)": 1.01,
        "(a / b)::decimal(9,2)": Decimal("1.01"),
        "list_transform([a], lambda v: round(v / 2, 2))[1]": 1.01,
        "round(1.00499999999999::double * b / 2, 2)": 1.0,
        "round(b * 1e15 + 1)": 2e15 + 1,
        "round(1.005, 2)": Decimal("1.01"),
    }
    step = {"select": {f"c{n}": sql for n, sql in enumerate(expected)}}
    (row,) = run(workflow(step, types=types), {"in.csv": "a,b\n2.01,2.00\n"}).rows("o")
    assert dict(zip(expected, row, strict=True)) == expected
