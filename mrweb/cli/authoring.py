"""`mrweb check`, `test`, `schema`, `show`, `push` and `pull`: their arguments.

Their work is in modules that are imported only when one of them runs.
"""

import argparse
import importlib
from pathlib import Path
from typing import Any

from mrweb.cli.workflows import pair

_RUN = "take the inputs' columns from an earlier run's folder, where their files are missing"


def add_commands(commands: Any) -> None:
    def command(name: str, summary: str, module: str = "checking") -> Any:
        parser: argparse.ArgumentParser = commands.add_parser(
            name, help=summary, description=summary
        )
        parser.set_defaults(
            handler=lambda args: getattr(importlib.import_module(f"mrweb.cli.{module}"), name)(args)
        )
        return parser.add_argument

    add = command("check", "find the faults of workflows, without their data")
    add("files", metavar="WORKFLOW", type=Path, nargs="+", help="a workflow, or a file of chains")
    add("--param", metavar="NAME=VALUE", action="append", default=[], type=pair, help="set one")
    add("--run", metavar="DIR", type=Path, help=_RUN)

    add = command("test", "run the cases in WORKFLOW.test.yaml")
    add("paths", metavar="PATH", type=Path, nargs="*", help="workflows or folders (default: .)")
    add("--update", action="store_true", help="record the present results as the expected ones")
    add("--run", metavar="DIR", type=Path, help=_RUN)

    command("schema", "print the JSON Schema of a workflow, for editors")

    add = command("show", "print the first rows of a run's outputs")
    add("folder", metavar="DIR", type=Path, help="a run's folder")
    add("output", metavar="OUTPUT", nargs="?", help="one output (default: all)")
    add("--rows", metavar="N", type=int, default=20, help="of each output (default: 20)")

    push = command("push", "send workflows and the files that they name to a server", "syncing")
    pull = command("pull", "fetch workflows and the files that they name from a server", "syncing")
    for add in (push, pull):
        add("files", metavar="FILE", type=Path, nargs="+", help="a workflow, or a file of chains")
        add("--server", metavar="URL", type=_address, required=True, help="its token: MRWEB_TOKEN")
        add("--dry-run", action="store_true", help="show what would change, and change nothing")
        add("--force", action="store_true", help="replace changes that were made on the other side")
    pull("--name", help="the workflow to fetch (default: the name in FILE)")


def _address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise argparse.ArgumentTypeError("give an address that starts with http:// or https://")
    return text.rstrip("/")
