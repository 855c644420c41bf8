"""Rewrites the few things for which DuckDB's answer is not the one that people expect.

- Text with an offset becomes a timestamp or a date in UTC, by whichever route.
- A double is rounded as it is written: 1.005 to 1.01, though its bits are a little below that.
- The sum of a list of amounts, or of distinct ones, is exact. `sums.py` has the usual sum.
- Durations can be summed.
"""

import re

from engine.sql import syntax
from engine.sql.expressions import once, type_of
from engine.sql.sums import AVERAGES, SUMS
from engine.sql.syntax import Node
from engine.sql.text import literal
from engine.sql.types import NAIVE_TIMES, OFFSET, Schema, cast_in_utc, is_decimal, scale

#: Three units in the last place: more than a division or a product loses, and less than the gap
#: between numbers of 15 digits.
_NUDGE = 1 + 3 * 2**-52
_NAIVE_WITHIN = re.compile(r"\b(TIMESTAMP(_S|_MS)?|DATE)(?=[\[,)]|$)")
#: Durations that are all under a day are read as times.
_DURATIONS = ("INTERVAL", "TIME")
_COMPARING = ("COMPARE_", "NOT_DISTINCT", "DISTINCT")
_LIST_AGGREGATES = ("list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate")
_FROM_JSON = ("from_json", "from_json_strict", "json_transform", "json_transform_strict")
_AS_DECIMAL = "TRY_CAST(CAST(__item AS VARCHAR) AS DECIMAL(28,9))"
_LIST_SUM = (
    "CASE WHEN list_bool_and(list_transform($x, lambda __item: __item IS NOT DISTINCT FROM "
    f"CAST(CAST({_AS_DECIMAL} AS VARCHAR) AS DOUBLE))) "
    f"THEN CAST(CAST(list_sum(list_transform($x, lambda __item: {_AS_DECIMAL})) AS VARCHAR) "
    "AS DOUBLE) ELSE list_aggregate(list_sort($x), 'fsum') END"
)


def corrected(node: Node, columns: Schema) -> Node:
    result: Node = syntax.rewrite_upwards(node, lambda inner: _correct(inner, columns))
    return result


def _correct(node: Node, columns: Schema) -> Node | None:
    function, arguments = syntax.function_name(node), syntax.arguments(node)
    if node["class"] == "CAST":
        return _cast(node, columns)
    if function == "round" and arguments and type_of(arguments[0], columns) in ("DOUBLE", None):
        digits = arguments[1] if len(arguments) > 1 else syntax.fill("0")
        first = node["arguments"][0] | {"expression": _nudged(arguments[0], digits)}
        return node | {"arguments": [first, *node["arguments"][1:]]}
    if function in _LIST_AGGREGATES and len(arguments) == 2:
        return _list_total(arguments[0], syntax.text_literal(arguments[1]), columns)
    if function == "sum" and len(arguments) == 1 and type_of(arguments[0], columns) in _DURATIONS:
        micros = node["arguments"][0] | {"expression": syntax.fill("epoch_us($x)", x=arguments[0])}
        return syntax.fill("to_microseconds(CAST($x AS BIGINT))", x=node | {"arguments": [micros]})
    if function in SUMS | AVERAGES and node["distinct"] and len(arguments) == 1:
        distinct = node | {"function_name": "list", "qualified_name": {"path": ["list"]}}
        return _list_total(distinct, function, columns)
    if function in _FROM_JSON and len(arguments) == 2:
        return _from_json(node, columns)
    return _implicit_casts(node, columns)


def _nudged(number: Node, digits: Node) -> Node:
    """A double moved just far enough from zero to reach a half that it was meant to be."""
    template = (
        "CASE WHEN typeof($x) = 'DOUBLE' AND abs($x) < 1e14 / pow(10, $digits) "
        f"THEN cast_to_type($x * {literal(_NUDGE)}, $x) ELSE $x END"
    )
    return once(template, number, digits=digits)


def _list_total(items: Node, function: str | None, columns: Schema) -> Node | None:
    if function not in SUMS | AVERAGES or type_of(items, columns) != "DOUBLE[]":
        return None
    return once(_LIST_SUM if function in SUMS else f"({_LIST_SUM}) / list_count($x)", items)


def _cast(node: Node, columns: Schema) -> Node | None:
    value, text = node["child"], syntax.text_literal(node["child"])
    if value["class"] == "CONSTANT" and not re.search(OFFSET, text or ""):
        return None
    target = type_of(node | {"child": syntax.fill("NULL")}, columns) or ""
    cast = "TRY_CAST" if node["try_cast"] else "CAST"
    if is_decimal(target) and type_of(value, columns) == "DOUBLE":
        return node | {"child": _nudged(value, syntax.parse(str(scale(target))))}
    if target not in NAIVE_TIMES and not _NAIVE_WITHIN.search(target):
        return None
    source = type_of(value, columns) or "VARCHAR"
    if source in ("VARCHAR", "JSON") and target in NAIVE_TIMES:
        value = syntax.fill("$x ->> '$'", x=value) if source == "JSON" else value
        return once(cast_in_utc("$x", target, cast), value)
    if "VARCHAR" in source or "JSON" in source:
        zoned = _NAIVE_WITHIN.sub("TIMESTAMPTZ", target)
        return node | {"child": syntax.fill(f"{cast}($x AS {zoned})", x=value)}
    return None


def _from_json(call: Node, columns: Schema) -> Node | None:
    structure, target = syntax.text_literal(syntax.arguments(call)[1]), type_of(call, columns)
    if not structure or not target or not _NAIVE_WITHIN.search(target):
        return None
    as_text = re.sub(r'(?i)"(timestamp|datetime|date)(?=(\[\])*"(?!\s*:))', '"varchar', structure)
    second = call["arguments"][1] | {"expression": syntax.parse(literal(as_text))}
    cast = "CAST" if "strict" in call["function_name"].lower() else "TRY_CAST"
    texts = call | {"arguments": [call["arguments"][0], second]}
    return _cast(syntax.fill(f"{cast}($x AS {target})", x=texts), columns)


def _implicit_casts(node: Node, columns: Schema) -> Node | None:
    """Where DuckDB would make text into a time by itself, as in `time = '… 08:00+02'`."""
    operands = syntax.children(node)
    compares = node["type"].startswith(_COMPARING) or syntax.function_name(node) == "nullif"
    zoned = [o for o in operands if re.search(OFFSET, syntax.text_literal(o) or "")]
    texts = zoned + [o for o in operands if compares and o["class"] != "CONSTANT"]
    if not zoned and len(texts) < 2:
        return None
    types = [type_of(operand, columns) for operand in operands]
    if compares:
        target = next((type_ for type_ in types if type_ in NAIVE_TIMES), None)
    else:
        # A literal is taken for a time where real text would not do.
        as_text = _replacing(node, zoned, "CAST($x AS VARCHAR)")
        is_cast = type_of(node, columns) and not type_of(as_text, columns)
        target = "DATE" if "DATE" in types else "TIMESTAMP"
        target = target if is_cast else None
    if target is None:
        return None
    texts = [
        o for o, type_ in zip(operands, types, strict=True) if type_ == "VARCHAR" and o in texts
    ]
    return _replacing(node, texts, cast_in_utc("$x", target))


def _replacing(node: Node, operands: list[Node], template: str) -> Node:
    def replace(operand: Node) -> Node:
        return once(template, operand) if operand in operands else operand

    return {key: syntax.rewrite(value, replace) for key, value in node.items()}
