"""A host: the process in which one step's code runs.

Hosts have a fork server of their own, which a task process forks before it has seen any rows or
secrets. So they are in its process group, and count towards its memory.
"""

import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import NoReturn

import pyarrow as pa

from engine.code import protocol
from engine.code.pacing import paced
from engine.code.sandbox.confine import confine
from engine.forks import serve_forks
from engine.ops import CodeError
from engine.sql.arrow import buffered, defer_pandas

_ADOPT_ORPHANS = 36
#: Each message wakes the task, which costs as much as making a thousand rows.
_SENT_BYTES = 1 << 20


def serve_hosts(control: int) -> NoReturn:
    """The fork server. It keeps no other descriptor, as one leads to a parent that unpickles."""
    try:
        os.closerange(3, control)
        os.closerange(control + 1, os.sysconf("SC_OPEN_MAX"))
        defer_pandas(runs_users_python=True)
        serve_forks(control, _host)
    finally:
        os._exit(1)


def _host(channel: int, printed: int) -> NoReturn:
    for stream in (1, 2):
        os.dup2(printed, stream)
    os.close(printed)
    os.set_inheritable(channel, False)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if sys.platform == "linux":  # so that what the code starts is counted, and killed, with it
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, ctypes.c_ulong(1))
    task = Connection(channel)
    setup: protocol.Setup = task.recv()
    try:
        if setup.policy.confined:
            confine(setup.policy, setup.folder, setup.files)
    except OSError as error:
        task.recv()
        _end(task, protocol.FAILED, f"the code was not run: {error}.")
        os._exit(1)
    while True:
        _perform(task, task.recv())


def _perform(task: Connection, call: protocol.Call) -> None:
    def incoming() -> Iterator[pa.RecordBatch]:
        while True:
            task.send_bytes(protocol.WANT)
            if not (data := task.recv_bytes()):
                return
            yield protocol.decode(data)

    def report() -> dict[str, object]:
        # A script's counters are added by another thread.
        counted = list(call.context.counters.items())
        counters = [(*key, type(n).__name__, str(n)) for key, n in counted]
        return {"counters": counters, "modules": call.context.modules}

    def tell(rows: int) -> None:
        task.send_bytes(protocol.PACE + json.dumps([rows, report() | {"modules": {}}]).encode())

    try:
        batches = paced(incoming(), _takes_rows_singly(call.run), tell)
        for some in buffered(call.run(batches, call.context), _SENT_BYTES):
            task.send_bytes(protocol.BATCH)
            task.send_bytes(protocol.encode(pa.concat_batches(some)))
    except CodeError as error:
        return _end(task, protocol.FAILED, str(error))
    except (OSError, MemoryError, pa.ArrowException) as error:
        return _end(task, protocol.FAILED, f"{type(error).__name__}: {error}")
    return _end(task, protocol.DONE, report())


def _takes_rows_singly(run: object) -> bool:
    """Then it can't tell how they were batched."""
    from engine.code.python.functions import Mapper, Reducer  # a task without code needs neither

    if isinstance(run, Mapper):
        return "def mapper(" in run.program.code
    return isinstance(run, Reducer) and run.function == "reducer"


def _end(task: Connection, message: bytes, content: object) -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):  # the code may have closed or replaced it
            stream.flush()  # type: ignore[union-attr]
    task.send_bytes(message)
    task.send_bytes(json.dumps(content).encode())
