"""Checking a workflow takes little memory, and time in proportion to its size."""

import json
import subprocess
import sys

import pytest

from engine.sql import connection, syntax
from engine.workflow.check import Request, check
from tests.engine.running import MRWEB

PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def workflow(*steps):
    return {"inputs": {"t": {"path": "in.csv"}}, "jobs": {"a": {"from": "t", "steps": list(steps)}}}


@pytest.mark.parametrize(
    "step",
    [
        {"filter": "length(repeat('x', 2000000000)) > v"},
        {"filter": "len(range(1000 * 1000 * 1000)) > v"},
        {"filter": "length(repeat(repeat(repeat('x', 1000), 1000), 2000)) > v"},
        {"window": {"values": {"n": "row_number() + length(lpad('', 2e9::integer, 'x'))"}}},
    ],
)
def test_a_huge_constant_is_refused(tmp_path, step):
    (tmp_path / "in.csv").write_text("v\n1\n")
    (tmp_path / "w.json").write_text(json.dumps(workflow(step, {"output": "o"})))
    command = [sys.executable, "-c", PEAK, *MRWEB, "run", "w.json", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    status, peak = map(int, done.stdout.split()[-2:])
    assert (status, peak < 1e9) == (2, True)
    assert "needs a constant of more than 32 MiB" in " ".join(done.stderr.split())


def test_small_constants_stay_constant(run):
    step = {"aggregate": {"values": {"s": "string_agg(v, repeat('-', 1 + 1))"}}}
    assert run(workflow(step, {"output": "o"}), {"in.csv": "v\n1\n2\n"}).rows("o") == [("1--2",)]


@pytest.mark.parametrize("kind", ["aggregate", "window"])
def test_the_sql_that_is_bound_grows_in_step_with_the_values(tmp_path, monkeypatch, kind):
    real, sizes = connection.binder(), []

    class Measuring:
        def __getattr__(self, method):
            def call(*arguments):
                sizes[-1] += len(str(arguments))
                return getattr(real, method)(*arguments)

            return call

    monkeypatch.setattr(connection._local, "connection", Measuring())
    # What is remembered must not count: it depends on the tests that ran before this one.
    monkeypatch.setattr(syntax, "_rendered", syntax._rendered.__wrapped__)
    for count in (1, 10, 80):
        columns = [f"c{n}" for n in range(count)]
        (tmp_path / "in.csv").write_text(f"{','.join(columns)}\n{','.join(['1.5'] * count)}\n")
        sizes.append(0)
        check(
            Request(workflow({kind: {"values": {f"s{c}": f"sum({c})" for c in columns}}}), tmp_path)
        )
    assert sizes[2] < 8.5 * sizes[1]
