"""What a run keeps so that it can be traced: its document, its parameters and which bytes it read.

The record is private, since it names paths. It is written once the run is in place, and has the
run's `now`, so that one which a crash left of an earlier run is never taken for this one's.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.inputs import InputFile, Source
from engine.results.folder import RECORD
from engine.storage import durable
from engine.storage.commits import SCRATCH
from engine.storage.contents import Contents
from engine.workflow.check import Request

#: Of a listed file: all that opening it again takes, besides its path and its stamp.
FILE_FIELDS = ("name", "size", "outer_size", "member", "ends", "lacks_line_end", "unfinished")


def write(
    folder: Path,
    request: Request,
    sources: Mapping[str, Source],
    contents: Contents,
    limits: Mapping[str, object],
    widened: Mapping[str, object],
) -> None:
    """Reads no input: a file has a hash here only if the run had made it for its cache.

    `widened` has, by job and input, the types that the job found in place of the guessed ones.
    """

    def described(file: InputFile) -> dict[str, object]:
        found: dict[str, object] = {key: getattr(file, key) for key in FILE_FIELDS}
        if stored := file.remote:
            found["object"] = [stored.address, stored.etag, stored.connection]
        return found | {"path": str(file.path), "stamp": file.stamp, "hash": contents.known(file)}

    record = {
        "now": request.now.isoformat(),
        "document": request.document,
        "params": dict(request.params),
        "folder": request.folder,
        **limits,
        "widened": widened,
        "inputs": {
            name: {
                "settings": source.origin[0],
                "in_a_database": bool(source.wanted),
                "files": list(map(described, source.origin[1])),
                "columns": list(map(vars, source.recipe.columns)),
            }
            for name, source in sources.items()
        },
    }
    draft = folder / SCRATCH / RECORD.name
    with contextlib.suppress(
        OSError
    ):  # the results are in place, and a trace will say what it lacks
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(json.dumps(record, default=str))
        durable.sync(draft)
        durable.sync(draft.replace(folder / RECORD).parent)


def read(folder: Path, report: Mapping[str, Any]) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("now") == report.get("now") else None
