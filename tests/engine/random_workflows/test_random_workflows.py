"""Properties of random workflows. `scripts/search` tries them for as long as you like.

Each workflow comes from a seed, which is in its test's name. The first is RANDOM_SEED, or else one
that follows from the engine's source: every change tries new workflows, and a rerun the same ones.
"""

import copy
import json
import os
import random
import zlib
from collections import Counter
from pathlib import Path

import duckdb
import pytest

import engine
from engine import CodePolicy
from engine.design import preview
from engine.inputs import Location
from engine.planner.plan import Passes
from engine.steps import registry
from engine.workflow.text import dump
from tests.engine.random_workflows.comparing import check
from tests.engine.random_workflows.editing import edited
from tests.engine.random_workflows.meanings import MEANINGS
from tests.engine.random_workflows.random_jobs import random_workflow
from tests.engine.random_workflows.random_steps import Steps

PASSES = list(vars(Passes()))


def seeds(count):
    source = b"".join(map(Path.read_bytes, sorted(Path(engine.__file__).parent.rglob("*.py"))))
    first = int(os.environ.get("RANDOM_SEED") or zlib.crc32(source))
    count = int(os.environ.get("RANDOM_WORKFLOWS") or count)
    return pytest.mark.parametrize("seed", range(first, first + count), ids="seed={}".format)


@pytest.fixture
def draw(seed):
    return random.Random(seed)


@pytest.fixture
def workflow(draw, run):
    workflow = random_workflow(draw)
    run.write(workflow.files() | {"workflow.yaml": dump(workflow.document())})
    print(f"The workflow and its inputs are in {run.folder}")
    return workflow


def results(result, jobs):
    """Some jobs' rows and their own counters."""
    outputs = [output for job in jobs for output in result.job(job)["outputs"]]
    rows = {output: Counter(map(repr, unsigned(result.rows(output)))) for output in outputs}
    return rows, {
        job: (result.job(job)["status"], result.job(job)["counters"]["user"]) for job in jobs
    }


def unsigned(rows):
    """Either of 0.0 and -0.0 may stand for both."""
    return [[v + 0.0 if isinstance(v, float) else v for v in row] for row in rows]


@seeds(30)
def test_rows_and_counters_match_the_interpreter(run, workflow, draw):
    # Each pass is on in one run, and off in the other.
    chosen, found = {name: draw.random() < 0.7 for name in PASSES}, []
    for passes in (chosen, {name: not on for name, on in chosen.items()}):
        split_size = draw.choice([None, 60, 150, 400])
        print(f"With {passes} and split_size={split_size}")
        found.append(run(run.folder / "workflow.yaml", split_size=split_size, **passes))
        check(found[-1], workflow.interpret())
    assert found[0].counters() == found[1].counters()


@seeds(10)
def test_a_job_gives_the_same_alone_and_in_company(run, workflow):
    together = run(workflow.document())
    for job in workflow.jobs:
        assert results(run(workflow.leading_to(job).document()), [job]) == results(together, [job])


@seeds(15)
def test_adding_outputs_changes_no_other(run, workflow):
    document = workflow.document()
    watched = copy.deepcopy(document)
    for name, job in watched["jobs"].items():
        for index in range(len(job["steps"]), -1, -1):
            job["steps"].insert(index, {"output": {"name": f"{name}_{index}", "format": "parquet"}})
    rows, counters = results(run(document), workflow.jobs)
    more_rows, same_counters = results(run(watched), workflow.jobs)
    assert ({output: more_rows[output] for output in rows}, same_counters) == (rows, counters)


@seeds(15)
def test_the_preview_is_the_run_on_a_small_input(run, workflow):
    document = workflow.document()
    inputs = {name: Location(str(run.folder / name)) for name in workflow.inputs}
    for job in document["jobs"].values():
        job["steps"].append({"output": {"name": f"last{id(job)}", "format": "parquet"}})
        if "loop" in job:  # a preview shows the first round
            job["loop"]["max_rounds"] = 1
    result = run(document)
    for name, job in document["jobs"].items():
        if result.job(name)["status"] != "succeeded":
            continue  # a record may be bad in the first round's rows alone
        shown = preview(document, inputs, name, len(job["steps"]) - 1, policy=CodePolicy())
        assert shown["error"] is None
        output = job["steps"][-1]["output"]["name"]
        types = result.outputs()[output]["columns"]
        texts = ", ".join(f'"{column}"::{type_}::varchar' for column, type_ in types.items())
        written = duckdb.sql(f"SELECT {texts} FROM '{result.folder / output}/*.parquet'").fetchall()
        assert shown["out"]["count"] == len(written)
        assert not as_shown(shown["out"]["rows"]) - as_shown(written)


def as_shown(rows):
    return Counter(tuple("0.0" if text == "-0.0" else text for text in row) for row in rows)


@seeds(15)
def test_a_resumed_run_is_a_fresh_one_after_any_edit(run, workflow, draw):
    document = workflow.document()
    earlier = run(document)
    if '"code"' not in json.dumps(document):
        assert run(document, resume=earlier.folder).report["bytes_read"] == 0
    for _ in range(2):
        document = edited(document, run.folder, draw)
        earlier = run(document, resume=earlier.folder, out=draw.choice([earlier.folder, None]))
        assert results(earlier, workflow.jobs) == results(run(document), workflow.jobs)


@pytest.mark.parametrize("known", [MEANINGS, Steps.WEIGHTS], ids=["interpreted", "generated"])
def test_no_kind_of_step_is_left_out(known):
    # A streaming step's rows are whatever its programs print.
    assert set(known) == set(registry.KINDS) - {"streaming", "use"}
