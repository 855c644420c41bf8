"""HTTP as a real server speaks it."""

import json

import pytest
import requests

from mrweb.launcher import gateway, listening
from tests.mrweb import wire
from tests.mrweb.servers import wait_for

pytestmark = pytest.mark.operation

DATASETS = "/api/v1/datasets"
CSRF = "a" * 32


def sender(server, role):
    """A browser that would pass the CSRF check, which reads the body."""
    session = f"; mrweb_session={server.keys(role)[1]}" if role else ""
    return {"Cookie": f"mrweb_csrf={CSRF}{session}", "X-CSRFToken": CSRF}


def token(server, role="editor"):
    return {"Authorization": f"Bearer {server.keys(role)[0]}"}


@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}], ids=["plain", "Expect"])
@pytest.mark.parametrize(
    ("role", "path", "length", "status"),
    [
        (None, "/health", 10**6, 413),
        (None, "/accounts/sign-in/", 10**6, 413),
        (None, "/api/v1/docs", 10**6, 413),
        (None, "/nowhere", 10**9, 404),
        (None, "/workflows/import/", 10**9, 302),
        (None, DATASETS, 10**9, 401),
        ("viewer", DATASETS, 10**9, 403),
        ("viewer", "/workflows/import/", 10**6, 403),
        ("viewer", "/accounts/tokens/", 10**9, 413),
        ("editor", DATASETS, 51 * 10**9, 413),
    ],
)
def test_a_body_is_refused_before_it_is_sent(server, role, path, length, status, expect):
    headers = {**sender(server, role), **wire.FORM, "Content-Length": length, **expect}
    with wire.begin(server.url, "POST", path, headers) as connection:
        assert connection.recv(12, wire.socket.MSG_PEEK) == b"HTTP/1.1 %d" % status
        response = wire.answer(connection)
        assert response.headers["Connection"] == "close"
        assert (b"MRWEB_MAX_UPLOAD" in response.read()) == (role == "editor")


def test_a_client_that_sends_regardless_gets_its_refusal(server):
    response = requests.post(server.url + DATASETS, files={"files": bytes(20 * 10**6)})
    assert (response.status_code, "token" in response.json()["detail"]) == (401, True)


def test_a_stranger_who_goes_on_sending_is_cut_off(server):
    headers = {"Content-Length": 10**10}
    connection = wire.begin(server.url, "POST", "/health", headers)
    with connection, pytest.raises(ConnectionError):
        wait_for(lambda: connection.sendall(b"more"))


def test_an_upload_is_invited_and_is_on_disk_once(server):
    content = b"1,2\n" * 1_000_000
    body = wire.part("once.csv") + content + wire.END
    headers = {**token(server), **wire.FORM, "Content-Length": len(body), "Expect": "100-continue"}
    with wire.begin(server.url, "POST", DATASETS, headers) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body[:-1000])
        (arriving,) = wait_for(
            lambda: [p for p in server.data.glob("tmp/tmp*") if p.stat().st_size > 2 * 10**6]
        )
        inode = arriving.stat().st_ino
        connection.sendall(body[-1000:])
        assert wire.answer(connection).status == 201
    (stored,) = server.data.glob("datasets/*/once.csv")
    assert (stored.stat().st_ino, stored.read_bytes()) == (inode, content)


def test_a_body_of_unknown_length_is_taken_up_to_the_limit(server):
    api = server.api("editor")
    pieces = [wire.part("chunked.csv"), b"a\n", b"1\n", wire.END]
    assert api.post(DATASETS, iter(pieces), headers=wire.FORM).json()["bytes"] == 4
    assert api.post("/api/v1/runs", iter([b'{"workflow":', b" 999999}"])).status_code == 404
    too_much = api.post("/api/v1/runs", iter([b" " * 2**20] * 17))
    assert (too_much.status_code, "16.8 MB" in too_much.json()["detail"]) == (413, True)
    form = {"Content-Type": "application/x-www-form-urlencoded", **sender(server, None)}
    sign_in = requests.post(f"{server.url}/accounts/sign-in/", iter([b"x" * 10**5]), headers=form)
    assert sign_in.status_code == 400


