"""The python and reduce steps."""

import datetime
import decimal

import pytest


def python(code, **settings):
    return {"python": {"code": code} | settings}


def test_setup_cleanup_config_params_counters_and_tuples(run):
    code = """
def setup(ctx):
    ctx.seen = 0
def mapper(row, ctx):
    ctx.seen += 1
    ctx.count("half", 0.5)
    yield row["n"] * ctx.config["times"], ctx.params["day"]
def cleanup(ctx):
    yield {"day": None, "n": ctx.seen}
"""
    step = python(code, columns={"n": "bigint", "day": "date"}, config={"times": 10})
    document = {
        "params": {"day": "2026-01-31"},
        "inputs": {"t": {"path": "in.csv"}},
        "jobs": {"a": {"from": "t", "steps": [step, {"output": "o"}]}},
    }
    result, day = run(document, {"in.csv": "n\n1\n2\n3\n"}), datetime.date(2026, 1, 31)
    assert result.rows("o") == [(10, day), (20, day), (30, day), (3, None)]
    assert result.counters()["a"]["user"] == {"half": 1.5}


@pytest.mark.parametrize("fuse", [True, False])
def test_rows_pass_by_value(run, fuse):
    twice = python(
        "def mapper(row, ctx):\n same = {'n': 1, 'l': [1]}\n"
        " yield same\n yield same\n same['l'] += [2]",
        columns={"n": "int", "l": "int[]"},
    )
    adding = python("def mapper(row, ctx):\n row['n'] += 10\n yield row")
    output = {"name": "changed", "format": "parquet"}
    jobs = {
        "a": {"from": "t", "steps": [twice, adding, {"output": output}]},
        "b": {"from": "t", "steps": [adding]},
        "c": {"from": "t", "steps": [{"output": "untouched"}]},
    }
    result = run(
        {"inputs": {"t": {"path": "in.csv"}}, "jobs": jobs}, {"in.csv": "n\n1\n"}, fuse=fuse
    )
    assert result.rows("changed") == [(11, [1]), (11, [1])]
    assert result.rows("untouched") == [(1,)]


def test_values_of_every_type_reach_python_and_come_back_unchanged(chain):
    values = {
        "sum(n)": "2**70 >> 70", "true": "True", "1.50": "decimal.Decimal('1.50')",
        "date '2026-01-31'": "datetime.date(2026, 1, 31)", "[true, null]": "[True, None]",
        "{'a': 1}": "{'a': 1}", "map {'k': 2}": "{'k': 2}", "'\\xff'::blob": "b'\\xff'",
        "interval (-3) minute": "datetime.timedelta(minutes=-3)", "'b'::enum('a', 'b')": "'b'",
        "timestamptz '2026-01-31 01:00+01'": "datetime.datetime(2026, 1, 31, tzinfo=datetime.UTC)",
        "'{}'::json": "'{}'", "time '10:00'": "datetime.time(10)",
    }  # fmt: skip
    columns = {f"c{number}": sql for number, sql in enumerate(values)}
    code = (
        "import datetime, decimal\ndef mapper(row, ctx):\n"
        f" assert list(row.values()) == [{', '.join(values.values())}], row\n"
        " assert type(row['c0']) is int\n yield row"
    )
    start = [{"aggregate": {"values": columns}}]
    as_text = {"select": {column: f"typeof({column}) || {column}::varchar" for column in columns}}
    shuffled = [python(code), {"top": {"n": 1}}, as_text]
    assert chain([*start, *shuffled], "n\n1\n").rows("o") == chain(
        [*start, as_text], "n\n1\n"
    ).rows("o")


def test_batch_takes_and_gives_arrow(chain):
    code = """
import pyarrow as pa
def batch(table, ctx):
    return pa.table({"d": [n * 1.5 for n in table["n"].to_pylist()]})
"""
    result = chain([python(code, columns={"d": "decimal(4,1)"})], "n\n1\n2\n")
    assert result.rows("o") == [(decimal.Decimal("1.5"),), (3,)]


