"""Input files: what they hold, where to cut them, and how to read each cut."""

from engine.inputs.cutting import join, splits
from engine.inputs.errors import CutInsideRecord, InputError, Place, Reject, Widen
from engine.inputs.opening import open_input
from engine.inputs.reading import Reading, read, sample
from engine.inputs.source import InputFile, Source, Split
from engine.inputs.spec import InputSpec, Location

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
