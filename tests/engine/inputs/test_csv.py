"""Tables as people and spreadsheets save them."""

import bz2
from datetime import date

import pytest

from engine.inputs import InputError
from tests.engine.inputs.scanning import open_at, scan_source

CLEAN = "name,day,amount\nZoë,2026-01-31,1234.5\nAl,2026-02-01,-2\nBo,2026-02-02,\n"
ROWS = [
    ("Zoë", date(2026, 1, 31), 1234.5),
    ("Al", date(2026, 2, 1), -2.0),
    ("Bo", date(2026, 2, 2), None),
]
SEMICOLONS = CLEAN.replace(",", ";")
QUIETLY = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace("1234.5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234.5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace(",-2", ",\u22122"),
    "negative in brackets": CLEAN.replace(",-2", ",(2.00)"),
    "trailing minus": CLEAN.replace(",-2", ",2.00-"),
    "quoted decimal comma": CLEAN.replace("1234.5", '"1234,5"'),
    "hive": CLEAN.replace(",", "\x01"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\nAl", "\n\n  \nAl") + "\n\n\x1a",
    "separator rows": CLEAN.replace("\nAl", "\n,,\nAl") + ",,\n,,\n",
    "spaces": CLEAN.replace(",", " ,  ").replace("\n", " \n"),
    "spaces around quotes": CLEAN.replace("Al,2026-02-01", '  "Al" ,  "2026-02-01"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "trailing separator in the header": CLEAN.replace("amount", "amount,"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "sep line": "sep=;\n" + SEMICOLONS,
    "NA": CLEAN.replace("02,\n", "02,NA\n"),
}
WITH_A_WARNING = {
    "cp1252": (CLEAN.encode("cp1252"), "encoding"),
    "title": ("Sales, 2026\n\n" + SEMICOLONS, "skip"),
    "padded title": ("Sales,,\n,,\n" + CLEAN, "skip"),
    "title with no gap": ("Sales\n" + CLEAN, "skip"),
    "year for a title": ("2026\n\n" + CLEAN, "skip"),
    "comments": ("# Exported: 2026-03-01\n# By: a, b, c\n" + CLEAN, "skip"),
    "details": ("Account,123\nFrom,2026-01-01\n\n" + CLEAN, "skip"),
    "group names": ("Who,,Values\n" + CLEAN, "skip"),
}


@pytest.mark.parametrize("form", QUIETLY)
def test_an_ordinary_file_reads_as_the_clean_one(scan, form):
    result = scan(QUIETLY[form])
    assert result.columns == {"name": "VARCHAR", "day": "DATE", "amount": "DOUBLE"}
    assert (result.rows, result.bad_records, result.warnings) == (ROWS, [], [])


@pytest.mark.parametrize("form", WITH_A_WARNING)
def test_what_is_passed_over_or_decoded_is_told_unless_an_option_says_it(scan, form):
    content, option = WITH_A_WARNING[form]
    result = scan(content)
    assert (list(result.columns), result.rows) == (["name", "day", "amount"], ROWS)
    assert result.warned("t.csv", option)
    settled = scan(content, **result.source.options)
    assert (settled.rows, settled.warnings) == (ROWS, [])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a\n1,5\n2,25\n", [(1.5,), (2.25,)]),
        ("id,tags\n1,a|b|c|d\n2,e|f|g|h\n", [(1, "a|b|c|d"), (2, "e|f|g|h")]),
        ("a;b\nx, y, z;1\nu, v, w;2\n", [("x, y, z", 1), ("u, v, w", 2)]),
        ("name\nAl\nBo\nCy; Di\n", [("Al",), ("Bo",), ("Cy; Di",)]),
        (",a\n0,5\n1,6\n", [(0, 5), (1, 6)]),
        (",a,b\n0,x,y\n1,z,w\n", [(0, "x", "y"), (1, "z", "w")]),
        ("#,a\n1,5\n2,6\n", [(1, 5), (2, 6)]),
        ("land,2019,2020\nx,1,2\n", [("x", 1, 2)]),
        ('a,b\n1,5" nail\n2,"x"\n3,7" nail\n', [(1, '5" nail'), (2, "x"), (3, '7" nail')]),
        ('a,b\n1,"say \\"hi\\", Al"\n2,"x"\n', [(1, 'say "hi", Al'), (2, "x")]),
        ('a,b\n1,"C:\\"\n2,"x"\n', [(1, "C:\\"), (2, "x")]),
        ("a,b\n1,'x, y'\n2,'z'\n", [(1, "x, y"), (2, "z")]),
        ("a,b\n1,'90s\n2,rock 'n'\n", [(1, "'90s"), (2, "rock 'n'")]),
        ('a\tb\n1\t"Weird" Al\n2\t"x\n', [(1, '"Weird" Al'), (2, '"x')]),
        ('a,b\n1," kept "\n2,""\n3,\n', [(1, " kept "), (2, ""), (3, None)]),
        ('"a","b"\n"1","x"\n"2",""\n"",""\n', [(1, "x"), (2, None)]),
        ("a,b\nx,1\n\ufeffy,2\n", [("x", 1), ("\ufeffy", 2)]),
    ],
)
def test_layouts_that_look_like_others(scan, content, rows):
    result = scan(content)
    assert (result.rows, result.bad_records) == (rows, [])


