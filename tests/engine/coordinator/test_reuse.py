"""What a rerun parses. That it gives the right rows is also held by test_any_history."""

import gzip
import os
import shutil

import pytest
import xlsxwriter

import engine
from engine.events import TaskEnded
from engine.executors.base import Executor
from engine.inputs.detect import non_data
from engine.inputs.formats import xlsx
from engine.storage import contents
from engine.storage.cache import CACHE, Cache
from tests.engine.coordinator.rerunning import SUMS, amounts, table, workflow


def tasks(result):
    return [event.jobs for event in result.events if isinstance(event, TaskEnded)]


def test_only_new_files_and_appended_splits_are_parsed(rerun, tmp_path):
    size = len(table(100))
    first = rerun(workflow(), {"logs/1": table(100), "logs/2": table(200)}, split_size=100)
    assert (amounts(first), first.job("sums")["why_run"]) == ((2 * size, 0), None)
    same = rerun(workflow(), split_size=100)
    assert (amounts(same), tasks(same), same.job("sums")["reused"]) == ((0, 2 * size), [], True)
    added = rerun(workflow(), {"logs/0": table(300)}, split_size=100)
    assert amounts(added) == (size, 2 * size)
    assert added.job("sums")["why_run"] == "input t has changed"
    grown = rerun(workflow(), {"logs/2": table(200) + "a,1000\n"}, split_size=100)
    assert 0 < grown.report["bytes_read"] < 110
    assert dict(grown.rows("sums")) == {"a": 17800, "b": 16875}
    (tmp_path / "logs/1").unlink()
    assert rerun(workflow(), split_size=100).report["bytes_read"] == 0
    assert amounts(rerun(workflow(), split_size=100, fresh=True)) == (2 * size + 7, 0)


MEASURES = {"n": "count(*)", "sum": "sum(n / 7)", "mean": "avg(n)", "least": "min(n / 3)"}


@pytest.fixture
def merges(monkeypatch):
    """For each merge that a run begins, how many of its slices an earlier run had merged."""
    spared, submit = [], Executor.submit

    def spy(executor, task):
        if task.merged:
            spared.append(0 if task.merged is True else task.merged.slices)
        return submit(executor, task)

    monkeypatch.setattr(Executor, "submit", spy)
    return spared


def test_a_merge_goes_on_from_the_last_runs_and_gives_the_same_bytes(run, rerun, merges, tmp_path):
    def night(files=None, values=MEASURES, *more):
        document = workflow(sums=[{"aggregate": {"by": "k", "values": values}}, *more])
        merges.clear()
        again, spared = rerun(document, files), merges[:]
        fresh = run(document)
        assert (again.outputs(), again.counters()) == (fresh.outputs(), fresh.counters())
        assert again.job("sums")["shuffled"] == fresh.job("sums")["shuffled"]
        return spared

    assert night({f"logs/{n}": table(n) for n in range(10, 20)}) == [0]
    assert night() == []
    assert night({"logs/20": table(20) + "c,1\n", "logs/21": table(21)}) == [9]
    assert night({"logs/21": table(21, 99)}) == [11]
    assert night(None, MEASURES, {"filter": "n > 1"}) == [11]
    assert night({"logs/22": table(22)}) == [11]
    assert night({"logs/15": table(99)}) == [0]
    (tmp_path / "logs/22").unlink()
    assert night() == [0]
    assert night({"logs/22": table(22)}, MEASURES | {"most": "max(n)"}) == [0]


def test_a_merge_that_shrinks_little_is_not_kept(rerun, merges):
    document = workflow(sums=[{"aggregate": {"by": "n"}}])
    rerun(document, {f"logs/{n}": table(100 * n) for n in range(10, 20)})
    assert len(rerun(document, {"logs/20": table(2000)}).rows("sums")) == 550
    assert merges == [0, 0]


def test_an_entry_that_proves_damaged_after_new_tasks_began_is_run_again(run, rerun, tmp_path):
    rerun(workflow(), {f"logs/{n}": table(100 * n) for n in range(1, 9)}, split_size=100)
    files = sorted((tmp_path / "out" / CACHE).glob("*/0"))
    for file in files[::2]:
        file.write_bytes(file.read_bytes()[::-1])
    again = rerun(workflow(), {"logs/9": table(900)}, split_size=100)
    assert again.report["bytes_read"] > len(table(900))
    assert again.report["bytes_reused"] > 0
    assert again.everything() == run(workflow(), split_size=100).everything()


