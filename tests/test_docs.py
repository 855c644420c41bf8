"""The manual says what the product does today."""

import argparse
import re
from pathlib import Path

import pytest

from engine.design.reference import reference
from engine.workflow.check import Request, check
from engine.workflow.text import parse
from mrweb.cli import parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_step_reference_is_current():
    assert (ROOT / "docs/steps.md").read_text() == reference()


def test_every_command_and_flag_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    (commands,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    wanted = [f"mrweb {name}" for name in commands.choices] + [
        action.option_strings[0]
        for command in commands.choices.values()
        for action in command._actions
        if action.option_strings and action.help != argparse.SUPPRESS and action.dest != "help"
    ]
    assert [text for text in wanted if text not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/workflows.md"])
def test_a_pages_first_workflow_is_valid(page):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    example = "telecom" if "feed" in text else "access_log"
    assert len(check(Request(parse(text), ROOT / "examples" / example)).jobs) > 1
