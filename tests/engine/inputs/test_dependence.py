"""Which jobs an ambiguity stops, and what turns up after an input's sample, through whole runs."""

import gzip
import os
from datetime import UTC, datetime, timedelta

import pytest

from engine import WorkflowError


def workflow(inputs, **jobs):
    return {
        "format": 1,
        "inputs": inputs,
        "jobs": {
            name: {"from": source, "steps": [*steps, {"output": f"{name}_rows"}]}
            for name, (source, *steps) in jobs.items()
        },
    }


def total(value, *by):
    return {"aggregate": {"by": list(by), "values": {"x": value}}}


def test_an_ambiguity_stops_only_the_jobs_that_depend_on_it(run):
    files = {"t.csv": "day,v,n,took\n01/02/2026,1.1,1,9:30\n03/04/2026,1.10,5,30:15\n"}
    result = run(
        workflow(
            {"d": "t.csv"},
            months=("d", total("max(month(day))")),
            versions=("d", total("sum(n)", "v")),
            amounts=("d", total("sum(v)")),
            others=("d", total("sum(took)::varchar")),
        ),
        files,
    )
    errors = result.errors()
    assert list(errors) == ["months", "versions"]
    assert 't.csv line 2: "01/02/2026" in day' in errors["months"]
    assert 'date_format: "%d/%m/%Y" (it is 1 February 2026)' in errors["months"]
    assert "types: {v: varchar}" in errors["versions"]
    assert result.rows("amounts_rows") == [(2.2,)]
    assert result.rows("others_rows") == [("39:45:00",)]


def test_what_turns_up_late_is_used_and_never_dropped(run):
    files = {
        "a.jsonl": '{"u":"a"}\n' * 120_000 + '{"u":"a","refund":5}\n',
        "b.jsonl": '{"tags":[]}\n' * 30_000 + '{"tags":[{"w":3},{"w":4}]}\n',
        "c.jsonl": '{"u":"a"}\n' * 120_000 + '{"u":"b","refund":5}\n',
        "d.csv.gz": gzip.compress(b"k,v\n" + b"abcdef,7\n" * 30_000 + b"Total,210000\n"),
    }
    inputs = {name[0]: name for name in files}
    result = run(
        workflow(
            inputs,
            key=("a", total("sum(refund)")),
            element=("b", {"explode": "tags"}, total("sum(tags.w)")),
            passed=("c", {"derive": {"u": "upper(u)"}}, {"filter": "u = 'B'"}),
            counted=("c", total("count(*)")),
            packed=("d", total("sum(v)")),
        ),
        files,
        split_size=200_000,
    )
    names = ("key", "element", "passed", "packed")
    assert [result.rows(f"{name}_rows") for name in names] == [
        [(5,)],
        [(7,)],
        [("B", 5)],
        [(210_000,)],
    ]
    assert result.counters()["packed"]["engine"]["left_out_records"] == 1
    with pytest.raises(WorkflowError, match="no column refnud"):
        run(workflow({"a": "a.jsonl"}, key=("a", total("sum(refnud)"))))


def test_logs_as_servers_write_them(run, tmp_path):
    stamp = "[05/Mar/2025:10:00:03 +0100]"
    access = (
        f'192.0.2.2 - ops team {stamp} "GET /old" 200 6 "-" "-"\n'
        f'a.test:443 192.0.2.3 - - {stamp} "GET /\\xc3\\xa9%20 HTTP/1.1" - 6 "-" "\\x22a\\x22"\n'
        f'192.0.2.4, 198.51.100.1 - al {stamp} "GET / HTTP/1.1" 200 - "-" "C:\\\\x"\n'
    )
    system = tmp_path / "system.log"
    system.write_text(
        "Dec 31 23:59:00 h1 kernel: a\n"
        "Jan  1 00:01:00 h1 sshd[7]: b\n"
        "2025-01-01T02:02:00.5+02:00 h1 : c\n"
        '<34>1 2025-01-01T00:03:00Z h2 su 9 ID47 [x@1 k="a\\]"] d\n'
    )
    os.utime(system, (datetime(2025, 1, 2, tzinfo=UTC).timestamp(),) * 2)
    columns = ["client", "user", "path", "status", "agent"]
    typed = {"a": {"field": 1, "type": "double"}, "b": {"field": 2, "type": "date"}}
    result = run(
        workflow(
            {"access": "access.log", "system": str(system), "fields": "fields.txt"},
            web=("access", {"regex": {"preset": "nginx"}}, {"select": columns}),
            host=("system", {"regex": {"preset": "syslog"}}),
            cut=("fields", {"split": {"separator": "|", "columns": typed}}),
        ),
        {"access.log": access, "fields.txt": "$1,200.50|31 Jan 2026\nNaN|NA\n"},
    )
    assert result.rows("web_rows") == [
        ("192.0.2.2", "ops team", "/old", 200, "-"),
        ("192.0.2.3", "-", "/é%20", None, '"a"'),
        ("192.0.2.4", "al", "/", 200, "C:\\x"),
    ]
    new_year = datetime(2025, 1, 1)
    assert result.rows("host_rows") == [
        (new_year - timedelta(minutes=1), "h1", "kernel", None, "a"),
        (new_year + timedelta(minutes=1), "h1", "sshd", 7, "b"),
        (new_year + timedelta(seconds=120.5), "h1", None, None, "c"),
        (new_year + timedelta(minutes=3), "h2", "su", 9, "d"),
    ]
    assert result.rows("cut_rows") == [(1200.5, datetime(2026, 1, 31).date()), (None, None)]
