"""`csv`: separated text."""

from engine.inputs.detect.tables import survey
from engine.inputs.formats.csv.careful import parse

__all__ = ["parse", "survey"]
