import datetime
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import engine
from engine import WorkflowError
from engine.databases.postgres import loading as postgres_loading
from engine.databases.sqlite import loading as sqlite_loading
from engine.delivery import leases
from engine.storage.connections import Connections, Grant
from tests.engine.running import mrweb
from tests.mrweb import postgres
from tests.mrweb.servers import wait_for

DAILY = {"connection": "shop", "table": "daily"}


def delivering(rows, to, steps=(), **output):
    rows = [dict(zip(("day", "n"), row, strict=True)) for row in rows]
    job = {"from": "data", "steps": [*steps, {"output": {"name": "daily", "to": to, **output}}]}
    return {"params": {"end": "ly"}, "inputs": {"data": {"rows": rows}}, "jobs": {"job": job}}


def outcome(result):
    (delivery,) = result.report["deliveries"]
    assert json.loads((result.folder / "run.json").read_text()) == result.report
    return delivery["error"] or delivery["status"]


@pytest.fixture(params=["shop", "lite"])
def either(request):
    return request.getfixturevalue(request.param)


def held(database):
    return sorted(database.execute("select day, n from daily").fetchall(), key=str)


def test_rows_are_replaced_appended_or_replaced_by_key(run, either):
    def deliver(rows, **to):
        assert outcome(run(delivering(rows, {**DAILY, "table": "Dai${end}", **to}))) == "succeeded"
        return held(either)

    assert deliver([("a", 1), ("b", 2)]) == [("a", 1), ("b", 2)]
    assert deliver([("b", 3), (None, 4)]) == [("b", 3), (None, 4)]
    assert deliver([("c", 5)], mode="append") == [("b", 3), ("c", 5), (None, 4)]
    for _ in range(2):
        new = deliver([("c", 6), ("c", 7), (None, 8)], replace_by=["Day"])
        assert new == [("b", 3), ("c", 6), ("c", 7), (None, 8)]


def test_a_table_keeps_its_grants_indexes_views_and_own_types(run, shop):
    shop.execute("""
        create schema marts;
        create table marts.daily (id serial, "N" smallint, day date unique);
        create view doubled as select day, "N" * 2 from marts.daily;
        grant select on marts.daily to public;
        insert into marts.daily (day) values ('2020-01-01')""")
    facts = "select oid, relacl::text, relhasindex from pg_class where relname = 'daily'"
    before = shop.execute(facts).fetchall()
    with psycopg.connect(shop.url) as reader:
        reader.execute("set transaction isolation level repeatable read; select 1")
        result = run(delivering([("2026-02-01", 4)], {**DAILY, "table": "marts.daily"}))
        assert reader.execute("select day from doubled").fetchall() == [
            (datetime.date(2020, 1, 1),)
        ]
    assert outcome(result) == "succeeded"
    assert shop.execute("select * from doubled").fetchall() == [(datetime.date(2026, 2, 1), 8)]
    assert shop.execute(facts).fetchall() == before


VALUES = {
    "text": r"""'a,"b"' || chr(10) || '\.' || chr(10)""", "empty": "''", "nothing": "null::varchar",
    "Odd \"name\"; %s": "1", "big": "9007199254740993", "sum": "5::hugeint",
    "money": "0.10::decimal(9,2)",
    "real": "0.1::double + 0.2", "flag": "true", "day": "date '2026-01-31'",
    "at": "timestamp '2026-01-31 10:00:00.000001'", "bytes": r"'\x00\xFF'::blob",
    "words": r"""['a"b', null, '\', 'NULL']""", "none": "[]::int[]", "pair": "{'a': 1}",
}  # fmt: skip


