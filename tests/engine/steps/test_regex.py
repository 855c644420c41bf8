import datetime

from tests.engine.running import EXAMPLES


def test_the_real_access_log_matches_its_independent_counts(run, shared_data):
    workflow = EXAMPLES / "access_log/workflow.yaml"
    log = shared_data / "access-log/access.log"
    result = run(workflow, inputs={"log": log}, split_size=300_000)
    days = result.rows("by_day")
    assert [(day.day, hits) for day, hits, *_ in days] == [
        (17, 1632),
        (18, 2893),
        (19, 2896),
        (20, 2578),
    ]
    assert sum(size for *_, size in days) == 2_747_282_505
    assert dict(result.rows("by_status")) == {
        200: 9125, 304: 445, 404: 213, 301: 164, 206: 45, 500: 3, 403: 2, 416: 2,
    }  # fmt: skip
    assert result.rows("top_paths")[:3] == [
        ("/favicon.ico", 807),
        ("/style2.css", 546),
        ("/reset.css", 538),
    ]
    assert [row[:2] for row in result.rows("days_rejects")] == [("access.log", 8899)]
    assert result.report["bytes_read"] == log.stat().st_size


def test_named_groups_among_others(chain):
    pattern = r"(a|b)[(](?P<n>\d+)\((?<rest>[^)]*)"
    steps = [{"regex": {"pattern": pattern, "types": {"n": "int"}, "unmatched": "drop"}}]
    result = chain(steps, "xa(12(y\nnothing\nb(3(\n", "in.txt")
    assert result.rows("o") == [(12, "y"), (3, "")]
    assert result.counters()["a"]["engine"]["dropped_records"] == 1


def test_a_match_that_captures_nothing_is_still_a_match(chain):
    result = chain([{"regex": "^x(?P<tail>.*)"}], "x\n\ny\n", "in.txt", {"bad_records": 1})
    assert result.rows("o") == [("",)]
    assert result.rows("a_rejects") == [("in.txt", 3, "y", "the line doesn't match the pattern")]


def test_apache_lines_as_servers_write_them(chain):
    lines = (
        '::1 - ann [01/Mar/2026:00:10:00 -0330] "GET /a b HTTP/1.1" 200 - "-" "x \\"y\\""\n'
        '::1 - - [01/Mar/2026:00:10:00 +0530] "-" 400 0 "-" "-" "an extra field"\n'
    )
    steps = [
        {"regex": {"preset": "apache_combined"}},
        {"select": ["user", "time", "method", "path", "protocol", "bytes", "agent"]},
    ]
    assert chain(steps, lines, "in.log").rows("o") == [
        ("ann", datetime.datetime(2026, 3, 1, 3, 40), "GET", "/a b", "HTTP/1.1", None, 'x "y"'),
        ("-", datetime.datetime(2026, 2, 28, 18, 40), None, None, None, 0, "-"),
    ]


def test_syslog(chain):
    lines = "Mar  1 10:00:00 web sshd[42]: Accepted key\n<6>2026-03-01T10:00:00Z db kernel: up\n"
    assert chain("[{regex: {preset: syslog, types: {time: varchar}}}]", lines, "in.log").rows(
        "o"
    ) == [
        ("Mar  1 10:00:00", "web", "sshd", 42, "Accepted key"),
        ("2026-03-01T10:00:00Z", "db", "kernel", None, "up"),
    ]


def test_a_line_that_only_starts_like_the_format_is_a_bad_record(chain):
    good = 'a b c [01/Mar/2026:00:10:00 +0000] "GET / HTTP/1.1" 200 7 "r" "x"'
    steps = [{"regex": {"preset": "apache_combined"}}]
    result = chain(steps, f"{good[:-1]}\n{good}\n", "in.log", {"bad_records": 1})
    time = datetime.datetime(2026, 3, 1, 0, 10)
    assert result.rows("o") == [("a", "b", "c", time, "GET", "/", "HTTP/1.1", 200, 7, "r", "x")]
    assert [row[1:3] for row in result.rows("a_rejects")] == [(1, good[:-1])]
