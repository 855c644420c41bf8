"""Files as people save them give the clean file's rows, or a stop that names its setting."""

import gzip
import io
import zipfile
import zlib
from datetime import datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.inputs import InputError, limits
from engine.inputs.detect import tables
from tests.engine.inputs.scanning import open_at, scan_source

AB = [("a", 10), ("b", 20)]
GROUPS = [("n", "a", 12), ("n", "b", 25), ("s", "c", 7), ("s", "d", 41)]
GROUPED = "area,item,v\nn,a,12\nn,b,25\n{},37\ns,c,7\ns,d,41\n{},48\n{},85\n"
LEFT_OUT = {
    "total": ("k,v\na,10\nb,20\nTotal,30\n", AB, [4]),
    "no label": ("k,v\na,10\nb,20\n,30\n", AB, [4]),
    "a word that we don't know": ("k,v\na,10\nb,20\nJumla kuu,30\n", AB, None),
    "on top": ("k,v\nTotal,30\na,10\nb,20\n", AB, [2]),
    "set apart, with a note": ("k,v\na,10\nb,20\n\nИтого,30\nMade by Al\n", AB, [5, 6]),
    "subtotals": (GROUPED.format("n Total,", "s Total,", "Grand Total,"), GROUPS, [4, 7, 8]),
    "subtotals with every cell": (
        GROUPED.format("n,Subtotal", "s,Subtotal", "All,Total"),
        GROUPS,
        [4, 7, 8],
    ),
    "a group of one": (
        "area,item,v\nn,a,12\nn,Sum,12\ns,c,7\ns,d,41\ns,Sum,48\n",
        [GROUPS[0], *GROUPS[2:]],
        [3, 6],
    ),
    "a dated note": ("k,v\na,10\nb,20\n\nExported on,2026-01-31\n2026-02-01\n", AB, [5, 6]),
    "a header in quotes": ('k,v\na,10\n"k","v"\nb,20\n', AB, [3]),
    "bare subtotals": (GROUPED.format("n,", "s,", ","), GROUPS, [4, 7, 8]),
    "subtotals with every cell, and a word that we don't know": (
        "area,item,v\nn,a,12.25\nn,b,25.5\nn,Jumla,37.75\ns,c,7.1\ns,d,41\ns,Jumla,48.1\n"
        "Jumla,,85.85\n",
        [("n", "a", 12.25), ("n", "b", 25.5), ("s", "c", 7.1), ("s", "d", 41)],
        [4, 7, 8],
    ),
    "bare subtotals, most of one row": (
        "area,item,v\nn,a,12.25\nn,,12.25\ns,c,7.1\ns,d,141.33\ns,,148.43\nw,e,5\nw,,5\n,,165.68\n",
        [("n", "a", 12.25), ("s", "c", 7.1), ("s", "d", 141.33), ("w", "e", 5)],
        [3, 6, 8, 9],
    ),
    "with an average": (
        "k,v,price\na,100.25,2\nb,210.5,4\n,310.75,3\n",
        [("a", 100.25, 2), ("b", 210.5, 4)],
        [4],
    ),
    "a short sum beside a number that is none": (
        "k,v,w\na,1,966\nb,4,523\n,5,272\n",
        [("a", 1, 966), ("b", 4, 523)],
        None,
    ),
    "a sum by chance above": (
        "k,v\na,1\nb,2\nc,3\nd,4\nSum,10\n",
        [("a", 1), ("b", 2), ("c", 3), ("d", 4)],
        [6],
    ),
    "rounded": (
        "k;v\na;10,33\nb;20,33\nc;1,33\n;32,00\n",
        [("a", 10.33), ("b", 20.33), ("c", 1.33)],
        [5],
    ),
    "in the id column": ("id,v\n1,10\n2,20\nTotal,30\n", [(1, 10), (2, 20)], [4]),
    "note": ("k,v\na,10\nb,20\n\nSource: our own count\n", AB, [5]),
    "padded notes": ("k,v\na,10\nb,20\n,\nSource: census,\n* estimated,\n", AB, [5, 6]),
    "joined files": ("\ufeffk,v\na,10\n\ufeffk,v\nb,20\n", AB, [3]),
    "units": ("depth,temp\nm,°C\n5,11.5\n10,9.5\n", [(5, 11.5), (10, 9.5)], [2]),
}


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_rows_that_are_not_data_are_left_out_and_shown(scan, kind):
    content, rows, lines = LEFT_OUT[kind]
    result = scan(content)
    assert (result.rows, result.bad_records) == (rows, [])
    assert result.stops == ([] if lines else ["extra_rows"])
    assert not lines or (result.left_out == len(lines) and result.warned(f"t.csv line {lines[0]}"))


