"""The one writer of a run's folder: it locks the folder, and commits each job's outputs."""

import contextlib
import fcntl
import itertools
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from engine import faults
from engine.errors import WorkflowError
from engine.ops import Spelling, Write
from engine.report import OutputReport, PartReport
from engine.results.folder import EARLIER, LOG, REPORT, SUCCESS, read_report, sweep
from engine.sql.types import Schema
from engine.storage import checksums, durable
from engine.storage.commits import HIDDEN, SCRATCH, Move, commit, recover
from engine.task.messages import Part

_ENDINGS = {"lines": "txt"}
_COMPRESSED = {None: "", "gzip": ".gz", "zstd": ".zst"}
#: The files of an output in _earlier, which no report lists any more.
_EARLIER_FILE = re.compile(
    rf"{EARLIER}/[^/]+(\.xlsx|/({SUCCESS}|([^/]+=[^/]*/)*part-\d{{5,}}"
    r"\.(csv|tsv|jsonl|parquet|txt)(\.gz|\.zst)?))"
)
#: Left by file managers, not by people.
_LITTER = {".DS_Store", "Thumbs.db"}


def require_outside(out: Path, path: Path, what: str) -> None:
    """Refuses a run that would replace a file that it needs. `out` is a real path."""
    if Path(os.path.realpath(path)).is_relative_to(out):
        raise WorkflowError(
            f"{what} is in the run's own folder, {out}, which the run would replace. "
            "Move it away, or choose another --out."
        )


