"""Writes calls as the jobs of one workflow, in which those over the same input share a scan."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from engine import limits
from engine.code.streaming.files import resolve_files
from engine.errors import Invalid, WorkflowError
from engine.hadoop.flags import JOB, OUTPUT_FOLDER, Translation
from engine.steps.lowering.streaming import ROLES, split_command
from engine.storage import durable
from engine.storage.s3 import is_s3
from engine.workflow import text
from engine.workflow.check import Request, check


def save(call: Translation, path: Path) -> tuple[str, list[str]]:
    """Adds the call to the workflow file. Gives its job's name, and the files left outside it."""
    _require_saveable(call)
    folder = path.resolve().parent
    document = _existing(path)
    name = _name(call.output.name, "job")
    if name.lower() in map(str.lower, document["jobs"]):
        raise WorkflowError(f"--save: {path} has a job {name} already. Choose another -output.")
    step, outside = _portable(call.step, folder)
    sources = [_input(document, _relative(each, folder), name) for each in call.paths]
    job = call.workflow(sources, step, name)["jobs"][JOB]
    if call.ending:
        job["steps"][-1]["output"]["compression"] = "gzip"
    document["jobs"][name] = job | {"from": sources if len(sources) > 1 else sources[0]}
    try:
        check(Request(document, folder, folder=folder))
    except WorkflowError as error:
        raise WorkflowError("\n".join(map(call.blame, error.problems))) from None
    written = text.dump(document)
    if len(written.encode()) > limits.WORKFLOW_BYTES:
        raise WorkflowError(f"--save: {path} would be over {limits.WORKFLOW_BYTES:,} bytes.")
    draft = folder / f".{path.name}.{os.getpid()}"
    draft.write_text(written, "utf-8")
    durable.publish(draft, path.resolve())
    return name, outside


def _require_saveable(call: Translation) -> None:
    if call.archives:
        raise WorkflowError("--save: unpack the archives, and give their folders to -files.")
    if call.lines_a_mapper:
        raise WorkflowError("--save: a workflow has no NLineInputFormat. Leave that out.")
    if call.ending not in ("", ".gz"):
        raise WorkflowError("--save: of Hadoop's codecs, a workflow has only GzipCodec. Name that.")


def _existing(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"format": 1, "inputs": {}, "jobs": {}}
    document = text.read(path)
    has_sections = all(isinstance(document.get(key), dict) for key in ("inputs", "jobs"))
    if not has_sections or text.dump(document).encode() != path.read_bytes():
        raise WorkflowError(
            f"--save: adding to {path} would lose its comments or its layout. Name a new file."
        )
    return document


def _name(wanted: str, kind: str) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", wanted))[:48]
    return name if name[:1].isalpha() else f"{kind}_{name}".rstrip("_")


def _relative(path: str | Path, folder: Path) -> str:
    """A path below the workflow's folder moves with it."""
    if is_s3(path):
        return str(path)
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    return str(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)


def _input(document: dict[str, Any], path: str, job: str) -> str:
    inputs, spec = document["inputs"], {"path": path, "format": "bytes"}
    if same := [name for name, other in inputs.items() if other == spec]:
        return str(same[0])
    taken = {name.lower() for name in (*inputs, *document["jobs"], job)}
    name = f"{_name(Path(path).name.partition('.')[0], 'input')}_lines"
    while name.lower() in taken:
        name += f"_{len(inputs) + 1}"
    inputs[name] = spec
    return name


def _portable(step: dict[str, Any], folder: Path) -> tuple[dict[str, Any], list[str]]:
    """The step with its files' text in it, or else with their paths and a list of those."""
    try:
        files = {n: Path(path) for n, path in resolve_files(step["files"], Path.cwd()).items()}
    except Invalid as error:
        raise WorkflowError(f"-files: {error}") from None
    step = step | {"env": {k: v for k, v in step["env"].items() if k != OUTPUT_FOLDER}}
    for role in ROLES:
        step[role] = step[role] and _shipping(step[role], files)
    try:
        step["files"], outside = {name: _script(path) for name, path in files.items()}, []
    except (OSError, ValueError):
        outside = [_relative(path, folder) for path in files.values()]
        step["files"] = [f"{path}#{name}" for name, path in zip(files, outside, strict=True)]
    return {key: value for key, value in step.items() if value}, outside


def _shipping(command: str, files: dict[str, Path]) -> str:
    """A script that was run from where it lies, below the current folder, joins the files."""
    try:
        program, *rest = split_command(command)
    except (Invalid, ValueError):  # the check reports it
        return command
    path = Path(program)
    if path.is_absolute() and path.is_relative_to(Path.cwd()) and path.is_file():
        with path.open("rb") as file:
            if file.read(2) == b"#!" and files.setdefault(path.name, path) == path:
                return shlex.join([path.name, *rest])
    return command


def _script(path: Path) -> str:
    if path.stat().st_size > limits.WORKFLOW_BYTES // 4 or b"\0" in (data := path.read_bytes()):
        raise ValueError
    return data.decode()
