"""Gives an input's rows their files and lines, and lists those that a trace found."""

import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from engine.inputs import InputFile, Source, streams
from engine.inputs.source import Column
from engine.ops import RECORD, Count, Join, Query, Select, prune
from engine.results.reading import Output, RunFolder
from engine.sql.connection import Connection, one_row, scan
from engine.sql.expressions import Effects, Expression
from engine.sql.text import literal, name
from engine.sql.types import Schema
from engine.trace.answer import Answer, Line
from engine.trace.boundaries import FILE, LINE, PLACE, TEXT, reading
from engine.trace.graph import Segment

SHOWN = 100
_LONGEST_SHOWN = 2_000
_FOLDER, _PART = "lines", "part-00000.parquet"
_COLUMNS = {"input": "VARCHAR", "file": "VARCHAR", "line": "BIGINT", "text": "VARCHAR"}
_BATCH = 8_192


def with_places(source: Source) -> Source:
    """As `file_column` and `line_column` would make it. A Parquet file's rows count as lines."""
    own = source.files[0].layout.line_column
    added = [Column(c, PLACE[c], declared=True) for c in ((FILE,) if own else (FILE, LINE))]
    files = tuple(
        replace(
            file,
            constants=(*file.constants, (FILE, file.name)),
            layout=replace(file.layout, line_column=own or LINE),
        )
        for file in source.files
    )
    recipe = replace(source.recipe, columns=(*source.recipe.columns, *added), late_columns=False)
    return replace(source, recipe=recipe, files=files)


def placing(source: Source, own: Schema, segment: Segment) -> tuple[Schema, Select]:
    """The hidden columns to read, and what makes those of PLACE from them.

    TEXT is null where it can be read from the file afterwards. A record that isn't text is shown
    by the values that the job read, since reading more could make it a bad one.
    """
    number = source.files[0].layout.line_column or LINE
    text = Expression("NULL::VARCHAR")
    if source.format == "lines":
        text = Expression.column("line")
    elif not all(_is_text(source, file) for file in source.files):
        ops = [*(op for each in segment.steps for op in each.ops), reading(segment.used)]
        read = [column for column in own if column in prune(ops, frozenset())[1]]
        pairs = ", ".join(f"{literal(column)}, {name(column)}" for column in read)
        text = Expression(f"CAST(json_object({pairs}) AS VARCHAR)", frozenset(read))
    hidden = {FILE: PLACE[FILE], number: PLACE[LINE]}
    return hidden, Select({LINE: Expression.column(number), TEXT: text})


def looked_up(source: Source) -> tuple[Count, Join]:
    """For an input of lines, in place of `placing`: what reads the places, and what fetches them.

    Until then a row carries only its record's number, which lets the scanner split its line.
    """
    number = source.files[0].layout.line_column or LINE
    reads = frozenset({FILE, number, "line", RECORD})
    places = f"SELECT {FILE}, {name(number)} AS {LINE}, line AS {TEXT} FROM (SELECT {RECORD} FROM "
    return (
        Count("-1", Query("SELECT count(*) FROM (FROM ", " LIMIT 0)", reads, Effects.NONE)),
        Join(places, ") JOIN ", f" USING ({RECORD})", frozenset({RECORD})),
    )


def _is_text(source: Source, file: InputFile) -> bool:
    return source.format in ("bytes", "csv", "jsonl", "json") and not file.layout.document


