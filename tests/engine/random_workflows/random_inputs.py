"""Random inputs: their rows for the interpreter, and their files for the engine."""

import io
import json
from dataclasses import dataclass

import pyarrow
import pyarrow.parquet

from tests.engine.random_workflows.values import AWKWARD, SQL_TYPES, Table

ARROW_TYPES = {
    "int": pyarrow.int64(),
    "float": pyarrow.float64(),
    "text": pyarrow.string(),
    "bool": pyarrow.bool_(),
    "date": pyarrow.date32(),
    "decimal": pyarrow.decimal128(38, 2),
    "list": pyarrow.list_(pyarrow.string()),
}
FORMAT_KINDS = {
    "parquet": list(SQL_TYPES),
    "csv": ["int", "float", "text", "bool", "date", "decimal"],
    "jsonl": ["int", "text", "bool", "list"],
}
NUMBERS = ["1", "2", "-7", "", "9007199254740993", "lots"]
WORDS = ["a", "", "the cats", "Running and runs", "日本", "привет МИР", "é"]


@dataclass(frozen=True)
class Input:
    document: dict
    files: dict
    table: Table


def random_input(random, name):
    format_ = random.choice(["parquet", "parquet", "csv", "jsonl", "lines", "lines"])
    size = random.choice([0, 1, *range(8, 26)])
    table = lines(random, size) if format_ == "lines" else records(random, size, format_)
    document = {"path": name, "format": format_}
    if format_ == "csv":
        document["header"] = True
    if format_ in ("csv", "jsonl"):
        document["nulls"] = []  # NaN is a value here
        document["types"] = {n: SQL_TYPES[kind] for n, kind in table.columns.items()}
    cuts = sorted(random.randint(0, len(table.rows)) for _ in range(random.randint(0, 2)))
    parts = [table.rows[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    files = {f"{name}/{n}": WRITERS[format_](table.columns, rows) for n, rows in enumerate(parts)}
    return Input(document, files, table)


def records(random, size, format_):
    allowed = FORMAT_KINDS[format_]
    kinds = [kind for kind in ("int", "text", "float") if kind in allowed]
    columns = dict(zip("abcde", kinds + random.choices(allowed, k=2), strict=False))
    # Few values a column, so that keys repeat.
    values = {
        n: random.choices(AWKWARD[kind], k=random.randint(3, 8)) for n, kind in columns.items()
    }
    # Only its records name the columns of a JSON file.
    size = max(size, format_ == "jsonl")
    return Table(columns, [{n: random.choice(values[n]) for n in columns} for _ in range(size)])


def lines(random, size):
    """Two record types in one file, and some lines of neither."""

    def line():
        fields = [random.choice(pool) for pool in (WORDS, NUMBERS, WORDS)]
        return ",".join(fields[: random.choice([1, 2, 2, 3, 3, 3])])

    return Table({"line": "text"}, [{"line": line()} for _ in range(size)])


def as_parquet(columns, rows):
    schema = pyarrow.schema({name: ARROW_TYPES[kind] for name, kind in columns.items()})
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), file, row_group_size=6)
    return file.getvalue()


def as_csv(columns, rows):
    def field(value):
        if isinstance(value, str):
            return '"' + value.replace('"', '""') + '"'
        return "" if value is None else str(value)

    records = [columns, *(map(field, row.values()) for row in rows)]
    return "".join(",".join(record) + "\n" for record in records)


WRITERS = {
    "parquet": as_parquet,
    "csv": as_csv,
    "jsonl": lambda columns, rows: "".join(json.dumps(row) + "\n" for row in rows),
    "lines": lambda columns, rows: "".join(row["line"] + "\n" for row in rows),
}
