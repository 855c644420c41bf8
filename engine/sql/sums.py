"""Sums of doubles that are exact for amounts, however the rows are divided among tasks.

Adding doubles rounds at every step, so a thousand times 19.99 is not 19990. Here each value is
split into a whole number of billionths, which are summed as integers, and a rest:

- A value that is a decimal of at most 9 places and 15 digits is all billionths. So the total of
  such values is exact until it is rounded, once, to the nearest double.
- Any other value gives its nearest multiple of 1/512, which is a whole number of billionths too.
  Its rest is below 1/1024, so adding the rests up loses next to nothing.
- NaN, the infinities and values from 1e19 up are all rest.
"""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal

from engine.errors import Invalid
from engine.sql import syntax
from engine.sql.expressions import Expression, scalar
from engine.sql.syntax import Node
from engine.sql.types import FLOATS, Schema

SUMS = frozenset(("sum", "fsum", "kahan_sum", "sumkahan"))
AVERAGES = frozenset(("avg", "mean", "favg"))

#: Below 2e15, a double times a power of ten rounds to the right integer.
_PLACES = " ".join(f"WHEN abs({{value}}) < 2e{15 - n} THEN 1e{n}" for n in range(9, 0, -1))
#: The helper columns, in layers. Each is named for its role and for the value that it splits.
_LAYERS = (
    {"power": f"CASE {_PLACES} ELSE 1e0 END"},
    {"scale": "CASE WHEN round({value} * {power}) / {power} = {value} THEN {power} ELSE 512e0 END"},
    {"whole": "CASE WHEN abs({value}) < 1e19 THEN round({value} * {scale}) ELSE 0e0 END"},
    {
        # A product of hugeints is slow, and few values need one.
        "billionths": "CASE WHEN abs({value}) < 2e9 "
        "THEN CAST(CAST({whole} AS BIGINT) * CAST(1e9 / {scale} AS BIGINT) AS HUGEINT) "
        "ELSE CAST({whole} AS HUGEINT) * CAST(1e9 / {scale} AS HUGEINT) END",
        "rest": "{value} - {whole} / {scale}",
    },
)
_ROLES = ("value", *(role for layer in _LAYERS for role in layer))
_WITH_REST = (
    "CAST({0} // 1000000000 AS DOUBLE) + (CAST({0} % 1000000000 AS DOUBLE) / 1e9 + sum($rest))"
)
#: A quotient of hugeints is slow too. One division rounds correctly while its dividend is exact.
#: Reading digits always does.
_TOTAL = f"""CASE
    WHEN sum($rest) <> 0 THEN coalesce(
        {_WITH_REST.format("TRY_CAST(sum($billionths) AS BIGINT)")},
        {_WITH_REST.format("sum($billionths)")})
    WHEN sum($rest) IS NULL THEN NULL
    WHEN abs(sum($billionths)) < 9007199254740992 THEN CAST(sum($billionths) AS DOUBLE) / 1e9
    ELSE CAST(CAST(sum($billionths) AS VARCHAR) || 'e-9' AS DOUBLE) END"""


def exact_in_place(call: Node, type_: str | None) -> Node:
    """A sum or average, grouped or over a window, made exact without helper columns.

    That is slower, and is for users' whole queries. `type_` is the argument's, if it is known.
    """
    if type_ is not None and type_ not in FLOATS:
        return call
    (value,) = syntax.arguments(call)
    variables = {role: f"__{role}" for role in _ROLES}
    *layers, last = (
        {role: sql.format(**variables) for role, sql in layer.items()} for layer in _LAYERS
    )
    split = f"{{billionths: {last['billionths']}, rest: {last['rest']}}}"
    double = (
        "TRY_CAST($x AS DOUBLE)" if type_ == "DOUBLE" else "TRY_CAST(CAST($x AS VARCHAR) AS DOUBLE)"
    )
    for layer in (*reversed(layers), {"value": double}):
        ((role, sql),) = layer.items()
        split = f"list_transform([{sql}], lambda {variables[role]}: {split})[1]"
    pieces = {role: syntax.fill(f"({split}).{role}", x=value) for role in last}
    total = _TOTAL if call["function_name"].lower() in SUMS else f"({_TOTAL}) / count($rest)"

    def like_the_call(inner: Node) -> Node | None:
        if syntax.function_name(inner) not in ("sum", "count"):
            return None
        own = ("function_name", "qualified_name", "arguments")
        return call | {key: inner[key] for key in own} | {"alias": ""}

    exact: Node = syntax.rewrite(syntax.fill(total, **pieces), like_the_call)
    if type_:
        return exact
    either = (
        "CASE WHEN typeof($least) IN ('DOUBLE', 'FLOAT') THEN cast_to_type($exact, $plain) "
        "ELSE $plain END"
    )
    plain = call | {"alias": ""}
    least = plain | {"function_name": "min", "qualified_name": {"path": ["min"]}}
    return syntax.fill(either, plain=plain, exact=exact, least=least)


@dataclass
class ExactSums:
    """Rewrites the sums and averages in a step's expressions, and collects their helper columns."""

    #: The incoming columns, to which the helpers are added.
    columns: Schema
    helpers: tuple[dict[str, Expression], ...] = field(
        default_factory=lambda: tuple({} for _ in range(len(_LAYERS) + 1))
    )
    #: For each helper that is summed: whether it is the billionths or the rest, and of what.
    parts: dict[str, tuple[Literal["billionths", "rest"], str]] = field(default_factory=dict)

    def rewrite(self, node: Node) -> Node:
        rewritten: Node = syntax.rewrite(node, self._sum)
        return rewritten

    def _sum(self, call: Node) -> Node | None:
        function, arguments = syntax.function_name(call), syntax.arguments(call)
        if function not in SUMS | AVERAGES or len(arguments) != 1 or call["export_state"]:
            return None
        value = arguments[0]
        if call["filter"]:
            value = syntax.fill("CASE WHEN $test THEN $x END", test=call["filter"], x=value)
        try:
            typed = scalar(value, self.columns)
        except Invalid:
            return None  # checking the whole expression reports it
        if typed.type not in FLOATS or call["distinct"]:
            return None
        if typed.type == "FLOAT":  # the double that is written the same
            typed = replace(typed, sql=f"CAST(CAST({typed.sql} AS VARCHAR) AS DOUBLE)")
        total = _TOTAL if function in SUMS else f"({_TOTAL}) / count($rest)"
        return syntax.fill(total, **self._split(typed))

    def _split(self, value: Expression) -> dict[str, Node]:
        digest = hashlib.blake2s(value.sql.encode(), digest_size=8).hexdigest()
        named = {role: f"__{role}_{digest}" for role in _ROLES}
        self.helpers[0][named["value"]] = value
        for helpers, layer in zip(self.helpers[1:], _LAYERS, strict=True):
            for role, template in layer.items():
                used = frozenset(named[other] for other in _ROLES if f"{{{other}}}" in template)
                helpers[named[role]] = Expression(template.format(**named), used)
        self.columns.update({named["billionths"]: "HUGEINT", named["rest"]: "DOUBLE"})
        self.parts[named["billionths"]] = "billionths", value.sql
        self.parts[named["rest"]] = "rest", value.sql
        return {role: syntax.column_node(named[role]) for role in ("billionths", "rest")}
