"""The designer in a browser: editing, checks and code."""

import json

import pytest
from playwright.sync_api import expect

from tests.mrweb.workflows.driving import SHOPS

pytestmark = [pytest.mark.designer, pytest.mark.usefixtures("sales")]

WITH_CODE = """
format: 1
inputs:
  sales: {dataset: sales}
jobs:
  own:
    from: sales
    steps:
      - python:
          code: |
            def mapper(row, ctx):
                yield {"shop": row["shop"].upper(), "2024": row["amount"] / 2}
      - output: own
"""


def kinds(document, job):
    return [next(iter(step)) for step in document["jobs"][job]["steps"]]


def test_undo_and_redo_by_keyboard(designer):
    keyboard = designer.open(SHOPS).page.keyboard
    original = designer.saved()
    designer.select("large", 1)
    keyboard.press("Alt+ArrowDown")
    keyboard.press("Control+d")
    assert kinds(designer.saved(), "large") == ["derive", "filter", "filter", "output"]
    keyboard.press("Escape")
    keyboard.press("ArrowRight")
    keyboard.press("Delete")
    assert list(designer.saved()["jobs"]) == ["large"]
    for _ in range(3):
        keyboard.press("Control+z")
    assert designer.saved() == original
    keyboard.press("Control+Shift+z")
    assert kinds(designer.saved(), "large") == ["derive", "filter", "output"]


def test_dragging_steps_and_nodes_and_deleting_an_edge(designer):
    page = designer.open(SHOPS).page
    top = {"x": 40, "y": 2}
    designer.step("large", 2).drag_to(designer.step("large", 1), target_position=top)
    designer.button("distinct").drag_to(designer.step("later", 1), target_position=top)
    document = designer.saved()
    assert kinds(document, "large") == ["derive", "filter", "output"]
    assert kinds(document, "later") == ["distinct", "join", "output"]

    designer.drag(designer.job("later").locator(".head"), (560, 420))
    positions = designer.saved()["layout"]["positions"]
    assert positions["later"][1] > positions["large"][1] + 100
    designer.button("Lay out automatically").click()
    assert "layout" not in designer.saved()

    page.get_by_label("large from sales").click(force=True)
    page.keyboard.press("Delete")
    assert "from" not in designer.saved()["jobs"]["large"]


def test_renaming_updates_what_refers_to_it(designer):
    designer.open(SHOPS, "?job=large&step=3").type("Name", "big_sales")
    designer.select("large")
    designer.type("Name", "Later")
    expect(designer.field("Name")).to_contain_text("The name Later is taken")
    designer.type("Name", "big sales")
    expect(designer.job("big_sales")).to_be_visible()
    designer.type("Name", "big")
    designer.page.locator("[data-input]").click()
    designer.type("Name", "till")
    jobs = designer.saved()["jobs"]
    assert jobs["big"]["from"] == "till"
    assert (jobs["later"]["from"], jobs["later"]["after"]) == ("big.big_sales", ["big"])
    assert jobs["later"]["steps"][0]["join"]["with"] == "big"


def test_errors_appear_on_their_field_and_a_broken_draft_outlives_a_reload(designer):
    page = designer.open(SHOPS, "?job=later&step=2").page
    designer.type("Name", "kept")
    expect(designer.field("Name").locator(".error")).to_contain_text("kept")
    designer.select("large", 2)
    for sql, complaint in (("shop + 1", "varchar"), ("2 * (", "SQL"), ("amont", "mean amount")):
        designer.type("Columns 1: expression", sql)
        error = designer.field("Columns").locator(".error")
        expect(error).to_contain_text(complaint, ignore_case=True)
    expect(designer.step("large", 2).get_by_label("has a problem")).to_be_visible()
    designer.button("Run").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("job large, step 2")

    designer.saved()
    designer.select("large", 1)
    page.on("dialog", lambda dialog: dialog.accept())
    designer.type("Where", "typed at the last moment")
    page.reload()
    expect(designer.step("large", 1)).to_contain_text("typed at the last moment")
    steps = designer.saved()["jobs"]["large"]["steps"]
    assert steps[:2] == [{"filter": "typed at the last moment"}, {"derive": {"double": "amont"}}]


def test_columns_and_functions_are_completed(designer):
    page = designer.open(SHOPS, "?job=large&step=1").page
    expect(designer.cells()).to_have_count(9)
    designer.type("Where", "")
    page.keyboard.type("leng")
    page.get_by_role("option", name="length").first.click()
    page.keyboard.type("(ite")
    page.get_by_role("option", name="item").first.click()
    page.keyboard.type(") + amount > 10")
    expect(designer.cells()).to_have_text(["Bern", "tea", "11"])
    page.keyboard.type("::date")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["datetype"])


def test_the_yaml_view_edits_the_same_workflow_without_loss(designer):
    page = designer.open(SHOPS).page
    designer.button("YAML").click()
    editor = page.get_by_label("The workflow as YAML")
    expect(editor).to_contain_text("filter: amount > 2")
    editor.fill("jobs: [")
    expect(page.get_by_role("alert")).to_contain_text("line 1")
    designer.button("Canvas").click()
    designer.button("YAML").click()
    expect(editor).to_have_text("jobs: [")

    odd = SHOPS.replace("{double: 2 * amount}", "{b: 1, '2': 2, '1': 3, __proto__: 4}")
    editor.fill(odd + "params: {big: 9007199254740993, one: 1.0}\n")
    expect(page.get_by_role("alert")).to_be_hidden()
    designer.button("Canvas").click()
    designer.type("Name", "<b>Renamed</b>")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Renamed</b>")
    document = designer.saved()
    assert json.dumps(document["params"]) == '{"big": 9007199254740993, "one": 1.0}'
    assert list(document["jobs"]["large"]["steps"][1]["derive"]) == ["b", "2", "1", "__proto__"]


