"""Whether two programs wrote the same rows, told from a digest of each output."""

import math
from pathlib import Path
from typing import TypedDict

import duckdb

from engine.sql.connection import one_row
from engine.sql.text import literal

# The columns of each work's outputs. A double may differ in its last digits, as sums do when
# they are added in another order; all else must be equal.
OUTPUTS = {
    "feed": {
        "errors": "device varchar, port bigint, readings bigint, errors bigint",
        "signals": "region varchar, status varchar, readings bigint, weakest bigint",
        "rates": "device varchar, port bigint, rate double",
        "states": "device varchar, state varchar, readings bigint, retrains bigint",
    },
    "orders": {
        "customers": "customer varchar, orders bigint, revenue decimal",
        "products": "product varchar, units bigint, price double",
        "days": "day date, revenue decimal",
        "countries": "country varchar, status varchar, orders bigint, dearest decimal",
    },
    "log": {
        "statuses": "status bigint, hits bigint",
        "paths": "path varchar, hits bigint, bytes bigint",
        "clients": "client varchar, errors bigint",
        "days": "day date, hits bigint, bytes bigint",
    },
    "words": {"words": "word varchar, n bigint"},
    "pagerank": {"ranks": "page bigint, rank double"},
    "asof": {"priced": "id bigint, amount decimal, rate double"},
    "pivot": {"units": ", ".join(["product varchar", *(f"c{n} bigint" for n in range(8))])},
    "sql": {"customers": "customer varchar, orders bigint, revenue decimal"},
    "sort": {"sorted": "key varchar, id bigint, payload varchar"},
}
_ORDERED = {"sorted"}


class Digest(TypedDict):
    rows: int
    exact: int  # the sum of the rows' hashes
    inexact: list[float]  # each double column's sum, weighted by the rows' hashes


Answer = dict[str, Digest]


def read(work: str, out: Path) -> Answer:
    return {name: digest(out / name, columns) for name, columns in OUTPUTS[work].items()}


def differing(answer: Answer, expected: Answer) -> list[str]:
    """The names of the outputs that disagree."""
    return [name for name in expected if not _agree(answer[name], expected[name])]


def _agree(ours: Digest, theirs: Digest) -> bool:
    return (ours["rows"], ours["exact"]) == (theirs["rows"], theirs["exact"]) and all(
        math.isclose(a, b, rel_tol=1e-11)
        for a, b in zip(ours["inexact"], theirs["inexact"], strict=True)
    )


def digest(folder: Path, columns: str) -> Digest:
    parts = sorted(str(part) for part in folder.glob("part-*"))
    if not parts:
        return Digest(rows=0, exact=0, inexact=[])
    types = dict(column.split() for column in columns.split(", "))
    exact = [name for name, type_ in types.items() if type_ != "double"]
    if folder.name in _ORDERED:
        exact.append("row_number() OVER ()")
    weighted = [f"fsum({name} * (1 + h % 1000))" for name in types if name not in exact]
    query = f"""
        SELECT count(*), coalesce(sum(h), 0), {", ".join(f"coalesce({w}, 0)" for w in weighted)}
        FROM (
            SELECT *, hash(concat_ws(',', {", ".join(exact)})) AS h
            FROM read_csv({literal(parts)}, columns = {types}, header = true,
                auto_detect = false, hive_partitioning = false)
        )"""
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        rows, hashes, *sums = one_row(connection, query)
    return Digest(rows=rows, exact=hashes, inexact=sums)
