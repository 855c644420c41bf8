"""The engine's plain values as JSON, and back. Unlike pickle, reading it can run nothing."""

import dataclasses
import json
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

#: May put another of the same class in place of each dataclass.
Renaming = Callable[[Any], Any] | None
_SCALARS = frozenset((type(None), bool, int, float, str))
_BUILDERS: dict[str, Callable[[Any], object]] = {
    "tuple": tuple, "dict": dict, "bytes": bytes.fromhex, "decimal": Decimal,
}  # fmt: skip


def dumps(value: object, rename: Renaming = None) -> tuple[str, list[Path]]:
    """The text, and the files that the value names. The text has only their numbers."""
    files: list[Path] = []

    def each(items: Any) -> list[object]:
        return list(items if _SCALARS.issuperset(map(type, items)) else map(tagged, items))

    def tagged(value: Any) -> object:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if dataclasses.is_dataclass(value):
            record = rename(value) if rename else value
            fields = [getattr(record, field.name) for field in dataclasses.fields(value)]
            return {f"{kind.__module__}:{kind.__name__}": each(fields)}
        match value:
            case list():
                return each(value)
            case tuple():
                tag = "tuple" if kind is tuple else f"{kind.__module__}:{kind.__name__}"
                return {tag: each(value)}
            case Mapping():
                return {"dict": [each(pair) for pair in value.items()]}
            case bytes():
                return {"bytes": value.hex()}
            case Decimal():
                return {"decimal": str(value)}
            case Path():
                files.append(value)
                return {"file": len(files) - 1}
        raise TypeError(f"{value!r} is not plain data")

    return json.dumps(tagged(value), separators=(",", ":")), files


def loads(text: str, files: list[Path], rename: Renaming = None) -> Any:
    def untagged(found: dict[str, Any]) -> object:
        ((tag, content),) = found.items()
        if tag == "file":
            return files[content]
        if tag in _BUILDERS:
            return _BUILDERS[tag](content)
        module, _, name = tag.partition(":")
        kind: Any = getattr(sys.modules.get(module), name, None)
        is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
        if not (is_record and kind.__module__.startswith("engine.")):
            raise ValueError(f"{tag} is not one of the engine's values")
        return rename(kind(*content)) if rename else kind(*content)

    return json.loads(text, object_hook=untagged)
