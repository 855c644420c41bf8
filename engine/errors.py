"""What can be wrong with a workflow, and where."""

import difflib
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from engine.frozen import frozen

DocumentPath = tuple[str | int, ...]
#: An argument of `engine.run`. The command line calls it by a flag, and a server by a variable.
Setting = Literal["memory", "split_size", "task_seconds", "inputs"]
#: A fault that a setting may cure. Its message names none, since only the caller knows its name.
FailureCode = Literal["out_of_memory", "memory_limit", "time_limit", "process_died", "no_path"]
#: What to do with each setting, the likeliest cure first.
REMEDIES: dict[FailureCode, dict[Setting, str]] = {
    "out_of_memory": {"memory": "raise", "split_size": "lower"},
    "memory_limit": {"memory": "raise"},
    "time_limit": {"task_seconds": "raise"},
    "process_died": {"memory": "raise"},
    "no_path": {"inputs": "give its path with"},
}


def remedy(code: FailureCode | None, names: Mapping[Setting, str]) -> str:
    """A sentence to append, such as " You can raise --memory.", of the settings in `names`."""
    cures = REMEDIES[code].items() if code else ()
    offered = ", or ".join(f"{verb} {names[key]}" for key, verb in cures if key in names)
    return f" You can {offered}." if offered else ""


@frozen
class Problem:
    """One fault in a document. `path` leads to it, with steps counted from 0."""

    path: DocumentPath
    message: str
    step_kind: str | None = None
    code: FailureCode | None = None
    lacks_column: bool = False
    #: An input that may hold what is lacking was searched only in part.
    provisional: bool = False
    #: For a fault inside a chain, where `path` leads to its use: the path into its definition.
    defined_at: DocumentPath = ()

    @property
    def where(self) -> str:
        parts: list[str] = []
        rest = self.path
        while len(rest) > 1:
            key, name = rest[:2]
            if key in _SINGULAR:
                parts.append(f"{_SINGULAR[str(key)]} {name}")
            elif key == "steps" and isinstance(name, int):
                parts.append(step_label(name + 1, self.step_kind))
                rest = rest[2:]
                break
            elif (key, name) == ("loop", "jobs") and len(rest) > 2:
                parts.append(f"loop job {rest[2]}")
                rest = rest[1:]
            else:
                break
            rest = rest[2:]
        if rest:
            parts.append(".".join(str(p + 1 if isinstance(p, int) else p) for p in rest))
        return ", ".join(parts)

    def as_json(self) -> dict[str, object]:
        return {"path": list(self.path), "where": self.where, "message": self.message}

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.path else self.message


_SINGULAR = {"jobs": "job", "inputs": "input", "params": "parameter", "chains": "chain"}


class WorkflowError(Exception):
    """The workflow or the call is invalid. Nothing has been run."""

    def __init__(self, problems: Iterable[Problem] | str) -> None:
        self.problems = [Problem((), problems)] if isinstance(problems, str) else list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return self.worded({"inputs": "the argument inputs"})

    def worded(self, names: Mapping[Setting, str]) -> str:
        return "\n".join(f"{problem}{remedy(problem.code, names)}" for problem in self.problems)


class OutputError(Exception):
    """An output can't be sorted or exported as asked. The message is for the user."""


class Cancelled(Exception):
    pass


def stop_if(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled


class Invalid(Exception):
    """A fault in one setting. Each enclosing `at` adds its part of the path."""

    #: It names a column that is not there.
    lacks_column = False

    def __init__(self, message: str, *path: str | int, code: FailureCode | None = None) -> None:
        super().__init__(message)
        self.message, self.code = message, code
        self.path: DocumentPath = path


class NoColumn(Invalid):
    lacks_column = True


@contextmanager
def at(*path: str | int) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        error.path = (*path, *error.path)
        raise


def step_label(number: int, kind: str | None) -> str:
    return f"step {number} ({kind})" if kind else f"step {number}"


def nearest(name: object, known: Iterable[str]) -> str:
    """A sentence to append that suggests the closest known name, or nothing."""
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(str(name).lower(), spellings, n=1)
    return f" Did you mean {spellings[matches[0]]}?" if matches else ""


def choices(name: object, known: Iterable[str], noun: str) -> str:
    """Like `nearest`, but lists what there is when nothing is close."""
    names = list(known)
    if not names:
        return f" There are no {noun}."
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return nearest(name, names) or f" The {noun} are: {listed}."


def shorten(text: str, length: int = 200) -> str:
    return text if len(text) <= length else text[:length] + "…"
