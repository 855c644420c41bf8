"""The kinds of step. Each public module here declares its namesake, and nothing else lists them."""

import functools
import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from engine.steps import builtin

if TYPE_CHECKING:
    from engine.steps.base import Step


class _Kinds(Mapping[str, "type[Step]"]):
    """Loads a declaration when it is asked for, as a run needs few and a worker needs none."""

    @functools.cached_property
    def _names(self) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(builtin.__path__)]

    def __getitem__(self, kind: str) -> "type[Step]":
        from engine.steps.base import Step

        if kind not in self._names:
            raise KeyError(kind)
        module = importlib.import_module(f"{builtin.__name__}.{kind}")
        return next(step for step in Step.__subclasses__() if step.__module__ == module.__name__)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


KINDS = _Kinds()


def is_code(kind: str) -> bool:
    return kind in KINDS and KINDS[kind].is_code
