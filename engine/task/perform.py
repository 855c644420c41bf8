"""Performs a task, in a task process."""

import functools
import json
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from engine import faults, inputs
from engine.code.hosts import Hosts
from engine.ids import JobId
from engine.inputs import Place
from engine.ops import RECORD, only
from engine.planner.plan import Origin, Program
from engine.sql.connection import Connection, connect, explain, hashing_right_sides
from engine.task import shuffle
from engine.task.code import CodeRunner, Lost
from engine.task.evaluate import Evaluation, Rows
from engine.task.messages import (
    BadRecord,
    ChannelRows,
    Failure,
    JobResult,
    Loss,
    ParsedRows,
    Resources,
    Task,
    TaskResult,
)

#: DuckDB's share of a task's memory. The rest is for the split, Arrow's buffers and Python.
_DUCKDB_SHARE = 0.6
_DUCKDB_LEAST = 96 << 20
_UNREAD = (inputs.CutInsideRecord, inputs.Widen, inputs.InputError)
_current: list[Hosts] = []


class _Unexpected(Exception):
    """A fault that belongs to no one step, such as a damaged shuffle file."""


@functools.lru_cache(maxsize=1)
def _database(resources: Resources) -> Connection:
    memory = max(_DUCKDB_LEAST, int(resources.memory * _DUCKDB_SHARE))
    return connect([resources.scratch], memory, resources.scratch / f"spill-{uuid.uuid4().hex}")


def _hosts(resources: Resources) -> Hosts:
    """A task process that goes on to another run ends the last one's hosts."""
    if (
        not _current
        or _current[0].scratch != resources.scratch
        or _current[0].policy != resources.code
    ):
        while _current:
            _current.pop().close()
        _current.append(Hosts(resources.code, resources.scratch))
    return _current[0]


def _log(file: Path, job: JobId, text: str) -> None:
    with file.open("a") as log:
        log.write(json.dumps([str(job), text]) + "\n")


def perform(task: Task, mark: Callable[[Origin | None], None]) -> TaskResult | Loss:
    faults.reach("task_start")
    result = TaskResult()
    code = CodeRunner(_hosts(task.resources), mark, functools.partial(_log, task.log), task.number)
    code.pace_file = task.pace_file
    try:
        apart = list(task.jobs)
        if len(apart) > 1:
            # Whatever goes wrong here will again, for the jobs whose fault it is.
            with suppress(_Unexpected):
                apart = _attempt(task, task.program, apart, result, code)
        for job in apart:
            try:
                _attempt(task, task.alone[job], [job], result, code)
            except _Unexpected as error:
                result.jobs[job] = JobResult(failure=Failure.of(job, str(error)))
    except _UNREAD as error:
        result.unread = error
    except Lost as lost:
        return lost.loss
    faults.reach("before_report")
    return result


def _attempt(
    task: Task, program: Program, jobs: Collection[JobId], result: TaskResult, code: CodeRunner
) -> list[JobId]:
    try:
        return _perform(task, program, jobs, result, code)
    except (*_UNREAD, Lost):
        raise
    except shuffle.DamagedRows as error:
        raise _Unexpected(str(error)) from None
    except Exception as error:
        raise _Unexpected(explain(error)) from None


def _perform(
    task: Task, program: Program, jobs: Collection[JobId], result: TaskResult, code: CodeRunner
) -> list[JobId]:
    """Fills in the jobs' results, and returns those that must be redone by themselves."""
    task.folder.mkdir(exist_ok=True)
    results = {job: JobResult() for job in jobs}
    wanted = frozenset().union(*program.columns.values())
    with ExitStack() as cleanup:
        connection = cleanup.enter_context(_database(task.resources).cursor())
        run = Evaluation(
            connection,
            task.folder,
            task.jobs,
            results,
            task.resources.task_bytes,
            code,
            program.fuse,
            merged=task.merged,
        )
        if task.side:
            run.side = shuffle.read(connection, task.side, task.side.columns)
        if isinstance(task.rows, ChannelRows):
            rows = Rows(shuffle.read(connection, task.rows, wanted), stored=task.rows)
            if task.side and task.side.bytes <= task.rows.bytes:
                cleanup.enter_context(hashing_right_sides(connection))
        elif isinstance(task.parsed, ParsedRows):
            result.records, result.lines = task.parsed.records, task.parsed.lines
            rows = Rows(shuffle.read_parsed(connection, task.parsed, wanted))
            run.locate = functools.partial(_locate, connection, task.rows)
        else:
            wanted |= {RECORD} if task.parsed else set()
            reading = _read(connection, task.rows, wanted, max(task.jobs.values()))
            cleanup.callback(reading.close)
            result.records, result.lines = reading.records, reading.lines
            result.left_out, result.header_again = reading.left_out, reading.header_again
            rows = Rows(reading.rows(bool(reading.held)), texts=reading.texts, held=reading.held)
            run.locate = reading.locate
            run.side = reading.rows()  # a trace joins the few rows that it keeps with their lines
            if task.parsed and not reading.bad_records and not result.parsed:
                result.parsed = _stored(connection, task, reading, wanted)
                rows = Rows(shuffle.read_parsed(connection, result.parsed, wanted))
            code.records = reading.records
            fragment, *others = task.rows.fragments
            if not others:
                code.file, code.span = fragment.file.address, (fragment.start, fragment.end)
            for job in jobs:
                # A record that is bad only in another job's column was left out of the shared rows.
                if {r.column for r in reading.bad_records} - {None, *program.columns[job]}:
                    run.to_redo.update([job] if len(program.columns) > 1 else [])
                results[job].bad_records = [
                    BadRecord(
                        Origin(job, 0), r.place, r.text, r.reason, r.column is not None, r.remedy
                    )
                    for r in reading.bad_records
                ]
        run.visit(program.nodes, rows)
    result.jobs |= results
    return [job for job in jobs if job in run.to_redo]


def _stored(
    connection: Connection, task: Task, reading: inputs.Reading, wanted: frozenset[str]
) -> ParsedRows:
    assert isinstance(task.rows, inputs.Split)
    types = {column.name: column.type for column in task.rows.recipe.columns} | {RECORD: "BIGINT"}
    columns = only(types, wanted)
    file = shuffle.write_whole(connection, reading.rows(), columns, task.folder / "parsed")
    return ParsedRows(columns, file, reading.records, reading.lines)


def _locate(connection: Connection, split: inputs.Split, records: Sequence[int]) -> list[Place]:
    with closing(_read(connection, split, frozenset(), 0)) as reading:
        return reading.locate(records)


def _read(
    connection: Connection, split: inputs.Split, wanted: frozenset[str], budget: int
) -> inputs.Reading:
    columns = sorted(wanted - {RECORD})
    numbered = RECORD in wanted
    return inputs.read_split(connection, split, columns, numbered=numbered, max_bad=budget + 1)