def collect(
    connection: Connection,
    sources: Mapping[str, Source],
    found: Mapping[str, Sequence[Path]],
    into: Path,
    answer: Answer,
) -> None:
    """Writes the lines, each once and in order, and puts the first in the answer."""
    types = ", ".join(f"{column} {type_}" for column, type_ in _COLUMNS.items())
    connection.execute(f"CREATE TABLE found ({types}); CREATE TABLE fetched ({types})")
    for input_, files in found.items():
        if files:
            paths = literal(list(map(str, files)))
            connection.execute(
                f"INSERT INTO found SELECT {literal(input_)}, {FILE}, {LINE}, max({TEXT}) FROM "
                f"read_parquet({paths}, hive_partitioning = false) GROUP BY ALL"
            )
    textless = "SELECT DISTINCT input, file FROM found WHERE text IS NULL"
    files_by_name = {(n, file.name): file for n, source in sources.items() for file in source.files}
    for key in connection.execute(textless).fetchall():
        query = "SELECT line FROM found WHERE input = ? AND file = ? ORDER BY line"
        numbers = connection.execute(query, key).fetchnumpy()["line"].tolist()
        for batch in _texts(sources[key[0]], files_by_name[key], numbers):
            view = scan(connection, batch)
            connection.execute(f"INSERT INTO fetched SELECT ?, ?, * FROM {view}", key)
            connection.unregister(view)
    (into / _FOLDER).mkdir(parents=True, exist_ok=True)
    part = literal(str(into / _FOLDER / _PART))
    every = "FROM found WHERE text IS NOT NULL UNION ALL FROM fetched"
    connection.execute(f"COPY (FROM ({every}) ORDER BY input, file, line) TO {part}")
    listed = f"read_parquet({part}, hive_partitioning = false)"
    (answer["lines"],) = one_row(connection, f"SELECT count(*) FROM {listed}")
    first = f"SELECT * REPLACE (left(text, {_LONGEST_SHOWN}) AS text) FROM {listed} LIMIT {SHOWN}"
    answer["first"] = [
        Line(input=input_, file=file, line=line, text=text)
        for input_, file, line, text in connection.execute(first).fetchall()
    ]


def lines_output(into: Path, count: int, scratch: Path | None = None) -> Output:
    """All the lines that a trace found, to be read and downloaded as any output is."""
    report = {"format": "parquet", "columns": _COLUMNS, "partition_by": []}
    return RunFolder(into, scratch).output(
        _FOLDER, report | {"parts": [{"path": _PART, "rows": count}]}
    )


def text_at(source: Source, file: InputFile, number: int) -> str | None:
    """A line as it stands in a file of text, though it may be no record. None is past the end."""
    if source.format != "lines" and not _is_text(source, file):
        return ""
    return next((str(b["text"][0]) for b in _texts(source, file, [number])), None)


def _texts(source: Source, file: InputFile, numbers: Sequence[int]) -> Iterator[pa.Table]:
    """The records that start at these lines, which rise. One of CSV may have several lines."""
    dialect = file.layout.dialect
    quote = dialect.quote if source.format == "csv" else b""
    lines, texts, at = list[int](), list[str](), 0
    with contextlib.closing(_blocks(file)) as blocks:
        passed, record = 0, b""
        for block in blocks:
            count = streams.count_lines(block)
            if numbers[at] <= passed + count:
                own, index = block.splitlines(keepends=True), 0
                while at < len(numbers) and numbers[at] <= passed + count and index < count:
                    index = index if record else numbers[at] - passed - 1
                    record, index = record + own[index], index + 1
                    if not quote or not _is_open(record, quote, dialect.separator, dialect.escape):
                        lines.append(numbers[at])
                        texts.append(record.rstrip(b"\r\n").decode("utf-8-sig", "backslashreplace"))
                        record, at = b"", at + 1
            passed += count
            if len(lines) >= _BATCH:
                yield pa.table({"line": lines, "text": texts})
                lines, texts = [], []
            if at == len(numbers):
                break
    if lines:
        yield pa.table({"line": lines, "text": texts})


def _is_open(record: bytes, quote: bytes, separator: bytes, escape: bytes) -> bool:
    """Whether it ends inside a quoted field. A quote within an unquoted one is only text."""
    if quote not in record:
        return False
    if escape:
        record = record.replace(escape * 2, b"").replace(escape + quote, b"")
    is_open = False
    for field in record.split(separator):
        if is_open or field.lstrip(b" \t").startswith(quote):
            is_open ^= field.count(quote) % 2 == 1
    return is_open


def _blocks(file: InputFile) -> Generator[bytes, None, None]:
    """The file's text in blocks of whole lines."""
    rest = b""
    with contextlib.closing(streams.text_blocks(file, file.layout.encoding)) as blocks:
        for block, _ in blocks:
            rest += block
            # A carriage return at the very end may be the first half of a line end.
            end = rest.rfind(b"\n") + 1 or rest.rfind(b"\r", 0, -1) + 1
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest if rest.endswith(b"\r") else rest + b"\n"


def traced_lines(into: Path) -> Iterator[tuple[str, int, str]]:
    """The file, the number and the whole text of each line that a trace found."""
    from pyarrow import parquet

    for batch in parquet.ParquetFile(into / _FOLDER / _PART).iter_batches(_BATCH):
        yield from zip(*(batch[c].to_pylist() for c in ("file", "line", "text")), strict=True)