@pytest.mark.parametrize("format_", ["csv", "parquet"])
def test_values_arrive_unchanged(run, either, format_):
    result = run(delivering([("a", 1)], DAILY, [{"select": VALUES}], format=format_))
    assert outcome(result) == "succeeded"
    cursor = either.execute("select * from daily")
    assert [column[0] for column in cursor.description] == list(VALUES)
    common = ('a,"b"\n\\.\n', "", None, 1, 2**53 + 1, 5)
    at = datetime.datetime(2026, 1, 31, 10, 0, 0, 1)
    own = (
        Decimal("0.1"),
        0.1 + 0.2,
        True,
        at.date(),
        at,
        b"\0\xff",
        ['a"b', None, "\\", "NULL"],
        [],
        {"a": 1},
    )
    if not isinstance(either, psycopg.Connection):
        texts = [json.dumps(each, separators=(",", ":")) for each in own[6:]]
        own = (0.1, *own[1:3], str(at.date()), str(at), own[5], *texts)
    assert cursor.fetchall() == [(*common, *own)]


@pytest.mark.parametrize("columns", [["day"], ["day", "n"]])
def test_csv_parts_load_as_the_same_rows_as_any_other_format(run, shop, columns):
    texts = ["\\.", "", None, " a ", 'a,"b"\n\\.\n', "\r", "\\N", "#", "é\\"]
    run.write({f"{n}.jsonl": json.dumps({"day": text, "n": n}) for n, text in enumerate(texts)})
    spellings = [{}, {"compression": "gzip"}, {"decimal": ","}, {"format": "parquet"}]
    steps = [
        {"output": {"name": f"t{n}", "to": {**DAILY, "table": f"t{n}"}, "select": columns, **each}}
        for n, each in enumerate(spellings)
    ]
    data = {"path": "*.jsonl", "nulls": [], "columns": {"day": "varchar", "n": "double"}}
    flow = {"inputs": {"data": data}, "jobs": {"job": {"from": "data", "steps": steps}}}
    result = run(flow, split_size=60)
    assert len(result.outputs()["t0"]["parts"]) > 1
    for n in range(len(spellings)):
        expected = [(text, number)[: len(columns)] for number, text in enumerate(texts)]
        assert shop.execute(f"table t{n}").fetchall() == expected


def test_postgresql_gets_back_the_values_that_it_gave(run, shop):
    shop.execute(f"alter database {shop.info.dbname} set IntervalStyle = sql_standard")
    shop.execute("""
        create table mrweb_keys as select 1 as k, array[true, null] as flags, md5('')::uuid as id,
            array[date '2026-01-31', '2026-02-01'] as days, interval '-1 month +3 days' as span,
            timestamptz '2026-01-31 10:00+02' as at, date '0044-03-15 BC' as ides, 1.25 as amount,
            '-infinity'::timestamp as ever, 'NaN'::float8 as nan, '{"a": [1.10]}'::jsonb as doc""")
    before = shop.execute("select t::text from mrweb_keys t").fetchall()
    tables = ("mrweb_keys", "new")
    steps = [
        {"output": {"name": t, "to": {**DAILY, "table": t, "replace_by": "k"}}} for t in tables
    ]
    flow = {
        "inputs": {"data": {**DAILY, "table": tables[0]}},
        "jobs": {"job": {"from": "data", "steps": steps}},
    }
    assert run(flow).report["status"] == "succeeded"
    for table in tables:
        assert shop.execute(f"select t::text from {table} t").fetchall() == before
    shop.execute("update mrweb_keys set amount = 0.125")
    assert run(flow).report["status"] == "succeeded"
    assert shop.execute("select amount from new").fetchall() == [(Decimal("0.125"),)]


def test_a_failed_delivery_fails_the_run_changes_nothing_and_is_retried_alone(run, either):
    either.execute("create table daily (day text unique, n integer)")
    either.execute("insert into daily values ('old', 0)")
    result = run(delivering([("a", 1), ("a", 2)], DAILY))
    assert outcome(result).startswith("daily was not delivered to table daily of shop: ")
    assert (result.report["status"], result.statuses()) == ("failed", {"job": "succeeded"})
    assert (held(either), len(result.rows("daily"))) == ([("old", 0)], 2)
    either.execute("drop table daily")
    either.execute("create table daily (day text)")
    again = mrweb("deliver", result.folder)
    assert (again.returncode, "the table has no column n" in again.stderr) == (1, True)
    either.execute("alter table daily add n integer")
    assert engine.deliver(result.folder)["status"] == "succeeded"
    assert held(either) == [("a", 1), ("a", 2)]


