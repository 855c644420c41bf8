"""What a script says on stderr: counters, its status, and lines for the log."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable

from engine import limits
from engine.errors import shorten

_COUNTER = re.compile(
    rb"^reporter:counter:([^,\n]{1,200}),([^,\n]{1,200}), *([-+]?\d{1,19}) *\n", re.M
)
_STATUS = re.compile(rb"^reporter:status:(.*)\n", re.M)
_LONGEST_LINE = 1 << 16
_TAIL_BYTES, _TAIL_LINES = 2_000, 15


class Reporter:
    def __init__(self, count: Callable[[str, str, float], None], task: str) -> None:
        self.status = self._shown = ""
        self._task = task
        self._started = self._due = time.monotonic()
        self._count = count
        self._unended = b""
        self._tail = b""
        self._logged = 0

    @property
    def tail(self) -> str:
        lines = _text(self._tail).rstrip().split("\n")
        # The first may have been cut inside a secret, whose rest would not be masked.
        whole = lines[1:] if len(self._tail) == _TAIL_BYTES else lines
        return "\n".join(whole[-_TAIL_LINES:])

    def feed(self, chunk: bytes) -> None:
        text = (self._unended + chunk).replace(b"\r\n", b"\n")
        end = text.rfind(b"\n") + 1
        if len(text) - end > _LONGEST_LINE:
            end = len(text)
        self._unended = text[end:]
        self._take(text[:end])

    def finish(self) -> None:
        if self._unended:
            self.feed(b"\n")
        self._due = 0
        self.show_status()

    def show_status(self) -> None:
        """Logs a new status: once a second at most, and less often as the task goes on."""
        if self.status != self._shown and (now := time.monotonic()) >= self._due:
            print(f"Status of {self._task}: {self.status}", file=sys.stderr, flush=True)
            self._shown, self._due = self.status, now + max(1, (now - self._started) / 20)

    def _take(self, lines: bytes) -> None:
        # Many scripts report the same thing for every record.
        for (group, name, amount), times in Counter(_COUNTER.findall(lines)).items():
            own = "engine (script)" if group == b"engine" else _text(group)
            self._count(own, _text(name), int(amount) * times)
        if statuses := _STATUS.findall(lines):
            self.status = shorten(_text(statuses[-1]).strip())
        rest = _STATUS.sub(b"", _COUNTER.sub(b"", lines))
        self._tail = (self._tail + rest)[-_TAIL_BYTES:]
        # The log takes no more than its limit, and says so once that is passed.
        if rest and self._logged <= limits.TASK_LOG_BYTES:
            self._logged += len(rest)
            print(_text(rest), end="", file=sys.stderr, flush=True)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
