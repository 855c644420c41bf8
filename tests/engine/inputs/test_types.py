"""A guessed type never alters a value, and a declared one rejects what it can't hold."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from engine.inputs.detect import tables
from tests.engine.inputs.scanning import open_at


def table(*texts, separator=","):
    return "".join(f'{k}{separator}"{v}"\n' for k, v in [("k", "v"), *(("x", t) for t in texts)])


@pytest.mark.parametrize(
    ("usual", "late", "type_", "value"),
    [
        ("7", "9223372036854775807", "BIGINT", 2**63 - 1),
        ("7", "NA", "BIGINT", None),
        ("7", "1.5", "DOUBLE", 1.5),
        ("7", "1e3", "DOUBLE", 1000.0),
        ("7", "-inf", "DOUBLE", float("-inf")),
        ("7", "007", "VARCHAR", "007"),
        ("7", "+4930123", "VARCHAR", "+4930123"),
        ("7", "12E3", "VARCHAR", "12E3"),
        ("7", "0x1F", "VARCHAR", "0x1F"),
        ("7", "1_000", "VARCHAR", "1_000"),
        ("7", "1,234", "BIGINT", 1234),
        ("7", "9223372036854775808", "VARCHAR", "9223372036854775808"),
        ("9007199254740993", "0.5", "VARCHAR", "0.5"),
        ("0.5", "0.30000000000000004", "DOUBLE", 0.1 + 0.2),
        ("0.5", "1234567890123456.78", "VARCHAR", "1234567890123456.78"),
        ("0.5", "1e999", "VARCHAR", "1e999"),
        ("true", "FALSE", "BOOLEAN", False),
        ("true", "1", "VARCHAR", "1"),
        ("2026-01-31", "2026-02-30", "VARCHAR", "2026-02-30"),
        ("2026-01-31", "2026-02-01 10:30", "TIMESTAMP", datetime(2026, 2, 1, 10, 30)),
        ("2026-01-31 00:00:00", "2026-02-01T05:30:00+05:30", "TIMESTAMP", datetime(2026, 2, 1)),
        (
            "2026-01-31",
            "2026-02-01 00:00:00.0000010",
            "TIMESTAMP",
            datetime(2026, 2, 1, 0, 0, 0, 1),
        ),
        ("31/01/2026", "01/02/2026 1:05 PM", "TIMESTAMP", datetime(2026, 2, 1, 13, 5)),
        ("31/01/2026", "01/31/2026", "VARCHAR", "01/31/2026"),
    ],
)
def test_a_late_value_widens_the_type_as_far_as_it_must(
    scan, monkeypatch, usual, late, type_, value
):
    monkeypatch.setattr(tables, "SAMPLE_BYTES", 100)
    result = scan(table(*[usual] * 70, late), size=300)
    assert (result.columns["v"], result.column("v")[-1], result.bad_records) == (type_, value, [])
    assert type_ != "VARCHAR" or result.column("v")[0] == usual


@pytest.mark.parametrize(
    "texts",
    [
        ("01/02/2026", "31/01/2026"),
        ("2/1/2026", "1/31/2026"),
        ("01.02.2026", "02.02.2026"),
        ("2026/02/01", "2026/02/02"),
        ("1 Feb 2026", "2 FEB 2026"),
        ("February 1, 2026", "May 2, 2026"),
        ("01-Feb-26", "02-Feb-26"),
        ("1/Feb/26", "2/Feb/26"),
        ("01.02.26", "02.02.26"),
        ("2026.02.01", "2026.02.02"),
    ],
)
def test_usual_date_spellings(scan, texts):
    assert scan(table(*texts)).column("v")[0] == date(2026, 2, 1)


def test_an_ambiguous_date_is_not_guessed(scan):
    content = table("01/02/2026", "03/04/2026")
    result = scan(content)
    assert result.stops == ["date_format"]
    assert result.warned("t.csv line 2", "01/02/2026", "date_format", "%d/%m/%Y", "%m/%d/%Y")
    assert scan(content, date_format="%m/%d/%Y").column("v")[0] == date(2026, 1, 2)
    assert scan(content, types={"v": "date"}).stops == ["date_format"]


def test_dates_far_down_a_file_settle_the_order(save):
    source = open_at(save(table(*["01/02/2026"] * 30_000, "02/13/2026")))
    assert (source.options["date_format"], source.warnings) == ("%m/%d/%Y", ())


@pytest.mark.parametrize(
    ("text", "separator", "stops", "decimal", "settled"),
    [
        ("1,234", ",", [], ",", 1.234),
        ("1,234", ";", ["decimal"], ".", 1234),
        ("1.234", ";", ["decimal"], ",", 1234),
    ],
)
def test_an_ambiguous_number_is_told(scan, text, separator, stops, decimal, settled):
    result = scan(table(text, separator=separator))
    assert result.stops == stops
    assert result.warned("line 2", text, "decimal")
    assert scan(table(text, separator=separator), decimal=decimal).column("v") == [settled]


@pytest.mark.parametrize("texts", [("601 234 567", "602 000 111"), ("192.168.100.200",)])
def test_codes_in_groups_of_three_stay_text(scan, texts):
    assert scan(table(*texts, separator=";"), decimal=",").column("v") == list(texts)


@pytest.mark.parametrize(
    ("texts", "odd"),
    [
        (("1", "2", "about 3"), "line 4"),
        (("$1", "€2"), "line 3"),
        (("+5", "-3"), "line 2"),
        (("Thu, 15 Jan 2026 10:00:00 GMT",), "line 2"),
        (("17/May/2015:10:05:03 +0200",), "line 2"),
        (("15. März 2026",), "line 2"),
        (("2026-01-01", "2026-01-02", "soon"), "line 4"),
    ],
)
def test_a_column_that_is_nearly_typed_says_why_it_is_text(scan, texts, odd):
    assert scan(table(*texts)).warned(odd, "v is text")


def test_na_is_text_among_text_unless_nulls_says_otherwise(scan):
    content = "land,n\nNA,1\nDE,NA\n"
    result = scan(content)
    assert result.rows == [("NA", 1), ("DE", None)]
    assert result.warned("line 2", "nulls")
    assert scan(content, nulls=["NA"]).rows == [(None, 1), ("DE", None)]
    assert scan("a,n\n-999,-999\nx,1\n", nulls=[-999], header=True).rows == [(None, None), ("x", 1)]


@pytest.mark.parametrize(
    ("type_", "good", "value", "bad"),
    [
        ("bigint", "007", 7, "1.5"),
        ("tinyint", "1", 1, "300"),
        ("decimal(9,2)", "1,234.50", Decimal("1234.50"), "0.125"),
        ("double", "0.1234567890123456789", 0.12345678901234568, "x"),
        ("date", "31/01/2026", date(2026, 1, 31), "31/01/2026 10:30"),
        ("date", "2026-01-31", date(2026, 1, 31), "2026-01-31 10:30:00"),
        ("date", "20260131", date(2026, 1, 31), "20261331"),
    ],
)
def test_declared_types(scan, type_, good, value, bad):
    result = scan(table(good, bad), types={"v": type_})
    assert (result.column("v"), result.bad_lines) == ([value], [3])


def test_a_declared_number_follows_the_decimal_mark(scan):
    result = scan("k;v\nx;1.234\nx;2,5\nx;2.5\n", types={"v": "double"}, decimal=",")
    assert (result.column("v"), result.bad_lines) == ([1234.0, 2.5], [4])


def test_a_record_that_the_sample_cuts_short_does_not_sway_the_guess(save):
    note = "well, then\n" * 1000
    assert open_at(save("id,note\n" + f'1,"{note}"\n' * 30)).columns["id"] == "BIGINT"


@pytest.mark.parametrize("text", ["1/15/2026, 3:04 PM", "15.01.2026, 15:04:00"])
def test_a_comma_may_come_before_the_time(scan, text):
    assert scan(table(text)).column("v") == [datetime(2026, 1, 15, 15, 4)]


def test_versions_are_not_silently_taken_for_dates_or_numbers(scan):
    result = scan(table("1.2.10", "1.3.11"))
    assert (result.column("v"), result.warnings) == (["1.2.10", "1.3.11"], [])
    assert scan(table("1.1", "1.10")).warned("line 3", "same number", "types")
