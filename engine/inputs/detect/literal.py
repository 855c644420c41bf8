"""The columns of rows that are written in the workflow. Their values' kinds give the types."""

import re
from collections.abc import Sequence
from pathlib import Path

from engine.errors import choices
from engine.inputs.source import Column, InputFile, Recipe, Source
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.sql.types import lookup, parse_type
from engine.storage.errors import InputError
from engine.storage.files import Stamp

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")


def source(spec: InputSpec) -> Source:
    rows = spec.rows or []
    if others := spec.model_fields_set - {"rows", "types", "description"}:
        raise InputError(f"{min(others)} is for files, and this input has rows. Remove one.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not names:
        raise InputError("the rows have no columns. Write them as in [{node: 1}].")
    types = spec.types if isinstance(spec.types, dict) else dict.fromkeys(names, spec.types or "")
    declared = {lookup(name, names): type_ for name, type_ in types.items()}
    if None in declared:
        unknown = next(name for name in types if not lookup(name, names))
        raise InputError(f"the rows have no {unknown}.{choices(unknown, names, 'columns')}")
    columns = tuple(
        Column(
            name, parse_type(declared.get(name) or _type(name, [r.get(name) for r in rows])), True
        )
        for name in names
    )
    texts = tuple(tuple(_text(row.get(name)) for name in names) for row in rows)
    file = InputFile(Path("/"), "rows", 0, Stamp(0, 0, 0, 0))
    return Source(Recipe("rows", columns, nulls=(), rows=texts), (file,), {"format": "rows"}, ())


def _type(name: str, values: Sequence[object]) -> str:
    kinds = {type(value) for value in values if value is not None}
    if kinds & {list, dict}:
        raise InputError(f"{name} holds a list or a mapping. Write it as text, and parse that.")
    texts = [text for text in map(_text, values) if text is not None]
    if kinds == {bool}:
        return "BOOLEAN"
    if float in kinds and kinds <= {int, float}:
        return "DOUBLE"
    is_typed = kinds == {int} or (texts and all(map(_ISO_TIME.fullmatch, texts)))
    return spelling.narrowest(texts) if is_typed else "VARCHAR"


def _text(value: object) -> str | None:
    return None if value is None else str(value).lower() if type(value) is bool else str(value)
