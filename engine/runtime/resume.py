"""Keeps intermediate rows for as long as they are needed, and reuses an earlier run's jobs."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine import steps
from engine.runtime.folder import HIDDEN, read_report
from engine.runtime.task import StoredFile
from engine.sql.types import Schema
from engine.workflow.model import Checked, CheckedJob

Channels = dict[str, list[StoredFile]]
_INDEX = "index.json"


def fingerprints(checked: Checked, inputs: Mapping[str, Any]) -> dict[str, str]:
    """For each job, a digest of its steps, parameters, input files and upstream jobs."""
    sources = {
        name: _digest([inputs[name], [(str(f.path), f.size, f.mtime_ns) for f in source.files]])
        for name, source in checked.inputs.items()
    }
    found: dict[str, str] = {}
    for job in checked.jobs.values():
        family = list(job.family())
        text = json.dumps(job.definition)
        named = {name.lower() for name in re.findall(r"\$(?:\\?\")?(\w+)", text)}
        # Code can read any parameter.
        code = any(steps.is_code(step.kind) for member in family for step in member.steps)
        params = {n: repr(v) for n, v in checked.params.items() if code or n.lower() in named}
        read = [sources[r.name] for member in family for r in member.refs if r.kind == "input"]
        outside = [step.link.outside for member in family for step in member.steps]
        upstream = [found[other] for other in job.upstream]
        found[job.id] = _digest([text, params, read, outside, upstream])
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _schemas(job: CheckedJob) -> dict[str, Schema]:
    outputs = {f"{job.id}.{name.lower()}": write.schema for name, write in job.outputs.items()}
    return {job.id: job.columns} | outputs


def rows_folder(run: Path, job: str) -> Path:
    return run / HIDDEN / "rows" / job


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
        channel: {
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
        found = {
            channel: [
                StoredFile(folder / n, size, rows, tuple(s)) for n, size, rows, s in e["files"]
            ]
            for channel, e in json.loads((folder / _INDEX).read_text()).items()
            if e["columns"] == schemas.get(channel)
        }
        whole = all(f.path.stat().st_size == f.size for files in found.values() for f in files)
    except (OSError, ValueError):
        return {}
    return found if whole else {}


def reuse(
    earlier: Path, target: Path, checked: Checked, prints: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Links in what the unchanged jobs made, and gives their reports."""
    reports = (read_report(earlier) or {}).get("jobs", {})
    reused: dict[str, dict[str, Any]] = {}
    needed: set[str] = set()
    # Readers come first: one that must run again needs its sources' rows, or needs them rerun.
    for job in reversed(checked.jobs.values()):
        report = reports.get(job.id, {})
        rows = load_rows(earlier, job)
        if (
            report.get("fingerprint") == prints[job.id]
            and needed.intersection(_schemas(job)) <= rows.keys()
            and all(_is_whole(earlier / name, output) for name, output in report["outputs"].items())
        ):
            for name in report["outputs"]:
                _link(earlier / name, target / name, target)
            if needed.intersection(rows):
                _link(rows_folder(earlier, job.id), rows_folder(target, job.id), target)
            reused[job.id] = report | {"reused": True, "seconds": 0}
        else:
            needed.update(ref.name for member in job.family() for ref in member.refs)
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
