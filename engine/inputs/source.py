"""The plain values that describe an opened input and its splits."""

import itertools
import re
import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.frozen import frozen
from engine.inputs.errors import Ambiguity, Widen
from engine.sql.types import Schema
from engine.storage.cache import link
from engine.storage.files import StoredFile

if TYPE_CHECKING:
    from engine.databases.base import Wanted

#: The entry in a Parquet file's metadata that has the columns' types as mrweb had them.
PARQUET_TYPES_KEY = "mrweb.types"
#: The type of a column that a Parquet file stores without any values.
NULL_TYPE = '"NULL"'
#: The type of a Parquet column that DuckDB has no type for.
UNREADABLE = "unreadable"
#: Roughly how many times larger compressed data is once it is read.
_EXPANSION = 5


@frozen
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


class LeftOut(NamedTuple):
    """A range of a file's UTF-8 text that is not data. Reading keeps only its line ends."""

    start: int
    end: int
    rows: int = 1


@frozen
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
    #: Every field is quoted, so "" means no value.
    quoted_nulls: bool = False
    #: A record of empty fields is a row of nulls, not a spreadsheet's blank row.
    null_rows: bool = False
    #: None while nothing settles it: a point then reads as the decimal mark, and a comma as text.
    decimal: str | None = None
    #: Names for those of the padding's fields that the header has too, should one be filled.
    spare: tuple[str, ...] = ()
    #: A record with fewer fields is bad, and one with this many gets nulls. 0 for all the names.
    least_fields: int = 0
    #: The header's line, if a record that repeats it is to be left out.
    header: bytes = b""
    #: Records that are not data, in order.
    left_out: tuple[LeftOut, ...] = ()
    #: The file's end, which shows whether it has such records, is seen only once it is streamed.
    end_unseen: bool = False
    #: In a workbook, the sheet's name, and the setting for cells that are merged over rows.
    sheet: str | None = None
    merged_cells: str | None = None
    #: For records of several lines, a pattern that finds the first.
    record_start: str | None = None
    #: The column for each record's line number.
    line_column: str | None = None
    #: JSON whose records don't keep to a line each.
    document: bool = False
    #: The decompressed bytes of each Parquet row group, and the type of each field.
    groups: tuple[int, ...] = ()
    types: tuple[str, ...] = ()


@frozen
class InputFile(StoredFile):
    """A listed file with the settings to read it."""

    layout: Layout = Layout()
    #: Columns that have one value in the whole file, from its name and its folders.
    constants: tuple[tuple[str, str | None], ...] = ()

    @property
    def is_part(self) -> bool:
        """Whether it is named like a part of a CSV or TSV output, whose form is known."""
        name = (
            (self.member or self.path.name).rpartition("/")[2].removesuffix(self.compression or "")
        )
        return bool(re.fullmatch(r"part-\d{5,}\.[ct]sv", name))


@frozen
class Column:
    name: str
    type: str
    #: A declared type rejects what it can't hold; a guessed one widens.
    declared: bool = False
    date_format: str | None = None
    #: The currency or percent sign that its numbers carry.
    unit: str | None = None
    #: Its own decimal mark, while that of the files is in doubt.
    decimal: str | None = None
    #: Set while no value has shown the type, or a part of it: the shape in JSON, with null there.
    open_shape: str | None = None


@frozen
class Recipe:
    """The settings that all the files of an input share. Each split carries them."""

    format: str
    columns: tuple[Column, ...]
    nulls: tuple[str, ...] | None = None
    #: JSON keys whose column has another name.
    renamed: tuple[tuple[str, str], ...] = ()
    #: What keys that turn up late are read as, where the workflow asks for text throughout.
    all_text: bool = False
    #: Whether a column that turns up late is added. It needn't be if no job would pass it on.
    late_columns: bool = True
    #: Where the rows are written in the workflow: each one's values, as text.
    rows: tuple[tuple[str | None, ...], ...] = ()


