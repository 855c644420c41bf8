"""The kinds of step. Each module in `builtin` declares its namesake, and nothing lists them."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping

from engine.steps import builtin
from engine.steps.base import Step


class _Kinds(Mapping[str, type[Step]]):
    """Imports a step when it is asked for, as a run needs only a few."""

    def __init__(self) -> None:
        self._names = [module.name for module in pkgutil.iter_modules(builtin.__path__)]

    def __getitem__(self, kind: str) -> type[Step]:
        if kind not in self._names:
            raise KeyError(kind)
        module = importlib.import_module(f"{builtin.__name__}.{kind}")
        return next(
            v
            for v in vars(module).values()
            if isinstance(v, type) and issubclass(v, Step) and v.__module__ == module.__name__
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


KINDS = _Kinds()


def is_code(kind: str) -> bool:
    return kind in KINDS and KINDS[kind].is_code
