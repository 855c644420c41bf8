"""Turns Hadoop Streaming's flags into a workflow."""

import argparse
import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine import limits
from engine.code.streaming import jobconf
from engine.errors import Invalid, Problem, WorkflowError
from engine.steps.lowering.streaming import NONE, split_command

OUTPUT = "result"
#: What Hadoop takes on a local disk. A smaller file has one mapper, which scripts may rely on.
_SPLIT_BYTES = 32 << 20
_CLASS_FLAGS = {
    "partitioner": jobconf.PARTITIONER,
    "inputformat": jobconf.INPUT_FORMAT,
    "outputformat": jobconf.OUTPUT_FORMAT,
    "io": "stream.map.output",
}
_BRACES = re.compile(r"\{([^{}]*)\}")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


@dataclass(frozen=True)
class Translation:
    document: dict[str, Any]
    inputs: dict[str, str]
    output: Path
    split_size: int
    ignored: list[str]
    #: The flag behind each property that no -D gave.
    flags: dict[str, str]

    def blame(self, problem: Problem) -> str:
        """The problem, in terms of the flag that caused it."""
        match problem.path:
            case ("inputs", *_):
                flag = "-input"
            case (*_, "jobconf", str(name)):
                flag = self.flags.get(name, f"-D {name}")
            case ("jobs", _, "steps", 0, setting, *_):
                flag = {"env": "-cmdenv"}.get(str(setting), f"-{setting}")
            case _:
                return str(problem)
        return f"{flag}: {problem.message}"


def translate(args: argparse.Namespace) -> Translation:
    properties = dict(args.D)
    current = jobconf.by_current_name(properties)
    flags = {name: f"-{flag}" for flag, name in _CLASS_FLAGS.items() if getattr(args, flag)}
    reducers = _reducers(args, current)
    read_here = (jobconf.REDUCES, jobconf.LEAST_SPLIT, jobconf.MOST_SPLIT)
    tuning = [n for n in properties if jobconf.is_tuning(n) and jobconf.renamed(n) not in read_here]
    properties = {
        n: text for n, text in properties.items() if jobconf.renamed(n) != jobconf.REDUCES
    }
    output = Path(_local(args.output, "-output")).resolve()
    facts = {
        jobconf.REDUCES: str(reducers),
        "mapreduce.output.fileoutputformat.outputdir": str(output),
    }
    files = [str(Path(_local(path, "-file")).absolute()) for path in args.file]
    for listed in args.files:
        files += (str(Path(_local(e, "-files")).absolute()) for e in listed.split(",") if e)
    step = {
        "mapper": _command(args.mapper, files),
        "combiner": _command(args.combiner, files),
        "reducer": _command(args.reducer, files) if reducers else NONE,
        "files": files,
        "env": jobconf.variables(facts) | dict(args.cmdenv),
        "jobconf": properties | {name: getattr(args, flag[1:]) for name, flag in flags.items()},
    }
    paths = [path for given in args.input for path in _input_paths(given)]
    inputs = {f"input{number}": path for number, path in enumerate(paths, 1)}
    steps = [{"streaming": step}, {"output": {"name": OUTPUT, "format": "lines"}}]
    document = {
        "inputs": {name: {"format": "bytes"} for name in inputs},
        "jobs": {"streaming": {"from": list(inputs), "reducers": reducers or None, "steps": steps}},
    }
    return Translation(document, inputs, output, _split_size(current), args.ignored + tuning, flags)


def _reducers(args: argparse.Namespace, properties: dict[str, str]) -> int:
    flag, text = "-numReduceTasks", args.numReduceTasks
    if text is None:
        flag, text = f"-D {jobconf.REDUCES}", properties.get(jobconf.REDUCES, "1")
    count = _whole_number(text, flag)
    if count > limits.PARTITIONS:
        raise WorkflowError(f"{flag}: {count:,} is over the limit of {limits.PARTITIONS:,}.")
    return 0 if args.reducer == NONE else count


def _split_size(properties: dict[str, str]) -> int:
    least, most = (
        _whole_number(properties.get(name, "0"), f"-D {name}")
        for name in (jobconf.LEAST_SPLIT, jobconf.MOST_SPLIT)
    )
    return max(least, min(most or _SPLIT_BYTES, _SPLIT_BYTES))


def _whole_number(text: str, flag: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text.strip()):
        raise WorkflowError(f'{flag}: "{text}" is not a whole number from 0 up.')
    return int(text)


def _local(place: str, flag: str) -> str:
    if found := re.match(r"(?!file:)([a-z][a-z0-9]*)://", place):
        raise WorkflowError(
            f"{flag}: {found[1]}:// is not supported. Copy the data here, or mount it as a folder."
        )
    if path := re.sub(r"^file:(//)?(?=/)", "", place):
        return path
    raise WorkflowError(f"{flag}: the path is empty.")


def _input_paths(given: str) -> Iterator[str]:
    """Hadoop takes lists with commas, and globs with {a,b}."""
    for listed in [given] if os.path.lexists(given) else _COMMA_OUTSIDE_BRACES.split(given):
        path = _local(listed, "-input")
        choices = [path] if os.path.lexists(path) else list(dict.fromkeys(_expanded(path)))
        yield from [choice for choice in choices if glob.glob(choice)] or [path]  # noqa: PTH207


def _expanded(pattern: str) -> Iterator[str]:
    if found := _BRACES.search(pattern):
        for choice in found[1].split(","):
            yield from _expanded(pattern[: found.start()] + choice + pattern[found.end() :])
    else:
        yield pattern


def _command(command: str | None, files: list[str]) -> str | None:
    """A command runs in a folder of its own, so a program's path from here must be changed."""
    try:
        program, *rest = split_command(command or "")
    except (Invalid, ValueError):  # the step reports a fault, and takes nothing for the identity
        return command
    path = Path(program).absolute()
    if "/" in program and str(path) in files:
        return shlex.join([path.name, *rest])
    shipped = {Path(file).name.rpartition("#")[2] for file in files}
    if "/" in program and shutil.which(program) and Path(program).parts[0] not in {"/", *shipped}:
        return shlex.join([str(path), *rest])
    return command
