"""The MapReduce engine. `__all__` is its public surface; every other name is private."""

from typing import TYPE_CHECKING

from engine.errors import WorkflowError

if TYPE_CHECKING:
    from engine.coordinator.run import run

__all__ = ["WorkflowError", "run"]


def __getattr__(name: str) -> object:
    # Lazy, because workers import this package too and need little of it.
    if name == "run":
        from engine.coordinator.run import run

        return run
    raise AttributeError(name)