def test_renamed_files_are_not_parsed_and_their_bad_records_get_the_new_names(rerun, tmp_path):
    document = workflow()
    document["jobs"]["sums"]["bad_records"] = 2
    text = table(0) + "a,1,2\n" + table(50).removeprefix("k,n\n")
    rerun(
        document, {"logs/log": text, "logs/log.2.gz": gzip.compress(text.encode())}, split_size=99
    )
    (tmp_path / "logs/log").rename(tmp_path / "logs/old")
    (tmp_path / "logs/log.2.gz").rename(tmp_path / "logs/old.3.gz")
    renamed = rerun(document, split_size=99)
    assert renamed.report["bytes_read"] == 0
    assert [row[:2] for row in renamed.rows("sums_rejects")] == [("old", 52), ("old.3.gz", 52)]


def test_among_many_small_files_a_new_one_costs_only_its_pack(rerun):
    files = {f"logs/{n:04}": table(n, 2) for n in range(0, 2000, 2)}
    first = rerun(workflow(), files)
    assert len(tasks(first)) < 25
    read, reused = amounts(rerun(workflow(), {"logs/0999": table(5, 2)}))
    assert 0 < read < reused


def test_a_new_job_costs_the_others_nothing(rerun):
    rerun(workflow(), {"logs/1": table(0), "logs/2": table(50)})
    more = rerun(workflow(sums=[SUMS], tops=[{"top": {"n": 1}}]), {"logs/3": table(99)})
    scans = [jobs for jobs in tasks(more) if "tops" in jobs][:3]
    assert sorted(scans) == [("sums", "tops"), ("tops",), ("tops",)]
    assert more.job("sums")["bytes_reused"] == len(table(0) + table(50))


def test_editing_the_last_step_reruns_only_from_the_shuffle_before_it(rerun):
    def ending(condition):
        return workflow(sums=[SUMS, {"sort": "total"}, {"filter": condition}])

    rerun(ending("total > 0"), {"logs/1": table(0)})
    edited = rerun(ending("total > 600"))
    assert (len(tasks(edited)), edited.rows("sums")) == (1, [("b", 625)])
    assert edited.job("sums")["why_run"].startswith("its steps")


@pytest.mark.parametrize("name", ["1.csv.gz", "1.json"])
def test_a_slow_format_is_not_decoded_again_for_a_changed_job(rerun, name):
    content = (
        gzip.compress(b"k,n\na,1\na,2\n") if "gz" in name else '[{"k":"a","n":1},\n{"k":"a","n":2}]'
    )
    source = {"path": name}
    rerun(workflow(source, sums=[{"select": ["k"]}]), {name: content})
    changed = rerun(workflow(source, sums=[SUMS]))
    assert (amounts(changed), changed.rows("sums")) == ((0, len(content)), [("a", 3)])


def test_json_is_not_parsed_again_for_a_changed_job_that_needs_no_other_column(rerun):
    files, source = (
        {"1.jsonl": '{"k":"a","n":1,"x":5}\n\n{"k":"b","n":2,"x":6}\n'},
        {"path": "1.jsonl"},
    )
    rerun(workflow(source, sums=[SUMS]), files)
    check = {"check": {"name": "low", "expect": "n < 2", "then": "warn"}}
    changed = rerun(workflow(source, sums=[{"select": ["n"]}, check]))
    assert (changed.report["bytes_read"], changed.rows("sums")) == (0, [(1,), (2,)])
    assert changed.rows("sums_low_offenders")[0][:2] == ("1.jsonl", 3)
    assert rerun(workflow(source, sums=[{"select": ["x"]}])).rows("sums") == [(5,), (6,)]


