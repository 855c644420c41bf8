import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.operation

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) {
        dataTransfer.items.add(new File([text], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_dropped_files_become_a_dataset_whose_types_can_be_corrected(page_as, server):
    page = page_as("editor")
    page.goto("/datasets/")
    files = {"shops.1.csv": "code;city\n1;<b>Oslo\n", "shops.2.csv": "code;city\n2;Bern\n"}
    page.evaluate(DROP, files | {"_SUCCESS": ""})
    expect(page.locator("[data-summary]")).to_contain_text("2 files (37 bytes), leaving out 1")
    page.get_by_role("button", name="Upload").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("shops")
    expect(page.locator(".preview td")).to_have_text(["1", "<b>Oslo", "2", "Bern"])
    expect(page.get_by_label("Separator")).to_have_attribute("placeholder", ";")
    page.get_by_label("Type of code").select_option("double")
    expect(page.locator(".preview td").first).to_have_text("1.0")
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_text("The reading options are saved.")).to_be_visible()
    (dataset,) = server.api().get("/api/v1/datasets?name=shops").json()["items"]
    assert dataset["options"] == {"types": {"code": "double"}}

    page.locator("[type=file]").set_input_files(
        {"name": "shops.3.csv", "mimeType": "text/csv", "buffer": b"code;city\n3;Riga\n"}
    )
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".preview td").last).to_have_text("Riga")


def test_a_question_shows_both_readings_and_one_click_settles_it(page, server, check_accessibility):
    dataset = server.upload("asked", {"a.csv": "item;amount\na;1.234\nb;2.500\nc;900\n"})
    page.goto(dataset["url"])
    expect(page.locator(".reading").first).to_contain_text("2500")
    expect(page.locator(".reading").last).to_contain_text("2.5")
    check_accessibility(page)
    page.get_by_role("button", name="It is the whole number 1234").click()
    expect(page.locator(".preview td").nth(1)).to_have_text("1234")
    expect(page.locator(".question")).to_have_count(0)

    line = '192.0.2.1 - - [05/Mar/2025:10:00:03 +0100] "GET / HTTP/1.1" 200 6 "-" "-"\n'
    page.goto(server.upload("served", {"a.log": line})["url"])
    expect(page.get_by_text("apache_combined")).to_be_visible()


def test_a_refused_upload_keeps_the_files_for_another_try(page, server):
    server.upload("twice", {"a.csv": "n\n1\n"})
    page.goto("/datasets/")
    page.evaluate(DROP, {"twice.csv": "n\n2\n"})
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("Another dataset has this name")
    page.get_by_label("Name", exact=True).fill("thrice")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".preview td")).to_have_text(["2"])


def test_files_on_the_server_become_a_dataset(page, server):
    (server.data.parent / "allowed/visits.csv").write_text("page\n/home\n/about\n")
    page.goto("/datasets/")
    page.get_by_role("button", name="Use files on the server").click()
    page.get_by_label("File, folder or glob").fill(f"{server.data.parent}/allowed/vis*.csv")
    page.get_by_label("Dataset name").fill("visits on the server")
    page.get_by_role("button", name="Add dataset").click()
    expect(page.locator(".preview td").last).to_have_text("/about")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pages_are_accessible_and_fit_a_small_window(page_as, server, check_accessibility, scheme):
    wide = ",".join(f"column_{n}" for n in range(40))
    dataset = server.upload(f"wide {scheme}", {"a.csv": f"{wide}\n{','.join('1' * 40)}\n"})
    page = page_as("admin", color_scheme=scheme)
    for url in ("/datasets/", dataset["url"], "/accounts/", "/accounts/sign-in/", "/nowhere"):
        page.goto(url)
        check_accessibility(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_the_page_leaves_out_just_the_files_that_are_never_read(page_as, server):
    kept = ["_day=1/.k=x/a.csv", "b_/c.d.csv", "~$x=1/e.csv"]
    hidden = ["_day=1/_SUCCESS", "_a=1", "_tmp/day=1/a.csv", "x=1/.git/a.csv", "~$book.xlsx"]
    page = page_as("editor")
    page.goto("/datasets/")
    page.evaluate(DROP, dict.fromkeys(kept + hidden, "n\n1\n"))
    page.get_by_label("Name", exact=True).fill("partitions")
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("partitions")
    files = server.api().get(f"/api/v1/datasets/{page.url.split('/')[-2]}/files").json()["items"]
    assert [file["name"] for file in files] == kept
