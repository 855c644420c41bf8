"""`mrweb trace`, which needs no database or Redis."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

import engine
from engine import WorkflowError

_SHOWN = 100
#: The inputs' control characters must not reach a terminal.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def add_commands(commands: Any) -> None:
    summary = "show the input lines behind an output's rows, or what became of a line"
    parser = commands.add_parser("trace", help=summary, description=summary)
    parser.set_defaults(handler=_trace)
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a run's folder")
    add("output", metavar="OUTPUT", nargs="?", default="", help="the output that has the rows")
    add("--where", metavar="CONDITION", default="", help="which rows (default: all)")
    add("--line", metavar="FILE:LINE", type=_place, help="follow this line, in place of OUTPUT")
    add("--all", action="store_true", help=f"print every line (default: the first {_SHOWN})")
    add("--rounds", metavar="N", type=int, default=1, help="of a loop, to go back (default: 1)")
    add("--workers", metavar="N", type=int, help="tasks at once (default: one for each core)")
    add("--sandbox", action="store_true", help="confine its code, for a run from someone else")


def _place(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(.+):([1-9][0-9]{0,17})", text)):
        raise argparse.ArgumentTypeError(f'"{text}" must be a file, ":", and a line from 1')
    return found[1], int(found[2])


def _question(args: argparse.Namespace) -> "engine.Question":
    if bool(args.output) == bool(args.line) or (args.line and args.where):
        raise WorkflowError("Give either an output, with --where, or --line FILE:LINE.")
    for flag in ("rounds", "workers"):
        if (value := getattr(args, flag)) is not None and value < 1:
            raise WorkflowError(f"--{flag} must be above 0, and is {value}.")
    file, line = args.line or ("", 0)
    return engine.Question(args.output, args.where, rounds=args.rounds, file=file, line=line)


def _trace(args: argparse.Namespace) -> int:
    import tempfile

    with engine.head_start(), tempfile.TemporaryDirectory(prefix="mrweb-trace-") as scratch:
        with engine.loading():
            from engine import TraceError, trace_run, traced_lines
            from mrweb.cli.display import complain
        try:
            answer = trace_run(
                args.folder,
                _question(args),
                Path(scratch),
                workers=args.workers,
                sandbox=args.sandbox,
            )
        except TraceError as error:
            complain(str(error))
            return 1
        assert answer is not None
        complain("\n".join(_way(answer, args)))
        lines = [(line["file"], line["line"], line["text"]) for line in answer["first"]]
        for file, number, text in (
            traced_lines(Path(scratch)) if args.all and args.output else lines
        ):
            shown = f"{file}:{number}: {text}"
            print(re.sub(_CONTROLS, "\ufffd", shown) if sys.stdout.isatty() else shown)
    if not args.line:
        return 0
    for output, rows in answer["reached"].items():
        print(f"It reached {output}: {_counted(rows, 'row')}.")
    if not answer["reached"]:
        print("It was followed to no output.")
    return 0


def _way(answer: "engine.Answer", args: argparse.Namespace) -> list[str]:
    """It goes to stderr, so that the lines can be piped."""
    way = [f"{_counted(answer['rows'], 'row')} of {args.output}"] if args.output else []
    for hop in answer["hops"]:
        rows = f"{_counted(hop['rows'], 'row')} {hop['text']}." if hop["text"] else ""
        way.append(f"  {hop['place']}: {' '.join(filter(None, [rows, hop['note']]))}")
    if answer["more_rounds"]:
        way.append(f"To go a round further back, pass --rounds {args.rounds + 1}.")
    if args.output:
        is_cut = answer["lines"] > _SHOWN and not args.all
        rest = f", of which these are the first {_SHOWN}. --all prints them all" if is_cut else ""
        way.append(f"{_counted(answer['lines'], 'line')}{rest}.")
    return way


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
