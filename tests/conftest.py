import functools
import os
import shutil
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
#: The quick tier leaves out the tests that start a browser or a server, and these.
SLOW = (
    "benchmarks/", "engine/executors/", "engine/random_workflows/", "test_bombs", "test_commits",
    "test_check_limits", "test_damaged_files", "test_large_data", "test_lost_tasks", "mrweb/cli/",
    "mrweb/launcher/", "test_crowds", "test_faults", "test_round_trips", "test_any_history",
    "engine/connections/",
)  # fmt: skip


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_much = {"browser", "server", "spare_server"}.intersection(item.fixturenames)
        if starts_much or any(part in item.location[0] for part in SLOW):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def start_s3_server(request):
    """A new server idles for 15 seconds. Those can pass while earlier tests run."""

    @functools.cache
    def start():
        from tests.stores import SeaweedFS

        request.addfinalizer((server := SeaweedFS()).stop)
        return server

    if shutil.which("weed") and any("s3_server" in i.fixturenames for i in request.session.items):
        start()
    return start


@pytest.fixture(scope="session")
def weed():
    if not shutil.which("weed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SeaweedFS is not installed")


@pytest.fixture(scope="session")
def s3_server(weed, start_s3_server):
    return start_s3_server().ready()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty prefix, behind a proxy of its own that the AWS_* variables lead to."""
    with s3_server.new_prefix() as prefix:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in prefix.environment.items():
            monkeypatch.setenv(name, value)
        yield prefix


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are kept beside the checkout and not in it."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED_DATA} is missing")
    return SHARED_DATA