def test_a_setting_keeps_them(scan):
    assert scan(LEFT_OUT["total"][0], extra_rows="keep").column("v") == [10, 20, 30]


@pytest.mark.parametrize(
    "content",
    [
        "firm,country,staff\nShell,GB,90\nEni,IT,33\nTotal,FR,101\n",
        "k,v\na,10\nb,20\nc,30\n",
        "k,v\napple,1\npear,2\nbanana,3\n",
        "id,k,v\n1,a,10\n2,b,20\n3,,30\n",
        "day,v\n2026-01-01,1234\n2026-01-02,4321\n2026-01-03,5555\n",
        "film,n\nAlien,1\nHeat,5\nTotal Recall,3\n",
        "k,v\na,1\nb,2\n\nc,\n",
        "k,v\na,1234.56\nb,0\nc,1234.56\n",
        "k,v\na,unknown\nb,1\nc,2\n",
        "n,agent,fee,v\n,Ann,19.99,9000\n1,Bob,2.25,\n,007,,9000\n",
    ],
)
def test_rows_that_only_resemble_them_are_data(save, scratch, content):
    result = scan_source(open_at(save(content)), scratch)
    assert (len(result.rows), result.stops) == (3, [])


@pytest.mark.parametrize(
    "rows",
    [
        "inf,1\n,2\n1.5,4\n" * 10,
        "a,3\n,1\nb,2\n,6\nc,7\n,4\n",
        "d,11\nd,0\nc,3\nb,10\nc,24\n",
        "".join(f"a,{v}\n" for v in (3, 2**53 + 1, 2**53 + 1, -7, 2**53 + 1, 2**53 + 1, 1, 2)),
        "a,0\nb,19.99\nc,19.99\nd,0\ne,29.98\nf,29.98\n",
        "".join(f"2026-01-0{n},{v}\n" for n, v in enumerate((1.25, 12.5, 13.75, 7.1, 41, 48.1), 1)),
        "".join(f"{7 * n % 23},{n * n % 19}\n" for n in range(200)),
    ],
)
def test_a_row_like_those_of_the_data_is_data_though_it_adds_up(save, scratch, rows):
    result = scan_source(open_at(save(f"k,n\n{rows}")), scratch)
    assert (len(result.rows), result.stops) == (rows.count("\n"), [])


@pytest.mark.parametrize("label", ["Gesamtergebnis", ""])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_a_total_far_down(save, scratch, label, name):
    numbers = [n * 37 % 1000 for n in range(9000)]
    rows = "".join(f"Kunde Nummer {n};Köln;{v},50\n" for n, v in enumerate(numbers))
    content = f"k;ort;v\n{rows}{label};;{sum(numbers) + 4500},00\n".encode("cp1252")
    source = open_at(save(gzip.compress(content) if "gz" in name else content, name))
    result = scan_source(source, scratch, 100_000)
    assert (sum(result.column("v")), result.left_out) == (sum(numbers) + 4500, 1)
    assert result.warned("line 9,002", "total")


