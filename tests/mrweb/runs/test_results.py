"""Pages, charts and downloads of outputs that the engine really wrote."""

import csv
import io
import json
import shutil
import threading
import zipfile
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pyarrow.parquet
import pytest
from django.test import RequestFactory
from python_calamine import CalamineWorkbook

import engine
from engine import OutputError
from engine.results import export
from engine.results.parts import PartFile
from engine.workflow.text import parse
from mrweb.runs.execution import states
from mrweb.runs.models import Run
from mrweb.runs.results import downloads
from mrweb.runs.submission import submit
from tests.mrweb.runs.helpers import download, finish, rows, save

TEXTS = ["=1+1", 'a,"b"\nc', "", None, "<b>é</b>/..", "NULL", "-2", "tab\there"]
BIG = 2**70 + 1
COUNT = 2_500
FORMATS = ["csv", "tsv", "jsonl", "parquet"]
WORKFLOW = """
inputs: {texts: {path: texts.jsonl, types: {n: bigint, text: varchar}}, numbers: {path: n.csv}}
jobs:
  odd:
    from: texts
    steps:
      - select: {n: n, "=text": text, big: "BIG + n", day: "date '2026-01-01' + n::int"}
      - output: {name: as_csv, format: csv}
      - output: {name: as_tsv, format: tsv}
      - output: {name: as_jsonl, format: jsonl}
      - output: {name: as_parquet, format: parquet}
      - output: {name: in_folders, partition_by: [day, "=text"]}
      - output: {name: none, where: n < 0}
      - output: {name: over_time, select: [day, n, big]}
  many:
    from: numbers
    steps:
      - derive: {rest: n % 7}
      - output: many
      - output: {name: as_lines, format: lines, select: {line: "'\\"' || n || ','"}}
      - output: {name: repeated, select: [rest, n]}
""".replace("BIG", str(BIG))
ODD = [(str(n), text, str(BIG + n), f"2026-01-0{n + 1}") for n, text in enumerate(TEXTS)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("x=9")
    lines = (json.dumps({"n": n, "text": text}) + "\n" for n, text in enumerate(TEXTS))
    (folder / "texts.jsonl").write_text("".join(lines))
    (folder / "n.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(COUNT)))
    (folder / "workflow.yaml").write_text(json.dumps(parse(WORKFLOW)))
    report = engine.run(folder / "workflow.yaml", folder / "out", split_size=4_000, workers=1)
    assert [job["error"] for job in report["jobs"].values()] == [None, None]
    return folder / "out", report


@pytest.fixture
def run(db, written):
    run = Run.objects.create(name="Odd", status="running")
    shutil.copytree(written[0], run.out)
    states.publish(run, written[1])
    return run


@pytest.fixture
def result(run):
    return lambda name: run.outputs.get(name=name).open()


@pytest.mark.parametrize("name", [*(f"as_{format}" for format in FORMATS), "in_folders"])
def test_every_format_shows_and_downloads_the_same_values(result, name):
    assert result(name).page(0, 100, "n") == ODD
    objects = map(json.loads, download(result(name), "jsonl").splitlines())
    assert sorted(objects, key=lambda row: row["n"]) == [
        {"n": int(n), "=text": text, "big": int(big), "day": day} for n, text, big, day in ODD
    ]


def test_pages_cross_parts_in_order(result):
    many = result("many")
    assert len(many.parts) > 2
    edge = many.parts[0].rows
    for offset, limit in [(0, 3), (edge - 2, 5), (edge, 1), (5, 1000), (COUNT - 2, 9), (COUNT, 1)]:
        expected = [str(n) for n in range(COUNT)][offset : offset + limit]
        assert [row[0] for row in many.page(offset, limit)] == expected
    assert result("as_lines").page(edge - 1, 2) == [(f'"{n},',) for n in (edge - 1, edge)]


def test_a_page_reads_only_the_parts_that_hold_it(result):
    many = result("many")
    for part in many.parts[:-1]:
        part.path.unlink()
    assert many.page(COUNT - 1, 10) == [(str(COUNT - 1), str((COUNT - 1) % 7))]


def test_sorting_is_by_type_with_ties_in_file_order_and_nulls_last(result):
    expected = sorted(range(COUNT), key=lambda n: -(n % 7))
    for offset in (0, 995, COUNT - 4):
        page = result("many").page(offset, 10, "rest", descending=True)
        assert [int(row[0]) for row in page] == expected[offset : offset + 10]
    assert result("many").page(9, 2, "n") == [("9", "2"), ("10", "3")]
    assert result("as_csv").page(0, 100, "=text", descending=True)[-1][1] is None


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_a_text_download_has_one_header_and_exact_values(result, format, separator):
    def read(name):
        text = download(result(name), format).decode()
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))

    assert read("many") == [["n", "rest"], *([str(n), str(n % 7)] for n in range(COUNT))]
    assert [row[1] for row in read("as_csv")] == ["=text", *(text or "" for text in TEXTS)]
    assert read("none") == [["n", "=text", "big", "day"]]


