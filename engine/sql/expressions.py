"""Users' expressions: checked, typed, and with parameters and the clock made into values."""

import datetime
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import duckdb

from engine.errors import Invalid, choices
from engine.sql import syntax
from engine.sql.connection import binder, explain
from engine.sql.syntax import Node
from engine.sql.text import literal, name, names
from engine.sql.types import Schema, empty_relation, find_column, lookup

_REFUSED = {
    "SUBQUERY": "an expression can't hold a subquery. Use a join step.",
    "STAR": "* and COLUMNS() can't be used here. Name the columns.",
    "POSITIONAL_REFERENCE": "name the column, not its position.",
    "WINDOW": "leave OVER out. Use a window step, whose by, order and frame stand for it.",
    "COLLATE": "COLLATE can't be used. Use lower() or strip_accents().",
}
#: Ways to read the clock, and the type that each gives.
_CLOCKS = {
    "now": "TIMESTAMPTZ",
    "current_timestamp": "TIMESTAMPTZ",
    "get_current_timestamp": "TIMESTAMPTZ",
    "transaction_timestamp": "TIMESTAMPTZ",
    "localtimestamp": "TIMESTAMP",
    "current_localtimestamp": "TIMESTAMP",
    "current_date": "DATE",
    "today": "DATE",
    "current_time": "TIMETZ",
    "get_current_time": "TIMETZ",
    "localtime": "TIME",
    "current_localtime": "TIME",
}


@dataclass(frozen=True)
class Expression:
    sql: str
    uses: frozenset[str] = frozenset()
    type: str = ""

    @staticmethod
    def column(column: str, type_: str = "") -> "Expression":
        return Expression(name(column), frozenset({column}), type_)

    def shared_with(self, other: "Expression") -> "Expression":
        """What to compute when two merged jobs want an expression of the same name."""
        return self


@dataclass(frozen=True)
class Term:
    """One term of an order."""

    expression: Expression
    direction: str = "ASC NULLS LAST"


@dataclass(frozen=True)
class Compiler:
    params: Mapping[str, object]
    now: datetime.datetime

    def parse(self, text: str, columns: Schema) -> Node:
        if text in columns:  # a column's name needs no quotes when it stands alone
            return syntax.column_node(text)
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            raise Invalid(f"SQL reads {text} as a subtraction. Write date '{text}'.")
        return self._prepare(syntax.parse(text), columns)

    def scalar(self, text: str, columns: Schema) -> Expression:
        return scalar(self.parse(text, columns), columns)

    def condition(self, text: str, columns: Schema) -> Expression:
        expression = self.scalar(text, columns)
        if expression.type != "BOOLEAN":
            raise Invalid(
                f"this gives {expression.type.lower()}, not true or false. "
                "Compare it with something."
            )
        return expression

    def order(self, text: str, columns: Schema) -> list[Term]:
        column, _, last = text.rpartition(" ")
        if text in columns:
            text = name(text)
        elif column in columns and last.lower() in ("asc", "desc"):
            text = f"{name(column)} {last}"
        terms = []
        for node, direction in syntax.parse_order(text):
            if node["class"] == "CONSTANT":
                raise Invalid("a constant puts nothing in order. Name a column.")
            terms.append(Term(scalar(self._prepare(node, columns), columns), direction))
        return terms

    def parameter(self, wanted: str) -> object:
        found = lookup(wanted, self.params)
        if found is None:
            hint = choices(wanted, self.params, "parameters")
            raise Invalid(f"there is no parameter ${wanted}.{hint} Declare it under params.")
        return self.params[found]

    def _prepare(self, node: Node, columns: Schema) -> Node:
        for inner in syntax.walk(node):
            if inner["class"] in _REFUSED:
                raise Invalid(_REFUSED[inner["class"]])
            if inner["type"] in ("COMPARE_EQUAL", "COMPARE_NOTEQUAL") and _is_null(inner["right"]):
                raise Invalid("a comparison with null is never true. Write is null or is not null.")
        prepared: Node = syntax.rewrite(node, lambda inner: self._value(inner, columns))
        return prepared

    def _value(self, node: Node, columns: Schema) -> Node | None:
        if node["class"] == "PARAMETER":
            value = self.parameter(node["identifier"])
            if isinstance(value, str):
                return syntax.parse(f"CAST({literal(value)} AS VARCHAR)")
            if type(value) is int:
                return syntax.parse(f"CAST({value} AS BIGINT)") | {"whole_number": value}
            return syntax.parse(literal(value))
        if node["class"] == "COLUMN_REF" and not node["column_names"][0].isascii():
            # DuckDB ignores the case of ASCII letters only.
            first, *rest = node["column_names"]
            return node | {"column_names": [lookup(first, columns) or first, *rest]}
        clock = None if syntax.arguments(node) else syntax.function_name(node)
        if node["class"] == "COLUMN_REF" and not lookup(node["column_names"][0], columns):
            clock = node["column_names"][0].lower()
            clock = clock if clock.startswith(("current_", "local")) else None
        if clock in _CLOCKS:
            moment = literal(self.now.replace(tzinfo=None))
            return syntax.parse(f"CAST({moment} AS {_CLOCKS[clock]})")
        return None