def test_each_of_many_files_may_have_its_own(save, scratch, monkeypatch):
    monkeypatch.setattr(tables, "_FIRST_FILES", 1)
    rows = "".join(f"item {n},{n % 7}.5\n" for n in range(490))
    tops, ends = (
        ["", "", "", "", ",kg\n", "Total,1715\n"],
        ["", "Jumla,1715\n", ",1715\n", "\nBy Al\n", "", ""],
    )
    files = {f"{n}.csv": f"k,v\n{top}{rows}{ends[n]}" for n, top in enumerate(tops)}
    result = scan_source(open_at(save(files)), scratch)
    assert (sum(result.column("v")), result.left_out, result.stops) == (6 * 1715, 5, [])


def test_a_file_too_large_to_add_up_asks(save, scratch, monkeypatch):
    monkeypatch.setattr(limits, "SEARCHED_BYTES", 50_000)
    path = save("k,v\n" + "abcdef,7\n" * 30_000 + ",210000\n")
    assert "line 30,002" in str(open_at(path).ambiguities[0])
    assert len(scan_source(open_at(path, extra_rows="drop"), scratch).rows) == 30_000


def test_the_header_far_down(save, scratch):
    result = scan_source(open_at(save(("k,v\n" + "abcdef,7\n" * 30_000) * 2)), scratch)
    assert (sum(result.column("v")), result.left_out) == (420_000, 1)


@pytest.mark.parametrize("count", [3, 40, 400])
def test_several_tables_stop_until_one_is_chosen(save, scratch, count):
    first = "k,v\n" + "".join(f"a{n},{n * n + 5}\n" for n in range(count))
    path = save(first + "\nx,y,z\n" + "p,1,2\n" * 30)
    (ambiguity,) = open_at(path).ambiguities
    above, below = (scan_source(open_at(path, **c.applied({})), scratch) for c in ambiguity.choices)
    assert (list(above.columns), len(above.rows), above.stops) == (["k", "v"], count, [])
    assert (list(below.columns), len(below.rows), below.stops) == (["x", "y", "z"], 30, [])


def column(*texts, separator="\t"):
    return f"k{separator}v\n" + "".join(f'x{separator}"{text}"\n' for text in texts)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (("1.234", "2.500"), [1.234, 2.5]),
        (("$9.50", "$1,200.00", "-$30.25", "($1.00)"), [9.5, 1200, -30.25, -1]),
        (("9,50 €", "1.200,00 €"), [9.5, 1200]),
        (("$1", "€2"), ["$1", "€2"]),
        (("9%", "100%", "25 %", "0.7%"), [0.09, 1, 0.25, 0.007]),
        (("1.5", "NaN", "-"), [1.5, None, None]),
        (("09:30", "1:05 PM"), [time(9, 30), time(13, 5)]),
        (("9:30", "100:00"), [timedelta(hours=9.5), timedelta(hours=100)]),
        (
            ("2025-10-26 02:30:00+02", "2025-10-26T00:50Z", "20251026T061500+0530"),
            [datetime(2025, 10, 26, 0, minute) for minute in (30, 50, 45)],
        ),
    ],
)
def test_values(scan, texts, values):
    result = scan(column(*texts))
    assert (result.column("v"), result.stops) == (values, [])


@pytest.mark.parametrize("separator", "\t;")
def test_thousands_or_decimals(scan, separator):
    content = column("1.234", "2.500", "900", separator=separator)
    assert scan(content).stops == ["decimal"]
    assert sum(scan(content, decimal=",").column("v")) == 4634


def test_a_formulas_noise_fits_a_decimal(scan):
    result = scan(column("3.3000000000000003", "3.333"), types={"v": "decimal(18,2)"})
    assert (result.column("v"), result.bad_lines) == ([Decimal("3.30")], [3])
    assert "bad_records" not in result.bad_records[0].remedy


