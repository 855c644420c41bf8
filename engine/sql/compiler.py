"""Turns a user's SQL into the tree that runs, with parameters and the clock made into values.

The SQL that comes out therefore says all that an expression depends on, besides its columns.
"""

import datetime
import re
from collections.abc import Mapping
from dataclasses import field

from engine.errors import Invalid, choices
from engine.frozen import frozen
from engine.sql import addresses, syntax
from engine.sql.connection import binder, one_row
from engine.sql.constants import refuse_huge_constants
from engine.sql.corrections import corrected
from engine.sql.expressions import Expression, Term, scalar
from engine.sql.functions import CLOCKS, EXPANSIONS, INTROSPECTING
from engine.sql.syntax import Node
from engine.sql.text import literal, name
from engine.sql.types import Schema, a_type, exact_cast, lookup

_REFUSED = {
    "SUBQUERY": "an expression can't hold a subquery. Use a join step.",
    "STAR": "* and COLUMNS() can't be used here. Name the columns.",
    "POSITIONAL_REFERENCE": "name the column, not its position.",
    "WINDOW": "leave OVER out. Use a window step, whose by, order and frame stand for it.",
}
_SCHEMAS = ("main", "system", "pg_catalog", "memory")


@frozen
class Compiler:
    params: Mapping[str, object]
    now: datetime.datetime
    #: The clock functions that it has given a value, once for each time.
    clocks_read: list[str] = field(default_factory=list, compare=False)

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

    def constant(self, text: str | None, type_: str) -> str:
        """SQL for a value of this type, which the text must spell exactly."""
        sql = exact_cast(f"CAST({literal(text)} AS VARCHAR)", type_)
        (value,) = one_row(binder(), f"SELECT CAST({sql} AS VARCHAR)")
        if value is None and text is not None:
            raise Invalid(f'"{text}" is not {a_type(type_)}.')
        return f"CAST({literal(value)} AS {type_})"

    def _prepare(self, node: Node, columns: Schema) -> Node:
        for inner in syntax.walk(node):
            _refuse(inner)
        return self.prepared(node, columns)

    def prepared(self, node: Node, columns: Schema) -> Node:
        """The tree that runs, of an expression or a query that was found to be allowed."""
        try:
            node = self._resolved(node, columns)
            for outermost in syntax.outermost(node):
                refuse_huge_constants(outermost)
            return addresses.expanded(corrected(node, columns))
        except RecursionError:
            raise Invalid(syntax.TOO_DEEP) from None

    def _resolved(self, node: Node, columns: Schema) -> Node:
        resolved: Node = syntax.rewrite_upwards(node, lambda inner: self._value(inner, columns))
        return resolved

    def _value(self, node: Node, columns: Schema) -> Node | None:
        match node["class"]:
            case "PARAMETER":
                return _constant(self.parameter(node["identifier"]))
            case "COLUMN_REF":
                first, *rest = node["column_names"]
                if column := lookup(first, columns):
                    # DuckDB ignores the case of ASCII letters only.
                    return None if first.isascii() else node | {"column_names": [column, *rest]}
                is_keyword = first.lower().startswith(("current_", "local"))
                return self._clock(first.lower()) if is_keyword else None
            case "FUNCTION":
                node = _without_receiver(node, columns)
                function, arguments = str(syntax.function_name(node)), syntax.arguments(node)
                if template := EXPANSIONS.get((function, len(arguments))):
                    call = syntax.fill(template, **dict(zip("ab", arguments, strict=False)))
                    return self._resolved(call, columns)
                return node if arguments else self._clock(function)
        return None

    def _clock(self, function: str) -> Node | None:
        if function not in CLOCKS:
            return None
        self.clocks_read.append(function)
        moment = literal(self.now.replace(tzinfo=None))
        return syntax.parse(f"CAST({moment} AS {CLOCKS[function]})")


def _refuse(node: Node) -> None:
    if node["class"] in _REFUSED:
        raise Invalid(_REFUSED[node["class"]])
    refuse_anywhere(node)


def refuse_anywhere(node: Node) -> None:
    """What neither an expression nor a query may hold."""
    if node["class"] == "COLLATE":
        raise Invalid("COLLATE can't be used. Use lower() or strip_accents().")
    if (function := syntax.function_name(node)) in INTROSPECTING:
        raise Invalid(f"{function} looks at the engine, not at the rows, so it can't be used.")
    if node["type"] in ("COMPARE_EQUAL", "COMPARE_NOTEQUAL") and _is_null(node["right"]):
        raise Invalid("a comparison with null is never true. Write is null or is not null.")
    if syntax.function_name(node) == "setseed":
        raise Invalid(
            "setseed can't make random() repeatable, as rows are shared among processes. "
            "For a repeatable sample, use a sample step."
        )


def _is_null(node: Node) -> bool:
    return node["class"] == "CONSTANT" and syntax.render(node) == "NULL"


def _constant(value: object) -> Node:
    if isinstance(value, str):
        return syntax.parse(f"CAST({literal(value)} AS VARCHAR)")
    if type(value) is int:
        return syntax.parse(f"CAST({value} AS BIGINT)") | {"whole_number": value}
    return syntax.parse(literal(value))


def _without_receiver(call: Node, columns: Schema) -> Node:
    """`price.round(2)` as `round(price, 2)`, so that a call has one form."""
    *receiver, function = call["qualified_name"]["path"]
    if not receiver or receiver[0].lower() in _SCHEMAS:
        return call
    names = [lookup(receiver[0], columns) or receiver[0], *receiver[1:]]
    first = {"name": "", "expression": syntax.column_node("") | {"column_names": names}}
    return call | {
        "catalog": "",
        "schema": "",
        "qualified_name": {"path": [function]},
        "arguments": [first, *call["arguments"]],
    }
