"""Nightly work as people meet it: on a real server, and in a browser."""

import gzip
import re
import secrets
import signal
import subprocess
from textwrap import dedent

import psycopg
import pytest
from playwright.sync_api import expect

from engine.workflow.text import parse
from tests import stores
from tests.mrweb import postgres
from tests.mrweb.runs.channels import SECRET, Webhook
from tests.mrweb.runs.helpers import DAILY
from tests.mrweb.servers import MRWEB, ROOT, clean_environment, wait_for

pytestmark = pytest.mark.operation

MANUAL = ROOT / "docs/connections.md"


@pytest.fixture
def nightly(server):
    """The name and id of a workflow that has files for 1 March, and none for the 2nd."""
    name = f"Nights {secrets.token_hex(3)}"
    server.upload(name, {"2026-03-01.csv": "event,n\na,1\n", "2026-01-01.csv": "event,n\na,1\n"})
    text = DAILY.replace("Daily", name).replace("dataset: events", f"dataset: {name}")
    return name, server.api().post("/api/v1/workflows", json={"text": text}).json()["id"]


def test_a_backfills_failure_reaches_a_channel_and_stays_flagged_until_seen(
    server, page, nightly, check_accessibility
):
    name, workflow = nightly
    with Webhook() as hook:
        hook.status = 503
        page.goto("/admin/alerts/channel/add/")
        page.get_by_label("Name").fill(name)
        page.get_by_label("URL").fill(hook.url)
        page.get_by_role("button", name="Save and test").click()
        expect(page.get_by_text("The service answered 503")).to_be_visible()

        page.goto(f"/alerts/?workflow={workflow}")
        page.get_by_label(name).check()
        page.get_by_role("button", name="Save alerts").click()

        page.goto(f"/runs/schedules/?workflow={workflow}")
        page.get_by_role("button", name="Backfill").click()
        page.get_by_label("First date").fill("2026-03-01")
        page.get_by_label("Last date").fill("2026-03-02")
        page.get_by_role("button", name="Start backfill").click()
        expect(page.get_by_text("1 of 2 succeeded, 1 failed")).to_be_visible()
        backfill = page.url

        wait_for(lambda: page.goto("/alerts/") and page.get_by_text("Retrying").count())
        check_accessibility(page)
        hook.status = 200  # the page still shows the button, even if a retry comes first
        page.get_by_role("button", name="Try again now").click()
        wait_for(lambda: hook.got)
        assert hook.titles() == [f"Failed: {name}"]
        assert "the input events is missing or can't be read" in hook.got[0]["message"]
        assert hook.got[0]["message"].endswith(backfill)
    assert SECRET not in server.log()

    page.goto(f"/workflows/?q={name}")
    expect(page.get_by_role("link", name="1 unseen failure")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name=re.compile(r"#\d+ failed")).click()
    page.goto(f"/workflows/?q={name}")
    expect(page.get_by_role("link", name=re.compile(r"#\d+ (failed|succeeded)"))).to_have_count(2)
    expect(page.get_by_role("link", name="1 unseen failure")).to_have_count(0)