def test_nothing_is_rounded_or_deleted_elsewhere_on_the_quiet(run, shop, tmp_path, monkeypatch):
    shop.execute("create table daily (day text primary key, n integer)")
    assert 'row 2, column n: invalid input syntax for type integer: "1.5"' in outcome(
        run(delivering([("a", None), ("b", 1.5)], DAILY))
    )
    shop.execute("create table notes (day text references daily on delete cascade)")
    assert "would also change those of notes" in outcome(run(delivering([("a", 1)], DAILY)))
    assert "would cut" in outcome(run(delivering([("a", 1)], {**DAILY, "table": "é" * 32})))
    monkeypatch.setenv("MRWEB_CONNECTION_SHOP", f"sqlite:///{tmp_path}/new.db")
    nan = {"derive": {"n": "'nan'::double"}}
    assert "n holds NaN" in outcome(run(delivering([("a", 1)], DAILY, [nan])))
    long = {"derive": {"n": "1234567890123456789.01"}}
    assert "n has more digits than" in outcome(run(delivering([("a", 1)], DAILY, [long])))


def test_a_failed_check_delivers_nothing(run, lite):
    flow = delivering([("a", -1)], DAILY)
    flow["jobs"]["job"]["steps"].append({"check": {"name": "positive", "expect": "n > 0"}})
    assert outcome(run(flow)) == "dependency_failed"
    assert not run(delivering([("a", 1)], DAILY), deliver=False).report["deliveries"]
    assert not lite.execute("select * from sqlite_master").fetchall()


def test_a_resumed_run_does_not_append_twice(run, either, tmp_path):
    def attempt(n, broken, **options):
        flow = delivering([("a", n)], {**DAILY, "mode": "append"})
        flow["jobs"]["other"] = {"from": "data", "steps": [{"filter": f"{broken} or error('no')"}]}
        return outcome(run(flow, out=tmp_path / "out", **options))

    assert attempt(1, "n = 0") == "succeeded"
    assert "appended it already, with other rows" in attempt(2, "true", resume=tmp_path / "out")
    assert attempt(1, "true", resume=tmp_path / "out") == "succeeded"
    assert held(either) == [("a", 1)]
    assert attempt(1, "true", overwrite=True) == "succeeded"
    assert held(either) == [("a", 1)] * 2


@pytest.mark.parametrize("is_committed", [False, True])
def test_an_append_that_breaks_off_at_its_commit_is_made_once(
    run, either, monkeypatch, is_committed
):
    def breaking(load):
        def broken(database, rows):
            def committing(receipt):
                rows.committing(receipt)
                if not is_committed:
                    raise engine.InputError("the connection is lost.")

            load(database, replace(rows, committing=committing))
            raise engine.InputError("the connection is lost.")

        return broken

    with monkeypatch.context() as patch:
        for loading in (postgres_loading, sqlite_loading):
            patch.setattr(loading, "load", breaking(loading.load))
        result = run(delivering([("a", 1)], {**DAILY, "mode": "append"}))
    assert outcome(result).endswith("the connection is lost.")
    assert engine.deliver(result.folder)["status"] == "succeeded"
    assert held(either) == [("a", 1)]


@pytest.mark.parametrize("ending", ["killed", "cancelled"])
def test_a_load_that_breaks_off_leaves_the_old_rows(run, monkeypatch, ending):
    server = postgres.Postgres() if ending == "killed" else postgres.shared()
    monkeypatch.setenv("MRWEB_CONNECTION_SHOP", url := server.new_database())
    cancel = threading.Event()
    with psycopg.connect(url, autocommit=True) as own, ThreadPoolExecutor(1) as thread:
        own.execute("""
            create table daily (day text, n bigint,
                check (n < 500 or pg_advisory_xact_lock(1) is not null));
            insert into daily values ('old', 0); select pg_advisory_lock(1)""")
        many = [{"derive": {"n": "range(1000)"}}, {"explode": "n"}]
        running = thread.submit(run, delivering([("a", 1)], DAILY, many), cancel=cancel)
        wait_for(lambda: own.execute("select 1 from pg_locks where not granted").fetchone())
        server.crash() if ending == "killed" else cancel.set()
        result = running.result()
    assert result.report["status"] == {"killed": "failed"}.get(ending, ending)
    with psycopg.connect(url, autocommit=True) as own:
        assert held(own) == [("old", 0)]
        assert engine.deliver(result.folder)["status"] == "succeeded"
        assert len(held(own)) == 1000


