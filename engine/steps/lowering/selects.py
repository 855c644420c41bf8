"""Divides a user's query among tasks, where its tree proves that the answer stays the same.

A *pipeline* is a query in which each SELECT reads only the one before, and the first reads `rows`.
Each SELECT of one becomes what the steps that do the same would: it works row by row, it groups
with a combiner, or it has windows that share a key. Anything else raises Indivisible.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from engine.ops import Prunable, Query, Select, Shuffle
from engine.sql import queries, syntax
from engine.sql.expressions import Expression, Term, effects_of, scalar
from engine.sql.functions import AGGREGATING_MACROS, ORDER_SENSITIVE, function_kinds
from engine.sql.syntax import Node
from engine.sql.text import name, names
from engine.sql.types import Schema, lookup
from engine.steps.base import Scope, types_of
from engine.steps.lowering.aggregation import aggregation
from engine.steps.lowering.ordering import (
    BY_POSITION,
    BY_RANK,
    Ordering,
    by_hash,
    first_rows,
    sorting,
)

ROWS = queries.relation(0)
_POSITION = "__position"


class Indivisible(Exception):
    """Its text says what in the query needs all the rows, as in "it has a join"."""


def reads(tree: object, columns: Schema) -> Schema:
    """The columns that a query may use."""
    mentioned: set[str] = set()
    tables = {table["alias"].lower() for table in queries.tables(tree)}
    for part in syntax.parts(tree):
        path = [n.lower() for n in part.get("column_names", ())]
        takes_all = part.get("class") in ("STAR", "POSITIONAL_REFERENCE") or (
            path[-1:] == path[:1] and tables.intersection(path)
        )
        if takes_all or part.get("ref_type") == "NATURAL" or part.get("type") == "PIVOT":
            return columns
        if part.get("type") == "BASE_TABLE" and part["column_name_alias"]:
            return columns
        path += [*part.get("using_columns", ()), *part.get("qualified_name", {}).get("path", ())]
        mentioned.update(n.lower() for n in path)
    return {column: type_ for column, type_ in columns.items() if column.lower() in mentioned}


def selected(columns: Schema) -> str:
    return ", ".join(f"CAST({name(c)} AS {t}) AS {name(c)}" for c, t in columns.items())


def is_row_wise(select: Node) -> bool:
    """Whether a SELECT, whatever it reads, makes each of its rows of one row that it reads."""
    if select["type"] != "SELECT_NODE" or select["modifiers"] or _groups(select):
        return False
    return not _windows(select)


def _own(select: Node) -> list[Node]:
    """A SELECT's expressions, its tables' apart."""
    clauses = [value for key, value in select.items() if key not in ("cte_map", "from_table")]
    return list(syntax.walk(syntax.rewrite(clauses, _without_query)))


def _without_query(node: Node) -> Node | None:
    if node["class"] != "SUBQUERY":
        return None
    return node | {"subquery": None}


def _windows(select: Node) -> list[Node]:
    return [node for node in _own(select) if node["class"] == "WINDOW"]


def _is_aggregate(node: Node) -> bool:
    function = str(syntax.function_name(node))
    return function_kinds().get(function) == "aggregate" or function in AGGREGATING_MACROS


def _groups(select: Node) -> bool:
    by_all = select["aggregate_handling"] == "FORCE_AGGREGATES"
    return bool(by_all or select["group_sets"] or select["having"]) or any(
        map(_is_aggregate, _own(select))
    )


def _stages(query: Node, visible: dict[str, Node]) -> list[Node]:
    """A pipeline's SELECTs from first to last, each of which now reads ROWS."""
    if query["type"] != "SELECT_NODE":
        raise Indivisible("it has a union, or the like")
    visible = dict(visible)
    for entry in query["cte_map"]["map"]:
        visible[entry["key"]] = entry["value"] | {"visible": dict(visible)}
    source = query["from_table"]
    own: Node = query | {"cte_map": {"map": []}, "from_table": None}
    if source["type"] not in ("BASE_TABLE", "SUBQUERY") or source["column_name_alias"]:
        raise Indivisible("it reads more than one table")
    if any(node["class"] == "SUBQUERY" for node in syntax.walk(own)):
        raise Indivisible("it has a subquery")
    if source["type"] == "SUBQUERY":
        before = _stages(source["subquery"]["node"], visible)
    elif source["table_name"] == ROWS:
        before = []
    elif (table := visible.get(source["table_name"])) and not table["aliases"]:
        before = _stages(table["query_node"], table["visible"])
    else:
        raise Indivisible("it reads more than one table")
    rows = syntax.parse_query(f"FROM {ROWS}")["from_table"] | {"alias": source["alias"]}
    return [*before, own | {"from_table": rows}]


