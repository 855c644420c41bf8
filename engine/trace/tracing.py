"""The entry point: a question about a run's folder, and its answer."""

import contextlib
import datetime
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from engine.code.policy import CodePolicy
from engine.coordinator.context import Reopened, Replan, RunContext
from engine.coordinator.log import RunLog
from engine.coordinator.reuse.memory import Memory
from engine.coordinator.run import executor_for, local_files, needed_policy
from engine.errors import Cancelled, Invalid, choices
from engine.executors.base import Executor
from engine.frozen import frozen
from engine.ids import InputId, JobId
from engine.inputs import InputError, Source
from engine.results import parts, record
from engine.results.folder import LOG
from engine.results.reading import RunFolder
from engine.sql.compiler import Compiler
from engine.sql.connection import Connection, connect, explain, one_row
from engine.sql.text import literal, name
from engine.sql.types import lookup
from engine.storage.cache import Cache
from engine.storage.connections import Connections
from engine.task.messages import Resources
from engine.trace import lines, sources
from engine.trace.answer import Answer, Line, TraceError, empty
from engine.trace.backward import Backward
from engine.trace.forward import Forward
from engine.trace.graph import Graph, Segment
from engine.trace.replay import Replay, parquet
from engine.workflow.bind import Spared
from engine.workflow.check import Request, examine
from engine.workflow.model import Checked

_SHOWN_ROWS = 5


@frozen
class Question:
    """Some rows of an output, by a condition or by one's number from 1; or else a file's line."""

    output: str = ""
    where: str = ""
    row: int | None = None
    #: How many rounds of a loop to go back.
    rounds: int = 1
    file: str = ""
    line: int = 0


def trace_run(
    folder: Path,
    question: Question,
    into: Path,
    *,
    workers: int | None = None,
    sandbox: bool | CodePolicy = False,
    cancel: threading.Event | None = None,
    executor: Executor | None = None,
    connections: Connections | None = None,
) -> Answer | None:
    """Gives None if it is cancelled, and raises TraceError if it can't be exact.

    `into` is a folder for scratch files and for the lines, which `lines.py` then reads.
    """
    run = _Run(folder.resolve(), sandbox)
    with contextlib.ExitStack() as stack:
        executor = executor or stack.enter_context(contextlib.closing(executor_for(workers, None)))
        try:
            run.open_inputs(connections or Connections.from_environment())
            while True:
                try:
                    return _attempt(run, question, into.resolve(), executor, cancel)
                except (Replan, Reopened) as change:
                    run.take(change)
        except Cancelled:
            return None
        except InputError as error:
            raise TraceError(str(error)) from None


class _Run:
    def __init__(self, folder: Path, sandbox: bool | CodePolicy) -> None:
        self.folder, report = folder, RunFolder(folder).report()
        if report is None:
            raise TraceError(f"{folder} holds no run. Give the folder that was a run's --out.")
        recorded = record.read(folder, report)
        if recorded is None:
            raise TraceError(
                "This run has no record of what it read: mrweb 0.1.0 made it, it didn't end, or "
                "its folder .mrweb is missing or not yours to read. Run the workflow again."
            )
        self.report: Mapping[str, Any] = report
        self.record: Mapping[str, Any] = recorded
        if not isinstance(sandbox, CodePolicy):
            sandbox = CodePolicy.from_environment(sandbox or report["sandbox"])
        self.request = Request(
            recorded["document"],
            params=recorded["params"],
            now=datetime.datetime.fromisoformat(recorded["now"]),
            folder=recorded["folder"] and Path(recorded["folder"]),
            policy=sandbox,
        )
        self.outputs = {n: o for job in report["jobs"].values() for n, o in job["outputs"].items()}
        self.sources: dict[str, Source] = {}
        self.spared = Spared()
        #: By input, why it can't be read as it was. That stops only a trace that needs it.
        self.lost: dict[str, TraceError] = {}

    def open_inputs(self, connections: Connections) -> None:
        now = self.request.now
        for input_, recorded in self.record["inputs"].items():
            if recorded["files"]:  # rows that are written in the workflow have none
                types = self.report["inputs"][input_]["columns"]
                try:
                    guessed = sources.reopen(recorded, now, connections)
                except TraceError as error:
                    self.lost[input_] = error
                    self.sources[input_] = sources.stand_in(types)
                    continue
                self.sources[input_] = sources.with_types(guessed, recorded, types)
                for job, widened in self.record["widened"].items():
                    if input_ in widened and guessed.columns | widened[input_] != types:
                        own = sources.with_types(guessed, recorded, widened[input_])
                        self.spared.sources[JobId(job), InputId(input_)] = own

    def take(self, change: Replan | Reopened) -> None:
        """What a run that reused its jobs didn't need to find out."""
        key = JobId(str(change.job.path[1])), InputId(change.input)
        old = self.spared.sources.get(key) or self.sources[change.input]
        new = old.widened(change.widen) if isinstance(change, Replan) else change.source
        if key in self.spared.sources:
            self.spared.sources[key] = new
        else:
            self.sources[change.input] = new

    def graph(self) -> Graph:
        checked = examine(self.request, sources=self.sources, spared=self.spared)
        jobs = self.report["jobs"].items()
        rounds = {name: job["rounds"] or 0 for name, job in jobs if job["status"] == "succeeded"}
        if rounds.keys() - {job.name for job in checked.jobs}:
            raise TraceError(f"The run's workflow can't be run again: {checked.problems[0]}")
        return Graph.of(checked, rounds)


