"""Whole workflows, built in a browser and run on a real worker."""

from collections import Counter

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.designer


def test_two_merged_jobs_with_fields_picked_from_a_sample_line(designer, server):
    feed = "err,a,3\nrate,a,x,10\nerr,b,4\nrate,a,x,20\nerr,a,5\n"
    server.upload("mixed", {"mixed.txt": feed})
    page = designer.start("mixed").page

    designer.add_job("errors")
    designer.add_step("split")
    designer.button("Field 2: a").click()
    designer.button("Field 3: 3").click()
    expect(designer.control("Fields")).to_have_value("3")
    designer.type("Columns 1: name", "device")
    designer.type("Columns 2: name", "errors")
    expect(designer.cells()).to_have_text(["a", "3", "b", "4", "a", "5"])
    designer.aggregate("device", errors="sum(errors)")
    designer.add_step("output")

    designer.add_job("rates")
    designer.add_step("split")
    designer.button("4 fields").click()
    designer.button("Field 4: 10").click()
    designer.aggregate(rate="avg(field_4)")
    designer.add_step("output")

    group = page.get_by_text("One scan of mixed for 2 jobs")
    expect(group).to_be_visible()
    plan = designer.tab("Plan")
    expect(plan.locator("dd")).to_have_text([f"{len(feed)} bytes", f"{2 * len(feed)} bytes"])
    designer.select("rates")
    designer.control("Merge with other jobs").uncheck()
    expect(group).to_be_hidden()
    expect(plan).to_contain_text("merge: false")
    designer.control("Merge with other jobs").check()

    run = designer.run()
    assert sorted(designer.rows(run, "errors")) == [["a", "8"], ["b", "4"]]
    assert designer.rows(run, "rates") == [["15.0"]]
    assert run["bytes_read"] == len(feed)


def test_the_word_count_chain_with_a_parameter(designer, server):
    server.upload("poem", {"poem.txt": "The cats are running\nand a cat runs. Cats sleep\n"})
    keyboard = designer.start("poem").page.keyboard
    designer.control("Parameters: add a parameter").click()
    designer.type("Parameters 1: name", "least")
    designer.type("Parameters 1: value", "1")

    designer.add_job("words")
    for search in ("tok", "stopw", "stem"):
        keyboard.press("Escape")
        keyboard.type(f"/{search}\n")
    expect(designer.cells()).to_have_text(["cat", "run", "cat", "run", "cat", "sleep"])
    designer.aggregate("word", n="count(*)")
    designer.add_step("filter")
    keyboard.type("n >= $least")
    designer.add_step("output")

    run = designer.run(least="2")
    assert Counter(dict(designer.rows(run, "words"))) == {"cat": "3", "run": "2"}


def test_a_diamond_drawn_with_edges(designer, sales):
    page = designer.start("sales").page
    empty_place = (400, 130)
    designer.add_job("large")
    designer.add_step("filter")
    designer.type("Where", "amount > 2")
    for name, value in (("totals", "sum(amount)"), ("counts", "count(*)")):
        designer.drag(designer.port("job:large", "rows"), empty_place)
        designer.name(name)
        designer.aggregate("shop", **{name: value})
    designer.drag(designer.port("job:totals", "rows"), empty_place)
    designer.name("both")
    designer.add_step("output")
    designer.drag(designer.port("job:counts", "rows"), designer.port("job:both", "join"))
    designer.choose("By 1: ours", "shop")
    expect(designer.cells()).to_have_count(6)

    before = designer.saved()
    designer.button("Show everything").click()
    designer.drag(designer.port("job:both", "rows"), designer.port("job:large", "from"))
    expect(page.get_by_text("a cycle: both already depends on large")).to_be_visible()
    assert designer.saved() == before
    designer.drag(designer.port("job:totals", "rows"), designer.port("job:counts", "after"))
    assert designer.saved()["jobs"]["counts"]["after"] == ["totals"]

    assert sorted(designer.rows(designer.run(), "both")) == [
        ["Bern", "11", "1"],
        ["Oslo", "12", "2"],
    ]


def test_a_loop(designer, sales):
    designer.start("sales").button("Add loop").click()
    designer.name("halving")
    designer.type("Until", "large = 0")
    designer.select("halving/job_1")
    designer.type("Name", "halve")
    designer.add_step("derive")
    designer.expressions("Columns", amount="amount // 2")
    expect(designer.cells().nth(2)).to_have_text("2")
    designer.add_step("counter")
    designer.type("Name", "large")
    designer.type("Where", "amount > 1")
    designer.select("halving")
    designer.add_step("output")

    run = designer.run()
    assert sorted(row[2] for row in designer.rows(run, "halving")) == ["0", "0", "0", "1"]
    assert [job["rounds"] for job in run["jobs"]] == [3]
