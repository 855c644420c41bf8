"""Random workflows give the rows and counters that a naive interpreter gives.

For a longer search: RANDOM_WORKFLOWS=1000 pytest tests/engine/random_workflows --hypothesis-seed=7
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, note, settings, strategies

from engine import steps
from engine.planner.plan import Passes
from engine.workflow.text import dump
from tests.engine.random_workflows.comparing import check
from tests.engine.random_workflows.meanings import MEANINGS
from tests.engine.random_workflows.random_jobs import random_workflow
from tests.engine.random_workflows.random_steps import Steps
from tests.engine.running import Runner

PASSES = list(vars(Passes()))
LONGER = os.environ.get("RANDOM_WORKFLOWS")


@settings(
    max_examples=int(LONGER or 45),
    derandomize=not LONGER,
    database=None,
    deadline=None,
    # A seed has no simpler form, and each try would cost two runs.
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(random=strategies.randoms(use_true_random=True))
def test_rows_and_counters_match_the_interpreter(pool, tmp_path_factory, random):
    workflow = random_workflow(random)
    expected, document = workflow.interpret(), workflow.document()
    run = Runner(tmp_path_factory.mktemp("random"), pool)
    run.write(workflow.files() | {"workflow.yaml": dump(document)})
    note(f"The workflow and its inputs are in {run.folder}")

    # Each pass is on in one run, and off in the other.
    chosen = {name: random.random() < 0.7 for name in PASSES}
    results = []
    for passes in (chosen, {name: not on for name, on in chosen.items()}):
        split_size = random.choice([None, 60, 150, 400])
        note(f"With {passes} and split_size={split_size}")
        results.append(run(run.folder / "workflow.yaml", split_size=split_size, **passes))
        check(results[-1], expected)
    assert results[0].counters() == results[1].counters()


@pytest.mark.parametrize("known", [MEANINGS, Steps.WEIGHTS], ids=["interpreted", "generated"])
def test_no_kind_of_step_is_left_out(known):
    # A streaming step's rows are whatever its programs print.
    assert set(known) == set(steps.KINDS) - {"streaming"}
