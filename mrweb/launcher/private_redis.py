"""A Redis of the server's own, on a unix socket. It stores nothing: the database is the record."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrweb.launcher.children import Child
from mrweb.launcher.errors import LaunchError

LONGEST_SOCKET_PATH = 100
START_SECONDS = 60


def find_program() -> str | None:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)


@contextmanager
def running(program: str) -> Iterator[tuple[Child, str]]:
    """Gives the process and its address, once it listens."""
    too_deep = len(os.fsencode(tempfile.gettempdir())) > LONGEST_SOCKET_PATH - 30
    with tempfile.TemporaryDirectory(prefix="mrweb-", dir="/tmp" if too_deep else None) as folder:
        socket, log = Path(folder, "redis.sock"), Path(folder, "redis.log")
        options = {"port": 0, "unixsocket": socket, "save": "", "dir": folder, "logfile": log}
        arguments = [word for key, value in options.items() for word in (f"--{key}", str(value))]
        child = Child("Redis", [program, *arguments])
        try:
            deadline = time.monotonic() + START_SECONDS
            while not socket.exists():
                if not child.alive or time.monotonic() > deadline:
                    said = log.read_text() if log.exists() else ""
                    raise LaunchError(f"{said}{program} did not start. Mend it, or set REDIS_URL.")
                time.sleep(0.01)
            yield child, f"unix://{socket}"
        finally:
            child.stop()
