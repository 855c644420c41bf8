"""Small files that stand for gigabytes. Opening and previewing one must stay under 1 GB."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.engine.inputs.test_xlsx import workbook

# Peaks are added, since an unpacker runs while its parent waits.
PREVIEW = """
import json, pathlib, re, resource, sys
from engine import inputs
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from engine.design.samples import samples
try:
    source = open_input(InputSpec(path=sys.argv[1]), None, {}, pathlib.Path())
    table = samples().of(samples().database, source)
    outcome = "%d rows" % samples().database.execute(f"SELECT count(*) FROM {table}").fetchone()
except inputs.InputError as error:
    outcome = str(error)
own = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([outcome, int(own) + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
"""
LINE = 30 * 2**20


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sheet(rows, dimension="", text="k"):
    template = zipfile.ZipFile(io.BytesIO(workbook(Data=[[text]])))
    xml = f"<worksheet>{dimension}<sheetData>{rows}</sheetData></worksheet>"
    members = {name: template.read(name) for name in template.namelist()}
    return zipped(members | {"xl/worksheets/sheet1.xml": xml})


def cell(column, row):
    return f'<row r="{row}"><c r="{column}{row}" t="s"><v>0</v></c></row>'


def shared(count):
    return sheet("".join(cell("A", row + 1) for row in range(count)), text="x" * 32_000)


def repeated_ods():
    value = 'office:value-type="string" table:number-columns-repeated="1000"'
    row = f"<table:table-cell {value}><text:p>{'x' * 1000}</text:p></table:table-cell>"
    table = f'<table:table-row table:number-rows-repeated="50000">{row}</table:table-row>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="Data">{table}</table:table>',
        }
    )


def parquet(column):
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False}
    pq.write_table(pa.table({"v": column}), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def copies(count, length):
    return pa.DictionaryArray.from_arrays(np.zeros(count, "int8"), ["x" * length])


def one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


FAR = cell("A", 1) + cell("CV", 1_000_000)
TOO_LARGE = r"cells take more than 640 MB of memory.*\.csv"
BOMBS = {
    "far.xlsx": (lambda: sheet(FAR), "0 rows"),
    "lying.xlsx": (lambda: sheet(FAR, '<dimension ref="A1:B2"/>'), "0 rows"),
    "boasting.xlsx": (
        lambda: sheet(cell("A", 1) + cell("A", 2), '<dimension ref="A1:XFD1048576"/>'),
        "1 rows",
    ),
    "shared.xlsx": (lambda: shared(100_000), TOO_LARGE),
    "less_shared.xlsx": (lambda: shared(12_000), r"\d{4} rows"),
    "repeated.ods": (repeated_ods, TOO_LARGE),
    "dictionary.parquet": (lambda: parquet(copies(4000, 900_000)), r"[1-9]\d rows"),
    "listed.parquet": (lambda: parquet(one_list(copies(100_000, 32_000))), "too large to preview"),
    "runs.parquet": (lambda: parquet(one_list(pa.repeat(0, 2**25))), "too large to preview"),
    "commas.csv.gz": (lambda: gzip.compress(b"a," * (LINE // 2) + b"\n"), "limit is 2,000"),
    "quotes.csv.gz": (lambda: gzip.compress(b"a,b\n1,2\n" + b'"",' * (LINE // 3)), "1 rows"),
    "empty.csv.gz": (lambda: gzip.compress(b"a,b\n1,2\n" + (b"," * 2**20 + b"\n") * 99), "1 rows"),
    "blank.csv.gz": (lambda: gzip.compress(b"a,b\n1,2\n" + b"\n" * 2**28), "1 rows"),
    "blank.txt.gz": (lambda: gzip.compress(b"\n" * 2**28), "2000 rows"),
    "blank.jsonl.gz": (lambda: gzip.compress(b'{"v":1}' + b"\n" * 2**28), "1 rows"),
    "long.csv.gz": (lambda: gzip.compress(b"a\n" + (b"x" * LINE + b"\n") * 20, 1), r"\d rows"),
    "items.jsonl.gz": (
        lambda: gzip.compress((b'{"v":[' + b'"ab",' * (LINE // 5) + b'"a"]}\n') * 3),
        r"\d rows",
    ),
    "objects.jsonl.gz": (
        lambda: gzip.compress(b'{"v":[' + b"{}," * (LINE // 3) + b"{}]}\n"),
        "arrays and objects",
    ),
    "objects.json.gz": (
        lambda: gzip.compress(b'[{"v":[' + b"{}," * (LINE // 3) + b"{}]}]"),
        "arrays and objects",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_gives_rows_or_a_refusal_in_under_a_gigabyte(save, name):
    make, expected = BOMBS[name]
    path = save(make(), name)
    assert path.stat().st_size < 2**22
    ended = subprocess.run([sys.executable, "-c", PREVIEW, path], capture_output=True, timeout=100)
    assert not ended.returncode, ended.stderr
    outcome, kilobytes = json.loads(ended.stdout)
    print(name, outcome, kilobytes // 1024, "MB")
    assert re.search(expected, outcome) and kilobytes < 2**20