def test_an_exception_gives_the_step_the_line_and_the_row(chain):
    code = (
        "def word(n):\n    return {3: 3}[n]\ndef mapper(row, ctx):\n    yield [word(row.pop('n'))]"
    )
    forgiving = python("def mapper(row, ctx):\n try: yield row\n except Exception: pass")
    assert chain([python(code), forgiving], "n\n3\n0\n").errors()["a"] == (
        "job a, step 1 (python): KeyError: 0\n"
        "At line 2 of the code: return {3: 3}[n]\nThe row: {'n': 0}"
    )


@pytest.mark.parametrize(
    ("yielded", "columns", "message"),
    [
        ("{'n': 1.5}", {"n": "bigint"}, "gave 1.5 for n, which is a bigint"),
        ("{'n': 2**60 + 1}", {"n": "double"}, "for n, which is a double"),
        ("{'n': 'abc'}", {"n": "varchar[]"}, "gave 'abc' for n"),
        ("{'n': [1.5]}", {"n": "int[]"}, "gave [1.5] for n"),
        ("{'n': 5}", {"n": "date"}, "gave 5 for n, which is a date"),
        ("{'n': 5}", {"n": "varchar"}, "gave 5 for n, which is a varchar"),
        ("{'m': 1}", {"n": "int"}, "which lacks n"),
        ("{'n': 1, 'm': 1}", {}, "m is not a column. Declare it in columns"),
        ("(1, 2)", {"n": "int"}, "but the columns are n"),
        ("7", {"n": "int"}, "Yield a dict, or a tuple"),
    ],
)
def test_what_does_not_fit_the_columns_is_an_error(chain, yielded, columns, message):
    step = python(f"def mapper(row, ctx):\n yield {yielded}", columns=columns)
    assert message in chain([step], "n\n1\n").errors()["a"]


REDUCER = """
def combiner(key, rows, ctx):
    yield key | {"n": sum(row["n"] for row in rows)}
def reducer(key, rows, ctx):
    assert iter(rows) is rows
    yield {"k": key["k"], "n": sum(row["n"] for row in rows)}
"""


@pytest.mark.parametrize("combine", [True, False])
def test_reducer_and_combiner_group_nan_and_null(chain, combine):
    steps = [{"derive": {"k": "k - k + k"}}, {"reduce": {"by": "k", "code": REDUCER}}]
    content = "k,n\n" + "inf,1\n,2\n1.5,4\n" * 10
    result = chain(steps, content, job={"reducers": 2}, split_size=80, combine=combine)
    assert sorted(map(repr, result.rows("o"))) == ["(1.5, 40)", "(None, 20)", "(nan, 10)"]
    assert (result.job("a")["shuffled"]["records"] < 30) == combine


def test_a_combiner_is_spared_the_groups_of_one_row(chain):
    code = REDUCER.replace("    yield key |", "    ctx.count('calls')\n    yield key |")
    sizes = {f"k{n}": 2 if n % 7 == 0 else 1 for n in range(35_000)} | {"k5": 20_000}
    content = "k,n\n" + "".join(f"{k},1\n" * size for k, size in sizes.items())
    result = chain([{"reduce": {"by": "k", "code": code}}], content)
    assert dict(result.rows("o")) == sizes
    assert result.job("a")["shuffled"]["records"] == len(sizes)
    assert 5001 <= result.job("a")["counters"]["user"]["calls"] < 5020


