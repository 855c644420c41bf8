"""The kinds of step. Each public module here declares one, and nothing else lists them."""

import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.steps._base import Step

    KINDS: dict[str, type[Step]]


@functools.cache
def _kinds() -> "dict[str, type[Step]]":
    from engine.steps._base import Step

    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}")
    return {step.kind: step for step in Step.__subclasses__()}


def __getattr__(name: str) -> object:
    # Lazy, so that a worker can load one step's runner without every declaration.
    if name == "KINDS":
        return _kinds()
    raise AttributeError(name)


def is_code(kind: str) -> bool:
    return kind in _kinds() and _kinds()[kind].is_code
