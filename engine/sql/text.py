"""Names and values written into SQL, so that they stay names and values."""

import datetime
from collections.abc import Iterable


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def names(identifiers: Iterable[str]) -> str:
    return ", ".join(map(name, identifiers))


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case int():
            return f"({value})" if value < 0 else str(value)
        case float():
            return f"CAST('{value!r}' AS DOUBLE)"
        case bytes():
            return f"from_hex('{value.hex()}')"
        case datetime.datetime():
            return f"CAST('{value}' AS {'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'})"
        case datetime.date():
            return f"CAST('{value}' AS DATE)"
        case list() | tuple():
            return "[" + ", ".join(map(literal, value)) + "]"
    text = "'" + str(value).replace("'", "''") + "'"
    # The parser takes a NUL for the end of the query.
    return "(" + text.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else text
