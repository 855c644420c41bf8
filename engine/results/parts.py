"""An output's part files as SQL, with the types that the engine wrote."""

import functools
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from engine.frozen import frozen
from engine.inputs.formats.json import shapes
from engine.ops import Spelling
from engine.output_formats import SEPARATORS
from engine.sql.connection import Connection, connect, scan
from engine.sql.text import literal, name

MEMORY = 512 * 2**20
LONGEST_ROW = 32 * 2**20
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
NUMBER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
TIME = re.compile(r"DATE|TIMESTAMP[A-Z_ ]*")


@frozen
class PartFile:
    path: Path
    rows: int


@frozen
class Parts:
    """An output's files. Equal values stand for equal rows, so one can be a cache's key."""

    folder: Path
    format: str
    columns: tuple[tuple[str, str], ...]
    partition_by: tuple[str, ...]
    parts: tuple[PartFile, ...]
    #: When it was written, since another run may come to have the same folder.
    published: int
    scratch: Path | None
    spelling: Spelling
    #: The file that has it as a sheet.
    workbook: Path | None
    #: As in its report. An output of 0.1.0 has none.
    keys: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    ranking: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def stored(self) -> dict[str, str]:
        return {column: kind for column, kind in self.columns if column not in self.partition_by}


@contextmanager
def opened(output: Parts) -> Iterator[tuple[Connection, Path]]:
    """A connection that can reach only this output and a scratch folder, and that folder."""
    with TemporaryDirectory(prefix="reading-", dir=output.scratch) as folder:
        scratch = Path(folder)
        with connect([output.folder, scratch], MEMORY, scratch / "spill") as connection:
            yield connection, scratch


def select(connection: Connection, output: Parts, parts: Sequence[PartFile] | None = None) -> str:
    """A query for the rows of `parts` (by default all), in order. Its columns are c0, c1, …"""
    paths = [str(part.path) for part in parts or output.parts if part.rows]
    values = []
    for index, (column, kind) in enumerate(output.columns):
        if not paths:
            value = "NULL"
        elif column in output.partition_by:
            value = _folder_value(output.partition_by[::-1].index(column) + 2)
        else:
            value = f"s{list(output.stored).index(column)}"
            if output.format == "csv" and NUMBER.fullmatch(kind):
                value = f"nullif({value}, '')"  # how bad records spell an unknown line
            if output.spelling.decimal == "," and NUMBER.fullmatch(kind):
                value = f"replace({value}, ',', '.')"
        values.append(f"CAST({value} AS {kind}) AS c{index}")
    source = _read(connection, output, paths) if paths else "range(0)"
    return f"SELECT {', '.join(values)} FROM {source}"


def _folder_value(depth: int) -> str:
    # Unlike hive_partitioning, this ignores any x=1 folder above the output.
    text = f"split_part(split_part(part, '/', -{depth}), '=', 2)"
    return f"url_decode(nullif({text}, {literal(NULL_FOLDER)}))"


def _read(connection: Connection, output: Parts, paths: list[str]) -> str:
    """The files' columns as s0, s1, …, and the file's path as `part`."""
    if output.format == "lines":
        return scan(connection, lambda: _lines(paths))
    stored = output.stored
    common = f"{literal(paths)}, hive_partitioning = false, filename = '\x01part'"
    if output.format == "parquet":
        source = f"read_parquet({common})"
    elif output.format == "jsonl":
        types = {column: shapes.readable(kind) for column, kind in stored.items()}
        source = (
            f"read_json({common}, format = 'newline_delimited', columns = {_struct(types)}, "
            f"maximum_object_size = {LONGEST_ROW})"
        )
    else:
        separator = output.spelling.separator or SEPARATORS[output.format]
        source = (
            f"read_csv({common}, auto_detect = false, header = true, delim = '{separator}', "
            f"""quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, """
            f"max_line_size = {LONGEST_ROW}, buffer_size = {LONGEST_ROW}, "
            f"columns = {_struct(dict.fromkeys(stored, 'VARCHAR'))})"
        )
    renamed = (f"{name(column)} AS s{index}" for index, column in enumerate(stored))
    return f'(SELECT {", ".join(renamed)}, "\x01part" AS part FROM {source})'


def _struct(columns: dict[str, str]) -> str:
    return "{" + ", ".join(f"{name(key)}: {literal(kind)}" for key, kind in columns.items()) + "}"


def unpacked(part: Path) -> BinaryIO:
    if part.suffix not in (".gz", ".zst"):
        return part.open("rb")
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(part))


def plain_csv(output: Parts) -> Iterator[bytes] | None:
    """The parts' own bytes without their headers, if those are whole rows with commas."""
    spelling = output.spelling
    is_plain = (output.format, spelling.separator or ",", spelling.decimal) == ("csv", ",", ".")
    if not is_plain or output.partition_by or any("\n" in column for column in output.stored):
        return None

    def blocks() -> Iterator[bytes]:
        for part in output.parts:
            with unpacked(part.path) as file:
                file.readline()
                yield from iter(functools.partial(file.read, 2**20), b"")

    return blocks()


def _lines(paths: list[str]) -> Any:
    """DuckDB's CSV reader can't take lines verbatim, so they come through Arrow."""
    import pyarrow

    schema = pyarrow.schema({"s0": pyarrow.string(), "part": pyarrow.string()})

    def batches() -> Iterator[Any]:
        for path in paths:
            with io.TextIOWrapper(unpacked(Path(path)), "utf-8", "replace", "\n") as file:
                while lines := [line.removesuffix("\n") for line in file.readlines(2**20)]:
                    yield pyarrow.record_batch([lines, [path] * len(lines)], schema)

    return pyarrow.RecordBatchReader.from_batches(schema, batches())
