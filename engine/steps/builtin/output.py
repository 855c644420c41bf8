import re
from dataclasses import replace
from typing import Literal

from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Name,
    Names,
    Scope,
    Select,
    Selection,
    Sql,
    Step,
    Write,
    at,
    find_column,
    is_nested,
    require_distinct,
    setting,
    types_of,
)


class Output(Step):
    """Writes the rows to a named output. All of them pass on."""

    kind = "output"
    phase = "output"
    shorthand = "name"
    example = "result"

    name: Name = setting("name", "Name the output. Its folder gets the same name.")
    format: Literal["csv", "tsv", "jsonl", "parquet", "lines"] = setting(
        "choice", "The part files' format. lines writes one column as it is.", "csv"
    )
    where: Sql | None = setting("expression", "Write only the rows for which this is true.", None)
    select: Selection | None = setting(
        "selection", "Write only these columns, or these expressions.", None, min_length=1
    )
    partition_by: Names = setting(
        "columns", "Columns whose values become folders, such as day=2026-01-31.", []
    )

    def output_name(self) -> str:
        return self.name

    def bind(self, scope: Scope) -> Link:
        columns = {c: Expression.column(c, type_) for c, type_ in scope.columns.items()}
        if self.select:
            columns = scope.selection(self.select, "select")
        with at("partition_by"):
            folders = tuple(find_column(c, types_of(columns)) for c in self.partition_by)
            require_distinct(folders)
            if nested := [column for column in folders if is_nested(columns[column].type)]:
                raise Invalid(f"{nested[0]} has parts, so it can't name a folder. Cast it to text.")
        in_files = [e.type for column, e in columns.items() if column not in folders]
        if not in_files:
            raise Invalid("this leaves no column to write. Keep one in the files.", "partition_by")
        if self.format == "lines" and len(in_files) > 1:
            raise Invalid(
                f"lines writes one column, and there are {len(in_files)}. Pick one in select.",
                "format",
            )
        if self.format == "lines" and folders and in_files == ["BLOB"]:
            raise Invalid("lines of bytes can't be partitioned. Decode them.", "partition_by")
        for column, expression in columns.items():
            unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", expression.type)
            if mixed := re.search(r"\b(UNION|VARIANT)\b", unquoted):
                raise Invalid(
                    f"{column} holds a {mixed[0].lower()}, and a file wouldn't say which type each "
                    "value has. Cast it to json or varchar."
                )
        write = Write(self.name, self.format, columns, scope.condition(self.where), folders)
        if write.effects:
            return _drawn_once(write, scope)
        return Link(scope.columns, [write], output=write)


def _drawn_once(write: Write, scope: Scope) -> Link:
    """Computes random values before the write, so that a job which reads the output sees them."""
    kept = "__drawn0"
    hidden = {column: f"__drawn{number}" for number, column in enumerate(write.columns, 1)}
    values = {
        hidden[column]: replace(e, sql=f"CASE WHEN {kept} THEN {e.sql} END", uses=e.uses | {kept})
        for column, e in write.columns.items()
    }
    columns = {c: Expression.column(hidden[c], e.type) for c, e in write.columns.items()}
    drawn = replace(write, columns=columns, where=Expression.column(kept))
    ops = (Select({kept: write.where or Expression("true")}), Select(values), drawn)
    return Link(scope.columns, ops, output=drawn)
