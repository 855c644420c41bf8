"""A task process: it performs the tasks that its parent sends, one at a time."""

import importlib
from multiprocessing.connection import Connection

from engine.code.hosts import start_fork_server
from engine.inputs.read import PARSERS
from engine.sql.arrow import defer_pandas
from engine.sql.connection import open_early
from engine.task.perform import perform

# Most runs need these, and here the fork server loads them while it waits.
for _module in ("pyarrow._compute", PARSERS["lines"], PARSERS["csv"]):
    importlib.import_module(_module)


def main(parent: Connection) -> None:
    start_fork_server(fresh=True)
    defer_pandas(runs_users_python=False)
    open_early()
    while True:
        parent.send(perform(parent.recv(), mark=parent.send))
