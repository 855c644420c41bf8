"""A real PostgreSQL on loopback, which lasts as long as the test process."""

import atexit
import functools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from tests.mrweb.servers import free_port, wait_for

CHOSEN = os.environ.get("TEST_DATABASE") == "postgres"


class Postgres:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mrweb-postgres-"))
        self.port = free_port()
        self.password = secrets.token_hex(16)
        (self.folder / "password").write_text(self.password)
        options = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            (self.folder / "password").chmod(0o644)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        initdb = "-D data -U mrweb -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        subprocess.run([_program("initdb"), *initdb.split()], check=True, **options)
        postgres = f"-D data -h 127.0.0.1 -p {self.port} -k {self.folder} -F"
        self._process = subprocess.Popen(
            [_program("postgres"), *postgres.split()], stderr=subprocess.DEVNULL, **options
        )
        atexit.register(self._stop)
        wait_for(self._answers)

    def url(self, database):
        return f"postgres://mrweb:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def crash(self):
        """Kills every session and loses what was not committed. The server then starts again."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            os.kill(connection.info.backend_pid, signal.SIGKILL)
        time.sleep(0.1)
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL ended as it started"
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def _stop(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self.folder)


def _program(name):
    path = shutil.which(name)
    assert path, f"There is no {name}. scripts/test installs PostgreSQL."
    return path


shared = functools.cache(Postgres)


def environment():
    """What gives a new server an empty database of the kind that these tests run on."""
    return {"DATABASE_URL": shared().new_database()} if CHOSEN else {}
