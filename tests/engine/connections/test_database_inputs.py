import functools
import sqlite3
import subprocess
import sys
import threading

import psycopg
import pytest

import engine
from engine import WorkflowError
from engine.databases.extracts import Extracts
from engine.storage.connections import parse
from tests.engine.running import mrweb
from tests.mrweb.servers import wait_for

PARAMS = {"day": "2026-01-02", "who": "o'brien", "n": 1, "least": 1.5, "at": "2026-01-02 01:00"}


def copying(**inputs):
    jobs = {f"{name}_job": {"from": name, "steps": [{"output": f"{name}_rows"}]} for name in inputs}
    inputs = {name: {"connection": "shop", **spec} for name, spec in inputs.items()}
    return {"params": PARAMS, "inputs": inputs, "jobs": jobs}


def as_texts(result, name):
    output = engine.output_in(result.folder, f"{name}_rows")
    columns = zip(*engine.texts_of(output), strict=True)
    return {c: (type_, *values) for (c, type_), values in zip(output.columns, columns, strict=True)}


@pytest.fixture(params=["shop", "lite"])
def either(request):
    database = request.getfixturevalue(request.param)
    database.execute('create table "Orders" (id bigint, day date, who text, amount numeric(8,2))')
    database.execute(
        """insert into "Orders" values (1, '2026-01-01', 'amy', 1.10),
        (2, '2026-01-02', 'o''brien', 2.25), (3, '2026-01-02', '$who', null)"""
    )
    return database


POSTGRES_TYPES = {
    "32767::int2": ("SMALLINT", "32767"),
    "9007199254740993": ("BIGINT", "9007199254740993"),
    "0.1::float4": ("FLOAT", "0.1"),
    "'NaN'::float8": ("DOUBLE", "nan"),
    "true": ("BOOLEAN", "true"),
    "'-123456789012345678901.34'::numeric(24,2)": ("DECIMAL(24,2)", "-123456789012345678901.34"),
    "0.000000000000000000000012345": ("DECIMAL(38,27)", "0.000000000000000000000012345"),
    "1200::numeric(2,-2)": ("DECIMAL(38,0)", "1200"),
    "1e40": ("VARCHAR", "1" + "0" * 40),
    "12.34::money": ("DECIMAL(38,2)", "12.34"),
    "4000000000::oid": ("BIGINT", "4000000000"),
    "' NULL '": ("VARCHAR", " NULL "),
    "'a'::char(3)": ("VARCHAR", "a"),
    "'glad'::mood": ("VARCHAR", "glad"),
    "'10.0.0.0/8'::cidr": ("VARCHAR", "10.0.0.0/8"),
    "'10.0.0.1'::inet": ("VARCHAR", "10.0.0.1"),
    "'NaN'::numeric(3,1)": ("DECIMAL(3,1)", None),
    "null::numeric": ("DECIMAL(38,6)", None),
    "array[date '2026-01-31', null]": ("DATE[]", '["2026-01-31",null]'),
    "'4713-01-01 BC'::timestamp": ("TIMESTAMP", "4713-01-01 (BC) 00:00:00"),
    "int4range(1, 3)": ("VARCHAR", "[1,3)"),
    "row(1, 'a b')": ("VARCHAR", '(1,"a b")'),
    r"'\x00ff'::bytea": ("BLOB", r"\x00\xFF"),
    "'null'::jsonb": ("JSON", "null"),
    "md5('')::uuid": ("UUID", "d41d8cd9-8f00-b204-e980-0998ecf8427e"),
    "'0001-01-01'::date": ("DATE", "0001-01-01"),
    "'infinity'::date": ("DATE", "infinity"),
    "'-infinity'::date": ("DATE", "-infinity"),
    "'infinity'::timestamp": ("TIMESTAMP", "infinity"),
    "'-infinity'::timestamptz": ("TIMESTAMP WITH TIME ZONE", "-infinity"),
    "'2026-01-01 01:00+02'::timestamptz": ("TIMESTAMP WITH TIME ZONE", "2025-12-31 23:00:00+00"),
    "'12:30:01.5'::time": ("TIME", "12:30:01.5"),
    "'12:30+02'::timetz": ("TIME WITH TIME ZONE", "12:30:00+02"),
    "'14 mons -3 days 100:00:00.5'::interval": ("INTERVAL", "1 year 2 months -3 days 100:00:00.5"),
    "array[1, null]": ("INTEGER[]", "[1,null]"),
    "array['glad'::mood]": ("VARCHAR[]", '["glad"]'),
}  # fmt: skip


