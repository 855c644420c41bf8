"""Makes a document self-contained: a *bundle* holds the chains and the code that it names.

Every file comes through a `Reader`, so that a server can offer its library and nothing of its disk.
A bundle names no file any more, so it can be frozen, hashed and sent to another machine.
"""

import ast
import copy
import json
import posixpath
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine import limits
from engine.errors import DocumentPath, Invalid, Problem, WorkflowError, choices, shorten
from engine.sql.types import lookup
from engine.workflow import edit
from engine.workflow.text import parse

#: Gives the text of the file at a normalised POSIX path, or None if there is none.
Reader = Callable[[str], str | None]
_KEYS = ("format", "description", "include", "chains")
_HOSTS_OWN = sys.stdlib_module_names | {"engine", "pyarrow"}


@dataclass
class Bundle:
    document: dict[str, Any]
    problems: list[Problem] = field(default_factory=list)
    #: The text of each file that was read, by its path.
    files: dict[str, str] = field(default_factory=dict)
    #: The file that defines each included chain, used or not.
    homes: dict[str, str] = field(default_factory=dict)


def from_folder(folder: Path) -> Reader:
    def read(path: str) -> str | None:
        try:
            if "\0" in path or not (folder / path).is_file():
                return None
            return decoded(folder / path)
        except OSError as error:
            raise Invalid(f"{shorten(path)} can't be read: {error.strerror}.") from None

    return read


def decoded(path: Path) -> str:
    if path.stat().st_size > limits.WORKFLOW_BYTES:
        raise Invalid(f"{path.name} is over the limit of {limits.WORKFLOW_BYTES:,} bytes.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise Invalid(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def bundle(
    document: Mapping[str, Any], read: Reader, scripts: bool = True, every: bool = False
) -> Bundle:
    """Takes any draft. Without `scripts`, a streaming step's files stay paths.

    Of the included chains it takes those that are used, or `every` one.
    """
    bundler = _Bundler(Bundle(copy.deepcopy(dict(document))), read, scripts)
    bundler.run(every)
    return bundler.made


