"""One module a format. Each has `survey`, to open files, and `parse`, to read a split."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

from engine.inputs import streams
from engine.inputs.formats.base import Parsed, Request, Survey
from engine.inputs.source import InputFile

if TYPE_CHECKING:
    from engine.inputs.spec import InputSpec

_MODULES = {"bytes": "lines", "jsonl": "json"}


class Format(Protocol):
    def survey(self, files: Sequence[InputFile], spec: InputSpec) -> Survey: ...

    def parse(self, request: Request) -> Parsed: ...


def named(format_: str) -> Format:
    """A format's module, imported on first use because some need slow libraries."""
    return cast(Format, importlib.import_module(f"{__name__}.{_MODULES.get(format_, format_)}"))


def converted(format_: str, file: InputFile) -> streams.Blocks | None:
    """The file as lines of UTF-8, or None where it is stored that way."""
    if format_ == "xlsx":
        from engine.inputs.formats import xlsx

        return xlsx.blocks(file)
    if file.layout.document:
        from engine.inputs.formats.json import document as json_document

        return json_document.blocks(file, file.layout.encoding)
    if file.packing or file.layout.encoding != "utf-8":
        return streams.text_blocks(file, file.layout.encoding)
    return None
