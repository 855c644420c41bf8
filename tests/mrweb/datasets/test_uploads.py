import json
from pathlib import Path

import psutil
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mrweb.datasets.models import Dataset
from tests.engine.faulting import Disk
from tests.mrweb import wire
from tests.mrweb.servers import wait_for

pytestmark = pytest.mark.operation

DATASETS = "/api/v1/datasets"


@pytest.fixture
def post(editor, client_for):
    client = client_for(editor)

    def send(files, url=DATASETS, **fields):
        parts = [SimpleUploadedFile("upload.csv", content) for content in files.values()]
        return client.post(url, {"files": parts, "names": list(files), **fields})

    return send


def stored(dataset_id):
    return {f.name: f.path.read_bytes() for f in Dataset.objects.get(pk=dataset_id).files()}


def test_files_are_stored_exactly_in_their_folders(post):
    files = {"a.csv": b"n\n1\n", "day=2/é ü.csv": b"\xff\x00\r\n--", "empty.csv": b""}
    answer = post(files, name="orders", options=json.dumps({"header": True})).json()
    assert stored(answer["id"]) == files
    assert (answer["file_count"], answer["bytes"], answer["options"]) == (3, 10, {"header": True})


def test_a_partitions_folder_may_start_with_an_underscore(post):
    dataset = Dataset.objects.get(pk=post({"_day=2/.k=x/a.csv": b"n\n1\n"}).json()["id"])
    assert list(dataset.source().columns) == ["n", "_day", ".k"]


def test_an_upload_is_synced_before_it_is_acknowledged(post):
    with Disk() as disk:
        dataset = Dataset.objects.get(pk=post({"a.csv": b"1", "x/b.csv": b"2"}).json()["id"])
        assert not disk.unsynced(dataset.folder)
        post({"a.csv": b"3", "y/z/c.csv": b"4"}, f"{DATASETS}/{dataset.pk}/files", replace=True)
        assert stored(dataset.pk) == {"a.csv": b"3", "x/b.csv": b"2", "y/z/c.csv": b"4"}
        assert not disk.unsynced(dataset.folder)


def test_without_a_name_a_free_one_is_found(post):
    assert [post({"a.csv": b"1"}).json()["name"] for _ in range(2)] == ["upload", "upload 2"]


@pytest.mark.parametrize(
    ("files", "fields", "reason"),
    [
        ({"../a.csv": b"1"}, {}, "never be read"),
        ({"/a.csv": b"1"}, {}, "can't be a file's name"),
        ({"a\n.csv": b"1"}, {}, "can't be a file's name"),
        ({"_SUCCESS": b"1"}, {}, "never be read"),
        ({"_a=1/_b=2": b"1"}, {}, "never be read"),
        ({"é" * 130: b"1"}, {}, "too long"),
        ({"a": b"1", "a/b": b"1"}, {}, "both a file and a folder"),
        ({"a": b"1"}, {"name": "TAKEN"}, "Another dataset has this name"),
        ({"a": b"1"}, {"name": "<b>"}, "letters, digits"),
        ({"a": b"1"}, {"options": "[]"}, "as JSON"),
        ({"a": b"1"}, {"options": '{"seperator": ";"}'}, "Did you mean separator?"),
        ({"a": b"1"}, {"options": '{"path": "/etc"}'}, "not a reading option"),
        ({"a": b"1"}, {"options": '{"encoding": "klingon"}'}, "is not an encoding"),
        ({}, {"name": "x"}, "either files or a path"),
    ],
)
def test_a_refused_upload_says_why_and_leaves_nothing(
    post, make_dataset, settings, files, fields, reason
):
    make_dataset("taken", {"a.csv": "1"})
    before = set(Path(settings.DATA_DIR, "datasets").iterdir())
    response = post(files, **fields)
    assert response.status_code == 422
    assert reason in response.json()["detail"]
    assert Dataset.objects.count() == 1
    assert set(Path(settings.DATA_DIR, "datasets").iterdir()) == before
    assert list(settings.FILE_UPLOAD_TEMP_DIR.iterdir()) == []


def test_more_files_replace_others_only_when_asked(post):
    pk = post({"a.csv": b"old"}).json()["id"]
    url, more = f"{DATASETS}/{pk}/files", {"b.csv": b"b", "a.csv": b"new"}
    assert "already has a.csv" in post(more, url).json()["detail"]
    assert stored(pk) == {"a.csv": b"old"}
    assert post(more, url, replace=True).json()["bytes"] == 4
    assert stored(pk) == more


def test_any_file_but_the_last_can_be_removed(post, editor, client_for):
    pk = post({"a.csv": b"a", "x/b.csv": b"b"}).json()["id"]
    client, url = client_for(editor), f"{DATASETS}/{pk}/files"
    statuses = [
        client.delete(url, query_params={"name": name}).status_code
        for name in ("../../secret-key", "x/b.csv", "a.csv")
    ]
    assert statuses == [422, 204, 422]
    assert client.get(url).json() == {"items": [{"name": "a.csv", "bytes": 1}], "count": 1}
    assert post({"x": b"now a file"}, url).status_code == 200


def test_an_upload_may_have_more_files_than_the_server_may_open(server):
    process = psutil.Process(server.process.pid)
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (process.num_fds() + 100, limits[1]))
    try:
        dataset = server.upload("many files", {f"{n}.csv": f"n\n{n}\n" for n in range(500)})
    finally:
        process.rlimit(psutil.RLIMIT_NOFILE, limits)
    assert dataset["file_count"] == 500


def test_an_interrupted_upload_leaves_nothing(server):
    def spooled():
        descriptors = Path(f"/proc/{server.process.pid}/fd").iterdir()
        unnamed = [d for d in descriptors if d.resolve().parent == server.data / "tmp"]
        return unnamed + [path for path in server.data.glob("tmp/*") if path.is_file()]

    wait_for(lambda: not spooled())
    before = set(server.data.glob("datasets/*"))
    headers = {"Authorization": f"Bearer {server.keys('editor')[0]}", "Content-Length": 50_000_000}
    body = wire.part("interrupted.csv") + b"1\r\n" + wire.part("cut.csv") + b"1,2\n" * 2_000_000
    with wire.begin(server.url, "POST", DATASETS, headers | wire.FORM, body):
        wait_for(spooled)
    wait_for(lambda: not spooled())
    assert server.api().get(DATASETS, params={"name": "interrupted"}).json()["count"] == 0
    assert set(server.data.glob("datasets/*")) == before
