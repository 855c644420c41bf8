"""YAML that is not in the document yet loses nothing, and is not lost."""

import json
import random

import pytest
from playwright.sync_api import expect

from engine.workflow.text import parse
from tests.mrweb.workflows.driving import SHOPS

pytestmark = [pytest.mark.designer, pytest.mark.usefixtures("sales")]

TYPED = SHOPS.replace("amount > 2", "amount > 77")


def type_with_an_error(designer):
    designer.yaml().fill(TYPED + "oops: [")
    expect(designer.alert).to_contain_text("not valid YAML")


def steps(document):
    return document["jobs"]["large"]["steps"]


def test_mending_the_yaml_keeps_what_was_added_on_the_canvas(designer):
    type_with_an_error(designer.open(SHOPS))
    designer.button("Canvas").click()
    designer.add_job("added")
    designer.select("large", 2)
    designer.add_step("distinct")
    designer.page.on("dialog", lambda dialog: dialog.accept())
    designer.page.reload()
    designer.yaml().fill(TYPED)
    document = designer.saved()
    assert list(document["jobs"]) == ["large", "later", "added"]
    assert (steps(document)[0], list(steps(document)[2])) == (
        {"filter": "amount > 77"},
        ["distinct"],
    )
    expect(designer.yaml()).to_contain_text("added:")


def test_what_was_changed_both_ways_waits_for_a_choice_and_stays_in_a_revision(designer):
    type_with_an_error(designer.open(SHOPS, "?job=large&step=1"))
    designer.button("Canvas").click()
    designer.type("Where", "amount > 5")
    designer.yaml().fill(TYPED)
    expect(designer.alert).to_contain_text("jobs → large → steps")
    expect(designer.status).to_have_text("Not saved")
    designer.button("Use this text there").click()
    designer.saved()
    filters = [steps(document)[0]["filter"] for document in designer.revisions()]
    assert filters == ["amount > 77", "amount > 5", "amount > 2"]


@pytest.mark.parametrize("way", ["undo", "restore"])
def test_undo_and_restore_keep_what_was_typed(designer, way):
    designer.open(SHOPS).add_job("added")
    designer.saved()
    with_job = TYPED + "  added: {from: sales, steps: []}\n"
    designer.yaml().fill(with_job + "oops: [")
    expect(designer.alert).to_contain_text("not valid YAML")
    if way == "undo":
        for _ in ("the name", "the job"):
            designer.button("Undo").click()
    else:
        designer.button("Revisions").click()
        designer.page.get_by_role("button", name="Version 1").click()
        designer.button("Restore version 1").click()
    expect(designer.alert).to_contain_text("Both will be kept")
    expect(designer.yaml()).to_contain_text("oops: [")
    designer.yaml().fill(with_job)
    assert designer.saved() == parse(TYPED)


def test_yaml_is_shown_without_the_server_and_saved_when_it_is_back(designer):
    context = designer.open(SHOPS).page.context
    context.set_offline(True)
    expect(designer.yaml()).to_contain_text("filter: amount > 2")
    designer.yaml().fill(TYPED)
    expect(designer.alert).to_contain_text("can't be reached")
    designer.button("Canvas").click()
    context.set_offline(False)
    assert designer.saved() == parse(TYPED)


def test_any_text_reads_back_from_the_yaml_view(designer):
    pieces = [
        *"a1 \n\n\t\r:#-'\"\\[{,|>&*!%@`?=~._$(é\x85\xa0\u2028\ufeff\x7f😀",
        "true",
        "Null",
        "0x",
        "e5",
    ]
    chance = random.Random(0)
    texts = ["".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(3000)]
    texts += ["".join(chance.choices("a \n\n#:", k=6)) for _ in range(1000)]
    texts += ["1_000", "_1", "1e5", "2025-01-01", "2001-12-14 21:59:43", "<<", "k" * 2000]
    values = [*texts, 1.0, 1e-7, 2**70, None, True, [], {}, [[], [[1], "a b"]]]
    deep = [[[[[[{text: text}, [text]] for text in texts[:300]]]]]]
    document = {"keys": dict.fromkeys(texts, 1), "values": values, "deep": deep}
    created = designer.api.post("/api/v1/workflows", json={"document": document}).json()
    designer.page.goto(created["url"])
    designer.wait().yaml().press("Control+Home")
    with designer.page.expect_request("**/designer/parse") as request:
        designer.page.keyboard.insert_text("\n")
    assert json.dumps(parse(request.value.post_data_json["text"])) == json.dumps(document)