def test_loads_at_once_take_turns(run, shop):
    many = [{"derive": {"n": "range(20000)"}}, {"explode": "n"}]
    flow = delivering([("a", 1)], {**DAILY, "replace_by": "day"}, many)
    shop.execute("create table daily (day text)")
    folders = [run(flow).folder for _ in range(3)]
    shop.execute("drop table daily")
    with ThreadPoolExecutor(3) as threads:
        assert {report["status"] for report in threads.map(engine.deliver, folders)} == {
            "succeeded"
        }
    assert len(held(shop)) == 20_000


@pytest.fixture(params=["folder", "s3"])
def place(request, run):
    """Its path, a way to put files there, and a way to see them."""
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        return bucket.address, bucket.put, bucket.files
    root = run.folder / "place"
    return (
        "place",
        lambda files: run.write({f"place/{name}": data for name, data in files.items()}),
        lambda: {str(f.relative_to(root)): f.read_bytes() for f in root.rglob("*") if f.is_file()},
    )


def visible(files):
    return {name: data for name, data in files().items() if not name.endswith(".mrweb-files")}


def test_files_replace_only_what_mrweb_put_there(run, place):
    path, put, files = place
    put({"notes.txt": b"mine"})
    assert outcome(run(delivering([("a", 1)], {"path": path}, format="jsonl"))) == "succeeded"
    assert outcome(run(delivering([("b", 2)], {"path": path}))) == "succeeded"
    expected = {"notes.txt": b"mine", "part-00000.csv": b"day,n\nb,2\n", "_SUCCESS": b""}
    assert visible(files) == expected
    put(edited := {"part-00000.csv": b"somebody's own"})
    assert "mrweb didn't put it there" in outcome(run(delivering([("c", 3)], {"path": path})))
    assert outcome(run(delivering([("c", 3)], {"path": path}, format="xlsx"))) == "succeeded"
    assert visible(files) | {"daily.xlsx": 0} == expected | edited | {"daily.xlsx": 0}
    assert visible(files)["daily.xlsx"].startswith(b"PK")


def test_nightly_partitions_grow_one_table(run, place):
    path, _, files = place

    def deliver(rows, steps=(), **output):
        return outcome(run(delivering(rows, {"path": path}, steps, **output)))

    assert deliver([("a", 1), ("b/c", 2)], partition_by="day") == "succeeded"
    assert deliver([("b/c", 3), ("d", 4)], partition_by="day") == "succeeded"
    assert deliver([("a", 9)], [{"filter": "false"}], partition_by="day") == "succeeded"
    assert "csv files by day, which csv files without partitions would" in deliver([("a", 9)])
    assert len(visible(files)) == 4
    back = run({"inputs": {"t": path}, "jobs": {"all": {"from": "t", "keep": True}}})
    assert back.rows("all") == [(1, "a"), (3, "b/c"), (4, "d")]


def test_success_comes_last_and_a_store_that_stops_leaves_the_old_files(run, bucket):
    def flow(n):
        return delivering([("a", n), ("b", n)], {"path": bucket.address}, partition_by="day")

    changes = []
    bucket.fault = lambda r: changes.append((r.command, r.path)) if r.command != "GET" else None
    assert outcome(run(flow(1))) == "succeeded"
    assert changes[-1] == ("PUT", f"/lake/{bucket.prefix}/_SUCCESS")
    before = bucket.files()
    bucket.fault = lambda r: "drop" if r.command == "PUT" and "day%3Db" in r.path else None
    result = run(flow(2))
    assert "the store doesn't answer" in outcome(result)
    assert bucket.files() == before
    bucket.fault = lambda r: "drop" if "uploadId" in r.path and r.command == "POST" else None
    assert engine.deliver(result.folder)["status"] == "failed"
    assert "_SUCCESS" not in bucket.files()
    bucket.fault = lambda request: None
    assert engine.deliver(result.folder)["status"] == "succeeded"
    assert sorted(visible(bucket.files).values()) == [b"", b"n\n2\n", b"n\n2\n"]


