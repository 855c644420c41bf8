"""Cutting, unpacking, sampling, and files that change."""

import bz2
import gzip
import lzma
import os
import pickle
import random
import subprocess
import sys

import pyarrow as pa
import pytest

from engine import inputs
from engine.inputs import limits, scanner
from engine.sql.connection import connect
from tests.engine.inputs.scanning import open_at, scan_source

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def connection(scratch):
    scratch.mkdir(exist_ok=True)
    with connect([scratch]) as connection:
        yield connection


def read(connection, split, scratch, columns):
    return inputs.read_split(connection, split, columns, numbered=True, max_bad=2)


def test_lines_are_exact(scan):
    result = scan('\ufeffa\r\n\n "b\x00\x0b\u2028 \rc\n\nd', "t.log")
    assert result.column("line") == ["a", "", ' "b\x00\x0b\u2028 ', "c", "", "d"]


def test_undecodable_lines_are_bad_records_and_bytes_are_kept(scan):
    result = scan(b"\xc3\xa9\n\xe9\n", "t.log")
    assert (result.column("line"), result.bad_lines) == (["é"], [2])
    assert "encoding" in result.bad_records[0].remedy
    assert scan(b"\xe9\n", "t.log", encoding="cp1252").rows == [("é",)]
    assert scan(b"\xe9\n\n", "t.log", format="bytes").rows == [(b"\xe9",), (b"",)]


def test_lines_of_many_files(scan):
    files = {"a": "top\nx", "b": "", "c": "top\né\ny\n".encode("utf-16")}
    assert scan(files, skip=1, file_column="f").rows == [("x", "a"), ("é", "c"), ("y", "c")]


@pytest.mark.parametrize("compression", PACKERS)
def test_packed_files_of_several_members(scan, compression):
    pack = PACKERS[compression]
    assert scan(pack(b"a,b\n1,x\n") + pack(b"2,y\n"), f"t.csv.{compression}").column("a") == [1, 2]


@pytest.mark.parametrize("compression", PACKERS)
def test_a_packed_file_that_is_cut_short_fails(scan, compression):
    data = PACKERS[compression](random.Random(1).randbytes(5000).hex().encode())
    with pytest.raises(inputs.InputError, match="cut short"):
        scan(data[:-20], f"t.log.{compression}")


def test_a_large_packed_file_is_unpacked_as_it_is_needed(save, scratch):
    source = open_at(save(gzip.compress(b"0123456789\n" * 1_000_000, 1), "t.log.gz"))
    count = 0
    for split in inputs.plan_splits(source, 2**20, scratch):
        (chunk,) = scratch.iterdir()
        assert chunk.stat().st_size < 2**20 + 20
        assert split.continues == (count > 0)
        split.release()
        count += 1
    assert count == 11


@pytest.mark.parametrize("size", [1, 11, 2**20 - 1, 2**20, 2**20 + 1, 3 * 2**19])
def test_a_packed_file_is_cut_where_the_plain_one_is(save, scratch, size):
    text = b"0123456789\r\n" * (20 if size < 100 else 300_000)
    plain, packed = (
        [split.fragments[0] for split in inputs.plan_splits(open_at(file), size, scratch)]
        for file in (save(text, "t.log"), save(gzip.compress(text, 1), "t.log.gz"))
    )
    assert [f.chunks[0].read_bytes() for f in packed] == [text[f.start : f.end] for f in plain]
    assert len(list(scratch.iterdir())) == len(packed)


@pytest.mark.parametrize("name", ["t.txt", "t.txt.gz"])
@pytest.mark.parametrize(("lines", "sizes"), [(209, [1000, 1090]), (211, [1000, 1000, 110])])
def test_a_sliver_at_a_files_end_joins_the_split_before(save, scratch, name, lines, sizes):
    text = b"123456789\n" * lines
    source = open_at(save(gzip.compress(text) if "gz" in name else text, name))
    fragments = [split.fragments[0] for split in inputs.plan_splits(source, 1000, scratch)]
    assert [fragment.end - fragment.start for fragment in fragments] == sizes


def test_quoted_newlines_are_cut_between_records(save, scratch):
    note = '"first, line\n9,looks like a record\nsays ""hi""\n7,last"'
    source = open_at(save("id,note\n" + "".join(f"{n},{note}\n" for n in range(3000))))
    result = scan_source(source, scratch, 9_999)
    assert result.column("id") == list(range(3000))
    assert (result.splits > 15, result.joins) == (True, 0)


def test_a_wrong_cut_is_joined(save, scratch):
    note = "9,y\n" * 20_000
    result = scan_source(open_at(save(f'id,note\n1,"{note}"\n2,ok\n')), scratch, 30_000)
    assert result.rows == [(1, note), (2, "ok")]
    assert result.joins > 0


def test_many_small_files_share_splits(save, scratch):
    source = open_at(save({f"{n:04}.csv": f"n\n{n}\n" for n in range(1200)}), file_column="f")
    result = scan_source(source, scratch)
    assert result.rows == [(n, f"{n:04}.csv") for n in range(1200)]
    assert result.splits < 20
    assert len(pickle.dumps(next(inputs.plan_splits(source, 1, scratch)))) < 2000


