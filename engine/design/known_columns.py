"""What is known of a workflow's inputs where their files may be missing, as in CI."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engine.errors import Invalid, Problem, WorkflowError, choices
from engine.inputs import InputError, Source
from engine.inputs.detect import literal
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from engine.results.folder import read_report
from engine.sql.types import Schema, lookup
from engine.workflow import edit, params
from engine.workflow.check import Request
from engine.workflow.names import noting
from engine.workflow.spec import validate


@dataclass
class Known:
    #: An input that could not be opened has a stand-in with its columns, if those are known.
    sources: dict[str, Source] = field(default_factory=dict)
    #: The columns that the workflow doesn't declare, and that are therefore worth recording.
    found: dict[str, Schema] = field(default_factory=dict)
    #: For each input whose columns are unknown, why it could not be opened.
    unknown: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def columns_of_run(folder: Path | None) -> dict[str, Schema]:
    if folder is None:
        return {}
    if (report := read_report(folder)) is None:
        raise WorkflowError(f"{folder} holds no run. Give the folder that was a run's --out.")
    return {name: own["columns"] for name, own in report["inputs"].items()}


def known_inputs(request: Request, recorded: Mapping[str, Schema]) -> Known:
    """The files decide where they are at hand, then what is declared, then what was recorded."""
    known, document = Known(), dict(request.document)
    values, _ = params.examine(edit.section(document, "params"), request.params)
    for name, given in edit.section(document, "inputs").items():
        with noting(known.problems, ("inputs", name)):
            spec = validate(InputSpec, {"path": given} if isinstance(given, str) else given)
            _require_place(spec, values)
            declared = _declared(spec)
            try:
                known.sources[name] = open_input(spec, None, values, request.base, request.access)
            except InputError as error:
                if spec.rows:
                    raise Invalid(str(error)) from None
                is_dataset = not (spec.path or spec.connection)
                if not (columns := declared or _retyped(recorded.get(name, {}), spec)):
                    known.unknown[name] = "it is a dataset." if is_dataset else str(error)
                    continue
                known.sources[name] = _stand_in(columns)
            if not (declared or spec.rows):
                known.found[name] = known.sources[name].columns
    return known


def _require_place(spec: InputSpec, values: Mapping[str, object]) -> None:
    if not (spec.path or spec.dataset or spec.rows or spec.connection):
        raise Invalid("this is missing. Give a file, a folder or a glob.", "path")
    for key in ("path", "files", "table"):
        for name in edit.PATH_PARAMETER.findall(getattr(spec, key) or ""):
            if not lookup(name, values):
                hint = choices(name, values, "parameters")
                raise Invalid(f"there is no parameter {name}.{hint}", key)


def added_columns(spec: InputSpec) -> Schema:
    """Those that reading adds to the files' own."""
    added = {spec.file_column: "VARCHAR", spec.sheet_column: "VARCHAR", spec.line_column: "BIGINT"}
    return {name: type_ for name, type_ in added.items() if name}


def _declared(spec: InputSpec) -> Schema:
    lines = {"lines": {"line": "VARCHAR"}, "bytes": {"line": "BLOB"}}
    own = lines.get(spec.format or "") or spec.columns
    return _retyped(own, spec) | added_columns(spec) if own else {}


def _retyped(columns: Schema, spec: InputSpec) -> Schema:
    """A type that was declared since the columns were recorded counts."""
    types = spec.types if isinstance(spec.types, dict) else {}
    return {name: types.get(lookup(name, types) or "", type_) for name, type_ in columns.items()}


def _stand_in(columns: Schema) -> Source:
    settings: dict[str, Any] = {"rows": [dict.fromkeys(columns)], "types": columns}
    return replace(literal.source(validate(InputSpec, settings)), options={})
