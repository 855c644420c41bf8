"""`jsonl` and `json`: an object a record."""

from engine.inputs.formats.json_parse import parse
from engine.inputs.formats.json_survey import survey

__all__ = ["parse", "survey"]
