"""Parameters, which have the type of their default."""

import datetime
import math
import re
from collections.abc import Mapping

from engine.errors import Invalid, Problem, WorkflowError, choices, shorten
from engine.sql.types import lookup
from engine.steps.settings import check_name

_DATE = r"\d{4}-\d\d-\d\d"
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    datetime.date: "a date, such as 2026-01-31",
    datetime.datetime: "a time, such as 2026-01-31 08:00:00",
}


def resolve_params(
    defaults: Mapping[str, object], given: Mapping[str, object]
) -> dict[str, object]:
    """Each parameter's value. Text that is given is read as its default's type."""
    values, problems = examine(defaults, given)
    if problems:
        raise WorkflowError(problems)
    return values


def examine(
    defaults: Mapping[str, object], given: Mapping[str, object]
) -> tuple[dict[str, object], list[Problem]]:
    values: dict[str, object] = {}
    problems = []
    for name, default in defaults.items():
        try:
            if lookup(check_name(name), values):
                raise ValueError("another parameter has this name, in another letter case.")
            values[name] = _typed(default)
        except ValueError as error:
            problems.append(Problem(("params", name), str(error)))
    for name, value in given.items():
        try:
            if found := lookup(name, values):
                values[found] = _converted(value, type(values[found]))
            elif not lookup(name, defaults):
                raise Invalid(f"there is no such parameter.{choices(name, values, 'parameters')}")
        except Invalid as error:
            problems.append(Problem(("params", name), error.message))
    return values, problems


def _typed(default: object) -> object:
    if isinstance(default, str):
        try:
            if re.fullmatch(_DATE, default):
                return datetime.date.fromisoformat(default)
            if re.fullmatch(_DATE + r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?", default):
                return _in_utc(datetime.datetime.fromisoformat(default))
        except ValueError as error:
            raise ValueError(f"{default} is not a real date: {error}.") from None
    if type(default) not in _KINDS:
        raise ValueError("give a default: a number, text, a date, or true or false.")
    try:
        return _converted(default, type(default))
    except Invalid as error:
        raise ValueError(error.message) from None


def _converted(value: object, kind: type) -> object:
    text = str(value).strip()
    try:
        if kind is str and isinstance(value, str | int | datetime.date):
            return str(value).encode().decode()
        if kind is bool and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if kind is int and re.fullmatch(r"[+-]?[0-9]+", text) and -(2**63) <= int(text) < 2**63:
            return int(text)
        if kind is float and math.isfinite(float(text)):
            return float(text)
        if kind is datetime.date and re.fullmatch(_DATE, text):
            return datetime.date.fromisoformat(text)
        if kind is datetime.datetime:
            return _in_utc(datetime.datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        pass
    raise Invalid(f"{shorten(ascii(value), 60)} doesn't fit. Give {_KINDS[kind]}.")


def _in_utc(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
