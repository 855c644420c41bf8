"""A worker process. It leads a process group, which ends when the parent does."""

import fcntl
import importlib
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from engine.executors.process import loading


def main() -> None:
    channel, lifeline = map(int, sys.argv[1:3])
    _die_with_parent(lifeline)
    os.set_inheritable(channel, False)
    parent = Connection(channel)

    with loading():
        from engine.sql.connection import open_early
        from engine.task.perform import perform

        open_early()

    def flush() -> None:
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()

    def mark(origin: object) -> None:
        flush()
        parent.send(origin)
        parent.recv()  # the parent has now read what the previous step printed

    while True:
        if (task := parent.recv()) is None:
            importlib.import_module("pyarrow.compute")
            continue
        result = perform(task, mark)
        flush()
        parent.send(result)


def _die_with_parent(lifeline: int) -> None:
    """The parent holds the other end of this pipe, which closes however the parent ends."""
    os.set_inheritable(lifeline, False)
    if hasattr(fcntl, "F_SETSIG"):
        # The kernel then kills the group, even while a user's code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