@pytest.mark.parametrize(
    ("files", "column", "lines"),
    [
        ({"a.csv": 'k,v\n"x\n",1\nbad\n\ny,2\n', "b.csv": "v,k\n3,z\n"}, "k", [2, 6, 2]),
        ({"a.log": "x\ny", "b.log": "z\n"}, "line", [1, 2, 1]),
        ({"a.json": '[\n{"k":1},\n\n{"k":2}]', "b.json": '\nbad\n{"k":3}'}, "k", [2, 4, 3]),
    ],
)
def test_records_are_located(save, connection, scratch, files, column, lines):
    split = inputs.join_splits(*inputs.plan_splits(open_at(save(files)), 1000, scratch))
    reading = read(connection, split, scratch, [column])
    numbers = [
        n for (n,) in connection.execute(f"SELECT __record FROM {reading.rows()}").fetchall()
    ]
    first, second = files
    places = [(place.file, place.line) for place in reading.locate(numbers[::-1])]
    assert places[::-1] == list(zip([first, first, second], lines, strict=True))


def test_rejects_are_capped_and_the_first_are_kept(save, connection, scratch):
    source = open_at(save("a,b\n1,1\nx,1\n1\nx,1\n1\n1,1\n"), types={"a": "bigint"})
    reading = read(connection, next(inputs.plan_splits(source, 1000, scratch)), scratch, ["a"])
    assert ([reject.place.line for reject in reading.bad_records], reading.records) == ([3, 4], 6)


@pytest.mark.parametrize("change", ["replace", "rewrite", "delete"])
def test_a_file_that_changed_is_refused(save, connection, scratch, change):
    path = save("a\n1\n2\n")
    (split,) = inputs.plan_splits(open_at(path), 1000, scratch)
    listed = path.stat().st_mtime_ns
    path.write_text("a\n1\n5\n3\n" if change == "replace" else "a\n3\n4\n")
    os.utime(path, ns=(listed, listed + (change == "rewrite") * 10**9))
    if change == "delete":
        path.unlink()
    with pytest.raises(inputs.InputError, match=r"t\.csv: the file changed"):
        read(connection, split, scratch, ["a"])


def test_a_lost_chunk_is_never_a_short_result(save, connection, scratch):
    (split,) = inputs.plan_splits(open_at(save(gzip.compress(b"x\ny\n"), "t.gz")), 1000, scratch)
    next(scratch.glob("*.chunk")).write_bytes(b"x\n")
    with pytest.raises(inputs.InputError, match="lost"):
        read(connection, split, scratch, ["line"])


@pytest.mark.parametrize("size", [1000, 10**7])
@pytest.mark.parametrize("name", ["t.log", "t.csv"])
def test_a_line_past_the_limit_is_refused(save, scratch, monkeypatch, name, size):
    monkeypatch.setattr(limits, "LINE_BYTES", 100_000)
    with pytest.raises(inputs.InputError, match=rf"{name} line \d.*longer than the limit"):
        scan_source(open_at(save("x\n" * 10 + "y" * 300_000 + "\n", name)), scratch, size)


def test_a_sample_is_the_first_good_rows(save, connection, scratch):
    rows = "".join(f'{n},"{"x" * 500}\ny"\n' for n in range(2000))
    source = open_at(
        save({"a.csv": "n,t\nbad\n", "b.csv.gz": gzip.compress(f"n,t\n{rows}".encode())})
    )
    reading = inputs.sample(connection, source, 700, scratch)
    assert connection.execute(f"SELECT n FROM {reading.rows()}").fetchall() == [
        (n,) for n in range(700)
    ]
    reading.close()
    assert not list(scratch.iterdir())


def test_opening_text_does_not_import_arrow(save):
    script = (
        "import sys, pathlib\nfrom engine.inputs.spec import InputSpec\n"
        "from engine.inputs.detect.opening import open_input\n"
        "for path in sys.argv[1:]:\n"
        "    open_input(InputSpec(path=path), None, {}, pathlib.Path())\n"
        "print('pyarrow' in sys.modules)"
    )
    paths = [save("a,b\n1,2\n"), save("x\n", "t.log")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths]).strip() == b"False"


@pytest.mark.parametrize("seed", range(12))
def test_random_lines_read_back_across_the_scanners_batches(scan, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(scanner, "_BATCH_ROWS", rng.choice([1, 2, 5]))
    marks = [
        b"a",
        b'"',
        b",",
        b"\0",
        b"\x1f",
        b"\xef\xbb\xbf",
        b"NA",
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\n",
    ]
    files = {name: b"".join(rng.choices(marks, k=rng.randrange(60))) for name in "abc"}
    result = scan(files, size=25, format="bytes", file_column="f")
    assert result.rows == [(line, name) for name in files for line in files[name].splitlines()]
