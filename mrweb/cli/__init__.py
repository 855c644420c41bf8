"""The command line. Each command imports what it needs only when it runs."""

import argparse
import atexit
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from engine import WorkflowError
from mrweb.cli import server, streaming, tracing, workflows

INVALID = 2


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="mrweb", description="Design MapReduce jobs over your files, and run them merged."
    )
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers(title="commands", metavar="COMMAND")
    workflows.add_commands(commands)
    tracing.add_commands(commands)
    streaming.add_commands(commands)
    server.add_commands(commands)
    return root


def program() -> int:
    """`main`, for a process that then ends, without the 20 ms that freeing each object takes."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package for some
    for name in ("stdout", "stderr"):  # a scheduler may have closed them
        setattr(sys, name, getattr(sys, name) or Path(os.devnull).open("w"))  # noqa: SIM115
    ended: list[int] = []

    @atexit.register  # before any other, so that it is called last
    def leave() -> None:
        if ended:
            os._exit(ended[0])

    ended.append(main())
    return ended[0]


def main(argv: Sequence[str] | None = None) -> int:
    root = parser()
    args = root.parse_args(argv)
    if not (args.version or "handler" in args):
        root.print_help(sys.stderr)
        return INVALID
    try:
        try:
            return _print_version() if args.version else int(args.handler(args))
        finally:
            sys.stdout.flush()
    except WorkflowError as error:
        from mrweb.cli.display import FLAGS

        print(error.worded(FLAGS), file=sys.stderr)
        return INVALID
    except KeyboardInterrupt:
        return workflows.INTERRUPTED
    except BrokenPipeError:  # as with `mrweb plan … | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _print_version() -> int:
    from importlib.metadata import version

    print(f"mrweb {version('mrweb')}")
    return 0
