"""Checks, pivots, queries and workbooks, from their forms to the run's page."""

import io

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

pytestmark = pytest.mark.designer

START = """
name: Checked shops
inputs: {sales: {dataset: sales}}
jobs:
  large: {from: sales, steps: [{filter: amount > 2}]}
  report: {from: sales, steps: [{output: {name: items, format: xlsx, workbook: shops}}]}
"""


def test_a_checked_pivot_becomes_a_workbook(designer, sales):

    page = designer.open(START).page
    designer.select("report")
    designer.add_step("check")
    designer.type("Name", "is_large")
    designer.button("Set references").click()
    designer.choose("With: add a source", "large")
    designer.choose("By 1: ours", "shop")
    designer.choose("Then", "warn")
    expect(page.get_by_text("in 1 of 4 rows, shop is not in large")).to_be_visible()

    designer.add_step("sql")
    designer.type("Query", "select *, amount * 2 as twice\nfrom rows")
    expect(designer.cells().nth(3)).to_have_text("10")
    designer.add_step("rename")
    designer.choose("Columns 1: column", "shop")
    designer.type("Columns 1: new name", "city")
    designer.add_step("pivot")
    designer.choose("By: add a column", "city")
    designer.type("Across", "item")
    designer.type("Value", "sum(twice)")
    expect(page.get_by_role("region", name="Rows out").locator("th").last).to_contain_text("tea")

    run = designer.run()
    checks = page.get_by_role("region", name="Checks")
    expect(checks).to_contain_text("warned")
    checks.get_by_role("button", name="See the rows").click()
    expect(page.get_by_role("region", name="Rows of report_is_large_offenders")).to_contain_text(
        "Riga"
    )
    assert run["jobs"][1]["checks"][0]["offending"] == 1
    url = next(output["download_url"] for output in run["outputs"] if output["workbook"])
    book = CalamineWorkbook.from_filelike(
        io.BytesIO(designer.api.get(f"{url}?format=xlsx").content)
    )
    header, *rows = book.get_sheet_by_name("items").to_python()
    assert header == ["city", "jam", "tea"] and ["Oslo", 14, 10] in rows
