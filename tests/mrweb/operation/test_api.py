import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.mrweb.operation import things
from tests.mrweb.servers import ROOT, clean_environment

pytestmark = pytest.mark.operation


def test_the_curl_walk_through_does_what_it_says(spare_server, tmp_path):
    page = (ROOT / "docs/api.md").read_text()
    section = page.split("## A walk-through")[1].split("\n## ")[0]
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    printed = "".join(re.findall(r"```text\n(.*?)```", section, re.DOTALL))
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands],
        env=clean_environment(SERVER=spare_server.url, TOKEN=spare_server.keys("editor")[0]),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.stderr, done.stdout) == ("", printed)


def test_the_manual_lists_every_operation(client):
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    described = {re.sub(r"\{\w+\}", "{}", path).removeprefix("/api/v1") for path in paths}
    listed = re.findall(r"^\|[^|]*\| `(/[^`?]*)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert {re.sub(r"\{\w+\}", "{}", path) for path in listed} == described


def test_the_documentation_page_loads_nothing_from_elsewhere(page, server, check_accessibility):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/api/v1/docs")
    expect(page.get_by_text("Create Dataset")).to_be_visible()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    assert [url for url in asked if not url.startswith((server.url, "data:"))] == []
    check_accessibility(page)


def test_the_documentation_page_uploads_with_its_defaults(page):
    page.goto("/api/v1/docs")
    page.get_by_text("Create Dataset").click()
    page.get_by_role("button", name="Try it out").click()
    file = {"name": "from docs.csv", "mimeType": "text/csv", "buffer": b"n\n1\n"}
    page.locator("[type=file]").set_input_files(file)
    with page.expect_response("**/api/v1/datasets") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 201, answer.value.text()
    assert answer.value.json()["name"] == "from docs"


def test_generated_requests_get_the_answers_that_the_description_promises(spare_server, tmp_path):
    """Most get the ids of real things, and so reach past the 404; deletions keep random ids."""
    made = things.make(spare_server)
    ids = {
        "datasets": f'"path.id" = {made["dataset"]}',
        "workflows": f'"path.id" = {made["workflow"]}, "path.version" = {made["version"]}',
        "runs": f'"path.run_id" = {made["run"]}, "path.name" = "totals"',
        "schedules": f'"path.schedule_id" = {made["schedule"]}',
    }
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^/api/v1/{noun}/"\n'
            f'exclude-method = "DELETE"\nparameters = {{ {values} }}\n'
            for noun, values in ids.items()
        )
    )
    checks = [
        "not_a_server_error",
        *(f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")),
    ]
    options = f"--checks {','.join(checks)} --phases coverage,fuzzing --seed 1 --max-examples 10"
    done = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", *options.split()),
            *("--generation-database", "none", "--suppress-health-check", "all"),
            *("--request-timeout", "120"),
            *("--header", f"Authorization: Bearer {spare_server.keys('editor')[0]}"),
            f"{spare_server.url}/api/v1/openapi.json",
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr + spare_server.log()
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 500
