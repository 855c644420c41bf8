"""Runs workflows on real worker processes, and reads their outputs back."""

import itertools
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from engine import RunFolder
from engine.coordinator.run import Options, execute
from engine.planner.plan import Passes
from engine.results.parts import select
from engine.workflow.check import Request
from engine.workflow.text import parse

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MRWEB = [sys.executable, "-m", "mrweb"]


@dataclass
class Result:
    folder: Path
    report: dict
    events: list

    def job(self, job):
        return self.report["jobs"][job]

    def counters(self):
        return {name: job["counters"] for name, job in self.report["jobs"].items()}

    def statuses(self):
        return {name: job["status"] for name, job in self.report["jobs"].items()}

    def errors(self):
        return {name: job["error"] for name, job in self.report["jobs"].items() if job["error"]}

    def outputs(self):
        return {n: o for job in self.report["jobs"].values() for n, o in job["outputs"].items()}

    def rows(self, output):
        """An output's rows as tuples, in the order of its parts, without partition columns."""
        assert output in self.outputs(), self.errors()
        written = RunFolder(self.folder).output(output, self.outputs()[output])
        kept = (f"c{n}" for n, (c, _) in enumerate(written.columns) if c in written.stored)
        query = f"SELECT {', '.join(kept)} FROM ({select(_duckdb, written)})"
        return _duckdb.execute(query).fetchall()

    def everything(self):
        """Whole rows and counters, for comparing one run with another."""
        rows = {output: Counter(map(repr, self.rows(output))) for output in self.outputs()}
        return self.statuses(), self.counters(), rows


_duckdb = duckdb.connect(config={"threads": 1})


class Runner:
    """Runs workflows in a test's folder. The pool is shared, as starting one is slow."""

    def __init__(self, folder, pool):
        self.folder, self.pool = folder, pool
        self._numbers = itertools.count()

    def write(self, files):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )

    def __call__(self, workflow, files=None, *, out=None, inputs=None, params=None, **options):
        """`workflow` is YAML, a document or a file. Options are those of Options and Passes."""
        self.write(files or {})
        request = Request.of(
            parse(workflow) if isinstance(workflow, str) else workflow, inputs, params
        )
        if not isinstance(workflow, Path):
            request = replace(request, base=self.folder)
        passes = {key: options.pop(key) for key in vars(Passes()) if key in options}
        request = replace(request, policy=options.pop("policy", None))
        pool = options.pop("pool", self.pool)
        out, events = out or self.folder / f"out-{next(self._numbers)}", []
        options = Options(Passes(**passes), **{"listener": events.append} | options)
        return Result(out, execute(request, out, pool, options), events)


def mrweb(*arguments, **options):
    command = [*MRWEB, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
