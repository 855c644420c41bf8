"""sort, top, distinct and window."""

import random

import pytest

RNG = random.Random(4)
ROWS = [(n, RNG.choice([None, *range(-9, 9)]), RNG.choice("abc")) for n in range(9000)]
CSV = "n,v,k\n" + "".join(f"{n},{'' if v is None else v},{k}\n" for n, v, k in ROWS)
SHAPES = [{}, {"split_size": 20_000, "job": {"reducers": 5}}]


def falling(row):
    return row[1] is None, -(row[1] or 0)


@pytest.mark.parametrize("shape", SHAPES)
def test_sort_is_total_across_parts_and_keeps_ties_in_order(chain, shape):
    result = chain("[{sort: v desc}]", CSV, **shape)
    assert result.rows("o") == sorted(ROWS, key=falling)
    sizes = [part["rows"] for part in result.outputs()["o"]["parts"]]
    assert len(sizes) == shape.get("job", {}).get("reducers", 1)
    assert sum(size > 0 for size in sizes) >= min(3, len(sizes))


def test_sort_by_an_expression_with_nulls_first(chain):
    result = chain("[{sort: [abs(v) nulls first, n desc]}, {select: [n]}]", CSV, **SHAPES[1])
    ordered = sorted(ROWS, key=lambda row: (-1 if row[1] is None else abs(row[1]), -row[0]))
    assert result.rows("o") == [row[:1] for row in ordered]


@pytest.mark.parametrize("shape", SHAPES)
def test_top_overall_and_by_group(chain, shape):
    ordered = sorted(ROWS, key=falling)
    assert chain("[{top: {n: 4, order: v desc}}]", CSV, **shape).rows("o") == ordered[:4]
    by_group = [row for k in "abc" for row in [r for r in ordered if r[2] == k][:2]]
    assert chain("[{top: {n: 2, order: v desc, by: k}}]", CSV, **shape).rows("o") == by_group


@pytest.mark.parametrize("shape", SHAPES)
def test_distinct_keeps_the_first_row_of_a_key(chain, shape):
    firsts = {row[1]: row for row in reversed(ROWS)}
    assert set(chain("[{distinct: {by: v}}]", CSV, **shape).rows("o")) == set(firsts.values())
    pairs = chain("[{select: [v, k]}, distinct]", CSV, **shape).rows("o")
    assert sorted(pairs, key=repr) == sorted({row[1:] for row in ROWS}, key=repr)


def test_ties_after_a_shuffle_do_not_depend_on_the_partitions(chain):
    steps = "[{aggregate: {by: n, values: {c: count(*)}}}, {top: {n: 3, order: c}}]"
    for shape in SHAPES:
        assert chain(steps, CSV, **shape).rows("o") == [(0, 1), (1, 1), (2, 1)]


def test_window_functions_ranks_and_frames(chain):
    content = "k,t,v\na,1,10\nb,1,5\na,2,20\na,2,30\na,3,40\n"
    values = {"gap": "v - lag(v)", "place": "rank()", "row": "row_number()", "total": "sum(v)"}
    window = {"by": "k", "order": "t", "values": values}
    assert sorted(chain([{"window": window}], content, split_size=7).rows("o")) == [
        ("a", 1, 10, None, 1, 1, 10),
        ("a", 2, 20, 10, 2, 2, 60),
        ("a", 2, 30, 10, 2, 3, 60),
        ("a", 3, 40, 10, 4, 4, 100),
        ("b", 1, 5, None, 1, 1, 5),
    ]
    framed = chain([{"window": window | {"frame": "rows 1 preceding"}}], content).rows("o")
    assert [(row[4], row[6]) for row in sorted(framed)] == [
        (1, 10),
        (2, 30),
        (2, 50),
        (4, 70),
        (1, 5),
    ]


@pytest.mark.parametrize("wrap", ["{}", "[{}]"])
def test_intervals_sort_by_their_length_across_parts(chain, wrap):
    length = wrap.format("if(v % 2 = 0, to_hours(v * 10), to_days(v::int // 2))")
    steps = [{"derive": {"x": length}}, {"sort": ["x", "v"]}, {"select": ["v"]}]
    values = [3, 8, 1, 0, 5, 2, 7, 4, 6]
    content = "v\n" + "".join(f"{v}\n" for v in values)
    result = chain(steps, content, job={"reducers": 3}, split_size=6).rows("o")
    assert sorted(result) == [(v,) for v in range(9)]
    if wrap == "{}":
        hours = {v: v // 2 * 24 if v % 2 else v * 10 for v in values}
        assert [v for (v,) in result] == sorted(values, key=lambda v: (hours[v], v))


def test_no_rows_still_give_every_part(chain):
    result = chain("[{filter: false}, {sort: n}]", "n\n1\n", job={"reducers": 3})
    assert [part["rows"] for part in result.outputs()["o"]["parts"]] == [0, 0, 0]


COUNTING_FILES = """
import glob

def setup(ctx):
    ctx.files = len(glob.glob(ctx.config["pattern"]))

def mapper(row, ctx):
    yield row["n"], ctx.files
"""


@pytest.mark.parametrize("order", ["v desc", "n desc"])
def test_a_sort_deletes_its_shuffle_files_as_it_passes_their_keys(chain, tmp_path, order):
    config = {"pattern": str(tmp_path / "*/.mrweb/work/*/stage-1-*/*")}
    columns = {"n": "bigint", "files": "bigint"}
    steps = [
        {"derive": {"ballast": "repeat(k, 2000)"}},
        {"sort": order},
        {"python": {"code": COUNTING_FILES, "config": config, "columns": columns}},
    ]
    result = chain(steps, CSV, split_size=30_000, memory=48_000_000, job={"reducers": 12})
    numbers, files = zip(*result.rows("o"), strict=True)
    expected = sorted(ROWS, key=falling) if order == "v desc" else ROWS[::-1]
    assert list(numbers) == [row[0] for row in expected]
    assert files[0] >= 12 and files[-1] < files[0] * 0.7


@pytest.mark.parametrize(
    "value",
    ["k::enum('a', 'b', 'c')", "[k::enum('a', 'b', 'c')]", "md5(k)::uuid", "{'a': [n::hugeint]}"],
)
def test_values_survive_a_sort_that_reads_parts_of_files(chain, value):
    steps = [{"derive": {"x": value}}, {"sort": "v desc"}, {"derive": {"x": "x::varchar"}}]
    cut, whole = chain(steps, CSV, **SHAPES[1]), chain(steps, CSV, job={"reducers": 1})
    assert cut.rows("o") == whole.rows("o")
    assert len(cut.rows("o")) == len(ROWS)
