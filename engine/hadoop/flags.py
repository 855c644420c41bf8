"""Turns Hadoop Streaming's flags into a workflow."""

import argparse
import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine import limits
from engine.code.streaming import jobconf
from engine.code.streaming.files import located
from engine.errors import Invalid, Problem, WorkflowError
from engine.frozen import frozen
from engine.steps.lowering.streaming import NONE, split_command
from engine.storage.s3 import is_s3

JOB, OUTPUT = "streaming", "result"
OUTPUT_FOLDER = "mapreduce_output_fileoutputformat_outputdir"
_ENDINGS = {
    "defaultcodec": ".deflate",
    "deflatecodec": ".deflate",
    "gzipcodec": ".gz",
    "bzip2codec": ".bz2",
}
_ARCHIVES = (".zip", ".jar", ".tar", ".tgz", ".tar.gz")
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


@frozen
class Translation:
    #: The settings of the streaming step.
    step: dict[str, Any]
    reducers: int
    paths: list[str]
    #: Each with its name in the working folder.
    archives: list[tuple[Path, str]]
    #: Under NLineInputFormat; and what follows each line's offset, if the mapper gets that.
    lines_a_mapper: int | None
    offset_joint: bytes | None
    split_size: int
    output: Path
    #: That of compressed part files.
    ending: str
    lazy: bool
    notes: list[str]
    #: The flag behind each property that no -D gave.
    flags: dict[str, str]

    def workflow(
        self, inputs: list[str], step: dict[str, Any], output: str = OUTPUT
    ) -> dict[str, Any]:
        steps = [{"streaming": step}, {"output": {"name": output, "format": "lines"}}]
        reducers = {"reducers": self.reducers} if self.reducers else {}
        return {
            "inputs": {name: {"format": "bytes"} for name in inputs},
            "jobs": {JOB: {"from": inputs, **reducers, "steps": steps}},
        }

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
    flags = {name: f"-{flag}" for flag, name in _CLASS_FLAGS.items() if getattr(args, flag)}
    given = dict(args.D) | {name: getattr(args, flag[1:]) for name, flag in flags.items()}
    current = jobconf.by_current_name(given)
    reducers = _reducers(args, current)
    lines_a_mapper = _lines_a_mapper(current)
    idle = [
        option
        for class_, options in jobconf.OPTIONS_OF.items()
        for option in options
        if option in current and class_ not in current
    ]
    # These are obeyed here, or are idle, and so reach the step only as variables.
    own = {jobconf.REDUCES, jobconf.COMPRESS, jobconf.CODEC, jobconf.LINES_A_MAPPER, *idle}
    own |= {jobconf.LEAST_SPLIT, jobconf.MOST_SPLIT}
    own |= {jobconf.INPUT_FORMAT, jobconf.IGNORE_KEY} if lines_a_mapper else set()
    properties = {name: text for name, text in given.items() if jobconf.renamed(name) not in own}
    if jobconf.OUTPUT_FORMAT not in current:
        properties[jobconf.OUTPUT_FORMAT] = "TextOutputFormat"
    output = Path(_local(args.output, "-output")).resolve()
    facts = {name: text for name, text in current.items() if name in own}
    facts |= {jobconf.REDUCES: str(reducers), OUTPUT_FOLDER: str(output)}

    files = [str(Path(_local(path, "-file")).absolute()) for path in args.file]
    files += _listed(args.files, "-files")
    archives = [_archive(entry) for entry in _listed(args.archives, "-archives")]
    shipped = [*files, *(name for _, name in archives)]
    return Translation(
        step={
            "mapper": _command(args.mapper, shipped),
            "combiner": _command(args.combiner, shipped),
            "reducer": _command(args.reducer, shipped) if reducers else NONE,
            "files": files,
            "env": jobconf.variables(facts) | dict(args.cmdenv),
            "jobconf": properties,
        },
        reducers=reducers,
        paths=[path for entry in args.input for path in _input_paths(entry)],
        archives=archives,
        lines_a_mapper=lines_a_mapper,
        offset_joint=_offset_joint(current),
        split_size=_split_size(current),
        output=output,
        ending=_ending(current),
        lazy=args.lazyOutput,
        notes=list(_notes([*args.ignored, *filter(jobconf.is_tuning, properties)], idle)),
        flags=flags,
    )


def _notes(tuning: list[str], idle: list[str]) -> Iterator[str]:
    if tuning:
        yield f"ignored, as there is no cluster to tune: {', '.join(tuning)}"
    if idle:
        yield (
            f"ignored, as in Hadoop, since their class is not named: {', '.join(idle)}. Add "
            "-partitioner KeyFieldBasedPartitioner or "
            f"-D {jobconf.COMPARATOR}=KeyFieldBasedComparator."
        )


def _listed(lists: list[str], flag: str) -> list[str]:
    entries = (entry for listed in lists for entry in listed.split(",") if entry)
    return [str(Path(_local(entry, flag)).absolute()) for entry in entries]


def _archive(entry: str) -> tuple[Path, str]:
    try:
        name, path = located(entry, Path())
    except Invalid as error:
        raise WorkflowError(f"-archives: {error}") from None
    if not path.name.lower().endswith(_ARCHIVES):
        raise WorkflowError(f"-archives: {path.name} must end in one of {', '.join(_ARCHIVES)}.")
    return path, name


def _is_true(properties: dict[str, str], name: str) -> bool:
    return properties.get(name, "").strip().lower() == "true"


def _lines_a_mapper(properties: dict[str, str]) -> int | None:
    if jobconf.class_name(properties.get(jobconf.INPUT_FORMAT, "")) != "nlineinputformat":
        return None
    flag = f"-D {jobconf.LINES_A_MAPPER}"
    if count := _whole_number(properties.get(jobconf.LINES_A_MAPPER, "1"), flag):
        return min(count, 2**31)
    raise WorkflowError(f"{flag}: a mapper needs at least 1 line.")


def _offset_joint(properties: dict[str, str]) -> bytes | None:
    if _is_true(properties, jobconf.IGNORE_KEY):
        return None
    return properties.get(jobconf.MAP_INPUT_SEPARATOR, "\t").replace("\\t", "\t").encode()


def _ending(properties: dict[str, str]) -> str:
    if not _is_true(properties, jobconf.COMPRESS):
        return ""
    codec = properties.get(jobconf.CODEC, "DefaultCodec")
    if ending := _ENDINGS.get(jobconf.class_name(codec)):
        return ending
    raise WorkflowError(
        f"-D {jobconf.CODEC}: {codec} is not supported. Use GzipCodec, BZip2Codec or DefaultCodec."
    )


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
        if is_s3(listed):
            yield from dict.fromkeys(_expanded(listed))
            continue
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