def _attempt(
    run: _Run, question: Question, into: Path, executor: Executor, cancel: threading.Event | None
) -> Answer:
    graph, answer = run.graph(), empty()
    into.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="work-", dir=into) as scratch,
        connect([run.folder, into], parts.MEMORY, Path(scratch, "spill")) as connection,
    ):
        context = _context(run, graph.checked, Path(scratch), executor)
        replay = Replay(graph, context, connection, cancel)
        (_backward if question.output else _forward)(run, question, replay, into, answer)
    return answer


def _context(run: _Run, checked: Checked, scratch: Path, executor: Executor) -> RunContext:
    inputs = {input_: lines.with_places(source) for input_, source in checked.inputs.items()}
    executor.prepare(scratch, local_files(inputs.values()))
    policy = needed_policy(run.request.policy or CodePolicy(), checked)
    return RunContext(
        replace(checked, inputs=inputs, unfinished={}),
        executor,
        Resources(scratch, run.record["memory"], run.record["task_seconds"], policy),
        run.record["split_size"],
        lambda event: None,
        RunLog(scratch / LOG, lambda event: None),
        Memory(Cache(scratch / "cache", 0), False, [], scratch, {}, fresh=True),
    )


def _require_inputs(run: _Run, graph: Graph, outputs: list[Segment]) -> None:
    for segment in graph.ancestors(output.rows for output in outputs):
        for ref in segment.refs:
            if isinstance(ref, InputId) and ref.name in run.lost:
                raise run.lost[ref.name]


def _backward(run: _Run, question: Question, replay: Replay, into: Path, answer: Answer) -> None:
    output = lookup(question.output, run.outputs)
    if output is None:
        hint = choices(question.output, run.outputs, "outputs")
        raise TraceError(f"The run has no output {question.output}.{hint}")
    if run.outputs[output]["rejects"]:
        raise TraceError(f"{output} lists bad or offending records, with their lines if known.")
    rows = replay.new_file()
    _choose(run, output, question, replay.connection, rows, answer)
    segment = replay.graph.outputs.get(output) or _kept_round(replay, output, rows)
    _require_inputs(run, replay.graph, [segment])
    backward = Backward(replay, answer, question.rounds)
    backward.follow(segment, rows)
    lines.collect(replay.connection, replay.graph.checked.inputs, backward.lines, into, answer)


def _kept_round(replay: Replay, output: str, rows: Path) -> Segment:
    found = replay.connection.execute(f'SELECT DISTINCT "round" FROM {parquet([rows])}').fetchall()
    if len(found) > 1:
        raise TraceError(f"Pick rows of one round of {output}, as with round = 1.")
    return replay.graph.kept_rounds[output][found[0][0]]


def _choose(
    run: _Run, output: str, question: Question, connection: Connection, file: Path, answer: Answer
) -> None:
    """Writes the rows that the question is about, as text."""
    try:
        written = RunFolder(run.folder).output(output, run.outputs[output])
    except FileNotFoundError:
        raise TraceError(f"The files of {output} are gone. Run the workflow again.") from None
    columns, where = dict(written.columns), "true"
    if question.where:
        try:
            where = Compiler({}, run.request.now).condition(question.where, columns).sql
        except Invalid as error:
            raise TraceError(f"In the condition: {error.message}") from None
    named = ", ".join(f"c{index} AS {name(column)}" for index, column in enumerate(columns))
    one = "" if question.row is None else f" LIMIT 1 OFFSET {question.row - 1}"
    rows = f"SELECT {named} FROM ({parts.select(connection, written)}){one}"
    chosen = f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({rows}) WHERE {where}"
    try:
        connection.execute(f"COPY ({chosen}) TO {literal(str(file))}")
    except duckdb.Error as error:
        raise TraceError(f"The rows of {output} can't be chosen: {explain(error)}") from None
    (answer["rows"],) = one_row(connection, f"SELECT count(*) FROM {parquet([file])}")
    if not answer["rows"]:
        raise TraceError(f"{output} has no such row.")
    shown = f"SELECT left(COLUMNS(*), 200) FROM {parquet([file])} LIMIT {_SHOWN_ROWS}"
    answer["columns"] = list(columns)
    answer["shown"] = list(map(list, connection.execute(shown).fetchall()))


def _forward(run: _Run, question: Question, replay: Replay, into: Path, answer: Answer) -> None:
    graph = replay.graph
    _require_inputs(run, graph, list(graph.outputs.values()))
    every = [(n, file) for n, source in graph.checked.inputs.items() for file in source.files]
    path = Path(question.file).resolve()
    files = [(n, file) for n, file in every if question.file in (file.name, f"{n}/{file.name}")]
    files = files or [(n, file) for n, file in every if path == file.path.resolve()]
    if not files:
        hint = choices(question.file, [file.name for _, file in every], "files")
        raise TraceError(f"The run read no file {question.file}.{hint}")
    if len({(file.path, file.name) for _, file in files}) > 1:
        names = " or ".join(f"{input_}/{file.name}" for input_, file in files[:3])
        raise TraceError(f"Several files go by that name. Give one such as {names}.")
    input_, file = files[0]
    text = lines.text_at(graph.checked.inputs[input_], file, question.line)
    if text is None:
        raise TraceError(f"The run read fewer than {question.line:,} lines of {file.name}.")
    forward = Forward(replay, answer)
    forward.follow([input_ for input_, _ in files], file.name, question.line)
    found = dict([(n, own) for n, own in forward.lines.items() if own][:1])
    lines.collect(replay.connection, graph.checked.inputs, found, into, answer)
    asked = Line(input=input_, file=file.name, line=question.line, text=text[:2000])
    answer["first"] = answer["first"] or [asked]
