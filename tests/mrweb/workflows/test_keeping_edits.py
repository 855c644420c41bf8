"""No save replaces work that its author has not seen, and what is replaced stays in a revision."""

import re

import pytest
from playwright.sync_api import expect

from tests.mrweb.servers import wait_for
from tests.mrweb.workflows.driving import SHOPS

pytestmark = [pytest.mark.designer, pytest.mark.usefixtures("sales")]

AT_FILTER = "?job=large&step=1"


def where(document):
    return document["jobs"]["large"]["steps"][0]["filter"]


def save_elsewhere(designer, condition):
    text = SHOPS.replace("amount > 2", condition)
    assert designer.api.put(f"/api/v1/workflows/{designer.id}", json={"text": text}).ok


def test_a_stale_save_is_refused_and_its_edits_are_kept(designer, designer_as):
    designer.open(SHOPS, "?job=large&step=1")
    second = designer_as("editor")
    second.page.goto(designer.page.url)
    second.wait()
    designer.type("Where", "amount > 100")
    first_edit = designer.saved()

    second.type("Where", "amount > 200")
    expect(second.page.get_by_role("alert")).to_contain_text("changed in another tab")
    second.page.on("dialog", lambda dialog: dialog.accept())
    second.page.reload()
    expect(second.page.get_by_role("alert")).to_contain_text("changed in another tab")
    expect(second.step("large", 1)).to_contain_text("amount > 200")
    assert designer.saved() == first_edit

    second.button("Save mine over it").click()
    assert second.saved()["jobs"]["large"]["steps"][0] == {"filter": "amount > 200"}
    second.button("Revisions").click()
    second.page.get_by_role("button", name="Version 2").click()
    second.button("Restore version 2").click()
    expect(second.step("large", 1)).to_contain_text("amount > 100")
    assert second.saved() == first_edit


def test_edits_made_without_the_server_are_saved_when_it_is_back(designer):
    page = designer.open(SHOPS, "?job=large&step=1").page
    page.context.set_offline(True)
    designer.type("Where", "amount > 7")
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    page.context.set_offline(False)
    assert designer.saved()["jobs"]["large"]["steps"][0] == {"filter": "amount > 7"}


def test_saving_over_ones_other_tab_keeps_its_version_and_tells_it(designer, designer_as):
    designer.open(SHOPS, AT_FILTER)
    second = designer_as("admin")
    second.page.goto(designer.page.url)
    second.wait()
    designer.type("Where", "amount > 100")
    designer.saved()
    second.type("Where", "amount > 200")
    expect(second.status).to_have_text("Not saved")
    second.button("Save mine over it").click()
    second.saved()
    assert list(map(where, second.revisions())) == ["amount > 200", "amount > 100", "amount > 2"]

    expect(designer.status).to_have_text("Out of date")
    designer.button("Run").click()
    expect(designer.page.get_by_text("can't be run yet")).to_be_visible()
    assert designer.api.get(f"/api/v1/runs?workflow={designer.id}").json()["count"] == 0
    designer.button("Load the saved version").click()
    expect(designer.step("large", 1)).to_contain_text("amount > 200")
    expect(designer.status).to_have_text("Saved")


def test_a_save_while_the_run_dialog_is_open_stops_the_run(designer):
    designer.open(SHOPS + "params: {n: 1}").button("Run").click()
    expect(designer.button("Start the run")).to_be_visible()
    save_elsewhere(designer, "amount > 9")
    designer.button("Start the run").click()
    expect(designer.page.get_by_role("dialog")).to_contain_text("changed elsewhere")


