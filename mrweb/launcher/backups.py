"""A backup is one tar file: the database, the secret key, uploaded datasets and runs' results."""

import tarfile
import tempfile
from pathlib import Path, PurePath

from django.conf import settings

from engine import SCRATCH, durable
from mrweb import storage
from mrweb.launcher import archives, database, locks
from mrweb.launcher.errors import LaunchError

FOLDERS = ("datasets", "runs")


def create(target: Path) -> None:
    if target.exists():
        raise LaunchError(f"{target} exists. Name a new file.")
    if any(target.resolve().is_relative_to(_data() / folder) for folder in FOLDERS):
        raise LaunchError(f"{target} is among the files to back up. Name a file elsewhere.")
    database.connect()
    if database.is_empty():
        raise LaunchError(f"{_data()} has nothing to back up. Name the data folder with --data.")
    with locks.using(_data()), _scratch(target.parent) as scratch:
        # The database goes first: files are in place before the row that names them is written.
        dump = Path(scratch, f"database{database.suffix()}")
        database.dump(dump)
        draft = Path(scratch, "backup.tar")
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w") as archive:
            archive.add(dump, dump.name)
            for name in (storage.SECRET_KEY, *FOLDERS):
                archives.add(archive, _data() / name, PurePath(name), skip=_is_scratch)
        durable.publish(draft, target)


def _is_scratch(name: PurePath) -> bool:
    return name.match(f"runs/*/out/{SCRATCH}") or name.match("runs/*/traces")


def restore(source: Path) -> None:
    """Fills an empty data folder and database; it never replaces anything."""
    database.connect()
    with locks.alone(_data()), _scratch(_data() / storage.TEMPORARY) as scratch:
        if not database.is_empty() or any((_data() / name).exists() for name in FOLDERS):
            raise LaunchError(
                f"{_data()} or its database is not empty. Restore into a new folder with --data "
                "(and, for PostgreSQL, a new database)."
            )
        dump = _unpack(source, Path(scratch))
        database.load(dump)
        for name in (storage.SECRET_KEY, *FOLDERS):
            if Path(scratch, name).exists():
                durable.publish(Path(scratch, name), _data() / name)


def _unpack(source: Path, folder: Path) -> Path:
    try:
        archives.extract(source, folder)
    except (tarfile.TarError, EOFError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise LaunchError(f"{source} is not a whole mrweb backup: {reason}.") from None
    dump = next(folder.glob("database.*"), None)
    if dump is None:
        raise LaunchError(f"{source} is not an mrweb backup: it has no database.")
    if dump.suffix != database.suffix():
        raise LaunchError(
            f"{source} is a backup of SQLite. Unset DATABASE_URL to restore it."
            if dump.suffix == ".sqlite3"
            else f"{source} is a backup of PostgreSQL. Set DATABASE_URL to restore it."
        )
    return dump


def _data() -> Path:
    return Path(settings.DATA_DIR)


def _scratch(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".mrweb-backup-", dir=parent)
