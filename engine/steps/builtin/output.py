import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from engine.sdk import (
    CELLS,
    Destination,
    Expression,
    Fork,
    Group,
    Invalid,
    Link,
    Name,
    Names,
    Partitioning,
    Scope,
    Select,
    Selection,
    Shuffle,
    Spelling,
    Sql,
    Step,
    Write,
    at,
    filled,
    find_column,
    is_nested,
    limits,
    require_distinct,
    setting,
    types_of,
)

_PART_FORMATS = ("csv", "tsv", "jsonl", "parquet", "lines")
_FORMATS_WITH = {
    "workbook": ("xlsx",),
    "separator": ("csv",),
    "decimal": ("csv", "tsv"),
    "compression": _PART_FORMATS,
    "partition_by": _PART_FORMATS,
}
_SHEET_NAME = 31


class To(Group):
    connection: str | None = setting("connection", "The name of a database or a store.", None)
    table: str | None = setting("path", "A table, which is made if need be.", None, min_length=1)
    mode: Literal["replace", "append"] = setting(
        "choice", "What becomes of its rows.", "replace", enum=["replace", "append"]
    )
    replace_by: Names = setting("columns", "Replace only the rows with the run's keys.", [])
    path: str | None = setting("path", "Or a folder, or a prefix in s3://.", None, min_length=1)

    def bind(self, write: Write, params: Mapping[str, object]) -> Destination:
        if bool(self.table) == bool(self.path):
            raise Invalid("give either a connection with a table, or a path.")
        with at("table" if self.table else "path"):
            place = filled(self.table or self.path or "", params)
            if not place.isprintable() or not place:
                raise Invalid("this is empty, or holds a control character. Correct it.")
        if self.path:
            if self.mode == "append" or self.replace_by:
                key = "replace_by" if self.replace_by else "mode"
                raise Invalid("this is for a table. To add to files, use partition_by.", key)
            return Destination(path=place) | (
                {"connection": self.connection} if self.connection else {}
            )
        if not self.connection:
            raise Invalid("a table needs a connection. Name one.", "connection")
        with at("replace_by"):
            keys = [find_column(column, write.schema) for column in self.replace_by]
            require_distinct(keys)
        mode = "replace" if keys else self.mode
        return Destination(connection=self.connection, table=place, mode=mode, replace_by=keys)


class Output(Step):
    """Writes the rows to a named output. All of them pass on."""

    kind = "output"
    phase = "output"
    shorthand = "name"
    example = "result"
    takes_found_columns = True

    name: Name = setting("name", "Name the output. Its folder gets the same name.")
    format: Literal["csv", "tsv", "jsonl", "parquet", "lines", "xlsx"] = setting(
        "choice", "The files' format. lines writes one column as it is.", "csv"
    )
    workbook: Name | None = setting(
        "text",
        "For xlsx: outputs that name one workbook become its sheets.",
        None,
        when={"format": "xlsx"},
    )
    where: Sql | None = setting("expression", "Write only the rows for which this is true.", None)
    select: Selection | None = setting(
        "selection", "Write only these columns, or these expressions.", None, min_length=1
    )
    partition_by: Names = setting(
        "columns", "Columns whose values become folders, such as day=2026-01-31.", []
    )
    single_file: bool = setting("boolean", "Write one part file, or one in each folder.", False)
    separator: Literal[",", ";", "|", "tab"] | None = setting(
        "choice",
        "For csv: by default a comma, or a semicolon if that is the decimal mark.",
        None,
        when={"format": "csv"},
    )
    decimal: Literal[".", ","] = setting("choice", "For csv and tsv: the decimal mark.", ".")
    compression: Literal["gzip", "zstd"] | None = setting("choice", "How to pack the files.", None)
    to: To | None = setting(
        "group",
        "Deliver it too: to a `table` of a `connection`, or to a `path`.",
        None,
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
        where, spelling = scope.condition(self.where), self._spelling()
        write = Write(self.name, self.format, columns, where, folders, spelling=spelling)
        if CELLS in columns:
            if self.format == "lines":
                raise Invalid("lines writes one column, and a pivot makes several.", "format")
            write = replace(write, spread=scope.spread)
        if self.format == "xlsx":
            write = self._sheet(write)
        before, write = _drawn_once(write) if write.effects else ([], write)
        with at("to"):
            to = self.to.bind(write, scope.compiler.params) if self.to else None
        if not (self.single_file or write.spread):
            return Link(scope.columns, [*before, write], output=write, destination=to)
        copied = {column: scope.columns.get(column, "") for column in sorted(write.reads)}
        gathered = Fork(Shuffle(copied, Partitioning(single=True)), (write,))
        return Link(scope.columns, [*before, gathered], output=write, destination=to)

    def _spelling(self) -> Spelling:
        for key, formats in _FORMATS_WITH.items():
            if getattr(self, key) not in (None, ".", []) and self.format not in formats:
                raise Invalid(f"this is for {', '.join(formats)}, not {self.format}.", key)
        separator: str | None = "\t" if self.separator == "tab" else self.separator
        if separator is None and (self.format, self.decimal) == ("csv", ","):
            separator = ";"
        return Spelling(separator, self.decimal, self.compression)

    def _sheet(self, write: Write) -> Write:
        """The rows are stored as Parquet, from which the workbook is made when the run ends."""
        if len(self.name) > _SHEET_NAME or self.name.lower() == "history":
            raise Invalid(
                f"a sheet's name has at most {_SHEET_NAME} characters, and can't be History. "
                "Rename the output.",
                "name",
            )
        if len(write.columns) > limits.SHEET_COLUMNS:
            raise Invalid(f"a sheet holds {limits.SHEET_COLUMNS:,} columns. Write csv.", "format")
        return replace(write, format="parquet", workbook=self.workbook or self.name)


def _drawn_once(write: Write) -> tuple[list[Select], Write]:
    """Computes random values before the write, so that a job which reads the output sees them."""
    kept = "__drawn0"
    hidden = {column: f"__drawn{number}" for number, column in enumerate(write.columns, 1)}
    hidden |= {CELLS: CELLS} if write.spread else {}
    values = {
        hidden[column]: replace(e, sql=f"CASE WHEN {kept} THEN {e.sql} END", uses=e.uses | {kept})
        for column, e in write.columns.items()
    }
    columns = {c: Expression.column(hidden[c], e.type) for c, e in write.columns.items()}
    drawn = replace(write, columns=columns, where=Expression.column(kept))
    return [Select({kept: write.where or Expression("true")}), Select(values)], drawn
