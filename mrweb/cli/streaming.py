"""`mrweb streaming`, which takes Hadoop Streaming's flags and runs a workflow of one job."""

import argparse
import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import engine
from engine import WorkflowError
from mrweb.cli import workflows

if TYPE_CHECKING:
    from engine import Report
    from engine.hadoop import Translation

#: Flags that would change the result, each with what to do without it.
_REFUSED = {
    "-conf": "Give its properties with -D.",
    "-inputreader": "Inputs are read as lines; gather longer records in the mapper.",
}
_IGNORED = ("-fs", "-jt", "-libjars", "-mapdebug", "-reducedebug", "-tokenCacheFile")
_IGNORED_SWITCHES = ("-background", "-verbose")


class _Unused(argparse.Action):
    def __call__(self, parser: Any, args: Any, values: Any, flag: str | None = None) -> None:
        if flag in _REFUSED:
            parser.exit(2, f"{flag} is not supported. {_REFUSED[flag]}\n")
        args.ignored = [*args.ignored, flag]


def add_commands(commands: Any) -> None:
    summary = "run a Hadoop Streaming job, given Hadoop's own flags"
    parser = commands.add_parser("streaming", help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(handler=_run, ignored=[])
    add = parser.add_argument
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    repeated: dict[str, Any] = {"action": "append", "default": [], "type": workflows.pair}
    add("-input", metavar="PATH", required=True, help="a file, folder or glob", **several)
    add("-output", metavar="DIR", required=True, help="a new or empty folder")
    add("-mapper", metavar="COMMAND", help="default: lines pass as they are")
    add("-combiner", metavar="COMMAND", help="run on each mapper's sorted lines")
    add("-reducer", metavar="COMMAND", help="or NONE; default: lines are only sorted")
    add("-numReduceTasks", metavar="N", help="reducers, and so part files (default: 1)")
    add("-file", metavar="PATH", help="put a file in the commands' working folder", **several)
    add("-files", "-cacheFile", metavar="LIST", help="PATH[#ALIAS],… likewise", **several)
    add("-archives", "-cacheArchive", metavar="LIST", help="likewise, unpacked", **several)
    add("-inputformat", metavar="CLASS", help="KeyValueTextInputFormat or NLineInputFormat")
    add("-cmdenv", metavar="NAME=VALUE", help="set an environment variable", **repeated)
    add("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner")
    add("-D", "-jobconf", metavar="NAME=VALUE", help="set a Hadoop property", **repeated)
    add("-lazyOutput", action="store_true", help="leave out empty part files")
    add("--save", metavar="FILE", type=Path, help="add the job to a workflow file; don't run it")
    workflows.add_limits(parser, split_size="32MiB")
    add("-help", "-info", action="help", help=argparse.SUPPRESS)
    for flag in ("-outputformat", "-io"):
        add(flag, help=argparse.SUPPRESS)
    for flag in (*_REFUSED, *_IGNORED, *_IGNORED_SWITCHES):
        add(flag, action=_Unused, nargs=int(flag not in _IGNORED_SWITCHES), help=argparse.SUPPRESS)


def _run(args: argparse.Namespace) -> int:
    from engine import hadoop
    from mrweb.cli import display

    job = hadoop.translate(args)
    for note in job.notes:
        display.complain(f"note: {note}")
    if args.save:
        return _save(job, args.save)
    output = job.output
    try:
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise WorkflowError(f"-output: {output} exists already. Remove it, or choose another.")
        engine.durable.make_folder(output.parent)
        # Beside the output, so that one rename makes it appear whole.
        with tempfile.TemporaryDirectory(prefix=".mrweb-", dir=output.parent) as hidden:
            report = _run_in(Path(hidden), job, args)
    except OSError as error:
        display.complain(f"The run can't write to {output}: {error.strerror or error}.")
        return 1
    display.show_report(report, output if report["status"] == "succeeded" else None)
    return workflows.EXIT_STATUS[report["status"]]


def _save(job: "Translation", path: Path) -> int:
    from engine import hadoop
    from mrweb.cli import display

    try:
        name, outside = hadoop.save(job, path)
    except OSError as error:
        display.complain(f"Can't write {path}: {error.strerror or error}.")
        return 1
    if outside:
        display.complain(f"note: not all files are short text, so it needs {', '.join(outside)}")
    print(f"Added the job {name}. Run it with: mrweb run {shlex.quote(str(path))} --out DIR")
    return 0


def _run_in(hidden: Path, job: "Translation", args: argparse.Namespace) -> "Report":
    from engine import Cache, hadoop

    workflow, out = hidden / "workflow.json", hidden / "run"
    document, inputs = hadoop.staged(job, hidden)
    workflow.write_text(json.dumps(document))
    args.split_size = args.split_size or job.split_size
    try:
        options: dict[str, Any] = {"inputs": inputs, "cache": Cache(hidden / "cache", limit=0)}
        report = workflows.run_watched(workflow, out, args, show_log=True, **options)
    except WorkflowError as error:
        raise WorkflowError("\n".join(map(job.blame, error.problems))) from None
    if report["status"] == "succeeded":
        hadoop.finish_parts(job, out / hadoop.OUTPUT)
        _publish(out / hadoop.OUTPUT, job.output)
    return report


def _publish(parts: Path, output: Path) -> None:
    engine.durable.sync(parts)
    try:
        parts.rename(output)
    except OSError as error:
        # It is a mount point, or was filled meanwhile. The work must not be lost for that.
        spare = parts.rename(f"{output}-{os.getpid()}")
        raise OSError(error.errno, f"{error.strerror}. The results are in {spare}") from None
    finally:
        engine.durable.sync_name(output)
