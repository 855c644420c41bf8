"""Every type in every output format and download, read back by mrweb and by an outside reader."""

import csv
import io
import json
import re
from datetime import date, datetime

import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

import engine
from engine import OutputError, RunFolder, inputs
from engine.inputs.formats.json.shapes import readable
from engine.sql.connection import connect, one_row, scan
from engine.sql.text import literal
from engine.sql.types import is_nested, parse_type
from tests.engine.inputs.scanning import open_at
from tests.mrweb.runs.helpers import download

pytestmark = pytest.mark.own_database
TEXTS = [
    "", " padded ", "\ttab", 'a,"b"', '\\"', "NULL", "\\N", "#x", "a;b|c", "é😀", "\x1a", "a\0b",
    "NaN", "_x0041_", "<r><t>x</t></r>", "\ufeffx",
]  # fmt: skip
STAMPS = ["2026-01-31 23:59:59", "1899-12-31 00:00:00"]
#: Each case is a type, and values as text. A null is added to them.
CASES = {
    **{
        type_: (type_, [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1])
        for type_, bits in {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64}.items()
    },
    **{
        type_: (type_, [0, 2**bits - 1])
        for type_, bits in {"utinyint": 8, "usmallint": 16, "uinteger": 32, "ubigint": 64}.items()
    },
    "id": ("bigint", [1200000000000000000, 999999999999999]),
    "hugeint": ("hugeint", [10**38 - 1, 1 - 10**38]),
    "hugest": ("hugeint", [2**127 - 1, -(2**127)]),
    "uhugeint": ("uhugeint", [2**128 - 1]),
    "bignum": ("bignum", [10**50 + 1]),
    "money": ("decimal(18,2)", ["-0.10", "9999999999999999.99"]),
    "decimal": ("decimal(38,30)", ["1." + "0" * 29 + "1", "0.5"]),
    "float": ("float", ["0.1", "3.4028235e38", "1e-45", "-0.0"]),
    "double": ("double", ["0.30000000000000004", "1.7976931348623157e308", "5e-324", "-0.0"]),
    "not_finite": ("double", ["nan", "inf", "-inf"]),
    "boolean": ("boolean", ["true", "false"]),
    "text": ("varchar", TEXTS),
    "breaks": ("varchar", ["a\nb", "a\r\nb", "\r", "\n\n,\n"]),
    "blob": ("blob", ["", "\\xFF\\x00\\x5Cx0A", " a,b "]),
    "blob_breaks": ("blob", ["a\\x0Ab"]),
    "date": ("date", ["2026-01-31", "0001-01-01", "9999-12-31"]),
    "far_date": ("date", ["0044-03-15 (BC)", "12026-01-31"]),
    "endless_date": ("date", ["infinity", "-infinity"]),
    "endless_stamp": ("timestamp", ["infinity", "-infinity"]),
    "endless_ns": ("timestamp_ns", ["infinity"]),
    "time": ("time", ["00:00:00", "23:59:59.999999"]),
    "midnight": ("time", ["24:00:00"]),
    "time_ns": ("time_ns", ["12:00:00.123456789"]),
    "timetz": ("timetz", ["12:00:00+05:30"]),
    "timestamp": ("timestamp", [*STAMPS, "2026-01-31 00:00:00.000001"]),
    "timestamp_s": ("timestamp_s", STAMPS),
    "timestamp_ms": ("timestamp_ms", ["2026-01-31 00:00:00.001"]),
    "timestamp_ns": ("timestamp_ns", ["2026-01-31 00:00:00.000000001"]),
    "timestamptz": ("timestamptz", ["2026-01-31 23:30:00-05:00"]),
    "interval": ("interval", ["1 month -1 day 1 microsecond", "-3 hours", "2000 hours"]),
    "uuid": ("uuid", ["ffffffff-6f2a-4e93-8c24-66982fefc5f4"]),
    "bit": ("bit", ["0101", "000000001"]),
    "enum": ("enum('b', 'a,''c')", ["b", "a,'c"]),
    "json": ("json", ['{"a":[1,"NaN"]}', '"x"', "12345678901234567890123"]),
    "json_nan": ("json", ['{"a":NaN}']),
    "geometry": ("geometry", ["POINT (1 2)"]),
    "list": ("varchar[]", ["[]", """['a,b', NULL, 'NULL', '', ' x', '"\\'\\\\']"""]),
    "list_nan": ("double[][]", ["[[nan, 1.5], NULL, [-inf]]"]),
    "array": ("interval[2]", ["['-1 day', NULL]"]),
    "struct": ('struct(a hugeint, "BIT b" varchar)', [f"({10**37 + 1}, 'NaN')", "(NULL, NULL)"]),
    "tuple": ("tuple(date, bit, bignum)[]", ["[(2026-01-31, 01, 7)]"]),
    "map": ("map(interval, decimal(38,2))", ["{}", f"{{'-1 day'={10**30}.01, '1 day'=NULL}}"]),
    "mixture": (
        "struct(m map(varchar, struct(t timetz, b blob, n bigint)[]), u uuid)[]",
        ["[{m: {'k=1'=[{t: '01:00:00-02', b: abc, n: 9007199254740993}, NULL]}, u: NULL}, NULL]"],
    ),
    "endless_inside": ("struct(d date[])", ["{d: [infinity]}"]),
}  # fmt: skip
REFUSED = {
    "parquet": (
        {"hugest", "uhugeint", "midnight", *(case for case in CASES if "endless" in case)},
        "v has .*, which Parquet can't hold. Cast it",
    ),
    "lines": ({"breaks", "blob_breaks"}, "v has .*, whose line break .* Replace it"),
}
NULLED_IN_JSON = {
    "not_finite": [None] * 3,
    "list_nan": ["[[NULL, 1.5], NULL, [NULL]]"],
    "json_nan": ['{"a":null}'],
}
OUTPUTS = ["csv", "tsv", "jsonl", "parquet", "lines"]
every_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    sources, jobs = {}, {}
    for case, (type_, values) in CASES.items():
        texts = [*map(str, values), None]
        rows = (json.dumps({"n": n, "t": text}) + "\n" for n, text in enumerate(texts))
        (folder / f"{case}.jsonl").write_text("".join(rows))
        sources[f"in_{case}"] = {"path": f"{case}.jsonl", "types": {"t": "varchar"}}
        for format in OUTPUTS:
            output = {"name": f"{case}_{format}", "format": format}
            steps = [{"select": {"v": f"t::{type_}"}}, {"output": output}]
            jobs[output["name"]] = {"from": f"in_{case}", "steps": steps}
    jobs_at_once = 50
    reports = {}
    for start in range(0, len(jobs), jobs_at_once):
        some = dict(list(jobs.items())[start : start + jobs_at_once])
        used = {job["from"]: sources[job["from"]] for job in some.values()}
        (folder / "workflow.yaml").write_text(json.dumps({"inputs": used, "jobs": some}))
        report = engine.run(folder / "workflow.yaml", folder / f"out{start}", workers=1)
        reports |= {n: (folder / f"out{start}" / n, job) for n, job in report["jobs"].items()}
    return reports


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    return connect([tmp_path_factory.getbasetemp()])


