"""Fixtures of the web app: users and datasets in this process, and one real server and browser.

Django is set up here and not in pyproject.toml, so that the engine's tests run without it.
With TEST_DATABASE=postgres, the tests of the database run on a real PostgreSQL.
"""

import atexit
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import django
import pytest
import redis
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings as django_settings
from django.test import Client
from playwright.sync_api import expect

from mrweb.launcher import private_redis
from tests.mrweb import postgres
from tests.mrweb.servers import ROLES, Server

_DATA = tempfile.mkdtemp(prefix="mrweb-tests-")
atexit.register(shutil.rmtree, _DATA, ignore_errors=True)
for _name in [n for n in os.environ if n.startswith(("MRWEB_", "REDIS_URL", "DATABASE_URL"))]:
    del os.environ[_name]  # a developer's own data must never be touched
os.environ.update(
    DJANGO_SETTINGS_MODULE="mrweb.settings",
    DJANGO_ALLOW_ASYNC_UNSAFE="true",  # Playwright keeps an event loop in this thread
    MRWEB_DATA=_DATA,
    PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
)
if postgres.CHOSEN:
    os.environ["DATABASE_URL"] = postgres.shared().url("in_process")
django.setup()
# The test database has the real one's name, so a child process finds it too.
_database = django_settings.DATABASES["default"]
_database["TEST"]["NAME"] = str(_database["NAME"])
django_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def pytest_xdist_setupnodes():
    # A test process that inherited it would load the settings before it has its own data folder.
    del os.environ["DJANGO_SETTINGS_MODULE"]


def _depends_on_the_database(item):
    fixtures = {"db", "transactional_db", "server", "spare_server", "database_env", "postgres_url"}
    uses_it = fixtures.intersection(item.fixturenames) or item.get_closest_marker("django_db")
    is_exempt = "browser" in item.fixturenames or item.get_closest_marker("own_database")
    return uses_it and not is_exempt


def pytest_collection_modifyitems(config, items):
    if postgres.CHOSEN:
        left_out = {item for item in items if not _depends_on_the_database(item)}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def django_db_modify_db_settings_parallel_suffix():
    """Keeps the database's name: each test process has its own data folder and PostgreSQL."""


def _user_fixture(name):
    @pytest.fixture(name=name)
    def fixture(django_user_model):
        return django_user_model.objects.create_user(name, **ROLES[name])

    return fixture


viewer, editor, coder, staff_editor, admin = map(_user_fixture, ROLES)


@pytest.fixture
def client_for(db):
    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def make_dataset(db, tmp_path_factory):
    from mrweb.datasets.store import create_from_files

    def make(name, files, **options):
        folder = tmp_path_factory.mktemp("dataset")
        paths = {relative: folder / str(n) for n, relative in enumerate(files)}
        for relative, content in files.items():
            paths[relative].write_bytes(content.encode() if isinstance(content, str) else content)
        return create_from_files(name, paths, options=options)

    return make


@pytest.fixture
def connect(db):
    from mrweb.connections.models import Connection

    def make(name, url, **more):
        connection = Connection(name=name, url=url, **more)
        connection.full_clean()
        connection.save()
        return connection

    return make


@pytest.fixture
def shop(connect, tmp_path):
    """A SQLite database with the table orders, which is the writable connection `shop`."""
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE orders (city TEXT, amount INTEGER)")
        database.execute("INSERT INTO orders VALUES ('Oslo', 5), ('Bern', 7), ('Oslo', 30)")
        connect("shop", f"sqlite:///{tmp_path}/shop.db", writable=True)
        yield database


@pytest.fixture(scope="session")
def _redis():
    program = private_redis.find_program()
    assert program, "There is no Redis. scripts/test installs one."
    with private_redis.running(program) as (_, url):
        yield url


@pytest.fixture
def redis_url(_redis, settings, monkeypatch):
    with redis.from_url(_redis) as connection:
        connection.flushall()
    settings.REDIS_URL = _redis
    settings.RQ_QUEUES = {"default": {**settings.RQ_QUEUES["default"], "URL": _redis}}
    monkeypatch.setenv("REDIS_URL", _redis)
    return _redis


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "allowed").mkdir()
    env = {"MRWEB_FOLDERS": str(folder / "allowed"), **postgres.environment()}
    with Server(folder / "data", env) as running:
        yield running


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    # With no chromium on the PATH, Playwright uses its own.
    return {**browser_type_launch_args, "executable_path": shutil.which("chromium"), "args": quiet}


@pytest.fixture
def page_as(browser, server):
    """Opens a page as a role, or signed out for None. A script error on it fails the test."""
    contexts, faults = [], []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(role, **options):
        size = {"width": 1280, "height": 720}
        context = browser.new_context(**{"base_url": server.url, "viewport": size, **options})
        contexts.append(context)
        context.set_default_timeout(60_000)
        if role:
            session = {"name": "mrweb_session", "value": server.keys(role)[1], "url": server.url}
            context.add_cookies([session])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", note_violation)
        return page

    expect.set_options(timeout=60_000)
    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(page_as):
    return page_as("admin")


@pytest.fixture(scope="session")
def check_accessibility():
    def check(page):
        serious = {
            violation["id"]: [node["html"] for node in violation["nodes"]]
            for violation in Axe().run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        }
        assert serious == {}

    return check


@pytest.fixture
def postgres_url():
    """An empty database on a real PostgreSQL."""
    return postgres.shared().new_database()


@pytest.fixture
def database_env():
    return postgres.environment()
