"""Runs users' code in host processes, from a task. Nothing that a host says is trusted."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import pyarrow as pa

from engine import processes
from engine.code import protocol
from engine.code.host import serve_hosts
from engine.code.policy import CodePolicy
from engine.code.printing import Printed, masked
from engine.counters import Counters
from engine.forks import Forks
from engine.ops import Code, CodeContext, CodeError

#: Hosts are kept between tasks, so that a step imports its libraries once.
_KEPT = 6
_POLL_SECONDS = 0.1
#: A line without an end waits so long for one.
_LINE_SECONDS = 0.5
_MESSAGE_BYTES = 2**31 - 1
_AMOUNTS: dict[str, Callable[[str], Any]] = {"int": int, "float": float, "Decimal": Decimal}
_DENIED = re.compile(r"Permission ?(Error|denied)|not permitted|name resolution|gaierror")
_SANDBOXED = (
    "Code runs in a sandbox. It can write only in its own temporary folder, and can't reach other "
    "processes. To let it read a folder, ask an admin to add that to MRWEB_CODE_READS; to let it "
    "use the network, to set MRWEB_CODE_NETWORK=true."
)
_fork_server: list[Forks] = []


class HostDied(Exception):
    """The code's process ended without a word, as it does in a crash. That may be by chance."""


def start_fork_server(fresh: bool = False) -> None:
    """A process that is not `fresh` may hold rows or secrets, and so starts a new program."""
    ours, theirs = socket.socketpair()
    with theirs:
        if not fresh:
            root, control = str(Path(__file__).parents[2]), theirs.fileno()
            program = f"import sys; sys.path.append({root!r}); import {serve_hosts.__module__} as h"
            command = [sys.executable, "-P", "-c", f"{program}; h.serve_hosts({control})"]
            environment = processes.environment()
            subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[control], env=environment)
        elif os.fork() == 0:
            serve_hosts(theirs.fileno())
    _fork_server[:] = [Forks(ours)]


@contextlib.contextmanager
def _forks() -> Iterator[Forks]:
    if not _fork_server:
        start_fork_server()
    try:
        yield _fork_server[0]
    except ConnectionError:
        _fork_server.clear()
        raise HostDied("the process that starts code has ended") from None


class _Host:
    def __init__(self, policy: CodePolicy, scratch: Path, files: tuple[Path, ...]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="code-", dir=scratch))
        ours, theirs = socket.socketpair()
        self.output, printed = os.pipe()
        with theirs, _forks() as forks:
            self.pid = forks.start(theirs.fileno(), printed)
        os.close(printed)
        os.set_blocking(self.output, False)
        self.channel = Connection(ours.detach())
        self.channel.send(protocol.Setup(replace(policy, secrets={}), self.folder, files))

    def has_ended(self) -> bool:
        import psutil

        return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE

    def close(self) -> int:
        """Ends the host and all that it started, and gives its exit status."""
        import psutil

        with contextlib.suppress(psutil.Error):
            host = psutil.Process(self.pid)
            for process in (*host.children(recursive=True), host):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self.channel.close()
        os.close(self.output)
        shutil.rmtree(self.folder, ignore_errors=True)
        with _forks() as forks:
            return forks.reap(self.pid)


