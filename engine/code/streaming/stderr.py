"""What a script says on stderr: counters, its status, and lines for the log."""

import re
import sys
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
    def __init__(self, count: Callable[[str, str, float], None]) -> None:
        self.status = ""
        self._count = count
        self._unended = b""
        self._tail = b""
        self._logged = 0

    @property
    def tail(self) -> str:
        return "\n".join(_text(self._tail).rstrip().split("\n")[-_TAIL_LINES:])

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
