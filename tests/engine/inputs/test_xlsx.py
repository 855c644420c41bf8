import io
from datetime import date, datetime, timedelta

import pytest
import xlsxwriter

from engine.inputs import InputError
from tests.engine.inputs.scanning import open_at, scan_source

TABLE = [
    ["zip", "day", "amount", "note", "paid"],
    ["02134", date(2026, 1, 31), 1.234, 'two\nlines\t"x"', True],
    ["10115", date(2026, 2, 1), 2, None, False],
]
ROWS = [tuple(row) for row in TABLE[1:]]


def workbook(corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, corner[0]):
                sheet.write_row(number, corner[1], row)
    return buffer.getvalue()


@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_cells_keep_their_values(scan, corner):
    result = scan(workbook(corner, Data=TABLE), "t.xlsx")
    assert (list(result.columns), result.rows, result.warnings) == (TABLE[0], ROWS, [])


def test_the_sheet_with_the_table_is_chosen_and_told(scan):
    data = workbook(Notes=[["Read me"], ["Hello"]], Data=[["Report"], [], *TABLE])
    result = scan(data, "t.xlsx")
    assert (result.rows, result.source.options["sheet"]) == (ROWS, "Data")
    assert result.warned("Data is read", "Notes", "sheet")
    assert (
        scan(data, "t.xlsx", sheet=1).rows
        == scan(data, "t.xlsx", sheet="notes").rows
        == [("Hello",)]
    )
    with pytest.raises(InputError, match="Did you mean Data"):
        scan(data, "t.xlsx", sheet="Dta")


def test_a_line_is_a_row(scan):
    data = workbook((2, 0), Data=[*TABLE, ["1", datetime(2026, 1, 1, 10), "x"]])
    result = scan(data, "t.xlsx", types={"amount": "double"})
    assert (result.bad_lines, result.columns["day"]) == ([6], "TIMESTAMP")


def test_numbers_typed_with_a_decimal_comma_beside_real_ones(scan):
    data = workbook(Data=[["k", "v"], ["a", "1,5"], ["b", 1.234], ["c", "2.000"]])
    assert scan(data, "t.xlsx").column("v") == [1.5, 1.234, 2000]


def test_error_cells_get_a_warning(scan):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["k", "a"])
        sheet.write(0, 1, "v")
        sheet.write_formula(1, 1, "=1/0", None, "#DIV/0!")
    result = scan(buffer.getvalue(), "t.xlsx")
    assert result.rows == [("a", None)]
    assert result.warned("error cells")


@pytest.mark.parametrize("far", ["CV1000000", "XFD1048576"])
def test_a_stray_far_cell_is_a_bad_record_below_a_table_that_is_read_whole(save, scratch, far):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B3", ["k", "a", None, "b"])
        sheet.write_column("D3", ["v", 1.5, None, None])
        sheet.write(far, "x")
    result = scan_source(open_at(save(buffer.getvalue(), "t.xlsx")), scratch)
    assert result.columns == {"k": "VARCHAR", "column2": "VARCHAR", "v": "DOUBLE"}
    assert result.rows == [("a", None, 1.5), ("b", None, None)]
    assert result.bad_lines == [int(far.lstrip("CVXFD"))]


def test_a_broken_workbook_is_refused(scan):
    with pytest.raises(InputError, match="not a workbook"):
        scan(workbook(Data=TABLE)[:-50], "t.xlsx")


def test_a_merged_label_is_repeated_and_a_merged_number_is_asked_about(scan):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["k", "v", "fee"])
        sheet.write_column(1, 1, [1, 2])
        sheet.merge_range("A2:A3", "a")
        sheet.merge_range("C2:C3", 5)
    result = scan(buffer.getvalue(), "t.xlsx")
    assert (result.column("k"), result.stops) == (["a", "a"], ["merged_cells"])
    assert scan(buffer.getvalue(), "t.xlsx", merged_cells="once").rows == [
        ("a", 1, 5),
        (None, 2, None),
    ]


def test_texts_stay_text_and_durations_and_totals_are_known(scan):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_column(0, 0, ["v", "2.10", "2.20", "Total"])
        sheet.write(0, 1, "took")
        sheet.write_column(1, 1, [0.5, 0.25, 0.75], hours)
        sheet.write_blank("XFD1048576", None, hours)
    result = scan(buffer.getvalue(), "t.xlsx")
    assert result.rows == [("2.10", timedelta(hours=12)), ("2.20", timedelta(hours=6))]


def test_dates_typed_as_text_are_dates(scan):
    assert scan(workbook(Data=[["day"], ["31.01.2026"]]), "t.xlsx").rows == [(date(2026, 1, 31),)]


def test_a_formula_without_its_result_stops_the_jobs_that_read_it(save):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["k", "a"])
        sheet.write(0, 1, "v")
        sheet.write_formula(1, 1, "=1+1", None, "")
    (ambiguity,) = open_at(save(buffer.getvalue(), "t.xlsx")).ambiguities
    assert (ambiguity.column, ambiguity.place.line) == ("v", 2)


def test_several_sheets(save, scratch):
    data = workbook(Jan=[["k", "v"], ["a", 1]], Feb=[["k", "v"], ["b", 2]], Notes=[["Hello"]])
    path = save(data, "t.xlsx")
    assert scan_source(open_at(path), scratch).stops == ["sheet"]
    for sheet in ("*", ["Jan", "${month}"]):
        source = open_at(path, {"month": "feb"}, sheet=sheet, sheet_column="s", file_column="f")
        assert scan_source(source, scratch).rows == [
            ("a", 1, "t.xlsx", "Jan"),
            ("b", 2, "t.xlsx", "Feb"),
        ]


def test_a_very_large_number_stays_a_number(scan):
    assert scan(workbook(Data=[["v"], [0.5], [1e17]]), "t.xlsx").column("v") == [0.5, 1e17]
