"""Where a server stores things: the data folder, and a database in it or elsewhere."""

import contextlib
import importlib.util
import os
import secrets
import tempfile
from pathlib import Path
from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from engine import durable

ADDRESS = "address"  # where the server last listened, for `mrweb link`
DATABASE = "mrweb.sqlite3"
SECRET_KEY = "secret-key"
TEMPORARY = "tmp"


def prepare(data: Path) -> Path:
    try:
        durable.make_folder(data, mode=0o700)
        (data / TEMPORARY).mkdir(exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Can't write to {data}: {error.strerror}. Choose another folder with --data or "
            "MRWEB_DATA."
        ) from None
    return data


def secret_key(data: Path) -> str:
    path = data / SECRET_KEY
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=data) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            durable.sync(Path(draft.name))
            # Of several processes starting at once, the first link wins and all read that key.
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
        durable.sync(data)
    return path.read_text().strip()


def sqlite(data: Path) -> dict[str, Any]:
    options = {
        # Some builds sync the log only at checkpoints, so a power cut could undo a commit.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON",
        # A transaction that starts as a reader can't wait for the write lock; it fails at once.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": data / DATABASE, "OPTIONS": options}


def postgres(url: str) -> dict[str, Any]:
    if not importlib.util.find_spec("psycopg"):
        raise ImproperlyConfigured(
            "DATABASE_URL needs a PostgreSQL driver. Install it with: pip install 'psycopg[binary]'"
        )
    try:
        return dict(dj_database_url.parse(url))
    except ValueError:
        raise ImproperlyConfigured(
            "DATABASE_URL is not valid. In its password, write marks such as / and # as %2F "
            "and %23."
        ) from None