def test_a_workbook_is_not_even_opened_for_a_changed_job(rerun, tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "1.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("k", "n"), ("a", 1), ("a", 5)]):
            sheet.write_row(number, 0, row)
    rerun(workflow({"path": "1.xlsx"}, sums=[{"select": ["k"]}]))
    (tmp_path / "1.xlsx").touch()
    monkeypatch.setattr(xlsx, "_loaded", None)
    changed = rerun(workflow({"path": "1.xlsx"}, sums=[SUMS]))
    assert (changed.report["bytes_read"], changed.rows("sums")) == (0, [("a", 6)])


def test_only_a_new_or_edited_table_is_searched_for_totals(rerun, monkeypatch):
    def export(first):
        return table(first, 30_000) + f"Total,{sum(range(first, first + 30_000))}\n"

    rerun(workflow(), {"logs/1": export(0), "logs/2": export(1), "logs/3": export(2)})
    searched, search = [], non_data.search

    def spy(blocks, file, drop):
        searched.append(file.name)
        return search(blocks, file, drop)

    monkeypatch.setattr(non_data, "search", spy)
    # An edit in mid-file, which keeps the size and both ends.
    edited = export(1).replace("a,15000\nb,15001\n", "b,15000\na,15001\n")
    again = rerun(workflow(), {"logs/2": edited, "logs/4": export(3)})
    assert searched == ["2", "4"]
    assert sum(total for _, total in again.rows("sums")) == 4 * sum(range(30_000)) + 6 * 30_000
    fresh = rerun(workflow(), fresh=True)
    assert again.report["warnings"] == fresh.report["warnings"] != []
    assert again.job("sums")["counters"] == fresh.job("sums")["counters"]
    kept = rerun(workflow({"path": "logs", "format": "csv", "extra_rows": "keep"}))
    assert "Total" in dict(kept.rows("sums"))


def test_a_type_narrows_again_once_the_file_that_widened_it_is_gone(rerun, tmp_path):
    late = table(0, 60_000) + "a,0.5\n" + table(0, 60_000).removeprefix("k,n\n")
    wide = rerun(workflow(), {"logs/1": table(0), "logs/2": late})
    same = rerun(workflow())
    assert same.job("sums")["reused"]
    assert wide.report["inputs"]["t"]["columns"]["n"] == "DOUBLE"
    assert [same.report[key] for key in ("inputs", "warnings")] == [
        wide.report[key] for key in ("inputs", "warnings")
    ]
    (tmp_path / "logs/2").unlink()
    assert rerun(workflow()).outputs()["sums"]["columns"]["total"] == "HUGEINT"


def test_an_edit_that_keeps_size_and_time_is_seen_even_once_hashes_are_remembered(
    rerun, tmp_path, monkeypatch
):
    monkeypatch.setattr(contents, "SETTLED_NS", 0)
    rerun(workflow(), {"logs/1": "k,n\na,1\n"})
    with monkeypatch.context() as unread:
        unread.setattr(contents, "_hash", None)
        assert rerun(workflow()).job("sums")["reused"]
    before = (tmp_path / "logs/1").stat()
    (tmp_path / "logs/1").write_text("k,n\na,2\n")
    os.utime(tmp_path / "logs/1", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rerun(workflow()).rows("sums") == [("a", 2)]


def test_a_run_resumes_after_its_data_and_its_folder_were_restored_elsewhere(run, tmp_path):
    first = run(workflow(), {"logs/1": table(0)})
    shutil.copytree(tmp_path / "logs", tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.copytree(first.folder, tmp_path / "restored", ignore=shutil.ignore_patterns(".mrweb"))
    assert run(workflow("moved"), resume=tmp_path / "restored").job("sums")["reused"]


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ({"filter": "random() < 2"}, "step 1 (filter) draws random numbers"),
        ({"filter": "current_date > date '2000-01-01'"}, "it reads the clock"),
        ({"python": {"code": "def mapper(row, ctx): yield row"}}, "step 1 (python) runs code"),
    ],
)
def test_what_may_differ_is_parsed_again_and_says_why(rerun, step, why):
    rerun(workflow(sums=[step, SUMS]), {"logs/1": table(0)})
    again = rerun(workflow(sums=[step, SUMS]))
    assert again.report["bytes_reused"] == 0
    assert again.job("sums")["why_run"].startswith(why)


def test_a_shared_cache_serves_other_folders_within_its_limit_and_forgets_by_tag(run, tmp_path):
    cache = Cache(tmp_path / "cache", 10**6)
    inputs = {"t": engine.Location(str(tmp_path / "logs"), tag="mine")}
    first = run(workflow(), {"logs/1": table(0)}, cache=cache, inputs=inputs)
    shutil.rmtree(first.folder)
    second = run(workflow(), cache=cache, inputs=inputs)
    assert second.job("sums")["reused"]
    assert not (second.folder / CACHE).exists()
    cache.forget("another")
    assert cache.size()
    cache.forget("mine")
    assert not cache.size()
    for number in range(12):
        run(workflow(), {"logs/1": table(number)}, cache=cache)
        assert 0 < cache.size() <= cache.limit


def test_a_folders_own_cache_keeps_only_what_its_last_run_used(rerun, tmp_path):
    counts = []
    for number in range(3):
        rerun(workflow(), {"logs/1": table(number)})
        counts.append(len(list((tmp_path / "out" / CACHE).glob("*/[0-9]"))))
    assert counts == [2, 2, 2]
