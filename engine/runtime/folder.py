"""A run's folder, in which nothing is ever half written.

DIR/run.json              rewritten, by a rename, whenever a job ends
DIR/run.log
DIR/OUTPUT/part-00000.csv appears by one rename, after its job has succeeded
DIR/_earlier/OUTPUT/      what a failed --overwrite had nothing to replace with
DIR/.mrweb/work/          scratch: attempts, shuffle files, spills
DIR/.mrweb/rows/JOB/      intermediate rows, until their readers have succeeded
DIR/.mrweb/next/          with --overwrite, the new run's folder, moved up at the end
"""

import contextlib
import fcntl
import json
import os
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.errors import WorkflowError
from engine.runtime import faults
from engine.runtime.jobs import Output

REPORT, LOG, HIDDEN, EARLIER = "run.json", "run.log", ".mrweb", "_earlier"
_ENDINGS = {"lines": "txt"}
#: Left by file managers, not by people.
_LITTER = {".DS_Store", "Thumbs.db"}


def read_report(folder: Path) -> dict[str, Any] | None:
    """The report in a folder, if a run wrote it."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(report, dict) and {"status", "jobs", "bytes_read"} <= report.keys()
    return report if is_ours else None


def sweep(folder: Path) -> None:
    """Deletes a run's scratch files, and keeps what resuming can use."""
    for name in ("work", "next"):
        shutil.rmtree(folder / HIDDEN / name, ignore_errors=True)
    for empty in (folder / HIDDEN / "rows", folder / HIDDEN):
        with contextlib.suppress(OSError):
            empty.rmdir()


class RunFolder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise WorkflowError(f"Can't use {path} as a folder: {error.strerror}.") from None
        try:
            self._replacing = self._claim(overwrite)
            sweep(path)
            self.scratch = path / HIDDEN / "work"
            #: Where results are published.
            self.target = path / HIDDEN / "next" if self._replacing else path
            self.scratch.mkdir(parents=True)
            self.target.mkdir(exist_ok=True)
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, OSError):
                raise WorkflowError(f"Can't write to {path}: {error.strerror}.") from None
            raise

    def _claim(self, overwrite: bool) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WorkflowError(
                f"Another run is using {self.path}. Choose another --out."
            ) from None
        entries = [entry for entry in self.path.iterdir() if entry.name not in {HIDDEN, *_LITTER}]
        if entries and not overwrite:
            raise WorkflowError(
                f"{self.path} is not empty. Choose another --out, "
                "or pass --overwrite to replace an earlier run."
            )
        if strangers := self._strangers(entries):
            raise WorkflowError(
                f"{self.path} holds {strangers[0].relative_to(self.path)}, which no run wrote, "
                "so it won't be replaced. Move that away, or choose another --out."
            )
        return bool(entries)

    def _strangers(self, entries: list[Path]) -> list[Path]:
        report = read_report(self.path)
        if report is None:
            return entries
        outputs = {name for job in report["jobs"].values() for name in job["outputs"]}
        # A killed run may have published an output that its report doesn't list yet.
        killed = (self.path / HIDDEN / "work").exists()
        found = []
        for entry in entries:
            if entry.name in outputs or (killed and (entry / "_SUCCESS").exists()):
                files = (file for file in entry.rglob("*") if not file.is_dir())
                ours = ("part-", "_SUCCESS", *_LITTER)
                found += [file for file in files if not file.name.startswith(ours)]
            elif entry.name not in (REPORT, LOG, EARLIER):
                found.append(entry)
        return found

    def publish(self, outputs: Mapping[str, Output]) -> dict[str, dict[str, Any]]:
        """Makes all of a job's outputs ready before any of them appears."""
        staging = self.scratch / "publishing"
        reports = {name: _assemble(output, staging / name) for name, output in outputs.items()}
        faults.reach("publishing")
        for name in outputs:
            (staging / name).rename(self.target / name)
        return reports

    def write_report(self, report: Mapping[str, Any]) -> None:
        draft = self.scratch / REPORT
        draft.write_text(
            json.dumps(report, indent=1, ensure_ascii=False) + "\n", "utf-8", "replace"
        )
        draft.replace(self.target / REPORT)

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def earlier_outputs(self) -> list[Path]:
        """The earlier run's outputs that this run has no replacement for."""
        old = self.path.glob("*/_SUCCESS") if self._replacing else ()
        return sorted(f.parent for f in old if not (self.target / f.parent.name).exists())

    def replace_earlier(self, keep_unreplaced: bool) -> None:
        if not self._replacing:
            return
        if keep_unreplaced:
            for output in (*self.earlier_outputs(), *self.path.glob(f"{EARLIER}/*")):
                kept = self.target / EARLIER / output.name
                if not kept.exists() and not (self.target / output.name).exists():
                    kept.parent.mkdir(exist_ok=True)
                    output.rename(kept)
        trash = self.scratch / "replaced"
        trash.mkdir()
        for old in (*self.path.iterdir(), self.path / HIDDEN / "rows"):
            if old.name not in (HIDDEN, REPORT) and old.exists():
                old.rename(trash / f"{len(old.parts)}-{old.name}")
        for new in (self.target / HIDDEN / "rows", *self.target.iterdir()):
            if new.name != HIDDEN and new.exists():
                new.replace(self.path / new.relative_to(self.target))

    def close(self) -> None:
        sweep(self.path)
        os.close(self._lock)


def _assemble(output: Output, folder: Path) -> dict[str, Any]:
    parts = [part for _, part in sorted(output.parts, key=lambda pair: pair[0])]
    if output.partition_by or not output.keep_empty_parts:
        parts = [part for part in parts if part.rows] or parts[:1]
    numbers: Counter[str] = Counter()
    listed, size = [], 0
    for part in parts:
        ending = _ENDINGS.get(output.format, output.format)
        path = folder / part.within / f"part-{numbers[part.within]:05}.{ending}"
        numbers[part.within] += 1
        path.parent.mkdir(parents=True, exist_ok=True)
        size += part.path.rename(path).stat().st_size
        listed.append({"path": str(path.relative_to(folder)), "rows": part.rows})
    (folder / "_SUCCESS").touch()
    return {
        "rows": sum(part.rows for part in parts),
        "bytes": size,
        "format": output.format,
        "columns": output.columns,
        "partition_by": list(output.partition_by),
        "rejects": output.rejects,
        "parts": listed,
    }
