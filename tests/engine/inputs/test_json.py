import json
from datetime import date

import pytest

from engine.inputs import InputError
from engine.inputs.formats.json import document
from engine.storage import files
from tests.engine.inputs.scanning import open_at

RECORDS = [
    {"id": 1, "day": "2026-01-31", "code": "12", "tags": ["a"], "user": {"name": 'Zoë "Z"\n'}},
    {"id": 2, "day": None, "code": "7", "tags": [], "user": None},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
FORMS = {
    "lines": LINES,
    "windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "utf-16": LINES.encode("utf-16"),
    "keys in another case": LINES.replace('"id": 2', '"ID": 2'),
    "objects on one line": LINES.replace("\n", ""),
    "array": json.dumps(RECORDS),
    "array of lines": "[\n" + LINES.replace("\n", ",\n", 1) + "]\n",
    "indented array": "\ufeff" + json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize("form", FORMS)
def test_forms(scan, form, name):
    result = scan(FORMS[form], name)
    assert list(result.columns.values()) == [
        "BIGINT",
        "DATE",
        "VARCHAR",
        "VARCHAR[]",
        'STRUCT("name" VARCHAR)',
    ]
    assert result.rows == [
        (1, date(2026, 1, 31), "12", ["a"], {"name": 'Zoë "Z"\n'}),
        (2, None, "7", [], None),
    ]


@pytest.mark.parametrize("block", [1, 2, 7])
def test_a_document_streams_the_same_in_any_blocks(save, block):
    (file,) = open_at(save(json.dumps([*RECORDS, 12345, True], indent=1), "t.json")).files

    def streamed(size):
        return b"".join(text for text, _ in document.blocks(file, "utf-8", size))

    assert streamed(block) == streamed(files.BLOCK)
    assert streamed(block).count(b"\n") == 4


@pytest.mark.parametrize(
    ("usual", "late", "type_", "value"),
    [
        (1, 1.5, "DOUBLE", 1.5),
        (1, 10**20, "VARCHAR", str(10**20)),
        (1, {"a": 1}, "VARCHAR", '{"a":1}'),
        (True, 1, "VARCHAR", "1"),
        ([1], [1.5], "DOUBLE[]", [1.5]),
        ([1], [2**63], "VARCHAR[]", [str(2**63)]),
        ([0.5], [2**53 + 1], "VARCHAR[]", [str(2**53 + 1)]),
        ([1], "x", "VARCHAR", "x"),
        ({"a": 1}, {"b": [True]}, "STRUCT(a BIGINT, b BOOLEAN[])", {"a": None, "b": [True]}),
        ({"a": 1}, {"A": 2}, "VARCHAR", '{"A":2}'),
    ],
)
def test_a_late_value_widens(scan, monkeypatch, usual, late, type_, value):
    monkeypatch.setattr("engine.inputs.detect.json._SAMPLE_BYTES", 50)
    lines = "".join(json.dumps({"v": v}) + "\n" for v in [*[usual] * 30, late])
    result = scan(lines, "t.jsonl", size=150)
    assert (result.columns["v"], result.rows[-1]) == (type_, (value,))


def test_a_late_key_is_added(scan, monkeypatch):
    monkeypatch.setattr("engine.inputs.detect.json._SAMPLE_BYTES", 50)
    result = scan('{"a":1}\n' * 30 + '{"A":2,"b/~":3}\n{"b/~":3.5}\n', "t.jsonl", size=100)
    assert result.columns == {"a": "BIGINT", "b/~": "DOUBLE"}
    assert result.rows[-3:] == [(1, None), (2, 3.0), (None, 3.5)]


def test_keys_of_one_record_may_differ_only_in_case(scan):
    result = scan('{"e":"x","E":1}\n{"E":2}\n', "t.jsonl")
    assert (list(result.columns), result.rows) == (["e", "E_2"], [("x", 1), (None, 2)])


def test_bad_records(scan):
    deep = '{"v":' + "[" * 100_000 + "]" * 100_000 + "}"
    lines = [
        '{"v":1',
        "[1]",
        '{"v":1,"v":2}',
        deep,
        '{"v":"x"}',
        "",
        '{"v":3,"t":"' + "[" * 200 + '"}',
    ]
    content = "\n".join(lines).encode() + b'\n{"v":4,"t":"\xff"}'
    result = scan(content, "t.jsonl", types={"v": "bigint"}, encoding="utf-8")
    assert (result.column("v"), result.bad_lines) == ([3], [1, 2, 3, 4, 5, 8])
    assert "100 levels" in result.bad_records[3].reason


def test_declared_nested_types_are_exact(scan):
    result = scan('{"v":[1]}\n{"v":[1.5]}\n', "t.jsonl", types={"v": "int[]", "later": "date"})
    assert (result.rows, result.bad_lines) == ([([1], None)], [2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a":1},\n{"a":.2}]', "line 2: it is not valid JSON"),
        ('[{"a":1},\n{"a":2}', "line 2: it is not valid JSON"),
        ("[" * 100_000, "100 levels"),
        ("[1, 2]", "JSON objects"),
    ],
    ids=range(4),
)
def test_a_broken_document_is_refused(scan, content, message):
    with pytest.raises(InputError, match=message):
        scan(content, "t.json")


def test_amounts_in_quotes_stay_text_and_say_so(scan):
    content = '{"id":"7","v":"1.50"}\n'
    result = scan(content, "t.jsonl")
    assert (result.rows, len(result.warnings)) == ([("7", "1.50")], 1)
    assert result.warned("line 1", "v is text", "types")
    assert scan(content, "t.jsonl", types={"v": "double"}).rows == [("7", 1.5)]
