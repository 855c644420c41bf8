import json
import subprocess
import sys

import pytest

from engine.workflow.text import parse
from mrweb.workflows.saving import save_document

URL = "/api/v1/workflows"
TOTAL = """
format: 1
name: Total
inputs:
  prices: {dataset: prices}
jobs:
  total:
    from: prices
    steps:
      - aggregate: {values: {total: sum(price)}}
      - output: total
"""


@pytest.fixture
def send(client_for, editor):
    client = client_for(editor)

    def request(method, path="", **body):
        return client.generic(method, URL + path, json.dumps(body), "application/json")

    return request


def test_a_workflow_from_creation_to_deletion(send):
    created = send("POST", text=TOTAL)
    assert created.status_code == 201
    workflow = created.json()
    path = f"/{workflow['id']}"
    assert workflow["document"] == parse(TOTAL) == send("GET", path).json()["document"]
    assert [each["name"] for each in send("GET", "?search=tot").json()["items"]] == ["Total"]
    assert send("GET", "?search=other").json()["count"] == 0

    assert send("PUT", path, document={"name": "Draft"}, version=1).json()["version"] == 2
    assert send("PUT", path, document={"name": "Late"}, version=1).status_code == 409
    assert send("GET", f"{path}/revisions/2").json()["document"] == {"name": "Draft"}
    assert send("POST", f"{path}/revisions/1/restore").json()["document"] == parse(TOTAL)
    notes = [each["note"] for each in send("GET", f"{path}/revisions").json()["items"]]
    assert notes == ["Restored version 1", "", "Created"]

    assert send("DELETE", path).status_code == 204
    assert send("GET", path).status_code == 404


@pytest.mark.parametrize("given", [{}, {"version": 2}, {"amend": True}])
def test_what_a_put_replaces_stays_in_a_revision(send, given):
    path = f"/{send('POST', document={}).json()['id']}"
    send("PUT", path, document={"name": "Theirs"}, version=1)
    assert send("PUT", path, document={"name": "Mine"}, **given).json()["version"] == 3
    assert send("GET", f"{path}/revisions/2").json()["document"] == {"name": "Theirs"}


def test_a_restore_or_a_run_of_another_version_is_refused(send, client_for, editor, make_dataset):
    make_dataset("prices", {"prices.csv": "price\n1\n"})
    pk = send("POST", document={}).json()["id"]
    send("PUT", f"/{pk}", text=TOTAL)
    assert send("POST", f"/{pk}/revisions/1/restore?over=1").status_code == 409
    for version, status in ((1, 409), (2, 201)):
        body = {"workflow": pk, "version": version}
        assert (
            client_for(editor).post("/api/v1/runs", body, "application/json").status_code == status
        )
    assert send("POST", f"/{pk}/revisions/1/restore?over=2").json()["document"] == {}


def test_an_editors_copy_may_hold_the_saved_code_and_no_other(client_for, editor, coder):
    def with_code(code):
        return {"jobs": {"a": {"steps": [{"python": {"code": code}}]}}}

    url = f"/api/v1/designer/{save_document(coder, with_code('saved')).pk}/copy"
    for code, status in (("saved", 200), ("new", 403)):
        response = client_for(editor).post(url, {"document": with_code(code)}, "application/json")
        assert response.status_code == status


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        ({}, 422, "either document or text"),
        ({"text": "jobs: ["}, 422, "line 1"),
        ({"text": "#" * 2_000_001}, 422, "the limit of 2,000,000 bytes"),
        ({"text": "jobs: {a: {steps: [{python: {code: x}}]}}"}, 403, "permission to write code"),
    ],
    ids=["nothing", "broken", "large", "code"],
)
def test_a_refusal_says_why(send, body, status, complaint):
    response = send("POST", **body)
    assert response.status_code == status
    assert complaint in response.json()["detail"]


def test_check_names_a_missing_dataset_once_and_refuses_a_path(send, make_dataset):
    def problems(text):
        answer = send("GET", f"/{send('POST', text=text).json()['id']}/check").json()
        assert answer["valid"] == (not answer["problems"])
        return [problem["message"] for problem in answer["problems"]]

    make_dataset("prices", {"prices.csv": "price\n1\n"})
    assert problems(TOTAL) == []
    assert problems(TOTAL.replace("dataset: prices", "dataset: price")) == [
        "There is no dataset named price. Did you mean prices?"
    ]
    [message] = problems(TOTAL.replace("dataset: prices", "path: prices.csv"))
    assert "not a path" in message


def test_an_export_imports_again_and_runs_on_the_command_line(send, make_dataset, tmp_path):
    prices = "made by a till\nitem|price\ntea|1,5\njam|2,25\n"
    make_dataset("prices", {"p.txt": prices}, format="csv", separator="|", decimal=",", skip=1)

    def exported(text):
        return send("GET", f"/{send('POST', text=text).json()['id']}/export")

    response = exported(TOTAL)
    assert response["Content-Disposition"] == 'attachment; filename="total.yaml"'
    assert exported(response.text).text == response.text
    with_path = TOTAL.replace("dataset: prices", "path: p.txt")
    assert parse(exported(with_path).text) == parse(with_path)

    (tmp_path / "total.yaml").write_text(response.text)
    (tmp_path / "p.txt").write_text(prices)
    run = ["run", "total.yaml", "--input", "prices=p.txt", "--out", "out", "--workers", "1"]
    subprocess.run([sys.executable, "-m", "mrweb", *run], cwd=tmp_path, check=True)
    assert (tmp_path / "out/total/part-00000.csv").read_text() == "total\n3.75\n"
