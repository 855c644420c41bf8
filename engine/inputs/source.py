"""The plain values that describe an opened input and its splits."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.inputs.formats.csv.records import Dialect
from engine.sql.types import Schema

PACKINGS = (".gz", ".bz2", ".zst", ".xz")
#: The entry in a Parquet file's metadata that has the columns' types as mrweb had them.
PARQUET_TYPES_KEY = "mrweb.types"
#: Roughly how many times larger packed data is once it is read.
_EXPANSION = 5


@dataclass(frozen=True)
class Location:
    """An absolute file, folder or glob. With `within`, every file must lie in that folder."""

    path: str
    within: Path | None = None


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
    #: The unpacked bytes of each Parquet row group, and the type of each field.
    groups: tuple[int, ...] = ()
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class InputFile:
    path: Path
    #: The path below the input's folder.
    name: str
    size: int
    mtime_ns: int
    layout: Layout = Layout()
    #: Columns that have one value in the whole file, from its name and its folders.
    constants: tuple[tuple[str, str | None], ...] = ()

    @property
    def packing(self) -> str | None:
        return next((end for end in PACKINGS if self.name.lower().endswith(end)), None)

    @property
    def is_part(self) -> bool:
        """Whether it is named like a part of a CSV or TSV output, whose form is known."""
        name = self.path.name.removesuffix(self.packing or "")
        return bool(re.fullmatch(r"part-\d{5,}\.[ct]sv", name))

    @property
    def extension(self) -> str:
        name = self.name.lower().removesuffix(self.packing or "").rpartition("/")[2]
        return name.rpartition(".")[2] if "." in name else ""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    #: A declared type rejects what it can't hold; a guessed one widens.
    declared: bool = False
    date_format: str | None = None


@dataclass(frozen=True)
class Recipe:
    """What all the files of an input have in common."""

    format: str
    columns: tuple[Column, ...]
    nulls: tuple[str, ...] | None = None
    #: JSON keys whose column has another name.
    renamed: tuple[tuple[str, str], ...] = ()
    #: What keys that turn up late are read as, where the workflow asks for text throughout.
    all_text: bool = False


@dataclass(frozen=True)
class Source:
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
        packed = self.format in ("parquet", "xlsx")
        return sum(file.size * (_EXPANSION if packed or file.packing else 1) for file in self.files)

    def widened(self, types: Schema) -> "Source":
        known = self.columns
        columns = [replace(c, type=types.get(c.name, c.type)) for c in self.recipe.columns]
        columns += [Column(name, type_) for name, type_ in types.items() if name not in known]
        return replace(self, recipe=replace(self.recipe, columns=tuple(columns)))


@dataclass(frozen=True)
class Piece:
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
    """One piece of a large file, or several small files."""

    recipe: Recipe
    pieces: tuple[Piece, ...]

    @property
    def stored_bytes(self) -> int:
        return sum(piece.stored_bytes for piece in self.pieces)

    @property
    def continues(self) -> bool:
        return not self.pieces[0].first

    def release(self) -> None:
        for piece in self.pieces:
            for chunk in piece.chunks:
                chunk.unlink(missing_ok=True)
