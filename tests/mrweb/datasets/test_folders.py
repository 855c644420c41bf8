"""Datasets on the server have no way out of the folders that the admin allowed."""

from pathlib import Path

import pytest

from engine.errors import WorkflowError
from engine.inputs import InputError
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from mrweb.datasets.resolving import resolve, resolve_draft

pytestmark = pytest.mark.operation


@pytest.fixture
def allowed(tmp_path, settings):
    for name in ("allowed/logs/a.csv", "allowed/logs/b.csv", "allowed-not/c.csv", "private/d.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"word\n{name}\n")
    settings.DATASET_FOLDERS = [tmp_path / "allowed"]
    return tmp_path / "allowed"


@pytest.fixture
def add(editor, client_for):
    return lambda path: client_for(editor).post("/api/v1/datasets", {"name": "logs", "path": path})


def files_read(spec, **params):
    document, locations = resolve({"inputs": {"data": spec}})
    source = open_input(InputSpec(**document["inputs"]["data"]), locations["data"], params, Path())
    return [file.name for file in source.files]


def test_a_glob_takes_the_files_that_match_at_the_time(allowed, add):
    assert add(f"{allowed}/logs/*.csv").json()["file_count"] == 2
    (allowed / "logs/c.csv").write_text("word\nlate\n")
    assert files_read({"dataset": "logs"}) == ["a.csv", "b.csv", "c.csv"]


@pytest.mark.parametrize(
    "path", ["{}/../private", "{}/*/../../private/*", "{}-not/c.csv", "logs", "~", "/*", "{}/.."]
)
def test_a_path_outside_is_refused(allowed, add, path):
    assert "not under an allowed folder" in add(path.format(allowed)).json()["detail"]


@pytest.mark.parametrize("target", ["private", "private/d.csv"])
@pytest.mark.parametrize("path", ["", "/link", "/*", "/**/*"])
def test_a_link_that_leads_outside_is_refused(allowed, add, target, path):
    (allowed / "link").symlink_to(allowed.parent / target)
    assert "leads outside" in add(f"{allowed}{path}").json()["detail"]


def test_a_link_made_later_is_refused_too(allowed, add, viewer, client_for):
    pk = add(f"{allowed}/logs").json()["id"]
    (allowed / "logs/c.csv").symlink_to(allowed.parent / "private/d.csv")
    with pytest.raises(InputError, match="leads outside"):
        files_read({"dataset": "logs"})
    preview = client_for(viewer).get(f"/api/v1/datasets/{pk}/preview").json()
    assert "leads outside" in preview["error"]
    assert preview["rows"] == []


@pytest.mark.parametrize("value", ["../../private/d", "{}/private/d", "*"])
def test_a_parameter_only_picks_among_the_datasets_files(allowed, add, value):
    add(f"{allowed}/logs")
    spec = {"dataset": "logs", "files": "${day}.csv"}
    assert files_read(spec, day="b") == ["b.csv"]
    with pytest.raises(InputError, match="no file matches"):
        files_read(spec, day=value.format(allowed.parent))


def test_a_folder_that_is_no_longer_allowed_is_closed(allowed, add, settings):
    add(f"{allowed}/logs")
    settings.DATASET_FOLDERS = []
    with pytest.raises(WorkflowError, match="MRWEB_FOLDERS"):
        files_read({"dataset": "logs"})


def test_deleting_the_dataset_leaves_the_servers_files(
    allowed, add, editor, client_for, django_capture_on_commit_callbacks
):
    url = f"/api/v1/datasets/{add(f'{allowed}/logs').json()['id']}"
    with django_capture_on_commit_callbacks(execute=True):
        assert client_for(editor).delete(f"{url}/files?name=a.csv").status_code == 422
        assert client_for(editor).delete(url).status_code == 204
    assert len(list(allowed.glob("logs/*"))) == 2


def test_a_path_in_a_workflow_never_reaches_the_engine(make_dataset):
    logs = make_dataset("logs", {"a.csv": "n\n1\n"})
    inputs = {"a": {"path": "/etc/hosts"}, "b": {"dataset": "logs", "path": "/etc/hosts"}}
    document, locations, problems = resolve_draft({"inputs": inputs})
    assert [problem.path for problem in problems] == [("inputs", "a", "path")]
    assert locations == {"b": logs.location()}
    assert "/etc" not in str(document)


def test_an_inputs_own_options_win_over_its_datasets(make_dataset):
    make_dataset("logs", {"a.csv": "n\n1\n"}, separator=";", header=True)
    document, _ = resolve({"inputs": {"a": {"dataset": "logs", "header": False}}})
    assert document["inputs"]["a"] == {"dataset": "logs", "header": False, "separator": ";"}


def test_an_unknown_dataset_gets_the_nearest_name(make_dataset):
    make_dataset("logs", {"a.csv": "n\n1\n"})
    with pytest.raises(WorkflowError, match=r"input a.*Did you mean logs\?"):
        resolve({"inputs": {"a": {"dataset": "log"}}})
