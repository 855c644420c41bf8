"""Finds the columns and types that an input's sample didn't show, by reading all of it."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from engine.inputs.errors import CutInsideRecord, Widen
from engine.inputs.read import read_split
from engine.inputs.source import Source, Split
from engine.inputs.splits import join_splits, plan_splits
from engine.sql.connection import connect
from engine.sql.types import is_nested
from engine.storage.errors import InputError

_SPLIT_BYTES = 8 * 2**20


def may_gain_columns(source: Source) -> bool:
    return source.format in ("json", "jsonl") or any(file.layout.spare for file in source.files)


def open_columns(source: Source) -> list[str]:
    """Those that may gain a type, or a part of one."""
    is_json = source.format in ("json", "jsonl")
    return [
        column.name
        for column in source.recipe.columns
        if column.open_shape or (is_json and is_nested(column.type) and not column.declared)
    ]


def discoveries(source: Source, deadline: float) -> Iterator[Source]:
    """The source anew after each discovery, until its end or a time of `time.monotonic`."""
    with (
        tempfile.TemporaryDirectory() as folder,
        connect([Path(folder)]) as connection,
        closing(plan_splits(source, _SPLIT_BYTES, Path(folder))) as splits,
        suppress(InputError),  # the run reports it
    ):
        for split in splits:
            while True:
                files = {file.name: file for file in source.files}
                fragments = tuple(replace(f, file=files[f.file.name]) for f in split.fragments)
                own, columns = Split(source.recipe, fragments), open_columns(source)
                try:
                    read_split(connection, own, columns, numbered=False, max_bad=0).close()
                    break
                except CutInsideRecord:
                    split = join_splits(split, next(splits))
                except Widen as widen:
                    yield (source := source.widened(widen))
            split.release()
            if time.monotonic() > deadline:
                return
