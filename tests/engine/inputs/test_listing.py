"""Which files an input means, and which options it takes."""

import os

import pytest
from pydantic import ValidationError

from engine.inputs import InputError, Location
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from tests.engine.inputs.scanning import open_at

NAMES = [
    "a.csv",
    "b[1].csv",
    "b1.csv",
    "_x.csv",
    ".y.csv",
    "2026/c.csv",
    "2026/q/d.csv",
    "_t/e.csv",
]


@pytest.fixture
def folder(save):
    return save(dict.fromkeys(NAMES, "k\n1\n"))


def names(source):
    return [file.name for file in source.files]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"path": "."}, ["2026/c.csv", "2026/q/d.csv", "_x.csv", "a.csv", "b1.csv", "b[1].csv"]),
        ({"path": "*.csv"}, ["_x.csv", "a.csv", "b1.csv", "b[1].csv"]),
        ({"path": "20*"}, ["2026/c.csv", "2026/q/d.csv"]),
        ({"path": "2026/**/*.csv"}, ["c.csv", "q/d.csv"]),
        ({"path": "b[1].csv"}, ["b[1].csv"]),
        ({"path": "_x.csv"}, ["_x.csv"]),
        ({"path": "_*.csv"}, ["_x.csv"]),
        ({"path": "${year}/*.csv"}, ["c.csv"]),
        ({"path": "${odd}*"}, ["b[1].csv"]),
        ({"path": ".", "files": "${year}/*.csv"}, ["2026/c.csv"]),
        ({"path": ".", "files": "**/d.csv"}, ["2026/q/d.csv"]),
    ],
)
def test_paths(folder, options, expected):
    source = open_input(InputSpec(**options), None, {"year": 2026, "odd": "b[1]"}, folder)
    assert names(source) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "aa.csv"}, "no file .*Did you mean a.csv"),
        ({"path": "no/such.csv"}, "no file"),
        ({"path": "*.tsv"}, "no file matches"),
        ({"path": "${star}.csv"}, "no file"),
        ({"path": "${sta}.csv"}, "Did you mean star"),
        ({"path": "a\0.csv"}, "no file"),
        ({"path": ".", "files": "${star}"}, "no file matches"),
        ({"dataset": "d"}, "--input"),
    ],
)
def test_a_path_that_finds_nothing(folder, options, message):
    with pytest.raises(InputError, match=message):
        open_input(InputSpec(**options), None, {"star": "*"}, folder)


def test_there_is_no_way_out_of_a_confined_folder(save):
    root = save({"in/a.csv": "k\n1\n", "in-other/secret.csv": "k\n2\n"})
    inside = root / "in"

    def opened(path, **options):
        location = Location(str(inside / path), inside)
        return open_input(InputSpec(**options), location, {"p": "../in-other"}, root)

    assert names(opened(".")) == ["a.csv"]
    for path in ["..", "../in-other/secret.csv", "../*/secret.csv", "../in-other/none.csv"]:
        with pytest.raises(InputError, match="outside"):
            opened(path)
    for files in ["../in-other/*", "${p}/secret.csv", str(root / "in-other/*")]:
        with pytest.raises(InputError, match="no file matches"):
            opened(".", files=files)
    for link, target in [("link.csv", "in-other/secret.csv"), ("linked", "in-other")]:
        (inside / link).symlink_to(root / target)
        for path in [".", link, "*"]:
            with pytest.raises(InputError, match="outside"):
                opened(path)
        (inside / link).unlink()


def test_a_loop_of_links_is_walked_once_and_a_pipe_is_refused(save):
    folder = save({"a.csv": "k\n1\n"})
    (folder / "again").symlink_to(folder)
    assert names(open_at(folder)) == ["a.csv"]
    os.mkfifo(folder / "pipe.csv")
    with pytest.raises(InputError, match="pipe"):
        open_at(folder)


def test_files_of_different_formats_are_refused(save):
    with pytest.raises(InputError, match=r"differ in format: .*README\.md is lines"):
        open_at(save({"a.csv": "k\n1\n", "README.md": "Hello"}))


def test_partition_folders_become_columns(scan):
    files = {
        "year=2026/to=a%2Fb/p.csv": "n\n1\n",
        "year=__HIVE_DEFAULT_PARTITION__/to=c/p.csv": "n\n2\n",
    }
    result = scan(files)
    assert result.columns == {"n": "BIGINT", "year": "BIGINT", "to": "VARCHAR"}
    assert result.rows == [(1, 2026, "a/b"), (2, None, "c")]
    assert scan(files, types={"year": "varchar"}).column("year") == ["2026", None]


@pytest.mark.parametrize(
    "options", [{"path": "."}, {"path": "*/*/*.csv"}, {"path": ".", "files": "**/*.csv"}]
)
def test_a_partitions_folder_is_never_hidden(save, options):
    hidden = ["_a=1/.b=2/_c=3", "_a=1/_temporary/p.csv"]
    folder = save(dict.fromkeys(["_a=1/.b=2/p.csv", *hidden], "n\n1\n"))
    source = open_input(InputSpec(**options), None, {}, folder)
    assert (names(source), list(source.columns)) == (["_a=1/.b=2/p.csv"], ["n", "_a", ".b"])


@pytest.mark.parametrize("column", ["_day", ".day"])
def test_an_output_partitioned_by_such_a_column_is_read_back(run, column):
    def copy(path, **output):
        job = {"from": "t", "steps": [{"output": {"name": "o", **output}}]}
        return run({"inputs": {"t": {"path": str(path)}}, "jobs": {"a": job}})

    run.write({"in.csv": f"n,{column}\n1,x\n2,y\n"})
    written = copy("in.csv", partition_by=[column])
    assert copy(written.folder / "o").rows("o") == [(1, "x"), (2, "y")]


def test_an_input_is_opened_again_only_when_it_changes(save):
    path = save("a\n1\n")
    assert open_at(path) is open_at(path)
    path.write_text("b\n22\n")
    assert list(open_at(path).columns) == ["b"]


def test_an_option_of_another_format_gets_a_warning(scan):
    assert scan("a\n1\n", sheet="x").warned("sheet has no effect")


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "::"},
        {"separator": '"'},
        {"encoding": "hex"},
        {"date_format": "dd/mm/yyyy"},
        {"date_format": "%Q"},
        {"types": {"a": "bigint); drop"}},
        {"types": "bigint"},
        {"columns": {"a": "int", "A": "int"}},
        {"skip": -1},
    ],
)
def test_invalid_options(options):
    with pytest.raises(ValidationError):
        InputSpec(**options)
