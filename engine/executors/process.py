"""Starts and kills one worker process.

This imports little, so that a worker can be loading while its parent still is.
"""

import contextlib
import gc
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from engine import faults

# Not multiprocessing's spawn, which imports the caller's main script again and passes on the
# whole environment.
_START = (
    "import sys; sys.path.append(sys.argv[3]); sys.stdout.reconfigure(line_buffering=True); "
    "from engine.task.main import main; main()"
)
#: Users' code sees only these, so that the server's secrets stay out of it.
_PASSED_ON = (
    "PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "PYTHONPATH", "VIRTUAL_ENV",
    "LD_LIBRARY_PATH", faults.VARIABLE,
)  # fmt: skip
_SET = {
    "TZ": "UTC",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Arrow and DuckDB use each other's freed memory, which the system would have to clear again.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class WorkerProcess:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self.output, printed = os.pipe()
        root = Path(__file__).parents[2]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), str(lifeline), root],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=(theirs.fileno(), lifeline),
                env={key: os.environ[key] for key in _PASSED_ON if key in os.environ} | _SET,
                start_new_session=True,
            )
        os.close(lifeline)
        os.close(printed)
        os.set_blocking(self.output, False)
        self.channel = Connection(ours.detach())
        self.pid = self._process.pid

    def has_ended(self) -> bool:
        # Not reaped, so that its id stays ours until `close` has killed its group.
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> int:
        """Ends the process and its children, and gives its exit status."""
        self.kill()
        status = self._process.wait()
        self.channel.close()
        os.close(self._lifeline)
        os.close(self.output)
        return status


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For a program's imports, whose objects the collector would look through again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


_spare: list[WorkerProcess] = []


def start_early() -> None:
    """Starts the worker that the next run will take."""
    if not _spare:
        _spare.append(WorkerProcess())


def take() -> WorkerProcess:
    try:
        return _spare.pop()
    except IndexError:
        return WorkerProcess()


def stop_spare() -> None:
    while _spare:
        _spare.pop().close()
