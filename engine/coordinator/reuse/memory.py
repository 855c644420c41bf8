"""A run's view of the cache, and the parts that all keys are made of."""

import functools
import importlib.metadata
import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.code.python.modules import stamp
from engine.digest import digest
from engine.frozen import frozen
from engine.inputs import InputFile
from engine.inputs.source import Fragment
from engine.sizes import parse_size
from engine.steps.registry import KINDS
from engine.storage import checksums
from engine.storage.cache import CACHE, DEFAULT_BYTES, Cache
from engine.storage.contents import Contents
from engine.storage.files import Stamp
from engine.storage.plain import Renaming
from engine.task.messages import ChannelRange
from engine.workflow.check import Request
from engine.workflow.model import Checked

_LIBRARIES = ("mrweb", "duckdb", "pyarrow", "pystemmer", "python-calamine")


@frozen
class Reuse:
    """What a caller asks for."""

    resume: Path | None = None
    #: A shared one, in place of that in the run's folder.
    cache: Cache | None = None
    fresh: bool = False


@dataclass(eq=False)
class Memory:
    cache: Cache
    #: A shared cache holds outputs too. A run's own leaves that to its folder.
    is_shared: bool
    #: The folders of runs whose jobs may be reused.
    earlier: Sequence[Path]
    #: Where the files of entries are linked to.
    scratch: Path
    #: By input, in lower case. What comes from one is filed under its tag, to be deleted by it.
    tags: Mapping[str, str]
    #: Nothing is reused, though the cache is still filled.
    fresh: bool
    contents: Contents = field(default_factory=Contents)
    #: Entries from before the run's folder was claimed, when nothing may be written yet.
    postponed: list[tuple[str, object, list[str], Renaming]] = field(default_factory=list)

    @staticmethod
    def of(request: Request, scratch: Path, wanted: Reuse) -> "Memory":
        out = request.access.out
        earlier = list(dict.fromkeys(filter(None, (wanted.resume, out))))
        cache = wanted.cache or cache_in(out or scratch)
        cache = replace(cache, others=[r / CACHE for r in earlier if r / CACHE != cache.folder])
        tags = {name.lower(): place.tag for name, place in request.locations.items() if place.tag}
        return Memory(cache, bool(wanted.cache), earlier, scratch, tags, wanted.fresh)

    def recall_contents(self, checked: Checked) -> None:
        for name in checked.inputs:
            self.contents.blocks |= self.get(self._contents_key(checked, name)) or {}

    def close(self, checked: Checked, succeeded: bool) -> None:
        """A run's own cache keeps only what that run used, so it doesn't grow night after night."""
        for entry in self.postponed:
            self.cache.put(*entry)
        for name, source in checked.inputs.items():
            if blocks := self.contents.worth_keeping(source.files):
                self.cache.put(self._contents_key(checked, name), blocks, self.tags_of([name]))
        if succeeded and not self.is_shared:
            self.cache.drop_unused()
        self.cache.trim()

    def has(self, key: str) -> bool:
        return not self.fresh and self.cache.has(key)

    def get(self, key: str, rename: Renaming = None) -> Any:
        return None if self.fresh else self.cache.get(key, self.scratch, rename)

    def key(self, *parts: object) -> str:
        return digest([versions(), *parts])

    def bytes_of(self, fragment: Fragment) -> object:
        contents = self.contents.of(fragment.file, *fragment.stored_range)
        place = fragment.start, fragment.end, fragment.first, fragment.last, fragment.lines_before
        return contents, *place

    def tags_of(self, inputs: Iterable[str]) -> list[str]:
        return sorted({tag for name in inputs if (tag := self.tags.get(name.lower()))})

    def _contents_key(self, checked: Checked, name: str) -> str:
        return digest(["contents", checked.name, name, self.tags_of([name])])


def cache_in(folder: Path) -> Cache:
    given = os.environ.get("MRWEB_CACHE_SIZE")
    limit = parse_size(given, "MRWEB_CACHE_SIZE", 0) if given else DEFAULT_BYTES
    return Cache(folder.resolve() / CACHE, limit)


def settings_of(file: InputFile) -> InputFile:
    """How a file is read, without where it is, how large it is or when it was written."""
    return InputFile(
        Path(),
        file.compression or "",
        0,
        Stamp(0, 0, 0, 0),
        member=file.member,
        unfinished=file.unfinished,
        layout=file.layout,
        constants=file.constants,
    )


def by_tokens(slices: Iterable[ChannelRange]) -> object:
    return [(piece.token, piece.start, piece.stop, piece.rows) for piece in slices]


def stamps(paths: Iterable[Path]) -> list[object]:
    """Of a step's files and folders."""
    return [(p, stamp(str(p))) for path in paths for p in (path, *sorted(path.rglob("*")))]


def are_unchanged(modules: Mapping[str, list[int] | None]) -> bool:
    return all(then and stamp(path) == then for path, then in modules.items())


def versions() -> str:
    return digest([_own_versions(), KINDS.plugin_versions])


@functools.cache
def _own_versions() -> str:
    """The engine counts by its source, which can change while its version doesn't."""
    source = bytearray()
    for folder, inner, names in os.walk(Path(__file__).parents[2]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith((".py", ".c", ".h"))):
            with io.FileIO(f"{folder}/{name}") as file:
                source += file.readall()
    libraries = map(importlib.metadata.version, _LIBRARIES)
    return digest([checksums.of_bytes(memoryview(source)), sys.version, *libraries])
