"""Users' whole queries, made as safe as their expressions.

A query may read only the tables that it is given and its own WITH tables. Every table's name is
replaced by one of ours, so that no name, in or out of its scope, can reach a file or the catalog.
"""

import copy
import re
from collections.abc import Mapping, Sequence

import duckdb

from engine.errors import Invalid, choices
from engine.sql import syntax
from engine.sql.compiler import Compiler, refuse_anywhere
from engine.sql.connection import binder, explain
from engine.sql.expressions import ARROW, as_comparisons, type_of
from engine.sql.sums import AVERAGES, SUMS, exact_in_place
from engine.sql.syntax import Node
from engine.sql.text import literal
from engine.sql.types import Schema, empty_relation, lookup

_QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
_TABLES = ("BASE_TABLE", "JOIN", "SUBQUERY", "EMPTY", "EXPRESSION_LIST", "PIVOT", "TABLE_FUNCTION")
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series")


def relation(number: int) -> str:
    """Our name for a table. Those that a query is given come first."""
    return f"__relation{number}"


def tables(tree: object) -> list[Node]:
    """Wherever a query names a table."""
    return [part for part in syntax.parts(tree) if part.get("type") == "BASE_TABLE"]


def vetted(text: str, given: Sequence[str]) -> Node:
    """An allowed query's tree, in which each table has our name, and its own as an alias."""
    query, known = syntax.parse_query(text), list(given)
    for part in syntax.parts(query):
        _refuse(part)
        for entry in part["cte_map"]["map"] if "cte_map" in part else ():
            if lookup(entry["key"], given):
                raise Invalid(f"{entry['key']} is a table here already. Give yours another name.")
            known += [] if lookup(entry["key"], known) else [entry["key"]]

    def ours(name: str) -> str:
        found = lookup(name, known)
        if found is None:
            hint = choices(name, known, "tables")
            raise Invalid(
                f"there is no table {name}.{hint} To read an input or job, list it in with."
            )
        return relation(known.index(found))

    for part in list(syntax.parts(query)):
        if part.get("type") == "BASE_TABLE":
            part["alias"] = part["alias"] or part["table_name"]
            rename(part, ours(".".join(part["qualified_name"]["path"])))
        elif "cte_map" in part:
            for entry in part["cte_map"]["map"]:
                entry["key"] = ours(entry["key"])
            if "cte_name" in part:
                part["cte_name"] = ours(part["cte_name"])
    return query


def rename(table: Node, name: str) -> None:
    table |= {"catalog_name": "", "schema_name": "", "table_name": name}
    table["qualified_name"] = {"path": [name]}


def _refuse(part: Node) -> None:
    if "class" in part:
        refuse_anywhere(part)
    elif "cte_map" in part:
        if part["type"] not in _QUERIES:
            raise Invalid("only a select can be used here.")
    elif "alias" in part and "type" in part:
        if part["type"] not in _TABLES or part.get("at_clause"):
            raise Invalid("a query can only select from rows, and from the sources in with.")
        if part["type"] == "TABLE_FUNCTION":
            function = ".".join(part["function"]["qualified_name"]["path"])
            if function.lower() not in _TABLE_FUNCTIONS:
                raise Invalid(
                    f"{function} can't be used: the table functions are unnest, range and "
                    "generate_series. To read a file, add an input, and list it in with."
                )
    if part.get("sample"):
        raise Invalid("a query can't sample, as rows are shared among tasks. Use a sample step.")


def compiled(query: Node, given: Mapping[str, Schema], compiler: Compiler) -> tuple[str, Schema]:
    """A vetted query's SQL over the tables `given`, by our names for them, and its columns."""
    known = _unambiguous(query, given)
    query = compiler.prepared(_with_names(query), known)
    query = syntax.rewrite_upwards(query, lambda node: _exact(node, known))
    for join in [part for part in syntax.parts(query) if part.get("type") == "JOIN"]:
        join["condition"] = join.get("condition") and as_comparisons(join["condition"])
    return _bound_somehow(query, given)


