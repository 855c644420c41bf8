import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection

from mrweb import environment, storage
from tests.mrweb.servers import ROOT, clean_environment

pytestmark = pytest.mark.operation


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("MRWEB_URL", "mrweb.example.org", "such as https://"),
        ("MRWEB_URL", "https://example.org/mrweb", "with no path"),
        ("MRWEB_SECRET_KEY", "hunter2", "at least 50"),
        ("MRWEB_FOLDERS", "/no/such/folder", "existing folders"),
        ("MRWEB_RUN_MEMORY", "plenty", "such as 2GB"),
        ("MRWEB_RUN_WORKERS", "0", "from 1"),
        ("DATABASE_URL", "mysql://me:hunter2@db/x", "PostgreSQL"),
        ("REDIS_URL", "localhost:6379", "redis://"),
    ],
)
def test_a_wrong_setting_is_named_with_a_hint_and_without_its_value(name, value, hint):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} .*{hint}") as error:
        environment.read({name: value})
    assert "hunter2" not in str(error.value)


def test_a_database_address_that_cannot_be_parsed_is_not_repeated():
    with pytest.raises(ImproperlyConfigured, match="%2F") as error:
        storage.postgres("postgres://me:hunter/2@db/mrweb")
    assert "hunter" not in str(error.value)


def test_doubtful_settings_are_pointed_out():
    misspelled, unreachable = environment.doubts({"MRWEB_FOLDER": "/srv"}, "0.0.0.0")
    assert "Did you mean MRWEB_FOLDERS?" in misspelled
    assert "MRWEB_URL" in unreachable
    assert list(environment.doubts({"MRWEB_URL": "http://box:8000"}, "0.0.0.0")) == []


def test_the_manual_lists_every_setting():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [
        name for name in environment.Environment.model_fields if f"| `{name}`" not in page
    ] == []


def test_the_secret_key_is_made_once_and_kept_private(tmp_path):
    first, second = (storage.prepare(tmp_path / name) for name in "ab")
    assert storage.secret_key(first) == storage.secret_key(first) != storage.secret_key(second)
    assert (first / storage.SECRET_KEY).stat().st_mode & 0o077 == 0


@pytest.mark.own_database
def test_the_deployment_check_is_clean_behind_tls(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"],
        env=clean_environment(MRWEB_DATA=str(tmp_path), MRWEB_URL="https://mrweb.example.org"),
        capture_output=True,
        text=True,
    )
    assert done.stdout == "System check identified no issues (0 silenced).\n", done.stderr


def test_health_tells_a_missing_worker_from_a_broken_database(db, client, redis_url):
    degraded = client.get("/health")
    assert (degraded.status_code, degraded.json()["status"]) == (200, "degraded")
    assert client.get("/health?queue").status_code == 503

    def fail(*_):
        raise OperationalError

    with connection.execute_wrapper(fail):
        down = client.get("/health")
    assert (down.status_code, down.json()["status"]) == (503, "down")
