"""Reading input files: `plan_splits` divides an opened input, and `read_split` reads one split.

This is all that a task process imports. Opening an input, which guesses, is in `detect`.
"""

from engine.inputs.errors import Ambiguity, BadRecord, CutInsideRecord, Widen
from engine.inputs.read import Reading, read_split, sample
from engine.inputs.source import InputFile, Source, Split
from engine.inputs.splits import fragments, join_splits, packed, plan_splits
from engine.storage.errors import InputError, Place
from engine.storage.files import Changed
from engine.storage.listing import Location

__all__ = [
    "Ambiguity", "BadRecord", "Changed", "CutInsideRecord", "InputError", "InputFile", "Location",
    "Place", "Reading", "Source", "Split", "Widen", "fragments", "join_splits", "packed",
    "plan_splits", "read_split", "sample",
]  # fmt: skip
