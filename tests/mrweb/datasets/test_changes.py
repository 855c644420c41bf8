"""Correcting a dataset's options, renaming it and deleting it."""

import pytest

from mrweb.datasets.forms import OptionsForm
from mrweb.datasets.models import OPTIONS, Dataset
from mrweb.datasets.store import create_in_place
from mrweb.runs.submission import submit
from mrweb.workflows.models import Workflow
from mrweb.workflows.saving import save_document

pytestmark = pytest.mark.operation


@pytest.fixture
def orders(make_dataset):
    return make_dataset("orders", {"orders.csv": "id;price\n1;2,50\n2;10,25\n"})


@pytest.fixture
def workflow(orders, editor):
    jobs = {"all": {"from": "orders", "steps": [{"output": "copy"}]}}
    inputs = {"orders": {"dataset": "orders"}}
    return save_document(editor, {"format": 1, "name": "Takings", "inputs": inputs, "jobs": jobs})


@pytest.fixture
def client(editor, client_for):
    return client_for(editor)


def patch(client, dataset, **body):
    return client.patch(f"/api/v1/datasets/{dataset.pk}", body, content_type="application/json")


def test_the_preview_shows_what_was_detected_and_follows_corrections(orders, client):
    url = f"/api/v1/datasets/{orders.pk}/preview"
    preview = client.get(url).json()
    assert preview["detected"].items() >= {"separator": ";", "decimal": ","}.items()
    assert [float(price) for _, price in preview["rows"]] == [2.5, 10.25]
    patch(client, orders, options={"types": {"price": "varchar"}})
    assert client.get(url).json()["rows"] == [["1", "2,50"], ["2", "10,25"]]


def test_options_are_tried_without_being_saved(orders, client):
    page = client.post(orders.get_absolute_url(), {"format": "lines"})
    assert page.context["preview"].rows[0] == ["id;price"]
    assert "Not saved" in page.text
    assert Dataset.objects.get().options == {}


def test_a_bad_option_is_explained_and_not_saved(orders, client):
    page = client.post(orders.get_absolute_url(), {"separator": "||", "save": ""})
    assert "separator: give one ASCII mark" in page.text
    assert Dataset.objects.get().options == {}


def test_the_form_holds_every_option_and_gives_it_back(orders, client):
    options = {
        "format": "csv", "separator": "tab", "quote": "none", "escape": "\\", "header": False,
        "skip": 0, "encoding": "cp1252", "decimal": ",", "date_format": "%d/%m/%Y",
        "nulls": ["n/a", "", "a,b"], "sheet": ["2", "Feb"], "sheet_column": "s",
        "last_line": 9, "extra_rows": "keep", "short_rows": "fill", "row_names": False,
        "merged_cells": "once", "file_column": "file", "types": "varchar",
        "line_column": "number", "record_start": "^a ",
        "columns": {"z": "decimal(10,2)", "a: b": "varchar"},
    }  # fmt: skip
    assert options.keys() == set(OPTIONS)
    shown = {field.name: field.value() for field in OptionsForm(Dataset(options=options))}
    client.post(orders.get_absolute_url(), shown | {"save": ""})
    saved = Dataset.objects.get().options
    assert saved == options
    assert list(saved["columns"]) == ["z", "a: b"]


def test_workflows_follow_a_rename_but_a_run_prevents_it(
    orders, workflow, client, editor, admin, client_for
):
    def read():
        return Workflow.objects.get().document()["inputs"]["orders"]["dataset"]

    assert patch(client, orders, name="sales").json()["name"] == read() == "sales"
    client.post(f"/datasets/{orders.pk}/edit/", {"name": "till"})
    assert Dataset.objects.get().name == read() == "till"
    form = {"name": "shop", "options_json": "{}"}
    client_for(admin).post(f"/admin/datasets/dataset/{orders.pk}/change/", form)
    assert Dataset.objects.get().name == read() == "shop"
    submit(editor, workflow)
    assert "is reading shop" in patch(client, orders, name="sales").json()["detail"]


def test_a_refused_edit_keeps_what_was_typed(orders, client):
    page = client.post(f"/datasets/{orders.pk}/edit/", {"name": "a/b", "description": "Long text"})
    assert all(text in page.text for text in ("data-refused", 'value="a/b"', "Long text"))
    assert Dataset.objects.get().name == "orders"


def test_only_a_server_datasets_path_can_change_and_only_to_allowed_files(
    orders, client, settings, tmp_path
):
    settings.DATASET_FOLDERS = [tmp_path / "open"]
    for name in ("open/a.csv", "open/b.csv", "closed/c.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("n\n1\n")
    logs = create_in_place(Dataset(name="logs", path=f"{tmp_path}/open/a.csv"))
    assert patch(client, logs, path=f"{tmp_path}/open/*.csv").json()["file_count"] == 2
    assert patch(client, orders, path=logs.path).status_code == 422
    for path in ("open/b.csv", "closed/c.csv", "open/none.csv"):
        client.post(f"/datasets/{logs.pk}/edit/", {"name": "logs", "path": f"{tmp_path}/{path}"})
    for path in ("closed/c.csv", "open/none.csv"):
        assert patch(client, logs, path=f"{tmp_path}/{path}").status_code == 422
    assert Dataset.objects.get(name="logs").path == f"{tmp_path}/open/b.csv"


def test_removing_a_file_says_which_workflows_name_it(make_dataset, editor, client):
    days = make_dataset("days", {"1.csv": "n\n1\n", "2.csv": "n\n2\n"})
    inputs = {"one": {"dataset": "days", "files": "${day}.csv"}}
    save_document(editor, {"name": "Daily", "params": {"day": 2}, "inputs": inputs, "jobs": {}})
    page = client.get(days.get_absolute_url()).text
    assert 'Delete 1.csv from the server?"' in page
    assert "Delete 2.csv from the server? It is named by the workflow Daily." in page


def test_a_dataset_in_use_is_not_deleted_by_accident(orders, workflow, client, admin, client_for):
    refused = client.delete(f"/api/v1/datasets/{orders.pk}")
    assert (refused.status_code, "read by Takings" in refused.json()["detail"]) == (409, True)
    client.post(f"/datasets/{orders.pk}/delete/", {"name": "order"})
    page = client_for(admin).post(f"/admin/datasets/dataset/{orders.pk}/delete/", {"post": "yes"})
    assert "Takings" in page.text
    action = {"action": "delete_selected", "_selected_action": orders.pk, "post": "yes"}
    client_for(admin).post("/admin/datasets/dataset/", action)
    assert Dataset.objects.get().files()


def test_deleting_on_purpose_takes_the_files_too(
    orders, workflow, client, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        client.post(f"/datasets/{orders.pk}/delete/", {"name": "orders"})
    assert not Dataset.objects.exists()
    assert not orders.folder.exists()


def test_nothing_deletes_a_dataset_under_a_run(orders, workflow, editor, client):
    run = submit(editor, workflow)
    workflow.delete()
    refused = client.delete(f"/api/v1/datasets/{orders.pk}?force=true")
    assert refused.status_code == 409
    assert f"Run {run.pk} is reading orders" in refused.json()["detail"]


def test_lists_are_paged(make_dataset, client):
    for name in "cAb":
        make_dataset(name, {"a.csv": "1"})
    page = client.get("/api/v1/datasets?limit=2&offset=1").json()
    assert ([item["name"] for item in page["items"]], page["count"]) == (["b", "c"], 3)
    assert client.get("/api/v1/datasets?limit=1001").status_code == 422
