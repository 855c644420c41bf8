"""The server's side of `mrweb push` and `mrweb pull`.

A workflow's or a file's *state* is a hash of what it says. A push may replace only a state that its
sender has seen. A fresh checkout, as in CI, has seen none, and may replace what a push left.
"""

import difflib
import hashlib
import posixpath
from dataclasses import dataclass
from typing import Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from ninja import Field, Schema
from ninja.errors import HttpError

import engine
from engine import WorkflowError, bundling, patching
from mrweb.accounts.models import User
from mrweb.workflows import exchange, inspecting, library, library_changes, saving
from mrweb.workflows.library import Library
from mrweb.workflows.models import NAME_LENGTH, Document, LibraryFile, Workflow, to_text

NOTE = "Pushed"


class Sent(Schema):
    path: str = Field(description="From the top of the repository.")
    text: str
    synced: str | None = Field(
        None, description="Its `state` at this checkout's last push or pull."
    )
    pulled: str | None = Field(None, description="Its `state` at the last pull that was committed.")


class Push(Schema):
    workflows: list[Sent] = []
    files: list[Sent] = Field([], description="The files of chains and code that they name.")
    dry_run: bool = False
    force: bool = Field(False, description="Replace changes made here, and break other workflows.")


class Pushed(Schema):
    path: str
    action: Literal["created", "updated", "unchanged"]
    state: str
    difference: str
    url: str | None = None


class Pulled(Schema):
    path: str
    text: str
    state: str
    replaces: list[str] = Field(description="The SHA-256 of each text that this one came from.")


class Pull(Schema):
    workflow: Pulled | None
    files: list[Pulled]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _state(document: Document, source: str) -> str:
    """A comment counts. Moving a box in the designer is no change that a push could undo."""
    return _hash(to_text([exchange.without_layout(document), source]))


def _as_file(workflow: Workflow, path: str) -> str:
    """The workflow as a file at this path. It has a layout only if it was given with one."""
    document = workflow.document()
    if not (workflow.source and "layout" in engine.text.parse(workflow.source)):
        document = exchange.without_layout(document)
    return patching.patched(workflow.source, bundling.moved(document, "", posixpath.dirname(path)))


def _named(name: str, path: str) -> Workflow | None:
    """The workflow that was pushed under this name, even if it was renamed here, or that has it."""
    if not (name.isprintable() and path.isprintable()):
        return None
    if pushed := Workflow.objects.filter(path=path, pushed_name=name).first():
        return pushed
    found = list(Workflow.objects.filter(name=name))
    if len(found) > 1:
        raise HttpError(409, f"The server has {len(found)} workflows named {name}. Rename some.")
    return next(iter(found), None)


@dataclass
class _Arrival:
    sent: Sent
    document: Document
    stored: Workflow | None


def _arrival(sent: Sent) -> _Arrival:
    library.check_path(sent.path)
    try:
        document = bundling.moved(exchange.read(sent.text), posixpath.dirname(sent.path), "")
    except WorkflowError as error:
        raise ValidationError(f"{sent.path}: {error}") from error
    name = document.get("name")
    if not (isinstance(name, str) and 0 < len(name) <= NAME_LENGTH and name.isprintable()):
        raise ValidationError(f"{sent.path} needs a name, by which the server finds it. Add one.")
    return _Arrival(sent, document, _named(name, sent.path))


def _is_unseen(sent: Sent, new: str, present: str, pushed: str) -> bool:
    return present not in (new, sent.synced, sent.pulled) and bool(sent.synced or present != pushed)


def push(user: User, body: Push) -> list[Pushed]:
    """All or nothing."""
    arrivals = [_arrival(sent) for sent in body.workflows]
    names = [arrival.document["name"] for arrival in arrivals]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValidationError(f"Two of these workflows are named {repeated}. Rename one.")
    texts = {sent.path: sent.text for sent in body.files}
    library_changes.check_storable(texts)
    stored = {file.path: file for file in LibraryFile.objects.filter(path__in=texts)}
    changes = {p: text for p, text in texts.items() if p not in stored or stored[p].text != text}
    if not body.force:
        _refuse_unseen_changes(body, arrivals, stored)
    _refuse_invalid(arrivals, changes, body.force)
    with transaction.atomic():
        versions = {path: stored[path].version if path in stored else 0 for path in texts}
        answers = []
        for file in library_changes.save_files(user, texts, versions, NOTE):
            LibraryFile.objects.filter(pk=file.pk).update(pushed=(state := _hash(file.text)))
            old = stored[file.path].text if file.path in stored else None
            answers.append(_answer(file.path, old, file.text, state))
        answers += [_store(user, arrival) for arrival in arrivals]
        if body.dry_run:
            transaction.set_rollback(True)
    return [a.model_copy(update={"url": None}) for a in answers] if body.dry_run else answers


