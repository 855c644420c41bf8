"""From rows to lines and back, on runs that the engine really made."""

# ruff: noqa: E501
import gzip
import json
import os
import random
import threading

import duckdb
import pytest

from engine.results.folder import RECORD
from engine.trace.answer import TraceError
from engine.trace.lines import traced_lines
from engine.trace.tracing import Question, trace_run
from tests.engine.running import EXAMPLES, Runner, mrweb

FILES = {
    "sales.csv": 'city,amount,note\nOslo,5,a b\nBern,7,"b\nc"\nOslo,30,a\n,2,d\nRome,-1,\nBern,7,e\n',
    "cities.csv": "city,land\nOslo,NO\nBern,CH\nBonn,DE\n",
    "rates.csv": "since,rate\n0,1\n6,2\n20,1\n",
}
INPUTS = {name.partition(".")[0]: {"path": name} for name in FILES}
TOTALS = {"aggregate": {"by": ["city"], "values": {"total": "sum(amount)"}}}
SPLITTER = "def mapper(row, ctx):\n  for w in (row['note'] or '').split(): yield (w,)"
SUMMER = "def reducer(key, rows, ctx):\n  yield {'s': sum(r['amount'] for r in rows)}"

# A job's steps, the rows to trace, and their lines: s is sales, c is cities and r is rates.
CASES = {
    "plain": ([{"filter": "amount > 0"}], "amount = 30", "s5"),
    "totals": ([TOTALS, {"sort": "total"}], "total = 14", "s3 s8"),
    "null_key": ([TOTALS], "city is null", "s6"),
    "hidden_key": ([TOTALS, {"select": ["total"]}], "total = 35", "s2 s5"),
    "computed_key": ([{"aggregate": {"by": {"amount": "amount % 2"}}}], "amount = 0", "s5 s6"),
    "twice": ([TOTALS, {"aggregate": {"by": {"big": "total > 9"}}}], "big", "s2 s3 s5 s8"),
    "rollup": ([{"aggregate": TOTALS["aggregate"] | {"rollup": True}}], "total = 2", "s6"),
    "grand": ([{"aggregate": TOTALS["aggregate"] | {"rollup": True}}], "total = 50", "s2 s3 s5 s6 s7 s8"),
    "top": ([{"top": {"n": 1, "by": ["city"], "order": ["amount desc"]}}], "city = 'Oslo'", "s5"),
    "distinct": ([{"distinct": {"by": ["amount"]}}], "amount = 7", "s3 s8"),
    "short_key": ([{"aggregate": {"by": {"big": "amount > 9"}, "values": {"n": "count(*)"}}}, {"select": ["n"]}], "n = 1", "s5"),
    "short_group": ([{"reduce": {"by": {"big": "amount > 9"}, "code": SUMMER, "columns": {"s": "bigint"}}}], "s = 30", "s5"),
    "not_finite": ([{"derive": {"x": "'inf'::double"}}, {"output": {"name": "json", "format": "jsonl"}}], "amount = 2", "s6"),
    "window": ([{"window": {"by": ["city"], "values": {"n": "count(*)"}}}], "amount = 5", "s2 s5"),
    "pivot": ([{"pivot": {"by": ["city"], "across": "amount", "value": "count(*)"}}], '"7" = 2', "s3 s8"),
    "sample": ([{"sample": "100%"}], "amount = 2", "s6"),
    "words": ([{"tokenize": {"column": "note"}}, {"stem": "english"}], "word = 'b'", "s2 s3"),
    "joined": ([{"join": {"with": "cities", "by": ["city"]}}], "amount = 5", "c2 s2"),
    "unmatched": ([{"join": {"with": "cities", "by": ["city"], "how": "full"}}], "land = 'DE'", "c4"),
    "semi": ([{"join": {"with": "cities", "by": ["city"], "how": "semi"}}], "amount = 5", "c2 s2"),
    "anti": ([{"join": {"with": "cities", "by": ["city"], "how": "anti"}}], "amount = -1", "s7"),
    "asof": ([{"join": {"with": "rates", "at": {"amount": "since"}, "how": "asof"}}, {"drop": ["since"]}], "amount = 30", "r4 s5"),
    "checked": ([{"check": {"name": "c", "expect": "amount > -5"}}, TOTALS], "total = 2", "s6"),
    "row_sql": ([{"sql": "select amount * 2 as d from rows where amount > 0"}], "d = 4", "s6"),
    "mapper": ([{"python": {"code": SPLITTER, "columns": {"w": "varchar"}}}], "w = 'a'", "s2 s5"),
    "reducer": ([{"reduce": {"by": ["city"], "code": SUMMER, "columns": {"s": "bigint"}}}], "s = 14", "s3 s8"),
}  # fmt: skip
OTHERS = {
    "query": [{"sql": "select city, count(*) as n from rows group by all"}],
    "drawn": [{"filter": "random() < 2"}],
    "batched": [{"python": {"code": "def batch(table, ctx):\n  return table"}}],
    "fickle": [{"python": {"code": "import time\ndef mapper(r, ctx):\n  yield r | {'amount': time.time_ns()}"}}],
}  # fmt: skip


