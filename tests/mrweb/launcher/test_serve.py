import signal
import socket
from contextlib import suppress

import psutil
import pytest
import requests

from tests.mrweb.launcher.commands import mrweb, refusal
from tests.mrweb.servers import PASSWORD, Browser, Server, free_port, wait_for

pytestmark = [pytest.mark.operation, pytest.mark.own_database]

SESSIONS = "from django.contrib.sessions.models import Session; sessions = Session.objects"
ENDLESS = """
import time
def mapper(row, ctx):
    print("started")
    time.sleep(600)
    yield row
"""


def start_endless_run(server):
    api = server.api()
    dataset = server.upload("one", {"a.txt": "a\n"})
    step = {"code": ENDLESS, "columns": {"line": "varchar"}}
    document = {
        "format": 1,
        "inputs": {"one": {"dataset": "one"}},
        "jobs": {"wait": {"from": "one", "steps": [{"python": step}, {"output": "never"}]}},
    }
    workflow = api.post("/api/v1/workflows", json={"document": document}).json()
    assert api.post("/api/v1/runs", json={"workflow": workflow["id"]}).status_code == 201
    api.get(f"/api/v1/datasets/{dataset['id']}/preview")  # which starts a child for previews
    wait_for(lambda: any(log.read_text() for log in server.data.glob("runs/*/out/run.log")))


def living(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


def child(server, word):
    for process in living(psutil.Process(server.process.pid).children()):
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(process.cmdline()):
                return process
    return None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_ending_the_server_in_mid_run_leaves_no_process(tmp_path, number):
    with Server(tmp_path / "data", {"TMPDIR": str(tmp_path)}) as server:
        start_endless_run(server)
        family = psutil.Process(server.process.pid).children(recursive=True)
        assert child(server, "redis-server") in family
        status = server.stop(number)
    wait_for(lambda: not living(family), 30)
    if number == signal.SIGINT:
        assert (status, "Traceback" in server.log()) == (0, False)
        assert list(tmp_path.glob("mrweb-*")) == []


def test_a_first_start_and_the_ones_after(tmp_path):
    data = tmp_path / "data"
    with Server(data) as server, Browser(server.url) as browser:
        assert "Telecom feed" in browser.follow(server.link).text
        assert "already used" in requests.get(server.link).text
        wait_for(lambda: requests.get(f"{server.url}/health?queue").ok)

        for word in ("mrweb worker", "redis-server"):
            ended = child(server, word)
            ended.kill()
            wait_for(lambda word=word, ended=ended: child(server, word) not in (None, ended))
        server.api().run(1)

        assert "too common" in refusal("password", "admin", "--data", data, stdin="password\n")
        assert "Did you mean admin?" in refusal("link", "admn", "--data", data)
        assert mrweb("password", "admin", "--data", data, stdin=f"{PASSWORD}\n").returncode == 0
        assert "/sign-in/" in browser.get(server.url).url

    (data / "tmp/half-an-upload").touch()
    server.shell(f"{SESSIONS}; sessions.create(pk='old', expire_date='2020-01-01T00:00Z')")
    with Server(data) as server, Browser(server.url) as browser:
        assert server.link is None
        assert not (data / "tmp/half-an-upload").exists()
        sign_in = browser.get(server.url).url
        form = {"username": "admin", "password": PASSWORD}
        browser.submit(sign_in, form)
        assert browser.get(f"{server.url}/api/v1/workflows").json()["count"] == 1
        link = mrweb("link", "viewer", "--data", data, "--port", server.url.split(":")[2]).stdout
        assert "Account of viewer" in browser.follow(link.strip()).text
        wait_for(
            lambda: server.shell(f"{SESSIONS}; print(sessions.filter(pk='old').count())") == "0\n"
        )


def test_behind_a_tls_proxy(tmp_path):
    port, public = free_port(), "https://mrweb.example.org"
    arguments = ["--port", str(port), "--no-worker"]
    with Server(tmp_path / "data", {"MRWEB_URL": public}, arguments) as server:

        def get(path, **headers):
            url = f"http://127.0.0.1:{port}{path}"
            return requests.get(url, headers=headers, allow_redirects=False)

        proxied = {"Host": "mrweb.example.org", "X-Forwarded-Proto": "https"}
        invited = get(server.link.removeprefix(public), **proxied)
        assert {cookie.secure for cookie in invited.cookies} == {True}
        csrf = invited.cookies["mrweb_csrf"]
        signed_in = requests.post(
            invited.url,
            headers=proxied | {"Origin": public, "X-CSRFToken": csrf},
            cookies={"mrweb_csrf": csrf},
            allow_redirects=False,
        )
        assert [cookie.secure for cookie in signed_in.cookies] == [True, True]
        assert "max-age" in invited.headers["Strict-Transport-Security"]
        assert get("/runs/", Host="mrweb.example.org").headers["Location"] == f"{public}/runs/"
        assert get("/runs/", **proxied | {"Host": "other.example.org"}).status_code == 400
        assert get("/health").status_code == 200


def test_what_keeps_it_from_starting_is_said_plainly(tmp_path):
    data = ("--data", tmp_path / "data")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in refusal("serve", *data, "--port", taken.getsockname()[1])
    assert "such as 2GB" in refusal("serve", *data, env={"MRWEB_RUN_MEMORY": "lots"})
    assert "Start `mrweb serve` on it first" in refusal("worker", *data)
    (tmp_path / "file").touch()
    assert "Choose another folder" in refusal("serve", "--data", tmp_path / "file")
