"""What the designer asks of the engine: the palette, checks as you type, and previews."""

import json
import pkgutil
from multiprocessing.connection import Connection

from engine.code.hosts import start_fork_server
from engine.design.browsing import contents, probe
from engine.design.catalog import catalog
from engine.design.describe import describe
from engine.design.first_rows import FIRST_COLUMNS, first_rows
from engine.design.preview import preview, trial
from engine.design.renames import rename_column, rename_counter, rename_parameter
from engine.workflow.selection import leading_to

__all__ = [
    "FIRST_COLUMNS", "answer", "catalog", "contents", "describe", "first_rows", "leading_to",
    "preview", "probe", "rename_column", "rename_counter", "rename_parameter", "trial",
]  # fmt: skip


def answer(server: Connection) -> None:
    """A preview process. Questions come pickled, and answers go as JSON."""
    start_fork_server(fresh=True)
    server.send_bytes(b"true")
    while True:
        function, arguments, options = server.recv()
        result = pkgutil.resolve_name(function)(*arguments, **options)
        server.send_bytes(json.dumps(result).encode())
