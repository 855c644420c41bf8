"""An edit changes only its own lines of a text."""

import copy
import random

import pytest

from engine.workflow import edit
from engine.workflow.patching import patched, position
from engine.workflow.text import parse
from tests.engine.running import EXAMPLES

TEXT = """\
# The header
name: 'Sales'   # shown in lists

jobs:
  # The first job
  a:
    from: t
    steps:
    # Refunds are negative
    - filter: amount > 0  # not >=
    # Tags them
    - python:
        code: |
          # no comment of YAML's
          x = 1

    - top: {n: 3, order: [a]}  # few
  b: {from: a}
# The end
"""


def steps(document):
    return document["jobs"]["a"]["steps"]


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (lambda d: None, "", ""),
        (lambda d: steps(d)[0].update(filter="amount > 5"), "amount > 0", "amount > 5"),
        (lambda d: steps(d)[2]["top"].update(n=4), "n: 3", "n: 4"),
        (lambda d: steps(d).insert(1, {"sort": ["a"]}),
         "    # Tags", "    - sort: [a]\n    # Tags"),
        (lambda d: steps(d).pop(0),
         "    # Refunds are negative\n    - filter: amount > 0  # not >=\n", ""),
        (lambda d: d.update(jobs={"c": d["jobs"]["a"], "b": d["jobs"]["b"]}), "  a:", "  c:"),
        (lambda d: steps(d)[1]["python"].update(code="y\nz\n"),
         "# no comment of YAML's\n          x = 1", "y\n          z"),
    ],
)  # fmt: skip
def test_only_the_edited_lines_change(change, old, new):
    change(document := parse(TEXT))
    assert patched(TEXT, document) == TEXT.replace(old, new)


def test_a_moved_step_takes_its_comments_along():
    document = parse(TEXT)
    steps(document).reverse()
    text = patched(TEXT, document)
    assert sorted(text.splitlines()) == sorted(TEXT.splitlines())
    assert "    # Refunds are negative\n    - filter" in text


def test_comments_outlive_an_edit_of_an_anchor():
    text = "# top\na: &x {n: 1}  # why\nb: *x\n"
    new = patched(text, document := {"a": {"n": 2}, "b": {"n": 1}})
    assert (parse(new), new.count("#")) == (document, 2)


def test_random_edits_of_the_examples_keep_a_comment_in_place():
    draw = random.Random(1)
    for file in sorted(EXAMPLES.glob("*/workflow.yaml")):
        text = file.read_text().replace("\njobs:", "\n# kept\njobs:")
        document = parse(text)
        for _ in range(3):
            own = draw.choice([job["steps"] for _, job in edit.jobs(document)])
            _, other = draw.choice(list(edit.placed_steps(document)))
            own.insert(draw.randrange(len(own)), copy.deepcopy(other))
            own.pop(draw.randrange(len(own)))
            text = patched(text, document)
            assert parse(text) == document and "\n# kept\njobs:" in text


def test_a_path_leads_to_its_line():
    assert position(TEXT, ("jobs", "a", "steps", 2, "order")) == (17, 19)
    assert position(TEXT, ("jobs", "a", "steps", 0, "where")) == (10, 15)
    assert position(TEXT, ("jobs", "a", "after")) == (6, 3)
