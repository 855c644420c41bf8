import contextlib
import sqlite3

import psycopg
import pytest

from tests.mrweb import postgres


@pytest.fixture
def shop(monkeypatch):
    """A connection to an empty PostgreSQL database, which workflows know as `shop`."""
    url = postgres.shared().new_database()
    monkeypatch.setenv("MRWEB_CONNECTION_SHOP", url)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.url = url
        yield connection


@pytest.fixture
def lite(tmp_path, monkeypatch):
    monkeypatch.setenv("MRWEB_CONNECTION_SHOP", f"sqlite:///{tmp_path}/my shop.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "my shop.db", isolation_level=None)) as own:
        yield own
