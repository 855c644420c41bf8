"""Keeps intermediate rows for as long as they are needed, and reuses an earlier run's jobs."""

import functools
import hashlib
import importlib.metadata
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.code.python.modules import stamp
from engine.digest import digest
from engine.ids import Channel, InputId, JobId, Ref
from engine.inputs.source import InputFile
from engine.report import JobReport
from engine.results.folder import read_report
from engine.sql.expressions import Effects
from engine.sql.types import Schema
from engine.storage.commits import HIDDEN
from engine.task.messages import ChannelFile
from engine.workflow.model import Checked, CheckedJob

Channels = dict[Channel, list[ChannelFile]]
_LIBRARIES = ("mrweb", "duckdb", "pyarrow", "pystemmer", "python-calamine")
_INDEX = "index.json"


def fingerprints(checked: Checked, inputs: Mapping[str, Any]) -> dict[JobId, str | None]:
    """For each job, a digest of all that its results depend on, or None if they may differ anyway.

    A job's operations hold the values of its parameters and of the clock.
    """
    sources = {
        name: digest([inputs[name], source.recipe, list(map(_identity, source.files))])
        for name, source in checked.inputs.items()
    }
    found: dict[JobId, str | None] = {}
    for job in checked.jobs.values():
        family = list(job.family())
        steps = [step for member in family for step in member.steps]
        effects = [step.effects for step in steps]
        effects += [job.loop.until.effects] if job.loop and job.loop.until else []
        upstream = [found[other] for other in job.upstream]
        if None in upstream or any(Effects.VOLATILE in own for own in effects):
            found[job.id] = None
            continue
        read = [sources[r.name] for member in family for r in member.refs if isinstance(r, InputId)]
        paths = [path for step in steps for path in step.link.files]
        files = [(p, stamp(str(p))) for path in paths for p in (path, *sorted(path.rglob("*")))]
        found[job.id] = digest([job, read, files, upstream, _versions()])
    return found


def _identity(file: InputFile) -> object:
    return str(file.path), file.name, file.constants, file.size, stamp(str(file.path))


@functools.cache
def _versions() -> list[str]:
    """The engine counts by its source, which can change while its version doesn't."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    return [source.hexdigest(), sys.version, *map(importlib.metadata.version, _LIBRARIES)]


def _schemas(job: CheckedJob) -> dict[Channel, Schema]:
    outputs = {job.output_channel(write): write.schema for write in job.outputs.values()}
    return {job.rows: job.columns} | outputs


def rows_folder(run: Path, job: JobId) -> Path:
    return run / HIDDEN / "rows" / job.name


def keep_rows(run: Path, job: CheckedJob, channels: Channels) -> Channels:
    """Moves a job's rows out of the scratch folder, with an index that a later run can read."""
    folder, schemas = rows_folder(run, job.id), _schemas(job)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    kept: Channels = {
        channel: [
            replace(file, path=file.path.rename(folder / f"{number}-{part}.arrow"))
            for part, file in enumerate(files)
        ]
        for number, (channel, files) in enumerate(channels.items())
    }
    index = {
        str(channel): {
            "columns": schemas[channel],
            "files": [[file.path.name, file.size, file.rows, file.sections] for file in files],
        }
        for channel, files in kept.items()
    }
    (folder / _INDEX).write_text(json.dumps(index))
    return kept


def load_rows(run: Path, job: CheckedJob) -> Channels:
    """Those of a job's channels that a run kept, whole and with today's types."""
    folder, schemas = rows_folder(run, job.id), _schemas(job)
    try:
        index = json.loads((folder / _INDEX).read_text())
        found = {
            channel: [
                ChannelFile(folder / n, size, rows, tuple(s)) for n, size, rows, s in entry["files"]
            ]
            for channel, columns in schemas.items()
            if (entry := index.get(str(channel))) and entry["columns"] == columns
        }
        whole = all(f.path.stat().st_size == f.size for files in found.values() for f in files)
    except (OSError, ValueError):
        return {}
    return found if whole else {}


def reuse(
    earlier: Path, target: Path, checked: Checked, prints: Mapping[JobId, str | None]
) -> dict[JobId, JobReport]:
    """Links in what the unchanged jobs made, and gives their reports."""
    reports = (read_report(earlier) or {}).get("jobs", {})
    reused: dict[JobId, JobReport] = {}
    needed: set[Ref] = set()
    unchanged: set[JobId] = set()
    for job in checked.jobs.values():
        report = reports.get(job.name, {})
        modules = report.get("modules", {}).items()
        if (
            prints[job.id]
            and report.get("fingerprint") == prints[job.id]
            and all(then and stamp(path) == then for path, then in modules)
            and unchanged.issuperset(job.upstream)
        ):
            unchanged.add(job.id)
    # Readers come first: one that must run again needs its sources' rows, or needs them rerun.
    for job in reversed(checked.jobs.values()):
        report = reports.get(job.name, {})
        rows = load_rows(earlier, job)
        if (
            job.id in unchanged
            and needed.intersection(_schemas(job)) <= rows.keys()
            and all(_is_whole(earlier / name, output) for name, output in report["outputs"].items())
        ):
            for name in report["outputs"]:
                _link(earlier / name, target / name, target)
            if needed.intersection(rows):
                _link(rows_folder(earlier, job.id), rows_folder(target, job.id), target)
            reused[job.id] = report | {"reused": True, "seconds": 0}
        else:
            needed.update(ref for member in job.family() for ref in member.refs)
    return reused


def _is_whole(folder: Path, output: Mapping[str, Any]) -> bool:
    try:
        size = sum((folder / part["path"]).stat().st_size for part in output["parts"])
    except OSError:
        return False
    return bool(size == output["bytes"])


def _link(source: Path, destination: Path, run: Path) -> None:
    """Hard links cost nothing, and outlive the run that they came from."""

    def link(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except OSError:  # another file system
            shutil.copy2(old, new)

    draft = run / HIDDEN / "work" / "linking"
    shutil.copytree(source, draft, copy_function=link)
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(destination)
