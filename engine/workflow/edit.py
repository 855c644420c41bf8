"""Finds and changes things in a *draft*: a workflow document that has not been checked.

A draft may have any shape, so whatever is malformed is passed over, and is left for the check to
report. What a step's setting means comes from its declaration, so a new step needs nothing here.
"""

import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from engine.errors import DocumentPath
from engine.frozen import frozen
from engine.sql.parameters import PATH_PARAMETER as PATH_PARAMETER
from engine.sql.parameters import replace_params as replace_params
from engine.steps.registry import KINDS, is_code
from engine.steps.settings import Group

#: What a setting holds. A source is an input, a job or job.output. SQL and paths may hold
#: parameters.
Role = Literal["source", "next", "output", "sql", "path", "types", "other"]
_SQL_WIDGETS = (
    "expression", "expressions", "selection", "grouping", "keys", "order", "number", "fields",
    "query",
)  # fmt: skip
_BY_WIDGET: dict[str, Role] = {"source": "source", "types": "types", "path": "path"}
_BY_WIDGET |= dict.fromkeys(_SQL_WIDGETS, "sql")
_OF_A_JOB: dict[str, Role] = {"from": "source", "after": "source"}
_OF_A_JOB |= {"reducers": "sql", "bad_records": "sql"}
_OF_A_LOOP: dict[str, Role] = {"next": "next", "max_rounds": "sql", "until": "sql"}
_OF_AN_INPUT: dict[str, Role] = dict.fromkeys(("path", "files", "sheet", "table"), "path")
_OF_AN_INPUT["query"] = "sql"


@frozen
class Entry:
    """One setting, in the mapping that holds it."""

    holder: dict[str, Any]
    key: str
    role: Role
    widget: str = ""

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Changes each text in the value, but not the keys of a mapping."""
        self.holder[self.key] = _rewritten(self.holder[self.key], change)

    def rename_params(self, names: Mapping[str, str]) -> None:
        """`names` is keyed in lower case."""

        def in_path(text: str) -> str:
            return PATH_PARAMETER.sub(lambda m: f"${{{names.get(m[1].lower(), m[1])}}}", text)

        if self.role in ("sql", "path"):
            self.rewrite(in_path if self.role == "path" else lambda sql: rename_params(sql, names))

    @property
    def texts(self) -> list[str]:
        return [text for text in listed(self.holder[self.key]) if isinstance(text, str)]


def section(part: object, *keys: str) -> dict[str, Any]:
    """The mapping that the keys lead to, such as a document's "params", or an empty one."""
    for key in keys:
        part = part.get(key) if isinstance(part, dict) else None
    return part if isinstance(part, dict) else {}


def is_library(document: Mapping[str, Any]) -> bool:
    """Whether it is a file of chains, for workflows to include."""
    keys = set(document)
    return bool(keys & {"chains", "include"}) and not keys & {"jobs", "inputs"}


def inputs(document: object) -> dict[str, dict[str, Any]]:
    return {name: section(spec) for name, spec in section(document, "inputs").items()}


def datasets(document: object) -> list[str]:
    names = (spec.get("dataset") for spec in inputs(document).values())
    return sorted({name for name in names if isinstance(name, str)})


