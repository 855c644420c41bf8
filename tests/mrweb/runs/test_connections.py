"""Connections on a server: who makes them, what they let editors reach, and datasets in them."""

import json

import pytest
from django.core.exceptions import ValidationError
from django.db import connection as database

from engine import WorkflowError
from engine.workflow.text import parse
from mrweb.connections.models import Connection
from mrweb.datasets.models import Dataset
from mrweb.runs import submission
from mrweb.runs.execution import horse, states
from mrweb.runs.models import Schedule
from mrweb.workflows import children, inspecting, partial_runs
from tests.mrweb.runs.helpers import finish, queued, rows, save
from tests.mrweb.servers import free_port

JSON = {"content_type": "application/json"}
PASSWORD = "hunter2-secret"
CITIES = [("Bern", "7"), ("Oslo", "35")]
TOTALS = """
name: Totals
params: {least: 0}
inputs: {orders: INPUT}
jobs:
  totals:
    from: orders
    steps:
      - aggregate: {by: [city], values: {total: sum(amount)}}
      - output: {name: cities, to: TO}
"""


def totals(input_="{connection: shop, table: orders}", to="null"):
    return TOTALS.replace("INPUT", input_).replace("TO", to)


@pytest.fixture
def exports(connect, tmp_path):
    (tmp_path / "exports/2026").mkdir(parents=True)
    (tmp_path / "exports/2026/7").write_text("city,amount\nOslo,35\nBern,7\n")
    (tmp_path / "exports/2026/_SUCCESS").touch()
    (tmp_path / "private.csv").write_text("city,amount\nNowhere,1\n")
    return connect("exports", f"file://{tmp_path}/exports")


def test_only_an_admin_makes_or_tests_one_and_its_url_is_shown_nowhere(
    admin, staff_editor, client_for
):
    url = f"postgresql://app:{PASSWORD}@127.0.0.1:{free_port()}/shop"
    own, other = client_for(admin), client_for(staff_editor)
    body = {"name": "shop", "url": url}
    assert other.post("/api/v1/connections", body, **JSON).status_code == 403
    made = own.post("/api/v1/connections", body, **JSON).json()
    assert (made["kind"], made["writable"]) == ("postgres", False)
    address = f"/api/v1/connections/{made['id']}"
    assert other.patch(address, {"writable": True}, **JSON).status_code == 403
    assert own.patch(address, {"writable": True}, **JSON).json()["writable"]
    assert Connection.objects.get().url == url

    tested = own.post(f"{address}/test")
    assert not tested.json()["works"]
    assert "refused" in tested.json()["error"]
    workflow = save(admin, totals()).pk
    pages = [
        *("/api/v1/connections", f"{address}/contents", "/api/v1/designer/connections"),
        *("/datasets/", f"/datasets/connections/{made['id']}/", "/admin/connections/connection/"),
        f"/admin/connections/connection/{made['id']}/change/",
        *(f"/api/v1/workflows/{workflow}/{end}" for end in ("check", "export")),
    ]
    for response in (tested, *map(own.get, pages)):
        assert response.status_code == 200
        assert PASSWORD not in response.text
    with database.cursor() as cursor:
        cursor.execute("SELECT * FROM connections_connection")
        assert PASSWORD not in str(cursor.fetchall())


@pytest.mark.parametrize(
    ("url", "more", "says"),
    [
        ("sqlite:///{data}/mrweb.sqlite3", {}, "own data folder"),
        ("file://{data}/runs", {}, "own data folder"),
        ("file:///", {}, "own data folder"),
        (f"mysql://app:{PASSWORD}@db/shop", {}, "no driver for MySQL"),
        (f"s3://ID:{PASSWORD}@lake?bucket=x", {}, "it takes endpoint"),
        (f"s3://ID:{PASSWORD}@lake?endpoint=http://[", {}, "Check its host"),
        pytest.param(f"sqlite:////{'a' * 5000}", {}, "and its path", id="long"),
        ("postgresql://db/shop", {"write_prefix": "out/"}, "only for S3"),
        (f"s3://ID:{PASSWORD}@lake/a", {"write_prefix": "s3://sea/"}, "only under s3://lake/a/"),
    ],
)
def test_a_url_that_wont_do_is_refused_without_being_quoted(connect, settings, url, more, says):
    with pytest.raises(ValidationError, match=says) as refusal:
        connect("shop", url.format(data=settings.DATA_DIR), **more)
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("input_", "to", "says"),
    [
        ("{path: TMP/private.csv}", "null", "not a path"),
        ("{connection: '', path: TMP/private.csv}", "null", "not a path"),
        ("{connection: exports, path: ../private.csv}", "null", "leads outside"),
        ("{connection: exports, path: TMP/private.csv}", "null", "leads outside"),
        ("{connection: shop, path: TMP/private.csv}", "null", "is a database"),
        ("{connection: ambient, table: orders}", "null", "An admin can add it"),
        ("s3://sea/a.csv", "null", "no connection leads to s3://sea/a.csv"),
        ("{connection: lake, path: 's3://lake/other/a.csv'}", "null", "only under s3://lake/in/"),
        ("{connection: shop, table: orders}", "{path: TMP/out}", "through a connection"),
        ("{connection: shop, table: orders}", "{connection: exports, path: out}", "only be read"),
        ("{connection: shop, table: orders}", "{path: 's3://sea/out'}", "no connection leads"),
        ("{connection: shop, table: orders}", "{path: 's3://lake/in/raw'}", "lake/in/results/"),
    ],
)
def test_an_editor_reaches_only_what_an_admin_entered(
    editor, shop, exports, connect, tmp_path, monkeypatch, input_, to, says
):
    nowhere = f"http://127.0.0.1:{free_port()}"
    for name, value in {
        "MRWEB_CONNECTION_AMBIENT": f"sqlite:///{tmp_path}/shop.db",
        "AWS_ACCESS_KEY_ID": "ambient",
        "AWS_SECRET_ACCESS_KEY": "ambient",
        "AWS_ENDPOINT_URL": nowhere,
    }.items():
        monkeypatch.setenv(name, value)
    connect(
        "lake", f"s3://ID:KEY@lake/in?endpoint={nowhere}", writable=True, write_prefix="results"
    )
    workflow = save(editor, totals(input_, to).replace("TMP", str(tmp_path)))
    assert says in inspecting.describe(workflow.document())["problems"][0]["message"]
    run = queued(workflow)  # as a schedule would, unchecked
    states.claim(run.pk, "tests")
    with pytest.raises(WorkflowError, match=says):
        horse.run_engine(run, None)
    assert not (tmp_path / "out").exists()


