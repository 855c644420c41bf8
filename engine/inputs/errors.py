"""What can go wrong in reading, and where."""

from dataclasses import dataclass

from engine.sql.types import Schema


@dataclass(frozen=True)
class Place:
    file: str
    line: int | None
    #: The line counts from its split's start, and the lines of earlier splits are still to add.
    relative: bool = False

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file} line {self.line:,}"


@dataclass(frozen=True)
class Reject:
    place: Place
    text: str
    reason: str
    #: None when the record is bad whichever columns are read.
    column: str | None = None


class InputError(Exception):
    def __init__(
        self, message: str, file: str | None = None, line: int | None = None, relative: bool = False
    ) -> None:
        super().__init__(message, file, line, relative)
        self.message = message
        self.file = file
        self.line = line
        self.relative = relative

    @property
    def place(self) -> Place | None:
        return Place(self.file, self.line, self.relative) if self.file else None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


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
