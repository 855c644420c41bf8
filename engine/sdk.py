"""All that it takes to write a step. The built-in steps use nothing else but `steps.lowering`.

A step is a subclass of `Step` whose fields are its settings. Its `bind` checks them against a
`Scope`, which has the incoming columns, and returns a `Link`: the outgoing columns and the
operations that make them. `steps/builtin/filter.py` is the smallest example.
"""

from engine import limits
from engine.errors import Invalid, at, choices, shorten
from engine.ops import (
    CELLS,
    Check,
    Columns,
    Count,
    Fork,
    Join,
    Op,
    Partitioning,
    Prunable,
    Query,
    Select,
    Shuffle,
    Side,
    Spelling,
    Spread,
    Write,
    aliased,
    only,
    passing,
    uses,
)
from engine.report import Destination
from engine.sql import queries, syntax
from engine.sql.expressions import (
    Calls,
    Effects,
    Expression,
    as_comparisons,
    effects_of,
    grouped,
    of_no_rows,
    once,
    scalar,
    windowed,
)
from engine.sql.functions import ORDER_SENSITIVE, function_kinds
from engine.sql.parameters import filled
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
from engine.steps.base import (
    Link,
    RecordType,
    Rule,
    Scope,
    Step,
    declared,
    require_distinct,
    types_of,
)
from engine.steps.settings import (
    Group,
    Name,
    Names,
    Number,
    NumberOrShare,
    Selection,
    Sql,
    percentage,
    setting,
)

__all__ = [
    "CELLS", "ORDER_SENSITIVE", "Calls", "Check", "Columns", "Count", "Destination", "Effects",
    "ExactSums", "Expression", "Fork", "Group", "Invalid", "Join", "Link", "Name", "Names", "Node",
    "Number", "NumberOrShare", "Op", "Partitioning", "Prunable", "Query", "RecordType", "Rule",
    "Schema", "Scope", "Select", "Selection", "Shuffle", "Side", "Spelling", "Spread", "Sql",
    "Step", "Write", "aliased", "as_comparisons", "at", "choices", "common_type", "declared",
    "effects_of", "filled", "find_column", "function_kinds", "grouped", "is_nested", "is_numeric",
    "limits", "literal", "lookup", "name", "of_no_rows", "once", "only", "parse_type", "passing",
    "percentage", "queries", "require_distinct", "scalar", "setting", "shorten", "syntax",
    "types_of", "uses", "windowed",
]  # fmt: skip