class Publisher:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        try:
            durable.make_folder(path)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise WorkflowError(f"Can't use {path} as a folder: {error.strerror}.") from None
        try:
            self._replacing = self._claim(overwrite)
            sweep(path)
            self.scratch = path / SCRATCH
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
        _lock(self._lock, f"Another run is using {self.path}. Choose another --out.")
        recover(self.path)
        entries = [entry for entry in self.path.iterdir() if entry.name not in {HIDDEN, *_LITTER}]
        if entries and not overwrite:
            raise WorkflowError(
                f"{self.path} is not empty. Choose another --out, "
                "or pass --overwrite to replace an earlier run."
            )
        if strangers := sorted(self._strangers()):
            raise WorkflowError(
                f"{self.path} holds {strangers[0].relative_to(self.path)}, which no run wrote, "
                "so it won't be replaced. Move that away, or choose another --out."
            )
        return bool(entries)

    def _strangers(self) -> Iterator[Path]:
        """What is in the folder, though no run wrote it."""
        report = read_report(self.path)
        outputs = _outputs(report)
        folders = {EARLIER, *outputs} if report else set()
        files = {REPORT, LOG, *_workbooks(report)} if report else set()
        for name, output in outputs.items():
            files |= {f"{name}/{SUCCESS}", *(f"{name}/{part['path']}" for part in output["parts"])}
        for entry in self.path.iterdir():
            if entry.name in folders and _is_real_folder(entry):
                found = [path for path in entry.rglob("*") if not _is_real_folder(path)]
            else:
                found = [] if entry.name == HIDDEN else [entry]
            for path in found:
                name = str(path.relative_to(self.path))
                is_ours = name in files or path.name in _LITTER or _EARLIER_FILE.fullmatch(name)
                if not is_ours or path.is_symlink() or path.is_dir():
                    yield path

    def new_staging(self) -> Path:
        """An empty scratch folder, to lay out as the run's folder and then `publish`."""
        return Path(tempfile.mkdtemp(prefix="staging-", dir=self.scratch))

    def publish(self, staging: Path, report: Mapping[str, Any]) -> None:
        """Commits the staged outputs together with the report that lists them."""
        outputs = list(staging.glob("[!.]*"))
        for taken in filter(os.path.lexists, (self.target / output.name for output in outputs)):
            raise FileExistsError(f"{taken} was made by someone else during the run")
        _write_report(staging / REPORT, report)
        faults.reach("publishing")
        if not self._replacing:
            for output in outputs:
                durable.sync_tree(output)
            return commit(self.path, _moves_in(staging, self.target))
        # Nothing there outlives a crash, so it needs no commit or sync before `replace_earlier`.
        try:
            for move in _moves_in(staging, self.target):
                move.source.replace(move.target)
        except OSError:
            for moved in (self.target / output.name for output in outputs):
                shutil.rmtree(moved) if moved.is_dir() else moved.unlink(missing_ok=True)
            raise

    def retract(self, report: Mapping[str, Any]) -> None:
        """Takes back all that this run has published, for a `report` that lists nothing."""
        trash, names = self.new_staging(), _published(read_report(self.target))
        draft = _write_report(self.scratch / REPORT, report)
        moves = [Move(self.target / name, trash / name) for name in names]
        commit(self.path, [Move(draft, self.target / REPORT, replaces=True), *moves])
        shutil.rmtree(trash)

    def write_report(self, report: Mapping[str, Any]) -> None:
        if (self.target / LOG).exists():
            durable.sync(self.target / LOG)
        _write_report(self.scratch / REPORT, report).replace(self.target / REPORT)
        durable.sync(self.target)

    def clear_scratch(self) -> None:
        recover(self.path)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def earlier_outputs(self) -> list[Path]:
        """The earlier run's outputs that this run has no replacement for."""
        old = _published(read_report(self.path)) if self._replacing else []
        unreplaced = (self.path / name for name in old if not (self.target / name).exists())
        return sorted(output for output in unreplaced if output.exists())

    def replace_earlier(self, report: Mapping[str, Any]) -> None:
        """Commits this run in place of the earlier one. Meanwhile run.json lists no outputs."""
        if not self._replacing:
            return
        durable.sync_tree(self.target)
        between = _write_report(
            self.scratch / REPORT,
            {**report, "status": "running", "jobs": {}, "workbooks": {}, "deliveries": []},
        )
        moves = [Move(between, self.path / REPORT, replaces=True)]
        moves += self._moves_out(keep_unreplaced=report["status"] == "failed")
        commit(self.path, moves + _moves_in(self.target, self.path))

    def _moves_out(self, keep_unreplaced: bool) -> Iterator[Move]:
        """Clears the way. What someone added during the run stays, or else goes to _earlier."""
        earlier, trash = self.path / EARLIER, self.scratch / "replaced"
        new = {entry.name for entry in self.target.iterdir()} - {HIDDEN, REPORT}
        kept = {path for stranger in self._strangers() for path in (stranger, *stranger.parents)}
        unreplaced = self.earlier_outputs() if keep_unreplaced else []
        superseded = new | {output.name for output in unreplaced}
        taken = set()
        for old in sorted(earlier.glob("*")) if _is_real_folder(earlier) else ():
            is_result = old.is_dir() or old.suffix == ".xlsx"
            if old in kept or (keep_unreplaced and is_result and old.name not in superseded):
                taken.add(old.name)
            else:
                yield Move(old, trash / EARLIER / old.name)
        for name in sorted({LOG, *new, *_published(read_report(self.path))}):
            old = self.path / name
            if old in kept or old in unreplaced:
                names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
                yield Move(old, earlier / next(n for n in names if n not in taken))
            elif old.exists():
                yield Move(old, trash / name)

    def close(self) -> None:
        sweep(self.path)
        os.close(self._lock)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """For whoever changes a run that has ended."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _lock(descriptor, f"A run is using {path}. Wait until it has ended.")
        yield
        sweep(path)
    finally:
        os.close(descriptor)


def rewrite_report(path: Path, report: Mapping[str, Any]) -> None:
    (path / SCRATCH).mkdir(parents=True, exist_ok=True)
    _write_report(path / SCRATCH / REPORT, report).replace(path / REPORT)
    durable.sync(path)


def _lock(descriptor: int, refusal: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise WorkflowError(refusal) from None


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _outputs(report: Mapping[str, Any] | None) -> dict[str, Any]:
    jobs = report["jobs"].values() if report else ()
    return {name: output for job in jobs for name, output in job["outputs"].items()}


def _workbooks(report: Mapping[str, Any] | None) -> list[str]:
    return list(report.get("workbooks", ())) if report else []


def _published(report: Mapping[str, Any] | None) -> list[str]:
    return [*_outputs(report), *_workbooks(report)]


def _write_report(path: Path, report: Mapping[str, Any]) -> Path:
    path.write_text(json.dumps(report, indent=1, ensure_ascii=False) + "\n", "utf-8", "replace")
    durable.sync(path)
    return path


def _moves_in(source: Path, target: Path) -> list[Move]:
    """The report comes last, after all that it lists."""
    names = sorted({entry.name for entry in source.iterdir()} - {HIDDEN, REPORT})
    return [Move(source / name, target / name, replaces=True) for name in (*names, REPORT)]


@dataclass
class PendingOutput:
    """An output that is not published yet."""

    format: str
    columns: Schema
    partition_by: tuple[str, ...] = ()
    keep_empty_parts: bool = False
    spelling: Spelling = field(default_factory=Spelling)
    workbook: str | None = None
    rejects: bool = False
    #: Each with the number of its branch.
    parts: list[tuple[int, Part]] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)

    @staticmethod
    def of(write: Write) -> "PendingOutput":
        return PendingOutput(
            write.format,
            write.schema,
            write.partition_by,
            write.keep_empty_parts,
            write.spelling,
            write.workbook,
        )


def assemble(output: PendingOutput, folder: Path) -> OutputReport:
    """Gathers an output's parts in `folder`, and gives its report."""
    parts = [part for _, part in sorted(output.parts, key=lambda pair: pair[0])]
    if output.partition_by or not output.keep_empty_parts:
        parts = [part for part in parts if part.rows] or parts[:1]
    numbers: Counter[str] = Counter()
    listed, size = list[PartReport](), 0
    ending = _ENDINGS.get(output.format, output.format)
    ending += "" if output.format == "parquet" else _COMPRESSED[output.spelling.compression]
    for part in parts:
        path = folder / part.within / f"part-{numbers[part.within]:05}.{ending}"
        numbers[part.within] += 1
        path.parent.mkdir(parents=True, exist_ok=True)
        size += part.path.rename(path).stat().st_size
        name, checksum = str(path.relative_to(folder)), checksums.of_new_file(path)
        listed.append({"path": name, "rows": part.rows, "checksum": checksum})
    (folder / SUCCESS).touch()
    report: OutputReport = {
        "rows": sum(part.rows for part in parts),
        "bytes": size,
        "format": output.format,
        "columns": parts[0].columns or output.columns,
        "partition_by": list(output.partition_by),
        "rejects": output.rejects,
        "parts": listed,
    }
    own = vars(output.spelling) | {"workbook": output.workbook}
    return cast(OutputReport, report | {k: v for k, v in own.items() if v not in (None, ".")})
