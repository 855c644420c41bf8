"""Ordinary inputs that other tools have got wrong."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def test_quoted_newline_at_a_cut(scan):
    assert scan('id,note\n1,"x\n9,y\nz"\n2,ok\n').rows == [(1, "x\n9,y\nz"), (2, "ok")]


def test_type_changes_late(scan):
    result = scan("code,amt\n" + "7,1\n" * 150_000 + "X7,0.5\n", size=200_000)
    assert result.columns == {"code": "VARCHAR", "amt": "DOUBLE"}
    assert (len(result.rows), sum(result.column("amt"))) == (150_001, 150_000.5)


def test_leading_zeros(scan):
    assert scan("zip,n\n02134,1\n2134,10\n02134,2\n").column("zip") == ["02134", "2134", "02134"]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_bom_in_some_files(scan, names):
    result = scan({f"{names[0]}.csv": "k,v\nx,1\n", f"{names[1]}.csv": "\ufeffk,v\nx,2\n"})
    assert list(result.columns) == ["k", "v"]
    assert sorted(result.rows) == [("x", 1), ("x", 2)]


def test_data_equal_to_the_header(scan):
    result = scan({"a.csv": "word\ncat\nword\n", "b.csv": "word\ndog\n"}, header=True)
    assert result.column("word") == ["cat", "word", "dog"]


def test_columns_in_another_order(scan):
    result = scan({"a.csv": "qty,price\n1,100\n", "b.csv": "price,qty\n200,2\n"})
    assert result.rows == [(1, 100), (2, 200)]


def test_empty_files(scan):
    files = {"a.csv": "", "b.csv.gz": gzip.compress(b""), "c.csv": "k,v\n", "d.csv": "k,v\nx,5\n"}
    result = scan(files | {"e.csv.gz": b"", "f.csv": "\ufeff\n\n", "g.csv": "k,v"})
    assert (result.rows, result.warnings) == ([("x", 5)], [])


def test_one_bad_json_line(scan):
    result = scan('{"v":1}\n{"v":.5}\n{"v":4}\n', "t.jsonl")
    assert (result.rows, result.bad_lines) == ([(1,), (4,)], [2])
    assert result.bad_records[0].text == '{"v":.5}'


def test_another_tools_output_folder(scan):
    def part(*numbers):
        pq.write_table(pa.table({"n": numbers}), buffer := io.BytesIO())
        return buffer.getvalue()

    files = {"part-0.parquet": part(1, 2), "part-1.parquet": part(3), "_SUCCESS": ""}
    result = scan(files | {".part-0.parquet.crc": "crc", "_temporary/0/x.parquet": part(9)})
    assert result.column("n") == [1, 2, 3]


def test_csv_spectrum(scan, shared_data):
    paths = sorted((shared_data / "csv-spectrum/csvs").glob("*.csv"))
    assert len(paths) >= 11
    for path in paths:
        result = scan(path.read_bytes(), types="varchar")
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text())
        assert [dict(zip(result.columns, row, strict=True)) for row in result.rows] == expected
