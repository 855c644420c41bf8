"""The kinds of step. Each module in `builtin` declares its namesake, and nothing lists them.

Plug-ins are looked for only once a kind is not built in, or all kinds are asked for.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from engine.steps import builtin
from engine.steps.base import Step

if TYPE_CHECKING:
    from engine.steps.plugins import Plugins


class _Kinds(Mapping[str, type[Step]]):
    """Imports a step when it is asked for, as a run needs only a few."""

    def __init__(self) -> None:
        self._names = [module.name for module in pkgutil.iter_modules(builtin.__path__)]
        #: Of the installed plug-ins, once they have been looked for. Until then none is in use.
        self.plugin_versions: list[str] = []

    def plugins(self) -> "Plugins":
        from engine.steps.plugins import installed

        found = installed(tuple(self._names))
        self.plugin_versions = found.versions
        return found

    def __getitem__(self, kind: str) -> type[Step]:
        if kind not in self._names:
            return self.plugins().steps[kind]
        module = importlib.import_module(f"{builtin.__name__}.{kind}")
        return next(
            v
            for v in vars(module).values()
            if isinstance(v, type) and issubclass(v, Step) and v.__module__ == module.__name__
        )

    def __iter__(self) -> Iterator[str]:
        return iter([*self._names, *self.plugins().steps])

    def __len__(self) -> int:
        return len(self._names) + len(self.plugins().steps)


KINDS = _Kinds()


def is_code(kind: str) -> bool:
    return kind in KINDS and KINDS[kind].is_code
