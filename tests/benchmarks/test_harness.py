import dataclasses
import json
from xml.etree import ElementTree

import pytest

from benchmarks import answers, commands
from benchmarks.__main__ import main


def test_mrweb_is_timed_against_duckdb_and_a_wrong_answer_is_noticed(tmp_path, capsys, monkeypatch):
    chart = tmp_path / "chart.svg"
    call = [f"--data={tmp_path}", "--scale=0.0002", "--repeats=1", "--workloads=feed"]

    assert main([*call, f"--chart={chart}", "--peers", "mrweb", "duckdb", "duckdb-each"]) == 0
    assert "| DuckDB, one query a job | feed" in capsys.readouterr().out
    assert "DuckDB, one query a job" in ElementTree.parse(chart).getroot().itertext()

    right = commands.HERE / "workflows" / "feed.yaml"
    wrong = tmp_path / "wrong.yaml"
    wrong.write_text(right.read_text().replace("avg(rate)", "avg(rate) + 0.001"))
    mrweb = commands.PEERS["mrweb"]

    def miscounting(call):
        return [wrong if word == right else word for word in mrweb.command(call)]

    monkeypatch.setitem(commands.PEERS, "mrweb", dataclasses.replace(mrweb, command=miscounting))

    assert main([*call, "--peers", "mrweb"]) == 1
    printed = capsys.readouterr().out
    assert "wrong answer in rates" in printed
    assert "Ratio" not in printed
    saved = json.loads((tmp_path / "results.json").read_text())
    (earlier,) = saved["0.0002"]["feed"]["duckdb"]["samples"]
    assert earlier["cpu_seconds"] > 0
    assert earlier["tree_bytes"] >= earlier["largest_bytes"] > 10_000_000


@pytest.mark.parametrize(
    ("parts", "wrong"),
    [
        (["a,1,x\n", "b,2,y\n"], []),
        (["b,2,y\n", "a,1,x\n"], ["sorted"]),
        (["a,1,x\nb,2,z\n"], ["sorted"]),
        (["a,1,x\n"], ["sorted"]),
        ([], ["sorted"]),
    ],
)
def test_a_sort_must_have_the_same_rows_in_the_same_order(tmp_path, parts, wrong):
    def answer(name, parts):
        folder = tmp_path / name / "sorted"
        folder.mkdir(parents=True)
        for number, rows in enumerate(parts):
            (folder / f"part-{number}.csv").write_text("key,id,payload\n" + rows)
        return answers.read("sort", folder.parent)

    assert answers.differing(answer("ours", parts), answer("theirs", ["a,1,x\nb,2,y\n"])) == wrong
