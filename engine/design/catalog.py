"""The kinds of step, types and functions, all from their declarations."""

import inspect
from typing import Any

from engine.design import phrases
from engine.sql import addresses
from engine.sql.connection import binder
from engine.sql.functions import function_kinds
from engine.sql.types import USUAL_TYPES
from engine.steps import registry
from engine.steps.base import Step

_PHASES = ("map", "shuffle", "output")
#: A column with one of these names needs quotes.
_RESERVED = (
    "SELECT keyword_name FROM duckdb_keywords() "
    "WHERE keyword_category IN ('reserved', 'type_function')"
)


def catalog() -> dict[str, Any]:
    kinds = sorted(registry.KINDS.values(), key=lambda step: (_PHASES.index(step.phase), step.kind))
    return {
        "steps": [_entry(step) for step in kinds],
        "types": list(USUAL_TYPES),
        "phrases": {
            "periods": phrases.PERIODS,
            "measures": phrases.MEASURES,
            "tests": phrases.TESTS,
        },
        "reserved": [word for (word,) in binder().execute(_RESERVED).fetchall()],
        "functions": [
            {"name": name, "kind": kind}
            for name, kind in (
                function_kinds() | dict.fromkeys(addresses.FUNCTIONS, "scalar")
            ).items()
            if name.isidentifier() and not name.startswith(("_", "pg_", "icu_collate"))
        ],
    }


def _entry(step: type[Step]) -> dict[str, Any]:
    schema = step.model_json_schema()
    schema = _inlined(schema, schema.pop("$defs", {}))
    properties = schema["properties"]
    for inherited in reversed(
        [key for key in properties if key not in step.__annotations__ and key in step.model_fields]
    ):  # last in the form
        properties[inherited] = properties.pop(inherited)
    if step.bare:
        del properties["description"]
    for setting in properties.values():
        if setting.get("x-widget") == "group":
            setting["properties"] = setting["anyOf"][0]["properties"]
        for option in setting.get("anyOf", ()):
            setting |= {"enum": option["enum"]} if "enum" in option else {}
    return {
        "kind": step.kind,
        "phase": step.phase,
        "code": step.is_code,
        "help": inspect.getdoc(step),
        "shorthand": step.shorthand,
        "bare": step.bare,
        "example": step.example,
        "schema": schema,
    }


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