def test_deliveries_to_one_prefix_take_turns_and_outlast_a_dead_ones_lock(
    bucket, tmp_path, monkeypatch
):
    switching, refused = threading.Event(), threading.Event()
    locks = []

    def hold_the_first_until_the_second_waits(request):
        if request.path.endswith(".mrweb-lock") and request.command == "HEAD":
            refused.set()
        elif request.command == "DELETE" and not switching.is_set():
            switching.set()
            locks.append(refused.wait(60))

    def deliver(format_):
        flow = delivering([("a", 1)], {"path": bucket.address}, format=format_)
        return engine.run(flow, tmp_path / format_, workers=1)["status"]

    bucket.fault = hold_the_first_until_the_second_waits
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(deliver, "csv")
        assert switching.wait(60)
        assert (deliver("tsv"), first.result(), locks) == ("succeeded", "succeeded", [True])
    assert sorted(bucket.files()) == [".mrweb-files", "_SUCCESS", "part-00000.tsv"]

    monkeypatch.setattr(leases, "ABANDONED_SECONDS", 0.3)
    bucket.put({".mrweb-lock": "of a run that was killed"})
    assert deliver("jsonl") == "succeeded"
    assert sorted(bucket.files()) == [".mrweb-files", "_SUCCESS", "part-00000.jsonl"]


def test_an_empty_file_and_one_of_several_upload_parts_arrive(run, bucket):
    for count in (0, 2_500_000):
        steps = [{"select": {"n": f"range({count})"}}, {"explode": "n"}]
        result = run(delivering([("a", 1)], {"path": bucket.address}, steps, format="lines"))
        assert outcome(result) == "succeeded"
        written = (result.folder / "daily/part-00000.txt").read_bytes()
        assert visible(bucket.files) == {"part-00000.txt": written, "_SUCCESS": b""}
    assert len(written) > 2**24


def test_a_wrong_destination_is_refused_before_any_work(bucket, tmp_path):
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/away").symlink_to(tmp_path)
    known = Connections(
        {
            "lake": Grant(bucket.url, write_prefix="marts"),
            "shop": Grant(f"sqlite:///{tmp_path}/shop.db", writable=False),
            "exports": Grant(f"file://{tmp_path}/exports"),
        }
    )
    twice = [{"output": {"name": "first", "to": {"path": f"{bucket.address}/marts/a/"}}}]
    for to, steps, message in [
        (DAILY, [], "shop may only be read"),
        ({"table": "t"}, [], "needs a connection"),
        ({"connection": "lake", "table": "t"}, [], "holds files, not tables"),
        ({**DAILY, "replace_by": "days"}, [], "no column days here. Did you mean day"),
        ({"path": "x", "mode": "append"}, [], "this is for a table"),
        ({"path": f"{bucket.address}/marts2"}, [], "may write only under s3://lake/.*/marts/"),
        ({"connection": "exports", "path": "gs://lake/x"}, [], "can't reach gs://"),
        ({"path": "s3://other/marts"}, [], "no connection leads to"),
        ({"path": str(tmp_path)}, [], "reached through a connection"),
        ({"connection": "exports", "path": "../x"}, [], "leads outside"),
        ({"connection": "exports", "path": "away/x"}, [], "leads outside"),
        ({"path": f"{bucket.address}/marts/a"}, twice, "first goes there too"),
    ]:
        with pytest.raises(WorkflowError, match=f"job job, step . .output., to.*{message}"):
            engine.run(delivering([("a", 1)], to, steps), tmp_path / "out", connections=known)
    with pytest.raises(WorkflowError, match="the run's own folder"):
        engine.run(delivering([("a", 1)], {"path": f"{tmp_path}/out/x"}), tmp_path / "out")
    with pytest.raises(WorkflowError, match="--out is a folder of this machine"):
        engine.run(delivering([("a", 1)], DAILY), Path(bucket.address))
    assert not (tmp_path / "out").exists()