def document(jobs):
    jobs = {n: {"from": "sales", "steps": [*steps, {"output": n}]} for n, steps in jobs.items()}
    return {"inputs": INPUTS, "jobs": jobs}


@pytest.fixture(scope="module")
def everything(tmp_path_factory, pool):
    jobs = {name: steps for name, (steps, *_) in CASES.items()} | OTHERS
    result = Runner(tmp_path_factory.mktemp("traced"), pool)(document(jobs), FILES, split_size=30)
    assert result.errors() == {}
    return result


@pytest.fixture
def trace(tmp_path, pool):
    def trace(result, *arguments, cancel=None, **more):
        question = Question(*arguments, **more)
        return trace_run(result.folder, question, tmp_path / "into", executor=pool, cancel=cancel)

    return trace


def places(answer):
    return " ".join(f"{line['file'][0]}{line['line']}" for line in answer["first"])


@pytest.mark.parametrize("name", CASES)
def test_a_row_leads_to_its_lines(everything, trace, name):
    assert places(trace(everything, name, CASES[name][1])) == CASES[name][2]


def test_a_row_is_found_though_its_format_lost_a_value(everything, trace):
    assert places(trace(everything, "json", "amount = 2 and x is null")) == "s6"


def test_the_way_back_has_the_rows_at_each_shuffle_and_the_lines_text(everything, trace):
    answer = trace(everything, "totals", row=3)
    assert answer["shown"] == [["Bern", "14"]]
    assert [(hop["place"], hop["rows"]) for hop in answer["hops"]] == [
        ("job totals, step 2 (sort)", 1),
        ("job totals, step 1 (aggregate)", 2),
    ]
    assert [line["text"] for line in answer["first"]] == ['Bern,7,"b\nc"', "Bern,7,e"]


def test_what_is_not_exact_says_why(everything, trace):
    answer = trace(everything, "query", "n = 2")
    assert (answer["lines"], "ends here" in answer["hops"][-1]["note"]) == (0, True)
    answer = trace(everything, "batched", "amount = 5")
    assert "s2" in places(answer) and "s8" not in places(answer)
    assert "same split" in answer["hops"][0]["note"]
    for output, where, why in [
        ("drawn", "", r"step 1 \(filter\) draws random"),
        ("fickle", "", "didn't give the same rows"),
        ("plain", "amount = 99", "no such row"),
        ("plain", "amont = 1", "no column amont"),
        ("plain", "city::int = 1", "can't be chosen"),
        ("plane", "", "no output plane"),
    ]:
        with pytest.raises(TraceError, match=why):
            trace(everything, output, where)
    (cancel := threading.Event()).set()
    assert trace(everything, "plain", cancel=cancel) is None


def test_a_line_leads_to_its_outputs_and_to_the_steps_that_dropped_it(run, trace):
    result = run(document({n: CASES[n][0] for n in ("plain", "totals", "joined")}), FILES)
    answer = trace(result, file="sales.csv", line=7)
    assert (answer["first"][0]["text"], answer["reached"]) == ("Rome,-1,", {"totals": 1})
    assert [hop["place"] for hop in answer["hops"] if "dropped" in hop["note"]] == [
        "job plain, step 1 (filter)",
        "job joined, step 1 (join)",
    ]
    assert trace(result, file="cities.csv", line=3)["reached"] == {"joined": 2}
    assert "header" in trace(result, file="cities.csv", line=1)["hops"][0]["note"]
    with pytest.raises(TraceError, match="fewer than 9 lines"):
        trace(result, file="cities.csv", line=9)


