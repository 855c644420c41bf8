"""The stated limits on files: what is at one is read, and what is past it is refused."""

import json

import pytest

from engine.inputs import InputError, limits
from tests.engine.inputs.scanning import open_at, scan_source
from tests.engine.inputs.test_parquet import parquet
from tests.engine.inputs.test_xlsx import workbook

WIDE = {
    "t.csv": lambda row: ",".join(row) + "\n",
    "t.jsonl": json.dumps,
    "t.parquet": lambda row: parquet(**{name: [1] for name in row}),
    "t.xlsx": lambda row: workbook(Data=[list(row)]),
}


@pytest.mark.parametrize("name", WIDE)
def test_columns(save, name):
    row = {f"c{n}": 1 for n in range(2000)}
    assert len(open_at(save(WIDE[name](row), name)).columns) == 2000
    with pytest.raises(
        InputError, match=f"{name}: there are 2,001 columns, and the limit is 2,000"
    ):
        open_at(save(WIDE[name](row | {"more": 1}), name))


def test_json_nesting(scan):
    lines = ['{"v":' * levels + "1" + "}" * levels for levels in (100, 101)]
    result = scan("\n".join(lines), "t.jsonl")
    assert (len(result.rows), result.bad_lines) == (1, [2])
    assert "100 levels" in result.bad_records[0].reason


def test_line_length(save, scratch):
    line = b"x" * 32 * 2**20
    assert scan_source(open_at(save(line + b"\n", "t.log")), scratch, columns=[]).records == 1
    with pytest.raises(InputError, match=r"t\.log line 2: .*limit of 32 MB"):
        scan_source(open_at(save(b"a\n" + line + b"x\n", "t.log")), scratch)


@pytest.mark.parametrize("form", ['{"v":1}\n%s\n', '[{"v":1},\n%s]'])
def test_a_json_record(save, scratch, monkeypatch, form):
    monkeypatch.setattr(limits, "LINE_BYTES", 2**20)
    content = form % json.dumps({"v": "x" * 2**22})
    with pytest.raises(InputError, match=r"t\.json line 2: .*limit of 1 MB"):
        scan_source(open_at(save(content, "t.json")), scratch)


def test_a_quote_that_stays_open_too_long_costs_one_record(scan, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    result = scan('a,b\n1,"open\n' + "2,x\n" * 500 + '3,"y"\n', size=700)
    assert (result.column("a"), result.bad_lines) == ([2] * 500 + [3], [2])


def test_a_workbooks_unpacked_size(save, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 50_000)
    data = workbook(Data=[["k"], *[[1]] * 2000])
    assert len(data) < 50_000
    with pytest.raises(InputError, match=r"t\.xlsx: .*when unpacked\. Save the sheet as \.csv"):
        open_at(save(data, "t.xlsx"))
