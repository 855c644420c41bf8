import gzip
import io
import itertools
import json
import secrets
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import engine
from engine import Location, WorkflowError
from engine.design import first_rows
from engine.storage.connections import Connections, Grant
from tests.engine.running import mrweb
from tests.stores import KEY, SECRET

ROWS = 20_000
TEXT = "id,city\n" + "".join(f'{n},"city\n{n % 7}"\n' for n in range(ROWS))
TOTAL = [(ROWS, sum(range(ROWS)))]


def summing(path, steps=(), **options):
    total = {"aggregate": {"values": {"n": "count(*)", "total": "sum(id)"}}}
    job = {"from": "data", "steps": [*steps, total, {"output": "total"}]}
    return {
        "params": {"day": "b[1]"},
        "inputs": {"data": {"path": path, **options}},
        "jobs": {"sum": job},
    }


def is_of_the_second_split(request):
    """Of `TEXT` in splits of 100,000 bytes, or of `parquet`. Opening either reads elsewhere."""
    return (
        100_000 < request.start < 101_000 and request.size > 90_000
    ) or 0 < request.start - 2**20 < 2**19


def parquet():
    table = pa.table({"id": range(ROWS), "city": [f"city {n} " * 20 for n in range(ROWS)]})
    pq.write_table(table, file := io.BytesIO(), row_group_size=ROWS // 4, compression="none")
    return file.getvalue()


def workbook():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["id", *range(ROWS)])
    return file.getvalue()


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("inner/a.csv", TEXT)
    return file.getvalue()


@pytest.mark.parametrize(
    "name, content",
    {
        "a.csv": lambda: TEXT,
        "wide.csv": lambda: TEXT.encode("utf-16"),
        "a.csv.gz": lambda: gzip.compress(TEXT.encode()),
        "a.csv.zst": lambda: pa.compress(TEXT.encode(), "zstd", asbytes=True),
        "a.jsonl": lambda: "\n".join(json.dumps({"id": n}) for n in range(ROWS)),
        "a.json": lambda: json.dumps([{"id": n} for n in range(ROWS)], indent=1),
        "a.parquet": parquet,
        "a.xlsx": workbook,
        "a.zip": zipped,
    }.items(),
)
def test_every_format_is_read_in_splits_and_previewed(run, bucket, name, content):
    bucket.put({name: content()})
    assert run(summing(f"{bucket.address}/{name}"), split_size=100_000).rows("total") == TOTAL
    remote = Connections.from_environment().holding(bucket.address, None)
    shown = first_rows({}, Location(f"{bucket.address}/{name}", remote=remote))
    assert [row[0] for row in shown["rows"][:3]] == ["0", "1", "2"], shown


def test_folders_and_globs_mean_what_they_do_on_disk(run, bucket):
    names = ["logs/a/x-1.csv", "logs/b[1]/x-2.csv", "logs/b[1]/deep/x-4.csv", "logs/a/y 8+é.csv"]
    names += ["logs/_tmp/x-16.csv", "logs/a/.x-32.csv", "logs2/a/x-64.csv"]
    files = {name: f"id\n{2**n}\n" for n, name in enumerate(names)} | {"logs/_SUCCESS": ""}
    bucket.put(files | {"logs/a_$folder$": "", "logs/empty.csv": ""})
    run.write(files)
    for path, total in {
        "logs": 15, "logs/": 15, "logs/*/x-*.csv": 3, "logs/**/x-*.csv": 7, "log*/a": 73,
        "logs/${day}": 6, "logs/${day}/x-?.csv": 2, "logs/a/y 8+é.csv": 8,
    }.items():  # fmt: skip
        for place in (path, f"{bucket.address}/{path}"):
            assert run(summing(place)).rows("total")[0][1] == total, place
    given = {"data": bucket.address.replace("s3:", "s3a:") + "/logs2"}
    assert run(summing("nowhere"), inputs=given).rows("total") == [(1, 64)]