def test_a_draft_of_any_shape_opens(designer):
    jobs = {
        "constructor": {"from": 5, "steps": [None, "x", {"nope": 1}, {"top": []}, {"join": "a"}]},
        "a": {"from": ["a", "b"], "steps": 3, "loop": {"jobs": {"i": {"from": "a"}, "j": 1}}},
        "b": {"from": "a", "after": "b"},
        "": None,
    }
    designer.open(json.dumps({"inputs": {"x": 1}, "params": [], "layout": 2, "jobs": jobs}))
    expect(designer.tab("Problems").get_by_role("button").first).to_be_visible()
    designer.page.locator("[data-input]").click()
    for _ in range(11):
        designer.page.keyboard.press("ArrowDown")
        expect(designer.form.get_by_role("heading")).to_be_visible()
    assert designer.saved()["jobs"] == jobs


def test_code_runs_on_a_click_and_a_trial_fills_its_columns(designer):
    designer.open(WITH_CODE, "?job=own&step=1").button("Fill from a trial").click()
    expect(designer.control("Columns 2: type")).to_have_value("double")
    columns = designer.saved()["jobs"]["own"]["steps"][0]["python"]["columns"]
    assert list(columns.items()) == [("shop", "varchar"), ("2024", "double")]
    expect(designer.cells()).to_have_count(0)
    designer.button("Run the code on the sample").click()
    expect(designer.cells().nth(1)).to_have_text("2.5")


def test_a_streaming_step_takes_uploaded_and_typed_scripts(designer, server):
    server.upload("letters", {"letters.txt": "b\na\n"})
    designer.start("letters").add_step("streaming")
    script = {"name": "up.sh", "mimeType": "text/plain", "buffer": b"tr a-z A-Z\n"}
    designer.form.locator("[type=file]").set_input_files(script)
    expect(designer.control("Files 1: text")).to_contain_text("tr a-z A-Z")
    designer.control("Files: add a file").click()
    designer.type("Files 2: name", "mark.sh")
    designer.type("Files 2: text", "sed 's/$/!/'")
    designer.type("Mapper", "sh up.sh")
    designer.type("Reducer", "sh mark.sh")
    designer.button("Run the code on the sample").click()
    expect(designer.cells()).to_contain_text(["A", "B"])
    expect(designer.cells().first).to_contain_text("!")


def test_viewers_only_look_and_editors_leave_code_alone(designer_as):
    editor = designer_as("editor").open(WITH_CODE, "?job=own&step=1")
    expect(editor.form).to_contain_text("needs the permission to write code")
    editor.button("reduce").click()
    expect(editor.page.get_by_text("A reduce step is code")).to_be_visible()

    viewer = designer_as("viewer").open(SHOPS, "?job=large&step=1")
    expect(viewer.cells()).to_have_count(9)
    expect(viewer.button("Run")).to_have_count(0)
    viewer.select("large")
    expect(viewer.control("Name")).to_be_disabled()
    viewer.page.keyboard.press("Delete")
    expect(viewer.job("large")).to_be_visible()


def test_fifty_jobs_stay_usable(designer):
    jobs = {
        f"j{n}": {
            "from": "sales" if n < 25 else f"j{n - 25}",
            "steps": [{"filter": "amount > 0"}, {"output": f"o{n}"}],
        }
        for n in range(50)
    }
    document = {"format": 1, "inputs": {"sales": {"dataset": "sales"}}, "jobs": jobs}
    page = designer.open(json.dumps(document)).page
    expect(page.get_by_text("One scan of sales for")).to_be_attached()
    boxes = page.locator("[data-job]").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect())"
    )
    sides = [(box["left"], box["top"], box["right"], box["bottom"]) for box in boxes]
    assert len(sides) == 50
    for n, (left, top, right, bottom) in enumerate(sides):
        assert all(r <= left or right <= x or b <= top or bottom <= y for x, y, r, b in sides[:n])

    assert designer.job("j0").bounding_box()["width"] > 150  # it opens large enough to read
    designer.button("Show everything").click()
    designer.select("j24", 1)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    expect(designer.job("j49")).to_be_in_viewport(ratio=1)
    assert designer.job("j49").bounding_box()["width"] > 150
    page.keyboard.press("Enter")
    page.keyboard.press("End")
    page.keyboard.type(" and amount > 10")
    expect(designer.cells()).to_have_text(["Bern", "tea", "11"])
    assert designer.saved()["jobs"]["j49"]["steps"][0] == {"filter": "amount > 0 and amount > 10"}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_serious_accessibility_finding(designer_as, check_accessibility, scheme):
    designer = designer_as("admin", color_scheme=scheme)
    page = designer.page
    page.goto("/workflows/")
    check_accessibility(page)
    page.goto("/workflows/new/")
    check_accessibility(page)
    designer.button("Telecom feed").click()
    designer.wait().select("hlog", 1)
    expect(designer.cells().first).to_be_visible()
    check_accessibility(page)
    designer.select("hlog", 2)
    designer.type("Where", "nothing > 1")
    expect(designer.field("Where").locator(".error")).to_be_visible()
    designer.tab("Plan")
    check_accessibility(page)
    designer.button("Revisions").click()
    expect(page.get_by_label("The revision as YAML")).to_contain_text("nothing")
    check_accessibility(page)
