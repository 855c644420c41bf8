"""A run's folder, in which nothing is ever half written.

DIR/run.json              rewritten, by a rename, whenever a job succeeds
DIR/run.log
DIR/OUTPUT/part-00000.csv appears by one rename, in one commit with its job's report
DIR/WORKBOOK.xlsx         made of outputs, once all jobs have ended
DIR/_earlier/OUTPUT/      what a failed --overwrite had nothing to replace with
DIR/.mrweb/work/          scratch: attempts, shuffle files, spills, and a commit's marker
DIR/.mrweb/cache/         what the next run in this folder may reuse
DIR/.mrweb/trace.json     what a trace needs to know of the run
DIR/.mrweb/next/          with --overwrite, the new run's folder, moved up by one commit at the end

Whatever run.json lists is in place and synced. Only what a run wrote is ever deleted.
"""

import contextlib
import json
import shutil
from pathlib import Path
from typing import Any

from engine.storage.cache import CACHE
from engine.storage.commits import HIDDEN, UnfinishedCommit, recover

REPORT, LOG, EARLIER, SUCCESS = "run.json", "run.log", "_earlier", "_SUCCESS"
RECORD = Path(HIDDEN, "trace.json")


def read_report(folder: Path) -> dict[str, Any] | None:
    """The report in a folder, if a run wrote it. A commit that was cut short is finished first."""
    recover(folder)
    try:
        report = json.loads((folder / REPORT).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(report, dict) and {"status", "jobs", "bytes_read"} <= report.keys()
    return report if is_ours else None


def sweep(folder: Path) -> None:
    """Deletes a run's scratch files, unless an unfinished commit needs them."""
    with contextlib.suppress(UnfinishedCommit):
        recover(folder)
        for scratch in set((folder / HIDDEN).glob("*")) - {folder / CACHE, folder / RECORD}:
            shutil.rmtree(scratch, ignore_errors=True)
        for empty in (CACHE, HIDDEN, EARLIER):
            with contextlib.suppress(OSError):
                (folder / empty).rmdir()
