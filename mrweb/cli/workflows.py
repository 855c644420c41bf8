"""The commands for workflow files, which need no database or Redis."""

import argparse
import contextlib
import gc
import importlib
import signal
import sys
import threading
from datetime import date
from pathlib import Path
from typing import Any

import engine
from engine import WorkflowError

INTERRUPTED = 130
EXIT_STATUS = {"succeeded": 0, "failed": 1, "cancelled": INTERRUPTED}
_RUN = "take the inputs' columns from an earlier run's folder, where their files are missing"


def add_commands(commands: Any) -> None:
    run = _add_command(commands, "run", "run a workflow, and write its outputs to a folder")
    run.set_defaults(handler=_run)
    add = run.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    add("--job", metavar="NAME", action="append", default=[], help="run only it and what it needs")
    _add_running(run)
    summary = "try a run's failed deliveries again, without running anything"
    deliver = commands.add_parser("deliver", help=summary, description=summary)
    deliver.add_argument("folder", metavar="DIR", type=Path, help="a run's folder")
    deliver.set_defaults(handler=_deliver)
    plan = _add_command(commands, "plan", "check a workflow, and show its stages and merges")
    plan.set_defaults(handler=_plan)
    plan.add_argument("--out", metavar="DIR", type=Path, help="say what a run there would reuse")
    _add_authoring(commands)


def _add_running(parser: argparse.ArgumentParser) -> None:
    add_limits(parser, split_size="from the input's size")
    add = parser.add_argument
    add("--overwrite", action="store_true", help="replace an earlier run in DIR")
    add("--resume", action="store_true", help="the same, to go on after a failure")
    add("--fresh", action="store_true", help="reuse nothing from earlier runs")
    add(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers see DIR and the inputs"
    )
    add("--sandbox", action="store_true", help="confine its code, for a workflow from someone else")
    add("--no-deliver", action="store_true", help="leave out the outputs' destinations")


def _add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    add = parser.add_argument
    add("workflow", metavar="WORKFLOW", type=Path, help="a YAML or JSON file")
    repeated: dict[str, Any] = {"action": "append", "default": [], "type": pair}
    add("--input", metavar="NAME=PATH", help="read an input from another place", **repeated)
    add("--param", metavar="NAME=VALUE", help="set a parameter", **repeated)
    add("--cache", metavar="FOLDER", type=Path, help="share reusable results (default: in DIR)")
    add("--no-merge", action="store_true", help="give every job a scan of its own")
    add("--no-combine", action="store_true", help="shuffle rows without combining them first")
    return parser


def _add_authoring(commands: Any) -> None:
    """Commands whose modules are imported only when one of them runs."""

    def command(name: str, summary: str, module: str = "checking") -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = commands.add_parser(
            name, help=summary, description=summary
        )
        parser.set_defaults(
            handler=lambda args: getattr(importlib.import_module(f"mrweb.cli.{module}"), name)(args)
        )
        return parser

    add = command("check", "find the faults of workflows, without their data").add_argument
    add("files", metavar="WORKFLOW", type=Path, nargs="+", help="a workflow, or a file of chains")
    add("--param", metavar="NAME=VALUE", action="append", default=[], type=pair, help="set one")
    add("--run", metavar="DIR", type=Path, help=_RUN)

    add = command("test", "run the cases in WORKFLOW.test.yaml").add_argument
    add("paths", metavar="PATH", type=Path, nargs="*", help="workflows or folders (default: .)")
    add("--update", action="store_true", help="record the present results as the expected ones")
    add("--run", metavar="DIR", type=Path, help=_RUN)

    command("schema", "print the JSON Schema of a workflow, for editors")

    add = command("show", "print the first rows of a run's outputs").add_argument
    add("folder", metavar="DIR", type=Path, help="a run's folder")
    add("output", metavar="OUTPUT", nargs="?", help="one output (default: all)")
    add("--rows", metavar="N", type=int, default=20, help="of each output (default: 20)")

    push = command("push", "send workflows and the files that they name to a server", "syncing")
    pull = command("pull", "fetch workflows and the files that they name from a server", "syncing")
    for add in (push.add_argument, pull.add_argument):
        add("files", metavar="FILE", type=Path, nargs="+", help="a workflow, or a file of chains")
        add("--server", metavar="URL", type=_address, required=True, help="its token: MRWEB_TOKEN")
        add("--dry-run", action="store_true", help="show what would change, and change nothing")
        add("--force", action="store_true", help="replace changes that were made on the other side")
    pull.add_argument("--name", help="the workflow to fetch (default: the name in FILE)")

    _add_backfill(command("backfill", "run a workflow for each date of a range", "backfilling"))


