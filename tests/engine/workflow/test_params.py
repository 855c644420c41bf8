import datetime

import duckdb
import pytest

from engine.sql.connection import connect

WORKFLOW = """
params: {text: x, share: 0.5, digits: 1, day: 2026-01-31, on: false, n: 1, part: a}
inputs: {t: {path: "in-${part}.csv"}}
jobs:
  a:
    from: t
    steps:
      - top: {n: $n, order: v}
      - select:
          text: $text
          rest: round(1 - $share, $digits)
          day: $day + $n
          flag: $on
          big: $n * 2000000000
      - output: {name: o, format: parquet}
"""


def test_parameters_are_values_of_their_defaults_type(run):
    hostile = "'; drop table t; -- $n \0 \\"
    params = {"text": hostile, "share": "0.85", "digits": "2", "day": "2026-02-27", "ON": "true"}
    result = run(WORKFLOW, {"in-b.csv": "v\n1\n2\n3\n"}, params=params | {"n": "2", "part": "b"})
    assert result.rows("o") == [(hostile, 0.15, datetime.date(2026, 3, 1), True, 4_000_000_000)] * 2


def test_a_column_name_is_only_a_name(run):
    column = "x\" from read_text('in.csv') --"
    steps = [{"derive": {column: "v + 1"}}, {"aggregate": {"by": [column]}}, {"output": "o"}]
    document = {"inputs": {"t": {"path": "in.csv"}}, "jobs": {"a": {"from": "t", "steps": steps}}}
    result = run(document, {"in.csv": "v\n1\n"})
    assert (list(result.outputs()["o"]["columns"]), result.rows("o")) == ([column], [(2,)])


def test_a_tasks_connection_reaches_only_its_folder(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "other.txt").write_text("private")
    connection = connect([tmp_path / "run"])
    connection.execute(f"COPY (SELECT 1) TO '{tmp_path}/run/part.csv'")
    for query in (
        f"FROM read_text('{tmp_path}/run/../other.txt')",
        "SET enable_external_access = true",
    ):
        with pytest.raises(duckdb.Error):
            connection.execute(query)