@dataclass
class Pipeline:
    """Is given a query, and gathers its operations."""

    scope: Scope
    ops: list[Prunable] = field(default_factory=list)
    #: How each part of it that shuffles is divided, as in "by city".
    divisions: list[str] = field(default_factory=list)
    combiner: tuple[bool, str] | None = None

    def add(self, query: Node) -> None:
        for select in _stages(query, {}):
            select = self._unqualified(select)
            columns = queries.columns_of(select, {ROWS: self.scope.columns}, self.scope.compiler)
            select, terms = self._order(select, columns)
            body: Node = select | {"modifiers": []}
            if _groups(select) and _windows(select):
                raise Indivisible("it has a window over groups")
            if _groups(select):
                self._group(body)
            else:
                self._query(body)
            self._modify(select["modifiers"], terms, columns)

    def _then(self, ops: Sequence[Prunable], columns: Schema, ordered: bool) -> None:
        self.ops += ops
        self.scope = replace(self.scope, columns=columns, ordered=ordered)

    def _unqualified(self, select: Node) -> Node:
        table = select["from_table"]["alias"].lower()

        def plain(node: Node) -> Node | None:
            first, *rest = node.get("column_names", [""])
            is_qualified = rest and first.lower() == table and lookup(rest[0], self.scope.columns)
            return node | {"column_names": rest} if is_qualified else None

        unqualified: Node = syntax.rewrite(select, plain)
        return unqualified

    def _order(self, select: Node, columns: Schema) -> tuple[Node, list[tuple[int, str]]]:
        """The SELECT, with a column for each term of its ORDER BY, and those columns' places."""
        terms: list[tuple[int, str]] = []
        extra: list[Node] = []
        orders = [term for m in select["modifiers"] for term in m.get("orders", ())]
        items = [syntax.render(item | {"alias": ""}) for item in select["select_list"]]
        for term in orders:
            node, direction = term["expression"], syntax.direction(term)
            path = node.get("column_names", ())
            if node["class"] == "STAR" and node["columns"] and not node["expr"]:
                terms += [(place, direction) for place in range(len(columns))]
            elif place := _ordinal(node):
                terms.append((place - 1, direction))
            elif len(path) == 1 and (column := lookup(path[0], columns)):
                terms.append((list(columns).index(column), direction))
            elif len(items) == len(columns) and syntax.render(node) in items:
                terms.append((items.index(syntax.render(node)), direction))
            elif any(m["type"] == "DISTINCT_MODIFIER" for m in select["modifiers"]) or (
                select["aggregate_handling"] == "FORCE_AGGREGATES" and not _has_aggregate(node)
            ):
                raise Indivisible("it is ordered by what it doesn't select")
            else:
                terms.append((len(columns) + len(extra), direction))
                extra.append(node | {"alias": f"__drawn{len(extra)}"})
        return select | {"select_list": [*select["select_list"], *extra]}, terms

    def _query(self, select: Node) -> None:
        """A SELECT without groups."""
        scope, windows = self.scope, _windows(select)
        used = reads(select, scope.columns)
        ordered = scope.ordered and not windows
        if windows:
            keys = self._shared_keys(windows)
            select = self._with_ties_settled(select)
            position = Expression.column(_POSITION)
            order = Ordering.of([], scope, keys)
            self.ops += [
                Shuffle(scope.columns, by_hash(keys)),
                order.select(columns={_POSITION: position}),
            ]
            if any(node.get("column_names") == [_POSITION] for node in _own(select)):
                used = used | {_POSITION: "BLOB"}
            self.divisions.append(f"by {', '.join(keys)}" if keys else "in one task")
        sql, columns = queries.compiled(select, {ROWS: used}, scope.compiler)
        head = f"WITH {ROWS} AS NOT MATERIALIZED (SELECT {names(used) or 'NULL AS __row'} FROM "
        tail = f") SELECT {selected(columns)} FROM ({sql})"
        effects = effects_of(syntax.parse_query(sql))
        self._then([Query(head, tail, frozenset(used), effects)], columns, ordered)

    def _shared_keys(self, windows: Sequence[Node]) -> list[str]:
        def keys(window: Node) -> set[str | None]:
            paths = (node.get("column_names", ()) for node in window["partitions"])
            return {lookup(path[0], self.scope.columns) for path in paths if len(path) == 1}

        return [c for c in self.scope.columns if all(c in keys(window) for window in windows)]

    def _with_ties_settled(self, select: Node) -> Node:
        """As the window step does: by the rows' positions, wherever ties could show."""
        (last,) = syntax.parse_query(f"SELECT 1 ORDER BY {_POSITION}")["modifiers"][0]["orders"]
        select, settled = copy.deepcopy(select), False
        for window in syntax.walk(select):
            if window["class"] != "WINDOW":
                continue
            function = window["function_name"].lower()
            by_rows = "_ROWS" in window["start"] + window["end"] and function not in BY_RANK
            if function in BY_POSITION or by_rows:
                window["orders"], settled = [*window["orders"], last], True
            elif function in ORDER_SENSITIVE and not window["distinct"]:
                window["arg_orders"] = [*(window["arg_orders"] or window["orders"]), last]
                settled = True
        for star in syntax.walk(select) if settled else ():
            if star["class"] == "STAR" and star["expr"]:
                raise Indivisible("it has COLUMNS() beside a window")
            if star["class"] == "STAR":
                star["exclude_list"] = [*star["exclude_list"], _POSITION]
        return select

    def _group(self, select: Node) -> None:
        scope, items = self.scope, select["select_list"]
        if len(select["group_sets"]) > 1 or any(n["class"] == "STAR" for n in _own(select)):
            raise Indivisible("it has grouping sets, or groups a *")
        columns = queries.columns_of(select, {ROWS: scope.columns}, scope.compiler)
        aliases = {item["alias"]: item for item in items if item.get("alias")}

        def resolved(node: Node, depth: int = 0) -> Node:
            def unaliased(inner: Node) -> Node | None:
                path = inner.get("column_names", ())
                if len(path) != 1:
                    return None
                if column := lookup(path[0], scope.columns):
                    return syntax.column_node(column)
                alias = lookup(path[0], aliases) if depth < len(aliases) else None
                return resolved(aliases[alias], depth + 1) if alias else None

            plain: Node = syntax.rewrite(node | {"alias": ""}, unaliased)
            return plain

        def prepared(node: Node) -> Node:
            return scope.compiler.prepared(resolved(node), scope.columns)

        values = {f"__drawn{n}": prepared(item) for n, item in enumerate(items)}
        groups = [
            prepared(items[place - 1] if (place := _ordinal(node)) else node)
            for node in select["group_expressions"]
        ]
        if select["aggregate_handling"] == "FORCE_AGGREGATES":
            groups = [n for n in values.values() if not _has_aggregate(n) and syntax.free_names(n)]
            if not groups and not any(map(_has_aggregate, values.values())):
                raise Indivisible("it groups by nothing")
        if select["having"]:
            values["__offends"] = prepared(select["having"])
        keys = {syntax.render(node): node for node in groups}
        computed = {
            f"__key{n}": scalar(node, scope.columns) for n, node in enumerate(keys.values())
        }
        column_of = dict(zip(keys, computed, strict=True))

        def keyed(node: Node) -> Node | None:
            if _is_aggregate(node):
                return node
            key = column_of.get(syntax.render(node))
            return syntax.column_node(key) if key else None

        nodes = {column: syntax.rewrite(node, keyed) for column, node in values.items()}
        where = select["where_clause"]
        test = syntax.fill("CAST($x AS BOOLEAN)", x=prepared(where)) if where else None
        inner = replace(scope, columns=scope.columns | types_of(computed))
        link = aggregation(inner, list(computed), nodes)
        named = {
            column: Expression(f"CAST({value} AS {type_})", frozenset({value}), type_)
            for value, (column, type_) in zip(values, columns.items(), strict=False)
        }
        having = Expression.column("__offends") if select["having"] else None
        filtering = Select(where=scalar(test, scope.columns) if test else None)
        self._then([filtering, Select(computed), *link.ops, Select(named, having)], columns, False)
        titles = dict(zip(values, map(queries.title, items), strict=False))
        if link.combiner:
            applied, why = link.combiner
            value, _, rest = why.partition(" ")
            self.combiner = applied, why if applied else f"{titles.get(value, 'having')} {rest}"
        if keys:
            by = (
                next((titles[c] for c in titles if values[c] == n), sql) for sql, n in keys.items()
            )
            self.divisions.append(f"by {', '.join(by)}")
        else:
            self.divisions.append("as one group")

    def _modify(
        self, modifiers: Sequence[Node], order: Sequence[tuple[int, str]], columns: Schema
    ) -> None:
        """DISTINCT, ORDER BY and LIMIT. `columns` are without those added for the order."""
        limit = None
        for modifier in modifiers:
            if modifier["type"] == "DISTINCT_MODIFIER" and not modifier["distinct_on_targets"]:
                self._then(aggregation(self.scope, list(columns), {}).ops, columns, False)
                self.divisions.append("by its distinct rows")
            elif modifier["type"] == "LIMIT_MODIFIER" and not modifier["offset"]:
                limit = self._count(modifier)
            elif modifier["type"] != "ORDER_MODIFIER":
                raise Indivisible("it has DISTINCT ON or OFFSET")
        listed = list(self.scope.columns.items())
        terms = [Term(Expression.column(*listed[place]), direction) for place, direction in order]
        if limit is not None:
            self._then(first_rows(terms, self.scope, limit), columns, True)
            self.divisions.append("as top does")
        elif terms:
            self._then(sorting(terms, self.scope), columns, True)
            self.divisions.append("as sort does")

    def _count(self, limit: Node) -> int:
        node = limit["limit"]
        count = (
            self.scope.compiler.parameter(node["identifier"])
            if node["class"] == "PARAMETER"
            else _ordinal(node)
        )
        if type(count) is not int or count < 0 or limit["limit_type"] != "ROW_COUNT":
            raise Indivisible("its LIMIT is not a plain number")
        return count


def _has_aggregate(node: Node) -> bool:
    return any(map(_is_aggregate, syntax.walk(node)))


def _ordinal(node: Node) -> int | None:
    is_whole = node["class"] == "CONSTANT" and node["literal"]["kind"] == "INTEGER"
    return int(node["literal"]["text"]) if is_whole else None
