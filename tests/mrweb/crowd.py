"""Slow clients, for a test and a benchmark."""

from pathlib import Path

from tests.mrweb import wire

ROWS = 100_000
UPLOAD = wire.part("slow.csv") + b"1,2\n" * 200_000 + wire.END
SENT = 1000


def large_output(server):
    """The address of a CSV of 20 MB, more than a socket holds. One row in 1,000 is all null."""
    server.upload("transfers", {"n.csv": "n\n" + "".join(f"{n}\n" for n in range(ROWS))})
    steps = [
        {"select": {"n": "if(n % 1000 > 0, n, null)"}},
        {"derive": {"text": "repeat(md5(n::varchar), 6)"}},
        {"output": {"name": "rows", "format": "csv"}},
    ]
    document = {
        "inputs": {"n": {"dataset": "transfers"}},
        "jobs": {"j": {"from": "n", "steps": steps}},
    }
    workflow = server.api().post("/api/v1/workflows", json={"document": document}).json()
    return server.api().run(workflow["id"])["outputs"][0]["download_url"]


def slow_transfers(stack, server, url, count):
    """Begins `count` downloads, half of them converted, and as many uploads. All stand still."""
    token = {"Authorization": f"Bearer {server.keys('editor')[0]}"}
    form = token | wire.FORM | {"Content-Length": len(UPLOAD), "Expect": "100-continue"}

    def begin(count, *request):
        return [stack.enter_context(wire.begin(server.url, *request)) for _ in range(count)]

    def downloads(url):
        return [stack.enter_context(wire.answer(c)) for c in begin(count // 2, "GET", url, token)]

    stored, converted = downloads(url), downloads(f"{url}?format=spreadsheet_csv")
    assert {response.status for response in stored + converted} == {200}
    uploads = begin(count, "POST", "/api/v1/datasets", form)
    for connection in uploads:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(UPLOAD[:SENT])
    return stored, converted, uploads


def open_files(pid):
    """With those that have no name, which psutil leaves out."""
    return [descriptor.resolve() for descriptor in Path(f"/proc/{pid}/fd").iterdir()]
