import io
from datetime import datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.inputs import InputError, sample
from engine.sql.connection import connect
from tests.engine.inputs.scanning import open_at, scan_source


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), row_group_size=2)
    return buffer.getvalue()


def test_types_are_kept_and_row_groups_are_splits(save, scratch):
    data = parquet(n=range(5), price=[Decimal("1.50")] * 5, tags=[["a"]] * 5)
    source = open_at(save(data, "t.parquet"))
    result = scan_source(source, scratch, 1)
    assert result.columns == {"n": "BIGINT", "price": "DECIMAL(3,2)", "tags": "VARCHAR[]"}
    assert (result.rows, result.splits) == ([(n, Decimal("1.50"), ["a"]) for n in range(5)], 3)
    assert len(scan_source(source, scratch, columns=[]).rows) == 5


def test_files_are_matched_by_name_and_no_value_is_altered(scan):
    files = {
        "a.parquet": parquet(n=[1], id=[2**60 + 1], note=[None]),
        "b.parquet": parquet(ID=[0.5], note=[7], n=[1.5]),
        "c.parquet": parquet(n=pa.array([], pa.int32())),
    }
    assert scan(files).rows == [(1.0, str(2**60 + 1), None), (1.5, "0.5", 7)]


def test_a_declared_type_rejects_by_row_number(scan):
    result = scan(parquet(n=[1.0, 2.0, 2.5]), "t.parquet", types={"n": "bigint"})
    assert (result.rows, result.bad_lines) == ([(1,), (2,)], [3])


def test_a_file_that_is_cut_short_is_refused(scan):
    with pytest.raises(InputError, match=r"t\.parquet: it is damaged"):
        scan(parquet(n=[1])[:-5], "t.parquet")


def test_far_dates_in_sparks_timestamps_are_kept(scan):
    moments = [datetime(9999, 12, 31), datetime(1600, 1, 1, 0, 0, 0, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": moments}), buffer := io.BytesIO(), **options)
    assert scan(buffer.getvalue(), "t.parquet").column("t") == moments


def test_parquets_own_intervals_are_read(scan, tmp_path):
    rows = "VALUES (INTERVAL '2 days 1.5 seconds'), (NULL)"
    duckdb.connect().execute(f"COPY ({rows}) TO '{tmp_path}/own.parquet'")
    result = scan((tmp_path / "own.parquet").read_bytes(), "t.parquet")
    assert result.rows == [(timedelta(days=2, seconds=1.5),), (None,)]


def test_a_sample_of_long_texts_has_the_first_rows(save, scratch):
    texts = [f"{n:0500}" for n in range(3000)]
    pq.write_table(pa.table({"t": texts}), buffer := io.BytesIO())
    with connect() as connection:
        reading = sample(connection, open_at(save(buffer.getvalue(), "t.parquet")), 50, scratch)
        rows = connection.execute(f"FROM {reading.rows()}").fetchall()
    assert rows == [(text,) for text in texts[:50]]
