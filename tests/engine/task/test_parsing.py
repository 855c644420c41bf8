"""Kernels parse an input's lines, and SQL any other text. Nothing may tell them apart."""

import random

import pytest

from engine.inputs import scanner
from engine.inputs.scanner import LINE, Records, Wanted
from engine.parse import ParseQuery
from engine.planner.passes import plan
from engine.planner.plan import Passes
from engine.sql.connection import connect
from engine.steps.lowering.log_formats import PRESETS
from engine.task import matcher
from engine.task.parsing import split_lines
from engine.workflow.check import Request, check

PLAIN = ["0", "7", "-12", "007", "-0", "127", ""]
ODD = ["0x1F", "1.5", "2.0", " 3", "+4", "1e2", "-", "1-2", "300", "9" * 20, "é", '"', " "]
TYPES = ["varchar", "varchar", "tinyint", "integer", "bigint", "bigint"]


def random_lines(chance, separator, odd):
    def line():
        values = chance.choices(PLAIN, k=chance.choice([1, 2, 3, 3, 5, 5, 6]))
        if chance.random() < odd:
            values[chance.randrange(len(values))] = chance.choice(ODD)
        return separator.join(values) if chance.random() < 0.99 else chance.choice(["", " \t"])

    return chance.choice(["\n", "\r\n"]).join(line() for _ in range(3000))


def random_job(chance, name, separator, counts, types):
    count = chance.choice(counts)
    columns = {
        f"c{n}": {"field": chance.randint(1, count or 2), "type": chance.choice(types)}
        for n in range(chance.randint(1, 4))
    }
    split = {"separator": separator, "fields": count, "columns": columns}
    steps = [{"split": split}, {"output": {"name": name, "format": "parquet"}}]
    return {"from": "t", "bad_records": 10_000, "steps": steps}


@pytest.mark.parametrize("seed", range(6))
def test_the_scanner_gives_what_sql_does(run, seed):
    chance = random.Random(seed)
    separator, odd = ",\t |"[seed % 4], [0, 0.01][seed % 2]
    counts = [[3, 5], [1, 3, 5, 9], [None], [None, 5], [3], [None, 1]][seed]
    types = TYPES + ["double", "decimal(4,1)", "date", "boolean"] * (seed > 3)
    jobs = {name: random_job(chance, name, separator, counts, types) for name in "abcd"}
    workflow = {"inputs": {"t": {"path": "*.txt", "format": "lines"}}, "jobs": jobs}
    run.write({f"{n}.txt": random_lines(chance, separator, odd) for n in range(2)})

    scanned = run(workflow)
    for job in jobs.values():
        job["steps"].insert(0, {"filter": "line is not null"})
    by_sql = run(workflow)
    assert set(scanned.statuses().values()) == {"succeeded"}
    assert scanned.counters() == by_sql.counters()
    assert scanned.report["warnings"] == by_sql.report["warnings"]
    for output in by_sql.outputs():
        assert scanned.rows(output) == by_sql.rows(output)


def parse_of(tmp_path, columns):
    (tmp_path / "in.txt").write_text("1\n")
    jobs = {"a": {"from": "t", "steps": [{"split": {"columns": columns}}, {"output": "o"}]}}
    request = Request({"inputs": {"t": {"path": "in.txt"}}, "jobs": jobs}, tmp_path, {}, {})
    parse = plan(check(request, True), Passes()).stages[0].program.nodes[0].op
    assert isinstance(parse, ParseQuery)
    return parse


@pytest.mark.parametrize("text", PLAIN + ODD)
def test_only_plain_integers_are_left_to_the_scanner(tmp_path, text):
    parse = parse_of(tmp_path, {"n": {"field": 2, "type": "tinyint"}})
    *_, query = split_lines(connect(), [b"a,1\n", f"b,{text}".encode()], parse)
    assert query is (parse.after_values if text in PLAIN else parse.after_texts)