def test_postgresql_values_keep_their_types(run, shop):
    shop.execute("create type mood as enum ('glad')")
    values = ", ".join(f"{value} as v{n}" for n, value in enumerate(POSTGRES_TYPES))
    and_nulls = f"generate_series(1, 2) n left join (select {values}) v on n = 1"
    result = run(copying(a={"query": f"select v.* from {and_nulls} order by n; -- the end"}))
    found = dict(zip(POSTGRES_TYPES, as_texts(result, "a").values(), strict=True))
    assert found == {value: (*expected, None) for value, expected in POSTGRES_TYPES.items()}
    assert result.report["warnings"] == [
        "input a: v8 needs more than a decimal's 38 digits, and is read as text. "
        "Round it in the query, or declare it double in types.",
        "input a: v16 holds NaN, which is read as null. To keep it, cast it to float8.",
    ]


def test_a_late_value_decides_a_numerics_scale_and_none_is_changed_to_fit(run, shop):
    late = "select case n when 400000 then 0.125 else 1 end x from generate_series(1, 400000) n"
    flow = copying(
        a={"query": late},
        b={"query": "select array[[1], [2]] as grid"},
        c={"query": "select timestamp '294276-12-31' as never"},
        d={"query": "select 'infinity'::numeric as most"},
    )
    flow["jobs"]["a_job"]["steps"].insert(0, {"aggregate": {"values": {"x": "sum(x)"}}})
    result = run(flow)
    assert as_texts(result, "a") == {"x": ("DECIMAL(38,3)", "399999.125")}
    assert "grid has several dimensions" in result.errors()["b_job"]
    assert "never has a time after the year" in result.errors()["c_job"]
    assert 'most is "Infinity", not a decimal' in result.errors()["d_job"]


def test_sqlite_text_that_is_not_utf8_is_refused(run, lite):
    lite.execute("create table t as select cast(x'61ff' as text) as word")
    result = run(copying(a={"table": "t"}, b={"query": "select cast(word as blob) from t"}))
    assert "word holds text that isn't UTF-8" in result.errors()["a_job"]
    assert result.rows("b_rows") == [(b"a\xff",)]


def test_sqlite_columns_get_the_type_that_holds_all_their_values(run, lite):
    cases = {
        "a integer": (None, 2**62 + 1, "BIGINT", str(2**62 + 1)),
        "b integer": (1, 2.5, "DOUBLE", "2.5"),
        "c integer": (1, "n/a", "VARCHAR", "n/a"),
        "d integer": ("", 3, "BIGINT", "3"),
        "e decimal(8,2)": (1, 0.1, "DECIMAL(38,2)", "0.10"),
        "f decimal(8,2)": (1, 0.125, "DOUBLE", "0.125"),
        "g date": (None, "2026-01-31", "DATE", "2026-01-31"),
        "h date": ("2026-01-31", "2026-02-30", "VARCHAR", "2026-02-30"),
        "i datetime": ("2026-01-31", "2026-01-31T10:00+02:00", "TIMESTAMP", "2026-01-31 08:00:00"),
        "j boolean": (0, 1, "BOOLEAN", "true"),
        "k text": ("007", "", "VARCHAR", ""),
        "l": (None, b"\xff", "BLOB", r"\xFF"),
        "m": (0.5, 2**62 + 1, "VARCHAR", str(2**62 + 1)),
        "n real": (None, 0.1 + 0.2, "DOUBLE", "0.30000000000000004"),
    }  # fmt: skip
    lite.execute(f"create table t ({', '.join(cases)})")
    usual, last, *_ = zip(*cases.values(), strict=True)
    lite.execute("begin")
    lite.executemany(
        f"insert into t values ({','.join('?' * len(cases))})", [usual] * 3000 + [last]
    )
    lite.execute("commit")
    result = run(copying(a={"table": "T"}))
    found = [(type_, values[-1]) for type_, *values in as_texts(result, "a").values()]
    assert dict(zip(cases, found, strict=True)) == {k: case[2:] for k, case in cases.items()}
    assert [warning[9] for warning in result.report["warnings"]] == ["c", "m"]