def test_the_manuals_pipeline_goes_from_a_bucket_to_a_table_with_an_alert(
    server, page, bucket, postgres_url, check_accessibility
):
    days = {"2026-03-01": "Oslo,5\nOslo,30\nBern,7\n", "2026-03-02": "Oslo,1\n"}
    bucket.put({f"{d}/a.csv.gz": gzip.compress(f"city,amount\n{days[d]}".encode()) for d in days})
    for name, url, outcome in [
        ("mistyped", bucket.url.replace(stores.SECRET, "wrong"), "doesn't accept the keys"),
        ("lake", bucket.url, "The connection lake works"),
        ("warehouse", postgres_url, "The connection warehouse works"),
    ]:
        page.goto("/datasets/")
        page.get_by_role("link", name="Add a connection").click()
        page.get_by_label("Name").fill(name)
        page.get_by_label("URL").fill(url)
        page.get_by_label("May be written to").set_checked(name != "lake")
        page.get_by_role("button", name="Save and test").click()
        expect(page.get_by_text(outcome)).to_be_visible()

    page.goto("/datasets/")
    page.get_by_role("link", name="lake", exact=True).click()
    page.get_by_role("link", name="2026-03-01/").click()
    page.get_by_role("link", name="All of this folder").click()
    expect(page.get_by_role("cell", name="Bern")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Add dataset").click()
    expect(page.get_by_text("a.csv.gz")).to_be_visible()

    api = server.api("editor")
    text = dedent(re.search(r"(?s)```yaml\n(.*?) *```", MANUAL.read_text())[1])
    undelivered = re.sub(r" *to: .*\n", "", text)
    workflow = api.post("/api/v1/workflows", json={"text": undelivered}).json()
    page.goto(f"{workflow['url']}?job=totals&step=3")
    page.get_by_role("button", name="Deliver it").click()
    page.get_by_role("combobox", name="Connection").select_option("warehouse")
    page.get_by_role("combobox", name="Table").fill("daily")
    page.get_by_role("combobox", name="Replace by: add a column").select_option("day")
    address = f"/api/v1/workflows/{workflow['id']}"
    wait_for(lambda: api.get(address).json()["document"]["jobs"] == parse(text)["jobs"])

    with Webhook() as hook, psycopg.connect(postgres_url, autocommit=True) as warehouse:
        channel = server.api().post("/api/v1/channels", json={"name": "Sales", "url": hook.url})
        api.put(f"{address}/alerts", json={"channels": [channel.json()["id"]]})
        api.run(workflow["id"])
        warehouse.execute("ALTER TABLE daily ADD CONSTRAINT large CHECK (total > 1)")
        body = {"workflow": workflow["id"], "params": {"day": "2026-03-02"}}
        failed = api.ended(api.post("/api/v1/runs", json=body).json())
        wait_for(lambda: hook.got)
        assert "could not be delivered to warehouse" in hook.got[0]["message"]

        warehouse.execute("ALTER TABLE daily DROP CONSTRAINT large")
        page.goto(failed["url"])
        check_accessibility(page)
        page.get_by_role("button", name="Retry delivery").click()
        expect(page.get_by_text("Delivered", exact=True)).to_be_visible()
        wait_for(lambda: hook.got[1:])
        assert hook.titles() == ["Failed: Daily totals", "Recovered: Daily totals"]
        loaded = warehouse.execute("SELECT day::text, city, total::int FROM daily ORDER BY 1, 2")
        assert loaded.fetchall() == [
            ("2026-03-01", "Bern", 7), ("2026-03-01", "Oslo", 35), ("2026-03-02", "Oslo", 1),
        ]  # fmt: skip

    page.get_by_role("link", name="Latest").click()
    expect(page.get_by_role("cell", name="2026-03-02")).to_be_visible()
    check_accessibility(page)
    written = b"".join(file.read_bytes() for file in (server.data / "runs").rglob("*.json"))
    for secret in (stores.SECRET, postgres.shared().password):
        assert secret not in server.log() + written.decode() + failed["error"]


def test_the_command_follows_a_backfill_on_a_server_and_cancels_it_when_stopped(server, nightly):
    name, _ = nightly
    command = [*MRWEB, "backfill", name, "--from", "2026-03-01", "--to", "2027-03-01"]
    with subprocess.Popen(
        [*command, "--server", server.url],
        env=clean_environment(MRWEB_TOKEN=server.keys("editor")[0]),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            pk = re.match(r"Backfill (\d+) has 366 runs", process.stdout.readline())[1]
            assert process.stdout.readline() == "2026-03-01 succeeded\n"
        finally:
            process.send_signal(signal.SIGTERM)
        assert f"Backfill {pk} is cancelled" in process.stdout.read()
    assert process.returncode == 130
    assert server.api().get(f"/api/v1/backfills/{pk}").json()["status"] == "cancelled"
