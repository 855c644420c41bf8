import csv
import json

import pytest

from engine import limits
from engine.errors import WorkflowError
from engine.sql.text import literal
from tests.engine.faulting import strays

CSV = 'k,n\n"a,""b""",9007199254740993\n,9007199254740993\n'


def outputs(chain, content, *settings, before=(), **options):
    return chain([*before, *({"output": each} for each in settings)], content, **options)


def test_each_output_has_its_own_format_columns_and_rows(chain):
    result = outputs(
        chain,
        CSV,
        {"name": "c"},
        {"name": "t", "format": "tsv", "where": "k is null"},
        {
            "name": "j",
            "format": "jsonl",
            "select": {"big": "n::hugeint * 10000"},
            "where": "k is null",
        },
        {"name": "l", "format": "lines", "select": ["k"]},
        {"name": "b", "format": "lines", "select": {"raw": "'\\xff'::blob"}},
        {"name": "p", "format": "parquet", "select": {"big": "n::hugeint * 10000"}},
    )
    texts = {name: next((result.folder / name).glob("part-*")).read_bytes() for name in "ctjlb"}
    assert texts == {
        "c": CSV.encode(),
        "t": b"k\tn\n\t9007199254740993\n",
        "j": b'{"big":90071992547409930000}\n',
        "l": b'a,"b"\n\n',
        "b": b"\xff\n\xff\n",
    }
    assert result.rows("p") == [(90071992547409930000,)] * 2
    assert result.outputs()["c"]["bytes"] == len(CSV)
    assert len(result.rows("o")) == 2


@pytest.mark.parametrize("length", [1, 40])
def test_text_of_any_length_is_quoted_only_where_it_must_be(chain, length):
    word = "x" * length
    plain = [word, f"a {word}", f"a\t{word}", f"\x01{word}", f"é;{word}"]
    special = [f"a{mark}{word}" for mark in ',"#\r\n\x1a']
    special += [f" {word}", f"\t{word}", f"{word} ", f"{word}\t"]
    texts = ", ".join(map(literal, plain + special))
    steps = [{"derive": {"k": f"[{texts}]"}}, {"explode": "k"}]
    result = outputs(chain, "n\n1\n", {"name": "c", "select": ["k", "n"]}, before=steps)
    fields = plain + ['"' + text.replace('"', '""') + '"' for text in special]
    written = (result.folder / "c/part-00000.csv").read_bytes().decode()
    assert written == "k,n\n" + "".join(f"{field},1\n" for field in fields)


def test_every_part_has_a_header_and_no_rows_give_one_part(chain):
    none = {"name": "none", "where": "false"}
    folders = {"name": "folders", "where": "false", "partition_by": "k"}
    result = outputs(chain, "k,n\na,1\nb,2\n", {"name": "all"}, none, folders, split_size=2)
    parts = {
        str(p.relative_to(result.folder)): p.read_text() for p in result.folder.glob("*/*.csv")
    }
    assert parts == {
        "all/part-00000.csv": "k,n\na,1\n",
        "all/part-00001.csv": "k,n\nb,2\n",
        "none/part-00000.csv": "k,n\n",
        "folders/part-00000.csv": "n\n",
    }
    assert (result.folder / "none/_SUCCESS").exists()


def test_partition_values_stay_inside_their_folder(chain, tmp_path):
    content = "k,n\n../../../x,1\n,2\n/é=,3\n../../../x,4\n"
    result = outputs(chain, content, {"name": "p", "partition_by": "k"})
    assert [(part["path"], part["rows"]) for part in result.outputs()["p"]["parts"]] == [
        ("k=..%2F..%2F..%2Fx/part-00000.csv", 2),
        ("k=%2F%C3%A9%3D/part-00000.csv", 1),
        ("k=__HIVE_DEFAULT_PARTITION__/part-00000.csv", 1),
    ]
    assert result.rows("p") == [(1,), (4,), (3,), (2,)]
    assert not strays(result)


def test_partition_values_past_the_limits_are_refused(chain):
    many = [{"derive": {"k": f"range({limits.PARTITION_VALUES + 1})"}}, {"explode": "k"}]
    partitioned = {"name": "p", "partition_by": "k"}
    assert (
        "more than 10,000 values"
        in outputs(chain, "n\n1\n", partitioned, before=many).errors()["a"]
    )
    assert (
        "too long for a folder" in outputs(chain, f"k,n\n{'é' * 50},1\n", partitioned).errors()["a"]
    )


def read_back(run, result, output, split_size=2**20, **options):
    source = {"path": str(result.folder / output)} | options
    job = {"from": "t", "steps": [{"output": {"name": "o", "format": "parquet"}}]}
    return run({"inputs": {"t": source}, "jobs": {"a": job}}, split_size=split_size).rows("o")


@pytest.mark.parametrize("format", ["csv", "tsv"])
@pytest.mark.parametrize("columns", [["k"], ["n"], ["k", "n"]])
def test_rows_of_only_nulls_are_read_back(chain, run, format, columns):
    rows = [{}, {"k": "", "n": 1}, {}, {}, {"k": " a;b ", "n": 2}, {}]
    content = "".join(json.dumps(row) + "\n" for row in rows)
    output = {"name": "c", "format": format, "select": columns}
    result = outputs(chain, content, output, file="in.jsonl")
    for split_size in (1, 2**20):
        assert read_back(run, result, "c", split_size) == [tuple(map(r.get, columns)) for r in rows]


def test_names_that_need_quotes_are_read_back(chain, run):
    names = {'a,"b"': "n", "#c": "n", "d\te": "n"}
    result = outputs(chain, "n\n1\n", {"name": "c", "select": names})
    with (result.folder / "c/part-00000.csv").open(newline="") as file:
        assert list(csv.reader(file, strict=True)) == [list(names), ["1"] * 3]
    assert read_back(run, result, "c") == [(1, 1, 1)]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_partition_values_are_read_back(chain, run, format):
    texts = ["", " a/b=c%20 ", ".", "__HIVE_DEFAULT_PARTITION__", "é\n", None]
    content = "".join(json.dumps({"n": n, "k": text}) + "\n" for n, text in enumerate(texts))
    output = {"name": "p", "format": format, "select": {"n": "n", "_k": "k"}, "partition_by": "_k"}
    result = outputs(chain, content, output, file="in.jsonl")
    assert sorted(read_back(run, result, "p")) == list(enumerate(texts))


@pytest.mark.parametrize("value", ["[union_value(a := n)]", "n::variant"])
def test_a_value_of_no_one_type_is_refused(chain, value):
    with pytest.raises(WorkflowError, match="Cast it to json or varchar"):
        outputs(chain, "n\n1\n", {"name": "c", "select": {"v": value}})
