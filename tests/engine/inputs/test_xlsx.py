import io
from datetime import date, datetime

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


def test_cells_merged_over_rows_get_a_warning(scan):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "k")
        sheet.write_column(0, 1, ["v", 1, 2])
        sheet.merge_range("A2:A3", "a")
    result = scan(buffer.getvalue(), "t.xlsx")
    assert result.rows == [("a", 1), (None, 2)]
    assert result.warned("merged", "row 2")


def test_a_very_large_number_stays_a_number(scan):
    assert scan(workbook(Data=[["v"], [0.5], [1e17]]), "t.xlsx").column("v") == [0.5, 1e17]
