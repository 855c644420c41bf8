"""`mrweb test`: the cases kept beside a workflow, each a real run over a few rows."""

import copy
import datetime
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from engine.code.policy import CodePolicy
from engine.coordinator.run import Options, execute
from engine.design import expected_rows
from engine.design.expected_rows import Difference
from engine.design.known_columns import Known, added_columns, columns_of_run, known_inputs
from engine.errors import Invalid, OutputError, Problem, WorkflowError, choices
from engine.executors.base import Executor
from engine.executors.local import LocalPool
from engine.inputs import InputError, Location
from engine.inputs.detect.opening import OPTIONS_BY_FORMAT, open_input
from engine.inputs.spec import InputSpec
from engine.report import Report
from engine.results.tables import output_in
from engine.sql.types import Schema, lookup
from engine.steps.settings import Names
from engine.workflow import edit, text
from engine.workflow.bundling import decoded
from engine.workflow.check import Request, check
from engine.workflow.names import noting
from engine.workflow.patching import patched
from engine.workflow.selection import narrowed
from engine.workflow.spec import validate

SUFFIX = ".test.yaml"
#: Unless a case sets another, so that no result depends on the day that it is tried.
_NOW = datetime.datetime(2026, 1, 1)
_NOT_OF_A_FIXTURE = ("files", "rows", "connection", "table", "query")
_TEXT = (".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson")


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _File(_Part):
    columns: dict[str, dict[str, str]] = {}
    cases: dict[str, Any] = {}


class Case(_Part):
    jobs: Names = []
    params: dict[str, Any] = {}
    now: datetime.datetime = _NOW
    inputs: dict[str, Any] = {}
    outputs: dict[str, list[dict[str, Any]]] = {}
    counters: dict[str, dict[str, float]] = {}
    failed_checks: Names = []


@dataclass
class Outcome:
    case: str
    faults: list[str] = field(default_factory=list)
    differences: dict[str, Difference] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    updated: bool = False

    @property
    def passed(self) -> bool:
        return not (self.faults or self.differences)


def cases_file(workflow: Path) -> Path:
    return workflow.with_name(workflow.stem + SUFFIX)


def read_cases(file: Path) -> tuple[dict[str, Any], dict[str, Case]]:
    """The file's document, and its cases."""
    document, problems, cases = text.read(file, as_typed=True), list[Problem](), {}
    with noting(problems, ()):
        for name, case in validate(_File, document).cases.items():
            with noting(problems, ("cases", name)):
                cases[name] = validate(Case, case or {})
    if problems:
        raise WorkflowError(problems)
    return document, cases


def recorded_beside(workflow: Path) -> dict[str, Schema]:
    if not (file := cases_file(workflow)).exists():
        return {}
    try:
        return dict(read_cases(file)[0].get("columns", {}))
    except WorkflowError as error:
        raise WorkflowError(f"{file}: {error}") from None


def run_cases(workflow: Path, update: bool = False, run: Path | None = None) -> Iterator[Outcome]:
    """With `update`, a case that differs takes its result as what it expects."""
    document, cases = read_cases(file := cases_file(workflow))
    if not cases:
        raise WorkflowError("there are no cases. Add one.")
    request = replace(Request.of(workflow), policy=CodePolicy.from_environment(False))
    known = known_inputs(request, document.get("columns", {}) | columns_of_run(run))
    pool = LocalPool(1)
    try:
        for name, case in cases.items():
            outcome = Outcome(name)
            with tempfile.TemporaryDirectory(prefix="mrweb-test-") as folder:
                trial = _Trial(case, known, Path(folder).resolve(), outcome)
                try:
                    trial.run(request, pool)
                    trial.judge()
                    if update and not outcome.passed:
                        document["cases"][name] = trial.recorded(document["cases"][name] or {})
                        outcome = Outcome(name, warnings=outcome.warnings, updated=True)
                except (WorkflowError, Invalid, InputError) as error:
                    outcome.faults = str(error).splitlines()
            yield outcome
    finally:
        pool.close()
    if update:
        if columns := document.get("columns", {}) | known.found:
            document = document | {"columns": columns}
        if (new := patched(old := decoded(file), document, as_typed=True)) != old:
            file.write_bytes(new.encode())


