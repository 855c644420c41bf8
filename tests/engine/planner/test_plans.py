"""What `mrweb plan` prints for each example. UPDATE_PLANS=1 records it anew."""

import os
from pathlib import Path

import pytest

import engine
from mrweb.cli.display import show_plan
from tests.engine.running import EXAMPLES

PLANS = Path(__file__).with_name("plans")
CASES = {path.parent.name: (path, {}) for path in EXAMPLES.glob("*/workflow.yaml")}
CASES["access_log-apart"] = (CASES["access_log"][0], {"merge": False})
CASES["words-uncombined"] = (CASES["words"][0], {"combine": False})


@pytest.mark.parametrize("case", sorted(CASES))
def test_an_example_is_planned_as_recorded(case, capsys):
    workflow, options = CASES[case]
    show_plan(engine.explain(workflow, {}, {}, **options)[0])
    printed, recorded = capsys.readouterr().out, PLANS / f"{case}.txt"
    if os.environ.get("UPDATE_PLANS"):
        recorded.write_text(printed)
    assert printed == recorded.read_text()
