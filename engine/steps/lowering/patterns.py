"""The groups in an RE2 pattern."""

import re
from collections.abc import Container

import duckdb

from engine.errors import Invalid
from engine.sql.connection import binder, explain
from engine.sql.text import literal

_TOKEN = re.compile(
    r"""
    \\Q.*?(?:\\E|$) | \\.                          # quoted and escaped text
    | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]        # a class of characters
    | (?P<opening>\((?:\?P?<(?P<name>\w+)>|(?!\?)))
    """,
    re.VERBOSE | re.DOTALL,
)


def group_names(pattern: str) -> list[str]:
    return [token["name"] for token in _TOKEN.finditer(pattern) if token["name"]]


def capturing(pattern: str, groups: Container[str]) -> str:
    """The pattern with only these groups capturing."""

    def respell(token: re.Match[str]) -> str:
        if not token["opening"]:
            return token[0]
        return "(" if token["name"] in groups else "(?:"

    return _TOKEN.sub(respell, pattern)


def up_to_next_group(pattern: str, group: str) -> str:
    """The pattern until the named group that follows this one. That must not be inside another."""
    starts = {token["name"]: token.start() for token in _TOKEN.finditer(pattern) if token["name"]}
    return pattern[: min(start for start in starts.values() if start > starts[group])]


def check_pattern(pattern: str) -> None:
    try:
        binder().execute(f"SELECT regexp_matches('', {literal(capturing(pattern, ()))})")
    except duckdb.Error as error:
        raise Invalid(
            f"the pattern is invalid: {explain(error)} "
            "Patterns are RE2's, without lookaround or backreferences."
        ) from None