def test_a_listing_goes_past_a_thousand_keys(run, bucket):
    bucket.put({f"{n:04}.txt": "" for n in range(1010)} | {"z.csv": "id\n5\n"})
    assert run(summing(f"{bucket.address}/*.csv")).rows("total") == [(1, 5)]


def test_many_packed_objects_are_asked_for_side_by_side_and_at_most_twice(run, bucket):
    text = "id,noise\n" + "".join(f"{n},{secrets.token_hex(4000)}\n" for n in range(40))
    bucket.put({f"{n}.csv.gz": gzip.compress(text.encode()) for n in range(8)})
    asked, all_eight = [], threading.Barrier(8, timeout=20)

    def count(request):
        if request.size:
            asked.append(request.path)
            if len(asked) <= 8:
                all_eight.wait()

    bucket.fault = count
    assert run(summing(bucket.address)).rows("total") == [(8 * 40, 8 * sum(range(40)))]
    assert max(map(asked.count, asked)) <= 2


def test_folder_columns_skip_objects_and_unchanged_ones_are_not_read_again(run, bucket, tmp_path):
    text = "id\n" + "".join(f"{n}\n" for n in range(600_000))
    bucket.put({f"day=2026-01-0{day}/a.csv": text for day in (1, 2)})
    flow = summing(bucket.address, [{"filter": "day >= '2026-01-02'"}])
    again = {"out": tmp_path / "out", "overwrite": True, "split_size": 2**20}
    assert run(flow, **again).report["bytes_read"] == len(text)
    bucket.put({"day=2026-01-03/a.csv": "id\n7\n"})
    bucket.bytes_sent = 0
    more = run(flow, **again)
    assert (more.report["bytes_read"], more.report["bytes_reused"]) == (5, len(text))
    assert bucket.bytes_sent < 1.2 * len(text)  # the first megabyte of each shows its encoding
    assert run(flow, **again).job("sum")["reused"]
    bucket.put({"day=2026-01-03/a.csv": "id\n9\n"})
    assert run(flow, **again).rows("total") == [(600_001, sum(range(600_000)) + 9)]


@pytest.mark.parametrize("fault", ["throttle", "drop", "cut"])
def test_each_request_may_fail_once(run, bucket, fault):
    bucket.put({"a.csv": TEXT})
    failed = set()

    def once(request):
        key = (request.command, request.path, request.start, request.size)
        if key in failed or len(failed) > 5 or (fault == "cut" and not request.size):
            return None
        failed.add(key)
        return fault

    bucket.fault = once
    assert run(summing(bucket.address), split_size=200_000).rows("total") == TOTAL
    assert len(failed) > 2


@pytest.mark.parametrize("fault", ["drop", "cut"])
def test_a_store_that_stops_in_mid_read_fails_the_job(run, bucket, fault):
    bucket.put({"a.csv": TEXT})
    bucket.fault = lambda request: fault if is_of_the_second_split(request) else None
    result = run(summing(bucket.address), split_size=100_000)
    assert "a.csv: the store" in result.errors()["sum"]
    assert "Check that it is up" in result.errors()["sum"]
    assert not result.outputs()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_an_object_that_is_replaced_during_the_run_is_read_in_one_version(run, bucket, name):
    bucket.put({name: TEXT if name == "a.csv" else parquet()})
    new = TEXT.replace("\n1", "\n2")  # of the same size
    if name == "a.parquet":
        pq.write_table(pa.table({"id": [1, 2]}), file := io.BytesIO())
        new = file.getvalue()
    turns = itertools.count()

    def replace(request):
        if is_of_the_second_split(request) and not next(turns):
            bucket.put({name: new})

    bucket.fault = replace
    result = run(summing(bucket.address), split_size=100_000)
    assert result.rows("total") == run(summing(name), {name: new}).rows("total") != TOTAL
    assert "changed during the run" in result.report["warnings"][0]