@frozen
class Source:
    """An opened input: its files, and all that was declared or detected about them."""

    recipe: Recipe
    files: tuple[InputFile, ...]
    options: dict[str, object]
    #: Notes on a reading that is right. Whatever may be wrong is an ambiguity.
    warnings: tuple[str, ...]
    ambiguities: tuple[Ambiguity, ...] = ()
    #: The settings as JSON and the listed files, from which it can be opened again.
    origin: tuple[str, tuple[InputFile, ...]] = ("", ())
    #: For an extract of a database, what it is of.
    wanted: "Wanted | None" = None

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
        return sum(map(self.estimated_size_of, self.files))

    @property
    def notes(self) -> list[str]:
        stops = (f"{each} Jobs that depend on it stop." for each in self.ambiguities)
        return [*self.warnings, *stops]

    def is_streamed(self, file: InputFile) -> bool:
        """Whether a file's text can only be decoded from its start."""
        if self.format in ("parquet", "xlsx"):
            return self.format == "xlsx"
        return file.layout.document or not file.is_seekable or file.layout.encoding != "utf-8"

    def estimated_size_of(self, file: InputFile) -> int:
        is_compressed = self.format in ("parquet", "xlsx") or file.compression
        return file.size * (_EXPANSION if is_compressed else 1)

    def widened(self, widen: Widen) -> "Source":
        columns = {column.name: column for column in self.recipe.columns}
        for name, type_ in widen.types.items():
            column = columns.get(name, Column(name, type_))
            columns[name] = replace(
                column,
                type=type_,
                open_shape=widen.shapes.get(name),
                decimal=widen.decimal or column.decimal,
            )
        return replace(
            self,
            recipe=replace(self.recipe, columns=tuple(columns.values())),
            files=tuple(_with_spare_columns(file, widen.types) for file in self.files),
            ambiguities=self.ambiguities + ((widen.ambiguity,) if widen.ambiguity else ()),
        )


def _with_spare_columns(file: InputFile, names: Iterable[str]) -> InputFile:
    old = file.layout
    count = max((n for n, name in enumerate(old.spare, 1) if name in names), default=0)
    if not count:
        return file
    layout = replace(
        old,
        names=old.names + old.spare[:count],
        spare=old.spare[count:],
        padding=max(0, old.padding - count),
        least_fields=old.least_fields or len(old.names),
    )
    return replace(file, layout=layout)


@frozen
class Fragment:
    """A range of one file: bytes of its text, or Parquet row groups."""

    file: InputFile
    start: int
    end: int
    stored_bytes: int
    first: bool
    last: bool
    #: The range can't be read from the file itself, but from scratch files, `chunks`.
    is_streamed: bool = False
    chunks: tuple[Path, ...] = ()
    #: The file's lines that come before it, which are counted only for a `line_column`.
    lines_before: int = 0

    @property
    def unpacked_bytes(self) -> int:
        return sum(self.file.layout.groups[self.start : self.end]) or self.end - self.start

    @property
    def stored_range(self) -> tuple[int, int | None]:
        """The file's bytes that it depends on. None is the file's end."""
        return (0, None) if self.is_streamed or self.file.layout.groups else (self.start, self.end)

    def linked(self) -> "Fragment":
        """A copy with chunks of its own to release."""
        chunks = (link(chunk, chunk.with_name(uuid.uuid4().hex)) for chunk in self.chunks)
        return replace(self, chunks=tuple(chunks))

    def release(self) -> None:
        for chunk in self.chunks:
            chunk.unlink(missing_ok=True)


@frozen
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
            fragment.release()


def distinct_names(texts: Iterable[str]) -> tuple[str, ...]:
    """Names that differ in more than letter case, and from the engine's own."""
    spaced = (re.sub("[\0\ufeff\ufdd0]", " ", text) for text in texts)
    given = [re.sub("^__+", "_", " ".join(unicodedata.normalize("NFC", t).split())) for t in spaced]
    # A made-up name never takes the place of a real one, wherever that stands.
    taken, used, names = {name.lower() for name in given}, {""}, []
    for number, name in enumerate(given, 1):
        if name.lower() in used:
            base = name or f"column{number}"
            numbered = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
            name = next(each for each in numbered if each.lower() not in taken)
        taken.add(name.lower())
        used.add(name.lower())
        names.append(name)
    return tuple(names)