def moved(document: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """A document from the folder `old`, naming the same files from the folder `new`."""

    def move(path: str) -> str:
        if posixpath.isabs(path) or not path:
            return path
        return posixpath.relpath(posixpath.join(_deep(old), path), _deep(new))

    result = copy.deepcopy(dict(document))
    if old != new:
        entries = [entry for _, step in edit.placed_steps(result) for entry in _file_entries(step)]
        if "include" in result:
            entries.append(edit.Entry(result, "include", "other"))
        for entry in entries:
            entry.rewrite(move)
    return result


def _deep(folder: str) -> str:
    """So that a path which leads out of the top folder keeps its two dots."""
    return posixpath.join("/", *"_" * 40, folder)


def _file_entries(step: object) -> Iterator[edit.Entry]:
    for entry in edit.step_entries(step):
        value = entry.holder[entry.key]
        if entry.widget == "code_file" and isinstance(value, str):
            if value not in edit.section(entry.holder, "modules"):
                yield entry
        elif (entry.widget, entry.key) == ("files", "files") and entry.texts:
            yield entry


@dataclass
class _Bundler:
    made: Bundle
    reader: Reader
    scripts: bool
    included: dict[str, Any] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)

    def run(self, every: bool) -> None:
        document = self.made.document
        for index, path in enumerate(edit.listed(document.pop("include", None) or [])):
            try:
                self.include(path, ())
            except Invalid as error:
                self.made.problems.append(Problem(("include", index), error.message))
        pending = [(place, step, "") for place, step in edit.placed_steps(document)]
        pending += [((), {"use": name}, "") for name in reversed(self.included) if every]
        while pending:
            place, step, folder = pending.pop()
            self.take_files(place, step, folder)
            name = lookup(edit.chain_of(step) or "", self.included)
            if name and isinstance(document.get("chains") or {}, dict):
                own = {"chains": {name: self.included.pop(name)}}
                document["chains"] = edit.section(document, "chains") | own["chains"]
                home = posixpath.dirname(self.made.homes[name])
                pending += [(place, step, home) for place, step in edit.placed_steps(own)]
        used = {edit.chain_of(step) for _, step in edit.placed_steps(document)} - {None}
        known = edit.section(document, "chains")
        if any(not lookup(str(name), known) for name in used) and self.included:
            # One of the others is probably meant, and the message should name it.
            document["chains"] = known | {name: {"steps": []} for name in self.included}

    def read(self, path: str) -> str | None:
        if path not in self.made.files:
            if (text := self.reader(path)) is None:
                return None
            self.made.files[path] = text
        return self.made.files[path]

    def require(self, path: str) -> str:
        if (text := self.read(path)) is None:
            raise Invalid(f"there is no file {shorten(path)}.")
        return text

    def include(self, given: object, through: tuple[str, ...]) -> None:
        if not isinstance(given, str):
            raise Invalid("give a list of files, such as [lib/cleaning.yaml].")
        path = _joined(posixpath.dirname(through[-1]) if through else "", given)
        if path in through:
            cycle = ", which includes ".join((*through[through.index(path) + 1 :], path))
            raise Invalid(f"the files form a cycle: {path} includes {cycle}. Remove one link.")
        if path in self.seen:
            return
        if len(through) >= limits.CHAIN_DEPTH:
            raise Invalid(f"includes are nested more than {limits.CHAIN_DEPTH} deep.")
        self.seen.add(path)
        try:
            library = parse(self.require(path))
        except WorkflowError as error:
            raise Invalid(f"{path}: {error}") from None
        if other := next((key for key in library if key not in _KEYS), None):
            hint = choices(other, _KEYS, "keys")
            raise Invalid(f"{path} has the key {other}, and may only define chains.{hint}")
        if not isinstance(library.get("chains") or {}, dict):
            raise Invalid(f"{path}: chains must be a mapping of names to chains.")
        for inner in edit.listed(library.get("include") or []):
            self.include(inner, (*through, path))
        for name, chain in edit.section(library, "chains").items():
            if taken := lookup(name, [*edit.section(self.made.document, "chains"), *self.included]):
                home = self.made.homes.get(taken, "this file")
                raise Invalid(f"{path} and {home} both define the chain {name}. Rename one.")
            self.included[name], self.made.homes[name] = chain, path

    def take_files(self, place: DocumentPath, step: object, folder: str) -> None:
        for entry in list(_file_entries(step)):
            if entry.widget == "files":
                self.take_scripts(entry, folder)
                continue
            path = _joined(folder, entry.holder[entry.key])
            try:
                modules = self.modules(path) | edit.section(entry.holder, "modules")
                entry.holder.update({entry.key: posixpath.basename(path), "modules": modules})
            except Invalid as error:
                kind = next(iter(edit.section(step)))
                self.made.problems.append(Problem((*place, entry.key), error.message, kind))

    def take_scripts(self, entry: edit.Entry, folder: str) -> None:
        """What can't be taken stays a path, for the step to report."""
        entry.rewrite(lambda path: posixpath.join(folder, path))
        texts = {}
        for written in entry.texts if self.scripts else ():
            path, mark, alias = written.rpartition("#")
            if not mark or "/" in alias:
                path, alias = written, ""
            try:
                texts[alias or posixpath.basename(path)] = self.require(_joined("", path))
            except Invalid:
                return
        if len(texts) == len(edit.listed(entry.holder[entry.key])):
            entry.holder[entry.key] = texts

    def modules(self, path: str) -> dict[str, str]:
        """A Python file, and the modules beside it that it imports, directly or through others."""
        folder, first = posixpath.split(path)
        found = {first: self.require(path)}
        pending = [first]
        while pending:
            importer = pending.pop()
            for module in _imports(found[importer], posixpath.dirname(importer)):
                for name in (f"{module}/__init__.py", f"{module}.py"):
                    text = None if name in found else self.read(_joined(folder, name))
                    if text is None:
                        continue
                    if (top := module.partition("/")[0]) in _HOSTS_OWN:
                        raise Invalid(f"{name} would hide the module {top}. Rename it.")
                    found[name] = text
                    pending.append(name)
        return found


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _imports(code: str, package: str) -> Iterator[str]:
    """What the code may import, as paths without an ending: a and a/b for `from a import b`."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # the step reports it
    for node in nodes:
        match node:
            case ast.Import(names):
                dotted = [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                above = package.split("/")[: package.count("/") + 2 - level] if level else []
                dotted = [".".join([*above, module or "", alias.name]) for alias in names]
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(_, "import_module"),
                [ast.Constant(str(name)), *_],
            ):
                dotted = [name]
            case _:
                continue
        for name in dotted:
            parts = [part for part in name.split(".") if part.isidentifier()]
            yield from ("/".join(parts[: end + 1]) for end in range(len(parts)))
