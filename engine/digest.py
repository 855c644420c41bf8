"""A canonical hash of plain data, such as operations and checked jobs."""

import dataclasses
import datetime
import enum
import functools
import hashlib
import json
from collections.abc import Mapping, Set
from pathlib import PurePath


def digest(value: object) -> str:
    """Equal for equal values, in any process. A field with `compare=False` is left out."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        kind: type = type(value)
        return [kind.__name__, *[getattr(value, name) for name in _compared(kind)]]
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | PurePath | enum.Enum | datetime.date):
        return {"repr": repr(value)}
    raise TypeError(f"{value!r} is not plain data")


@functools.cache
def _compared(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.compare]
