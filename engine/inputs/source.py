"""The plain values that describe an opened input and its splits."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.sql.types import Schema
from engine.storage.files import StoredFile

#: The entry in a Parquet file's metadata that has the columns' types as mrweb had them.
PARQUET_TYPES_KEY = "mrweb.types"
#: The type of a column that a Parquet file stores without any values.
NULL_TYPE = '"NULL"'
#: Roughly how many times larger compressed data is once it is read.
_EXPANSION = 5


@dataclass(frozen=True)
class Dialect:
    separator: bytes = b","
    quote: bytes = b'"'
    #: Empty where a quote is escaped by doubling it.
    escape: bytes = b""

    @property
    def blanks(self) -> bytes:
        """What is trimmed from around a field."""
        return b" \t".replace(self.separator, b"")

    def written(self, fields: Sequence[bytes | None]) -> bytes:
        """The fields as a clean record."""
        quote = self.quote
        if not quote:
            return self.separator.join(text or b"" for text in fields)
        return self.separator.join(
            b"" if text is None else quote + text.replace(quote, quote * 2) + quote
            for text in fields
        )


@dataclass(frozen=True)
class Layout:
    """How one file is read."""

    encoding: str = "utf-8"
    #: The bytes of UTF-8 text, and the lines, that come before the first record.
    start: int = 0
    start_line: int = 0
    #: The column of each field.
    names: tuple[str, ...] = ()
    dialect: Dialect = field(default_factory=Dialect)
    newline: bytes = b"\n"
    #: Separators that end each record and hold nothing.
    padding: int = 0
    #: A field that is seldom empty, and so tells a record from a row of bare separators.
    anchor: int = 0
    #: Every field is quoted, so "" means no value.
    quoted_nulls: bool = False
    #: A record of empty fields is a row of nulls, not a spreadsheet's blank row.
    null_rows: bool = False
    #: None while nothing settles it: a point then reads as the decimal mark, and a comma as text.
    decimal: str | None = None
    #: In a workbook, the sheet that was asked for, or else empty.
    sheet: str | None = None
    #: JSON whose records don't keep to a line each.
    document: bool = False
    #: The decompressed bytes of each Parquet row group, and the type of each field.
    groups: tuple[int, ...] = ()
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class InputFile(StoredFile):
    """A listed file with the settings to read it."""

    layout: Layout = Layout()
    #: Columns that have one value in the whole file, from its name and its folders.
    constants: tuple[tuple[str, str | None], ...] = ()

    @property
    def is_part(self) -> bool:
        """Whether it is named like a part of a CSV or TSV output, whose form is known."""
        name = self.path.name.removesuffix(self.compression or "")
        return bool(re.fullmatch(r"part-\d{5,}\.[ct]sv", name))


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    #: A declared type rejects what it can't hold; a guessed one widens.
    declared: bool = False
    date_format: str | None = None


@dataclass(frozen=True)
class Recipe:
    """The settings that all the files of an input share. Each split carries them."""

    format: str
    columns: tuple[Column, ...]
    nulls: tuple[str, ...] | None = None
    #: JSON keys whose column has another name.
    renamed: tuple[tuple[str, str], ...] = ()
    #: What keys that turn up late are read as, where the workflow asks for text throughout.
    all_text: bool = False


@dataclass(frozen=True)
class Source:
    """An opened input: its files, and all that was declared or detected about them."""

    recipe: Recipe
    files: tuple[InputFile, ...]
    options: dict[str, object]
    warnings: tuple[str, ...]

    @property
    def format(self) -> str:
        return self.recipe.format

    @property
    def columns(self) -> Schema:
        return {column.name: column.type for column in self.recipe.columns}

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def estimated_size(self) -> int:
        compressed = self.format in ("parquet", "xlsx")
        return sum(
            file.size * (_EXPANSION if compressed or file.compression else 1) for file in self.files
        )

    def widened(self, types: Schema) -> "Source":
        known = self.columns
        columns = [replace(c, type=types.get(c.name, c.type)) for c in self.recipe.columns]
        columns += [Column(name, type_) for name, type_ in types.items() if name not in known]
        return replace(self, recipe=replace(self.recipe, columns=tuple(columns)))


@dataclass(frozen=True)
class Fragment:
    """A range of one file: bytes of its text, or Parquet row groups."""

    file: InputFile
    start: int
    end: int
    stored_bytes: int
    first: bool
    last: bool
    #: Scratch files that hold the range, where it can't be read from the file itself.
    chunks: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Split:
    """What one task reads: a fragment of a large file, or several small files."""

    recipe: Recipe
    fragments: tuple[Fragment, ...]

    @property
    def stored_bytes(self) -> int:
        return sum(fragment.stored_bytes for fragment in self.fragments)

    @property
    def continues(self) -> bool:
        return not self.fragments[0].first

    def release(self) -> None:
        for fragment in self.fragments:
            for chunk in fragment.chunks:
                chunk.unlink(missing_ok=True)


def distinct_names(texts: Iterable[str]) -> tuple[str, ...]:
    """Names that differ in more than letter case, and from the engine's own."""
    names: dict[str, str] = {}
    for number, text in enumerate(texts, 1):
        text = re.sub("[\0\ufeff\ufdd0]", " ", text)
        text = " ".join(unicodedata.normalize("NFC", text).split())
        base = re.sub(r"^__+", "_", text) or f"column{number}"
        numbered = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
        name = next(name for name in numbered if name.lower() not in names)
        names[name.lower()] = name
    return tuple(names.values())
