"""What earlier commits stored opens whole in this one."""

import json
from pathlib import Path

import pytest

from tests.mrweb.launcher.commands import mrweb
from tests.mrweb.servers import PASSWORD, Server

pytestmark = [pytest.mark.operation, pytest.mark.own_database]

STORED = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/backup.tar.xz"))


def without_additions(new, old):
    """The API may gain fields, but must keep the old ones, and the order of a document's keys."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def test_something_is_stored():
    assert STORED


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_stored_data_opens_whole_and_runs_again(stored, tmp_path):
    answers = json.loads((stored / "answers.json").read_text())
    server = Server(tmp_path / "data")
    assert mrweb("restore", stored / "backup.tar.xz", env=server.env).stderr == ""
    with server:
        api = server.api()
        for path, old in answers.items():
            new = without_additions(api.get(f"/api/v1/{path}").json(), old)
            assert json.dumps(new, indent=1) == json.dumps(old, indent=1), path

        again = api.run(answers["runs/1"]["workflow"])
        for output in answers["runs/1"]["outputs"]:
            rows = api.get(f"/api/v1/runs/{again['id']}/outputs/{output['name']}").json()["rows"]
            assert sorted(rows) == sorted(answers[f"runs/1/outputs/{output['name']}"]["rows"])

        api.get("/accounts/sign-in/")
        form = {"username": "ada", "password": PASSWORD}
        api.post("/accounts/sign-in/", form | {"csrfmiddlewaretoken": api.cookies["mrweb_csrf"]})
        assert "Account of ada" in api.get(answers["runs/1"]["url"]).text
