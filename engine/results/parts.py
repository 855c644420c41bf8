"""An output's part files as SQL, with the types that the engine wrote."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from ninja.errors import HttpError

from engine.inputs.formats.json import shapes
from engine.sql.connection import Connection, connect, scan
from engine.sql.text import literal, name
from mrweb.runs.models import Output

MEMORY = 512 * 2**20
LONGEST_ROW = 32 * 2**20
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
NUMBER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")
TIME = re.compile(r"DATE|TIMESTAMP[A-Z_ ]*")


@dataclass(frozen=True)
class Part:
    path: Path
    rows: int


@dataclass(frozen=True)
class Result:
    """An output without the ORM, so that it can be a cache's key and go to another thread."""

    folder: Path
    format: str
    columns: tuple[tuple[str, str], ...]
    partition_by: tuple[str, ...]
    parts: tuple[Part, ...]
    published: str  # tells apart two runs that had the same id, around a restore

    @classmethod
    def of(cls, output: Output) -> "Result":
        layout = json.loads(output.layout)
        folder = output.run.out / output.name
        if not folder.is_dir():
            raise HttpError(410, f"The files of {output.name} are gone. Run the workflow again.")
        columns = layout["columns"]
        if output.format == "lines":  # they are shown as they were written
            columns |= {key: "VARCHAR" for key in columns if key not in layout["partition_by"]}
        return cls(
            folder,
            output.format,
            tuple(columns.items()),
            tuple(layout["partition_by"]),
            tuple(Part(folder / part["path"], part["rows"]) for part in layout["parts"]),
            str(output.run.ended_at),
        )

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def stored(self) -> dict[str, str]:
        return {column: kind for column, kind in self.columns if column not in self.partition_by}


@contextmanager
def opened(result: Result) -> Iterator[tuple[Connection, Path]]:
    """A connection that can reach only this output and a scratch folder, and that folder."""
    with TemporaryDirectory(prefix="reading-", dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        scratch = Path(folder)
        with connect([result.folder, scratch], MEMORY, scratch / "spill") as connection:
            yield connection, scratch


def select(connection: Connection, result: Result, parts: Sequence[Part] | None = None) -> str:
    """A query for the rows of `parts` (by default all), in order. Its columns are c0, c1, …"""
    paths = [str(part.path) for part in parts or result.parts if part.rows]
    values = []
    for index, (column, kind) in enumerate(result.columns):
        if not paths:
            value = "NULL"
        elif column in result.partition_by:
            value = _folder_value(result.partition_by[::-1].index(column) + 2)
        else:
            value = f"s{list(result.stored).index(column)}"
            if result.format == "csv" and NUMBER.fullmatch(kind):
                value = f"nullif({value}, '')"  # how bad records spell an unknown line
        values.append(f"CAST({value} AS {kind}) AS c{index}")
    source = _read(connection, result, paths) if paths else "range(0)"
    return f"SELECT {', '.join(values)} FROM {source}"


def _folder_value(depth: int) -> str:
    # Unlike hive_partitioning, this ignores any x=1 folder above the output.
    text = f"split_part(split_part(part, '/', -{depth}), '=', 2)"
    return f"url_decode(nullif({text}, {literal(NULL_FOLDER)}))"


def _read(connection: Connection, result: Result, paths: list[str]) -> str:
    """The files' columns as s0, s1, …, and the file's path as `part`."""
    if result.format == "lines":
        return scan(connection, lambda: _lines(paths))
    stored = result.stored
    common = f"{literal(paths)}, hive_partitioning = false, filename = '\x01part'"
    if result.format == "parquet":
        source = f"read_parquet({common})"
    elif result.format == "jsonl":
        types = {column: shapes.readable(kind) for column, kind in stored.items()}
        source = (
            f"read_json({common}, format = 'newline_delimited', columns = {_struct(types)}, "
            f"maximum_object_size = {LONGEST_ROW})"
        )
    else:
        separator = "\t" if result.format == "tsv" else ","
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


def _lines(paths: list[str]) -> Any:
    """DuckDB's CSV reader can't take lines verbatim, so they come through Arrow."""
    import pyarrow

    schema = pyarrow.schema({"s0": pyarrow.string(), "part": pyarrow.string()})

    def batches() -> Iterator[Any]:
        for path in paths:
            with Path(path).open(encoding="utf-8", errors="replace", newline="\n") as file:
                while lines := [line.removesuffix("\n") for line in file.readlines(2**20)]:
                    yield pyarrow.record_batch([lines, [path] * len(lines)], schema)

    return pyarrow.RecordBatchReader.from_batches(schema, batches())
