"""All that it takes to write a step. The built-in steps use nothing else but `steps.lowering`.

A step is a subclass of `Step` whose fields are its settings. Its `bind` checks them against a
`Scope`, which has the incoming columns, and returns a `Link`: the outgoing columns and the
operations that make them. `steps/builtin/filter.py` is the smallest example.
"""

from engine.errors import Invalid, at, choices
from engine.ops import (
    Columns,
    Count,
    Join,
    Op,
    Partitioning,
    Prunable,
    Select,
    Shuffle,
    Side,
    Write,
    aliased,
    only,
    uses,
)
from engine.sql import syntax
from engine.sql.expressions import Calls, Expression, effects_of, grouped, scalar, windowed
from engine.sql.functions import ORDER_SENSITIVE, function_kinds
from engine.sql.sums import ExactSums
from engine.sql.syntax import Node
from engine.sql.text import literal, name
from engine.sql.types import (
    Schema,
    common_type,
    find_column,
    is_nested,
    is_numeric,
    lookup,
    parse_type,
)
from engine.steps.base import Link, RecordType, Scope, Step, declared, require_distinct, types_of
from engine.steps.settings import Name, Names, Number, Selection, Sql, setting

__all__ = [
    "ORDER_SENSITIVE", "Calls", "Columns", "Count", "ExactSums", "Expression", "Invalid", "Join",
    "Link", "Name", "Names", "Node", "Number", "Op", "Partitioning", "Prunable", "RecordType",
    "Schema", "Scope", "Select", "Selection", "Shuffle", "Side", "Sql", "Step", "Write", "aliased",
    "at", "choices", "common_type", "declared", "effects_of", "find_column", "function_kinds",
    "grouped", "is_nested", "is_numeric", "literal", "lookup", "name", "only", "parse_type",
    "require_distinct", "scalar", "setting", "syntax", "types_of", "uses", "windowed",
]  # fmt: skip
