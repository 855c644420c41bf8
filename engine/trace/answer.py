"""What a trace finds, as plain dictionaries."""

from typing import TypedDict


class TraceError(Exception):
    """The trace can't be made. The message says why."""


class Hop(TypedDict):
    #: Such as "job totals, step 2 (aggregate)".
    place: str
    rows: int
    #: Completes "12 rows …".
    text: str
    #: Why these rows are more than the exact ones, or why the way ends here.
    note: str


class Line(TypedDict):
    input: str
    file: str
    line: int
    text: str


class Answer(TypedDict):
    #: The output's rows that were asked about: how many, and the first few as text.
    rows: int
    columns: list[str]
    shown: list[list[str | None]]
    hops: list[Hop]
    #: The lines that were found or asked about: how many, and the first.
    lines: int
    first: list[Line]
    #: By output, how many of its rows the line bears on.
    reached: dict[str, int]
    #: A loop has earlier rounds that were not followed.
    more_rounds: bool


def empty() -> Answer:
    return Answer(
        rows=0, columns=[], shown=[], hops=[], lines=0, first=[], reached={}, more_rounds=False
    )
