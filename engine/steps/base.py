"""What every step declares, and what it is told about its place in a chain."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from engine.code.policy import CodePolicy
from engine.errors import Invalid, at
from engine.frozen import frozen
from engine.ops import Prunable, Select, Spread, Write
from engine.report import Destination
from engine.sql.compiler import Compiler
from engine.sql.expressions import Expression, Term
from engine.sql.syntax import Node
from engine.sql.text import name
from engine.sql.types import Schema, find_column, lookup, parse_type
from engine.steps.settings import Number, setting, whole_number

_HIDDEN = re.compile(
    r"__(record|position|partition|group|elements?|index|pieces|offends|cells?|level|source"
    r"|held_row|spaced|(order|call|drawn|key|relation)\d+)",
    re.IGNORECASE,
)


@frozen
class RecordType:
    """The lines that a step takes from a file that mixes several kinds."""

    column: str
    separator: str
    fields: Number


@frozen
class Scope:
    columns: Schema
    compiler: Compiler
    #: The rows arrive in an order that the user can rely on.
    ordered: bool = True
    #: The rows can still be traced to their lines.
    traced: bool = True
    combine: bool = True
    #: The columns of the step's `sources`.
    side: Schema | None = None
    side_ordered: bool = False
    #: For a step with `sources_apart`, the columns of each.
    sides: Sequence[Schema] = ()
    #: Set once a pivot has left its columns to be found in the data.
    spread: Spread | None = None
    #: Every number of fields that some job takes from this input, if this step is to watch them.
    field_counts: frozenset[int] | None = None
    #: The workflow file's folder. A document that came from no file can name no files.
    folder: Path | None = None
    policy: CodePolicy | None = None
    #: The first and the last day on which a file that the rows come from was changed.
    written: tuple[datetime.date, datetime.date] | None = None

    def column(self, wanted: str, *path: str | int) -> str:
        with at(*path):
            return find_column(wanted, self.columns)

    def text_column(self, wanted: str) -> str:
        column = self.column(wanted, "column")
        if self.columns[column] != "VARCHAR":
            type_ = self.columns[column].lower()
            raise Invalid(f"{column} is {type_}, not text. Cast it in a derive step.", "column")
        return column

    def keys(self, wanted: Sequence[str], setting_name: str = "by") -> list[str]:
        if computed := [c for c in wanted if "(" in c and not lookup(c, self.columns)]:
            raise Invalid(f"a key is a column, so derive {computed[0]} first.", setting_name)
        found = [self.column(column, setting_name) for column in wanted]
        with at(setting_name):
            require_distinct(found)
        return found

    def keyed(self, wanted: Mapping[str, str]) -> "Keyed":
        """Keys that may be expressions. One with a new name becomes a column of that name."""
        keys: dict[str, str] = {}
        computed: dict[str, Expression] = {}
        for key, text in wanted.items():
            if text == key and "(" in key and not lookup(key, self.columns):
                raise Invalid(f"give the expression a name, as in by: {{key: {key}}}.", "by")
            if text in (key, name(key)):
                column = self.column(key, "by")
                key = column
            else:
                column = f"__key{len(keys)}" if lookup(key, self.columns) else key
                computed[column] = self.scalar(text, "by", key)
            with at("by"):
                require_distinct([*keys, key])
            keys[key] = column
        scope = replace(self, columns=self.columns | types_of(computed))
        added = {key: computed[key].type for key in keys if key in computed}
        return Keyed(scope, keys, Select(computed), self.columns | added)

    def scalar(self, text: str, *path: str | int) -> Expression:
        with at(*path):
            return self.compiler.scalar(text, self.columns)

    def selection(self, texts: Mapping[str, str], setting_name: str) -> dict[str, Expression]:
        with at(setting_name):
            require_distinct(texts)
        return {column: self.scalar(text, setting_name, column) for column, text in texts.items()}

    def condition(self, text: str | None, setting_name: str = "where") -> Expression | None:
        with at(setting_name):
            return None if text is None else self.compiler.condition(text, self.columns)

    def order(self, texts: Sequence[str]) -> list[Term]:
        with at("order"):
            return [term for text in texts for term in self.compiler.order(text, self.columns)]

    def number(self, value: Number, *path: str | int, least: int = 1) -> int:
        with at(*path):
            return whole_number(value, self.compiler, least)

    def replacing(self, column: str, new: Schema, position: str | None = None) -> Schema:
        """These columns, with `new` where `column` stood, and then any column for a position."""
        added = [*new.items(), *([(position, "BIGINT")] if position else [])]
        pairs = [
            pair
            for old, type_ in self.columns.items()
            for pair in (added if old == column else [(old, type_)])
        ]
        require_distinct(column for column, _ in pairs)
        return dict(pairs)


@frozen
class Keyed:
    #: With the computed keys among its columns.
    scope: Scope
    #: The column that holds each key. It is a hidden one where a column has the key's name already.
    named: dict[str, str]
    prepare: Select
    #: The incoming columns, and the keys that have new names.
    visible: Schema

    @property
    def columns(self) -> list[str]:
        return list(self.named.values())

    def grouping(self, rollup: bool = False) -> "Grouping":
        types = {column: self.scope.columns[column] for column in self.columns}
        return Grouping(self.named, types, self.prepare, rollup)


@frozen
class Grouping:
    """Says that a step's outgoing row depends only on the incoming rows that have its key."""

    #: As in `Keyed.named`, and the types of those columns.
    keys: dict[str, str]
    types: Schema
    #: Computes those that the incoming rows lack.
    prepare: Select
    rollup: bool = False


