"""Schedules, alerts and backfills as people meet them: on a real server, and in a browser."""

import re
import secrets
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.mrweb.runs.channels import SECRET, Webhook
from tests.mrweb.runs.helpers import DAILY
from tests.mrweb.servers import MRWEB, clean_environment, wait_for

pytestmark = pytest.mark.operation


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
