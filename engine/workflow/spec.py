"""The keys of a workflow, a job and a loop, and faults in their shape."""

import json
import typing
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from engine.errors import DocumentPath, Invalid, choices, nearest, shorten
from engine.steps import registry
from engine.steps.base import Step
from engine.steps.settings import Names, Number, Sql

FORMAT = 1
Model = TypeVar("Model", bound=BaseModel)
#: What other tools call a step, and how it is written here.
_MEANT = {
    other: meant
    for others, meant in {
        "limit head take": "top, as in top: {n: 10}",
        "where having": "filter, as in filter: amount > 0",
        "group group_by groupby": "aggregate, as in aggregate: {by: [city], values: {n: count(*)}}",
        "assert expect validate test": "check, as in check: {name: positive, expect: amount > 0}",
        "order order_by orderby": "sort, as in sort: amount desc",
        "unique dedupe": "distinct, as in distinct: {by: [id]}",
        "melt": "unpivot",
        "query": "sql",
    }.items()
    for other in others.split()
}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


# Inputs, jobs and steps are validated one by one, so that a fault in one hides no other.
class WorkflowSpec(_Part):
    format: int = FORMAT
    name: str | None = None
    description: str | None = None
    include: Names | None = None
    chains: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    inputs: dict[str, Any] | None = None
    jobs: dict[str, Any] | None = None
    bad_records: Number = 0
    layout: Any = None


class LoopSpec(_Part):
    max_rounds: Number = Field(description="Give the most rounds that the loop may take.")
    until: Sql | None = None
    next: str = Field(description="Name the job whose rows start the next round.")
    must_converge: bool = False
    keep_rounds: bool = False
    jobs: dict[str, Any] = Field(description="Give the jobs of a round.", min_length=1)
    description: str | None = None


class JobSpec(_Part):
    from_: Names = Field(alias="from", description="Name an input or a job.", min_length=1)
    after: Names = []
    steps: list[Any] | None = None
    loop: LoopSpec | None = None
    reducers: Number | None = None
    merge: bool = True
    bad_records: Number = 0
    keep: bool = False
    description: str | None = None


class Faults(Exception):
    def __init__(self, faults: list[Invalid]) -> None:
        self.faults = faults


def validate(model: type[Model], value: object) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        found = error.errors()
    # A misspelt key is also a missing one. Its own message says more.
    if any(fault["type"] == "extra_forbidden" for fault in found):
        found = [fault for fault in found if fault["type"] != "missing"]
    raise Faults([Invalid(_message(model, fault), *fault["loc"]) for fault in found])


def step_kind(step: object) -> str | None:
    key = next(iter(step), None) if isinstance(step, dict) else step
    return key if isinstance(key, str) and key in registry.KINDS else None


def parse_step(step: object) -> Step:
    if isinstance(step, str):
        step = {step: None}
    if not isinstance(step, dict) or not step:
        raise Invalid("a step is a mapping of one key, such as filter: a > 1.")
    kind, settings = next(iter(step.items()))
    if kind not in registry.KINDS:
        if broken := registry.KINDS.plugins().faults.get(kind):
            raise Invalid(broken)
        meant = _MEANT.get(str(kind).lower().replace(" ", "_"))
        hint = f" Use {meant}." if meant else choices(kind, sorted(registry.KINDS), "kinds")
        raise Invalid(f"{kind} is not a kind of step.{hint}")
    if len(step) > 1:
        raise Invalid(
            f"a step has one key, and this has {', '.join(step)}. "
            f"Indent settings under {kind}, and start each step with a dash."
        )
    for fault in _cut_at_commas(settings, ()):
        raise fault
    model = registry.KINDS[kind]
    if settings is None:
        settings = {}
    if model.shorthand and (model.bare or not isinstance(settings, dict)):
        settings = {model.shorthand: settings}
    try:
        return validate(model, settings)
    except Faults as error:
        example = f" For example: {kind}: {json.dumps(model.example)}"
        for fault in error.faults:
            fault.message += example * (fault.message.startswith("this must") and not model.is_code)
        raise


def _cut_at_commas(value: object, path: DocumentPath) -> Iterator[Invalid]:
    """Finds expressions such as round(x, 2) that YAML took for two entries of {…} or […]."""
    if isinstance(value, Mapping):
        entries = list(value.items())
        followers = [key if item is None else None for key, item in entries[1:]]
    elif isinstance(value, list):
        entries, followers = list(enumerate(value)), value[1:]
    else:
        return
    for (key, item), follower in zip(entries, [*followers, None], strict=False):
        if key in ("config", "words", "files", "env", "rows", "modules"):
            continue
        if isinstance(item, str) and follower is not None and _is_open(item):
            yield Invalid(
                f'YAML cut "{shorten(item, 60)}" at a comma, because it stands in brackets. '
                "Put the whole expression in double quotes, or on a line of its own.",
                *path,
                key,
            )
        yield from _cut_at_commas(item, (*path, key))


def _is_open(text: str) -> bool:
    outside = "".join(text.split("'")[::2])
    return outside.count("(") > outside.count(")")


_EXPECTED = {
    "string_type": "text (put quotes around it)",
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of settings",
    "list_type": "a list",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
}


def _message(model: type[BaseModel], fault: ErrorDetails) -> str:
    kind, path, given = fault["type"], fault["loc"], fault["input"]
    fields = _fields(model, len(path) > 1 and str(path[0]))
    if kind == "extra_forbidden":
        meant = "by" if path[-1] in ("on", "key", "keys", "group_by") else path[-1]
        return f"there is no such key here.{choices(meant, fields, 'keys')}"
    if kind == "missing" or (kind == "too_short" and not given):
        return f"this is missing. {fields.get(str(path[-1])) or 'Add it.'}"
    if kind == "value_error":
        return str(fault["ctx"]["error"])
    if kind == "literal_error":
        allowed = fault["ctx"]["expected"].replace("'", "")
        hint = nearest(given, allowed.replace(" or ", ", ").split(", "))
        return f"{_shown(given)} is not one of {allowed}.{hint}"
    if kind in _EXPECTED:
        return f"this must be {_EXPECTED[kind]}, not {_shown(given)}."
    return f"{fault['msg'][0].lower()}{fault['msg'][1:]}."


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else shorten(repr(value), 60)


def _fields(model: type[BaseModel], within: str | typing.Literal[False]) -> dict[str, str | None]:
    """The keys, with their help, of a model or of the model inside one of its fields."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    pending = [fields[within].annotation] if within and within in fields else []
    while pending:
        annotation = pending.pop()
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return _fields(annotation, False)
        pending.extend(typing.get_args(annotation))
    return {key: field.description for key, field in fields.items()}
