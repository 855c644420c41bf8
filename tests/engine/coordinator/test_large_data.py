"""Data far larger than a worker's memory. A worker that went over its limit would be killed."""

import contextlib

import duckdb
import pytest

from engine.executors.local import LocalPool

MEMORY = 40_000_000
ROWS = 2_000_000


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """Ten times the memory limit, with one key in nine rows of ten."""
    path = tmp_path_factory.mktemp("large") / "skewed.csv"
    duckdb.execute(
        f"""
        COPY (
            SELECT if(n % 10 = 0, 'k' || n % 1000, 'hot') AS k, n * 7919 % {ROWS} AS n,
                   repeat(md5(n::VARCHAR), 6) AS pad
            FROM range({ROWS}) AS numbers(n)
        ) TO '{path}'
        """
    )
    assert path.stat().st_size > 10 * MEMORY
    yield path
    path.unlink()


REDUCER = """
def reducer(key, rows, ctx):
    count, last = 0, -1
    for row in rows:
        assert row["n"] > last
        count, last = count + 1, row["n"]
    yield {"k": key["k"], "rows": count}
"""


def test_sorting_joining_and_a_group_larger_than_memory(run, skewed):
    reduce = {"by": "k", "order": "n", "code": REDUCER, "columns": {"k": "text", "rows": "bigint"}}
    jobs = {
        "ordered": [{"sort": "n desc"}, {"output": {"name": "ordered", "format": "parquet"}}],
        "groups": [{"reduce": reduce}, {"output": "groups"}],
        "joined": [
            {"join": {"with": "groups", "by": "k", "how": "full"}},
            {"aggregate": {"values": {"pairs": "count(rows)", "padding": "sum(strlen(pad))"}}},
            {"output": "joined"},
        ],
    }
    document = {
        "inputs": {"t": {"path": str(skewed)}},
        "jobs": {name: {"from": "t", "steps": steps} for name, steps in jobs.items()},
    }
    # A real run has new workers. The shared ones still hold memory from other tests.
    with contextlib.closing(LocalPool(2)) as pool:
        result = run(document, memory=MEMORY, pool=pool)
    assert not result.errors()
    assert dict(result.rows("groups")) == {f"k{k}": ROWS // 1000 for k in range(0, 1000, 10)} | {
        "hot": ROWS * 9 // 10
    }
    assert result.rows("joined") == [(ROWS, ROWS * 192)]
    numbered = f"SELECT n, row_number() OVER () AS i FROM '{result.folder}/ordered/*.parquet'"
    assert duckdb.execute(f"SELECT count_if(n + i = {ROWS}) FROM ({numbered})").fetchall() == [
        (ROWS,)
    ]
