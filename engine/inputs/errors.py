"""What reading a split can meet, short of a file that can't be read at all."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.frozen import frozen
from engine.sql.types import Schema
from engine.storage.errors import Place


@frozen
class BadRecord:
    """A record that is malformed, or has a value that its declared type can't hold."""

    place: Place
    text: str
    reason: str
    #: None when the record is bad whichever columns are read.
    column: str | None = None
    #: What to set, where the record is probably good and would be lost by setting it aside.
    remedy: str | None = None


class CutInsideRecord(Exception):
    """A split ends inside quotes, so it must be read together with the next."""


@dataclass(eq=False)
class Widen(Exception):
    """A value doesn't fit its column's guessed type. `types` may also name new columns."""

    types: Schema
    place: Place
    message: str
    #: For JSON, each column's new `Column.open_shape`.
    shapes: dict[str, str | None] = field(default_factory=dict)
    ambiguity: "Ambiguity | None" = None
    #: The decimal mark that the value has shown its column to have.
    decimal: str | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Widen, tuple(vars(self).values())[:6]

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def shown(text: str, length: int = 60) -> str:
    """A value as messages quote it."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: length + 1])
    return f'"{text[:length]}…"' if len(text) > length else f'"{text}"'


@frozen
class Choice:
    """One way to settle an ambiguity: what it means in plain words, and the setting for it."""

    label: str
    key: str
    value: str | int | bool | tuple[str, ...]
    #: The column, where the key is `types`.
    column: str | None = None

    def applied(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """An input's options, with this choice made."""
        value: object = list(self.value) if isinstance(self.value, tuple) else self.value
        if self.column:
            types = options.get(self.key)
            value = (types if isinstance(types, dict) else {}) | {self.column: value}
        return {**options, self.key: value}

    def __str__(self) -> str:
        value = json.dumps(self.value, ensure_ascii=False)
        return f"{self.key}: " + (f"{{{self.column}: {self.value}}}" if self.column else value)


@frozen
class Ambiguity:
    """Something that has more than one reading, or none. It stops the jobs that depend on it.

    Until a setting chooses, the input has a provisional reading, so that other jobs can run.
    """

    place: Place
    finding: str
    choices: tuple[Choice, ...] = ()
    #: The column that is in doubt; None where it is the rows.
    column: str | None = None
    #: The column is numbers or text. A job that only works with numbers has settled that.
    unless_numeric: bool = False
    #: With no `column`: the rows are certain, but not their texts.
    only_text: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"

    def bears_on(self, read: Schema) -> bool:
        """Whether the answer of a job that reads these columns depends on it."""
        if self.column:
            return self.column in read
        return not self.only_text or any("VARCHAR" in type_ for type_ in read.values())

    @property
    def message(self) -> str:
        ways = ", or ".join(f"{choice} ({choice.label})" for choice in self.choices)
        return f"{self.finding} Set {ways}." if ways else self.finding


def two_way_number(text: str, place: Place, column: str) -> Ambiguity:
    """For the likes of 1.234 and 1,234."""
    mark, other = (",", ".") if "," in text else (".", ",")
    choices = (
        Choice(f"it is the whole number {text.replace(mark, '')}", "decimal", other),
        Choice(f"it is the fraction {text.replace(mark, '.')}", "decimal", mark),
    )
    finding = f"{shown(text)} in {column} may have a thousands mark or a decimal mark."
    return Ambiguity(place, finding, choices, column)
