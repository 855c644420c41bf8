"""A canonical hash of plain data, such as operations and checked jobs."""

import dataclasses
import datetime
import enum
import hashlib
import json
from collections.abc import Mapping, Set
from pathlib import PurePath


def digest(value: object) -> str:
    """Equal for equal values, in any process. A field with `compare=False` is left out."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if field.compare)
        return [type(value).__name__, *(getattr(value, field.name) for field in fields)]
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | PurePath | enum.Enum | datetime.date):
        return {"repr": repr(value)}
    raise TypeError(f"{value!r} is not plain data")
