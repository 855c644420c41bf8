"""Opens a run's inputs again as that run saw them. Text that has grown since is read as it was."""

import datetime
import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.inputs import InputError, InputFile, Place, Source, Widen
from engine.inputs.detect.opening import open_listed
from engine.inputs.source import Column, Recipe
from engine.results.record import FILE_FIELDS
from engine.storage.connections import Bucket, Connections
from engine.storage.contents import SETTLED_NS, Contents
from engine.storage.files import Stamp
from engine.storage.objects import StoredObject
from engine.storage.s3 import bucket_and_key
from engine.trace.answer import TraceError


def reopen(recorded: Mapping[str, Any], now: datetime.datetime, known: Connections) -> Source:
    """With the types that were guessed."""
    if recorded.get("in_a_database"):
        raise TraceError("An input is in a database, and the rows that the run read weren't kept.")
    holding = functools.cache(lambda name: known.named(name) if name else known.machines_own())
    try:
        files = tuple(
            _as_listed(file, holding(file["object"][2]))
            if "object" in file
            else _unchanged(file, now)
            for file in recorded["files"]
        )
        return open_listed(recorded["settings"], files)
    except InputError as error:
        raise TraceError(f"An input can't be read any more: {error}") from None


def with_types(source: Source, recorded: Mapping[str, Any], types: Mapping[str, str]) -> Source:
    if wider := dict(types.items() - source.columns.items()):
        source = source.widened(
            Widen({c: t for c, t in types.items() if c in wider}, Place("", None), "")
        )
    exact = {each["name"]: Column(**each) for each in recorded["columns"]}
    columns = tuple(
        exact[c.name] if c.name in exact and exact[c.name].type == c.type else c
        for c in source.recipe.columns
    )
    return replace(source, recipe=replace(source.recipe, columns=columns))


def stand_in(types: Mapping[str, str]) -> Source:
    """For an input that is lost, so that the jobs which don't read it can still be checked."""
    recipe = Recipe("lines", tuple(Column(column, type_) for column, type_ in types.items()))
    return Source(recipe, (InputFile(Path(), "", 0, Stamp(0, 0, 0, 0)),), {}, ())


def _as_listed(recorded: Mapping[str, Any], remote: object) -> InputFile:
    """Any read of an object that has been replaced since will fail."""
    address, etag, name = recorded["object"]
    if not isinstance(remote, Bucket):
        raise InputError(f"connection {name} no longer leads to S3.")
    stamp, where = Stamp(*recorded["stamp"]), bucket_and_key(remote.address(address))
    stored = StoredObject(*where, etag, stamp.size, remote.store, name)
    fields = {key: recorded[key] for key in FILE_FIELDS}
    return InputFile(path=Path(recorded["path"]), stamp=stamp, remote=stored, **fields)


def _unchanged(recorded: Mapping[str, Any], now: datetime.datetime) -> InputFile:
    path, then, remedy = (
        Path(recorded["path"]),
        Stamp(*recorded["stamp"]),
        "Run the workflow again.",
    )
    try:
        stamp = Stamp.of(path.stat())
    except OSError:
        raise TraceError(f"{recorded['name']}, which the run read, is gone. {remedy}") from None
    file = InputFile(path=path, stamp=stamp, **{key: recorded[key] for key in FILE_FIELDS})
    was_settled = now.timestamp() * 1e9 - then.ctime_ns > SETTLED_NS
    if stamp == then and (was_settled or not recorded["hash"]):
        return file
    if not recorded["hash"]:
        raise TraceError(
            f"{file.name} has been written to or moved since the run, which had no need to hash "
            f"it. So it can't be told whether it has only grown. {remedy}"
        )
    may_fit = (
        stamp.size >= file.stored_size
        if file.ends or file.lacks_line_end
        else stamp.size == then.size
    )
    if not may_fit or Contents().of(file) != recorded["hash"]:
        raise TraceError(f"{file.name} has changed since the run read it. {remedy}")
    return file
