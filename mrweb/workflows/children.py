"""Warm, killable children of the web server, in which checks and previews run."""

import atexit
import json
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

import psutil
from django.conf import settings

from engine import Supervised

START_SECONDS = 60
MAX_ANSWER_BYTES = 64 * 2**20
SCRATCH = "mrweb-previews-of-"
#: So that a preview reaches a connection as a run does. Users' code gets none of them.
_FOR_DRIVERS = re.compile(r"AWS_\w+|PG[A-Z]+|HOME|(?i:(https?|no)_proxy)")


class NoAnswer(Exception):
    """The child ran out of time or died. The message is for the user."""


class Child(Supervised):
    def __init__(self) -> None:
        for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH}*"):
            server = folder.name.removeprefix(SCRATCH).partition("-")[0]
            if server.isdecimal() and not psutil.pid_exists(int(server)):  # it was killed
                shutil.rmtree(folder, ignore_errors=True)
        self.folder = tempfile.mkdtemp(prefix=f"{SCRATCH}{os.getpid()}-")
        self.ready = False
        passed = {key: value for key, value in os.environ.items() if _FOR_DRIVERS.fullmatch(key)}
        super().__init__("engine.design:answer", self.folder, **passed)

    def ask(self, *question: Any) -> Any:
        try:
            self.ready = self.ready or self._receive(START_SECONDS)
            self.channel.send(question)
            return self._receive(settings.PREVIEW_SECONDS)
        except (EOFError, OSError) as error:
            raise NoAnswer(
                "The process for checks and previews ended before it answered. Code that exits, "
                "or a step that takes too much memory, can cause that."
            ) from error

    def _receive(self, seconds: float) -> Any:
        if not self.channel.poll(seconds):
            raise NoAnswer(f"Stopped after {seconds:g} seconds. A run has no such limit.")
        return json.loads(self.channel.recv_bytes(MAX_ANSWER_BYTES))

    def close(self) -> int:
        status = super().close()
        shutil.rmtree(self.folder, ignore_errors=True)
        return status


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
        child = None
        try:
            child = self._take()
            answer = child.ask(function, arguments, options)
            if self.reuse:
                self.idle.append(child)
                child = None
            return answer
        finally:
            self.slots.release()
            if child:
                child.close()
                self.warm()

    def _take(self) -> Child:
        with self.lock:
            while self.idle:
                if not (child := self.idle.pop()).has_ended():
                    return child
                child.close()
        return Child()

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.idle.pop().close()


# Apart, so that a slow preview delays no check, and code leaves nothing for the next person.
for_checks = Children(2)
for_remote_checks = Children(2)
for_previews = Children(3)
for_code = Children(2, reuse=False)