def result_of(written, case, format):
    folder, job = written[f"{case}_{format}"]
    assert not job["error"]
    output = job["outputs"][folder.name]
    return RunFolder(folder.parent).output(folder.name, output)


def printed(sql, case, values):
    """The values' text, once they have the case's type. It tells -0 from 0, and NaN is NaN."""
    texts = literal([None if value is None else str(value) for value in values])
    return one_row(sql, f"SELECT {texts}::VARCHAR[]::{CASES[case][0]}[]::VARCHAR[]")[0]


def expected(sql, case, *formats):
    values = CASES[case][1]
    values = NULLED_IN_JSON.get(case, values) if "jsonl" in formats else values
    return printed(sql, case, [*values, None])


def by_mrweb(sql, case, path, format, **options):
    type_ = parse_type(CASES[case][0])
    source = open_at(path, **{} if format == "parquet" else {"types": {"v": type_}}, **options)
    assert source.columns == {"v": type_}
    (split,) = inputs.plan_splits(source, 2**20, path.parent)
    reading = inputs.read_split(sql, split, ["v"], numbered=False, max_bad=9)
    assert reading.bad_records == []
    return [v for (v,) in sql.execute(f"SELECT v::VARCHAR FROM {reading.rows()}").fetchall()]


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


def check_outside(sql, case, data, format, wanted):
    type_ = parse_type(CASES[case][0])
    if format == "parquet":
        table = pyarrow.parquet.read_table(io.BytesIO(data))
        table.validate(full=True)
        rows = sql.execute(f"SELECT v::{type_}::VARCHAR FROM {scan(sql, table)}").fetchall()
        assert [v for (v,) in rows] == wanted
    elif format == "jsonl":
        lines = data.decode().split("\n")[:-1]
        values = [json.loads(n, parse_constant=refuse, parse_float=str)["v"] for n in lines]
        if is_nested(type_) or type_ == "JSON":
            texts = (literal(json.dumps(v, separators=(",", ":"))) for v in values)
            casts = (f"nullif({t}, 'null')::JSON::{readable(type_)}::{type_}::TEXT" for t in texts)
            assert list(one_row(sql, f"SELECT {', '.join(casts)}")) == wanted
        else:
            assert printed(sql, case, values) == wanted
    else:
        text = io.StringIO(data.decode(), newline="")
        rows = csv.reader(text, delimiter="\t" if format == "tsv" else ",", strict=True)
        assert [row or [""] for row in rows] == [["v"], *([value or ""] for value in wanted)]


