"""What the server acknowledges is on the disk."""

import subprocess
import sys

import pytest
from django.db.utils import ConnectionHandler

from mrweb import storage
from tests.engine.faulting import Disk
from tests.mrweb.servers import ROOT, clean_environment

#: Each needs Django set up on a data folder of its own, and so a process of its own.
WATCHED = """
import os, sys, django
from pathlib import Path
from tests.engine.faulting import Disk
os.environ["DJANGO_SETTINGS_MODULE"] = "mrweb.settings"
django.setup()
from mrweb.launcher import backups
data, file = Path(os.environ["MRWEB_DATA"]), Path(sys.argv[1])
with Disk() as disk:
    backups.restore(Path("tests/mrweb/launcher/stored/0.1.0/backup.tar.xz"))
    assert list(data.glob("runs/*/out/*/part-*"))
    assert not disk.unsynced(data / "runs", data / "datasets")
with Disk(before=lambda draft, _: print(disk.has_bytes_of(draft))) as disk:
    backups.create(file)
    assert not disk.unsynced(file)
"""


def test_a_restore_and_a_backup_are_synced(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, tmp_path / "backup.tar"],
        env=clean_environment(MRWEB_DATA=str(tmp_path / "data")),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", "True\n")


def test_the_data_folder_and_its_secret_key_are_synced(tmp_path):
    with Disk() as disk:
        storage.secret_key(storage.prepare(tmp_path / "new/data"))
    assert not disk.unsynced(tmp_path / "new")


@pytest.mark.django_db
def test_sqlite_syncs_at_each_commit(tmp_path):
    connection = ConnectionHandler({"default": storage.sqlite(tmp_path)})["default"]
    with connection.cursor() as cursor:
        found = [cursor.execute(f"PRAGMA {p}").fetchone()[0] for p in ("synchronous", "fullfsync")]
    connection.close()
    assert found == [2, 1]  # FULL, and on macOS through the drive's cache
