"""The commands that look at workflows and their results."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import engine
from engine import OutputError, WorkflowError
from mrweb.cli import INVALID, display
from mrweb.cli.workflows import once_each

_SHOWN_ROWS, _SHOWN_CHARACTERS = 40, 80
_ENDINGS = (".yaml", ".yml", ".json")


def check(args: argparse.Namespace) -> int:
    errors = 0
    for file in args.files:
        found = engine.lint(file, once_each(args.param, "--param"), args.run)
        for error in found.errors:
            display.complain(error)
        for warning in found.warnings:
            display.warn(f"{file}: {warning}")
        errors += len(found.errors)
    print(f"{display.counted(errors, 'problem')} in {display.counted(len(args.files), 'file')}.")
    return INVALID if errors else 0


def schema(args: argparse.Namespace) -> int:
    print(json.dumps(engine.document_schema(), indent=1))
    return 0


def test(args: argparse.Namespace) -> int:
    counts = {"passed": 0, "failed": 0, "updated": 0}
    for workflow in dict.fromkeys(w for path in args.paths or [Path()] for w in _tested(path)):
        warnings: dict[str, None] = {}
        try:
            for outcome in engine.run_cases(workflow, args.update, args.run):
                status = "updated" if outcome.updated else "passed" if outcome.passed else "failed"
                counts[status] += 1
                print(f"{workflow}: {outcome.case}: {status}", flush=True)
                _explain(outcome)
                warnings |= dict.fromkeys(outcome.warnings)
        except WorkflowError as error:
            raise WorkflowError(f"The tests of {workflow} can't run: {error}") from None
        for warning in warnings:
            display.warn(f"{workflow}: {warning}")
    print(", ".join(f"{count} {status}" for status, count in counts.items() if count) + ".")
    return 1 if counts["failed"] else 0


def _tested(path: Path) -> Iterator[Path]:
    """The workflows that a workflow, its tests' file or a folder stands for."""
    if path.is_dir():
        found = sorted(path.rglob("*.test.yaml"))
        files = [f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts)]
    else:
        files = [path if path.name.endswith(".test.yaml") else engine.cases_file(path)]
    if not (files and files[0].exists()):
        raise WorkflowError(f"{path} has no tests. Those of a.yaml are kept in a.test.yaml.")
    for file in files:
        beside = [file.with_name(file.name.removesuffix(".test.yaml") + end) for end in _ENDINGS]
        yield next((workflow for workflow in beside if workflow.exists()), beside[0])


def _explain(outcome: "engine.Outcome") -> None:
    for fault in outcome.faults:
        print(f"  {display.harmless(fault)}")
    for name, difference in outcome.differences.items():
        print(f"\noutput {name} differs. - is expected and missing, + is there and not expected.")
        rows = [[mark, *_cells(row)] for mark, row in difference.rows[:_SHOWN_ROWS]]
        display.table(["", *_cells(difference.columns)], rows, right=set())
        if len(difference.rows) > len(rows):
            print(f"…and {len(difference.rows) - len(rows):,} more.\n")


def show(args: argparse.Namespace) -> int:
    if args.rows < 1:
        raise WorkflowError(f"--rows must be above 0, and is {args.rows}.")
    try:
        names = [args.output] if args.output else list(engine.outputs_in(args.folder))
        if not names:
            print(f"The run in {args.folder} has no outputs.")
        for name in names:
            output = engine.output_in(args.folder, name)
            rows = [
                _cells(row, whole=bool(args.output)) for row in engine.texts_of(output, args.rows)
            ]
            part = f"the first {len(rows):,} of " if len(rows) < output.rows else ""
            print(f"{output.folder.name}: {part}{display.counted(output.rows, 'row')}")
            numbers = {n for n, (_, type_) in enumerate(output.columns) if engine.is_numeric(type_)}
            display.table(_cells([column for column, _ in output.columns]), rows, numbers, True)
    except OutputError as error:
        raise WorkflowError(str(error)) from None
    return 0


def _cells(values: Sequence[str | None], whole: bool = True) -> list[str]:
    """Quotes show what would otherwise be invisible, or be taken for null."""
    cells = []
    for value in values:
        if value is not None and not whole and len(value) > _SHOWN_CHARACTERS:
            value = f"{value[:_SHOWN_CHARACTERS]}…"
        is_plain = value and value.isprintable() and value == value.strip() and value != "null"
        cells.append(str(value) if is_plain else json.dumps(value, ensure_ascii=False))
    return list(map(display.harmless, cells))