def test_what_is_wrong_is_named_without_the_secret(run, bucket, monkeypatch):
    bucket.put({"a.csv": "id\n1\n"})
    for path, message in {
        f"{bucket.address}/*.gz": "no object is at, under or matched by s3://lake/",
        "s3://nonesuch/a.csv": "there is no such bucket",
        "s3:///a.csv": "starts with its bucket's name",
        f"{bucket.address}/../a.csv": "can't hold . or ..",
    }.items():
        with pytest.raises(WorkflowError, match=message):
            run(summing(path))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(WorkflowError, match="doesn't accept the keys") as caught:
        run(summing(f"{bucket.address}/a.csv"))
    assert "not-the-secret" not in str(caught.value)


def test_a_connection_reaches_only_its_prefix_and_never_the_machines_keys(bucket, tmp_path):
    bucket.put({"open/a.csv": "id\n1\n", "opened/a.csv": "id\n2\n"})
    narrow = bucket.url.replace("?", "/open?")
    keyless = f"{bucket.address}?endpoint={bucket.endpoint}"

    def attempt(url, path, **options):
        known = Connections({"lake": Grant(url)})
        flow, out = summing(path, **options), tmp_path / "out"
        engine.run(flow, out, connections=known, workers=1, overwrite=True)
        return engine.read(out)["total"].to_pylist()

    assert attempt(narrow, "a.csv", connection="lake") == [1]
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and SECRET.encode() in f.read_bytes()]
    assert attempt(f"{keyless}&credentials=machine", f"{bucket.address}/opened") == [2]
    for url, path, options, message in [
        (narrow, f"{bucket.address}/opened", {}, "no connection leads to"),
        (narrow, f"{bucket.address}/open*", {"connection": "lake"}, "may read only under"),
        (narrow, "../opened", {"connection": "lake"}, "can't hold . or .."),
        (keyless, f"{bucket.address}/open", {}, "there are no keys"),
        (narrow, str(tmp_path), {}, "reached through a connection"),
    ]:
        with pytest.raises(WorkflowError, match=message):
            attempt(url, path, **options)


def test_no_secret_reaches_code_or_the_runs_folder(bucket, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("MRWEB_CONNECTION_LAKE", bucket.url)
    bucket.put({"a.xlsx": workbook()})
    code = (
        "import os\ndef mapper(row, ctx):\n    print(os.environ)\n    yield {'v': str(os.environ)}"
    )
    steps = [{"python": {"code": code, "columns": {"v": "varchar"}}}]
    script = [{"select": {"line": "'a'"}}, {"streaming": {"mapper": "env"}}]
    inputs = {"a": {"connection": "lake", "path": "a.xlsx"}}
    inputs["b"] = {"connection": "shop", "query": "select 1 as id"}
    first = {"filter": "id = 1"}
    delivered = {"output": {"name": "seen", "to": {"connection": "shop", "table": "seen"}}}
    jobs = {
        "python": {"from": ["a", "b"], "steps": [first, *steps, delivered]},
        "script": {"from": ["a", "b"], "steps": [first, *script], "keep": True},
    }
    report = engine.run({"inputs": inputs, "jobs": jobs}, tmp_path / "out", workers=1)
    assert report["status"] == "succeeded"
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"PATH=" in written and b"'PATH':" in written
    assert [s for s in (KEY, SECRET, shop.info.password) if s.encode() in written] == []


def test_a_row_is_traced_to_its_objects_lines(run, bucket):
    bucket.put({"a.csv": "id\n1\n2\n"})
    out = run(summing(bucket.address, [{"filter": "id = 2"}])).folder
    assert mrweb("trace", out, "total").stdout == "a.csv:3: 2\n"
    bucket.put({"a.csv": "id\n3\n2\n"})
    assert "changed" in mrweb("trace", out, "total").stderr


def test_a_streaming_job_reads_objects_by_their_addresses(bucket, tmp_path):
    bucket.put({"a.txt": "one\n"})
    mapper = "sh -c 'cat; echo $mapreduce_map_input_file'"
    flags = ["-input", bucket.address, "-mapper", mapper, "-numReduceTasks", 0]
    done = mrweb("streaming", *flags, "-output", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/part-00000").read_text().split() == ["one", f"{bucket.address}/a.txt"]
