"""`mrweb check`: all that can be said of a file without its data, each at its line."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.code.python.functions import defined_names
from engine.design.cases import SUFFIX, read_cases, recorded_beside
from engine.design.known_columns import columns_of_run, known_inputs
from engine.errors import DocumentPath, Invalid, Problem, WorkflowError, at, choices
from engine.sql import syntax
from engine.sql.types import lookup
from engine.workflow import edit, text
from engine.workflow.bundling import bundle, decoded, from_folder
from engine.workflow.chains import Expansion, expand
from engine.workflow.check import Request, examine
from engine.workflow.names import noting
from engine.workflow.patching import position
from engine.workflow.spec import parse_step, step_kind

_PLACE = re.compile(r"line (\d+), column (\d+): ")


@dataclass
class Findings:
    #: Each as file:line:column: message.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def lint(file: Path, params: Mapping[str, object], run: Path | None = None) -> Findings:
    """The file is a workflow, a file of chains or a workflow's tests."""
    recorded, homes, warnings = columns_of_run(run), dict[str, str](), list[str]()
    try:
        if file.name.endswith(SUFFIX):
            read_cases(file)
            return Findings()
        made = bundle(written := text.read(file), from_folder(file.parent), scripts=False)
        homes = made.homes
        if edit.is_library(written):
            problems = made.problems + chain_problems(made.document)
        else:
            request = Request.of(file, params=params)
            problems, warnings = _examined(request, made.document, recorded_beside(file) | recorded)
    except WorkflowError as error:
        problems = error.problems
    errors = [_located(problem, file, homes) for problem in problems]
    return Findings([f"{f}:{line}:{column}: {message}" for f, line, column, message in
                     sorted(set(errors))], warnings)  # fmt: skip


def _examined(
    request: Request, bundled: Mapping[str, Any], recorded: Mapping[str, dict[str, str]]
) -> tuple[list[Problem], list[str]]:
    known = known_inputs(request, recorded)
    checked = examine(request, sources=known.sources)
    if any(problem.lacks_column for problem in checked.problems):
        # A column may first appear late in a file, and only an input that is opened is searched.
        stand_ins = {name: own for name, own in known.sources.items() if not own.options}
        checked = checked if stand_ins else examine(request)
    unopened = {("inputs", name) for name in known.unknown} | {p.path[:2] for p in known.problems}
    problems = known.problems + [p for p in checked.problems if p.path[:2] not in unopened]
    expansion = expand(bundled, checked.params)
    bound = {
        (*job.path, "steps", index)
        for job in checked.every_job().values()
        for index in range(len(job.steps))
    }
    names = edit.section(bundled, "params")
    placed = {problem.path[: _step_length(problem.path)] for problem in problems}
    problems += [
        problem
        for problem in expansion.as_written([*_without_columns(expansion, bound, names)])
        if problem.path[: _step_length(problem.path)] not in placed
    ]
    warnings = [
        f"input {name}: its columns aren't known, so the steps' columns and types weren't "
        f"checked. Declare them, or give an earlier run with --run. It can't be read here: {reason}"
        for name, reason in known.unknown.items()
    ]
    return problems, [*warnings, *([] if known.unknown else checked.warnings)]


def _step_length(path: DocumentPath) -> int:
    return 7 if path[2:4] == ("loop", "jobs") else 4


def chain_problems(bundled: Mapping[str, Any]) -> list[Problem]:
    """Of the chains that a document defines, each with its defaults, if it has them all."""
    chains = edit.section(bundled, "chains")
    jobs = {
        name: {"steps": [{"use": name}]}
        for name, chain in chains.items()
        if not any(v is None or str(v)[:1] == "$" for v in edit.section(chain, "params").values())
    }
    expansion = expand({"chains": chains, "jobs": jobs})
    return [
        replace(p, path=()) if p.defined_at else p
        for p in expansion.as_written([*_without_columns(expansion, set(), None)])
        if p.defined_at or p.path[0] == "chains"
    ]


def _without_columns(
    expansion: Expansion, bound: set[DocumentPath], params: Mapping[str, object] | None
) -> Iterator[Problem]:
    """The faults of the steps that weren't bound which show whatever the columns are."""
    problems: list[Problem] = []
    for path, step in edit.placed_steps({"jobs": expansion.document.get("jobs")}):
        if path not in bound:
            with noting(problems, path, step_kind(step)):
                parse_step(step)
                for entry in edit.step_entries(step):
                    with at(*([] if entry.holder is step else [entry.key])):
                        _check_setting(entry, params)
    return iter(problems)


def _check_setting(entry: edit.Entry, params: Mapping[str, object] | None) -> None:
    def known(name: str) -> None:
        if params is not None and not lookup(name, params):
            raise Invalid(f"there is no parameter {name}.{choices(name, params, 'parameters')}")

    def check(sql: str) -> str:
        edit.replace_params(sql, known)
        # Words alone may be a column's name, which needs no quotes when it stands by itself.
        if entry.widget in ("expression", "expressions") and not re.fullmatch(r"[\w ]+", sql):
            syntax.parse(sql)
        return sql

    value = entry.holder[entry.key]
    if entry.role == "sql":
        entry.rewrite(check)
    try:
        if entry.widget == "python" and value:
            defined_names(value)
        for name, code in value.items() if entry.key == "modules" else ():
            defined_names(code, name)
    except Invalid as error:
        raise Invalid(error.message) from None


def _located(problem: Problem, file: Path, homes: Mapping[str, str]) -> tuple[Path, int, int, str]:
    path, message = problem.defined_at or problem.path, str(problem)
    if found := _PLACE.match(message):
        return file, int(found[1]), int(found[2]), message[found.end() :]
    if path[:1] == ("chains",) and len(path) > 1 and path[1] in homes:
        file = Path(os.path.normpath(file.parent / homes[str(path[1])]))
    return file, *(position(decoded(file), path) if path else (1, 1)), message
