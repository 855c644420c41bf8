"""Warm, killable children of the web server, in which checks and previews run."""

import atexit
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from multiprocessing import Pipe
from typing import Any

from django.conf import settings

PROGRAM = (sys.executable, "-P", "-m", "mrweb.workflows.child")
START_SECONDS = 60
MAX_ANSWER_BYTES = 64 * 2**20
PASSED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "PYTHONPATH", "LD_LIBRARY_PATH")


class NoAnswer(Exception):
    """The child ran out of time or died. The message is for the user."""


class Child:
    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp(prefix="mrweb-preview-")
        self.ready = False
        self.channel, theirs = Pipe()
        passed = {name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ}
        with theirs:
            self.process = subprocess.Popen(
                [*PROGRAM, str(theirs.fileno()), self.folder],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # never written: it closes when this process ends
                stdout=subprocess.DEVNULL,
                cwd=self.folder,
                env=passed | {"TMPDIR": self.folder},
                start_new_session=True,
            )

    def ask(self, function: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        seconds = settings.PREVIEW_SECONDS
        try:
            if not self.ready:
                self.ready = bool(self._receive(START_SECONDS))
            self.channel.send((function, arguments, options, seconds))
            return json.loads(self._receive(seconds))
        except (EOFError, OSError) as error:
            raise NoAnswer(
                "The process for checks and previews ended before it answered. Code that exits, "
                "or a step that takes too much memory, can cause that."
            ) from error

    def _receive(self, seconds: float) -> bytes:
        if not self.channel.poll(seconds):
            raise NoAnswer(f"Stopped after {seconds:g} seconds. A run has no such limit.")
        return self.channel.recv_bytes(MAX_ANSWER_BYTES)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.channel.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Children:
    """Up to `size` children for one kind of question, the most recently used first."""

    def __init__(self, size: int, *, reuse: bool = True) -> None:
        self.reuse = reuse
        self.slots = threading.BoundedSemaphore(size)
        self.lock = threading.Lock()
        self.idle: list[Child] = []
        atexit.register(self.close)

    def warm(self) -> None:
        with self.lock:
            if not self.idle:
                self.idle.append(Child())

    def ask(self, function: str, *arguments: Any, **options: Any) -> Any:
        """Calls "module:function" in a child. Its result must be JSON."""
        if not self.slots.acquire(timeout=settings.PREVIEW_SECONDS):
            raise NoAnswer("The server is busy with other previews. Try again in a moment.")
        with contextlib.ExitStack() as stack:
            stack.callback(self.slots.release)
            child = self._take()
            with contextlib.ExitStack() as replace:
                replace.callback(self.warm)
                replace.callback(child.kill)
                answer = child.ask(function, arguments, options)
                if self.reuse:
                    replace.pop_all()
                    with self.lock:
                        self.idle.append(child)
            return answer

    def _take(self) -> Child:
        with self.lock:
            while self.idle:
                child = self.idle.pop()
                if child.process.poll() is None:
                    return child
                child.kill()
        return Child()

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.idle.pop().kill()


# Apart, so that a slow preview delays no check, and code leaves nothing for the next person.
for_checks = Children(2)
for_previews = Children(3)
for_code = Children(2, reuse=False)
