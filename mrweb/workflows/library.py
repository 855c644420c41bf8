"""The library: files of chains and of code, which workflows name by path.

On a server a document's `include`, `file` and `files` lead here, and never to the disk.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

import engine
from engine import WorkflowError, bundling, edit
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.workflows.models import NAME_LENGTH, Document, LibraryFile, Workflow


@dataclass
class Library:
    """The files as they are, or as they would be after some changes. Each is read once."""

    changes: Mapping[str, str] = field(default_factory=dict)
    _stored: dict[str, str | None] = field(default_factory=dict)

    def read(self, path: str) -> str | None:
        if path in self.changes:
            return self.changes[path]
        if path not in self._stored and path.isprintable():
            texts = LibraryFile.objects.filter(path=path).values_list("text", flat=True)
            self._stored[path] = texts.first()
        return self._stored.get(path)

    def bundle(self, document: Document) -> bundling.Bundle:
        return bundling.bundle(document, self.read)

    def bundle_of(self, path: str) -> bundling.Bundle:
        """All the chains of a file and of those that it includes."""
        return bundling.bundle({"include": [path]}, self.read, every=True)

    def names_any(self, document: Document, paths: Mapping[str, object]) -> bool:
        """Whether the document leads to one of these files, be it there or not."""
        asked: list[str] = []

        def read(path: str) -> str | None:
            asked.append(path)
            return self.read(path)

        bundling.bundle(document, read)
        return any(path in paths for path in asked)


def self_contained(document: Document) -> Document:
    """What a run freezes. Raises WorkflowError if a file is missing or malformed."""
    made = Library().bundle(document)
    if made.problems:
        raise WorkflowError(made.problems)
    return made.document


def check_code(user: User, before: Sequence[Document], after: Document) -> None:
    """The gate's judgement, of documents with the chains and the code that they name."""
    if not gate.allows(user, gate.Role.CODER):
        bundle = Library().bundle
        gate.check_code(user, [bundle(each).document for each in before], bundle(after).document)


def holds_chains(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json"))


def check_path(path: str) -> None:
    """A pull writes to this path, below a folder of someone's own."""
    parts = path.split("/")
    is_plain = path.isprintable() and "\\" not in path and posixpath.normpath(path) == path
    if not is_plain or len(path) > NAME_LENGTH or any(part[:1] in ("", ".") for part in parts):
        raise ValidationError(
            f"{path[:NAME_LENGTH]!r} can't be a file's path. Give a relative one of up to "
            f"{NAME_LENGTH} characters, such as lib/cleaning.yaml, with no hidden folder."
        )


def chains_in(text: str) -> Document:
    try:
        return edit.section(engine.text.parse(text), "chains")
    except WorkflowError:
        return {}


def users() -> Iterator[tuple[Workflow, set[str], set[str]]]:
    """Each workflow that names files, with their paths and the chains of theirs that it uses."""
    library = Library()
    for workflow in Workflow.objects.all():
        if (made := library.bundle(workflow.document())).files:
            used = made.homes.keys() & edit.section(made.document, "chains").keys()
            yield workflow, set(made.files), used
