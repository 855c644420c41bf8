"""Runs one command and prints what it used as JSON: measure.py [--watch FOLDER] COMMAND...

This is a small process of its own because a child's peak memory starts from its parent's. The
command's output goes to standard error.
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.05


class Sampler(threading.Thread):
    """The peaks of our descendants' summed resident memory, and of a folder's size."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(daemon=True)
        self.memory = self.disk = 0
        self._folder = folder
        self._seen = set(psutil.pids())
        self._tree: dict[int, psutil.Process] = {}

    def run(self) -> None:
        while True:
            time.sleep(_SAMPLE_SECONDS)
            self.memory = max(self.memory, self._resident())
            # Counted from the next sample on: until its exec, a child shows its parent's memory.
            self._adopt()
            if self._folder:
                self.disk = max(self.disk, _stored(self._folder))

    def _adopt(self) -> None:
        # Only new processes are looked at; `children()` reads them all, which would slow the run.
        for pid in sorted(set(psutil.pids()) - self._seen):
            self._seen.add(pid)
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.ppid() in (os.getpid(), *self._tree):
                    self._tree[pid] = process

    def _resident(self) -> int:
        total = 0
        for pid, process in list(self._tree.items()):
            try:
                total += process.memory_info().rss
            except psutil.Error:
                del self._tree[pid]
        return total


def _stored(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--watch", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if sys.platform == "linux":
        # Spark's JVM outlives its Python parent. Adopting it is how its usage gets counted.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    sampler = Sampler(args.watch)
    sampler.start()
    started = time.perf_counter()
    status = subprocess.call(args.command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    seconds = time.perf_counter() - started
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    used = {
        "seconds": round(seconds, 4),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 4),
        "tree_bytes": max(sampler.memory, largest),
        "largest_bytes": largest,
        "disk_bytes": sampler.disk,
    }
    print(json.dumps(used))
    return status


if __name__ == "__main__":
    sys.exit(main())
