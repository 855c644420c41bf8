"""`csv`: separated text."""

from engine.inputs.formats.csv_parse import parse
from engine.inputs.formats.csv_survey import survey

__all__ = ["parse", "survey"]
