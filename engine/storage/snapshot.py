"""A snapshot of files that may be growing or being rotated: what they held at one moment.

Each file counts up to the size that it had when it was listed, less a last line that was still
being written. Nothing is copied or locked. Instead every read checks that the snapshot's bytes are
still there (`files.opened`), and a run that finds otherwise takes a new snapshot.
"""

import contextlib
import functools
import glob
import itertools
import os
import re
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from engine.frozen import frozen
from engine.storage.errors import InputError
from engine.storage.files import (
    BLOCK,
    CODECS,
    END_BYTES,
    Changed,
    StoredFile,
    ends,
    open_stored,
    stamp,
)  # fmt: skip

Files = tuple[StoredFile, ...]

#: After so long without a change, a rotation has ended, and a line without an end is whole.
_ROTATION_SECONDS, _LINE_SECONDS = 1.0, 0.25
_PAUSE_SECONDS, _PATIENCE_SECONDS = 0.02, 120
_LINE_FORMATS = ("lines", "bytes", "csv", "jsonl")
#: The zero is the rest of a line end in UTF-16.
_LAST_LINE_END = re.compile(rb"(?s:.*)[\n\r]\0?")


@frozen
class Watch:
    """How a run takes its snapshots. Without one, a snapshot never waits."""

    #: The files that were seen to grow during the run.
    growing: Collection[Path] = ()


def snapshot(
    listing: Callable[[], Files], format_of: Callable[[Files], str], watch: Watch | None
) -> Files:
    """Lists the files until they have kept their names for as long as listing them takes."""
    growing, deadline = set(watch.growing if watch else ()), time.monotonic() + _PATIENCE_SECONDS
    writers = functools.cache(_open_for_writing)

    def is_being_written(path: Path) -> bool:
        return path in growing or str(path) in writers()

    while True:
        try:
            format_ = format_of(files := listing())
            if files[0].remote:  # an object never grows, and is replaced at one stroke
                return files
            taken = tuple(_taken(file, format_, is_being_written) for file in files)
            if watch and _changed_lately(files):
                _require_steady(taken, listing(), growing)
                _require_rotated(taken)
            return taken
        except Changed as changed:
            if not watch:
                raise
            if time.monotonic() > deadline:
                message = "it is still being copied or packed. Run again once that has ended."
                raise InputError(message, changed.file) from None
        time.sleep(_PAUSE_SECONDS)


def _taken(file: StoredFile, format_: str, is_being_written: Callable[[Path], bool]) -> StoredFile:
    if not file.is_seekable or format_ not in _LINE_FORMATS:
        return file
    with open_stored(file) as stored:
        if stamp(stored).inode != file.stamp.inode or stamp(stored).size < file.size:
            raise Changed(file)
        stored.seek(max(0, file.size - END_BYTES))
        tail = stored.read(min(file.size, END_BYTES))
        is_ended = not tail or tail.removesuffix(b"\0").endswith((b"\n", b"\r"))
        may_be_in_quotes = format_ == "csv" and b'"' in tail
        is_written = (may_be_in_quotes or not is_ended) and is_being_written(file.path)
        if not is_ended and not is_written:
            return replace(file, lacks_line_end=True)
        size = file.size if is_ended else _after_last_line(stored, file.size)
        return replace(
            file, size=size, ends=ends(stored, size), unfinished=is_written and format_ == "csv"
        )


def _after_last_line(stored: BinaryIO, size: int) -> int:
    for end in range(size, 0, -BLOCK):
        start = stored.seek(max(0, end - BLOCK))
        if found := _LAST_LINE_END.match(stored.read(min(size, end + 1) - start)):
            return start + found.end()
    return 0


def _open_for_writing() -> set[str]:
    """The files that processes have open to write, as far as the system shows them to us."""
    paths = set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):  # noqa: PTH207
        with contextlib.suppress(OSError):
            if os.lstat(descriptor).st_mode & stat.S_IWUSR:
                paths.add(os.readlink(descriptor))  # noqa: PTH115
    return paths


def _age(changed_ns: int) -> float:
    """A time in the future, as from another machine's clock, says as little as an old one."""
    return abs(time.time_ns() - changed_ns) / 1e9


def _changed_lately(files: Files) -> bool:
    times = [file.stamp.ctime_ns for file in files]
    with contextlib.suppress(OSError):
        times += [folder.stat().st_ctime_ns for folder in {file.path.parent for file in files}]
    return min(map(_age, times)) < _ROTATION_SECONDS


def _require_steady(taken: Files, again: Files, growing: set[Path]) -> None:
    """The second listing must have the same files, of which text may have grown."""
    for old, new in itertools.zip_longest(taken, again):
        if not old or not new or (old.name, old.stamp.inode) != (new.name, new.stamp.inode):
            raise Changed(old or new)
    for old, new in zip(taken, again, strict=True):
        has_grown = new.stamp.size > old.stamp.size
        if has_grown:
            growing.add(old.path)
        if old.stamp.size != new.stamp.size and not (has_grown and old.ends):
            raise Changed(old)
        if old.lacks_line_end and _age(old.stamp.mtime_ns) < _LINE_SECONDS:
            raise Changed(old)


def _require_rotated(files: Files) -> None:
    """While access.log is being copied to access.log.1, or that is packed, both have its lines."""
    by_name = {file.name: file for file in files}
    for copy in files:
        if _age(copy.stamp.ctime_ns) < _ROTATION_SECONDS:
            for mark in re.finditer(r"[-._]", copy.name):
                original = by_name.get(copy.name[: mark.start()])
                if original and (copy.name[mark.start() :] in CODECS or _begins(original, copy)):
                    raise Changed(copy)


def _begins(original: StoredFile, copy: StoredFile) -> bool:
    if not 0 < copy.stamp.size <= original.stamp.size:
        return False
    with open_stored(original) as first, open_stored(copy) as second:
        return first.read(END_BYTES).startswith(second.read(END_BYTES))
