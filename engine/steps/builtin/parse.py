from typing import Literal

from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Schema,
    Scope,
    Step,
    at,
    choices,
    declared,
    is_nested,
    literal,
    lookup,
    name,
    require_distinct,
    setting,
)
from engine.steps.lowering.parsing import PIECES, ParsedColumn, Parser
from engine.steps.lowering.user_agents import PARTS, UserAgents

_PAIR = r'[^\s="]+=(?:"(?:[^"\\]|\\.)*"|\S*)'
_URL = (
    r"^(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)(?::(\d*))?)?"
    r"([^?#]*)(?:\?([^#]*))?(?:#(.*))?$"
)
_URL_PARTS = ["scheme", "host", "port", "path", "query", "fragment"]
_FIXED: dict[str, Schema] = {
    "url": dict.fromkeys(_URL_PARTS, "VARCHAR") | {"port": "BIGINT"},
    "user_agent": dict.fromkeys(PARTS, "VARCHAR"),
}
_WHOLE = {"json": "JSON", "logfmt": "MAP(VARCHAR, VARCHAR)", "query": "MAP(VARCHAR, VARCHAR)"}


class ParseStep(Step):
    """Takes apart JSON, logfmt, a query string, a URL or a User-Agent header in a column."""

    kind = "parse"
    example = {"column": "message", "as": "json", "columns": {"user": "varchar", "ms": "bigint"}}

    column: str = setting("column", "The text to take apart.", "line")
    as_: Literal["json", "logfmt", "query", "url", "user_agent"] = setting(
        "choice", "Say what the text is.", alias="as"
    )
    columns: dict[str, str] = setting(
        "types",
        "The keys or parts to add as columns, with their types; a.b reaches into JSON, and gives "
        "a_b. By default, a URL or a header gives all its parts, and other text becomes JSON or a "
        "map where it stands.",
        {},
    )
    prefix: str = setting("text", "Put before the names of the new columns.", "")
    unmatched: Literal["reject", "keep"] = setting(
        "choice", "Text of another kind is a bad record (reject), or gives nulls (keep).", "reject"
    )

    def bind(self, scope: Scope) -> Link:
        is_json = scope.columns[scope.column(self.column, "column")] == "JSON"
        column = scope.column(self.column) if is_json else scope.text_column(self.column)
        fixed = _FIXED.get(self.as_, {})
        wanted = declared(self.columns) or fixed
        for key in wanted if fixed else ():
            if key not in fixed:
                raise Invalid(
                    f"there is no such part.{choices(key, fixed, 'parts')}", "columns", key
                )
        keys = {self.prefix + key.replace(".", "_"): key for key in wanted}
        with at("columns"):
            require_distinct(self.prefix + key.replace(".", "_") for key in wanted)
        # The text itself gives way to a part that has its name.
        if clashes := [new for new in keys if new != column and lookup(new, scope.columns)]:
            raise Invalid(f"the rows have {', '.join(clashes)} already. Set a prefix.", "prefix")
        if self.as_ == "user_agent":
            if typed := [key for key, type_ in wanted.items() if type_ != "VARCHAR"]:
                raise Invalid("this is text. Declare it varchar.", "columns", typed[0])
            columns = scope.columns | dict.fromkeys(keys, "VARCHAR")
            return Link(columns, [UserAgents(column, keys, scope.columns)])
        made = {new: self._part(key, wanted[key]) for new, key in keys.items()}
        # As VARCHAR, the parser passes a value on as it is.
        made = made or {column: ParsedColumn(column, PIECES, "VARCHAR")}
        types = {new: wanted[key] for new, key in keys.items()} or {column: _WHOLE[self.as_]}
        return Link(scope.columns | types, [self._parser(column, made, scope)])

    def _parser(self, column: str, made: dict[str, ParsedColumn], scope: Scope) -> Parser:
        text, share = name(column), f"parse {self.as_} {column}"
        pieces, fits = {
            "json": (f"TRY_CAST({text} AS JSON)", f"{PIECES} IS NOT NULL"),
            "logfmt": (_logfmt(text), f"cardinality({PIECES}) > 0"),
            "query": (_query(text), "true"),
            "url": (
                f"regexp_extract(trim({text}), {literal('(?s)' + _URL)}, {_URL_PARTS})",
                "true",
            ),
        }[self.as_]
        faults = [("NOT {0}", literal(f"the text is not {self.as_}"))]
        return Parser(
            share=share,
            column=column,
            pieces=Expression(pieces, frozenset({column})),
            shape=f"CASE WHEN {fits} THEN true ELSE coalesce(trim({text}) = '', true) END",
            shape_name=share,
            kept="true",
            unclaimed=None,
            faults=faults if self.unmatched == "reject" else [],
            columns=made,
            traced=scope.traced,
        )

    def _part(self, key: str, type_: str) -> ParsedColumn:
        if self.as_ == "url":
            part = f"nullif(struct_extract({PIECES}, '{key}'), '')"
            return ParsedColumn(key, f"lower({part})" if key in ("scheme", "host") else part, type_)
        if self.as_ != "json":
            return ParsedColumn(key, f"{PIECES}[{literal(key)}]", type_)
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        function = "json_extract" if type_ == "JSON" else "json_extract_string"
        pointers = dict.fromkeys((pointer, pointer.replace(".", "/")))
        found = ", ".join(f"CAST({function}({PIECES}, {literal(p)}) AS VARCHAR)" for p in pointers)
        reading = f"TRY_CAST(TRY_CAST({{}} AS JSON) AS {type_})" if is_nested(type_) else None
        return ParsedColumn(key, f"coalesce({found})", type_, reading)


def _map(pairs: str, key: str, value: str) -> str:
    """A map of a list of texts, each of which is __pair to `key` and `value`. The first counts."""
    entries = f"list_transform({pairs}, lambda __pair: {{key: {key}, value: {value}}})"
    keys = "list_transform(__all, lambda __other: __other.key)"
    first = f"list_filter(__all, lambda __entry, __n: list_position({keys}, __entry.key) = __n)"
    return f"map_from_entries(list_transform([{entries}], lambda __all: {first})[1])"


_KEY, _VALUE = "split_part(__pair, '=', 1)", "regexp_replace(__pair, '^[^=]*=?', '')"


def _logfmt(text: str) -> str:
    unquoted = f"coalesce(TRY_CAST({_VALUE} AS JSON) ->> '$', trim({_VALUE}, '\"'))"
    value = f"CASE WHEN starts_with({_VALUE}, '\"') THEN {unquoted} ELSE {_VALUE} END"
    return _map(f"regexp_extract_all({text}, {literal(_PAIR)})", _KEY, value)


def _query(text: str) -> str:
    """Of a query string alone, or of the one in a URL or a path."""
    rest = rf"regexp_replace({text}, '(?s)^(\w+://|/)[^?#]*\??|^[^?=]*\?|#.*', '', 'g')"

    def decoded(sql: str) -> str:
        return f"coalesce(try(url_decode(replace({sql}, '+', ' '))), {sql})"

    return _map(f"regexp_extract_all({rest}, '[^&]+')", decoded(_KEY), decoded(_VALUE))
