"""Runs a workflow the naive way: one job after another, with all rows in memory.

It follows the workflow format, and shares no code with the engine.
"""

import math
from dataclasses import dataclass, field, replace

from tests.engine.random_workflows.meanings import MEANINGS
from tests.engine.random_workflows.values import Table, Undefined, common_kind, convert, total

MOST_ROWS = 120


@dataclass
class Job:
    """A job as it runs, and what it has recorded."""

    #: Rows by the name that `from` gives them.
    tables: dict
    counters: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    #: The numbers of rows and of offenders that each check saw.
    checks: dict = field(default_factory=dict)
    #: Each round's counters, if it has a loop.
    rounds: list | None = None
    #: The text of each bad record, if it has `bad_records`.
    rejects: list | None = None

    def count(self, name, amount=1):
        if not math.isfinite(amount):
            raise Undefined("what a report says of a count that is no number")
        self.counters[name] = total([self.counters.get(name, 0), amount])

    def reject(self, text):
        if self.rejects is None:
            raise Undefined("the job fails")
        self.rejects.append(text)

    def source(self, names):
        return stack([self.tables[n] for n in ([names] if isinstance(names, str) else names)])

    def apply(self, table, step):
        ((kind, settings),) = step.items()
        table = MEANINGS[kind](table, settings, self)
        if len(table.rows) > MOST_ROWS:
            raise Undefined("too many rows for a quick test")
        return table


def stack(tables):
    columns = {}
    for table in tables:
        columns |= {n: common_kind(columns.get(n, k), k) for n, k in table.columns.items()}
    rows = [{n: convert(r[n], k) for n, k in columns.items()} for t in tables for r in t.rows]
    return Table(columns, rows, all(t.ordered for t in tables), all(t.signed for t in tables))


def run_jobs(documents, tables):
    """Runs jobs that are written after their sources, and adds their rows to `tables`."""
    jobs = {}
    for name, document in documents.items():
        job = jobs[name] = Job(tables, rejects=[] if "bad_records" in document else None)
        table = job.source(document["from"])
        if "loop" in document:
            table = run_loop(name, document["loop"], table, job)
        for step in document["steps"]:
            table = job.apply(table, step)
        tables[name] = table
        outputs = [step["output"]["name"] for step in document["steps"] if "output" in step]
        tables |= {f"{name}.{output}": job.outputs[output] for output in outputs}
        if document.get("keep"):
            job.outputs[name] = table
    return jobs


def run_loop(name, loop, previous, job):
    job.rounds, kept = [], []
    for number in range(1, loop["max_rounds"] + 1):
        # The format gives `previous` no order, whatever the order of the rows that made it.
        tables, this_round = job.tables | {"previous": replace(previous, ordered=False)}, Job({})
        for inner in run_jobs(loop["jobs"], tables).values():
            job.outputs |= inner.outputs
            for counter, amount in inner.counters.items():
                this_round.count(counter, amount)
                job.count(counter, amount)
        job.rounds.append(this_round.counters)
        previous = stack([replace(previous, rows=[], ordered=True), tables[loop["next"]]])
        kept += [row | {"round": number} for row in previous.rows]
        if "until" in loop and loop["until"].of(this_round.counters | {"round": number}):
            break
    if loop["keep_rounds"]:
        columns = previous.columns | {"round": "int"}
        job.outputs[f"{name}_rounds"] = Table(columns, kept, False, previous.signed)
    return previous
