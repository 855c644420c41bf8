"""An expression is SQL with the facts that the planner needs: columns, type and effects."""

import enum
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import duckdb

from engine.errors import Invalid, NoColumn
from engine.frozen import frozen
from engine.sql import syntax
from engine.sql.connection import binder, explain, one_row
from engine.sql.functions import RAISING, VOLATILE
from engine.sql.syntax import Node
from engine.sql.text import literal, name, names
from engine.sql.types import Schema, empty_relation, find_column, lookup

#: An expression with more parts than this is computed once, where a template names it twice.
_REPEATED_PARTS = 12
ARROW = "write lambda x: x + 1 in place of x -> x + 1."


class Effects(enum.Flag):
    """What limits the planner's freedom to share, reuse or drop a computation."""

    NONE = 0
    #: It may give other rows next time, so its result is never shared, hoisted or reused.
    VOLATILE = enum.auto()
    #: It is there to fail the job on a bad row, so it is evaluated even if nothing uses its value.
    RAISES = enum.auto()

    @staticmethod
    def of(parts: "Iterable[Expression | None]") -> "Effects":
        effects = Effects.NONE
        for part in filter(None, parts):
            effects |= part.effects
        return effects


@frozen
class Expression:
    sql: str
    uses: frozenset[str] = frozenset()
    type: str = ""
    effects: Effects = field(default=Effects.NONE, kw_only=True)

    @staticmethod
    def column(column: str, type_: str = "") -> "Expression":
        return Expression(name(column), frozenset({column}), type_)

    def shared_with(self, other: "Expression") -> "Expression":
        """What to compute when two merged jobs want an expression of the same name."""
        return self


@frozen
class Term:
    """One term of an order."""

    expression: Expression
    direction: str = "ASC NULLS LAST"


def scalar(node: Node, columns: Schema) -> Expression:
    # WHERE refuses aggregates, window functions and unnest, even inside a macro.
    return _typed(node, columns, lambda sql: f"{sql} FROM __rows WHERE ({sql}) IS NULL")


def grouped(node: Node, columns: Schema, keys: Sequence[str]) -> Expression:
    group = names(keys) or "()"
    rest = f"FROM __rows GROUP BY {group} HAVING"
    return _typed(node, columns, lambda sql: f"{sql} {rest} ({sql}) IS NULL", keys)


def windowed(call: Node, columns: Schema, window: Expression) -> Expression:
    """A function call, typed as it is over `window`. Its SQL is the call's alone."""
    return _typed(call, columns, lambda sql: f"{sql} OVER ({window.sql}) FROM __rows", window.uses)


def type_of(node: Node, columns: Schema) -> str | None:
    """The type of a part of an expression, unless it takes the whole to tell, as in a lambda."""
    try:
        return _typed(node, columns, lambda sql: f"{sql} FROM __rows").type
    except Invalid:
        return None


def _typed(
    node: Node, columns: Schema, query: Callable[[str], str], besides: Iterable[str] = ()
) -> Expression:
    found = (lookup(mentioned, columns) for mentioned in syntax.mentioned_names(node))
    used = {column: columns[column] for column in found if column is not None}
    # Only the columns in use are bound, or checking a wide table would take quadratic time.
    rows = f"WITH __rows AS {empty_relation(used | {c: columns[c] for c in besides})} SELECT "
    sql = syntax.render(node)
    try:
        type_ = str(binder().sql(rows + query(sql)).types[0])
    except duckdb.Error as error:
        if any("whole_number" in inner for inner in syntax.walk(node)):
            # Some functions, such as round(x, $digits), take an integer but not a bigint.
            return _typed(syntax.rewrite(node, _narrow), columns, query, besides)
        raise _fault(error, node, columns) from None
    if '"NULL"' in type_:
        type_ = type_.replace('"NULL"', "INTEGER")
        sql = f"CAST({sql} AS {type_})"
    return Expression(sql, frozenset(used), type_, effects=effects_of(node))


def effects_of(node: Node) -> Effects:
    called = set(map(syntax.function_name, syntax.walk(node)))
    effects = Effects.VOLATILE if called & VOLATILE else Effects.NONE
    return effects | Effects.RAISES if called & RAISING else effects


def once(template: str, x: Node, **others: Node) -> Node:
    """Fills in a template that names $x several times, without the SQL growing exponentially."""
    if not effects_of(x) and sum(1 for _ in syntax.walk(x)) <= _REPEATED_PARTS:
        return syntax.fill(template, x=x, **others)
    body = syntax.fill(template, x=syntax.column_node("__value"), **others)
    return syntax.fill("list_transform([$x], lambda __value: $body)[1]", x=x, body=body)


def as_comparisons(condition: Node) -> Node:
    """Without BETWEEN, on which DuckDB may join by trying every pair."""

    def spelled(node: Node) -> Node | None:
        if node["class"] != "BETWEEN" or effects_of(node):
            return None
        return syntax.fill(
            "$x >= $a AND $x <= $b", x=node["input"], a=node["lower"], b=node["upper"]
        )

    rewritten: Node = syntax.rewrite(condition, spelled)
    return rewritten


def of_no_rows(aggregate: Node, columns: Schema, type_: str) -> Expression:
    """What an aggregate gives for a group without rows: 0 for a count, and for most null."""
    query = f"SELECT CAST({syntax.render(aggregate)} AS VARCHAR) FROM {empty_relation(columns)}"
    try:
        text = None if effects_of(aggregate) else one_row(binder(), query)[0]
    except (duckdb.Error, ValueError):  # it names a key, or holds no aggregate
        text = None
    return Expression(f"CAST({literal(text)} AS {type_})", type=type_)


def _narrow(node: Node) -> Node | None:
    return syntax.parse(literal(node["whole_number"])) if "whole_number" in node else None


def _fault(error: duckdb.Error, node: Node, columns: Schema) -> Invalid:
    message = explain(error)
    if "lambda arrow" in message:
        return Invalid(ARROW)
    try:
        for wanted in syntax.free_names(node):
            find_column(wanted, columns)
    except Invalid as unknown:
        if node["class"] not in ("COLUMN_REF", "COMPARISON") or "Did you mean" in unknown.message:
            return unknown
        in_yaml = f" (in YAML, \"'{wanted}'\")" * (node["class"] == "COLUMN_REF")
        return NoColumn(f"{unknown.message} For text, write '{wanted}'{in_yaml}.")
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


@dataclass
class Calls:
    """Function calls that were moved out of expressions, by the column that stands for each."""

    nodes: dict[str, Node] = field(default_factory=dict)
    _columns: dict[str, str] = field(default_factory=dict)

    def lift(self, node: Node, wanted: Callable[[Node], bool]) -> tuple[Node, dict[str, Node]]:
        """The tree with columns in place of the wanted calls, and those calls that are new."""
        new: dict[str, Node] = {}

        def replace(inner: Node) -> Node | None:
            if inner["class"] != "FUNCTION" or not wanted(inner):
                return None
            column = self._columns.setdefault(syntax.render(inner), f"__call{len(self.nodes)}")
            if column not in self.nodes:
                self.nodes[column] = new[column] = inner
            return syntax.column_node(column)

        return syntax.rewrite(node, replace), new