@dataclass
class _Trial:
    case: Case
    known: Known
    folder: Path
    outcome: Outcome
    report: Report = field(init=False)
    #: The outputs whose rows a step has put in order. The others' may come in any.
    ordered: set[str] = field(default_factory=set)

    def run(self, request: Request, executor: Executor) -> None:
        document, locations = copy.deepcopy(dict(request.document)), {}
        inputs = edit.section(document, "inputs")
        for key, given in self.case.inputs.items():
            if (name := lookup(key, inputs)) is None:
                raise Invalid(f"there is no input {key}.{choices(key, inputs, 'inputs')}")
            own = {"path": inputs[name]} if isinstance(inputs[name], str) else inputs[name]
            inputs[name], locations[name] = self._fixture(name, own, given, request.base)
        now = self.case.now.replace(tzinfo=self.case.now.tzinfo or datetime.UTC)
        request = replace(request, document=document, locations=locations, params=self.case.params)
        request = replace(request, now=now.astimezone(datetime.UTC))
        request = narrowed(request, self.case.jobs) if self.case.jobs else request
        for job in check(request).every_job().values():
            is_ordered = False
            for link in (step.link for step in job.steps):
                is_ordered = is_ordered if link.ordered is None else link.ordered
                if is_ordered and link.output and not link.output.partition_by:
                    self.ordered.add(link.output.output.lower())
        self.report = execute(request, self.folder / "out", executor, Options(deliver=False))
        if self.report["status"] == "cancelled":
            raise KeyboardInterrupt

    def _fixture(
        self, name: str, settings: Any, given: object, base: Path
    ) -> tuple[dict[str, Any], Location]:
        """The input's settings and place, such that these rows get the real input's types."""
        if problem := next((p for p in self.known.problems if p.path[1] == name), None):
            raise WorkflowError([problem])
        real = self.known.sources[name].columns if name in self.known.sources else {}
        if not real:
            self.outcome.warnings.append(
                f"input {name}: its real types aren't known, so those that it doesn't declare are "
                "guessed from the test's rows. Record them with --update where its files are."
            )
        settings = {key: own for key, own in settings.items() if key not in _NOT_OF_A_FIXTURE}
        if isinstance(given, str):
            place, spec = Location(str(base / given)), InputSpec.model_validate(settings)
            source = open_input(spec, place, {}, base)
            own = (c for c in source.columns if c in real and c not in added_columns(spec))
            if "types" in OPTIONS_BY_FORMAT[source.format] and real:
                settings["types"] = {column: real[column] for column in own}
            return settings, place
        if not isinstance(given, list) or not all(isinstance(r, dict | str) for r in given):
            raise Invalid(f"input {name}: give a file, or a list of rows such as [{{n: 1}}].")
        file = self.folder / f"{name}.txt"
        if given and all(isinstance(row, str) for row in given):  # the lines of a file
            file.write_text("".join(f"{line}\n" for line in given), "utf-8")
            suffix = Path(settings.get("path") or "").suffix
            file = file.rename(file.with_suffix(suffix)) if suffix in _TEXT else file
            settings.pop("encoding", None)
            return self._fixture(name, settings, str(file), base)
        rows = [self._row(name, row, real) for row in given]
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
        guessed = {key: settings[key] for key in ("types",) if key in settings}
        types = {"columns": real} if real else guessed
        return {"format": "jsonl", "nulls": [], **types}, Location(str(file))

    @staticmethod
    def _row(name: str, row: object, real: Schema) -> dict[str, object]:
        if not isinstance(row, dict):
            raise Invalid(f"input {name}: give either rows or lines of text, not both.")
        for key in (key for key in row if real and not lookup(key, real)):
            raise Invalid(f"input {name} has no column {key}.{choices(key, real, 'columns')}")
        return {lookup(key, real) or key: value for key, value in row.items()}

    def _failed_checks(self) -> list[str]:
        jobs = self.report["jobs"].values()
        return sorted(c["name"] for job in jobs for c in job["checks"] if c["status"] == "failed")

    def _counters(self, job: str) -> dict[str, object]:
        """By name, with the group for all but the user's own."""
        if (found := lookup(job, self.report["jobs"])) is None:
            raise Invalid(f"there is no job {job}.{choices(job, self.report['jobs'], 'jobs')}")
        return {
            name if group == "user" else f"{group}.{name}": value
            for group, values in self.report["jobs"][found]["counters"].items()
            for name, value in values.items()
        }

    def judge(self) -> None:
        """A job that fails, other than by a check, is nothing that a case can expect."""
        case, faults = self.case, self.outcome.faults
        for job in self.report["jobs"].values():
            failed = [check["name"] for check in job["checks"] if check["status"] == "failed"]
            if job["status"] == "failed" and not failed:
                raise Invalid(str(job["error"]))
            if not {*failed} <= {*case.failed_checks}:
                faults.append(str(job["error"]))
        passed = (name for name in case.failed_checks if name not in self._failed_checks())
        faults += (f"the check {name} was expected to fail, and didn't." for name in passed)
        for name, counters in case.counters.items():
            for counter, wanted in counters.items():
                if (found := self._counters(name).get(counter, "missing")) != wanted:
                    faults.append(f"job {name}: the counter {counter} is {found}, not {wanted:g}.")
        for name, rows in case.outputs.items():
            try:
                output = output_in(self.folder / "out", name)
                if difference := expected_rows.compare(output, rows, name.lower() in self.ordered):
                    self.outcome.differences[name] = difference
            except (Invalid, OutputError) as error:
                reason = str(error).replace(str(self.folder / "out"), "the run")
                faults.append(f"output {name}: {reason}")
        if not case.model_fields_set & {"outputs", "counters", "failed_checks"}:
            faults.append("it expects nothing. Give outputs, or record them with --update.")

    def recorded(self, written: dict[str, Any]) -> dict[str, Any]:
        """The case with the present result, for what it names or, if it names nothing, for all."""
        case, jobs = self.case, self.report["jobs"]
        is_new = not case.model_fields_set & {"outputs", "counters", "failed_checks"}
        every = [name for job in jobs.values() for name in job["outputs"]]
        outputs = {}
        for name in every if is_new else (n for n in case.outputs if lookup(n, every)):
            output, old = output_in(self.folder / "out", name), case.outputs.get(name, [])
            named = [key for row in old for key in row]
            is_ordered = name.lower() in self.ordered
            try:
                fits = not is_new and not expected_rows.compare(output, old, is_ordered)
            except Invalid:
                fits, named = False, []
            outputs[name] = old if fits else expected_rows.recorded(output, is_ordered, named)
        counters = {
            job: {name: own[name] for name in names if name in own}
            for job, names in case.counters.items()
            if (own := self._counters(job))
        }
        if is_new:
            counters = {n: user for n, job in jobs.items() if (user := job["counters"].get("user"))}  # type: ignore[misc]
        result = {"outputs": outputs, "counters": counters, "failed_checks": self._failed_checks()}
        return {key: own for key, own in (written | result).items() if own or key not in result}
