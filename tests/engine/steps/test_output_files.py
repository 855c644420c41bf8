"""Outputs that people open: workbooks, single files, and a country's own CSV."""

import datetime
import gzip
import zipfile

from python_calamine import CalamineWorkbook

from engine import RunFolder

FILES = {"t.csv": "day,note,amount\n2026-01-02,a;b,1.5\n2026-01-01,=1+1,-2.25\n2026-01-03,,\n"}


def workflow(**jobs):
    return {
        "inputs": {"t": "t.csv"},
        "jobs": {name: {"from": "t", "steps": steps} for name, steps in jobs.items()},
    }


def test_spelling_compression_and_single_files_read_back(run):
    outputs = {
        "german": {"decimal": ",", "single_file": True},
        "commas": {"decimal": ",", "separator": ","},
        "piped": {"separator": "|", "compression": "gzip", "single_file": True},
        "zipped": {"format": "jsonl", "compression": "zstd"},
        "columnar": {"format": "parquet", "compression": "zstd", "single_file": True},
        "plain": {},
        "notes": {"format": "lines", "select": ["note"], "compression": "zstd"},
    }
    document = workflow(a=[{"output": {"name": name} | own} for name, own in outputs.items()])
    result = run(document, FILES, split_size=20)
    for name in list(outputs)[:-1]:
        assert result.rows(name) == result.rows("plain"), name
        assert (len(result.outputs()[name]["parts"]) == 1) == ("single_file" in outputs[name])
    german = 'day;note;amount\n2026-01-02;"a;b";1,5\n2026-01-01;=1+1;-2,25\n2026-01-03;;\n'
    assert (result.folder / "german/part-00000.csv").read_text() == german
    piped = gzip.decompress((result.folder / "piped/part-00000.csv.gz").read_bytes())
    assert piped.startswith(b"day|note|amount\n2026-01-02|a;b|1.5\n")
    folder = RunFolder(result.folder)
    for name, format_, expected in [("piped", "csv", piped), ("notes", "lines", b"a;b\n=1+1\n\n")]:
        output = folder.output(name, result.outputs()[name])
        assert output.pieces(format_) is None
        assert b"".join(output.converted(format_)) == expected
    assert run(document, out=result.folder, overwrite=True).report["status"] == "succeeded"


def test_outputs_of_several_jobs_become_sheets_unless_one_fails(run):
    def sheet(name):
        return {"output": {"name": name, "format": "xlsx", "workbook": "close"}}

    rows = [{"sort": "day"}, sheet("entries")]
    document = workflow(a=rows, b=[{"aggregate": {"values": {"n": "count(*)"}}}, sheet("totals")])
    result = run(document, FILES, split_size=20)
    result = run(document, out=result.folder, resume=result.folder)
    assert result.report["workbooks"] == {"close.xlsx": ["entries", "totals"]}
    book = CalamineWorkbook.from_path(result.folder / "close.xlsx")
    assert book.get_sheet_by_name("totals").to_python() == [["n"], [3]]
    first = [datetime.date(2026, 1, 1), "=1+1", -2.25]
    assert book.get_sheet_by_name("entries").to_python()[1] == first
    with zipfile.ZipFile(result.folder / "close.xlsx") as archive:
        assert b'state="frozen"' in archive.read("xl/worksheets/sheet1.xml")

    too_long = [{"derive": {"note": "repeat(note, 20000)"}}, sheet("totals")]
    failed = run(workflow(a=rows, b=too_long), out=result.folder, overwrite=True)
    assert "longer than a cell's 32,767 characters" in failed.errors()["b"]
    assert not (result.folder / "close.xlsx").exists()
    assert (result.folder / "_earlier/close.xlsx").exists()
    assert run(document, out=result.folder, overwrite=True).report["workbooks"]