@pytest.mark.parametrize(
    ("content", "names", "last"),
    [
        (
            "id,name,v1,v2\n1,ash,x,y\n4,fir,x,y\n2,elm,x\n3,oak\n",
            "id name v1 v2",
            (3, "oak", None, None),
        ),
        ('"ctrl"\t"dose"\n"g1"\t5\t50\n"g2"\t6\t60\n', "column1 ctrl dose", ("g2", 6, 60)),
        ("yr,sun,\n" + "2001,5,\n" * 400 + "2002,6,est\n", "yr sun column3", (2002, 6, "est")),
        ('"ctrl" "dose"\n"g1" 5 50\n"g2" 6 60\n', "column1 ctrl dose", ("g2", 6, 60)),
        ("qty,,column2\n1,2,3\n", "qty column2_2 column2", (1, 2, 3)),
        ("id,name\n1,'ash'\n2,'elm'\n", "id name", (2, "elm")),
    ],
    ids=["short rows", "row names", "rarely filled", "spaces", "made-up name", "single quotes"],
)
def test_shapes(scan, content, names, last):
    result = scan(content, size=1000)
    assert (list(result.columns), result.rows[-1]) == (names.split(), last)
    assert (result.bad_records, result.stops) == ([], [])


def test_a_file_cut_short_has_a_bad_record(scan):
    assert scan("id,name,v\n" + "1,yew,x\n" * 1000 + "1001,ye", size=3000).bad_lines == [1002]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Иванов", "Петров"]),
        ("cp1250", ["Łódź", "Kraków"]),
        ("cp1252", ["café crème", "cafè crème"]),
        ("cp1252", ["Muñoz", "José"]),
        ("cp1252", ["Zoë", "Al"]),
        ("cp1252", ["Città", "Forlì"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京", "大阪"]),
    ],
)
def test_code_pages(save, scratch, encoding, words):
    for name in ("t.csv", "t.log"):
        path = save("\n".join(["name", *words * 100]).encode(encoding), name)
        result = scan_source(open_at(path), scratch)
        assert (result.rows[-2:], result.stops) == ([(word,) for word in words], [])


def test_a_zip_is_read_like_a_folder(scan, monkeypatch):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("jan.csv", "k,v\na,10\n")
        archive.writestr("feb.csv", "k,v\nb,20\n")
        archive.writestr("__MACOSX/._jan.csv", b"\0\5\x16\7")
    result = scan(buffer.getvalue(), "t.zip", file_column="f")
    assert result.rows == [("b", 20, "feb.csv"), ("a", 10, "jan.csv")]
    monkeypatch.setattr("engine.storage.listing.ZIP_MEMBERS", 2)
    with pytest.raises(InputError, match="more than the limit"):
        scan(buffer.getvalue(), "t.zip")


def test_hadoops_codecs_are_unpacked_or_refused(scan):
    assert scan(zlib.compress(b"k,v\na,10\nb,20\n"), "t.csv.deflate").rows == AB
    assert scan(pa.compress(b"k,v\na,10\nb,20\n", "lz4", asbytes=True), "t.csv.lz4").rows == AB
    for name in ("part-0.snappy", "part-0.lz4"):
        with pytest.raises(InputError, match=name):
            scan(b"\0\0\0\x05\0\0\0\x07\x05\x10hello", name)


def test_half_floats(scan):
    halves = pa.array([1.5], pa.float32()).cast(pa.float16())
    pq.write_table(pa.table({"id": [1], "h": halves}), buffer := io.BytesIO())
    assert scan(buffer.getvalue(), "t.parquet").rows == [(1, 1.5)]


def test_names_in_a_folder(scan):
    files = {
        "month=02/a.csv": "v\n1\n",
        "month=11/_b.csv": "v\n2\n",
        "_SUCCESS": "",
        "_s.json": "{}",
    }
    assert scan(files).rows == [(1, 2), (2, 11)]
    assert scan({"zip=02134/a.csv": "v\n1\n"}).rows == [(1, "02134")]
