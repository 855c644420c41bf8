"""`mrweb backfill`: a run for each date of a range, here or on a server."""

import argparse
import signal
import time
import urllib.parse
from pathlib import Path
from typing import Any

import engine
from engine import WorkflowError, bundling, edit
from mrweb import dates
from mrweb.cli import client, display
from mrweb.cli.workflows import EXIT_STATUS, INTERRUPTED, once_each, run_watched

POLL_SECONDS = 0.5
_ONLY_HERE = (
    *("input", "cache", "overwrite", "resume", "fresh", "cluster", "sandbox", "no_deliver"),
    *("workers", "memory", "split_size", "task_seconds"),
)


def backfill(args: argparse.Namespace) -> int:
    if args.server and (given := [name for name in _ONLY_HERE if getattr(args, name)]):
        flag = f"--{given[0].replace('_', '-')}"
        raise WorkflowError(f"{flag} is for a backfill on this machine. Drop it, or use --out.")
    if not args.server and (args.cancel or args.no_wait):
        raise WorkflowError("--cancel and --no-wait need --server. Here, Ctrl-C cancels.")
    if args.cancel:
        return _cancel(args.server, args.cancel, status=0)
    if not (args.workflow and args.first and args.last):
        raise WorkflowError("Give WORKFLOW, --from and --to, as in --from 2026-03-01.")
    return _on_server(args) if args.server else _here(args)


def _here(args: argparse.Namespace) -> int:
    file, days = Path(args.workflow), dates.between(args.first, args.last, args.every)
    beside = bundling.from_folder(file.parent)
    document = bundling.bundle(engine.text.read(file), beside, scripts=False).document
    declared = edit.section(document, "params")
    params = dates.backfill_params(declared, once_each(args.param, "--param"), days)
    if not args.no_deliver:
        dates.require_room(document, params)
    inputs = once_each(args.input, "--input")
    taken = [args.out / str(day) for day in days if any((args.out / str(day)).glob("*"))]
    if taken and not (args.overwrite or args.resume):
        raise WorkflowError(f"{taken[0]} is not empty. Pass --resume to go on, or --overwrite.")
    failed, refused = [], 0
    for day in days:
        out = args.out / str(day)
        try:
            report = run_watched(
                file,
                out,
                args,
                inputs=inputs,
                params=dates.fill(params, day),
                resume=out if args.resume else None,
                deliver=not args.no_deliver,
                **{
                    k: getattr(args, k)
                    for k in ("cache", "overwrite", "fresh", "cluster", "sandbox")
                },
            )
        except WorkflowError as error:  # as when that day's files are missing
            status, errors = "failed", [error.worded(display.FLAGS)]
            refused += 1
        except OSError as error:
            display.complain(f"The run can't write to {out}: {error.strerror or error}.")
            return 1
        else:
            status = report["status"]
            errors = [str(j["error"]) for j in report["jobs"].values() if j["status"] == "failed"]
            errors += [str(each["error"]) for each in report["deliveries"] if each["error"]]
            errors += [f"warning: {warning}" for warning in report["warnings"]]
        print(f"{day} {status}", flush=True)
        for text in errors:
            display.complain(f"{day}: {text}")
        if status == "cancelled":
            print("The backfill is cancelled. --resume goes on with it.")
            return INTERRUPTED
        if status == "failed":
            failed.append(day)
    print(f"{_tally(len(days), len(days) - len(failed), len(failed))} Results are in {args.out}.")
    if refused == len(days):
        raise WorkflowError("No run could start.")
    return 1 if failed else 0


def _on_server(args: argparse.Namespace) -> int:
    body = {
        "workflow": _workflow_id(args.server, args.workflow),
        **{name: str(getattr(args, name)) for name in ("first", "last", "every")},
        "params": once_each(args.param, "--param"),
    }
    made = client.call(args.server, "backfills", body)
    link = urllib.parse.urljoin(args.server, made["url"])
    runs = display.counted(made["total"], "run")
    try:
        print(display.harmless(f"Backfill {made['id']} has {runs}: {link}"), flush=True)
        if args.no_wait:
            return 0
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return _follow(args.server, made["id"])
    except KeyboardInterrupt:
        return _cancel(args.server, made["id"], status=INTERRUPTED)
    except WorkflowError as error:
        display.complain(f"{error}\nThe backfill goes on: {link}")
        return 1


def _follow(server: str, pk: int) -> int:
    told: set[int] = set()
    while True:
        state = client.call(server, f"backfills/{pk}")
        if state["succeeded"] + state["failed"] > len(told) or state["ended_at"]:
            runs = client.call(server, f"runs?backfill={pk}&limit={dates.MAX_RUNS}")["items"]
            for run in reversed(runs):
                if run["ended_at"] and run["id"] not in told:
                    told.add(run["id"])
                    _tell(run)
        if state["ended_at"]:
            print(_tally(state["total"], state["succeeded"], state["failed"]))
            return EXIT_STATUS[state["status"]]
        time.sleep(POLL_SECONDS)


def _tell(run: dict[str, Any]) -> None:
    day = run["slot"][:10]
    print(display.harmless(f"{day} {run['status']}"), flush=True)
    if run["error"]:
        display.complain(f"{day}: {run['error']}")


def _cancel(server: str, pk: int, status: int) -> int:
    state = client.call(server, f"backfills/{pk}/cancel", {})
    tally = _tally(state["total"], state["succeeded"], state["failed"])
    print(f"Backfill {pk} is cancelled. {tally}")
    return status


def _tally(total: int, succeeded: int, failed: int) -> str:
    failures = f", and {failed:,} failed" if failed else ""
    return f"{succeeded:,} of {display.counted(total, 'run')} succeeded{failures}."


def _workflow_id(server: str, given: str) -> int:
    """Of the workflow with that name, or with the name in that file, or else with that id."""
    name = given
    if given.endswith((".yaml", ".yml", ".json")) and Path(given).is_file():
        name = str(engine.text.read(Path(given)).get("name") or Path(given).stem)
    query = urllib.parse.urlencode({"search": name, "limit": 1000})
    found = [
        w["id"] for w in client.call(server, f"workflows?{query}")["items"] if w["name"] == name
    ]
    if len(found) > 1:
        ids = ", ".join(map(str, sorted(found)))
        raise WorkflowError(f"Several workflows are named {name}. Give one of their ids: {ids}.")
    if not found and not given.isdecimal():
        raise WorkflowError(f"{server} has no workflow named {name}. Push it, or give its id.")
    return int(found[0] if found else given)
