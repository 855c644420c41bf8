"""Each example's answer, worked out here in plain Python."""

import csv
import datetime
import itertools
import math
import statistics
from collections import Counter, defaultdict

import pytest

from tests.engine.running import EXAMPLES


@pytest.fixture
def example(run):
    def run_example(name):
        result = run(EXAMPLES / name / "workflow.yaml")
        assert (result.report["status"], result.report["warnings"]) == ("succeeded", [])
        return result

    return run_example


def table(path):
    return list(csv.DictReader((EXAMPLES / path).read_text().splitlines()))


def test_telecom(example):
    errors, rates = defaultdict(list), defaultdict(list)
    for file in (EXAMPLES / "telecom/data").iterdir():
        for fields in csv.reader(file.read_text().splitlines()):
            if len(fields) == 64:
                rates[fields[2], int(fields[3])].append(int(fields[62]))
            elif int(fields[7]) >= 100:
                errors[fields[5], int(fields[6])].append(int(fields[7]))
    result = example("telecom")
    assert set(result.rows("hlog_by_port")) == {(*k, len(v), sum(v)) for k, v in errors.items()}
    assert {row[:2]: row[2] for row in result.rows("dsl_by_port")} == pytest.approx(
        {key: statistics.mean(values) for key, values in rates.items()}, abs=0.0051
    )


def test_words(example):
    assert example("words").rows("top_words")[:5] == [
        ("run", 5), ("mill", 4), ("miller", 4), ("river", 4), ("turn", 4),
    ]  # fmt: skip


def test_access_log(example):
    lines = [line.split() for line in (EXAMPLES / "access_log/access.log").read_text().splitlines()]
    result = example("access_log")
    assert dict(result.rows("by_status")) == Counter(int(line[8]) for line in lines)
    assert dict(result.rows("top_paths")) == Counter(line[6] for line in lines)
    assert {r[0].day: r[1] for r in result.rows("by_day")} == Counter(int(x[3][1:3]) for x in lines)


def test_nightly_logs(example):
    files = (EXAMPLES / "nightly_logs/logs").iterdir()
    lines = [line.split() for file in files for line in file.read_text().splitlines()]
    result = example("nightly_logs")
    assert {r[0].day: r[1] for r in result.rows("by_day")} == Counter(int(x[3][1:3]) for x in lines)
    assert dict(result.rows("failing_paths")) == Counter(x[6] for x in lines if x[8] == "502")


def test_diamond(example):
    sold, returned = Counter(), Counter()
    for order in table("diamond/orders.csv"):
        sold[order["product"]] += int(order["amount"])
        returned[order["product"]] += int(order["amount"]) * (order["status"] == "returned")
    by_rate = sorted(sold, key=lambda product: -returned[product] / sold[product])
    assert example("diamond").rows("return_rates") == [
        (p, sold[p], returned[p], round(100 * returned[p] / sold[p], 1)) for p in by_rate
    ]


def test_sessions(example):
    sessions = defaultdict(list)
    for click in table("sessions/clicks.csv"):
        time, own = datetime.datetime.fromisoformat(click["time"]), sessions[click["visitor"]]
        if not own or (time - own[-1][-1]).total_seconds() > 1800:
            own.append([])
        own[-1].append(time)
    assert set(example("sessions").rows("sessions")) == {
        (visitor, number, times[0], (times[-1] - times[0]).seconds, len(times))
        for visitor, own in sessions.items()
        for number, times in enumerate(own, 1)
    }


def test_pagerank(example):
    lines = map(str.split, (EXAMPLES / "pagerank/links.txt").read_text().splitlines())
    links = {page: targets for page, *targets in lines}
    ranks = dict.fromkeys(links, 1 / len(links))
    for _ in range(100):
        old, ranks = ranks, dict.fromkeys(links, 0.15 / len(links))
        for page, targets in links.items():
            for target in targets or links:
                ranks[target] += 0.85 * old[page] / len(targets or links)
    assert dict(example("pagerank").rows("page_ranks")) == pytest.approx(ranks, abs=1e-4)


def test_kmeans(example):
    points = [(float(point["x"]), float(point["y"])) for point in table("kmeans/points.csv")]
    centres = example("kmeans").rows("centres")

    def nearest(point):
        return min(centres, key=lambda centre: math.dist(centre[1:3], point))

    clusters = {
        c: list(group) for c, group in itertools.groupby(sorted(points, key=nearest), nearest)
    }
    assert len(clusters) == 3
    for (_, *centre, size), members in clusters.items():
        assert centre == pytest.approx(
            [statistics.mean(axis) for axis in zip(*members, strict=True)], abs=1e-6
        )
        assert size == len(members)