@every_case
@pytest.mark.parametrize("format", OUTPUTS)
def test_an_output_holds_its_rows_or_its_job_fails(written, sql, case, format):
    refused, message = REFUSED.get(format, ((), ""))
    if case in refused:
        assert re.search(message, written[f"{case}_{format}"][1]["error"])
        return
    result, wanted = result_of(written, case, format), expected(sql, case, format)
    (part,) = result.parts
    assert part.rows == len(wanted)
    if format == "lines":
        lines = [(value or "").encode() for value in wanted]
        lines = [b"", b"\xff\0\\x0A", b" a,b ", b""] if case == "blob" else lines
        assert part.path.read_bytes().splitlines() == lines
        return
    assert [value for (value,) in result.page(0, 100)] == wanted
    assert by_mrweb(sql, case, part.path, format) == wanted
    check_outside(sql, case, part.path.read_bytes(), format, wanted)


@every_case
@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "parquet"])
def test_a_download_holds_its_rows_or_is_refused(written, sql, tmp_path, case, format):
    result = result_of(written, case, "csv")
    refused, message = REFUSED.get(format, ((), ""))
    if case in refused:
        with pytest.raises(OutputError, match=message.replace("'", ".{1,2}")):
            download(result, format)
        return
    path, wanted = tmp_path / f"download.{format}", expected(sql, case, format)
    path.write_bytes(download(result, format))
    check_outside(sql, case, path.read_bytes(), format, wanted)
    if format in ("csv", "tsv") and CASES[case][0] in ("varchar", "blob"):
        wanted[-1] = ""  # the one way to keep a row of only nulls from looking blank
    # Nothing tells a downloaded nan from the one with which other programs mark a missing value.
    options = {"nulls": []} if case == "not_finite" and format in ("csv", "tsv") else {}
    assert by_mrweb(sql, case, path, format, **options) == wanted


@every_case
def test_a_workbook_holds_its_rows(written, sql, tmp_path, case):
    path, wanted = tmp_path / "download.xlsx", expected(sql, case)[:-1]
    path.write_bytes(download(result_of(written, case, "csv"), "xlsx"))
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    cells = [cell for (cell,) in rows[1 : len(wanted) + 1]]
    assert printed(sql, case, cells) == wanted
    for cell, text in zip(cells, wanted, strict=True):
        if text in ("0.30000000000000004", "999999999999999", "-0.10", "2026-01-31", STAMPS[0]):
            assert isinstance(cell, float | int | date | datetime)
        if text in ("1200000000000000000", "1.7976931348623157e+308", "5e-324"):
            assert cell == text
    # A sheet has one empty cell for both null and empty text.
    assert by_mrweb(sql, case, path, "xlsx") == [*(text or None for text in wanted), None]
