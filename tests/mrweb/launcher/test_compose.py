"""docker-compose.yml, without Docker: its own commands and environment, as plain processes."""

import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import pytest
from ruamel.yaml import YAML

from engine.storage.errors import InputError
from engine.storage.s3 import Store
from tests import stores
from tests.mrweb import postgres
from tests.mrweb.servers import ROOT, Api, Server, clean_environment, free_port, wait_for

pytestmark = [pytest.mark.operation, pytest.mark.own_database]

SECRETS = {"POSTGRES_PASSWORD": "first-secret", "REDIS_PASSWORD": "second-secret"}


def config(*options, **variables):
    command = ["docker-compose", "--env-file", "/dev/null", "-f", ROOT / "docker-compose.yml"]
    return subprocess.run(
        [*command, *options, "config"],
        env=clean_environment(**variables),
        capture_output=True,
        text=True,
    )


def services(*options, **variables):
    done = config(*options, **SECRETS | variables)
    assert done.returncode == 0, done.stderr
    return YAML(typ="safe").load(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    done = config(**SECRETS | {missing: ""})
    assert done.returncode != 0
    assert f"Put {missing} in .env" in done.stderr


def test_only_the_web_port_is_published_and_the_cluster_is_optional():
    plain, everything = services(), services("--profile", "cluster")
    assert everything.keys() - plain.keys() == {"scheduler", "dask-worker"}
    assert [name for name, service in everything.items() if "ports" in service] == ["web"]
    assert "127.0.0.1" in str(plain["web"]["ports"])
    assert all("healthcheck" in service for service in plain.values())
    assert not any(secret in str(everything["dask-worker"]) for secret in SECRETS.values())


def test_the_image_drops_root_and_has_what_the_build_reads():
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert all((ROOT / name).exists() for name in kept)


class Stack(ExitStack):
    """Runs services on loopback. Only host names, ports and the volume's path are replaced."""

    def __init__(self, folder, described):
        super().__init__()
        self.folder, self.described = folder, described
        self.ports = {str(port): free_port() for port in (8000, 6379, 8786, 8333)}
        self.ports["5432"] = postgres.shared().port
        self.database = postgres.shared().new_database().rpartition("/")[2]

    def local(self, text):
        text = re.sub(r"^/data$", str(self.folder / "data"), str(text))
        text = text.replace(":5432/mrweb", f":5432/{self.database}")
        text = re.sub(
            r"\b(8000|6379|8786|8333|5432)\b", lambda port: str(self.ports[port[0]]), text
        )
        return re.sub(r"(?<=[@/'])(postgres|redis|scheduler)\b|^0\.0\.0\.0$", "127.0.0.1", text)

    def command(self, words):
        words = [self.local(word) for word in words]
        hosts = [n + 1 for n, word in enumerate(words) if word == "--host"]
        return ["127.0.0.1" if n in hosts else word for n, word in enumerate(words)]

    def environment(self, name):
        given = self.described[name].get("environment", {})
        return clean_environment(**{k: self.local(v) for k, v in given.items() if v is not None})

    def healthy(self, name):
        _, *check = self.described[name]["healthcheck"]["test"]
        done = subprocess.run(self.command(check), env=self.environment(name), capture_output=True)
        return done.returncode == 0

    def start(self, name):
        """As compose does, once what the service depends on is healthy."""
        for other in self.described[name].get("depends_on", ()):
            wait_for(lambda other=other: self.healthy(other), what=other)
        entrypoint = [
            word.replace("$$", "$") for word in self.described[name].get("entrypoint", ())
        ]
        command = self.command([*entrypoint, *self.described[name]["command"]])
        if name == "redis":
            command += ["--bind", "127.0.0.1"]
        if name == "s3":
            ports = {flag: free_port() for flag in stores.PORTS if flag != "-s3.port"}
            command += [*stores.SOCKETS, *(f"{flag}={port}" for flag, port in ports.items())]
            self.callback(stores.remove_sockets, ports.values())
        assert shutil.which(command[0])
        process = subprocess.Popen(command, env=self.environment(name), cwd=self.folder)
        self.callback(process.wait, 60)
        self.callback(process.kill if name == "s3" else process.terminate)
        return process

    def api(self):
        keeper = Server(self.folder / "data")
        keeper.env = self.environment("web")
        self.shell = keeper.shell
        return Api(f"http://127.0.0.1:{self.ports['8000']}", keeper.keys("editor")[0])


def test_the_services_run_a_workflow_on_several_workers(tmp_path):
    described = services(POSTGRES_PASSWORD=postgres.shared().password)
    with Stack(tmp_path, described) as stack:
        for name in ("redis", "web"):
            stack.start(name)
        assert not stack.healthy("worker")
        stack.start("worker")
        stack.start("worker")
        api = stack.api()
        count = "from mrweb.runs.execution.queue import *; print(Worker.count(queue=get_queue()))"
        wait_for(lambda: stack.shell(count) == "2\n")
        assert stack.healthy("worker")
        queued = [api.post("/api/v1/runs", json={"workflow": 1}).json() for _ in range(3)]
        runs = [api.ended(run) for run in queued]
        assert [run["status"] for run in runs] == ["succeeded"] * 3
        assert runs[1]["started_at"] < runs[0]["ended_at"]
        assert len({str([job["counters"] for job in run["jobs"]]) for run in runs}) == 1
    assert not (tmp_path / "data/mrweb.sqlite3").exists()


def test_the_cluster_profile_runs_tasks_on_dask(tmp_path):
    variables = {
        "POSTGRES_PASSWORD": postgres.shared().password,
        "MRWEB_CLUSTER": "tcp://scheduler:8786",
    }
    with Stack(tmp_path, services("--profile", "cluster", **variables)) as stack:
        for name in ("redis", "scheduler", "web", "dask-worker", "worker"):
            stack.start(name)
        stack.api().run(1)
        workers = (
            "from mrweb.runs.models import Task; print(*{t.worker for t in Task.objects.all()})"
        )
        assert "tcp://127.0.0.1" in stack.shell(workers)


@pytest.mark.usefixtures("weed")
def test_the_s3_profile_serves_only_those_who_have_its_secret(tmp_path, capfd):
    assert "s3" not in services()
    (tmp_path / "data").mkdir()
    with Stack(tmp_path, services("--profile", "s3")) as stack:
        assert stack.start("s3").wait(60) != 0
    assert "Put S3_SECRET in .env" in capfd.readouterr().err
    with Stack(tmp_path, services("--profile", "s3", S3_SECRET="third-secret")) as stack:
        assert "127.0.0.1" in str(stack.described["s3"]["ports"])
        stack.start("s3")
        endpoint = f"http://127.0.0.1:{stack.ports['8333']}"

        def make_bucket():
            store = Store.at(endpoint, None, ("mrweb", "third-secret", None))
            with suppress(InputError), store.client("lake") as client:
                return client.create_bucket(Bucket="lake")

        wait_for(make_bucket)
        for keys in (None, ("mrweb", "another", None)):
            with pytest.raises(InputError, match="keys"):
                list(Store.at(endpoint, None, keys).objects("lake", ""))
