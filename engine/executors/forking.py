"""Task processes, as copies of a fork server that has loaded what they need."""

import contextlib
import functools
import os
import pkgutil
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe

from engine.executors.process import Supervised, end_with, loading, signal_on_close
from engine.forks import Forks, serve_forks

_spare: list[Supervised] = []


class TaskProcess:
    """It leads a process group, which ends when the process that made this object does."""

    def __init__(self, forks: Forks) -> None:
        self._forks = forks
        self.channel, theirs = Pipe()
        tether, self._tether = Pipe(duplex=False)
        with theirs, tether:
            self.pid = forks.start(theirs.fileno(), tether.fileno())
            signal_on_close(tether.fileno(), self.pid, signal.SIGKILL)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> int:
        """Ends the process and its children, and gives its exit status."""
        self.kill()
        self.channel.close()
        self._tether.close()  # for one that has not made its group yet
        try:
            return self._forks.reap(self.pid)
        except ConnectionError:
            return -signal.SIGKILL


class Forker:
    """Starts task processes. If its fork server has ended, it starts another."""

    def __init__(self) -> None:
        self._lock, self._is_interrupted = threading.Lock(), False
        self._adopt(_spare.pop() if _spare else _new_server())

    def start(self) -> TaskProcess:
        """Raises ConnectionError if not even a new server can."""
        with self._lock:
            try:
                return TaskProcess(self._forks)
            except ConnectionError:
                if self._is_interrupted:
                    raise
                self.close()
                self._adopt(_new_server())
                return TaskProcess(self._forks)

    def interrupt(self) -> None:
        """Nothing is to wait any longer for the server to load."""
        self._is_interrupted = True
        self._server.kill()

    def close(self) -> None:
        self._forks.close()
        self._server.close()

    def _adopt(self, server: Supervised) -> None:
        self._server = server
        self._forks = Forks(socket.socket(fileno=os.dup(server.channel.fileno())))


def _new_server() -> Supervised:
    return Supervised(f"{__name__}:{serve.__name__}")


def serve(parent: Connection) -> None:
    with loading():
        main = pkgutil.resolve_name("engine.task.main:main")
    serve_forks(parent.fileno(), functools.partial(_become, main))


def _become(main: Callable[[Connection], None], channel: int, tether: int) -> None:
    os.setsid()
    for descriptor in (channel, tether):
        os.set_inheritable(descriptor, False)
    end_with(tether)
    main(Connection(channel))


def warm_up() -> None:
    """Starts the fork server that the next run will take, here or in a fork of this process.

    It ends the last one, which such a fork may have used.
    """
    _end_spare()
    _spare.append(_new_server())


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Has the fork server load while the run is planned."""
    warm_up()
    try:
        yield
    finally:
        _end_spare()


def _end_spare() -> None:
    while _spare:
        _spare.pop().close()
