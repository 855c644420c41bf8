"""Sets off faults at the engine's named points, and looks for what a run left behind."""

import contextlib
import errno
import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import psutil

from engine.storage.cache import CACHE


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


class Faults:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def set(self, point, *actions):
        """What each process that reaches the point does, in turn: "pass" or a signal's name."""
        for number, action in enumerate(actions):
            (self.folder / f"{point}.{number:04}.{action}").touch()

    def clear(self):
        for token in self.folder.iterdir():
            token.unlink()

    def pending(self):
        return [t.name for t in self.folder.iterdir() if not t.name.startswith("taken-")]

    def stopped(self):
        """Waits for the process that takes a SIGSTOP to stop."""
        (token,) = wait_for(lambda: list(self.folder.glob("taken-*.SIGSTOP")))
        process = psutil.Process(int(token.name.split("-")[1]))
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        token.unlink()
        return process


def while_stopped(faults, work, meddle):
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        process = faults.stopped()
        try:
            meddle()
        finally:
            process.resume()
        return running.result()


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def strays(result):
    """Files in a run's folder that its report doesn't account for."""
    listed = {"run.json", "run.log", ".mrweb/trace.json"}
    for name, output in result.outputs().items():
        listed |= {f"{name}/_SUCCESS", *(f"{name}/{part['path']}" for part in output["parts"])}
    files = (path for path in result.folder.rglob("*") if path.is_file())
    files = (path for path in files if not path.is_relative_to(result.folder / CACHE))
    return {str(path.relative_to(result.folder)) for path in files} - listed


def files_in(folder):
    """The bytes of each file by its name, without a run's private files."""
    files = (p for p in folder.rglob("*") if p.is_file() and ".mrweb" not in p.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Disk(contextlib.ExitStack):
    """Watches this process's renames and syncs, to tell what a power cut would lose.

    The renames whose numbers are in `full` fail for lack of space. `before` is called ahead of
    each. What is in the folder `durable` at the start counts as synced.
    """

    def __init__(self, full=(), before=lambda source, target: None, durable=None):
        super().__init__()
        self.calls, self._synced = [], {}
        self._full, self._before = full, before
        if durable and durable.exists():
            self._synced = dict(map(_state, (durable.parent, durable, *durable.rglob("*"))))
        for name in ("rename", "replace"):
            self.enter_context(mock.patch.object(os, name, partial(self._rename, os.replace)))
        self.enter_context(mock.patch.object(os, "fsync", partial(self._sync, os.fsync)))

    def _rename(self, rename, source, target):
        if CACHE.name in Path(target).parts:  # whatever is lost there is only computed again
            return rename(source, target)
        self.calls.append(("rename", Path(target)))
        if len(self.renames()) - 1 in self._full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._before(Path(source), Path(target))
        return rename(source, target)

    def _sync(self, sync, descriptor):
        self.calls.append(("sync", Path(f"/proc/self/fd/{descriptor}").readlink()))
        self._synced.update([_state(descriptor)])
        sync(descriptor)

    def renames(self):
        return [path for call, path in self.calls if call == "rename"]

    def syncs(self):
        return [path for call, path in self.calls if call == "sync"]

    def has_bytes_of(self, file):
        return _state(file) in self._synced.items()

    def unsynced(self, *trees, skip=None):
        """The files and folders in these trees whose name or bytes were not synced as they are."""
        paths = (p for tree in trees for p in (tree, *tree.rglob("*")) if skip not in p.parts)
        return [path for path in paths if not self._keeps(path)]

    def _keeps(self, path):
        names = self._synced.get(path.parent.stat().st_ino, ())
        is_named = (path.name, path.stat().st_ino) in names
        return is_named and (path.is_dir() or self.has_bytes_of(path))


def _state(file):
    """An inode's number, with a folder's names or a file's size and time."""
    status = os.stat(file)  # noqa: PTH116
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, {(entry.name, entry.inode()) for entry in os.scandir(file)}
    return status.st_ino, (status.st_size, status.st_mtime_ns)
