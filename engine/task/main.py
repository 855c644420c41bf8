"""A task process: it performs the tasks that its parent sends, one at a time."""

from multiprocessing.connection import Connection

import pyarrow._compute  # noqa: F401  # most tasks need it, and here it is loaded once for all

from engine.code.hosts import start_fork_server
from engine.sql.arrow import defer_pandas
from engine.sql.connection import open_early
from engine.task.perform import perform


def main(parent: Connection) -> None:
    start_fork_server(fresh=True)
    defer_pandas(runs_users_python=False)
    open_early()
    while True:
        parent.send(perform(parent.recv(), mark=parent.send))