def test_names_are_made_distinct(scan):
    result = scan('a,A,,"two\nlines",__record\n1,2,3,4,5\n')
    assert list(result.columns) == ["a", "A_2", "column3", "two lines", "_record"]


def test_a_first_row_of_data_is_kept(scan):
    result = scan("x,1\ny,2\n")
    assert result.rows == [("x", 1), ("y", 2)]
    assert result.warned("line 1", "column1", "header: true")


def test_columns_names_a_file_without_a_header(scan):
    columns = {"k": "varchar", "v": "integer"}
    result = scan({"a.txt": "x,1\n", "b.txt": "K,V\ny,2\n", "c.txt": "z,3"}, columns=columns)
    assert result.columns == {"k": "VARCHAR", "v": "INTEGER"}
    assert (result.rows, result.warnings) == ([("x", 1), ("y", 2), ("z", 3)], [])
    assert scan("a,b\nx,1\n", columns=columns, header=True).rows == [("x", 1)]
    assert scan("", columns=columns).rows == []


def test_files_may_differ_in_case_dialect_and_columns(scan):
    files = {"a.csv": "k,v\nx,1.5\n", "b/c.csv": "V;extra;K\r\n2,5;e;y\r\n".encode("utf-16")}
    result = scan(files, file_column="file")
    assert result.rows == [("x", 1.5, None, "a.csv"), ("y", 2.5, "e", "b/c.csv")]
    assert result.warned("a.csv", "lacks extra")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.bz2"])
def test_a_totals_row_above_blank_rows_is_left_out(scan, name):
    content = b"k,v\nx,1\ny,2\nTotal:,3\n,\n"
    result = scan(bz2.compress(content) if name.endswith("bz2") else content, name)
    assert result.column("v") == [1, 2]
    assert result.warned(name, "line 4", "is a total")


def test_bad_records_have_their_line_text_and_reason(scan):
    content = b'Title\n\na,b\n1,"x\ny"\n2\n3,x,y\n\nq,x\n4,"x"y\n5,"open\n6,ok\n'
    result = scan(content, types={"A": "bigint"})
    assert (result.rows, result.records) == ([(1, "x\ny"), (6, "ok")], 7)
    assert [(r.place.line, r.text, r.column) for r in result.bad_records] == [
        (6, "2", None),
        (7, "3,x,y", None),
        (9, "q,x", "a"),
        (10, '4,"x"y', None),
        (11, '5,"open', None),
    ]
    assert result.bad_records[0].reason == "it has 1 field, not 2"
    assert result.bad_records[2].reason == 'a is "q", not a bigint'
    assert "never closes" in result.bad_records[4].reason