def jobs(document: object) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each job with its id, which is LOOP/JOB for one in a loop."""
    for name, job in section(document, "jobs").items():
        yield name, section(job)
        yield from ((f"{name}/{inner}", own) for inner, own in jobs(section(job, "loop")))


def placed_jobs(document: object) -> Iterator[tuple[DocumentPath, dict[str, Any]]]:
    for name, job in section(document, "jobs").items():
        yield ("jobs", name), section(job)
        for path, inner in placed_jobs(section(job, "loop")):
            yield ("jobs", name, "loop", *path), inner


def placed_steps(document: object) -> Iterator[tuple[DocumentPath, Any]]:
    """The steps of the jobs, and of the chains that the document defines."""
    chains = ((("chains", name), section(c)) for name, c in section(document, "chains").items())
    for path, holder in (*placed_jobs(document), *chains):
        for index, step in enumerate(listed(holder.get("steps"))):
            yield (*path, "steps", index), step


def chain_of(step: object) -> str | None:
    """The chain that a step uses."""
    use = section(step).get("use")
    name = use.get("chain") if isinstance(use, dict) else use
    return name if isinstance(name, str) else None


def steps(document: object) -> Iterator[tuple[str, object]]:
    """The kind and settings of every step. A malformed one counts once for each kind it names."""
    for _, step in placed_steps(document):
        given = {step: None} if isinstance(step, str) else section(step)
        yield from ((kind, settings) for kind, settings in given.items() if kind in KINDS)


def code_steps(document: object) -> list[tuple[str, object]]:
    return [(kind, given) for kind, given in steps(document) if is_code(kind)]


def phases(document: object) -> dict[str, str]:
    """Each kind of step in use, with its phase."""
    return {kind: KINDS[kind].phase for kind, _ in steps(document)}


def step_entries(step: object) -> Iterator[Entry]:
    for kind, settings in section(step).items():
        if (model := KINDS.get(kind)) is None:
            continue
        for name, field in model.model_fields.items():
            key, widget = field.alias or name, section(field.json_schema_extra).get("x-widget", "")
            role = _BY_WIDGET.get(widget, "sql" if key == "frame" else "other")
            role = "output" if (model.phase, widget) == ("output", "name") else role
            if key == model.shorthand and (model.bare or not isinstance(settings, dict)):
                yield Entry(section(step), kind, role, widget)
            elif key in section(settings) and not model.bare:
                yield Entry(settings, key, role, widget)
                yield from _group_entries(field.annotation, section(settings, key))


def _group_entries(annotation: object, settings: dict[str, Any]) -> Iterator[Entry]:
    """Those of the settings that are written under one key, as in a check's `references`."""
    for model in typing.get_args(annotation):
        if isinstance(model, type) and issubclass(model, Group):
            for name, field in model.model_fields.items():
                if (key := field.alias or name) in settings:
                    widget = section(field.json_schema_extra)["x-widget"]
                    yield Entry(settings, key, _BY_WIDGET.get(widget, "other"), widget)


def input_entries(spec: dict[str, Any]) -> Iterator[Entry]:
    """Those that may hold parameters."""
    return (Entry(spec, key, role) for key, role in _OF_AN_INPUT.items() if key in spec)


def destinations(document: object) -> Iterator[tuple[DocumentPath, Entry]]:
    """The `to` of each output that has one."""
    for path, step in placed_steps(document):
        if "to" in (output := section(step, "output")):
            yield (*path, "to"), Entry(output, "to", "other")


def job_entries(job: object) -> Iterator[Entry]:
    """Those of a job and its steps, but not of the jobs in its loop."""
    for holder, roles in ((section(job), _OF_A_JOB), (section(job, "loop"), _OF_A_LOOP)):
        yield from (Entry(holder, key, role) for key, role in roles.items() if key in holder)
    for step in listed(section(job).get("steps")):
        yield from step_entries(step)


def needed_by(wanted: Iterable[str], expanded: Mapping[str, Any]) -> set[str]:
    """These jobs, and the jobs and inputs that they depend on, in lower case."""
    reads: dict[str, set[str]] = {}
    for id_, each in jobs(dict(expanded)):
        sources = (text for e in job_entries(each) if e.role == "source" for text in e.texts)
        own = reads.setdefault(id_.partition("/")[0].lower(), set())
        own.update(source.partition(".")[0].lower() for source in sources)
    kept, found = set[str](), {job.partition("/")[0].lower() for job in wanted}
    while found:
        kept |= found
        found = {source for name in found for source in reads.get(name, ())} - kept
    return kept


def take_columns(document: object, job: str, step: int) -> list[str]:
    """Removes the columns that a step declares, and gives their names."""
    chain = listed(dict(jobs(document)).get(job, {}).get("steps"))
    for entry in step_entries(chain[step] if 0 <= step < len(chain) else None):
        if entry.role == "types":
            return list(section(entry.holder.pop(entry.key)))
    return []


def rename_params(sql: str, names: Mapping[str, str]) -> str:
    """`names` is keyed in lower case."""
    spelled = {old: f"${new}" for old, new in names.items()}
    return replace_params(sql, lambda name: spelled.get(name.lower()))


def listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _rewritten(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {key: _rewritten(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