def test_a_parquet_download_keeps_types_and_digits(result):
    table = pyarrow.parquet.read_table(io.BytesIO(download(result("as_csv"), "parquet")))
    first = {"n": 0, "=text": "=1+1", "big": Decimal(BIG), "day": date(2026, 1, 1)}
    assert table.to_pylist()[0] == first
    assert table["=text"].to_pylist() == TEXTS


def test_no_text_is_a_formula_in_a_spreadsheet(result):
    book = download(result("as_csv"), "xlsx")
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(book)).get_sheet_by_index(0).to_python()
    assert sheet[:2] == [["n", "=text", "big", "day"], [0, "=1+1", str(BIG), date(2026, 1, 1)]]
    assert [row[1] for row in sheet[1:]] == [text or "" for text in TEXTS]
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_a_download_for_spreadsheets_has_no_formula_and_keeps_numbers(result, format, separator):
    def cells(name, column):
        text = download(result(name), f"spreadsheet_{format}").decode()
        assert text[0] == "\ufeff"
        return [
            r[column] for r in csv.reader(io.StringIO(text[1:], newline=""), delimiter=separator)
        ]

    assert cells("as_csv", 1) == ["'=text", "'=1+1", *(text or "" for text in TEXTS[1:])]
    runnable = ["+A1", "-2+3", "@SUM(1)", " =1", "\t=1", "＝1", "-"]
    harmless = ["-5", "+1.5e-3", "-1,234.50", "-.5", "-5%", "a=b", "a - b"]
    lines, texts = result("as_lines"), [*runnable, *harmless, "a;=1;@b"]
    lines.parts[0].path.write_text("".join(f"{text}\n" for text in texts))
    assert cells("as_lines", 0)[1:16] == [*(f"'{t}" for t in runnable), *harmless, "a;'=1;'@b"]


def test_what_a_sheet_cannot_hold_is_refused_before_any_bytes(result):
    many = result("many")
    with pytest.raises(OutputError, match="1,048,575 rows"):
        download(replace(many, parts=(PartFile(many.parts[0].path, 2_000_000),)), "xlsx")
    result("as_lines").parts[0].path.write_text("x" * 40_000 + "\n")
    with pytest.raises(OutputError, match="a value of line has 40,000"):
        download(result("as_lines"), "xlsx")


def test_an_abandoned_download_leaves_no_thread_or_file(result, settings):
    lines = result("as_lines")
    lines.parts[0].path.write_text("a line of text\n" * 500_000)
    threads = threading.active_count()
    response = downloads.respond(RequestFactory().get("/"), lines, "jsonl")
    assert next(iter(response)).startswith(b'{"line":"a line of text"}')
    for close in response._resource_closers:  # close() would also end the test's transaction
        close()
    assert threading.active_count() == threads
    assert list(settings.FILE_UPLOAD_TEMP_DIR.glob("reading-*")) == []


def test_a_download_is_a_named_attachment(client_for, viewer, run):
    client, url = client_for(viewer), f"/api/v1/runs/{run.pk}/outputs/as_lines/download"
    response = client.get(url)
    assert response["Content-Disposition"] == 'attachment; filename="as_lines.txt"'
    assert b"".join(response.streaming_content).startswith(b'"0,\n"1,\n')
    assert client.get(url, {"format": "exe"}).status_code == 422
    shutil.rmtree(run.out)
    assert client.get(url).status_code == 410


