"""The error for a file that can't be read, and the place that it names."""

import importlib
from typing import Any

from engine.frozen import frozen


@frozen
class Place:
    file: str
    line: int | None
    #: The line counts from its split's start, and the lines of earlier splits are still to add.
    relative: bool = False

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file} line {self.line:,}"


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


def driver(module: str, purpose: str, package: str) -> Any:
    """Imports a module that comes with one of mrweb's extras."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs a driver. Install it: pip install {package}") from None
