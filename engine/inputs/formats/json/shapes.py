"""The types of nested JSON values. Whatever has no one shape is kept as text."""

import itertools
import json
import re
from typing import Any, TypeAlias

from engine.inputs import limits
from engine.inputs.values import spelling
from engine.sql.connection import binder
from engine.sql.text import name
from engine.sql.types import INTEGERS, is_decimal, parse_type

#: None while only nulls were seen.
Shape: TypeAlias = "str | list[Shape] | dict[str, Shape] | None"

#: Beyond these, an object is more likely a map or a tree than a record.
_MOST_FIELDS = 200
_MOST_LEVELS = 10
_NOT_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*"|[^\[\]{}"]++|"')

TOO_DEEP = f"it is nested deeper than the limit of {limits.JSON_DEPTH} levels"


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
    return any(depth > limits.JSON_DEPTH for depth in itertools.accumulate(steps))


def holding(shape: Shape, value: object, level: int = 0, items: int | None = None) -> Shape:
    """The shape, widened until it holds the value too, or the first `items` of each list."""
    if value is None or shape == "VARCHAR":
        return shape
    if isinstance(value, list | dict) and level == _MOST_LEVELS:
        return "VARCHAR"
    if isinstance(value, list) and isinstance(shape, list | None):
        element = shape[0] if shape else None
        for item in value[:items]:
            element = holding(element, item, level + 1, items)
        return [element]
    if isinstance(value, dict) and isinstance(shape, dict | None):
        fields = dict(shape or {})
        for key, item in value.items():
            fields[key] = holding(fields.get(key), item, level + 1, items)
        distinct = len({key.lower() for key in fields if key.isprintable() and key}) == len(fields)
        return fields if distinct and len(fields) <= _MOST_FIELDS else "VARCHAR"
    if isinstance(value, int | float) and isinstance(shape, str | None):
        among = [shape, *spelling.WIDER[shape]] if shape else spelling.WIDER
        return spelling.narrowest([str(value)], among=among)
    return "VARCHAR"


def if_open(shape: Shape) -> str | None:
    """The shape as JSON, if no value has yet shown some part of it."""

    def is_open(part: Shape) -> bool:
        inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        return not part or any(map(is_open, inner))

    return json.dumps(shape) if is_open(shape) else None


def type_of(shape: Shape) -> str:
    return parse_type(_spelled(shape))


def _spelled(shape: Shape) -> str:
    if isinstance(shape, list):
        return f"{_spelled(shape[0])}[]"
    if isinstance(shape, dict) and shape:
        return f"STRUCT({', '.join(f'{name(k)} {_spelled(v)}' for k, v in shape.items())})"
    return shape if isinstance(shape, str) else "VARCHAR"


def readable(type_: str) -> str:
    """The type with text in place of those that DuckDB can't take from JSON."""
    unreadable = r"""("[^"]*"|'[^']*')|\b(?:BIT|BIGNUM)(?=[,)\[]|$)"""
    return re.sub(unreadable, lambda found: found[1] or "VARCHAR", type_)


def shape_of(type_: str) -> Shape:
    return _unfolded(binder().sqltype(type_))


def _unfolded(type_: Any) -> Shape:
    if type_.id == "list":
        return [_unfolded(type_.children[0][1])]
    if type_.id == "struct":
        return {key: _unfolded(child) for key, child in type_.children}
    return str(type_)


def unrounded(shape: Shape) -> Shape:
    """The shape with doubles in place of the number types that round."""
    if isinstance(shape, list):
        return [unrounded(shape[0])]
    if isinstance(shape, dict):
        return {key: unrounded(child) for key, child in shape.items()}
    return "DOUBLE" if shape and (shape in INTEGERS or is_decimal(shape)) else shape
