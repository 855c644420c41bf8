import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.mrweb import postgres
from tests.mrweb.launcher.commands import mrweb, refusal
from tests.mrweb.operation import things
from tests.mrweb.servers import Api, Server

pytestmark = pytest.mark.operation

SECRETS = "from mrweb.vault.models import Secret; secrets = Secret.objects"


def test_a_backup_of_a_running_server_restores_whole(server, tmp_path):
    made, backup = things.make(server), tmp_path / "backup.tar"
    urls = [
        f"/api/v1/workflows/{made['workflow']}",
        f"/api/v1/schedules/{made['schedule']}",
        f"/api/v1/runs/{made['run']}",
        f"/api/v1/runs/{made['run']}/outputs/totals/download",
        f"/api/v1/datasets/{made['dataset']}/preview",
    ]
    before = [server.api().get(url).text for url in urls]
    scratch = f"runs/{made['run']}/out/.mrweb/work"  # as a running Streaming step has it
    (server.data / scratch).mkdir(parents=True)
    (server.data / scratch / "mapper.py").symlink_to(__file__)
    server.shell(f"{SECRETS}; secrets.create(name='backed_up', value='pepper')")
    assert mrweb("backup", backup, env=server.env).stderr == ""
    assert backup.stat().st_mode & 0o077 == 0
    assert "exists" in refusal("backup", backup, env=server.env)
    assert "Stop it first" in refusal("restore", backup, env=server.env)

    restored = Server(tmp_path / "elsewhere", postgres.environment())
    assert mrweb("restore", backup, env=restored.env).stderr == ""
    assert "not empty" in refusal("restore", backup, env=restored.env)
    assert not (restored.data / scratch).exists()
    assert restored.shell(f"{SECRETS}; print(secrets.get(name='backed_up').value)") == "pepper\n"
    with restored:
        api = Api(restored.url, server.keys("editor")[0])
        assert [api.get(url).text for url in urls] == before
        assert api.run(made["workflow"])["outputs"][0]["rows"] == 2
        signed_in = {"mrweb_session": server.keys("viewer")[1]}
        assert "Account of viewer" in api.get("/accounts/", cookies=signed_in).text


@pytest.mark.own_database
def test_a_broken_backup_restores_nothing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "database.sqlite3")) as database:
        database.execute("CREATE TABLE t (n)")
    with tarfile.open(tmp_path / "escaping.tar", "w") as archive:
        archive.add(tmp_path / "database.sqlite3", "database.sqlite3")
        archive.add(tmp_path / "database.sqlite3", "../../../escaped")
    assert "not a whole" in refusal(
        "restore", tmp_path / "escaping.tar", "--data", tmp_path / "data"
    )
    assert not (tmp_path / "escaped").exists()
    assert "nothing to back up" in refusal(
        "backup", tmp_path / "b.tar", "--data", tmp_path / "data"
    )


def test_starting_migrates_after_a_backup_and_refuses_a_later_releases_database(tmp_path):
    server = Server(tmp_path / "data", postgres.environment(), ["--no-worker"])
    server.shell(
        "from django.core.management import call_command\n"
        "call_command('migrate', 'datasets')\n"
        "from mrweb.accounts.models import User\n"
        "User.objects.create_user('already here')"
    )
    with server:
        assert server.api().get("/api/v1/runs").json() == {"items": [], "count": 0}
    (copy,) = (server.data / "backups").iterdir()
    assert str(copy) in server.log()
    if copy.suffix == ".sqlite3":
        with closing(sqlite3.connect(copy)) as old:
            assert old.execute("SELECT username FROM accounts_user").fetchall() == [
                ("already here",)
            ]
            assert ("runs_run",) not in old.execute("SELECT name FROM sqlite_master")

    server.shell(
        "from django.db.migrations.recorder import MigrationRecorder\n"
        "MigrationRecorder.Migration.objects.create(app='runs', name='9999_later')"
    )
    assert "A later release" in refusal("serve", "--port", 0, "--no-worker", env=server.env)
