"""Input files: what they hold, where to cut them, and how to read each cut."""

from typing import TYPE_CHECKING

from engine.inputs.errors import CutInsideRecord, InputError, Place, Reject, Widen
from engine.inputs.read import Reading, read, sample
from engine.inputs.source import InputFile, Location, Source, Split
from engine.inputs.splits import join, splits

if TYPE_CHECKING:
    from engine.inputs.detect.opening import open_input
    from engine.inputs.spec import InputSpec

__all__ = [
    "CutInsideRecord",
    "InputError",
    "InputFile",
    "InputSpec",
    "Location",
    "Place",
    "Reading",
    "Reject",
    "Source",
    "Split",
    "Widen",
    "join",
    "open_input",
    "read",
    "sample",
    "splits",
]


def __getattr__(name: str) -> object:
    # Lazy, because they need pydantic, which a worker can do without.
    if name in ("InputSpec", "open_input"):
        from engine.inputs.detect.opening import open_input
        from engine.inputs.spec import InputSpec

        return InputSpec if name == "InputSpec" else open_input
    raise AttributeError(name)
