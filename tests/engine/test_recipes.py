"""Runs each recipe of the manual as it is printed."""

import re
from pathlib import Path

import pytest

from engine import RunFolder

_, *RECIPES = (Path(__file__).parents[2] / "docs/recipes.md").read_text().split("\n## ")


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_a_recipe_gives_what_is_printed(recipe, run):
    blocks = re.findall(r"(?:^`([\w.]+)`\n)?^```\w+\n(.*?)^```", recipe, re.DOTALL | re.MULTILINE)
    *files, (_, workflow), (output, expected) = blocks
    result = run(workflow, dict(files), split_size=40)
    assert (result.errors(), result.report["warnings"]) == ({}, [])
    written = RunFolder(result.folder).output(output, result.outputs()[output])
    assert b"".join(written.converted("csv")).decode() == expected
    assert all((result.folder / name).is_file() for name in re.findall(r"out/(\w+\.xlsx)", recipe))
