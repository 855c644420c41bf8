"""Checks a whole document. A fault in one place hides as little as possible of the rest."""

import datetime
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from engine import limits
from engine.code.policy import CodePolicy
from engine.errors import DocumentPath, Invalid, Problem, WorkflowError, choices
from engine.frozen import frozen
from engine.ids import InputId, JobId
from engine.inputs import Changed, InputError, Location, Source
from engine.inputs.detect.opening import Access, open_input
from engine.inputs.spec import InputSpec
from engine.sql.compiler import Compiler
from engine.sql.expressions import Effects
from engine.sql.types import lookup
from engine.steps import registry
from engine.steps.base import require_distinct
from engine.storage.connections import Connections
from engine.workflow import params
from engine.workflow.bind import Binder, Spared, watchers
from engine.workflow.late_columns import with_late_columns
from engine.workflow.model import Checked, Place, offenders_name
from engine.workflow.names import Draft, Names, drafts, noting
from engine.workflow.spec import FORMAT, WorkflowSpec, validate
from engine.workflow.text import normalize, read


@frozen
class Request:
    """A document, with all that a caller adds to it."""

    document: Mapping[str, Any]
    #: Where the document's relative paths start.
    base: Path = field(default_factory=Path.cwd)
    locations: Mapping[str, Location] = field(default_factory=dict)
    params: Mapping[str, object] = field(default_factory=dict)
    now: datetime.datetime = field(default_factory=lambda: datetime.datetime.now(datetime.UTC))
    #: The folder of the workflow's file, if it came from one.
    folder: Path | None = None
    #: What its code will be allowed, if it is to run and that is known.
    policy: CodePolicy | None = None
    access: Access = field(default_factory=Access)

    def reaching(self, **changes: Any) -> "Request":
        return replace(self, access=replace(self.access, **changes))

    @staticmethod
    def of(
        workflow: str | Path | Mapping[str, Any],
        inputs: Mapping[str, str | Path | Location] | None = None,
        params: Mapping[str, object] | None = None,
    ) -> "Request":
        """With the command line's connections."""
        locations = {name: Location.of(place) for name, place in (inputs or {}).items()}
        access = Access(Connections.from_environment())
        if isinstance(workflow, Mapping):
            return Request(normalize(workflow), Path.cwd(), locations, params or {}, access=access)
        path = Path(workflow).absolute()
        document = read(path)
        if _refers_elsewhere(document):
            from engine.workflow.bundling import bundle, from_folder

            # Once, so that an edit during the run changes nothing. `examine` reports the faults.
            made = bundle(document, from_folder(path.parent), scripts=False)
            document = document if made.problems else made.document
        folder = path.parent
        return Request(document, folder, locations, params or {}, folder=folder, access=access)


def _refers_elsewhere(part: object) -> bool:
    """Whether a document may have chains or code files. If not, their modules aren't loaded."""
    if isinstance(part, dict):
        has_key = not {"include", "chains", "file"}.isdisjoint(part)
        return has_key or any(map(_refers_elsewhere, part.values()))
    return isinstance(part, list) and any(map(_refers_elsewhere, part))


def check(request: Request, combine: bool = True) -> Checked:
    checked = examine(request, combine, search_seconds=math.inf)
    if checked.problems:
        # How a file was read is often why a later step doesn't fit, such as a sum over text.
        notes = [
            Problem(("inputs", name), f"note: {warning}")
            for name, source in checked.inputs.items()
            for warning in source.notes
        ]
        raise WorkflowError([*checked.problems, *notes])
    return checked


def examine(
    request: Request,
    combine: bool = True,
    sources: Mapping[str, Source] | None = None,
    spared: Spared | None = None,
    search_seconds: float = 3,
) -> Checked:
    """Finds the problems, and checks what is free of them. `sources` are inputs already open.

    An input that is opened here is searched for so long for a column that its sample lacks.
    """
    written, expansion, unread = request.document, None, []
    if _refers_elsewhere(written):
        from engine.workflow import bundling, chains, edit

        reader = bundling.from_folder(request.folder) if request.folder else lambda _: None
        made = bundling.bundle(written, reader, scripts=False)
        values, _ = params.examine(edit.section(dict(written), "params"), request.params)
        expansion, unread = chains.expand(made.document, values), made.problems
        request = replace(request, document=expansion.document)
    once = functools.partial(_examine, request, combine, expansion.places if expansion else {})
    checked = once(sources, spared)
    if sources is None and checked.problems:
        checked = with_late_columns(checked, request.document, once, search_seconds)
    if expansion:
        causes = {problem.path for problem in unread}
        found = expansion.as_written(checked.problems)
        checked.problems = unread + [p for p in found if causes.isdisjoint((p.path, p.defined_at))]
    checked.problems = sorted(
        dict.fromkeys(checked.problems), key=lambda p: _position(p.path, written)
    )
    return checked


