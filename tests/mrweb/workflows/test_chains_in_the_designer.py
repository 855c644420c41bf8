"""Steps become a chain, which another job takes from the palette and opens."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.designer

START = """
name: Chained shops
inputs: {sales: {dataset: sales}}
jobs:
  first:
    from: sales
    steps: [{filter: amount > 5}, {derive: {twice: amount * 2}}, {output: first}]
  # For the shops
  second: {from: sales, steps: [{output: second}]}
"""


def test_steps_are_saved_as_a_chain_and_used_again(designer_as, sales, check_accessibility):
    designer = designer_as("editor").open(START)
    page = designer.page
    designer.select("first", 1)
    designer.button("Save as chain").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("large_doubled")
    dialog.get_by_label("derive").check()
    designer.button("Save the chain").click()
    expect(designer.step("first", 1)).to_contain_text("large_doubled")

    designer.select("second")
    designer.button("Chain large_doubled").click()
    expect(designer.cells()).to_have_text(["Oslo", "jam", "7", "14", "Bern", "tea", "11", "22"])
    inside = page.get_by_role("region", name="Steps of large_doubled")
    inside.get_by_role("button", name="filter").click()
    expect(designer.cells()).to_have_text(["Oslo", "jam", "7", "Bern", "tea", "11"])
    check_accessibility(page)
    assert designer.saved()["include"] == ["chains/large_doubled.yaml"]
    library = inside.get_by_role("link").get_attribute("href")
    expect(designer.yaml()).to_contain_text("# For the shops")
    designer.page.get_by_label("The workflow as YAML").press("Control+End")
    with page.expect_response(lambda r: r.request.method == "PUT" and r.url.endswith("/text")):
        page.keyboard.insert_text("# The end")
    exported = designer.api.get(f"/api/v1/workflows/{designer.id}/export").text
    assert "  # For the shops\n  second:" in exported and "# The end" in exported
    assert len(designer.rows(designer.run(), "second")) == 2

    page.goto(library)
    text = page.get_by_label("Text")
    text.fill(text.input_value().replace("amount > 5", "price > 5"))
    designer.button("Save").click()
    expect(designer.alert).to_contain_text("Chained shops: job first, step 1 (use): chain large_d")
    check_accessibility(page)
