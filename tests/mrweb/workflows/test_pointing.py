"""Answers without typing an expression, and the traps on the way to them."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.mrweb.workflows.driving import SHOPS

pytestmark = pytest.mark.designer

MOST_CLICKS = 25
# The page counts for itself, so no helper can hide a click. A select takes two, as does a file.
COUNTING = """
const add = (key, n) => sessionStorage.setItem(key, Number(sessionStorage.getItem(key)) + n);
addEventListener("pointerdown", () => add("clicks", 1), true);
const picks = (e) => e.target.matches("select, [type=file]");
addEventListener("change", (e) => picks(e) && add("clicks", 2), true);
addEventListener("beforeinput", (e) => e.target.closest(".cm-editor") && add("typed", 1), true);
"""


def check_effort(page):
    clicks, typed = page.evaluate("[sessionStorage.clicks, sessionStorage.typed]")
    assert 0 < int(clicks) <= MOST_CLICKS and typed is None


def upload(page, file, name):
    page.get_by_role("link", name="Datasets").click()
    page.locator("[type=file]").first.set_input_files(file)
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def create(designer):
    designer.page.get_by_role("link", name="New workflow").click()
    designer.button("Create").click()
    designer.wait()


def test_three_answers_from_an_uploaded_access_log(designer, shared_data, check_accessibility):
    page, log = designer.page, shared_data / "access-log" / "access.log"
    page.add_init_script(COUNTING)
    page.goto("/workflows/")
    upload(page, log, "hits")
    create(designer)

    designer.button("Rows per day").click()
    expect(designer.cells().nth(6)).to_have_text("2015-05-20")  # the sample reaches the last day
    designer.select("count_by_day", 1)
    designer.menu("status")
    check_accessibility(page)
    designer.button("Count by this column").click()
    designer.select("count_by_status", 1)
    designer.menu("path", "Most common values")
    designer.control("N").click()
    designer.type("N", "3")
    expect(page.get_by_text("One scan of hits for 3 jobs")).to_be_visible()

    failed = designer.run()
    expect(page.get_by_role("region", name="Why it failed")).to_contain_text("line 8,899")
    designer.button("Set bad records aside and run again").first.click()
    page.wait_for_url(re.compile(rf"/runs/(?!{failed['id']}/)\d+/"))
    run = designer.ended()
    check_effort(page)

    assert run["bytes_read"] == log.stat().st_size
    days = {"2015-05-17": "1632", "2015-05-18": "2893", "2015-05-19": "2896", "2015-05-20": "2578"}
    assert dict(designer.rows(run, "count_by_day")) == days
    statuses = {200: 9125, 304: 445, 404: 213, 301: 164, 206: 45, 500: 3, 403: 2, 416: 2}
    assert {int(k): int(n) for k, n in designer.rows(run, "count_by_status")} == statuses
    paths = [["/favicon.ico", "807"], ["/style2.css", "546"], ["/reset.css", "538"]]
    assert designer.rows(run, "top_path") == paths
    assert [row[1] for row in designer.rows(run, "top_path_rejects")] == ["8899"]

    page.goto(f"/workflows/{designer.id}/?job=count_by_day&step=3")
    designer.button("Run to here").click()
    expect(designer.cells()).to_have_text([text for pair in days.items() for text in pair])


def test_sales_by_month_and_region_from_two_files(designer, tmp_path, check_accessibility):
    regions = ["North", "South", "West"]
    orders = [(n, f"2026-{n % 4 + 1:02}-{n % 28 + 1:02}", n % 9, n % 50) for n in range(3_000)]
    lines = "".join(",".join(map(str, order)) + "\n" for order in orders)
    (tmp_path / "orders.csv").write_text(f"id,sold,store_id,amount\n{lines}")
    lines = "".join(f"{n},{regions[n % 3]}\n" for n in range(9))
    (tmp_path / "stores.csv").write_text(f"id,region\n{lines}")
    page = designer.page
    page.add_init_script(COUNTING)
    page.goto("/workflows/")
    upload(page, tmp_path / "stores.csv", "stores")
    upload(page, tmp_path / "orders.csv", "store orders")
    create(designer)

    designer.menu("store_id", "Look up in", "stores")
    designer.button("Match store_id = id").click()
    expect(designer.form).to_contain_text("2,000 of 2,000 rows in the sample found a match")
    designer.menu("amount", "Sum by", "month of sold")
    expect(designer.control("Values 1: function")).to_have_value("sum")
    designer.choose("By: add a column", "region")
    expect(designer.cells()).to_have_count(36)
    check_accessibility(page)
    run = designer.run()
    check_effort(page)

    totals = Counter()
    for _, day, store, amount in orders:
        totals[f"{day[:7]}-01", regions[store % 3]] += amount
    assert {(m, r): int(n) for m, r, n in designer.rows(run, "sum_amount_by_month")} == totals


def test_menus_and_pickers_by_keyboard_and_the_offer_of_an_output(designer, sales):
    keyboard = designer.start("sales").page.keyboard
    expect(designer.cells("Rows of sales")).to_have_count(12)
    for key in ("r", "ArrowRight", "ArrowDown", "Enter", "ArrowDown", "Enter"):
        keyboard.press(key)
    expect(designer.control("Where")).to_have_text("item is distinct from 'tea'")
    expect(designer.control("Condition 1: operator")).to_have_value("is not")
    designer.type("Where", "AMOUNT>2 OR shop in ('Riga')")
    expect(designer.control("Condition 2: value 1")).to_have_value("Riga")
    designer.type("Condition 2: value 2", "O'Hare")
    expect(designer.control("Where")).to_have_text("AMOUNT > 2 or shop in ('Riga', 'O''Hare')")
    designer.type("Where", "amount * 2 > 20")
    expect(designer.control("Condition 1: operator")).to_be_hidden()

    keyboard.press("Control+Enter")
    expect(designer.button("Add an output and run")).to_be_focused()
    keyboard.press("Enter")
    assert designer.rows(designer.ended(), "job_1") == [["Bern", "tea", "11"]]


def test_renames_are_followed_and_undone_at_once(designer, sales):
    text = SHOPS.replace("- output: joined", "- filter: double > $least") + "params: {least: 1}"
    page = designer.open(text, "?job=large&step=2").page
    before = designer.saved()
    designer.type("Columns 1: name", "twice")
    page.keyboard.press("Tab")
    expect(designer.step("later", 2)).to_contain_text("twice > $least")
    designer.button("Undo").click()
    assert designer.saved() == before

    designer.menu("shop", "Rename")
    page.keyboard.type("town\n")
    expect(designer.step("later", 1)).to_contain_text("by town")
    designer.button("Shops").click()
    designer.type("Parameters 1: name", "floor")
    page.keyboard.press("Tab")
    expect(designer.step("later", 2)).to_contain_text("double > $floor")
    expect(designer.tab("Problems").get_by_role("button")).to_have_count(0)


def test_a_dragged_source_replaces_the_guess_and_an_expired_sign_in_gets_a_link(designer, sales):
    page = designer.open(SHOPS).page
    designer.add_job("fresh")
    designer.add_step("distinct")
    designer.drag(designer.port("job:large", "rows"), designer.port("job:fresh", "from"))
    assert designer.saved()["jobs"]["fresh"]["from"] == "large"

    cookies = page.context.cookies()
    page.context.clear_cookies(name="mrweb_session")
    designer.type("Name", "kept in the tab")
    expect(designer.alert.get_by_role("link", name="Sign in")).to_be_visible()
    page.context.add_cookies(cookies)
    assert "kept_in_the_tab" in designer.saved()["jobs"]
    expect(designer.alert).to_be_hidden()


def test_a_runs_error_is_at_its_step_until_the_code_is_mended(designer, sales):
    code = "def mapper(row, ctx):\\n    yield {'wrong': 1}"
    step = f'{{python: {{code: "{code}"}}}}'
    designer.open(
        f"inputs: {{s: {{dataset: sales}}}}\njobs: {{a: {{from: s, steps: [{step}]}}}}"
    ).run()
    designer.page.get_by_role("link", name="Open the step").click()
    failure = designer.page.get_by_role("region", name="Why the run failed")
    expect(failure).to_contain_text(re.compile("lacks shop.*line 2.*Oslo", re.DOTALL))
    designer.type("Code", "def mapper(row, ctx): yield row")
    expect(failure).to_be_hidden()