def test_a_chart_is_drawn_only_where_the_columns_suit_one(result):
    assert result("over_time").chart().choice == engine.Choice("line", ("day",), "n")
    line = result("over_time").chart(engine.Choice("line", ("day",), "big"))
    assert [point[:2] for point in line.points] == [(day, big) for _, _, big, day in ODD]
    summed = result("many").chart(engine.Choice("bars", ("rest",), "n"))
    assert (summed.summed, summed.points[0][:2]) == (True, ("0", str(sum(range(0, COUNT, 7)))))
    assert [result(name).chart() for name in ("as_lines", "none")] == [None] * 2


def test_a_chosen_chart_stays_with_the_output(client_for, editor, viewer, run):
    url = f"/api/v1/runs/{run.pk}/outputs/many/chart"
    choice = {"kind": "scatter", "labels": ["n"], "value": "rest", "series": "rest"}
    assert client_for(editor).put(url, choice, content_type="application/json").status_code == 200
    assert client_for(viewer).get(url).json()["chart"]["choice"] == choice
    assert client_for(viewer).get(url, {"choice": "["}).status_code == 422


def test_rows_are_filtered_by_a_value(client_for, viewer, run):
    def page(name, **query):
        found = client_for(viewer).get(f"/api/v1/runs/{run.pk}/outputs/{name}", query).json()
        return found["count"], found["numbers"]

    assert page("many", column="rest", value="3", limit=2, offset=1) == (357, [11, 18])
    assert page("many", column="rest", value="3.4") == (0, [])
    assert page("as_csv", column="=text") == (1, [4])
    assert page("as_csv", column="=text", value="NULL") == (1, [6])


def test_a_browser_gets_a_page_for_a_download_that_is_gone(client_for, viewer):
    response = client_for(viewer).get("/api/v1/runs/9/outputs/x/download", HTTP_ACCEPT="text/html")
    assert (response.status_code, response["Content-Type"][:9]) == (404, "text/html")
    assert "may have been deleted" in response.text


@pytest.mark.parametrize("name", ["in_folders", "as_parquet"])
def test_a_dataset_made_from_an_output_outlives_its_run(
    client_for, editor, run, name, django_capture_on_commit_callbacks
):
    client, url = client_for(editor), f"/api/v1/runs/{run.pk}/outputs/{name}/dataset"
    assert client.post(url, {"name": "odd"}, content_type="application/json").status_code == 201
    assert client.post(url, {"name": "ODD"}, content_type="application/json").status_code == 422
    folder = run.folder
    with django_capture_on_commit_callbacks(execute=True):
        run.delete()
    assert not folder.exists()

    reader = save(editor, "{inputs: {odd: {dataset: odd}}, jobs: {again: {from: odd, keep: true}}}")
    assert rows(finish(submit(editor, reader)), "again") == ODD


def test_a_cells_limit_counts_as_excel_does(result):
    lines = result("as_lines")
    lines.parts[0].path.write_text("😀" * 16_383 + "x\n")
    book = CalamineWorkbook.from_filelike(io.BytesIO(download(lines, "xlsx")))
    assert book.get_sheet_by_index(0).to_python()[1] == ["😀" * 16_383 + "x"]
    lines.parts[0].path.write_text("😀" * 16_384 + "\n")
    with pytest.raises(OutputError, match="has 32,768"):
        download(lines, "xlsx")


def test_lines_that_are_not_text_are_downloaded_only_as_they_are(result):
    lines = result("as_lines")
    lines.parts[0].path.write_bytes(b"caf\xe9\n")
    assert download(lines, "lines").startswith(b"caf\xe9\n")
    with pytest.raises(OutputError, match="Download them as lines"):
        download(lines, "csv")


def test_a_downloaded_row_of_only_nulls_is_not_blank(result, monkeypatch):
    monkeypatch.setattr(export, "CHUNK", 1)
    one = replace(result("many"), columns=(("k", "VARCHAR"), ("n", "BIGINT")))
    one = replace(one, parts=one.parts[:1])
    one.parts[0].path.write_text('k,n\n,\n,\n"a\n,\nb",1\n,\n')
    assert download(one, "csv") == b'k,n\n,""\n,""\n"a\n,\nb",1\n,""\n'
    assert download(one, "tsv") == b'k\tn\n\t""\n\t""\n"a\n,\nb"\t1\n\t""\n'
