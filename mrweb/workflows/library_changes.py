"""The one way in which the library changes. A change reaches every workflow that uses the file."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from ninja.errors import HttpError

import engine
from engine import edit
from mrweb.accounts import gate
from mrweb.accounts.models import User
from mrweb.workflows import inspecting, saving
from mrweb.workflows.library import Library, chains_in, check_path, holds_chains, users
from mrweb.workflows.models import NAME_LENGTH, Document, LibraryFile, Workflow


class StaleFile(HttpError):
    def __init__(self, path: str) -> None:
        super().__init__(409, f"{path} was changed elsewhere since you loaded it.")


def check_storable(changes: Mapping[str, str]) -> None:
    for path, text in changes.items():
        check_path(path)
        size = len(encoded := text.encode(errors="replace"))
        if "\0" in text or size > engine.WORKFLOW_BYTES or encoded.decode() != text:
            raise ValidationError(f"{path} must be text of up to {engine.WORKFLOW_BYTES:,} bytes.")


def problems_of(path: str, changes: Mapping[str, str]) -> list[str]:
    """Those that a file of chains has by itself. Its columns depend on who uses it."""
    made = Library(changes).bundle_of(path)
    found = made.problems or engine.chain_problems(made.document)
    return [p.message if p.path[:1] == ("include",) else str(p) for p in found]


def broken_by(
    changes: Mapping[str, str], excepted: Collection[Workflow] = ()
) -> list[tuple[Workflow, str]]:
    """The workflows that are valid now and wouldn't be, each with its first problem."""
    after, broken = Library(changes), []
    for workflow, document in _affected(changes):
        if workflow not in excepted:
            problems = inspecting.describe(document, after)["problems"]
            if problems and not inspecting.describe(document)["problems"]:
                broken.append((workflow, inspecting.worded(problems[0])))
    return broken


def _affected(changes: Mapping[str, str]) -> list[tuple[Workflow, Document]]:
    after = Library(changes)
    every = ((each, each.document()) for each in (Workflow.objects.all() if changes else ()))
    return [(workflow, own) for workflow, own in every if after.names_any(own, changes)]


@transaction.atomic
def save_files(
    user: User,
    changes: Mapping[str, str],
    versions: Mapping[str, int],
    note: str = "",
    sources: Sequence[Document] = (),
) -> list[LibraryFile]:
    """Only if each file is still at its version, which is 0 for a new one.

    `sources` are saved workflows that the texts were taken from, whose code is therefore not new.
    """
    gate.require(user, gate.Role.EDITOR)
    check_storable(changes)
    # Files include each other, so a change is judged against all the others as they will stay.
    list(LibraryFile.objects.select_for_update().order_by("pk").values_list("pk"))
    if not gate.allows(user, gate.Role.CODER):
        _check_code(user, changes, sources)
    files = []
    for path, text in changes.items():
        file, _ = LibraryFile.objects.get_or_create(path=path)
        if file.version != versions[path]:
            raise StaleFile(path)
        if not file.version or file.text != text:
            file.text, file.version = text, file.version + 1
            file.save()
            file.revisions.create(version=file.version, text=text, author=user, note=note)
        files.append(file)
    return files


def save_chain(user: User, name: str, steps: list[Any], workflow: Workflow) -> LibraryFile:
    """A new file, which includes those that define the chains that the steps use."""
    path, saved = f"chains/{name}.yaml", workflow.document()
    homes = Library().bundle(saved).homes
    taken = {*homes, *edit.section(saved, "chains")}
    taken.update(chain for file in LibraryFile.objects.all() for chain in chains_in(file.text))
    if name.lower() in map(str.lower, taken):
        raise ValidationError(f"There is a chain named {name} already. Choose another name.")
    used = {str(edit.chain_of(step)).lower() for step in steps}
    included = sorted({home for chain, home in homes.items() if chain.lower() in used})
    document = ({"include": included} if included else {}) | {"chains": {name: {"steps": steps}}}
    saving.check_storable(document)
    changes = {path: engine.text.dump(engine.bundling.moved(document, "", "chains"))}
    if problems := problems_of(path, changes):
        raise ValidationError(problems)
    return save_files(user, changes, {path: 0}, f"From {workflow}"[:NAME_LENGTH], [saved])[0]


def _check_code(user: User, changes: Mapping[str, str], sources: Sequence[Document]) -> None:
    before, after = Library(), Library(changes)
    saved = [before.bundle(source).document for source in sources]
    for path, text in changes.items():
        if before.read(path) == text:
            continue
        if not holds_chains(path):
            raise PermissionDenied(
                f"{path} is code that runs on the server, and you may not add or change it. "
                "Ask an admin for the permission to write code."
            )
        old, new = (library.bundle_of(path).document for library in (before, after))
        gate.check_code(user, [old, *saved], new)
    for _, document in _affected(changes):
        gate.check_code(user, before.bundle(document).document, after.bundle(document).document)


@transaction.atomic
def delete_file(file: LibraryFile) -> None:
    library = Library()
    others = LibraryFile.objects.exclude(pk=file.pk).values_list("path", flat=True)
    names = [str(workflow) for workflow, paths, _ in users() if file.path in paths]
    names += [p for p in others if holds_chains(p) and file.path in library.bundle_of(p).files]
    if names:
        raise ValidationError(f"{file} is used by {', '.join(names)}. Remove it there first.")
    file.delete()
