"""Syncing to disk, so that what has been acknowledged survives a power cut.

A file is durable once it and the folder that names it are both synced. So whatever is published
is synced, then renamed into place, and then its new folder is synced.
"""

import contextlib
import errno
import fcntl
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

#: A file system answers syncs that wait together with one write to its journal.
_SYNCS_AT_ONCE = 16


def sync(*paths: Path) -> None:
    """Flushes each file's bytes, or each folder's names, to the disk."""
    for path in dict.fromkeys(paths):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # macOS stops at the drive's cache
                fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):  # it has no sync
                raise
        finally:
            os.close(descriptor)


def sync_tree(path: Path) -> None:
    """Syncs a file, or a folder with all that is in it."""
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(sync, [*path.rglob("*"), path]))


def sync_name(path: Path) -> None:
    """Syncs the folder that names `path`, unless that may be written to but not read."""
    with contextlib.suppress(PermissionError):
        sync(path.parent)


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Makes a folder and those above it, durably, if they are not there."""
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(mode, parents=True, exist_ok=True)
    for folder in missing:
        sync_name(folder)


def publish(draft: Path, target: Path) -> None:
    """Puts a file or a folder in place, whole and durably."""
    sync_tree(draft)
    draft.replace(target)
    sync_name(target)
