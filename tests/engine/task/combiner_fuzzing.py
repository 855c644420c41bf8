"""Holds the compiled combiner to SQL on random rows."""

import datetime
import math
import tempfile
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from engine.combine import CombineQuery
from engine.ops import HELD_ROW, Partitioning, prune
from engine.sql import syntax
from engine.sql.arrow import HeldTexts
from engine.sql.connection import connect, scan
from engine.steps.lowering.aggregation import aggregation
from engine.task import combiner
from engine.task.combiner.merging import Merger

TEXTS = ["", " ", "a", "a\0", "é", "x" * 4, "x" * 12, "x" * 12 + "y", "x" * 13, "x" * 16, "x" * 99]
DOUBLES = [0.0, 0.1, -19.99, 1 / 3, 5e-324, 0.5e-9, 1999999.9999999998, 2e6, 2e6 + 0.1, 2e9 + 0.01]
DOUBLES += [-2e14 - 0.5, 2.0**52 + 1, 2.0**63, 9.9e18, 1e19, 1e300, math.inf, -math.inf, math.nan]
#: For each type: Arrow's, and values at its edges.
TYPES = {
    "VARCHAR": (pa.string(), TEXTS),
    "BOOLEAN": (pa.bool_(), [False, True]),
    "TINYINT": (pa.int8(), [-128, -1, 0, 1, 127]),
    "SMALLINT": (pa.int16(), [-(2**15), 0, 13, 2**15 - 1]),
    "INTEGER": (pa.int32(), [-(2**31), -1, 0, 13, 2**31 - 1]),
    "BIGINT": (pa.int64(), [-(2**63), -1, 0, 13, 2**32, 2**63 - 1]),
    "DECIMAL(4,1)": (pa.decimal128(4, 1), [Decimal("-999.9"), Decimal(0), Decimal("0.1")]),
    "DECIMAL(9,2)": (pa.decimal128(9, 2), [Decimal("-0.01"), Decimal("9999999.99")]),
    "DECIMAL(18,3)": (pa.decimal128(18, 3), [Decimal("-" + "9" * 15), Decimal("0.001")]),
    "DATE": (pa.date32(), [datetime.date(1, 1, 1), datetime.date(1970, 1, 1), datetime.date.max]),
    "TIMESTAMP": (pa.timestamp("us"), [datetime.datetime.min, datetime.datetime.max]),
    "DOUBLE": (pa.float64(), DOUBLES),
}
KEYS = [type_ for type_ in TYPES if type_ != "DOUBLE"] + ["VARCHAR"] * 5
AVERAGED = ("INTEGER", "BIGINT", "DECIMAL(9,2)", "DECIMAL(18,3)", "DOUBLE")
CONNECTION = connect()


class Scope:
    combine = True

    def __init__(self, columns):
        self.columns = columns


def random_column(rng, type_, rows):
    arrow, values = TYPES[type_]
    values = rng.sample(values, rng.randint(1, len(values))) + [None] * rng.randint(0, 2)
    if rng.random() < 0.5 and type_ in ("VARCHAR", "BIGINT", "DOUBLE"):
        many = {
            "VARCHAR": lambda: f"{rng.choice(TEXTS)}{rng.randrange(rows)}",
            "BIGINT": lambda: rng.randrange(rows) << rng.choice([0, 32]),
            "DOUBLE": lambda: round(
                rng.uniform(-1, 1) * 10 ** rng.randrange(20), rng.randrange(12)
            ),
        }
        values += [many[type_]() for _ in range(rows)]
    return pa.array(rng.choices(values, k=rows), arrow)


def random_call(rng, column, type_):
    functions = ["count"] + ["min", "max"] * (type_ != "VARCHAR") + ["avg"] * (type_ in AVERAGED)
    functions += ["sum"] * 2 * (type_.endswith(("INT", ")")) or type_ in AVERAGED)
    call = rng.choice([f"{function}({column})" for function in functions] + ["count(*)"])
    return call + rng.choice(["", "", " FILTER (k0 IS NULL)", f" FILTER (hash({column}) % 2 = 0)"])


