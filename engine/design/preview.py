"""Sample rows into and out of a step, and the columns that code turns out to yield."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from engine import limits
from engine.code.hosts import Hosts
from engine.code.policy import CodePolicy
from engine.databases.extracts import SAMPLES
from engine.design.describe import examine_draft, listed
from engine.design.first_rows import fitting_preset
from engine.design.profiles import profiles
from engine.design.samples import samples
from engine.design.sampling import NeedsCode, Sampler, Stopped
from engine.ids import PREVIOUS, JobId
from engine.inputs import InputError, Location
from engine.ops import CELLS, Select, Spread
from engine.sql.connection import explain, one_row, scan
from engine.sql.expressions import Expression
from engine.sql.text import name
from engine.sql.types import Schema
from engine.steps.base import types_of
from engine.storage.connections import ONLY_FILES, Connections
from engine.task.code import CodeRunner
from engine.task.outputs import Unwritable, spread_out
from engine.workflow import edit
from engine.workflow.model import Checked, CheckedJob
from engine.workflow.selection import leading_to

_SHOWN_ROWS = 100
_SHOWN_CHARACTERS = 10_000
Document = Mapping[str, Any]


@contextlib.contextmanager
def _sampling(
    checked: Checked, policy: CodePolicy | None, memory: int | None, answer: dict[str, Any]
) -> Iterator[Sampler]:
    kept = samples()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(kept.trim)
        connection = cleanup.enter_context(kept.database.cursor())
        hosts = Hosts(policy or CodePolicy(), kept.scratch, memory or limits.TASK_MEMORY)
        cleanup.callback(hosts.close)

        def log(job: JobId, text: str) -> None:
            answer["printed"] = (answer.get("printed", "") + text)[:_SHOWN_CHARACTERS]

        try:
            yield Sampler(
                checked,
                connection,
                CodeRunner(hosts, log=log),
                policy is not None,
                lambda input_: kept.of(connection, checked.inputs[input_]),
                answer.get("notes", []),
            )
        except NeedsCode:
            answer["needs_code"] = True
        except (Stopped, InputError, Unwritable) as error:
            answer["error"] = str(error)
        except duckdb.Error as error:
            answer["error"] = explain(error)


def preview(
    document: Document,
    inputs: Mapping[str, Location],
    job: str,
    step: int | None,
    *,
    params: Mapping[str, object] | None = None,
    policy: CodePolicy | None = None,
    connections: Connections = ONLY_FILES,
    memory: int | None = None,
    inner: int | None = None,
) -> dict[str, Any]:
    """`step` counts from 0. Without it, the rows are those of the job's source, or of an input.

    Of a `use` step they are the whole chain's, or those of its expanded step `inner`.
    Users' code runs only if there is a `policy` for it.
    """
    # Checking the other jobs would take most of the time.
    draft = leading_to(job, document)
    checked = examine_draft(draft, inputs, params, False, policy, connections, SAMPLES)
    answer: dict[str, Any] = {"in": None, "out": None, "notes": [], "error": None}
    answer["needs_code"] = False
    with _sampling(checked, policy, memory, answer) as sampler:
        loop = _job_id(job.removesuffix(f"/{PREVIOUS}"))
        if job in checked.inputs:
            rows = _shown(sampler, sampler.input(job), checked.inputs[job].columns)
            answer |= {"in": rows, "out": rows}
            if checked.inputs[job].format == "lines":
                answer["preset"] = fitting_preset([row[0] for row in rows["rows"]])
        elif step is None:
            source = checked.seeds.get(loop) or sampler.job(_job_id(job)).source
            rows = _shown(sampler, sampler.union(source), source.columns)
            answer |= {"in": rows, "out": rows}
        else:
            found = sampler.job(_job_id(job))
            first = found.position(step) + (inner or 0)
            end = found.position(step + 1) if inner is None else first + 1
            _through_steps(sampler, found, first, max(first, end - 1), answer)
    return answer


def _job_id(text: str) -> JobId:
    """The designer writes a job inside a loop as loop/job."""
    loop, _, name = text.rpartition("/")
    return JobId(name, JobId(loop) if loop else None)


def _through_steps(
    sampler: Sampler, job: CheckedJob, index: int, last: int, answer: dict[str, Any]
) -> None:
    if not 0 <= index <= len(job.steps):
        number = job.place(len(job.steps) + 1).index + 1
        raise Stopped(f"Rows show here once step {number} has no problems.")
    columns = job.steps[index - 1].link.columns if index else (job.loop or job.source).columns
    spread = next((step.link.spread for step in job.steps if step.link.spread), None)
    answer["in"] = _shown(sampler, sampler.before(job, index), columns, spread)
    if last < len(job.steps):
        link, rows = job.steps[last].link, sampler.before(job, last + 1)
        answer["matches"] = sampler.matches.get((job.id, job.steps[last].number))
        if link.output:
            written = Select(link.output.columns, link.output.where).query().over(rows)
            answer["out"] = _shown(sampler, written, link.output.schema, spread)
        else:
            answer["out"] = _shown(sampler, rows, link.columns, spread)


def _shown(
    sampler: Sampler, rows: str, columns: Schema, spread: Spread | None = None
) -> dict[str, Any]:
    if spread and CELLS in columns:
        known = {column: Expression.column(column, type_) for column, type_ in columns.items()}
        found = spread_out(sampler.connection, rows, known, spread)
        rows, columns = Select(found).query().over(rows), types_of(found)
    texts = ", ".join(f"left({name(column)}::VARCHAR, {_SHOWN_CHARACTERS})" for column in columns)
    first = sampler.connection.execute(f"SELECT {texts or 'NULL'} FROM {rows} LIMIT {_SHOWN_ROWS}")
    return {
        "columns": listed(columns),
        "rows": [list(row) for row in first.fetchall()],
        "count": one_row(sampler.connection, f"SELECT count(*) FROM {rows}")[0],
        "profiles": profiles(sampler.connection, rows, columns),
        "sampled": sampler.sampled or any(job.loop for job in sampler.checked.jobs.values()),
    }


def trial(
    document: Document,
    inputs: Mapping[str, Location],
    job: str,
    step: int,
    *,
    policy: CodePolicy,
    params: Mapping[str, object] | None = None,
    connections: Connections = ONLY_FILES,
    memory: int | None = None,
) -> dict[str, Any]:
    draft = copy.deepcopy(dict(document))
    answer: dict[str, Any] = {"columns": {}, "error": None}
    declared = edit.take_columns(draft, job, step)
    checked = examine_draft(draft, inputs, params, False, policy, connections, SAMPLES)
    with _sampling(checked, policy, memory, answer) as sampler:
        found = sampler.job(_job_id(job))
        step = found.position(step)
        if not 0 <= step < len(found.steps):
            problems = (p for p in checked.problems if p.path[: len(found.path)] == found.path)
            raise Stopped(str(next(problems, "There is no such step.")))
        rows = sampler.before(found, step)
        sampler.code.trial = tuple(map(str, declared))
        sampler.step(found, found.steps[step], rows)
        if not sampler.code.tried:
            raise Stopped("The code yielded no rows from the sample. Declare its columns by hand.")
        batch = sampler.code.tried[-1]
        types = sampler.connection.sql(f"FROM {scan(sampler.connection, pa.table(batch))}").types
        for column, found_type in zip(batch.column_names, types, strict=True):
            type_ = str(found_type).replace('"NULL"', "VARCHAR")
            answer["columns"][column] = type_ if type_.startswith("STRUCT") else type_.lower()
    return answer
