"""Sample rows into and out of a step, and the columns that code turns out to yield."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from engine.design.describe import examine_draft, listed
from engine.design.samples import samples
from engine.design.sampling import NeedsCode, Sampler, Stopped
from engine.ids import PREVIOUS, JobId
from engine.inputs import InputError, Location
from engine.ops import Select
from engine.sql.connection import explain, one_row, scan
from engine.sql.text import name
from engine.sql.types import Schema
from engine.workflow import edit
from engine.workflow.model import Checked, CheckedJob

_SHOWN_ROWS = 100
_SHOWN_CHARACTERS = 10_000
_TRIAL_ROWS = 2_000
Document = Mapping[str, Any]


@contextlib.contextmanager
def _sampling(checked: Checked, run_code: bool, answer: dict[str, Any]) -> Iterator[Sampler]:
    kept = samples()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(kept.trim)
        connection = cleanup.enter_context(kept.database.cursor())
        try:
            yield Sampler(
                checked,
                connection,
                run_code,
                lambda input_: kept.first_rows(connection, checked.inputs[input_]),
                answer.get("notes", []),
            )
        except NeedsCode:
            answer["needs_code"] = True
        except (Stopped, InputError) as error:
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
    run_code: bool = False,
) -> dict[str, Any]:
    """`step` counts from 0. Without it, the rows are those of the job's source, or of an input."""
    # Checking the other jobs would take most of the time.
    checked = examine_draft(edit.leading_to(job, document), inputs, params, combine=False)
    answer: dict[str, Any] = {"in": None, "out": None, "notes": [], "error": None}
    answer["needs_code"] = False
    with _sampling(checked, run_code, answer) as sampler:
        loop = _job_id(job.removesuffix(f"/{PREVIOUS}"))
        if job in checked.inputs:
            rows = _shown(sampler, sampler.input_rows(job), checked.inputs[job].columns)
            answer |= {"in": rows, "out": rows}
        elif step is None:
            source = checked.seeds.get(loop) or sampler.job(_job_id(job)).source
            rows = _shown(sampler, sampler.union(source), source.columns)
            answer |= {"in": rows, "out": rows}
        else:
            _through_step(sampler, sampler.job(_job_id(job)), step, answer)
    return answer


def _job_id(text: str) -> JobId:
    """The designer writes a job inside a loop as loop/job."""
    loop, _, name = text.rpartition("/")
    return JobId(name, JobId(loop) if loop else None)


def _through_step(sampler: Sampler, job: CheckedJob, index: int, answer: dict[str, Any]) -> None:
    if not 0 <= index <= len(job.steps):
        raise Stopped(f"Rows show here once step {len(job.steps) + 1} has no problems.")
    columns = job.steps[index - 1].link.columns if index else (job.loop or job.source).columns
    answer["in"] = _shown(sampler, sampler.before(job, index), columns)
    if index < len(job.steps):
        link, rows = job.steps[index].link, sampler.before(job, index + 1)
        if link.output:
            written = Select(link.output.columns, link.output.where).query().over(rows)
            answer["out"] = _shown(sampler, written, link.output.schema)
        else:
            answer["out"] = _shown(sampler, rows, link.columns)


def _shown(sampler: Sampler, rows: str, columns: Schema) -> dict[str, Any]:
    texts = ", ".join(f"left({name(column)}::VARCHAR, {_SHOWN_CHARACTERS})" for column in columns)
    first = sampler.connection.execute(f"SELECT {texts or 'NULL'} FROM {rows} LIMIT {_SHOWN_ROWS}")
    return {
        "columns": listed(columns),
        "rows": [list(row) for row in first.fetchall()],
        "count": one_row(sampler.connection, f"SELECT count(*) FROM {rows}")[0],
    }


def trial(
    document: Document,
    inputs: Mapping[str, Location],
    job: str,
    step: int,
    *,
    params: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    draft = copy.deepcopy(dict(document))
    answer: dict[str, Any] = {"columns": {}, "error": None}
    declared = edit.take_columns(draft, job, step)
    checked = examine_draft(draft, inputs, params, combine=False)
    with _sampling(checked, True, answer) as sampler:
        found = sampler.job(_job_id(job))
        if not 0 <= step < len(found.steps):
            problems = (p for p in checked.problems if p.path[: len(found.path)] == found.path)
            raise Stopped(str(next(problems, "There is no such step.")))
        rows, yielded = sampler.before(found, step), list[dict[str, Any]]()

        def collect(row: Any) -> None:
            if len(yielded) < _TRIAL_ROWS:
                yielded.append(copy.deepcopy(_as_dict(row, declared)))

        sampler.on_rows = collect
        sampler.step(found, found.steps[step], rows)
        if not yielded:
            raise Stopped("The code yielded no rows from the sample. Declare its columns by hand.")
        for column in dict.fromkeys(key for row in yielded for key in row):
            answer["columns"][str(column)] = _type(sampler, [row.get(column) for row in yielded])
    return answer


def _as_dict(row: Any, declared: list[str]) -> dict[str, Any]:
    if isinstance(row, Mapping):
        return dict(row)
    values = row if isinstance(row, tuple | list) else (row,)
    named = declared if len(declared) == len(values) else []
    return dict(zip(named or [f"column{n + 1}" for n in range(len(values))], values, strict=True))


def _type(sampler: Sampler, values: list[object]) -> str:
    try:
        array = pa.array(values)
    except OverflowError:
        return "hugeint"
    except (pa.ArrowException, TypeError, ValueError):
        return "varchar"
    view = scan(sampler.connection, pa.table({"value": array}))
    type_ = str(sampler.connection.sql(f"FROM {view}").types[0]).replace('"NULL"', "VARCHAR")
    return type_ if type_.startswith("STRUCT") else type_.lower()