def test_a_query_is_previewed_and_run_with_its_parameter(editor, shop):
    query = "{connection: shop, query: 'select * from orders where amount >= $least'}"
    workflow = save(editor, totals(query))
    assert inspecting.preview(workflow.document(), "orders", None)["out"]["count"] == 3
    run = finish(submission.submit(editor, workflow, {"least": 6}))
    assert rows(run, "cities") == [("Bern", "7"), ("Oslo", "30")]


def test_checks_that_wait_for_a_connection_hold_up_no_others(shop, workflow, monkeypatch):
    def busy(*_):
        raise children.NoAnswer("All are waiting.")

    monkeypatch.setattr(children.for_remote_checks, "ask", busy)
    assert "All are waiting" in inspecting.describe(parse(totals()))["problems"][0]["message"]
    assert inspecting.describe(workflow.document())["problems"] == []


def test_a_table_is_browsed_and_becomes_a_dataset(editor, viewer, admin, shop, client_for):
    client, connection = client_for(editor), Connection.objects.get()
    assert client_for(viewer).get(connection.get_absolute_url()).status_code == 403
    page = client.get(connection.get_absolute_url(), {"chosen": "orders"})
    assert [name for name, _ in page.context["entries"]] == ["orders"]
    assert page.context["preview"].rows[0] == ["Oslo", "5"]

    refused = client.post("/api/v1/datasets", {"connection": "shop", "table": "order"})
    assert "Did you mean orders?" in refused.json()["detail"]
    made = client.post("/api/v1/datasets", {"connection": "SHOP", "table": "orders"}).json()
    assert (made["name"], made["connection"], made["table"]) == ("orders", "shop", "orders")
    client.post(made["url"], {"column": "amount", "type": "double", "save": ""})
    assert client_for(viewer).get(made["url"]).context["preview"].rows[0] == ["Oslo", "5.0"]

    workflow = save(editor, totals("{dataset: orders}"))
    shop.execute("DELETE FROM orders WHERE city = 'Bern'")
    assert rows(finish(submission.submit(editor, workflow)), "cities") == [("Oslo", "35.0")]
    exported = parse(client.get(f"/api/v1/workflows/{workflow.pk}/export").text)
    assert exported["inputs"]["orders"].items() >= {"connection": "shop", "table": "orders"}.items()
    with pytest.raises(ValidationError, match="no files to watch"):
        Schedule(workflow=workflow, trigger="files", dataset=Dataset.objects.get()).clean()
    assert client_for(admin).delete(f"/api/v1/connections/{connection.pk}").status_code == 409


def test_a_folder_is_browsed_and_becomes_a_dataset(editor, exports, client_for):
    client = client_for(editor)

    def listed(**query):
        return client.get(f"/api/v1/connections/{exports.pk}/contents", query).json()

    assert listed()["entries"] == [{"name": "2026/", "bytes": None}]
    assert listed(folder="2026/")["entries"] == [{"name": "7", "bytes": 27}]
    assert "leads outside" in listed(folder="../")["error"]
    assert "No such file" in listed(folder="2025/")["error"]
    for path, status in (("../private.csv", 422), ("2026/*", 201)):
        body = {"name": "year", "connection": "exports", "path": path}
        body["options"] = json.dumps({"format": "csv"})
        assert client.post("/api/v1/datasets", body).status_code == status
    workflow = save(editor, totals("{dataset: year}"))
    assert rows(finish(submission.submit(editor, workflow)), "cities") == CITIES


@pytest.mark.parametrize("is_an_argument", [False, True])
def test_running_to_a_step_delivers_nothing(editor, shop, is_an_argument):
    draft = parse(totals(to="{connection: shop, table: cities}"))
    if is_an_argument:
        draft["chains"] = {"write": {"params": {"output": None}, "steps": [{"output": "$output"}]}}
        steps = draft["jobs"]["totals"]["steps"]
        steps[1] = {"use": {"chain": "write", "params": steps[1]}}
    run, output = partial_runs.submit(editor, save(editor, totals()), draft, "totals", 1)
    assert rows(finish(run), output) == CITIES
    assert shop.execute("SELECT name FROM sqlite_master").fetchall() == [("orders",)]
