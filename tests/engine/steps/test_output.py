from engine import limits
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
    assert result.outputs()["p"]["parts"] == [
        {"path": "k=..%2F..%2F..%2Fx/part-00000.csv", "rows": 2},
        {"path": "k=%2F%C3%A9%3D/part-00000.csv", "rows": 1},
        {"path": "k=__HIVE_DEFAULT_PARTITION__/part-00000.csv", "rows": 1},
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
