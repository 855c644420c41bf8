"""`mrweb check`, `test`, `schema`, `show` and `run --job`, and a package that adds a step."""

import datetime
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

import engine
from engine import design
from mrweb.cli import main
from tests.engine.running import EXAMPLES

WORKFLOW = """\
include: [lib.yaml]
inputs:
  sales: {path: sales.csv}
  other: {path: other.csv}
jobs:
  totals:
    from: sales
    steps:
      - use: cleaned
      - aggregate: {by: [zip], values: {total: sum(amount), day: max(today()), all: list(amount)}}
      - sort: [zip]
      - output: totals
  copy: {from: other, steps: [output: copy]}
"""
LIBRARY = """\
chains:
  cleaned:
    steps:
      - check: {name: positive, expect: amount > 0}
      - counter: {name: east, where: zip like '0%'}
"""
CASES = """\
cases:
  # Both have zips that look like numbers.
  rows:
    jobs: totals
    now: 2025-03-01 08:00
    inputs:
      sales: [{zip: 99999, amount: 1.10}, {zip: 02134, amount: 2}]
  file:
    jobs: totals
    inputs: {sales: small.csv}
    outputs: {totals: [{zip: 99999, total: 3}]}
  refund:
    jobs: totals
    inputs: {sales: [{amount: -1}]}
    failed_checks: [positive]
  nothing:
    jobs: totals
    inputs: {sales: []}
    outputs: {totals: []}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "w.yaml": WORKFLOW,
        "lib.yaml": LIBRARY,
        "w.test.yaml": CASES,
        "sales.csv": "zip,amount\n02134,1.5\nAB1,2\n",
        "small.csv": "zip,amount\n99999,3\n",
        "other.csv": "n\n1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def call(line):
        return main(line.split()), "".join(capsys.readouterr())

    return call


def change(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def test_results_are_recorded_and_then_checked_without_the_data(cli):
    assert cli("test --update")[1].endswith("3 passed, 1 updated.\n")
    recorded = Path("w.test.yaml").read_text()
    assert '- {zip: "02134", total: 2.0, day: 2025-03-01, all: [2.0]}' in recorded
    assert "  # Both have" in recorded and "east: 1" in recorded
    Path("sales.csv").unlink()
    status, printed = cli("test w.yaml")
    assert (status, printed.splitlines()[-1]) == (0, "4 passed.")

    change("w.yaml", "sum(amount)", "sum(amount) + 0.5")
    status, printed = cli("test")
    assert status == 1 and "-  99999  3\n+  99999  3.5\n" in printed
    change("lib.yaml", "zip like", "zap like")
    status, printed = cli("check w.yaml lib.yaml w.test.yaml")
    assert status == 2
    assert "lib.yaml:5:31: job totals, step 1 (use): chain cleaned, step 2 (counter)" in printed
    assert "Did you mean zip?" in printed and "1 problem in 3 files." in printed


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "input sales: its columns aren't known"),
        ("sort: [zip]", "filter: total >", "w.yaml:11:9: job totals, step 3 (filter): "),
        ("sort: [zip]", "filter: total > $n", "there is no parameter n."),
        ("sort: [zip]", "sotr: [zip]", "w.yaml:11:9: job totals, step 3: sotr is not a kind"),
        ("sort: [zip]", "python: {code: def}", "is not Python"),
        ("from: sales", "from: sails", "w.yaml:7:5: job totals, from: there is no input or job"),
        ("from: sales", "from: [sales", "w.yaml:8:10: this is not valid YAML"),
        ("sales.csv", "'${day}.csv'", "w.yaml:3:11: input sales, path: there is no parameter day"),
        ("sales.csv", "sales.csv, columns: {zip: text}", "there is no column amount"),
        ("lib.yaml", "gone.yaml", "w.yaml:1:11: include.1: there is no file gone.yaml."),
    ],
)
def test_check_needs_no_data(cli, old, new, expected):
    Path("sales.csv").unlink()
    change("w.yaml", old, new)
    status, printed = cli("check w.yaml")
    assert expected in printed
    assert status == (2 if old else 0)


def test_one_job_runs_alone_and_never_removes_the_outputs_of_others(cli):
    Path("other.csv").rename("away.csv")
    assert engine.run("w.yaml", "out", jobs=["totals"], workers=1)["status"] == "succeeded"
    table = engine.read("out")
    assert table.select(["zip", "all"]).to_pydict() == {
        "zip": ["02134", "AB1"],
        "all": [[1.5], [2]],
    }
    assert isinstance(table["day"][0].as_py(), datetime.date)
    assert "totals: the first 1 of 2 rows\nzip    total" in cli("show out --rows 1")[1]
    assert cli("show out total") == (2, "out has no output total. Did you mean totals?\n")
    with pytest.raises(
        engine.WorkflowError, match="outputs of totals, which this run would remove"
    ):
        engine.run("w.yaml", "out", jobs=["copy"], overwrite=True)

    Path("sales.csv").unlink()
    change("w.yaml", "by: [zip]", "by: [zap]")
    assert cli("check w.yaml")[0] == 0
    assert "Did you mean zip?" in cli("check w.yaml --run out")[1]


def test_the_schema_takes_what_mrweb_takes(cli):
    schema = jsonschema_rs.validator_for(json.loads(cli("schema")[1]))
    for file in (*EXAMPLES.glob("*/workflow.yaml"), Path("w.yaml"), Path("lib.yaml")):
        schema.validate(engine.text.read(file))
    for step in design.catalog()["steps"]:
        schema.validate({"jobs": {"a": {"from": "t", "steps": [{step["kind"]: step["example"]}]}}})
    for step in ({"sotr": "a"}, {"top": {"m": 1}}, {"filter": "a", "sort": "a"}):
        assert not schema.is_valid({"jobs": {"a": {"from": "t", "steps": [step]}}})


def test_every_example_has_a_test_that_passes(cli):
    status, printed = cli(f"test {EXAMPLES}")
    assert status == 0, printed
    assert all(f"{file}: " in printed for file in EXAMPLES.glob("*/workflow.yaml"))


def test_an_installed_package_adds_a_step_and_counts_in_what_is_reused(tmp_path):
    package = shutil.copytree(EXAMPLES / "plugin", tmp_path / "package")
    uv, site = Path(sys.executable).with_name("uv"), tmp_path / "site"
    options = ["--python", sys.executable, "--no-deps", "--no-cache", "--target", site]
    subprocess.run([uv, "pip", "install", "--quiet", *options, package], check=True)
    program = """
import sys, engine
from engine.design.reference import reference
job = {"from": "t", "steps": [{"mask": "card"}, {"output": "o"}]}
document = {"inputs": {"t": {"rows": [{"card": "a123456"}]}}, "jobs": {"j": job}}
report = engine.run(document, sys.argv[1], overwrite=True, workers=1)
print(engine.read(sys.argv[1])["card"][0], report["jobs"]["j"]["why_run"])
assert "### mask" in reference()
"""
    path = os.pathsep.join([str(site), str(EXAMPLES.parent)])

    def run():
        command = [sys.executable, "-c", program, tmp_path / "out"]
        return subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": path})

    assert run() == "***3456 None\n"
    change(site / "mrweb_mask/__init__.py", "all but the end", "most")
    assert run() == "***3456 mrweb or one of its libraries has changed\n"
