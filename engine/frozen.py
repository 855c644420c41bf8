"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which for the engine's classes took
an eighth of a small run. `frozen` has it compile only `__init__`, and leaves it to the type checker
to refuse assignments.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)


@overload
def frozen(cls: _Class, /) -> _Class: ...
@overload
def frozen(*, kw_only: bool) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(cls: Any = None, /, *, kw_only: bool = False) -> Any:
    def define(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or it would be made from the signature
        fields = dataclasses.fields(
            dataclasses.dataclass(eq=False, repr=False, kw_only=kw_only)(cls)
        )
        compared = operator.attrgetter("__class__", *(f.name for f in fields if f.compare))
        hashed = [f.name for f in fields if f.compare and f.hash is not False]
        key = operator.attrgetter("__class__.__name__", *hashed)
        cls.__eq__ = lambda self, other: (
            type(other) is type(self) and compared(self) == compared(other)
        )
        cls.__hash__ = lambda self: hash(key(self))
        cls.__repr__ = _shown
        return cls

    return define(cls) if cls else define


def _shown(self: Any) -> str:
    fields = (f"{f.name}={getattr(self, f.name)!r}" for f in dataclasses.fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(fields)})"