def test_restore_replaces_neither_an_unseen_save_nor_unsaved_edits(designer):
    page = designer.open(SHOPS, AT_FILTER).page
    designer.type("Where", "amount > 5")
    designer.button("Revisions").click()
    page.get_by_role("button", name="Version 1").click()
    save_elsewhere(designer, "amount > 9")
    designer.button("Restore version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("changed elsewhere")

    designer.button("Close").click()
    designer.type("Where", "amount > 6")
    designer.button("Revisions").click()
    page.get_by_role("button", name="Version 1").click()
    designer.button("Restore version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("restoring would lose them")
    assert where(designer.revisions()[0]) == "amount > 9"


def test_a_save_whose_answer_is_lost_is_not_taken_for_someone_elses(designer):
    page = designer.open(SHOPS, AT_FILTER).page

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route(f"**/api/v1/workflows/{designer.id}", lose_the_answer)
    designer.type("Where", "amount > 5")
    expect(designer.alert).to_contain_text("can't be reached")
    designer.type("Where", "amount > 6")
    page.unroute_all(behavior="wait")
    assert where(designer.saved()) == "amount > 6"


def test_a_save_that_arrives_while_the_page_loads_is_shown(designer):
    """A reload sets off a save, which may end after the server has made the new page."""
    page = designer.open(SHOPS, AT_FILTER).page

    def overtaken(route):
        response = route.fetch()
        save_elsewhere(designer, "amount > 9")
        route.fulfill(response=response)

    page.route(page.url, overtaken, times=1)
    page.reload()
    assert "amount > 9" in designer.wait().step("large", 1).inner_text()
    designer.type("Where", "amount > 10")
    assert where(designer.saved()) == "amount > 10"


@pytest.mark.parametrize("offline", [False, True])
def test_a_job_that_is_added_and_deleted_stays_in_a_revision(designer, offline):
    page = designer.open(SHOPS).page
    page.context.set_offline(offline)
    designer.add_job("brief")
    if not offline:
        designer.saved()
    designer.select("brief")
    page.keyboard.press("Delete")
    page.context.set_offline(False)
    assert "brief" not in designer.saved()["jobs"]
    assert "brief" in designer.revisions()[1]["jobs"]


def test_typing_makes_one_revision(designer):
    designer.open(SHOPS, AT_FILTER)
    for condition in ("amount > 2 a", "amount > 2 and it", "amount > 2 and item = 'tea'"):
        designer.type("Where", condition)
        assert where(designer.saved()) == condition
    assert len(designer.revisions()) == 2


def test_a_workflow_that_is_deleted_meanwhile_is_saved_as_a_copy(designer):
    page = designer.open(SHOPS, AT_FILTER).page
    designer.api.delete(f"/api/v1/workflows/{designer.id}")
    designer.type("Where", "amount > 5")
    expect(designer.alert).to_contain_text("was deleted")
    with page.expect_navigation(url=re.compile(rf"/workflows/(?!{designer.id}/)")):
        designer.button("Save mine as a copy").click()
    copy = designer.wait().saved()
    assert (copy["name"], where(copy)) == ("Copy of Shops", "amount > 5")


def test_back_after_a_run_shows_the_edit(designer):
    designer.page.goto("/workflows/")  # a page that sets a cookie doesn't come from the cache
    designer.open(SHOPS, AT_FILTER).type("Where", "amount > 5")
    designer.run()
    designer.page.go_back()
    expect(designer.step("large", 1)).to_contain_text("amount > 5")
    expect(designer.status).to_have_text("Saved")


@pytest.mark.parametrize("latest", ["amount > 25", "amount > 9"], ids=["own", "saved elsewhere"])
def test_back_after_a_run_shows_the_latest_version_in_firefox(firefox, server, latest):
    api = server.api()
    workflow = api.post("/api/v1/workflows", json={"text": SHOPS}).json()
    firefox.open(server.url + workflow["url"] + AT_FILTER)
    firefox.click("[aria-label=Where]")
    firefox.type("\ue0105")  # End, then 5
    wait_for(lambda: "amount > 25" in firefox.text(".canvas"))
    firefox.click("[title^='Run (']")
    wait_for(lambda: firefox.evaluate("location.pathname").startswith("/runs/"))
    if latest != "amount > 25":
        text = SHOPS.replace("amount > 2", latest)
        api.put(f"/api/v1/workflows/{workflow['id']}", json={"text": text})
    firefox.back()
    assert latest in wait_for(lambda: firefox.text("[data-job=large]"))
    assert firefox.text("[aria-label='Save status']").strip() == "Saved"
