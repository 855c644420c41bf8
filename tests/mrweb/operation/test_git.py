"""The manual's way from a repository to a schedule, on a real server."""

import re
import subprocess

import pytest

from mrweb.cli import main
from tests.mrweb.servers import ROOT, clean_environment

pytestmark = pytest.mark.operation


def test_the_page_does_what_it_says(spare_server, tmp_path):
    page = (ROOT / "docs/git.md").read_text()
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    printed = "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))
    (tmp_path / "config").write_text("[user]\nname = test\nemail = test@example.com\n")
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands],
        env=clean_environment(
            SERVER=spare_server.url,
            MRWEB_TOKEN=spare_server.keys("editor")[0],
            GIT_CONFIG_GLOBAL=str(tmp_path / "config"),
        ),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    link = rf"{spare_server.url}/workflows/\d+/"
    output = re.sub(link, "http://127.0.0.1:8000/workflows/1/", done.stdout)
    assert (done.stderr, output) == ("", printed)


def test_code_is_pushed_run_and_pulled_and_no_change_is_lost(
    spare_server, tmp_path, monkeypatch, capsys
):
    def call(checkout, line):
        (tmp_path / checkout).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / checkout)
        status = main([*line.split(), "--server", spare_server.url])
        return status, "".join(capsys.readouterr())

    files = {
        "w.yaml": "# Tags\nname: Tagged\ninputs: {t: {rows: [n: 1]}}\n"
        "jobs: {j: {from: t, steps: [python: {file: tag.py}, output: o]}}\n",
        "tag.py": "import step\ndef mapper(row, ctx):\n    yield {'n': row['n'] + step.SIZE}\n",
        "step.py": "SIZE = 10\n",
    }
    (tmp_path / "a/flows").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "a/flows" / name).write_text(text)
    monkeypatch.setenv("MRWEB_TOKEN", spare_server.keys("editor")[0])
    assert "permission to write code" in call("a", "push flows/w.yaml")[1]
    monkeypatch.setenv("MRWEB_TOKEN", spare_server.keys("coder")[0])
    assert "flows/step.py: would be created" in call("a", "push flows/w.yaml --dry-run")[1]
    status, printed = call("a", "push flows/w.yaml")
    assert (status, printed.count(": created")) == (0, 3)
    api = spare_server.api()
    run = api.run(int(re.search(r"/workflows/(\d+)/", printed)[1]))
    assert api.get(f"/api/v1/runs/{run['id']}/outputs/o/download?format=csv").text == "n\n11\n"

    assert call("b", "pull flows/w.yaml")[0] == 0
    assert {file.name: file.read_text() for file in (tmp_path / "b/flows").iterdir()} == files
    (tmp_path / "b/flows/step.py").write_text("SIZE = 20\n")
    assert "-SIZE = 10\n+SIZE = 20\n" in call("b", "push flows/w.yaml --dry-run")[1]
    assert call("b", "push flows/w.yaml")[1].count(": unchanged") == 2
    (tmp_path / "a/flows/step.py").write_text("SIZE = 30\n")
    assert "since the last push or pull: flows/step.py." in call("a", "push flows/w.yaml")[1]
    assert "Changed here and not pushed: flows/step.py." in call("a", "pull flows/w.yaml")[1]
    (tmp_path / "a/flows/w.yaml").write_text(files["w.yaml"].replace("from: t", "from: u"))
    assert "there is no input or job u" in call("a", "push flows/w.yaml --force")[1]
    assert call("a", "pull flows/w.yaml --force")[0] == 0
    assert (tmp_path / "a/flows/step.py").read_text() == "SIZE = 20\n"
    assert (tmp_path / "a/flows/w.yaml").read_text() == files["w.yaml"]
