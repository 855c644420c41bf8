"""The engine's entry point."""

import asyncio
import contextlib
import errno
import functools
import os
import queue
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from engine import limits
from engine.code.policy import CodePolicy
from engine.coordinator.context import RunContext
from engine.coordinator.coordinator import Coordinator
from engine.coordinator.log import RunLog
from engine.coordinator.reuse.memory import Memory, Reuse, cache_in
from engine.coordinator.reuse.opening import Recalling
from engine.databases.extracts import Extracts
from engine.delivery import planning
from engine.errors import WorkflowError
from engine.events import Event
from engine.executors.base import Executor
from engine.executors.local import LocalPool
from engine.frozen import frozen
from engine.inputs import Location, Source
from engine.ops import Code
from engine.planner.plan import Passes
from engine.report import Delivery, Report
from engine.results.folder import LOG, read_report
from engine.results.publisher import Publisher, require_outside
from engine.sizes import parse_size
from engine.storage.cache import Cache
from engine.storage.commits import SCRATCH, UnfinishedCommit
from engine.storage.connections import Connections
from engine.storage.snapshot import Watch
from engine.task.messages import Resources
from engine.workflow.check import Request, check
from engine.workflow.model import Checked

TASK_SECONDS = 3600
_LEAST_MEMORY = 32_000_000
_CANCEL_POLL_SECONDS = 0.05


@frozen
class Options:
    passes: Passes = field(default_factory=Passes)
    memory: int = limits.TASK_MEMORY
    split_size: int | None = None
    task_seconds: float = TASK_SECONDS
    overwrite: bool = False
    resume: Path | None = None
    cache: Cache | None = None
    fresh: bool = False
    deliver: bool = True
    listener: Callable[[Event], None] | None = None
    cancel: threading.Event | None = None
    #: No other run will use the executor.
    owns_executor: bool = False