def test_an_empty_text_is_passed_over(tmp_path):
    connection, lines = connect(), [b"", b"a,1", b"", b"b,2\n"]
    parse = parse_of(tmp_path, {"v": 2})
    rows, *_ = split_lines(connection, lines, parse)
    (text,) = parse.fields.texts
    assert connection.sql(f"SELECT __record, {text} FROM {rows}").fetchall() == [(0, "1"), (1, "2")]


def test_a_field_past_every_line_makes_bad_records(run):
    jobs = {"a": {"from": "t", "steps": [{"split": {"columns": {"v": 10**12}}}, {"output": "o"}]}}
    workflow = {"inputs": {"t": {"path": "in.txt"}}, "jobs": jobs}
    error = run(workflow, {"in.txt": "a,b\n" * 100_000}).errors()["a"]
    assert "in.txt line 1: the line has 2 of the 1000000000000 fields" in error


HIT = '1.2.3.4 - {} [01/Mar/2026:00:00:0{} +0100] "{}" {} 17 "-" "{}"'
ODD_HITS = ["", " ", "cut off", HIT.format("-", 1, "-", "-", "") + " more", HIT[:30]]
PATTERNS = [
    {"preset": "apache_combined"},
    {"preset": "apache_common", "unmatched": "drop"},
    {"pattern": r'^(?P<ip>\S+) .*?\[(?P<t>.+)\] "(?P<m>\w+)?(?P<r>.*)" (?P<s>\d+) (?P<b>\d+)'},
    {"pattern": r'"(?P<method>GET|POST) (?P<path>[^ ]+)', "unmatched": "drop"},
    {"pattern": r"(?i)^(?P<first>\d+)\.", "types": {"first": "integer"}},
]


@pytest.mark.parametrize("regex", PATTERNS)
def test_the_matcher_gives_what_sql_does(run, regex):
    chance = random.Random(1)

    def line():
        request = chance.choice(["GET /a HTTP/1.1", r"POST /é?q=\"x\" HTTP/2", "GET /a b c"])
        user, agent = chance.choice(["-", "Zoë B"]), chance.choice(["curl", '\\"' * 400, "a" * 99])
        hit = HIT.format(user, chance.randrange(10), request, chance.choice([200, 404]), agent)
        return hit if chance.random() < 0.97 else chance.choice(ODD_HITS)

    run.write({f"{n}.log": "\n".join(line() for _ in range(2500)) for n in range(2)})
    steps = [{"regex": regex}, {"output": {"name": "o", "format": "parquet"}}]
    jobs = {"a": {"from": "t", "bad_records": 10_000, "steps": steps}}
    workflow = {"inputs": {"t": {"path": "*.log", "format": "lines"}}, "jobs": jobs}
    matched = run(workflow)
    steps.insert(0, {"filter": "line is not null"})
    by_sql = run(workflow)
    assert len(matched.rows("o")) > 4000
    assert matched.counters() == by_sql.counters()
    for output in by_sql.outputs():
        assert matched.rows(output) == by_sql.rows(output)


@pytest.mark.parametrize(
    ("preset", "line"),
    [
        ("apache_combined", HIT.format("-", 1, r"GET /\"é\" HTTP/1.1", 200, "curl")),
        ("apache_common", HIT.format("a b", 1, "-", "-", "")),
    ],
)
def test_a_log_line_is_not_left_to_re2(preset, line):
    (lines,) = scanner.scan([line.encode()], None, [Records(0, {"line": Wanted(LINE)})]).tables
    (times,) = matcher.captures(lines["line"], PRESETS[preset].pattern, ["time"])
    assert times.to_pylist() == ["01/Mar/2026:00:00:01 +0100"]


def test_a_pattern_that_backtracks_without_end_is_left_to_re2(run):
    steps = [{"regex": {"pattern": "^(?P<a>(?:a+)+)b|(?P<c>c)$"}}, {"output": "o"}]
    workflow = {"inputs": {"t": {"path": "in.txt"}}, "jobs": {"j": {"from": "t", "steps": steps}}}
    result = run(workflow, {"in.txt": "a" * 100_000 + "c\naab\n"})
    assert result.rows("o") == [("", "c"), ("aa", "")]