def test_an_input_may_grow_but_not_change(run, trace):
    text = "city,amount\n" + "Bern,1\n" * 3000 + "Oslo,5\n" + "Bern,1\n" * 3000
    workflow, path = document({"totals": [TOTALS]}), run.folder / "sales.csv"
    result = run(workflow, FILES | {"sales.csv": text})
    assert (result.folder / RECORD).stat().st_mode & 0o077 == 0
    path.write_text(text + "Oslo,6\n")
    (run.folder / "rates.csv").unlink()  # no job reads it
    assert places(trace(result, "totals", "city = 'Oslo'")) == "s3002"
    stale = (result.folder / RECORD).read_bytes()
    run(workflow, {"rates.csv": FILES["rates.csv"]}, out=result.folder, overwrite=True)
    assert places(trace(result, "totals", "city = 'Oslo'")) == "s3002 s6003"
    before = path.stat()
    path.write_text(path.read_text().replace("Oslo,5", "Oslo,4"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(TraceError, match=r"sales\.csv has changed"):
        trace(result, "totals")
    (result.folder / RECORD).write_bytes(stale)
    with pytest.raises(TraceError, match=r"no record of what it read: mrweb 0\.1\.0"):
        trace(result, "totals")


def test_every_kind_of_input_has_its_lines(run, trace):
    rows = [{"k": n % 2, "v": n} for n in range(4)]
    duckdb.sql("SELECT range % 2 AS k, range AS v FROM range(4)").to_parquet(
        f"{run.folder}/a.parquet"
    )
    files = {
        "a.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "a.csv.gz": gzip.compress(b"k,v\r\n0,0\r\n\r\n1,1\r\n0,2\r\n1,9"),
        "wide.csv": "k,v\n".encode("utf-16") + "0,0\n1,é\n".encode("utf-16-le"),
        "late.csv": "k,v\n" + "0,1\n" * 300_000 + "1,n/e\n",
    }
    inputs = {n.replace(".", "_"): {"path": n} for n in [*files, "a.parquet"]} | {
        "own": {"rows": rows}
    }
    inputs["a_jsonl"] |= {"line_column": "at", "file_column": "source"}
    steps = [{"aggregate": {"by": ["k"], "values": {"v": "max(v)"}}}]
    jobs = {f"of_{name}": {"from": name, "steps": steps, "keep": True} for name in inputs}
    result = run({"inputs": inputs, "jobs": jobs}, files)
    assert result.errors() == {}
    found = {n: [(x["line"], x["text"]) for x in trace(result, n, "k = 1")["first"]] for n in jobs}
    assert found == {
        "of_a_jsonl": [(2, '{"k": 1, "v": 1}'), (4, '{"k": 1, "v": 3}')],
        "of_a_csv_gz": [(4, "1,1"), (6, "1,9")],
        "of_wide_csv": [(3, "1,é")],
        "of_late_csv": [(300_002, "1,n/e")],
        "of_a_parquet": [(2, '{"k":1,"v":1}'), (4, '{"k":1,"v":3}')],
        "of_own": [(2, '{"k":1,"v":1}'), (4, '{"k":1,"v":3}')],
    }


def test_each_job_is_traced_with_the_types_that_it_had(run, trace, tmp_path):
    numbers = "".join(f"{n}\n" for n in range(1, 100_001))
    files = {"t/day=1/a.csv": f"n\n{numbers}", "t/day=2/b.csv": f"n\n{numbers}oops\n{numbers}"}
    jobs = {
        f"day{day}": {"from": "t", "steps": [{"filter": f"day = {day}"}, {"top": {"n": 1, "order": "n desc"}}], "keep": True}
        for day in (1, 2)
    }  # fmt: skip
    for _ in ("run", "reused"):
        result = run(
            {"inputs": {"t": "t"}, "jobs": jobs}, files, out=tmp_path / "o", overwrite=True
        )
        for job, line in (("day1", ("day=1/a.csv", 100_001)), ("day2", ("day=2/b.csv", 100_002))):
            answer = trace(result, output=job, where="true")
            assert [(each["file"], each["line"]) for each in answer["first"]] == [line]


def test_a_loop_is_followed_a_round_at_a_time(run, trace):
    workflow = """
    inputs: {edges: {path: edges.csv}}
    jobs:
      start: {from: edges, steps: [{filter: a = 0}, {select: {at: b}}]}
      walk:
        from: start
        keep: true
        loop:
          max_rounds: 2
          keep_rounds: true
          next: step
          jobs: {step: {from: previous, steps: [{join: {with: edges, by: {at: a}}}, {select: {at: b}}]}}
    """.replace("at:", "node:")
    result = run(workflow, {"edges.csv": "a,b\n0,1\n1,2\n2,3\n7,8\n"})
    answers = [trace(result, "walk", rounds=rounds) for rounds in (1, 2)]
    assert [(places(a), a["more_rounds"]) for a in answers] == [("e4", True), ("e2 e3 e4", False)]
    assert places(trace(result, "walk_rounds", "round = 1")) == "e2 e3"
    assert trace(result, file="edges.csv", line=3)["reached"] == {"walk": 1}


def test_parsed_lines_are_numbered_in_every_split(run, trace, tmp_path):
    result = run(EXAMPLES / "access_log/workflow.yaml", split_size=20_000)
    trace(result, "by_status", "status = 500")
    log = (EXAMPLES / "access_log/access.log").read_text().splitlines()
    expected = [("access.log", n, line) for n, line in enumerate(log, 1) if '" 500 ' in line]
    assert list(traced_lines(tmp_path / "into")) == expected != []


STEPS = [
    {"filter": "n % 5 <> 0"},
    {"derive": {"n": "n * 2 + 1", "k": "(k + n) % 4"}},
    {"aggregate": {"by": ["k", "w"], "values": {"n": "sum(n)::bigint"}}},
    {"aggregate": {"by": {"k": "k % 2"}, "values": {"n": "count(*)", "w": "min(w)"}}},
    {"distinct": {"by": ["w", "k"]}},
    {"top": {"n": 2, "by": ["k"], "order": ["n desc", "w"]}},
    {"top": {"n": 9, "order": ["n", "w", "k"]}},
    {"sort": ["w", "n"]},
    {"tokenize": {"column": "w", "into": "w"}},
    {"select": {"k": "n % 3", "n": "k", "w": "w"}},
]


@pytest.mark.parametrize("seed", range(8))
def test_a_job_run_on_only_the_traced_lines_gives_that_row(run, trace, tmp_path, seed):
    draw = random.Random(seed)
    words = ["a", "b", "a b", "c c", ""]
    lines = [f"{draw.randrange(5)},{draw.randrange(40)},{draw.choice(words)}" for _ in range(60)]
    steps = draw.choices(STEPS, k=draw.randint(2, 5))
    cut = draw.randrange(len(steps))
    workflow = {
        "inputs": {"a": {"path": "a.csv", "columns": {"k": "bigint", "n": "bigint", "w": "text"}}},
        "jobs": {
            "first": {"from": "a", "steps": steps[:cut]},
            "last": {"from": "first", "steps": [*steps[cut:], {"output": "rows"}]},
        },
    }
    result = run(workflow, {"a.csv": "\n".join(lines) + "\n"}, split_size=draw.choice([None, 150]))
    number = draw.randrange(len(rows := result.rows("rows")))
    trace(result, "rows", row=number + 1)
    traced = list(traced_lines(tmp_path / "into"))
    assert [text for *_, text in traced] == [lines[line - 1] for _, line, _ in traced]
    assert "rows" in trace(result, file="a.csv", line=draw.choice(traced)[1])["reached"]
    again = run(workflow, {"a.csv": "".join(f"{text}\n" for *_, text in traced)})
    assert rows[number] in again.rows("rows")


def test_the_command_prints_lines_to_stdout_and_the_way_to_stderr(everything):
    done = mrweb("trace", everything.folder, "mapper", "--where", "w = 'a'", "--all", "--sandbox")
    assert done.stdout == "sales.csv:2: Oslo,5,a b\nsales.csv:5: Oslo,30,a\n", done.stderr
    assert "job mapper, step 1 (python): 2 rows went in." in done.stderr
    refused = mrweb("trace", everything.folder, "--line", "sale.csv:2")
    assert (refused.returncode, "Did you mean sales.csv?" in refused.stderr) == (1, True)
