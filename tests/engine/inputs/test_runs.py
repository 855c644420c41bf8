"""Inputs through whole runs, on worker processes."""

import gzip
import json

import pytest

ORDERS = 'Orders\n\nid,note,n\n1,"a\n9,b\nc",1\n2,short\n3,5" nail,2\n\n4,é,x\n5,"",4\n'


def copying(input_, **job):
    return {
        "format": 1,
        "inputs": {"d": input_},
        "jobs": {"j": {"from": "d", **job, "steps": [{"output": "o"}]}},
    }


@pytest.mark.parametrize(
    ("name", "content", "size"),
    [
        ("t.csv", ORDERS, None),
        ("t.csv", ORDERS, 1),
        ("t.csv.gz", gzip.compress(ORDERS.replace("\n\n", "\r\n\r\n").encode("utf-16")), 1),
    ],
    ids=["whole", "cut", "streamed"],
)
def test_rejects_have_their_true_lines(run, name, content, size):
    workflow = copying({"path": name, "types": {"n": "bigint"}}, bad_records=2)
    result = run(workflow, {name: content}, split_size=size)
    assert result.rows("o") == [(1, "a\n9,b\nc", 1), (3, '5" nail', 2), (5, "", 4)]
    rejects = [row[:3] for row in result.rows("j_rejects")]
    assert rejects == [(name, 7, "2,short"), (name, 10, "4,é,x")]
    assert result.report["inputs"]["d"]["options"]["skip"] == 2


def test_a_bad_json_line_fails_the_job_and_is_named(run):
    files = {"t.jsonl": '{"v":1}\n{"v":.5}\n{"v":4}\n'}
    result = run(copying({"path": "t.jsonl"}), files, split_size=1)
    assert "t.jsonl line 2" in result.errors()["j"]
    result = run(copying({"path": "t.jsonl"}, bad_records=1), split_size=1)
    assert (result.rows("o"), len(result.rows("j_rejects"))) == ([(1,), (4,)], 1)


def test_a_job_left_with_no_rows_succeeds_and_so_do_its_dependants(run):
    files = {"d/a.csv": "", "d/b.csv.gz": gzip.compress(b""), "d/c.csv": "k,v\n"}
    total = {"aggregate": {"by": ["k"], "values": {"v": "sum(v)"}}}
    workflow = copying({"path": "d"})
    workflow["jobs"]["none"] = {"from": "j", "steps": [{"filter": "v > 5"}, total]}
    workflow["jobs"]["last"] = {"from": "none", "steps": [total, {"output": "empty"}]}
    result = run(workflow, files | {"d/d.csv": "k,v\nx,5\n"})
    assert (result.rows("o"), result.rows("empty")) == ([("x", 5)], [])
    assert result.report["status"] == "succeeded"


def test_a_late_value_widens_and_the_warning_has_its_line(run):
    files = {"t.csv": "code,amt\n" + "7,1\n" * 150_000 + "X7,0.5\n"}
    workflow = copying({"path": "t.csv"})
    workflow["jobs"]["j"]["steps"].insert(
        0, {"aggregate": {"values": {"n": "count(code)", "amt": "sum(amt)"}}}
    )
    result = run(workflow, files, split_size=200_000)
    assert result.rows("o") == [(150_001, 150_000.5)]
    assert any("t.csv line 150,002" in warning for warning in result.report["warnings"])


def test_a_late_json_key_reaches_the_output(run):
    files = {"t.jsonl": (json.dumps({"a": "x" * 100}) + "\n") * 4000 + '{"b": 2}\n'}
    result = run(copying({"path": "t.jsonl"}), files, split_size=200_000)
    assert result.rows("o")[-2:] == [("x" * 100, None), (None, 2)]


def test_a_packed_file_that_is_cut_short_publishes_nothing(run):
    packed = gzip.compress("".join(f"{n}\n" for n in range(600_000)).encode(), 1)
    result = run(copying({"path": "t.gz"}), {"t.gz": packed[:-100]}, split_size=500_000)
    assert "cut short" in result.errors()["j"]
    assert not (result.folder / "o").exists()


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl", "parquet"])
def test_a_partitioned_output_reads_back_whole(run, format_):
    workflow = copying({"path": "t.csv"})
    workflow["jobs"]["j"]["steps"] = [
        {"output": {"name": "o", "format": format_, "partition_by": ["k"]}}
    ]
    first = run(workflow, {"t.csv": 'n,t,k\n1,"",a/b\n2,,\n3,"x\n""y""",a/b\n'})
    again = run(copying({"path": str(first.folder / "o")}))
    assert sorted(again.rows("o")) == [(1, "", "a/b"), (2, None, None), (3, 'x\n"y"', "a/b")]
