"""Many people and several workers on one real server."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.mrweb.runs.helpers import SALES, TOTALS
from tests.mrweb.servers import MRWEB, Api, Server, wait_for

pytestmark = pytest.mark.operation

MAKE_PEOPLE = """
from mrweb.accounts.models import Role, Token, User
for n in range({count}):
    print(Token.issue(User.objects.create_user(f"crowd{{n}}", role=Role.EDITOR), "tests"))
"""
DESCRIBE_RUNS = """
from mrweb.runs.models import Run
for run in Run.objects.filter(name="Crowd"):
    tasks = list(run.tasks.values_list("stage", "number"))
    print(run.worker, len(tasks) == len(set(tasks)) > 0)
"""
CROWD = TOTALS.replace("name: Sales", "name: Crowd").replace("dataset: sales", "dataset: crowd")


def save_and_submit_at_once(server, count):
    """Each person's run has its own parameter, and so its own answer. Returns their workers."""
    server.upload("crowd", {"sales.csv": SALES})
    tokens = server.shell(MAKE_PEOPLE.format(count=count)).split()
    together = threading.Barrier(count)

    def person(number):
        api = Api(server.url, tokens[number])

        def call(method, path, **body):
            response = api.request(method, f"/api/v1{path}", json=body or None)
            assert response.ok, response.text
            return response.json()

        together.wait()
        workflow = call("post", "/workflows", text=CROWD)["id"]
        call("put", f"/workflows/{workflow}", text=CROWD + "description: Saved again")
        together.wait()
        return call("post", "/runs", workflow=workflow, params={"floor": number})["id"]

    with ThreadPoolExecutor(count) as people:
        ids = list(people.map(person, range(count)))
    api = server.api()
    for floor, pk in enumerate(ids):
        wait_for(lambda pk=pk: api.get(f"/api/v1/runs/{pk}").json()["ended_at"])
        run = api.get(f"/api/v1/runs/{pk}").json()
        assert (run["status"], run["error"], run["user"]) == ("succeeded", "", f"crowd{floor}")
        assert run["jobs"][0]["counters"]["user"] == {
            "sold": sum(n for n in (5, 7, 30) if n >= floor)
        }
    described = [line.split() for line in server.shell(DESCRIBE_RUNS).splitlines()]
    assert [once for _, once in described] == ["True"] * count
    return {worker for worker, _ in described}


@pytest.mark.own_database
def test_twenty_people_save_and_submit_at_once_on_sqlite(server):
    logged = len(server.log())
    save_and_submit_at_once(server, 20)
    assert "locked" not in server.log()[logged:]


@pytest.mark.own_database
def test_several_workers_share_the_runs_on_postgresql(tmp_path, postgres_url, redis_url):
    with Server(
        tmp_path / "data", {"DATABASE_URL": postgres_url, "REDIS_URL": redis_url}
    ) as server:
        others = [subprocess.Popen([*MRWEB, "worker"], env=server.env) for _ in range(2)]
        try:
            assert len(save_and_submit_at_once(server, 6)) > 1
        finally:
            for worker in others:
                worker.terminate()
                worker.wait(60)
    assert "Traceback" not in server.log()