@pytest.mark.parametrize("order", [[], ["n"]])
def test_a_combiner_gets_each_key_s_rows_in_order_however_many_there_are(chain, order):
    code = """
def reducer(key, rows, ctx):
    rows = list(rows)
    assert all((row["a"], row["b"]) == (key["a"], key["b"]) for row in rows)
    yield rows[0] | {"trail": " ".join(row["trail"] for row in rows)}
combiner = reducer
"""
    keys = [(None, 1), ("x", None), ("x", 1), ("y", 1), (None, None)]
    content = "a,b,n\n" + "".join(
        f"{a or ''},{b or ''},{n}\n" for n, (a, b) in enumerate(keys * 8000)
    )
    steps = [
        {"derive": {"trail": "n::varchar", "ballast": "repeat('.', 600)"}},
        {"reduce": {"by": ["a", "b"], "order": order, "code": code}},
        {"select": ["a", "b", "trail"]},
    ]
    result = chain(steps, content)
    expected = {key: " ".join(map(str, range(n, 40_000, 5))) for n, key in enumerate(keys)}
    assert {(a, b): trail for a, b, trail in result.rows("o")} == expected
    assert result.job("a")["shuffled"]["records"] <= 15


def test_rows_that_pass_a_combiner_by_keep_their_values(chain):
    code = "def reducer(key, rows, ctx):\n yield from rows\ncombiner = reducer"
    values = {
        "enum": "(CASE WHEN k > 2 THEN 'x' ELSE 'y' END)::enum('x', 'y')",
        "huge": "k::hugeint << 70",
        "json": "to_json([k])",
        "map": "map {'a': k}",
        "span": "to_days(k::int)",
        "struct": "{'a': [k, null]}",
        "uuid": "md5(k::varchar)::uuid",
    }
    steps = [{"derive": values}, {"reduce": {"by": "k", "code": code}}]
    combined, plain = (chain(steps, "k\n1\n2\n3\n4\n", combine=c) for c in (True, False))
    assert len(plain.rows("o")) == 4
    assert sorted(combined.rows("o"), key=repr) == sorted(plain.rows("o"), key=repr)


def test_a_reducer_gets_rows_in_order_and_may_leave_some_unread(chain):
    step = {"by": "k", "order": "n desc", "code": "def reducer(key, rows, ctx):\n yield next(rows)"}
    result = chain([{"reduce": step}], "k,n\na,1\nb,5\na,3\nb,2\n", split_size=4)
    assert sorted(result.rows("o")) == [("a", 3), ("b", 5)]


def test_a_failing_reducer_gives_its_key_and_row(chain):
    step = {
        "by": "k",
        "code": "def reducer(key, rows, ctx):\n for row in rows:\n  assert row['n'] < 3",
    }
    error = chain([{"reduce": step}], "k,n\na,1\na,3\na,2\n").errors()["a"]
    assert error.endswith("The key: {'k': 'a'}\nThe last row read: {'k': 'a', 'n': 3}")


def test_groups_that_span_batches_are_whole_and_in_order(chain):
    code = """
def reducer(key, rows, ctx):
    numbers = [row["n"] for row in rows]
    yield key["k"], len(numbers) if numbers == sorted(numbers) else None
"""
    sizes = {"a": 2048, "b": 1, "c": 20_000, "d": 3}
    content = "k,n\n" + "".join(f"{k},{-n}\n" for k, size in sizes.items() for n in range(size))
    result = chain([{"reduce": {"by": "k", "order": "n", "code": code}}], content)
    assert dict(result.rows("o")) == sizes


def test_the_rows_of_an_earlier_group_are_gone(chain):
    code = """
def reducer(key, rows, ctx):
    yield key["k"], len(list(getattr(ctx, "earlier", ()))) + next(rows)["n"]
    ctx.earlier = rows
"""
    result = chain([{"reduce": {"by": "k", "code": code}}], "k,n\na,1\na,1\nb,2\nb,2\nc,3\n")
    assert sorted(result.rows("o")) == [("a", 1), ("b", 2), ("c", 3)]


def test_a_reducer_that_fails_after_its_rows_gives_its_own_last_row(chain):
    step = {"by": "k", "order": "n", "code": "def reducer(key, rows, ctx):\n [*rows][9]"}
    error = chain([{"reduce": step}], "k,n\na,1\na,2\nb,3\n").errors()["a"]
    assert error.endswith("The key: {'k': 'a'}\nThe last row read: {'k': 'a', 'n': 2}")
