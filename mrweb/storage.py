"""The data folder, which holds everything that a server stores outside PostgreSQL."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

DATABASE = "mrweb.sqlite3"
SECRET_KEY = "secret-key"
TEMPORARY = "tmp"


def prepare(data: Path) -> Path:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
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
            # Of several processes starting at once, the first link wins and all read that key.
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
