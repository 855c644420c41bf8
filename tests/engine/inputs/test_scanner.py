"""The scanner takes all that is plain, and nothing that the careful rules read otherwise."""

from engine.inputs.formats.csv import careful
from tests.engine.inputs.scanning import open_at, scan_source


def test_a_point_is_not_plain_beside_decimal_commas(scan):
    assert scan("k;v\na;1,5\nb;\nc;-2\nd;1.500\n", decimal=",").column("v") == [1.5, None, -2, 1500]


def test_a_wide_table_with_a_late_odd_value_stays_on_the_fast_path(save, scratch, monkeypatch):
    header, row = ",".join(f"c{n}" for n in range(400)), ",".join(["7"] * 399)
    source = open_at(save(f"{header}\n" + f"1,{row}\n" * 1500 + f"NA,{row}\n"))
    monkeypatch.delattr(careful, "_careful")
    result = scan_source(source, scratch)
    assert result.column("c0") == [1] * 1500 + [None]
    assert result.column("c399") == [7] * 1501
