"""Parameters as they are written: $name in SQL, and ${name} in a path or another name."""

import itertools
import re
from collections.abc import Callable, Mapping

import duckdb

from engine.errors import Invalid, choices
from engine.sql.types import lookup

PATH_PARAMETER = re.compile(r"\$\{(\w+)\}")


def replace_params(sql: str, replacement: Callable[[str], str | None]) -> str:
    """Replaces each $name that DuckDB reads as a parameter, unless `replacement` gives None."""
    text = sql.encode()
    starts = [0, *(start for start, _ in duckdb.tokenize(sql)), len(text)]
    tokens = [text[start:end].decode() for start, end in itertools.pairwise(starts)]
    for index, (before, token) in enumerate(itertools.pairwise(tokens[:]), 1):
        word = re.match(r'"(\w+)"|\w+', token) if before.rstrip() == "$" else None
        if word and (new := replacement(word[1] or word[0])) is not None:
            tokens[index - 1 : index + 1] = "", new + token[word.end() :]
    return "".join(tokens)


def filled(text: str, params: Mapping[str, object], escape: Callable[[str], str] = str) -> str:
    def value(match: re.Match[str]) -> str:
        if (name := lookup(match[1], params)) is None:
            hint = choices(match[1], params, "parameters")
            raise Invalid(f"there is no parameter {match[1]}.{hint}")
        found = params[name]
        return escape(str(found).lower() if isinstance(found, bool) else str(found))

    return PATH_PARAMETER.sub(value, text)