def try_once(rng):
    rows = rng.choice([0, 1, 40, 256, 700, 3000, 40_000 if rng.random() < 0.2 else 257])
    keys = {f"k{n}": rng.choice(KEYS) for n in range(rng.randint(1, 3))}
    values = {f"v{n}": rng.choice([*TYPES, "DOUBLE", "DOUBLE"]) for n in range(2)}
    calls = [random_call(rng, *rng.choice(list(values.items()))) for _ in range(rng.randint(0, 5))]
    nodes = {f"r{n}": syntax.parse(call) for n, call in enumerate(calls)}
    link = aggregation(Scope(keys | values), list(keys), nodes)
    (start, _, *ends), _ = prune(link.ops, frozenset(link.columns))
    query = start.query()
    assert isinstance(query, CombineQuery), calls

    table = pa.table({c: random_column(rng, type_, rows) for c, type_ in (keys | values).items()})
    held = {
        key: HeldTexts(table[key].cast(rng.choice([pa.string(), pa.string_view()])))
        for key, type_ in keys.items()
        if type_ == "VARCHAR" and rng.random() < 0.6
    }
    by = frozenset(rng.sample(list(keys), rng.randint(1, len(keys))))
    how = Partitioning("key", uses=by, count=rng.choice([1, 3, 256]))
    most_bytes = rng.choice([1, 20_000, 1 << 23, 1 << 23])
    with CONNECTION.cursor() as connection, tempfile.TemporaryDirectory() as folder:
        numbered = (
            f"SELECT *, row_number() OVER () - 1 AS {HELD_ROW} FROM {scan(connection, table)}"
        )
        kept = f"(FROM ({numbered}) WHERE hash({HELD_ROW}) % 8 < {rng.choice([8, 8, 5, 0])})"
        file = combiner.write(connection, kept, held, query, how, Path(folder, "f"), most_bytes)
        partials = pa.ipc.open_file(file.path).read_all()
        partials.validate(full=True)
        ours, theirs = scan(connection, partials), query.over(kept)
        if most_bytes < 1 << 23:
            # Adding the rests in another order may change a last digit, or a zero's sign.
            for end in ends:
                ours, theirs = end.query().over(ours), end.query().over(theirs)
        found, wanted = (listed(connection, sql, list(keys)) for sql in (ours, theirs))
        merging_is_that_of_sql(connection, partials, ends[0].query(), list(keys), rng)
        if how.count > 1:
            each_key_has_one_partition(partials, file.starts, by)
    assert len(found) == len(wanted), calls
    for one, other in zip(found, wanted, strict=True):
        assert all(is_same(one[c], other[c], most_bytes < 1 << 23) for c in other), (one, other)


def merging_is_that_of_sql(connection, partials, merge, keys, rng):
    """Some rows come twice, in slices, as a reduce task's do."""
    partials = pa.concat_tables([partials, partials.slice(rng.randint(0, len(partials)))])
    merged = merged_in_turn([partials], merge, rng)
    merged.validate(full=True)
    cut = rng.randint(0, len(partials))
    earlier = merged_in_turn([partials[:cut]], merge, rng)
    resumed = merged_in_turn([earlier, partials[cut:]], merge, rng)
    assert repr(listed_in_order(connection, resumed)) == repr(listed_in_order(connection, merged))
    found = listed(connection, merge.after_groups.over(scan(connection, merged)), keys)
    wanted = listed(connection, merge.over(scan(connection, partials)), keys)
    for one, other in zip(found, wanted, strict=True):
        assert all(is_same(one[c], other[c], roughly=True) for c in other), (one, other)
    with Merger(partials.schema, merge, 1) as cramped:
        assert len(merged) < 300 or not cramped.took(partials.to_reader())


def merged_in_turn(tables, merge, rng):
    with Merger(tables[-1].schema, merge, 1 << 25) as merger:
        for table in tables:
            assert merger.took(table.to_reader(rng.choice([100, 9999])))
            merger.table()  # taking a copy changes nothing
        return merger.table()


def listed_in_order(connection, table):
    return connection.sql(f"FROM {scan(connection, table)}").to_arrow_table().to_pylist()


def listed(connection, rows, keys):
    query = f"FROM {rows} ORDER BY {', '.join(keys)}"
    return connection.sql(query).to_arrow_table().to_pylist()


def is_same(one, other, roughly):
    if isinstance(one, float) and isinstance(other, float):
        return repr(one) == repr(other) or math.isclose(one, other, rel_tol=1e-12 * roughly)
    return one == other


def each_key_has_one_partition(partials, starts, by):
    partitions = defaultdict(set)
    for batch, own in zip(partials.to_batches(), starts, strict=True):
        assert (own[0], own[-1], sorted(own)) == (0, len(batch), list(own))
        keys = list(zip(*(batch[key].to_pylist() for key in by), strict=True))
        for number in range(len(own) - 1):
            for key in keys[own[number] : own[number + 1]]:
                partitions[key].add(number)
    assert all(len(numbers) == 1 for numbers in partitions.values())
