"""A task process: it performs the tasks that its parent sends, one at a time."""

import importlib
import sys
from multiprocessing.connection import Connection

from engine.sql.connection import open_early
from engine.task.perform import perform


def main(parent: Connection) -> None:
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