def test_parameters_are_bound_and_only_where_sql_has_one(run, either):
    flow = copying(
        a={"query": 'select id from "Orders" where day = $Day and who = $who -- $nothing'},
        b={"query": "select id, id from \"Orders\" where who = '$who' or amount < $least * $n"},
        c={"query": 'select id from "Orders" where day > $at'},
        d={"table": "orders", "types": {"ID": "varchar"}},
    )
    result = run(flow)
    assert (result.rows("a_rows"), result.rows("b_rows")) == ([(2,)], [(1, 1), (3, 3)])
    assert result.rows("c_rows") == []
    assert [tuple(map(str, row)) for row in result.rows("d_rows")][1] == (
        "2", "2026-01-02", "o'brien", "2.25",
    )  # fmt: skip
    assert result.report["inputs"]["d"]["columns"]["id"] == "VARCHAR"
    assert run(flow, params={"who": "' or ''='"}).rows("a_rows") == []


def test_a_query_can_only_read(run, either, tmp_path):
    for query in [
        'delete from "Orders" returning id',
        'with gone as (delete from "Orders" returning id) select * from gone',
        'select 1; delete from "Orders"',
        f"select 1) to '{tmp_path}/made' --",
        f"select 1 as `'`; attach '{tmp_path}/made' as other; select '`'",
        'select * from "Orders" for update',
        "select $nothing",
    ]:
        with pytest.raises(WorkflowError, match=r"^input a: "):
            run(copying(a={"query": query}))
    assert either.execute('select count(*) from "Orders"').fetchone() == (3,)
    assert not (tmp_path / "made").exists()


def test_all_of_a_runs_queries_see_one_moment(run, either, monkeypatch, tmp_path):
    change = functools.partial(either.execute, 'delete from "Orders"')
    if isinstance(either, sqlite3.Connection):  # its locks work only between processes
        either.execute("pragma journal_mode = wal")
        either.close()
        program = "import sqlite3 as s; s.connect('my shop.db').executescript('delete from Orders')"
        command = [sys.executable, "-c", program]
        change = functools.partial(subprocess.run, command, cwd=tmp_path, check=True)
    take_one = Extracts._take_one

    def then_change(*arguments):
        failure = take_one(*arguments)
        change()
        return failure

    monkeypatch.setattr(Extracts, "_take_one", then_change)
    result = run(copying(a={"table": "Orders"}, b={"query": 'select id from "Orders"'}))
    assert len(result.rows("a_rows")) == len(result.rows("b_rows")) == 3


def test_an_unchanged_table_is_reused_and_a_changed_one_is_not(run, either, tmp_path):
    flow, again = copying(a={"table": "Orders"}), {"out": tmp_path / "out", "overwrite": True}
    run(flow, **again)
    assert run(flow, **again).job("a_job")["reused"]
    either.execute("""update "Orders" set who = 'zoe' where who = 'amy'""")
    assert "zoe" in [row[2] for row in run(flow, **again).rows("a_rows")]
    assert not list(tmp_path.glob("out/**/*.parquet"))