def columns_of(query: Node, given: Mapping[str, Schema], compiler: Compiler) -> Schema:
    """Those of `compiled`, without its exact sums, which take long to write and change no type."""
    prepared = compiler.prepared(_with_names(query), _unambiguous(query, given))
    return _bound_somehow(prepared, given)[1]


def _bound_somehow(query: Node, given: Mapping[str, Schema]) -> tuple[str, Schema]:
    """As in an expression, a function may take an integer but not a bigint."""

    def narrow(node: Node) -> Node | None:
        return syntax.parse(literal(node["whole_number"])) if "whole_number" in node else None

    try:
        return _bound(query, given)
    except Invalid:
        return _bound(syntax.rewrite(query, narrow), given)


def _with_names(query: Node) -> Node:
    """Names each computed column as it was typed, before its expression is rewritten."""
    query = copy.deepcopy(query)
    for part in list(syntax.parts(query)):
        for item in part.get("select_list", ()):
            is_many = any(
                inner["class"] == "STAR" or syntax.function_name(inner) == "unnest"
                for inner in syntax.walk(item)
            )
            if not item.get("alias") and item["class"] != "COLUMN_REF" and not is_many:
                item["alias"] = title(item)
    return query


def title(item: Node) -> str:
    """The name of the column that an entry of a select list gives."""
    if item.get("alias") or item["class"] == "COLUMN_REF":
        return str(item.get("alias") or item["column_names"][-1])
    return syntax.render(item).replace("count_star()", "count(*)")


def _unambiguous(query: Node, given: Mapping[str, Schema]) -> Schema:
    """The columns whose name stands for one type, wherever in the query it is used."""
    taken: set[str] = set()
    for part in syntax.parts(query):
        own = [part.get("alias") or ""] if "class" in part else []
        own += [*part.get("column_name_alias", ()), *part.get("aliases", ())]
        own += [entry["key"] for entry in part.get("replace_list", ())]
        own += [entry["value"] for entry in part.get("rename_list", ())]
        taken.update(name.lower() for name in own)
    known: Schema = {}
    for column, type_ in (pair for columns in given.values() for pair in columns.items()):
        if known.setdefault(lookup(column, known) or column, type_) != type_:
            taken.add(column.lower())
    return {column: type_ for column, type_ in known.items() if column.lower() not in taken}


def _exact(node: Node, known: Schema) -> Node | None:
    arguments = syntax.arguments(node)
    is_sum = str(node.get("function_name")).lower() in SUMS | AVERAGES and len(arguments) == 1
    if not is_sum or node["distinct"] or node.get("export_state"):
        return None
    is_plain = all(inner["class"] not in ("STAR", "SUBQUERY") for inner in syntax.walk(arguments))
    return exact_in_place(node, type_of(arguments[0], known) if is_plain else None)


def _bound(query: Node, given: Mapping[str, Schema]) -> tuple[str, Schema]:
    sql = syntax.render_query(query)
    heads = ", ".join(f"{table} AS {empty_relation(own)}" for table, own in given.items())
    try:
        bound = binder().sql(f"WITH {heads} FROM ({sql})")
    except duckdb.Error as error:
        message = re.sub(r'"?__relation\d+"?', "that", explain(error))
        if "lambda arrow" in message:
            raise Invalid(ARROW) from None
        if missing := re.search(r'Referenced column "(.+?)" (was )?not found', message):
            columns = dict.fromkeys(column for own in given.values() for column in own)
            message = (
                f"there is no column {missing[1]} here.{choices(missing[1], columns, 'columns')}"
            )
        raise Invalid(message) from None
    types = (str(type_).replace('"NULL"', "INTEGER") for type_ in bound.types)
    return sql, dict(zip(bound.columns, types, strict=True))
