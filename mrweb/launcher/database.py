"""Whole-database work: copying out, copying in and migrating, for SQLite and PostgreSQL."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from engine import durable
from mrweb.launcher.errors import LaunchError


def connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise LaunchError(
            f"Can't open the database: {str(error).strip()}\n"
            "Check DATABASE_URL, and that its server is running."
        ) from None


def is_empty() -> bool:
    return not connection.introspection.table_names()


def is_current() -> bool:
    """Refuses a database that a later release has migrated, which this one would misread."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    unknown = [
        f"{app}.{name}"
        for app, name in loader.applied_migrations
        if app in loader.migrated_apps and (app, name) not in loader.disk_migrations
    ]
    if unknown:
        raise LaunchError(
            f"A later release of mrweb wrote this database (it has {', '.join(unknown)}). "
            "Upgrade mrweb, or restore a backup made before that release."
        )
    return not executor.migration_plan(loader.graph.leaf_nodes())


def require_current() -> None:
    connect()
    if not is_current():
        raise LaunchError(
            f"The database of {settings.DATA_DIR} isn't set up for this release. Start "
            "`mrweb serve` on it first, or name another folder with --data."
        )


def migrate(*, backup: bool) -> None:
    connect()
    if is_current():
        return
    if backup and not is_empty():
        folder = Path(settings.DATA_DIR, "backups")
        durable.make_folder(folder)
        target = folder / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}{suffix()}"
        dump(target)
        durable.sync(target, folder)
        print(f"Upgrading the database. A copy of it as it was is in {target}.", flush=True)
    call_command("migrate", interactive=False, verbosity=0)


def suffix() -> str:
    return ".sqlite3" if connection.vendor == "sqlite" else ".pgdump"


def dump(target: Path) -> None:
    """A consistent copy, even while the server writes."""
    if connection.vendor == "sqlite":
        with closing(sqlite3.connect(target)) as copy:
            connection.connection.backup(copy)
    else:
        _postgres_tool("pg_dump", "--format=custom", f"--file={target}")


def load(source: Path) -> None:
    if connection.vendor == "sqlite":
        with closing(sqlite3.connect(source)) as copy:
            copy.backup(connection.connection)
    else:
        _postgres_tool("pg_restore", "--no-owner", "--no-acl", "--single-transaction", str(source))


def _postgres_tool(program: str, *arguments: str) -> None:
    from psycopg.conninfo import make_conninfo

    if not shutil.which(program):
        raise LaunchError(f"This needs {program}. Install PostgreSQL's client programs.")
    given = connection.get_connection_params()
    password = given.pop("password", "")  # kept off the command line, which anyone can read
    address = make_conninfo(**{k: str(v) for k, v in given.items() if isinstance(v, str | int)})
    done = subprocess.run(
        [program, "--no-password", f"--dbname={address}", *arguments],
        env={**os.environ, "PGPASSWORD": password} if password else None,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise LaunchError(f"{program} failed: {done.stderr.strip()}")
