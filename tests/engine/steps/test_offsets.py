"""Text with an offset means the same moment by every route to a timestamp or a date."""

from datetime import date, datetime, time

import pytest

MOMENT = datetime(2025, 3, 2, 4, 30)
ROUTES = {
    "s::timestamp": MOMENT,
    "try_cast(s as datetime)": MOMENT,
    "s::timestamp_ms": MOMENT,
    "s::timestamp_ns": MOMENT,
    "s::timestamptz::timestamp": MOMENT,
    "trim(s || ' ')::timestamp": MOMENT,
    "s::date": date(2025, 3, 2),
    "date(s)": date(2025, 3, 2),
    "s::time": time(4, 30),
    "timestamp '{}'": MOMENT,
    "$text::timestamp": MOMENT,
    "coalesce(null::timestamp, '{}')": MOMENT,
    "([s]::timestamp[])[1]": MOMENT,
    "list_transform([s], lambda v: v::timestamp)[1]": MOMENT,
    "to_json(s)::timestamp": MOMENT,
    "from_json(to_json([s]), '[\"timestamp\"]')[1]": MOMENT,
    "t": MOMENT,
    "t = s": True,
    "t in (s)": True,
    "t = '{}'": True,
    "t between '{0}' and '{0}'": True,
    "t::date = '{}'": True,
    "date_diff('minute', t, '{}')": 0,
    "s = '{}'": True,
    "s = coalesce(null, '{}')": True,
}


@pytest.mark.parametrize(
    "text",
    ["2025-03-01T23:30:00-05:00", "2025-03-01 23:30-05", "2025-03-01 23:30:00 America/New_York"],
)
def test_every_route_agrees(run, text):
    routes = {f"c{n}": sql.format(text) for n, sql in enumerate(ROUTES)}
    workflow = {
        "params": {"text": ""},
        "inputs": {"t": {"path": "in.csv", "types": {"s": "varchar", "t": "timestamp"}}},
        "jobs": {"a": {"from": "t", "steps": [{"output": {"name": "o", "select": routes}}]}},
    }
    (row,) = run(workflow, {"in.csv": f"s,t\n{text},{text}\n"}, params={"text": text}).rows("o")
    assert dict(zip(ROUTES, row, strict=True)) == ROUTES


def test_a_split_reads_a_date_only_from_midnight_in_utc(run):
    workflow = """
    inputs: {t: {path: in.txt}}
    jobs:
      a:
        from: t
        bad_records: 9
        steps: [{split: {columns: {d: {field: 1, type: date}}}}, {output: o}]
    """
    lines = "2025-03-01T19:00:00-05:00\n2025-03-01T00:00:00-05:00\n"
    result = run(workflow, {"in.txt": lines})
    assert result.rows("o") == [(date(2025, 3, 2),)]
    assert [row[1] for row in result.rows("a_rejects")] == [2]


def test_an_unknown_zone_is_not_dropped(run):
    workflow = """
    inputs: {t: {path: in.txt}}
    jobs:
      a:
        from: t
        steps: [{select: {t: "try_cast(line as timestamp)"}}, {output: {name: o, format: jsonl}}]
      b: {from: t, steps: [{select: {t: "line::timestamp"}}, {output: p}]}
    """
    result = run(workflow, {"in.txt": "2025-03-01 10:00:00 PM\n"})
    assert (result.rows("o"), result.job("b")["status"]) == ([(None,)], "failed")