def _refuse_unseen_changes(
    body: Push, arrivals: list[_Arrival], stored: dict[str, LibraryFile]
) -> None:
    paths = [
        a.sent.path
        for a in arrivals
        if a.stored
        and _is_unseen(
            a.sent,
            _state(a.document, a.sent.text),
            _state(a.stored.document(), a.stored.source),
            a.stored.pushed,
        )
    ]
    paths += [
        sent.path
        for sent in body.files
        if (file := stored.get(sent.path))
        and _is_unseen(sent, _hash(sent.text), _hash(file.text), file.pushed)
    ]
    if paths:
        raise HttpError(
            409,
            f"Changed on the server since the last push or pull: {', '.join(paths)}. "
            "Pull first, or replace those changes with --force.",
        )


def _refuse_invalid(arrivals: list[_Arrival], changes: dict[str, str], force: bool) -> None:
    after = Library(changes)
    problems = [
        f"{arrival.sent.path}: {inspecting.worded(problem)}"
        for arrival in arrivals
        for problem in inspecting.describe(arrival.document, after)["problems"]
    ]
    for path in changes:
        if not problems and library.holds_chains(path) and library.chains_in(changes[path]):
            problems += [f"{path}: {own}" for own in library_changes.problems_of(path, changes)]
    if not (problems or force):
        own = [arrival.stored for arrival in arrivals if arrival.stored]
        problems = [
            f"This would break {workflow}, which only --force allows: {problem}"
            for workflow, problem in library_changes.broken_by(changes, own)
        ]
    if problems:
        raise ValidationError(problems)


def _store(user: User, arrival: _Arrival) -> Pushed:
    sent, workflow, document = arrival.sent, arrival.stored, arrival.document
    old, version = (_as_file(workflow, sent.path), workflow.version) if workflow else (None, None)
    present = workflow.document() if workflow else {}
    if "layout" in present and "layout" not in document:
        document = document | {"layout": present["layout"]}
    if workflow is None or to_text(present) != to_text(document):
        workflow = saving.save_document(user, document, workflow, version=version, note=NOTE)
    state = _state(workflow.document(), sent.text)
    Workflow.objects.filter(pk=workflow.pk).update(
        source=sent.text,
        path=sent.path,
        pushed=state,
        pushed_name=workflow.name,
        pushed_text=_hash(sent.text),
    )
    return _answer(sent.path, old, sent.text, state, workflow.get_absolute_url())


def _answer(path: str, old: str | None, new: str, state: str, url: str | None = None) -> Pushed:
    sides = ((old or "").splitlines(), new.splitlines(), f"server/{path}", f"local/{path}")
    return Pushed(
        path=path,
        action="created" if old is None else "unchanged" if old == new else "updated",
        state=state,
        difference="\n".join(difflib.unified_diff(*sides, lineterm="")),
        url=url,
    )


def pull(path: str, name: str | None) -> Pull:
    """The workflow of this name, or else the workflow or the library's file that has this path."""
    library.check_path(path)
    workflow = _named(name, path) if name else Workflow.objects.filter(path=path).first()
    if workflow:
        document, replaces = workflow.document(), [workflow.pushed_text]
        text = _as_file(workflow, path)
        own = Pulled(
            path=path, text=text, state=_state(document, workflow.source), replaces=replaces
        )
        paths = bundling.bundle(document, Library().read, every=True).files
    elif name or not (paths := Library().bundle_of(path).files):
        raise HttpError(404, f"The server has no workflow named {name}." if name else
                        f"Nothing was pushed as {path}. Name a workflow with --name.")  # fmt: skip
    files = [
        Pulled(
            path=file.path,
            text=file.text,
            state=_hash(file.text),
            replaces=[_hash(text) for text in file.revisions.values_list("text", flat=True)],
        )
        for file in LibraryFile.objects.filter(path__in=paths)
    ]
    return Pull(workflow=own if workflow else None, files=files)
