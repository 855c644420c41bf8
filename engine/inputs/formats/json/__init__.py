"""`jsonl` and `json`: an object a record."""

from engine.inputs.detect.json import survey
from engine.inputs.formats.json.parse import parse

__all__ = ["parse", "survey"]
