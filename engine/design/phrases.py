"""The expressions that the designer's pickers can show.

A *phrase* is a template such as `sum($x)`. The designer writes one by filling it in, and `read`
finds it again in the parser's tree, however it was spelled. Both use these tables, so they agree.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from engine.errors import Invalid
from engine.sql import syntax
from engine.sql.syntax import Node
from engine.workflow import edit

PERIODS = {
    "hour": "date_trunc('hour', $x)",
    "day": "$x::date",
    "week": "date_trunc('week', $x)::date",
    "month": "date_trunc('month', $x)::date",
    "year": "year($x)",
}
MEASURES = {
    "count of rows": "count(*)",
    "sum": "sum($x)",
    "average": "avg($x)",
    "median": "median($x)",
    "minimum": "min($x)",
    "maximum": "max($x)",
    "count of values": "count($x)",
    "count of distinct": "count(distinct $x)",
}
#: $a and $b are literals, and $list is any number of them.
TESTS = {
    "is": "$x = $a",
    "is not": "$x is distinct from $a",
    "is one of": "$x in ($list)",
    "is more than": "$x > $a",
    "is at least": "$x >= $a",
    "is less than": "$x < $a",
    "is at most": "$x <= $a",
    "is between": "$x between $a and $b",
    "contains": "contains($x, $a)",
    "doesn't contain": "not contains($x, $a)",
    "starts with": "starts_with($x, $a)",
    "ends with": "ends_with($x, $a)",
    "is empty": "$x is null",
    "is not empty": "$x is not null",
    "has a value but": "$x <> $a",
    "has a value but any of": "$x not in ($list)",
}
_SPELLING = ("query_location", "query_location_length", "qualified_name")
_LONGEST = 20_000

Holes = dict[str, list[Node]]
Reading = dict[str, Any]


def readings(document: Mapping[str, Any]) -> dict[str, Reading]:
    """By text, what the pickers can show of each expression in a draft."""
    entries = (entry for _, job in edit.jobs(document) for entry in edit.job_entries(job))
    values = (entry.holder[entry.key] for entry in entries if entry.role == "sql")
    return {text: read(text) for value in values for text in _texts(value)}


def _texts(value: object) -> Iterator[str]:
    each = value.values() if isinstance(value, dict) else [value]
    return (text for text in each if isinstance(text, str) and len(text) <= _LONGEST)


@functools.lru_cache(maxsize=4096)
def read(text: str) -> Reading:
    """An `operand`, a `measure` or a `condition`; or nothing, if it has to stay text."""
    try:
        node = syntax.parse(text)
    except Invalid:
        return {}
    if operand := _operand(node):
        return {"operand": operand}
    for function, holes in _matches(MEASURES, node):
        if (column := _column(holes["x"][0]) if holes else "") is not None:
            return {"measure": {"function": function, "column": column}}
    tests = [_test(n) for n in (node["children"] if node["class"] == "CONJUNCTION" else [node])]
    is_any = node["type"] == "CONJUNCTION_OR"
    return {"condition": {"any": is_any, "tests": tests}} if all(tests) else {}


def _column(node: Node) -> str | None:
    is_column = node["class"] == "COLUMN_REF" and len(node["column_names"]) == 1
    return node["column_names"][0] if is_column else None


def _operand(node: Node) -> Reading | None:
    for period, inner in (("", node), *((p, h["x"][0]) for p, h in _matches(PERIODS, node))):
        if column := _column(inner):
            return {"column": column, "period": period}
    return None


def _test(node: Node) -> Reading | None:
    for operator, holes in _matches(TESTS, node):
        operand = _operand(holes.pop("x")[0])
        values = [_value(each) for nodes in holes.values() for each in nodes]
        if operand and all(values):
            return {**operand, "operator": operator, "values": values}
    return None


def _value(node: Node) -> Reading | None:
    kind = node["literal"]["kind"] if node["class"] == "CONSTANT" else None
    if kind not in ("STRING", "INTEGER", "NUMERIC", "BOOLEAN"):
        return None
    return {"text": node["literal"].get("text", ""), "quoted": kind == "STRING"}


_template = functools.cache(syntax.parse)


def _matches(phrases: Mapping[str, str], node: Node) -> Iterator[tuple[str, Holes]]:
    for label, template in phrases.items():
        holes: Holes = {}
        if _fits(_template(template), node, holes):
            yield label, holes


def _fits(template: Any, tree: Any, holes: Holes) -> bool:
    if isinstance(template, list) and isinstance(tree, list):
        if template and isinstance(template[-1], dict) and template[-1].get("identifier") == "list":
            holes["list"] = tree[len(template) - 1 :]
            template, tree = template[:-1], tree[: len(template) - 1]
        pairs = zip(template, tree, strict=False)
        return len(template) == len(tree) and all(_fits(*pair, holes) for pair in pairs)
    if isinstance(template, dict) and isinstance(tree, dict):
        if template.get("class") == "PARAMETER":
            holes[template["identifier"]] = [tree]
            return True
        keys = (key for key in template | tree if key not in _SPELLING)
        return all(_fits(template.get(key), tree.get(key), holes) for key in keys)
    return str(template).lower() == str(tree).lower()
