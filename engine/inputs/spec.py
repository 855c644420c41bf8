"""An input as the workflow document declares it."""

import codecs
from typing import Any, Literal, Self

import duckdb
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.errors import Invalid
from engine.sql.connection import binder, explain
from engine.sql.text import literal
from engine.sql.types import parse_type

FormatName = Literal["lines", "bytes", "csv", "jsonl", "json", "parquet", "xlsx"]
#: The keys that say where an input is, or what it is for. The others say how it is read.
PLACE_KEYS = ("path", "dataset", "connection", "table", "query", "rows", "files", "description")


class InputSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    path: str | None = Field(
        None, description="A file, folder or glob, relative to the workflow or in s3://."
    )
    dataset: str | None = Field(None, description="The name of a dataset, in the web app.")
    connection: str | None = Field(None, description="The name of a database or a store.")
    table: str | None = Field(None, min_length=1, description="A table or view of the connection.")
    query: str | None = Field(
        None,
        min_length=1,
        max_length=50_000,
        description="Or a query in the database's own SQL, which may use $parameters.",
    )
    rows: list[dict[str, Any]] | None = Field(
        None,
        min_length=1,
        description="A few rows in place of files, such as [{node: 1}].",
        json_schema_extra={"x-widget": "value"},
    )
    files: str | None = Field(None, description="A glob that picks files below the input's folder.")
    format: FormatName | None = Field(None, description="By default from the files' extension.")
    separator: str | None = Field(None, description="The character between fields, or tab.")
    quote: str | None = Field(None, description="The character around fields, or none.")
    escape: str | None = Field(
        None, description="The character before a quote inside quotes; by default another quote."
    )
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip: int | None = Field(None, ge=0, description="Lines to skip at the top of each file.")
    encoding: str | None = Field(None, description="Such as utf-8, utf-16, cp1252 or shift_jis.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark. The other one may then group thousands."
    )
    date_format: str | None = Field(None, description="How dates are spelled, such as %d/%m/%Y.")
    nulls: list[str] | None = Field(None, description="Texts that mean no value, in any column.")
    last_line: int | None = Field(None, ge=1, description="The last line to read of each file.")
    extra_rows: Literal["keep", "drop"] | None = Field(
        None, description="Keep totals, notes and repeated headers, or drop the doubtful ones too."
    )
    short_rows: Literal["fill", "reject"] | None = Field(
        None, description="Whether a row that lacks its last fields gets nulls, or is a bad record."
    )
    row_names: bool | None = Field(
        None, description="Whether a header that is one short lacks its first name, as R's does."
    )
    sheet: str | list[str] | None = Field(
        None, description="A sheet's name or its number from 1, a list of them, or * for all."
    )
    sheet_column: str | None = Field(
        None, min_length=1, description="Adds a column of this name that holds the sheet's name."
    )
    merged_cells: Literal["repeat", "once"] | None = Field(
        None, description="Whether a cell that is merged over rows counts in each, or in the first."
    )
    columns: dict[str, str] | None = Field(
        None, description="Names and types, in order, for a file without a header."
    )
    types: dict[str, str] | Literal["varchar"] | None = Field(
        None, description="Types of some columns, or varchar alone for all."
    )
    file_column: str | None = Field(
        None, min_length=1, description="Adds a column of this name that holds the file's path."
    )
    line_column: str | None = Field(
        None, min_length=1, description="Adds a column of this name with each record's first line."
    )
    record_start: str | None = Field(
        None,
        min_length=1,
        description="For lines: a pattern that finds the first line of a record of several.",
    )
    description: str | None = Field(None, description="A note for people who read the workflow.")

    @field_validator("separator", "quote", "escape")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        if text is None:
            return None
        text = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}.get(text.lower(), text)
        if len(text) > 1 or not text.isascii() or text.isalnum() or text in ("\r", "\n", "\0"):
            raise ValueError(
                "give one ASCII mark, or the word tab. For a longer separator, "
                "use format: lines and a split step"
            )
        return text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, text: str | None) -> str | None:
        if text is None:
            return None
        try:
            "a".encode(text)
        except (LookupError, ValueError):
            raise ValueError(f'"{text}" is not an encoding. Use one such as utf-8') from None
        return codecs.lookup(text).name.removesuffix("-sig")

    @field_validator("record_start")
    @classmethod
    def _valid_pattern(cls, text: str | None) -> str | None:
        try:
            if text:
                binder().execute(f"SELECT regexp_matches('', {literal(text)})")
        except duckdb.Error as error:
            raise ValueError(f"this is not an RE2 pattern: {explain(error)}") from None
        return text

    @field_validator("date_format")
    @classmethod
    def _valid_format(cls, text: str | None) -> str | None:
        if text is None:
            return None
        try:
            binder().execute(f"SELECT try_strptime('', {literal(text)})")
        except duckdb.Error:
            text = ""
        if "%" not in text:
            raise ValueError("give a pattern such as %d/%m/%Y or %m/%d/%Y")
        return text

    @field_validator("nulls", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        values = [value] if isinstance(value, str | int | float) else value
        # YAML reads an unquoted NULL as no value.
        if isinstance(values, list) and None in values:
            return [v for v in values if v is not None] + ["NULL", "null"]
        return values

    @field_validator("columns", "types", mode="before")
    @classmethod
    def _known_types(cls, value: object) -> object:
        if isinstance(value, str):
            if value.lower() != "varchar":
                raise ValueError("give names with their types, such as {zip: varchar}")
            return "varchar"
        if isinstance(value, dict):
            try:
                for type_ in value.values():
                    parse_type(str(type_))
            except Invalid as error:
                raise ValueError(str(error)) from None
            if len({str(name).lower() for name in value}) < len(value):
                raise ValueError("two names differ only in letter case. Rename one")
        return value

    @property
    def is_in_a_database(self) -> bool:
        return bool(self.table or self.query)

    @field_validator("table", "query")
    @classmethod
    def _without_nul(cls, text: str | None) -> str | None:
        if text and "\0" in text:
            raise ValueError("it holds a NUL character. Remove that")
        return text

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.table and self.query:
            raise ValueError("give either a table or a query")
        if self.is_in_a_database and not self.connection:
            raise ValueError("a table or a query needs a connection. Name one")
        if self.connection and not (self.is_in_a_database or self.path or self.dataset):
            raise ValueError("say what to read from the connection: a table, a query or a path")
        return self

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if self.separator == "":
            raise ValueError("separator is empty. To read whole lines, use format: lines")
        if self.separator and self.separator in (self.quote or '"', self.escape):
            raise ValueError("separator must differ from quote and escape")
        return self
