"""`mrweb push` and `mrweb pull`."""

import argparse
import difflib
import hashlib
import json
import posixpath
import urllib.parse
from pathlib import Path
from typing import Any

import engine
from engine import WorkflowError, bundling, edit
from mrweb.cli import client, display

_LOCK, _PRIVATE = "mrweb.lock", ".mrweb-sync"


class _Checkout:
    """The folder that paths on the server start from, and what it has seen of one server.

    `pulled` is kept in git, so that a push from CI may replace what someone pulled and committed.
    `synced` is this checkout's own.
    """

    def __init__(self, file: Path, server: str) -> None:
        above = file.resolve().parents
        marked = (p for p in above if any((p / m).exists() for m in (".git", _LOCK, _PRIVATE)))
        self.root = next(marked, Path.cwd().resolve())
        self._files = {"pulled": self.root / _LOCK, "synced": self.root / _PRIVATE / "state.json"}
        self._states = {key: _read_state(file) for key, file in self._files.items()}
        self.pulled, self.synced = (own.setdefault(server, {}) for own in self._states.values())

    def path_of(self, file: Path) -> str:
        if not file.resolve().is_relative_to(self.root):
            raise WorkflowError(f"{file} is outside {self.root}. Work from a folder that holds it.")
        return file.resolve().relative_to(self.root).as_posix()

    def note(self, path: str, state: str, text: str) -> None:
        self.synced[path] = {"state": state, "text": _hash(text)}

    def save(self) -> None:
        (self.root / _PRIVATE).mkdir(exist_ok=True)
        (self.root / _PRIVATE / ".gitignore").write_text("*\n")
        for key, file in self._files.items():
            if kept := {server: own for server, own in self._states[key].items() if own}:
                file.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


def _read_state(file: Path) -> dict[str, dict[str, Any]]:
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except (ValueError, TypeError):
        raise WorkflowError(f"{file} is damaged. Delete it, and pull again.") from None


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def push(args: argparse.Namespace) -> int:
    checkout = _Checkout(args.files[0], args.server)
    workflows, files, problems = dict[str, str](), dict[str, str](), []
    for file in (file for file in args.files if not file.name.endswith(".test.yaml")):
        path, document = checkout.path_of(file), _document(file)
        if edit.is_library(document):
            document = {"include": [path]}
        else:
            workflows[path] = _text(file)
            document = bundling.moved(document, posixpath.dirname(path), "")
        made = bundling.bundle(document, bundling.from_folder(checkout.root), every=True)
        problems += [f"{file}: {problem}" for problem in made.problems]
        files |= made.files
    for path in files:
        checkout.path_of(checkout.root / path)
    if problems:
        raise WorkflowError("\n".join([*problems, "Nothing was pushed."]))

    def sent(texts: dict[str, str]) -> list[dict[str, object]]:
        return [
            {
                "path": path,
                "text": text,
                "synced": checkout.synced.get(path, {}).get("state"),
                "pulled": checkout.pulled.get(path),
            }
            for path, text in texts.items()
        ]

    body = {"workflows": sent(workflows), "files": sent(files)}
    answers = client.call(
        args.server, "sync/push", body | {"dry_run": args.dry_run, "force": args.force}
    )
    for answer in answers:
        path, action = answer["path"], answer["action"]
        would = "would be " if args.dry_run and action != "unchanged" else ""
        link = f" ({urllib.parse.urljoin(args.server, answer['url'])})" if answer["url"] else ""
        print(display.harmless(f"{path}: {would}{action}{link}"))
        if args.dry_run and action == "updated":
            print(display.harmless(answer["difference"]))
        checkout.note(path, answer["state"], (files | workflows)[path])
    if not args.dry_run:
        checkout.save()
    return 0


def _document(file: Path) -> dict[str, Any]:
    try:
        return engine.text.read(file)
    except WorkflowError as error:
        raise WorkflowError(f"{file}: {error}") from None


def _text(file: Path) -> str:
    try:
        return bundling.decoded(file)
    except (OSError, engine.Invalid) as error:
        raise WorkflowError(f"{file} can't be read: {error}") from None


def pull(args: argparse.Namespace) -> int:
    if args.name and len(args.files) > 1:
        raise WorkflowError("--name is that of one workflow. Give one file.")
    checkout, arrived = _Checkout(args.files[0], args.server), dict[str, Any]()
    for file in (file for file in args.files if not file.name.endswith(".test.yaml")):
        name = args.name or (_document(file).get("name") if file.exists() else None)
        query = {"path": checkout.path_of(file)} | ({"name": name} if name else {})
        answer = client.call(args.server, f"sync/pull?{urllib.parse.urlencode(query)}")
        arrived |= {own["path"]: own for own in (*answer["files"], answer["workflow"]) if own}
    present = {path: _present(checkout, path) for path in arrived}
    edited = [
        path
        for path, own in arrived.items()
        if (text := present[path]) not in (None, own["text"])
        and _hash(str(text)) not in (*own["replaces"], checkout.synced.get(path, {}).get("text"))
    ]
    if edited and not args.force:
        raise WorkflowError(
            f"Changed here and not pushed: {', '.join(edited)}. Commit that, pull with --force, "
            "and merge the two in git. Nothing was pulled."
        )
    would = "would be " if args.dry_run else ""
    for path, own in arrived.items():
        is_same = present[path] == own["text"]
        action = "created" if present[path] is None else "updated"
        print(f"{path}: {'unchanged' if is_same else f'{would}{action}'}")
        if args.dry_run and present[path] and not is_same:
            sides = (str(present[path]).splitlines(), own["text"].splitlines())
            lines = difflib.unified_diff(*sides, f"local/{path}", f"server/{path}", lineterm="")
            print(display.harmless("\n".join(lines)))
        if not (is_same or args.dry_run):
            (checkout.root / path).parent.mkdir(parents=True, exist_ok=True)
            (checkout.root / path).write_bytes(own["text"].encode())
        checkout.note(path, own["state"], own["text"])
        checkout.pulled[path] = own["state"]
    if not args.dry_run:
        checkout.save()
    return 0


def _present(checkout: _Checkout, path: str) -> str | None:
    """The text that a pull would replace. A server can't make it write just anywhere."""
    if not path.isprintable() or any(part[:1] in ("", ".") for part in path.split("/")):
        raise WorkflowError(f"The server sent the path {path!r}, which is not a plain one.")
    checkout.path_of(file := checkout.root / path)
    return _text(file) if file.exists() else None
