"""Records of several lines, line numbers, and rows that are written in the workflow."""

import datetime
import gzip

import pytest

from engine import WorkflowError
from engine.storage.cache import Cache

ENTRIES = [f"é{n} start" + "\n  more" * (n % 4) + "\n" * (n % 5 == 0) for n in range(40)]
LOG = "title\nbefore\n" + "\n".join(ENTRIES)
TABLE = "id,note\n" + "".join(f'{n},"a\nb"\n' if n % 3 else f"{n},c\n\n" for n in range(30))


def copying(**inputs):
    jobs = {
        f"of_{name}": {"from": name, "bad_records": 1, "steps": [{"output": name}]}
        for name in inputs
    }
    return {"inputs": inputs, "jobs": jobs}


def numbered(text, start):
    return [n for n, line in enumerate(text.split("\n"), 1) if line[:1] and line[0] in start]


@pytest.mark.parametrize("split_size", [None, 7, 100])
def test_records_and_their_lines_are_the_same_at_any_split_size(run, split_size):
    files = {
        "a.log": LOG,
        "b.log.gz": gzip.compress(LOG.replace("\n", "\r\n").encode()),
        "c.log": LOG.encode().replace(b"7 start", b"7 \xff", 1),
        "t.csv": TABLE,
        "j.jsonl": '{"a": 1}\n\n{"a": 2}\n' * 5,
    }
    at = {"line_column": "at"}
    entries = at | {"record_start": r"^é\d+ ", "skip": 1, "encoding": "utf-8"}
    document = copying(
        plain=entries | {"path": "a.log"},
        packed=entries | {"path": "b.log.gz"},
        damaged=entries | {"path": "c.log"},
        lines=at | {"path": "a.log"},
        table=at | {"path": "t.csv"},
        objects=at | {"path": "j.jsonl"},
    )
    result = run(document, files, split_size=split_size)
    expected = [("before", 2), *zip(ENTRIES, numbered(LOG, "é"), strict=True)]
    assert result.rows("plain") == result.rows("packed") == expected
    assert result.rows("damaged") == expected[:8] + expected[9:]
    assert [row[1] for row in result.rows("of_damaged_rejects")] == [expected[8][1]]
    assert result.rows("lines") == [(line, n) for n, line in enumerate(LOG.split("\n"), 1)]
    assert [row[2] for row in result.rows("table")] == numbered(TABLE, "0123456789")
    assert [row[1] for row in result.rows("objects")] == numbered(files["j.jsonl"], "{")


def test_rows_in_the_workflow_have_their_values_types(run):
    rows = [
        {"n": 1, "x": 1, "zip": "007", "on": True, "day": "2026-01-31", "small": 2},
        {"n": -2, "x": 1e-7, "zip": "", "late": "NULL"},
    ]
    document = copying(start={"rows": rows, "types": {"small": "integer"}})
    first = run(document)
    assert first.rows("start") == [
        (1, 1.0, "007", True, datetime.date(2026, 1, 31), 2, None),
        (-2, 1e-7, "", None, None, None, "NULL"),
    ]
    rows[0]["n"] = 5
    assert run(document, resume=first.folder).rows("start")[0][0] == 5


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"rows": [{"a": [1]}]}, "holds a list"),
        ({"rows": [{"a": 1}], "path": "a.log"}, "path is for files"),
        ({"path": "a.log", "record_start": "("}, "not an RE2 pattern"),
        ({"path": "a.log", "line_column": "line"}, "already have a column line"),
    ],
)
def test_faults(run, spec, message):
    with pytest.raises(WorkflowError, match=message):
        run(copying(t=spec), {"a.log": LOG})


@pytest.mark.parametrize(("name", "pack"), [("a.log", bytes), ("a.log.gz", gzip.compress)])
def test_a_reused_split_is_renumbered_when_the_lines_before_it_change(run, name, pack):
    document = copying(t={"path": name, "line_column": "n"})
    options = {"split_size": 20, "cache": Cache(run.folder / "cache", 10**8)}
    run(document, {name: pack(b"a-b\n" + b"line\n" * 20)}, **options)
    again = run(document, {name: pack(b"a\nb\n" + b"line\n" * 20)}, **options)
    assert [at for _, at in again.rows("t")] == list(range(1, 23))
    document["jobs"]["of_t"]["steps"].insert(0, {"filter": "n > 1"})
    assert [at for _, at in run(document, **options).rows("t")] == list(range(2, 23))