def run(
    workflow: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    inputs: Mapping[str, str | Path | Location] | None = None,
    params: Mapping[str, object] | None = None,
    jobs: Sequence[str] = (),
    workers: int | None = None,
    memory: int | str | None = None,
    split_size: int | str | None = None,
    merge: bool = True,
    combine: bool = True,
    overwrite: bool = False,
    resume: str | Path | None = None,
    cache: str | Path | Cache | None = None,
    fresh: bool = False,
    task_seconds: float | None = None,
    cluster: str | None = None,
    sandbox: bool | CodePolicy = False,
    deliver: bool = True,
    connections: Connections | None = None,
    listener: Callable[[Event], None] | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Runs a workflow file or document into the folder `out`, and returns its report.

    Raises WorkflowError, before any work, if the workflow or the call is invalid. The arguments
    are those of `mrweb run`. `resume` is an earlier run's folder, which may be `out` itself.
    Setting `cancel` ends the run. `connections`, `listener` and its events are private.
    """
    for flag, value in (("workers", workers), ("task-seconds", task_seconds)):
        if value is not None and not value > 0:
            raise WorkflowError(f"--{flag} must be above 0, and is {value}.")
    for flag, folder in (("out", out), ("cache", cache)):
        if isinstance(folder, str | Path) and re.match("(?i)s3[an]?:/", str(folder)):
            raise WorkflowError(
                f"--{flag} is a folder of this machine. To put an output in S3, give it a "
                "destination: to: {path: s3://…}."
            )
    options = Options(
        passes=Passes(merge=merge, combine=combine),
        memory=limits.TASK_MEMORY
        if memory is None
        else parse_size(memory, "--memory", _LEAST_MEMORY),
        split_size=None if split_size is None else parse_size(split_size, "--split-size", 1),
        task_seconds=task_seconds or TASK_SECONDS,
        overwrite=overwrite,
        resume=None if resume is None else Path(resume).resolve(),
        cache=cache if isinstance(cache, Cache | None) else cache_in(Path(cache)),
        fresh=fresh,
        deliver=deliver,
        listener=listener,
        cancel=cancel,
        owns_executor=True,
    )
    policy = sandbox if isinstance(sandbox, CodePolicy) else CodePolicy.from_environment(sandbox)
    request = replace(Request.of(workflow, inputs, params), policy=policy)
    request = request.reaching(connections=connections) if connections else request
    if jobs:
        from engine.workflow.selection import narrowed

        request = narrowed(request, [jobs] if isinstance(jobs, str) else jobs)
        if overwrite or options.resume == Path(out).resolve():
            _require_no_other_outputs(Path(out), request.document["jobs"])
    if not isinstance(workflow, Mapping):
        what = f"The workflow {workflow}, which no run wrote,"
        require_outside(Path(out).resolve(), Path(workflow), what)
    if isinstance(cache, str | Path):
        require_outside(Path(out).resolve(), Path(cache), f"The cache {cache}")
    with contextlib.closing(executor_for(workers, cluster)) as executor:
        return execute(request, Path(out), executor, options)


def execute(request: Request, out: Path, executor: Executor, options: Options) -> Report:
    try:
        return _execute(request, out.resolve(), executor, options)
    except UnfinishedCommit as error:
        raise OSError(getattr(error.__cause__, "errno", errno.EIO), str(error)) from None


def _execute(request: Request, out: Path, executor: Executor, options: Options) -> Report:
    started, policy = time.monotonic(), request.policy or CodePolicy()
    request = replace(request, policy=policy).reaching(out=out, watch=Watch(), extracts=Extracts())
    memory = Memory.of(request, out / SCRATCH, Reuse(options.resume, options.cache, options.fresh))
    request = request.reaching(recall_for=functools.partial(Recalling, memory))
    checked = check(request, options.passes.combine)
    _require_step_files_outside(out, checked)
    deliveries = _deliveries(request, checked, options) if options.deliver else []
    overwrite = options.overwrite or options.resume == out
    with contextlib.closing(Publisher(out, overwrite)) as folder:
        executor.prepare(folder.scratch, local_files(checked.inputs.values()))
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        context = RunContext(
            checked,
            executor,
            Resources(
                folder.scratch, options.memory, options.task_seconds, needed_policy(policy, checked)
            ),
            options.split_size,
            events.put,
            RunLog(folder.target / LOG, events.put),
            memory,
            deliveries,
        )
        coordinator = Coordinator(request, context, folder, options.passes, started)

        def coordinate(stop: threading.Event) -> Report:
            asyncio.run(_until_stopped(coordinator, stop))
            if options.owns_executor:
                executor.release()
            report = coordinator.conclude()
            if report["deliveries"] and report["status"] != "cancelled":
                from engine.delivery.delivering import Courier  # slow to load

                return Courier(out, report, request.access.connections, events.put, stop).finish()
            return report

        return _listen(coordinate, events, options.listener, options.cancel)


def _deliveries(request: Request, checked: Checked, options: Options) -> list[Delivery]:
    access = request.access
    deliveries, problems = planning.planned(checked, access.connections, request.base, access.out)
    if problems:
        raise WorkflowError(problems)
    earlier = read_report(options.resume) if deliveries and options.resume else None
    if earlier and earlier.get("params") == checked.params_as_json:
        planning.go_on_from(earlier, deliveries)
    return deliveries


def local_files(sources: Iterable[Source]) -> list[Path]:
    """Those that a task must find at their paths. An extract will be in the run's own folder."""
    return [f.path for each in sources for f in each.files if not (f.remote or each.wanted)]


def needed_policy(policy: CodePolicy, checked: Checked) -> CodePolicy:
    """Only the secrets that the workflow names are sent to its tasks."""
    ops = (op for job in checked.every_job().values() for step in job.steps for op in step.link.ops)
    named = {name.lower() for op in ops if isinstance(op, Code) for name in op.secrets}
    return replace(policy, secrets={name: policy.secrets[name] for name in named})


def _require_no_other_outputs(out: Path, jobs: Mapping[str, object]) -> None:
    """A run replaces its whole folder, and a run of some jobs wouldn't write the others' again."""
    earlier = (read_report(out) or {}).get("jobs", {})
    running = {name.lower() for name in jobs}
    if lost := [n for n, job in earlier.items() if job["outputs"] and n.lower() not in running]:
        raise WorkflowError(
            f"{out} holds the outputs of {', '.join(lost)}, which this run would remove. Choose "
            "another --out, or leave out --job: the jobs that are unchanged are then reused."
        )


def _require_step_files_outside(out: Path, checked: Checked) -> None:
    for job in checked.every_job().values():
        for step in job.steps:
            for path in step.link.files:
                where = f"job {job.name}, step {step.number} ({step.kind}): {path}"
                require_outside(out, path, where)


def executor_for(workers: int | None, cluster: str | None) -> Executor:
    if cluster:
        try:
            from engine.executors.dask import Cluster
        except ModuleNotFoundError:
            raise WorkflowError("A cluster needs Dask. Install mrweb's cluster extra.") from None
        return Cluster(cluster, workers)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return LocalPool(workers or cores or 1)


async def _until_stopped(coordinator: Coordinator, stop: threading.Event) -> None:
    running = asyncio.create_task(coordinator.run())
    while not running.done():
        await asyncio.wait([running], timeout=_CANCEL_POLL_SECONDS)
        if stop.is_set() and not running.cancelling():
            running.cancel()
    if not running.cancelled():
        running.result()


def _listen(
    coordinate: Callable[[threading.Event], Report],
    events: "queue.SimpleQueue[Event | None]",
    listener: Callable[[Event], None] | None,
    cancel: threading.Event | None,
) -> Report:
    """Coordinates in another thread, so that the caller's may block, or have an event loop."""
    stop = threading.Event()
    with ThreadPoolExecutor(1, "coordinator") as thread:
        try:
            report: Future[Report] = thread.submit(coordinate, stop)
            report.add_done_callback(lambda _: events.put(None))
            while not (report.done() and events.empty()):
                try:
                    if cancel and cancel.is_set():
                        stop.set()
                    if (event := events.get(timeout=_CANCEL_POLL_SECONDS)) and listener:
                        listener(event)
                except queue.Empty:
                    pass
                except KeyboardInterrupt:
                    stop.set()
        finally:
            stop.set()
    return report.result()
