"""Downloads from a real server: in ranges, and in a crowd of slow clients."""

from contextlib import ExitStack

import psutil
import pytest

from tests.mrweb import crowd, wire
from tests.mrweb.servers import wait_for

pytestmark = pytest.mark.operation


@pytest.fixture(scope="module")
def url(server):
    return crowd.large_output(server)


@pytest.fixture(scope="module")
def whole(server, url):
    return server.api().get(url)


def test_a_stored_file_has_a_length_and_ranges(server, url, whole):
    api, content, etag = server.api("viewer"), whole.content, whole.headers["ETag"]
    size = len(content)
    assert content.count(b'\n"",\n') == crowd.ROWS // 1000  # so that it is not the files' size
    for response in (whole, api.head(url, headers={"Range": "bytes=0-1"})):
        assert (response.headers["Content-Length"], response.status_code) == (str(size), 200)
    for asked, part in {
        "0-0": slice(0, 1),
        "200000-900000": slice(200_000, 900_001),
        f"{size - 5}-": slice(size - 5, size),
        f"{size - 5}-{size * 2}": slice(size - 5, size),
        "-300000": slice(size - 300_000, size),
    }.items():
        response = api.get(url, headers={"Range": f"bytes={asked}", "If-Range": etag})
        assert (response.status_code, response.content) == (206, content[part])
        assert response.headers["Content-Range"] == f"bytes {part.start}-{part.stop - 1}/{size}"
    beyond = api.get(url, headers={"Range": f"bytes={size}-"})
    assert (beyond.status_code, beyond.headers["Content-Range"]) == (416, f"bytes */{size}")
    assert api.get(url, headers={"If-None-Match": etag}).status_code == 304
    for ignored in ({"If-Range": '"old"'}, {"Range": "bytes=5-1"}, {"Range": "bytes=0-1,5-6"}):
        assert api.get(url, headers={"Range": "bytes=0-1"} | ignored).content == content
    assert api.head(f"{url}?format=jsonl").headers["Accept-Ranges"] == "none"


def test_the_log_has_ranges(server, url):
    log = url.partition("outputs")[0] + "log"
    (server.data / "runs" / url.split("/")[4] / "out/run.log").write_text("first\nsecond\n")
    assert server.api().get(log, headers={"Range": "bytes=6-"}).text == "second\n"


def test_pages_answer_while_transfers_stand_still(server, url, whole):
    """Each transfer has begun, and none can end, before the pages are asked for."""
    process, api = psutil.Process(server.process.pid), server.api()

    def temporary():
        return [d for d in server.data.glob("tmp/*") if "preview" not in d.name] + [
            link for link in crowd.open_files(process.pid) if link.parent == server.data / "tmp"
        ]

    with ExitStack() as stack:
        stored, converted, uploads = crowd.slow_transfers(stack, server, url, 200)
        for path in ("/health", "/api/v1/runs", "/accounts/sign-in/"):
            assert api.get(path).status_code == 200
        assert len(list(server.data.glob("tmp/reading-*"))) <= 6
        assert stored[-1].read() == whole.content
        for response in (converted[0], converted[-1]):
            assert response.read() == "\ufeff".encode() + whole.content
        uploads[-1].sendall(crowd.UPLOAD[crowd.SENT :])
        assert wire.answer(uploads[-1]).status == 201
    wait_for(lambda: not temporary(), 30)
