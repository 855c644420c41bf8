"""What lets the designer be worked by pointing: phrases, profiles, samples and renames."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine import CodePolicy, design
from engine.design import phrases
from engine.inputs import Location
from engine.workflow.text import parse


def one_job(path, *steps):
    document = {"inputs": {"t": {"dataset": "t"}}, "jobs": {"a": {"from": "t", "steps": [*steps]}}}
    return document, {"t": Location(str(path))}


def test_every_phrase_is_read_back():
    for period, template in phrases.PERIODS.items():
        operand = {"column": "a b", "period": period}
        assert phrases.read(template.replace("$x", '"a b"')) == {"operand": operand}
    for function, template in phrases.MEASURES.items():
        measure = {"function": function, "column": "n" if "$x" in template else ""}
        assert phrases.read(
            template.replace("$x", "n").upper().replace("(N)", "(n)").replace(" N)", " n)")
        ) == {"measure": measure}
    for operator, template in phrases.TESTS.items():
        text = template.replace("$x", "t::date").replace("$a", "'it''s'").replace("$b", "-2.50")
        [test] = phrases.read(text.replace("$list", "'it''s', -2.50"))["condition"]["tests"]
        count = template.count("$") - 1 + template.count("$list")
        values = [{"text": "it's", "quoted": True}, {"text": "-2.50", "quoted": False}][:count]
        assert test == {"column": "t", "period": "day", "operator": operator, "values": values}


@pytest.mark.parametrize(
    "text",
    ["a = b", "a = 1 and (b = 2 or c = 3)", "a = $p", "sum(a) filter (b)", "sum(distinct a)",
     "sum(a + 1)", "s.f = 1", "a in (1, b)", "try_cast(a as date)", "a = null", "a = ("],
)  # fmt: skip
def test_what_a_picker_would_alter_stays_text(text):
    assert phrases.read(text) == {}


def test_profiles_and_a_whole_input(tmp_path):
    rows = "".join(f"{n},{'ab'[n % 3 == 0]},{'' if n % 2 else 7}\n" for n in range(24))
    (tmp_path / "t.csv").write_text(f"n,text,x\n{rows}")
    shown = design.preview(*one_job(tmp_path / "t.csv"), "t", None)["out"]
    n, text, x = shown["profiles"]
    assert (n["least"], n["most"], n["bins"], shown["sampled"]) == ("0", "23", [2] * 12, False)
    assert (text["commonest"], text["bins"]) == ([["a", 16], ["b", 8]], None)
    assert (x["rows"], x["nulls"], x["distinct"]) == (24, 12, 1)


@pytest.mark.parametrize("form", ["csv", "parquet", "files"])
def test_the_sample_reaches_the_end_of_the_input(tmp_path, form):
    numbers = range(600_000)
    if form == "csv":
        (tmp_path / "t.csv").write_text("n,text\n" + "".join(f'{n},"a\nb"\n' for n in numbers))
    elif form == "parquet":
        pq.write_table(pa.table({"n": numbers}), tmp_path / "t.parquet", row_group_size=5_000)
    else:
        for start in numbers[::10_000]:
            text = "n\n" + "".join(f"{n}\n" for n in range(start, start + 1_000))
            (tmp_path / f"{start:06}.csv.gz").write_bytes(gzip.compress(text.encode()))
    shown = design.preview(*one_job(tmp_path, {"filter": "n >= 590000"}), "a", 0)
    assert (shown["in"]["count"], shown["out"]["sampled"]) == (2_000, True)
    assert 20 < shown["out"]["count"] < 200


def test_a_join_counts_its_matches_and_code_shows_what_it_prints(tmp_path):
    (tmp_path / "t.csv").write_text("k,other\n1,1\n2,1\n3,\n,9\n")
    join = {"join": {"with": "t", "by": {"k": "other"}, "prefix": "their_"}}
    code = {"python": {"code": "def mapper(row, ctx): print('saw', row['k'])"}}
    arguments = one_job(tmp_path / "t.csv", join, code)
    assert design.preview(*arguments, "a", 0)["matches"] == {"rows": 4, "matched": 1, "most": 2}
    assert design.preview(*arguments, "a", 1, policy=CodePolicy())["printed"] == "saw 1\nsaw 1\n"


DIAMOND = """
inputs: {t: {dataset: t}}
jobs:
  a:
    from: t
    steps:
      - derive: {KEY: "upper(shop)", twice: 'SQL || SQL'}
      - filter: '''é'' <> SQL and ''city'' <> SQL.lower() -- city'
      - output: {name: kept, partition_by: [KEY]}
  sums: {from: a, steps: [{aggregate: {by: [KEY], values: {total: sum(n)}}}, {sort: ['SQL desc']}]}
  tops: {from: a.kept, steps: [{derive: {KEY: trim(SQL)}}, {select: {KEY: 'SQL', m: n}}]}
  both: {from: sums, steps: [{join: {with: tops, by: [KEY]}}, {top: {n: 1, by: [KEY]}}]}
  ends: {from: a, steps: [{aggregate: {values: {city: max(SQL)}}}, {filter: city > ''}]}
  moved: {from: a, steps: [{rename: {KEY: place}}, {derive: {city: n}}, {drop: [city]}]}
  side: {from: t, steps: [{join: {with: sums, by: {shop: KEY}}}]}
"""


def diamond(key, sql):
    return parse(DIAMOND.replace("KEY", key).replace("SQL", sql))


@pytest.fixture
def shops(tmp_path):
    (tmp_path / "t.csv").write_text("shop,n\na,1\n")
    return {"t": Location(str(tmp_path / "t.csv"))}


@pytest.mark.parametrize(("new", "sql"), [("town", "town"), ("order", '"order"')])
def test_a_renamed_column_is_followed_as_far_as_it_goes(shops, new, sql):
    before, typed = diamond("city", "city"), diamond("city", "city")
    typed["jobs"]["a"]["steps"][0] = {"derive": {new: "upper(shop)", "twice": "city || city"}}
    renamed = design.rename_column(typed, before, shops, "a", 1, "city", new)
    assert renamed == diamond(new, sql)
    assert design.describe(renamed, shops)["problems"] == []


def test_queries_and_stacked_sources_keep_the_name_that_they_know(shops):
    document = parse("""
inputs: {t: {dataset: t}}
jobs:
  a: {from: t, steps: [{select: [shop, n]}]}
  query: {from: a, steps: [{sql: select shop from rows}]}
  stack: {from: [a, t], steps: [{filter: shop > ''}]}
  half: {from: t, steps: [{join: {with: a, by: shop, prefix: a_}}]}
""")
    jobs = design.rename_column(document, document, shops, "a", 1, "shop", "store")["jobs"]
    assert jobs["query"]["steps"][0] == {"rename": {"store": "shop"}}
    merged = [{"derive": {"shop": "coalesce(store, shop)"}}, {"drop": ["store"]}]
    assert jobs["stack"]["steps"] == [*merged, {"filter": "shop > ''"}]
    assert jobs["half"]["steps"][0]["join"]["by"] == {"shop": "store"}


def test_a_renamed_parameter_or_counter_is_followed():
    text = """
inputs: {t: {dataset: t, files: "${PARAM}.csv"}}
jobs:
  a:
    from: t
    loop: {max_rounds: $PARAM, until: COUNTER = 0 and round > 1, jobs: {b: {from: previous}}}
    steps: [{filter: "n > $PARAM and text <> '$least'"}]
"""
    before = parse(text.replace("PARAM", "least").replace("COUNTER", "moved"))
    renamed = design.rename_parameter(before, "least", "floor")
    renamed = design.rename_counter(renamed, "a/b", "moved", "changed")
    assert renamed == parse(text.replace("PARAM", "floor").replace("COUNTER", "changed"))


def test_a_value_of_the_wrong_type_has_its_line_and_row(shops):
    code = "def mapper(row, ctx):\n    yield row | {'n': 'many'}"
    arguments = one_job(shops["t"].path, {"python": {"code": code}})
    error = design.preview(*arguments, "a", 0, policy=CodePolicy())["error"]
    assert "At line 2 of the code" in error and "{'shop': 'a', 'n': 'many'}" in error