def _add_backfill(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("workflow", metavar="WORKFLOW", nargs="?", help="a file; on a server also a name or an id")
    add("--from", dest="first", metavar="DATE", type=_date, help="the first date")
    add("--to", dest="last", metavar="DATE", type=_date, help="the last date, which is run too")
    add("--every", choices=("day", "week", "month"), default="day", help="(default: day)")
    repeated: dict[str, Any] = {"action": "append", "default": [], "type": pair}
    add("--param", metavar="NAME=VALUE", help="set a parameter, as in day={date}", **repeated)
    where = parser.add_mutually_exclusive_group(required=True).add_argument
    where("--out", metavar="DIR", type=Path, help="run here, into a folder for each date in DIR")
    where("--server", metavar="URL", type=_address, help="run there; its token: MRWEB_TOKEN")
    add("--no-wait", action="store_true", help="leave the server to it, and return at once")
    add("--cancel", metavar="ID", type=int, help="cancel that backfill on the server")
    add("--input", metavar="NAME=PATH", help="read an input from another place", **repeated)
    add("--cache", metavar="FOLDER", type=Path, help="share reusable results among the dates")
    _add_running(parser)


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is not a date such as 2026-03-01') from None


def _address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise argparse.ArgumentTypeError("give an address that starts with http:// or https://")
    return text.rstrip("/")


def add_limits(parser: argparse.ArgumentParser, split_size: str) -> None:
    add = parser.add_argument
    add("--workers", metavar="N", type=int, help="tasks at once (default: one for each core)")
    add("--memory", metavar="SIZE", help="for each worker, with its scripts (default: 512MiB)")
    add("--split-size", metavar="SIZE", help=f"input for each task (default: {split_size})")
    add("--task-seconds", metavar="N", type=float, help="a task's time limit (default: 3600)")


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f'"{text}" must be a name, "=", and a value')
    return name, value


def once_each(pairs: list[tuple[str, str]], flag: str) -> dict[str, str]:
    names = [name.lower() for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise WorkflowError(f"{flag} {repeated[0]} is given twice. Give it once.")
    return dict(pairs)


def _run(args: argparse.Namespace) -> int:
    try:
        report = run_watched(
            args.workflow,
            args.out,
            args,
            **_planning(args),
            jobs=args.job,
            overwrite=args.overwrite,
            resume=args.out if args.resume else None,
            fresh=args.fresh,
            cluster=args.cluster,
            sandbox=args.sandbox,
            deliver=not args.no_deliver,
        )
    except OSError as error:
        print(f"The run can't write to {args.out}: {error.strerror or error}.", file=sys.stderr)
        return 1
    from mrweb.cli import display

    display.show_report(report, args.out)
    return EXIT_STATUS[report["status"]]


def _deliver(args: argparse.Namespace) -> int:
    from mrweb.cli import display

    report = engine.deliver(args.folder, cancel=_set_by_signals(signal.SIGINT))
    display.show_deliveries(report)
    display.complain_of_deliveries(report, args.folder)
    return EXIT_STATUS[report["status"]]


def _set_by_signals(*others: int) -> threading.Event:
    cancel = threading.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, *others):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: cancel.set())
    return cancel


def _planning(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "inputs": once_each(args.input, "--input"),
        "params": once_each(args.param, "--param"),
        "cache": args.cache,
        "merge": not args.no_merge,
        "combine": not args.no_combine,
    }


def run_watched(
    workflow: Path, out: Path, limits: argparse.Namespace, show_log: bool = False, **options: Any
) -> "engine.Report":
    options |= {k: getattr(limits, k) for k in ("workers", "memory", "split_size", "task_seconds")}
    cancel = _set_by_signals()
    # This process only coordinates: it makes little garbage, and an idle core waits on its threads.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.0005)
    with contextlib.nullcontext() if options.get("cluster") else engine.head_start():
        with engine.loading():
            from engine import run
            from mrweb.cli import display

        with display.watching(show_log) as listener:
            return run(workflow, out, listener=listener, cancel=cancel, **options)


def _plan(args: argparse.Namespace) -> int:
    from mrweb.cli import display

    plan, warnings = engine.explain(args.workflow, out=args.out, **_planning(args))
    for warning in warnings:
        display.warn(warning)
    display.show_plan(plan)
    return 0