def _examine(
    request: Request,
    combine: bool,
    places: Mapping[DocumentPath, Sequence[Place]],
    sources: Mapping[str, Source] | None,
    spared: Spared | None = None,
) -> Checked:
    checked = Checked()
    with noting(checked.problems, ()):
        spec = _outline(request.document)
        checked.name = spec.name or ""
        checked.params, problems = params.examine(spec.params or {}, request.params)
        checked.problems += problems
        names = Names()
        for name, definition in (spec.inputs or {}).items():
            with noting(checked.problems, ("inputs", name)):
                names.add(name, InputId(name))
                opened = (sources or {}).get(name)
                checked.inputs[name] = opened or _open(name, definition, request, checked.params)
        for name in request.locations:
            if not lookup(name, spec.inputs or {}):
                hint = choices(name, spec.inputs or {}, "inputs")
                checked.problems.append(Problem(("inputs", name), f"there is no such input.{hint}"))
        found = drafts(_with_defaults(spec), names, ("jobs",), checked.problems)
        _check_output_names(found, checked.problems)
        compiler = Compiler(checked.params, request.now)
        binder = Binder(
            checked,
            compiler,
            combine,
            watchers(found, compiler),
            request.folder,
            request.policy,
            spared or Spared(),
            places,
        )
        for draft in found.values():
            binder.check(draft, checked.jobs, previous={})
        checked.warnings = list(_warnings(checked))
        if not spec.jobs:
            raise Invalid("the workflow has no jobs. Add one.", "jobs")
    return checked


def _with_defaults(spec: WorkflowSpec) -> dict[str, Any]:
    """The jobs, with the workflow's `bad_records` in those that have none of their own."""
    default = {"bad_records": spec.bad_records} if spec.bad_records else {}
    jobs = (spec.jobs or {}).items()
    return {name: default | job if isinstance(job, dict) else job for name, job in jobs}


def _position(path: DocumentPath, part: object) -> list[int]:
    """Where a path leads in a document, so that problems are listed from top to bottom."""
    position = []
    for key in path:
        if isinstance(part, Mapping) and key in part:
            position.append(list(part).index(key))
            part = part[key]
        elif isinstance(part, list) and isinstance(key, int):
            position.append(key)
            part = part[key] if key < len(part) else None
    return position


def _outline(document: Mapping[str, Any]) -> WorkflowSpec:
    if document.get("format", FORMAT) != FORMAT:
        raise Invalid(
            f"this version of mrweb reads format {FORMAT}, not {document['format']!r}. "
            f"Write the number {FORMAT}, or upgrade mrweb.",
            "format",
        )
    spec = validate(WorkflowSpec, document)
    loops = [job.get("loop") for job in (spec.jobs or {}).values() if isinstance(job, dict)]
    inner = [loop.get("jobs") for loop in loops if isinstance(loop, dict)]
    count = len(spec.jobs or {}) + sum(len(jobs) for jobs in inner if isinstance(jobs, dict))
    for key, number in (("jobs", count), ("inputs", len(spec.inputs or {}))):
        if number > limits.JOBS:
            raise Invalid(f"there are {number:,}, and the limit is {limits.JOBS}. Use fewer.", key)
    return spec


def _open(name: str, definition: object, request: Request, values: Mapping[str, object]) -> Source:
    spec = validate(InputSpec, {"path": definition} if isinstance(definition, str) else definition)
    location = request.locations.get(lookup(name, request.locations) or name)
    if location is None and spec.path is None and not (spec.rows or spec.is_in_a_database):
        if spec.dataset:
            raise Invalid("datasets belong to the web app.", "dataset", code="no_path")
        raise Invalid("this is missing. Give a file, a folder or a glob.", "path")
    for tries_left in reversed(range(limits.RESTARTS)):
        try:
            source = open_input(spec, location, values, request.base, request.access)
            break
        except InputError as error:
            if not (isinstance(error, Changed) and tries_left):
                raise Invalid(str(error)) from None
    require_distinct(source.columns)
    return source


def _warnings(checked: Checked) -> Iterator[str]:
    for name, source in checked.inputs.items():
        yield from (f"input {name}: {warning}" for warning in source.notes)
    needed = {name for job in checked.every_job().values() for name in job.upstream}
    for job in checked.jobs.values():
        family = list(job.family())
        effects = (
            step.link.output
            or step.link.counters
            or step.link.rule
            or registry.is_code(step.kind)
            or Effects.RAISES in step.effects
            for member in family
            for step in member.steps
        )
        kept = any(member.keep for member in family) or (job.loop and job.loop.rounds_output)
        if job.id not in needed and not kept and not any(effects):
            yield f"job {job.id}: nothing writes or reads its rows. Add an output step."


def _check_output_names(found: Mapping[JobId, Draft], problems: list[Problem]) -> None:
    owners: dict[str, str] = {}
    for draft in (d for outer in found.values() for d in (outer, *outer.inner.values())):
        for name, path, kind in _output_names(draft):
            if name.lower() in owners:
                message = f"job {owners[name.lower()]} has an output {name} already. Rename one."
                problems.append(Problem((*draft.path, *path), message, kind))
            owners.setdefault(name.lower(), draft.id.name)


def _output_names(draft: Draft) -> Iterator[tuple[str, DocumentPath, str | None]]:
    name, spec = draft.id.name, draft.spec
    if spec.keep:
        yield name, ("keep",), None
    if spec.bad_records:
        yield f"{name}_rejects", ("bad_records",), None
    if spec.loop and spec.loop.keep_rounds:
        yield f"{name}_rounds", ("loop", "keep_rounds"), None
    for index, parsed in enumerate(draft.steps):
        if parsed and (output := parsed[0].output_name()):
            yield output, ("steps", index, "name"), parsed[0].kind
        if parsed and (check_name := parsed[0].check_name()):
            yield offenders_name(name, check_name), ("steps", index, "name"), parsed[0].kind
