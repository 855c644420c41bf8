"""Commits: several renames in a run's folder, of which all happen or none does.

A commit first writes a marker that lists its renames. Until the marker is there, nothing has
changed. Once it is, whoever opens the folder rolls it forward with `recover`, so a kill, a full
disk or a power cut between two renames loses nothing, and no reader sees the state between them.
"""

import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from engine.storage import durable

HIDDEN = ".mrweb"
SCRATCH = Path(HIDDEN, "work")
MARKER = SCRATCH / "commit.json"


class Move(NamedTuple):
    """A rename that is safe to repeat: it is skipped if `source` is gone, or `target` is there."""

    source: Path
    target: Path
    #: Whether it goes ahead though `target` is there. No later move may then refill `source`.
    replaces: bool = False


class UnfinishedCommit(Exception):
    """The marker is written, and a rename fails. Not an OSError, which means nothing changed."""


def commit(folder: Path, moves: Sequence[Move]) -> None:
    """Makes the moves in order. What they bring in must be synced already."""
    recover(folder)
    listed = [(str(s.relative_to(folder)), str(t.relative_to(folder)), r) for s, t, r in moves]
    draft = (folder / MARKER).with_suffix(".draft")
    draft.write_text(json.dumps(listed))
    above = (folder / parent for source, *_ in listed for parent in Path(source).parents)
    durable.sync(draft, *above)
    draft.rename(folder / MARKER)
    with contextlib.suppress(UnfinishedCommit):  # a disk may be full for only a moment
        recover(folder)
    recover(folder)


def recover(folder: Path) -> None:
    """Rolls the folder's commit forward, if it has one, or waits for whoever is doing so."""
    marker = folder / MARKER
    if not os.path.lexists(marker):
        return
    try:
        with marker.open("r+b") as file:
            # In a folder such as /tmp, anyone can leave a marker that names other people's files.
            if folder.stat().st_mode & stat.S_ISVTX and marker.stat().st_uid != os.geteuid():
                return
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:
                durable.sync(marker.parent)
                for source, target, replaces in json.load(file):
                    _move(Move(_inside(folder, source), _inside(folder, target), replaces))
                marker.unlink()
                durable.sync(marker.parent)
    except (OSError, ValueError, TypeError) as error:
        if isinstance(error, FileNotFoundError) and not os.path.lexists(marker):
            return  # someone else has just finished it
        raise UnfinishedCommit(
            f"{getattr(error, 'strerror', None) or error}. New results are not all in place yet. "
            f"They are safe in {HIDDEN}/, and move when mrweb next opens the folder and can write."
        ) from error


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if ".." in Path(name).parts or not path.parent.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"{MARKER} names {name}, which is outside the folder")
    return path


def _move(move: Move) -> None:
    if os.path.lexists(move.source) and (move.replaces or not os.path.lexists(move.target)):
        durable.make_folder(move.target.parent)
        move.source.replace(move.target)
    # Each move is on the disk before the next, since run.json speaks for those around it.
    durable.sync(*(path.parent for path in (move.target, move.source) if path.parent.exists()))
