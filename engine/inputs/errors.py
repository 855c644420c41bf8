"""What reading a split can meet, short of a file that can't be read at all."""

from dataclasses import dataclass

from engine.sql.types import Schema
from engine.storage.errors import Place


@dataclass(frozen=True)
class BadRecord:
    """A record that is malformed, or has a value that its declared type can't hold."""

    place: Place
    text: str
    reason: str
    #: None when the record is bad whichever columns are read.
    column: str | None = None


class CutInsideRecord(Exception):
    """A split ends inside quotes, so it must be read together with the next."""


class Widen(Exception):
    """A value doesn't fit its column's guessed type. `types` may also name new columns."""

    def __init__(self, types: Schema, place: Place, message: str) -> None:
        super().__init__(types, place, message)
        self.types = types
        self.place = place
        self.message = message

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def shown(text: str, length: int = 60) -> str:
    """A value as messages quote it."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: length + 1])
    return f'"{text[:length]}…"' if len(text) > length else f'"{text}"'
