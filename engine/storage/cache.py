"""A folder of results that later runs may take in place of work. Any of it may be deleted.

An *entry* is a plain value with the files that it names, under a key that says all it depends on:

    FOLDER/KEY/manifest   a checksum; the tags and the files' checksums; the value
    FOLDER/KEY/0, 1, …    the files, as hard links where the file system allows
    FOLDER/ledger         sizes that add up to at least that of all entries

An entry appears and goes by one rename, and a reader links its files out before it checks them. So
runs share a folder without a lock, and nothing needs a sync: whatever is damaged, half written or
being evicted is a miss. An entry's own time is that of its last use.
"""

import contextlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from engine.storage import checksums, plain
from engine.storage.commits import HIDDEN
from engine.storage.plain import Renaming

DEFAULT_BYTES = 10 * 10**9
#: Within a run's folder, or one that is named to hold a cache. No input's glob takes it.
CACHE = Path(HIDDEN, "cache")
_MANIFEST, _DRAFT, _LEDGER = "manifest", "draft-", "ledger"
_KEY_LENGTH = 32
_OURS = re.compile(f"({_DRAFT})?[0-9a-f]{{{_KEY_LENGTH}}}")
#: What an entry counts for besides its files. It also bounds their number.
_ENTRY_BYTES = 32 * 1024
#: The cache leaves a tenth of the disk free, or this much if that is less.
_SPARE_BYTES = 10 * 10**9
_DRAFT_SECONDS = 3600
_LEDGER_LINES = 20_000


class _Entry(NamedTuple):
    last_use: float
    size: int
    path: Path


@dataclass
class Cache:
    folder: Path
    limit: int = DEFAULT_BYTES
    #: Other caches to read from.
    others: Sequence[Path] = ()
    #: The keys that were found, stored or touched through this object.
    used: set[str] = field(default_factory=set, init=False)
    _stored: set[str] = field(default_factory=set, init=False)
    #: How many more bytes this object may store.
    _room: int | None = field(default=None, init=False)

    def has(self, key: str) -> bool:
        """Quick, as it checks nothing. So `get` may still miss."""
        return any(os.access(f"{f}/{key[:_KEY_LENGTH]}", os.F_OK) for f in self._sources(key))

    def get(self, key: str, into: Path, rename: Renaming = None) -> Any:
        """The value, with its files linked into the folder `into`; or else None."""
        for folder in self._sources(key):
            entry, files = folder / key[:_KEY_LENGTH], list[Path]()
            try:
                header, text = _read_manifest(entry)
                for number, checksum in enumerate(header["files"]):
                    files.append(link(entry / str(number), into / uuid.uuid4().hex))
                    if checksums.of_file(files[-1]) != checksum:
                        raise ValueError("a file is damaged")
                value = plain.loads(text, files, rename)
            except (OSError, ValueError):
                for file in files:
                    file.unlink(missing_ok=True)
                continue
            self.touch([key])
            return value
        return None

    def put(
        self, key: str, value: object, tags: Collection[str] = (), rename: Renaming = None
    ) -> bool:
        """Stores or replaces an entry, if there is room. The files must never change again."""
        if not self.limit:
            return False
        text, files = plain.dumps(value, rename)
        draft = self.folder / f"{_DRAFT}{uuid.uuid4().hex}"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            size = _ENTRY_BYTES + len(text) + sum(file.stat().st_size for file in files)
            if self._room is None:
                self._room = min(self.limit, self._free())
            if size > self._room:
                return False
            self._room -= size
            draft.mkdir()
            for number, file in enumerate(files):
                link(file, draft / str(number))
            header = {"tags": sorted(tags), "files": list(map(checksums.of_new_file, files))}
            body = f"{json.dumps(header)}\n{text}".encode()
            (draft / _MANIFEST).write_bytes(f"{checksums.of_bytes(body)}\n".encode() + body)
            _remove(self.folder / key[:_KEY_LENGTH])
            with (self.folder / _LEDGER).open("a") as ledger:
                ledger.write(f"{size}\n")
            draft.rename(self.folder / key[:_KEY_LENGTH])
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            return False
        self._stored.add(key)
        self.used.add(key)
        return True

    def touch(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.used.add(key)
            with contextlib.suppress(OSError):
                os.utime(self.folder / key[:_KEY_LENGTH])

    def start_again(self) -> None:
        self._stored.clear()

    def size(self) -> int:
        return sum(entry.size for entry in self._entries())

    def trim(self) -> None:
        """Evicts what was used longest ago, until the limit holds and the disk has room."""
        ledger = self.folder / _LEDGER
        with contextlib.suppress(OSError, ValueError):
            sizes = list(map(int, ledger.read_text().split()))
            if sum(sizes) <= self.limit and self._free() >= 0 and len(sizes) < _LEDGER_LINES:
                return
        with contextlib.suppress(OSError):
            entries = sorted(self._entries())
            total = sum(entry.size for entry in entries)
            # A little more than needed, or each run would have to look at every entry.
            allowed = min(self.limit * 9 // 10, total + self._free())
            for entry in entries:
                if total > allowed:
                    _remove(entry.path)
                    total -= entry.size
            ledger.write_text(f"{total}\n")

    def drop_unused(self) -> None:
        used = {key[:_KEY_LENGTH] for key in self.used}
        self._drop(lambda entry: entry.name not in used)

    def forget(self, tag: str) -> None:
        def is_tagged(entry: Path) -> bool:
            try:
                return tag in _read_manifest(entry)[0]["tags"]
            except (OSError, ValueError):
                return True

        self._drop(is_tagged)

    def clear(self) -> None:
        self._drop(lambda entry: True)

    def _sources(self, key: str) -> Sequence[Path]:
        """What this object stored is not given back, so a run's work doesn't depend on timing."""
        return () if key in self._stored else (self.folder, *self.others)

    def _drop(self, unwanted: Callable[[Path], bool]) -> None:
        for entry in filter(unwanted, self._folders()):
            _remove(entry)

    def _free(self) -> int:
        disk = shutil.disk_usage(self.folder)
        return disk.free - min(disk.total // 10, _SPARE_BYTES)

    def _folders(self) -> Iterator[Path]:
        """The entries, and drafts that a crash left. Nothing else in the folder is ours."""
        for path in (path for path in self.folder.glob("*") if _OURS.fullmatch(path.name)):
            with contextlib.suppress(OSError):
                is_draft = path.name.startswith(_DRAFT)
                if not is_draft or path.stat().st_ctime < time.time() - _DRAFT_SECONDS:
                    yield path

    def _entries(self) -> Iterator[_Entry]:
        for folder in self._folders():
            with contextlib.suppress(OSError), os.scandir(folder) as files:
                size = _ENTRY_BYTES + sum(file.stat().st_size for file in files)
                yield _Entry(folder.stat().st_mtime, size, folder)


def link(source: Path, target: Path) -> Path:
    """A hard link costs nothing, and outlives the name that it came from."""
    try:
        os.link(source, target)
    except FileNotFoundError:
        raise
    except OSError:  # another file system
        shutil.copyfile(source, target)
    return target


def _read_manifest(entry: Path) -> tuple[dict[str, list[str]], str]:
    checksum, body = (entry / _MANIFEST).read_bytes().split(b"\n", 1)
    if checksums.of_bytes(body).encode() != checksum:
        raise ValueError("the manifest is damaged")
    header, text = body.decode().split("\n", 1)
    return json.loads(header), text


def _remove(entry: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(entry.rename(entry.with_name(f"{_DRAFT}{uuid.uuid4().hex}")))