def test_head_has_the_headers_of_get_and_no_body(server):
    paths = ["/health", "/runs/", "/accounts/", DATASETS, "/static/css/app.css", "/api/v1/nowhere"]
    headers = sender(server, "viewer")
    asked = [wire.head("HEAD", path, headers) for path in paths]
    with wire.connect(server.url) as connection:
        connection.sendall(b"".join(asked) + wire.head("HEAD", "/health", {"Connection": "close"}))
        *answers, _, end = wire.rest(connection).decode().split("\r\n\r\n")
    assert end == ""
    for path, answer in zip(paths, answers, strict=True):
        got = requests.get(server.url + path, headers=headers)
        assert answer.startswith(f"HTTP/1.1 {got.status_code} ")
        assert f"content-length: {len(got.content)}" in answer.lower().split("\r\n")


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("GET", "/api/v1/nowhere", {}, 404),
        ("GET", "/api/v1/datasets/x", {}, 404),
        ("PUT", DATASETS, {}, 405),
        ("POST", "/api/v1/docs", {}, 403),
        ("GET", DATASETS, {"headers": {"Host": "other.example.org"}}, 400),
        ("POST", DATASETS, {"data": "x", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        ("POST", DATASETS, {"data": {str(n): "" for n in range(20_001)}}, 400),
        ("POST", "/api/v1/runs", {"data": "{"}, 400),
    ],
)
def test_every_error_of_the_api_is_json(server, method, path, options, status):
    response = server.api().request(method, path, **options)
    assert (response.status_code, response.headers["Content-Type"][:16]) == (
        status,
        "application/json",
    )
    assert list(response.json()) == ["detail"]
    if status == 405:
        assert set(response.headers["Allow"].split(", ")) == {"GET", "HEAD", "POST"}


def test_openapi_declares_the_errors(server):
    described = server.api().get("/api/v1/openapi.json").json()
    assert described["components"]["schemas"]["Error"]["required"] == ["detail"]
    for path in described["paths"].values():
        for operation in path.values():
            for status in ("401", "403", "404", "422", "default"):
                assert "schemas/Error" in json.dumps(operation["responses"][status])


def test_a_file_keeps_its_name(server):
    names = ["a&copy=1.txt", "b&amp;c&#47;.txt", "9.41\u202fAM.txt", "back\\slash.txt", "é;%41.txt"]
    body = b"\r\n".join(wire.part(name.replace("\\", "\\\\")) + b"x" for name in names) + wire.END
    api = server.api()
    dataset = api.post(DATASETS, body, headers=wire.FORM).json()
    stored = api.get(f"{DATASETS}/{dataset['id']}/files").json()["items"]
    assert [file["name"] for file in stored] == sorted(names)
    assert "too long" in api.post(DATASETS, files={"files": ("a" * 300, "x")}).json()["detail"]


@pytest.fixture
def impatient(monkeypatch):
    """The web server alone, quick to give up, with a list of what became of each request."""
    monkeypatch.setattr(listening, "HEADER_SECONDS", 0.5)
    monkeypatch.setattr(gateway, "STALL_SECONDS", 0.5)
    ends = []

    def application(environ, start_response):
        def endless():
            try:
                while True:
                    yield bytes(2**16)
            finally:
                ends.append("closed")

        try:
            environ["wsgi.input"].read(1)
        except TimeoutError:
            ends.append("timed out")
        start_response("200 OK", [])
        return (
            endless() if environ["PATH_INFO"] == "/endless" else [environ["REMOTE_ADDR"].encode()]
        )

    sockets = listening.listen("127.0.0.1", 0)
    with listening.answering(application, sockets):
        yield f"http://127.0.0.1:{sockets[0].getsockname()[1]}", ends


def test_a_client_that_stalls_is_dropped(impatient):
    url, ends = impatient
    with wire.connect(url) as connection:
        connection.sendall(b"GET / HT")
        assert wire.rest(connection) == b""
    with wire.begin(url, "POST", "/", {"Content-Length": 5}):
        wait_for(lambda: ends == ["timed out"])
    with wire.begin(url, "GET", "/endless", {}):
        wait_for(lambda: ends == ["timed out", "closed"])


@pytest.mark.parametrize(("proxied", "address"), [(True, "192.0.2.1"), (False, "127.0.0.1")])
def test_only_the_address_that_the_proxy_adds_is_believed(impatient, settings, proxied, address):
    settings.BEHIND_TLS = proxied
    headers = {"X-Forwarded-For": "192.0.2.66, 192.0.2.1:4711", "X_Forwarded_For": "192.0.2.67"}
    assert requests.get(impatient[0], headers=headers).text == address
