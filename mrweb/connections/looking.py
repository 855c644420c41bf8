"""Looking into a connection. A child process does it, as the other end may never answer."""

from django.core.exceptions import ValidationError
from ninja import Field, Schema

from mrweb.connections.models import Connection
from mrweb.workflows import children


class Entry(Schema):
    name: str = Field(description="A table, a file, or a folder with a slash at its end")
    bytes: int | None


class Contents(Schema):
    error: str | None = Field(None, description="Why it can't be listed")
    entries: list[Entry] = []
    more: bool = Field(False, description="Whether there are more than these first 1,000")


def contents(connection: Connection, folder: str = "", start: str = "") -> Contents:
    try:
        ask = children.for_previews.ask
        return Contents(**ask("engine.design:contents", connection.remote(), folder, start))
    except (ValidationError, children.NoAnswer) as error:
        return Contents(error=_worded(error), more=False)


def test(connection: Connection) -> str:
    """Why it doesn't work, or nothing."""
    try:
        return str(children.for_previews.ask("engine.design:probe", connection.remote()))
    except (ValidationError, children.NoAnswer) as error:
        return _worded(error)


def _worded(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return error.messages[0]
    return f"It didn't answer. {error}"
