"""Holds the compiled writer to the rule for quotes, on random texts."""

import re
import tempfile
from pathlib import Path

import pyarrow as pa

from engine.ops import Spelling
from engine.output_formats.writing import write_rows
from engine.sql.connection import connect, scan

LETTERS = [*"abcé€\0" * 9, *' \t,;|"#\r\n\x1a\x01']
CONNECTION = connect()


def field(text, separators):
    if text is None or not re.search(rf'[{separators}"#\r\n\x1a]|^[ \t]|[ \t]\Z|^\Z', text):
        return text or ""
    return '"{}"'.format(text.replace('"', '""'))


def try_once(rng):
    count, separator = rng.choice([0, 1, 9, 2100]), rng.choice(",;|\t")
    columns = {}
    for number in range(rng.randint(1, 3)):
        letters = rng.choice([LETTERS, "ab", '"', "a "])
        texts = [None, *("".join(rng.choices(letters, k=rng.randrange(20))) for _ in range(9))]
        columns[f"c{number}"] = rng.choices(texts[: rng.randint(1, 10)], k=count)
    table = pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
    with CONNECTION.cursor() as connection, tempfile.TemporaryDirectory() as folder:
        rows, types = scan(connection, table), dict.fromkeys(columns, "VARCHAR")
        path = Path(folder, "part")
        assert write_rows(connection, rows, types, "csv", path, Spelling(separator)) == count
        written = path.read_bytes().decode()
    separators = separator if len(columns) > 1 else ",;|\t\x01"
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    assert written == "".join(
        separator.join(field(text, separators) for text in line) + "\n" for line in lines
    )
