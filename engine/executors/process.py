"""Child processes that end with their parent, however it ends.

This imports little, so that a child can be loading while its parent still is.
"""

import contextlib
import fcntl
import gc
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from engine.processes import environment

# Not multiprocessing's spawn, which imports the caller's main script again and passes on the
# whole environment.
_START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from engine.executors.process import serve; serve(sys.argv[2], int(sys.argv[3]))"
)


class Tethered(subprocess.Popen[bytes]):
    """Any program, in a process group of its own that gets `last_signal` when its parent ends.

    Its standard input is a pipe that only the parent holds open. Linux sends the signal when that
    closes, so the program need not cooperate, and may be stuck in code that holds the GIL.
    """

    def __init__(self, command: Sequence[str], last_signal: int, **options: Any) -> None:
        theirs, ours = os.pipe()
        weakref.finalize(self, os.close, ours)
        try:
            super().__init__(command, stdin=theirs, start_new_session=True, **options)
            signal_on_close(theirs, self.pid, last_signal)
        finally:
            os.close(theirs)


def signal_on_close(tether: int, group: int, number: int) -> None:
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(tether, fcntl.F_SETOWN, -group)
        fcntl.fcntl(tether, fcntl.F_SETSIG, number)
        fcntl.fcntl(tether, fcntl.F_SETFL, os.O_ASYNC)


def end_with(tether: int) -> None:
    """Ends this process's group when the pipe closes, on systems that send no signal."""

    def watch() -> None:
        os.read(tether, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


class Supervised:
    """A process of our own, which calls `entry`, a "module:function", with `channel`.

    With a `folder`, it works there. Of the environment, it gets little but `variables`.
    """

    def __init__(self, entry: str, folder: str | None = None, **variables: str) -> None:
        ours, theirs = socket.socketpair()
        root = str(Path(__file__).parents[2])
        with theirs:
            self._process = Tethered(
                [sys.executable, "-P", "-c", _START, root, entry, str(theirs.fileno())],
                signal.SIGKILL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env=environment() | variables | ({"TMPDIR": folder} if folder else {}),
            )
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
        return status


def serve(entry: str, channel: int) -> None:
    """The child's side of `Supervised`."""
    end_with(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(channel, False)
    with loading():
        main = pkgutil.resolve_name(entry)
    with contextlib.suppress(EOFError):  # the parent has gone
        main(Connection(channel))


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For a program's imports, whose objects the collector would look through again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
