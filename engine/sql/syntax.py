"""Users' SQL as DuckDB's syntax trees.

What runs is always printed from a tree, never the text that was typed, so a stray bracket or
comment can't reach the query around it.
"""

import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import duckdb

from engine.errors import Invalid
from engine.sql.connection import binder, explain

Node = dict[str, Any]
_ONLY_SELECT = "only a select can be used here. For PIVOT without IN, use a pivot step"
TOO_DEEP = "this expression is nested too deeply. Derive it in parts."


def _statement(query: str, noun: str = "expression") -> Node:
    if "\0" in query:
        raise Invalid("SQL can't hold a NUL character. Write chr(0).")
    (text,) = binder().execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0]
    try:
        parsed = json.loads(text)
    except RecursionError:
        raise Invalid(TOO_DEEP) from None
    if parsed["error"]:
        reason = parsed["error_message"].splitlines()[0].rstrip(".")
        if parsed.get("error_type") != "parser":
            reason = "it holds a statement" if noun == "expression" else _ONLY_SELECT
        elif "unterminated" in reason:
            reason += ". Close the quote; in YAML, a # starts a comment unless all is in quotes"
        elif "IGNORE NULLS" in reason:
            reason += ". For the latest value that isn't null, use arg_max(x, time)"
        raise Invalid(f"this is not a SQL {noun}: {reason}.")
    if len(parsed["statements"]) != 1:
        raise Invalid(f"write one {noun}, without a semicolon.")
    node: Node = parsed["statements"][0]["node"]
    return node


def _only(statement: Node, *parts: str) -> None:
    plain = statement["type"] == "SELECT_NODE" and statement["from_table"]["type"] == "EMPTY"
    clauses = {"modifiers", "where_clause", "group_sets", "having", "sample", "qualify"}
    if not plain or any(statement[clause] for clause in clauses - set(parts)):
        raise Invalid("write one expression, not a query.")


def parse(text: str) -> Node:
    if not text.strip():
        raise Invalid("write an expression here.")
    statement = _statement(f"SELECT {text}")
    _only(statement)
    if len(statement["select_list"]) != 1:
        raise Invalid("write one expression; this is a list of them.")
    node: Node = statement["select_list"][0]
    if node.get("alias"):
        raise Invalid(
            f'"{node["alias"]}" follows a complete expression. Add an operator, '
            "or put double quotes around a column name that has spaces."
        )
    return node


def parse_query(text: str) -> Node:
    if not text.strip():
        raise Invalid("write a query here, such as select * from rows.")
    return _statement(text, "query")


def parse_order(text: str) -> list[tuple[Node, str]]:
    """The terms of an ORDER BY clause, each with its direction and the place of its nulls."""
    statement = _statement(f"SELECT 1 ORDER BY {text}")
    _only(statement, "modifiers")
    if len(statement["modifiers"]) != 1:
        raise Invalid("write a column or expression, and then desc if you like.")
    return [(term["expression"], direction(term)) for term in statement["modifiers"][0]["orders"]]


def direction(term: Node) -> str:
    nulls = "NULLS FIRST" if "FIRST" in term["null_order"] else "NULLS LAST"
    return f"{'DESC' if term['type'] == 'DESCENDING' else 'ASC'} {nulls}"


@functools.cache
def _template() -> Node:
    return _statement("SELECT 1")


def render(node: Node) -> str:
    return render_query(_template() | {"select_list": [node]}).removeprefix("SELECT ")


def render_query(query: Node) -> str:
    return _rendered(json.dumps({"error": False, "statements": [{"node": query}]}))


@functools.lru_cache(maxsize=64)
def _rendered(tree: str) -> str:
    try:
        (text,) = binder().execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()[0]
    except duckdb.Error as error:
        raise Invalid(explain(error)) from None
    return str(text)


def walk(tree: Any) -> Iterator[Node]:
    """Every expression in a tree, outermost first."""
    return (part for part in parts(tree) if "class" in part)


def parts(tree: Any) -> Iterator[Node]:
    """As `walk`, but with all else that a query has, such as its tables."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))


def rewrite(tree: Any, replacement: Callable[[Node], Node | None]) -> Any:
    """A copy in which each outermost expression that has a replacement is replaced."""
    if isinstance(tree, list):
        return [rewrite(item, replacement) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "class" in tree and (new := replacement(tree)) is not None:
        return new | {"alias": tree["alias"]} if tree.get("alias") else new
    return {key: rewrite(value, replacement) for key, value in tree.items()}


def rewrite_upwards(tree: Any, replacement: Callable[[Node], Node | None]) -> Any:
    """As `rewrite`, but every expression is offered, after those inside it have been replaced."""
    if isinstance(tree, list):
        return [rewrite_upwards(item, replacement) for item in tree]
    if not isinstance(tree, dict):
        return tree
    copy = {key: rewrite_upwards(value, replacement) for key, value in tree.items()}
    if "class" in copy and (new := replacement(copy)) is not None:
        return new | {"alias": copy["alias"]} if copy.get("alias") else new
    return copy


_parse_template = functools.lru_cache(maxsize=256)(parse)


def fill(template: str, **nodes: Node) -> Node:
    """The tree of our own SQL, with a tree in place of each $name: `fill("abs($x)", x=node)`."""
    filled: Node = rewrite(
        _parse_template(template),
        lambda node: nodes[node["identifier"]] if node["class"] == "PARAMETER" else None,
    )
    return filled


def children(node: Node) -> list[Node]:
    """The expressions directly inside this one."""
    return outermost(list(node.values()))


def outermost(tree: Any) -> list[Node]:
    found: list[Node] = []

    def collect(inner: Node) -> Node:
        found.append(inner)
        return inner

    rewrite(tree, collect)
    return found


def text_literal(node: Node) -> str | None:
    """The text of a quoted literal."""
    is_text = node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING"
    return node["literal"].get("text", "") if is_text else None


def column_node(column: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [column]}


def function_name(node: Node) -> str | None:
    return node["function_name"].lower() if node["class"] == "FUNCTION" else None


def arguments(node: Node) -> list[Node]:
    return [argument["expression"] for argument in node.get("arguments", ())]


def free_names(node: Node) -> list[str]:
    """The names that an expression takes for columns."""
    bound = {
        parameter["column_names"][0].lower()
        for inner in walk(node)
        if inner["class"] == "LAMBDA" and inner.get("syntax_type") == "LAMBDA_KEYWORD"
        for parameter in walk(inner["lhs"])
        if parameter["class"] == "COLUMN_REF"
    }
    return [name for name in mentioned_names(node) if name.lower() not in bound]


def mentioned_names(node: Node) -> list[str]:
    found = []
    for inner in walk(node):
        if inner["class"] == "COLUMN_REF":
            found.append(inner["column_names"][0])
        elif inner["class"] == "FUNCTION":
            path = inner.get("qualified_name", {}).get("path", ())
            if len(path) > 1 and path[0] != "main":  # as in line.lower()
                found.append(path[0])
    return found