def _is_null(node: Node) -> bool:
    return node["class"] == "CONSTANT" and syntax.render(node) == "NULL"


def is_volatile(sql: str) -> bool:
    """Whether SQL may give another value each time, so that its result can't be shared."""
    return bool(re.search(r'\b(random|uuid|gen_random_uuid|uuidv4|uuidv7)"?\(', sql, re.IGNORECASE))


def scalar(node: Node, columns: Schema) -> Expression:
    # WHERE refuses aggregates, window functions and unnest, even inside a macro.
    return _typed(node, columns, lambda sql: f"{sql} FROM rows WHERE ({sql}) IS NULL")


def grouped(node: Node, columns: Schema, keys: Sequence[str]) -> Expression:
    group = names(keys) or "()"
    return _typed(
        node, columns, lambda sql: f"{sql} FROM rows GROUP BY {group} HAVING ({sql}) IS NULL"
    )


def windowed(call: Node, columns: Schema, window: str) -> Expression:
    """A function call, typed as it is over `window`. Its SQL is the call's alone."""
    return _typed(call, columns, lambda sql: f"{sql} OVER ({window}) FROM rows")


def _typed(node: Node, columns: Schema, query: Callable[[str], str]) -> Expression:
    found = (lookup(mentioned, columns) for mentioned in syntax.mentioned_names(node))
    used = {column: columns[column] for column in found if column is not None}
    rows = f"WITH rows AS {empty_relation(columns)} SELECT "
    sql = syntax.render(node)
    try:
        type_ = str(binder().sql(rows + query(sql)).types[0])
    except duckdb.Error as error:
        if any("whole_number" in inner for inner in syntax.walk(node)):
            # Some functions, such as round(x, $digits), take an integer but not a bigint.
            return _typed(syntax.rewrite(node, _narrow), columns, query)
        raise _fault(error, node, columns) from None
    if '"NULL"' in type_:
        type_ = type_.replace('"NULL"', "INTEGER")
        sql = f"CAST({sql} AS {type_})"
    return Expression(sql, frozenset(used), type_)


def _narrow(node: Node) -> Node | None:
    return syntax.parse(literal(node["whole_number"])) if "whole_number" in node else None


def _fault(error: duckdb.Error, node: Node, columns: Schema) -> Invalid:
    message = explain(error)
    try:
        for wanted in syntax.free_names(node):
            find_column(wanted, columns)
    except Invalid as unknown:
        if node["class"] not in ("COLUMN_REF", "COMPARISON") or "Did you mean" in unknown.message:
            return unknown
        in_yaml = f" (in YAML, \"'{wanted}'\")" * (node["class"] == "COLUMN_REF")
        return Invalid(f"{unknown.message} For text, write '{wanted}'{in_yaml}.")
    lowered = message.lower()
    if "cannot contain aggregates" in lowered:
        return Invalid("aggregates can't be used here. Compute this in an aggregate step.")
    if "window function" in lowered:
        return Invalid("window functions can't be used here. Compute this in a window step.")
    if "unnest" in lowered:
        return Invalid("unnest can't be used here. Derive the list, and add an explode step.")
    if loose := re.search(r'column "?(.+?)"? must appear in the GROUP BY', message):
        return Invalid(f"{loose[1]} is not in by. Add it there, or put it in an aggregate.")
    if mismatch := re.search(r"No function matches .* types '(.+)'\.", message):
        call = mismatch[1].replace("_LITERAL", "").lower()
        return Invalid(f"the types don't fit: {call}. Cast a value, as in x::double.")
    if mismatch := re.search(
        r"Cannot (?:compare|mix) values of type (.+?) and (?:type )?(\S+)", message
    ):
        types = f"{mismatch[1]} and {mismatch[2]}".replace("_LITERAL", "").lower()
        return Invalid(
            f"the types don't fit: {types}. Cast one, as in x::double, or set the input's types."
        )
    return Invalid(message)


def lift(node: Node, wanted: Callable[[Node], bool], calls: dict[str, Node]) -> Node:
    """Moves the wanted calls into `calls`, leaving in their place columns named by its keys."""

    def replace(inner: Node) -> Node | None:
        if inner["class"] != "FUNCTION" or not wanted(inner):
            return None
        sql = syntax.render(inner)
        column = next((c for c, call in calls.items() if syntax.render(call) == sql), None)
        column = column or f"__call{len(calls)}"
        calls[column] = inner
        return syntax.column_node(column)

    lifted: Node = syntax.rewrite(node, replace)
    return lifted


@functools.cache
def function_kinds() -> dict[str, str]:
    """Each function's kind: scalar, aggregate, window or macro."""
    query = """
        SELECT function_name, min(function_type) FROM duckdb_functions()
        WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro') GROUP BY 1 ORDER BY 1
    """
    return dict(binder().execute(query).fetchall())