def test_mistakes_are_named(run, either):
    for spec, message in [
        ({"table": "order"}, 'there is no table order. Did you mean "?Orders'),
        ({"query": "select nonesuch"}, "connection shop: .*nonesuch"),
        ({"table": "Orders", "separator": ";"}, "separator is for files"),
        ({"table": "Orders", "query": "select 1"}, "either a table or a query"),
        ({"path": "a.csv"}, "shop is a database"),
        ({}, "say what to read"),
        ({"table": "t", "connection": "shoop"}, "Did you mean shop. Set MRWEB_CONNECTION_SHOOP"),
    ]:
        with pytest.raises(WorkflowError, match=message):
            run(copying(a=spec))


SLOW = "select n, pg_sleep(case n when 300000 then 60 end)::text from generate_series(1, 300000) n"


@pytest.mark.parametrize("ending", ["killed", "cancelled"])
def test_a_read_that_breaks_off_gives_no_rows(run, shop, ending):
    cancel = threading.Event()

    def end():
        sleeper = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
        with psycopg.connect(shop.url, autocommit=True) as own:
            pid = wait_for(lambda: own.execute(sleeper).fetchone())
            cancel.set() if ending == "cancelled" else own.execute(
                f"select pg_terminate_backend({pid[0]})"
            )

    threading.Thread(target=end).start()
    flow = copying(a={"query": SLOW})
    flow["inputs"]["b"] = {"rows": [{"n": 1}]}
    flow["jobs"]["other"] = {"from": "b", "keep": True}
    result = run(flow, cancel=cancel)
    if ending == "cancelled":
        assert (result.report["status"], result.outputs()) == ("cancelled", {})
    else:
        assert result.statuses() == {"a_job": "failed", "other": "succeeded"}
        assert "connection shop: " in result.errors()["a_job"]


@pytest.mark.parametrize("password", ["wr0ng-pw", "wr0ng%zz", "wr0ng@x/y#z?", "wr0ng%40"])
def test_wrong_credentials_are_refused_and_not_repeated(run, shop, monkeypatch, password):
    url = f"postgresql://mrweb:{password}@{shop.url.partition('@')[2]}"
    monkeypatch.setenv("MRWEB_CONNECTION_SHOP", url)
    with pytest.raises(WorkflowError, match="password authentication failed") as caught:
        run(copying(a={"table": "t"}))
    assert "wr0ng" not in str(caught.value) + repr(parse("shop", url))


def test_a_password_may_be_among_the_options():
    database = parse("shop", "postgresql://127.0.0.1:5432/shop?user=me@corp&password=p@ss")
    assert database.url.startswith("postgresql://127.0.0.1:5432/shop?")
    assert database.scrubbed("it is p@ss") == "it is ***"


def test_a_trace_says_that_the_rows_are_gone(run, lite):
    lite.execute("create table t as select 1 as n")
    traced = mrweb("trace", run(copying(a={"table": "t"})).folder, "a_rows")
    assert "rows that the run read weren't kept" in traced.stderr


def test_a_missing_driver_is_named_with_its_command(tmp_path):
    program = """if True:
        import os, sys, engine
        sys.modules.update(dict.fromkeys(["adbc_driver_sqlite", "psycopg", "botocore"]))
        os.environ["MRWEB_CONNECTION_A"] = "sqlite:///a.db"
        os.environ["MRWEB_CONNECTION_B"] = "postgresql://127.0.0.1:1/b"
        inputs = {"a": {"connection": "a", "table": "t"}, "b": "s3://lake/b"}
        output = {"name": "o", "to": {"connection": "b", "table": "t"}}
        for inputs in (inputs, {"a": {"rows": [{"n": 1}]}}):
            jobs = {"j": {"from": "a", "steps": [{"output": output}]}}
            try:
                engine.run({"inputs": inputs, "jobs": jobs}, "out")
            except engine.WorkflowError as error:
                print(error)
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert [line.partition(b"pip install ")[2] for line in done.stdout.splitlines()] == [
        b"adbc-driver-sqlite", b"botocore", b"'psycopg[binary]'",
    ], done.stderr  # fmt: skip