@frozen
class Rule:
    """How a check's counts are judged, once all the tasks have given theirs."""

    name: str
    #: Completes "in 3 of 100 rows, …".
    offence: str
    #: The columns of the offending rows, and whether those have files and lines.
    shown: Schema
    traced: bool
    #: How many offenders pass: a number of rows, or a percentage as text, such as "0.5".
    allowed: int | str
    least_rows: int | None
    most_rows: int | None
    warns: bool


@frozen
class Link:
    """A step that was checked against the columns that reach it."""

    columns: Schema
    ops: Sequence[Prunable]
    #: Whether it puts the rows in a defined order; None keeps things as they were.
    ordered: bool | None = None
    output: Write | None = None
    #: The group and name of each counter that it declares.
    counters: tuple[tuple[str, str], ...] = ()
    #: Whether it has a combiner, and a sentence on why; None if the question doesn't arise.
    combiner: tuple[bool, str] | None = None
    #: The files and folders outside the document that it reads.
    files: tuple[Path, ...] = ()
    rule: Rule | None = None
    spread: Spread | None = None
    #: A sentence for the plan on how its work is divided, and whether it is.
    division: tuple[bool, str] | None = None
    #: The tree of a condition that each row which it passes on has met.
    keeps: Node | None = field(default=None, compare=False)
    grouping: Grouping | None = field(default=None, compare=False)
    #: Where its output is delivered, which has no bearing on the rows.
    destination: Destination | None = field(default=None, compare=False)


class Step(BaseModel):
    """A subclass's docstring is its help."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    kind: ClassVar[str]
    phase: ClassVar[Literal["map", "shuffle", "output"]] = "map"
    #: The setting that may be given alone.
    shorthand: ClassVar[str | None] = None
    #: The step is always written as its shorthand setting alone.
    bare: ClassVar[bool] = False
    is_code: ClassVar[bool] = False
    #: Its `sources` are tables of their own, and not stacked.
    sources_apart: ClassVar[bool] = False
    #: It can follow a pivot whose columns are not known yet.
    takes_found_columns: ClassVar[bool] = False
    example: ClassVar[Any]

    description: str | None = setting("text", "A note for people who read the workflow.", None)

    def bind(self, scope: Scope) -> Link:
        raise NotImplementedError

    def sources(self) -> Sequence[str]:
        """Inputs and jobs that the step reads, besides its own chain."""
        return ()

    def output_name(self) -> str | None:
        return None

    def check_name(self) -> str | None:
        return None

    def record_type(self) -> RecordType | None:
        return None


def types_of(expressions: Mapping[str, Expression]) -> Schema:
    return {column: expression.type for column, expression in expressions.items()}


def declared(types: Mapping[str, str], setting_name: str = "columns") -> Schema:
    schema = {}
    for column, text in types.items():
        with at(setting_name, column):
            schema[column] = parse_type(text)
    with at(setting_name):
        require_distinct(schema)
    return schema


def require_distinct(columns: Iterable[str], setting_name: str | None = None) -> None:
    """With `setting_name`, a fault is placed at that setting's entry for the column."""
    seen: set[str] = set()
    for column in columns:
        path = (setting_name, column) if setting_name else ()
        if not column.strip() or "\0" in column:
            raise Invalid("a column needs a name.", *path)
        if _HIDDEN.fullmatch(column):
            raise Invalid(
                f"the engine uses the column name {column} itself. Choose another.", *path
            )
        if column.lower() in seen:
            raise Invalid(f"there would be two columns named {column}. Rename or drop one.", *path)
        seen.add(column.lower())
