"""What code prints, on its way to the log: in whole lines, within a limit, and without secrets."""

import codecs
import re
from collections.abc import Callable, Iterable

from engine import limits

MASK = "***"
#: A message may have cut a secret short. Fewer of its first characters than this give nothing away.
_TELLING = 4


def masked(text: str, secrets: Iterable[str]) -> str:
    """Hides each secret and each of its lines, as it is and as Python shows it in quotes."""
    forms = {
        form
        for secret in secrets
        for part in (secret, *(line for line in secret.splitlines() if len(line) >= _TELLING))
        for form in (part, repr(part)[1:-1], repr(part.encode())[2:-1])
    }
    for form in sorted(filter(None, forms), key=len, reverse=True):
        text = text.replace(form, MASK)
        for start in re.findall(f"{re.escape(form[:_TELLING])}[^…]*(?=…)", text):
            cut = next((start[i:] for i in range(len(start)) if form.startswith(start[i:])), "")
            text = text.replace(f"{cut}…", f"{MASK}…") if len(cut) >= _TELLING else text
    return text


class Printed:
    """Takes a host's output in chunks of any size."""

    def __init__(self, log: Callable[[str], None], secrets: Iterable[str]) -> None:
        self._log, self._secrets = log, list(secrets)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unended = ""
        self._room = limits.TASK_LOG_BYTES

    def feed(self, chunk: bytes) -> None:
        if self._room < 0:
            return
        self._unended += self._decode(chunk[: self._room])
        self._room -= len(chunk)
        if self._room < 0:
            cut = f"[The rest is left out: a task may print {limits.TASK_LOG_BYTES:,} bytes.]"
            self._unended += f"…\n{cut}\n"
        lines, newline, self._unended = self._unended.rpartition("\n")
        if newline:
            self._log(masked(lines + newline, self._secrets))

    def flush(self, may_go_on: bool = False) -> None:
        """Passes on a line that has no end, unless it may end in the middle of a secret."""
        text = self._unended
        halves = (secret[:n] for secret in self._secrets for n in range(1, len(secret)))
        if text and not (may_go_on and any(map(text.endswith, halves))):
            self._log(masked(text, self._secrets))
            self._unended = ""