def test_bytes_of_another_encoding_are_rejected_not_altered(scan):
    result = scan(b"a,b\n1,\xe9\n2,\xc3\xa9\n", encoding="utf-8")
    assert (result.rows, result.bad_lines) == ([(2, "é")], [2])
    assert "encoding" in result.bad_records[0].remedy


@pytest.mark.parametrize("text", ["😀✅", "日本", "℃ µm", "e\u0301"])
def test_short_utf8_is_never_taken_for_another_encoding(scan, text):
    assert scan(f"a\n{text}\n").rows == [(text,)]


def test_only_wanted_columns_are_checked(save, scratch):
    source = open_at(save("a,b\n1,x\n2,3\n"), types={"b": "bigint"})
    assert scan_source(source, scratch, columns=["a"]).rows == [(1,), (2,)]
    assert len(scan_source(source, scratch, columns=[]).rows) == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("amount\n1\n", {"types": {"amout": "bigint"}}, "Did you mean amount"),
        ("a\n1\n", {"file_column": "A"}, "already have a column"),
        ("", {}, "Declare them with columns"),
        (",".join(f"c{n}" for n in range(2001)), {}, "t.csv: there are 2,001 columns"),
    ],
    ids=range(4),
)
def test_what_cannot_be_opened_says_why(save, content, options, message):
    with pytest.raises(InputError, match=message):
        open_at(save(content), **options)


@pytest.mark.parametrize("first", ["x,NA", "x,", "x,true", "x,31 Jan 2026"])
def test_a_first_row_without_digits_may_still_be_data(scan, first):
    second = "y,1" if first in ("x,NA", "x,") else first.replace("x", "y")
    result = scan(f"{first}\n{second}\n")
    assert result.column("column1") == ["x", "y"]
    assert result.warned("header")


def test_a_totals_row_without_a_label_is_known_by_its_sum(scan):
    assert scan("k,v\nx,1.5\ny,2\n,3.5\n").warned("is a total")
    assert scan("k,v\nx,1.5\ny,2\n,4\n").warnings == []


def test_a_table_without_rows_says_why_its_columns_are_text(scan):
    assert scan("k,v\n").warned("no rows", "types")
    assert scan("k,v\n", types={"k": "varchar", "v": "bigint"}).warnings == []


def test_a_table_below_a_long_blank_stretch_is_never_taken_for_an_empty_file(scan):
    files = {"a.csv": "k\n1\n", "b.csv": "\n" * 300_000 + "k\n2\n"}
    with pytest.raises(InputError, match=r"b\.csv: .*skip"):
        scan(files)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("k,v\nx,1\nTotal,1\n\nMade by Al\n", ["line 3", "is a total"]),
        ("k,v\nx,1\nSubtotal:,1\ny,2\n", ["line 3", "is a total"]),
        ("k,v\nx,10\ny,91\nTotal,100\n", ["line 4", "may be a total", "extra_rows"]),
        ("k,v\nx,a\nk,v\ny,b\n", ["line 3", "the header again"]),
        ("x,y\n1,5,a\n2,6,b\n", ["one name fewer", "row_names"]),
        ("x,y\n1,5,a,a\n2,6,b,b\n", ["more fields", "columns"]),
        ("a b c\nx y z\n", ["one column", "separator"]),
        ("k\nx\nZo\xeb\n".encode("cp1252"), ['"Zoë" in line 3', "encoding"]),
    ],
)
def test_what_may_not_be_read_as_meant_is_told(scan, content, words):
    assert scan(content).warned("t.csv", *words)


@pytest.mark.parametrize(
    "content",
    [
        "word,n\ntotal,3\ncat,1\n",
        "film,n\nTotal Recall,3\nAlien,1\n",
        "k,v\nx,1\ny,\n",
        "k,v\nk,a\nb,v\n",
        "full name\nAl Smith\nBo Jones\n",
    ],
)
def test_data_that_only_resembles_such_rows_gets_no_warning(scan, content):
    assert scan(content).warnings == []