@dataclass
class Hosts:
    """The hosts of one run, in one task process."""

    policy: CodePolicy
    scratch: Path
    #: The limit on a host's memory, where no supervisor keeps one on the whole task.
    memory: int | None = None
    _idle: dict[Hashable, _Host] = field(default_factory=dict)

    def run(
        self,
        step: Hashable,
        op: Code,
        batches: Iterator[pa.RecordBatch],
        context: CodeContext,
        log: Callable[[str], None],
        pace: Callable[[int, Counters], None] = lambda rows, counters: None,
    ) -> Generator[pa.RecordBatch, None, None]:
        """Gives the code's batches, and then fills in the context's counters and modules."""
        secrets = {name: self.policy.secrets[name.lower()] for name in op.secrets}
        printed = Printed(log, secrets.values())
        step = step, op.files  # a host's rights are fixed when it starts
        host = self._idle.pop(step, None) or _Host(self.policy, self.scratch, op.files)
        try:
            own = replace(
                context, folder=host.folder / "work", secrets=secrets, counters={}, modules={}
            )
            host.channel.send(protocol.Call(op.run, own))
            yield from self._serve(host, batches, context, printed, pace)
        except BaseException as error:
            _drain(host, printed)
            status = host.close()
            if isinstance(error, EOFError | ConnectionError):
                raise HostDied(f"the code's process {processes.ending(status)}") from None
            if isinstance(error, CodeError):
                text = masked(str(error), secrets.values())
                denied = self.policy.confined and _DENIED.search(text)
                raise CodeError(f"{text}\n{_SANDBOXED}" if denied else text) from None
            raise
        else:
            _drain(host, printed)
            self._keep(step, host)
        finally:
            printed.flush()

    def _serve(
        self,
        host: _Host,
        batches: Iterator[pa.RecordBatch],
        context: CodeContext,
        printed: Printed,
        pace: Callable[[int, Counters], None],
    ) -> Iterator[pa.RecordBatch]:
        while True:
            self._wait(host, printed)
            message = host.channel.recv_bytes(_MESSAGE_BYTES)
            if message == protocol.WANT:
                batch = next(batches, None)
                host.channel.send_bytes(b"" if batch is None else protocol.encode(batch))
                continue
            if not message.startswith(protocol.PACE):
                self._wait(host, printed)
                content = host.channel.recv_bytes(_MESSAGE_BYTES)
            try:
                if message.startswith(protocol.PACE):
                    rows, report = json.loads(message[1:])
                    _take_report(report, so_far := replace(context, counters={}, modules={}))
                    pace(int(rows), so_far.counters)
                    continue
                if message == protocol.FAILED:
                    raise CodeError(_text(json.loads(content)))
                if message == protocol.DONE:
                    return _take_report(json.loads(content), context)
                batch = _checked(content, context)
            except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, OSError,
                    StopIteration, RecursionError, pa.ArrowException):  # fmt: skip
                raise CodeError("the code's process sent something other than rows.") from None
            yield batch

    def _wait(self, host: _Host, printed: Printed) -> None:
        """Until the host has a message, passes on what it prints."""
        flushed = checked = time.monotonic()
        while True:
            ready = wait([host.channel, host.output], _POLL_SECONDS)
            if host.output in ready and not _drain(host, printed) and host.channel not in ready:
                time.sleep(_POLL_SECONDS / 10)  # the code has closed its output
            if host.channel in ready:
                return
            if (now := time.monotonic()) - flushed > _LINE_SECONDS:
                printed.flush(may_go_on=True)
                flushed = now
                if host.has_ended():  # a child of its own is holding the channel open
                    raise EOFError
            if self.memory and now - checked > _POLL_SECONDS:
                checked = now
                if message := processes.over_memory(host.pid, self.memory, with_children=True):
                    raise CodeError(message)

    def _keep(self, step: Hashable, host: _Host) -> None:
        if other := self._idle.pop(step, None):
            other.close()
        self._idle[step] = host
        if len(self._idle) > _KEPT:
            self._idle.pop(next(iter(self._idle))).close()

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].close()


def _drain(host: _Host, printed: Printed) -> bool:
    """One read empties a pipe, and a flood must not keep the task from going on."""
    with contextlib.suppress(BlockingIOError):
        printed.feed(chunk := os.read(host.output, 1 << 20))
        return bool(chunk)
    return False


def _text(value: object) -> str:
    """Text of a bounded length that can be written anywhere."""
    if not isinstance(value, str):
        raise TypeError
    return value[:20_000].encode(errors="replace").decode()


def _checked(content: bytes, context: CodeContext) -> pa.RecordBatch:
    """Arrow and DuckDB take a batch's offsets on trust, so they are verified here."""
    batch = protocol.decode(content)
    batch.validate(full=True)
    columns = {field.name: field.type for field in batch.schema}
    if context.trial is None and columns != {f.name: f.type for f in context.template.schema}:
        raise ValueError
    return batch


def _take_report(report: Any, context: CodeContext) -> None:
    for group, name, kind, amount in report["counters"]:
        if group == "engine" or _text(group) != group or len(amount) > 400:
            raise ValueError
        context.count(group, _text(name), _AMOUNTS[kind](amount))
    # A later run only asks whether these files have changed. It never opens them.
    for path, stamp in report["modules"].items():
        context.modules[_text(path).replace("\0", "")] = stamp and list(map(int, stamp[:3]))
