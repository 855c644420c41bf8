"""Files and row groups that a job skips, and how that leaves other jobs and reruns alone."""

import gzip

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.engine.coordinator.rerunning import SUMS, amounts, table, workflow


@pytest.mark.parametrize(
    ("condition", "days"),
    [
        ("day = '2026-01-02'", [2]),
        ("n >= 0 and day between '2026-01-02' and '2026-01-03'", [2, 3]),
        ("file like '%-03/%'", [3]),
        ("day > '2027-01-01'", []),
        ("day = '2026-01-02' or n = 0", [1, 2, 3]),
    ],
)
def test_a_filter_on_names_skips_files_for_its_job_only(run, condition, days):
    files = {f"logs/day=2026-01-0{day}/a.csv": table(0, 4) for day in (1, 2, 3)}
    source = {"path": "logs", "file_column": "file"}
    some = [{"derive": {"twice": "2 * n"}}, {"filter": condition}]
    alone, merged = (
        run(workflow(source, some=some), files),
        run(workflow(source, some=some, all=[])),
    )
    assert alone.report["bytes_read"] == len(days) * len(table(0, 4))
    assert sorted({row[2].day for row in alone.rows("some")}) == days
    assert (merged.rows("some"), merged.counters()["some"]) == (
        alone.rows("some"),
        alone.counters()["some"],
    )
    assert len(merged.rows("all")) == 12


@pytest.mark.parametrize("before", [{"counter": "all"}, {"derive": {"day": "day + 1"}}])
def test_no_file_is_skipped_that_an_earlier_step_must_see(run, before):
    files = {f"logs/day={day}/a.csv": table(0, 4) for day in (1, 2)}
    result = run(workflow({"path": "logs"}, some=[before, {"filter": "day = 2"}]), files)
    assert result.counters()["some"]["engine"]["input_records"] == 8
    assert len(result.rows("some")) == 4


@pytest.mark.parametrize(
    ("condition", "read", "kept"),
    [
        ("n between 15 and 24", 20, 10),
        ("n in (3, 35) and word <> 'x'", 20, 2),
        ("word >= '30'", 10, 10),
        ("x < 5", 10, 4),
        ("x > 100", 40, 1),  # NaN, which statistics leave out
        ("word = 7", 40, 1),
        ("n > 99", 0, 0),
    ],
)
def test_row_groups_are_skipped_by_their_statistics(run, tmp_path, condition, read, kept):
    numbers = range(40)
    rows = {"n": numbers, "word": [f"{n:02}" for n in numbers], "x": [float("nan"), *numbers[1:]]}
    pyarrow.parquet.write_table(pa.table(rows), tmp_path / "t.parquet", row_group_size=10)
    result = run(workflow({"path": "t.parquet"}, some=[{"filter": condition}]))
    assert result.counters()["some"]["engine"]["input_records"] == read
    assert len(result.rows("some")) == kept


def by_day(*days):
    """A job for each day, named after it, and one that reads the first one's rows."""
    largest = {"aggregate": {"values": {"n": "max(n)"}}}
    jobs = {f"day{day}": [{"filter": f"day = {day}"}, largest] for day in days}
    document = workflow({"path": "logs"}, **jobs)
    document["jobs"]["copy"] = {"from": f"day{days[0]}", "steps": [{"select": "n"}], "keep": True}
    return document


def with_late(value):
    return table(0, 100_001) + f"a,{value}\n" + table(0, 20_000).removeprefix("k,n\n")


LATE = {f"logs/day={day}/a.csv": with_late(n) for day, n in enumerate(["1234", "oops", "0.25"], 1)}


@pytest.mark.parametrize("merge", [True, False])
def test_a_file_that_a_job_skips_widens_none_of_its_types(run, merge):
    result = run(by_day(1, 2, 3), LATE, merge=merge)
    found = [repr(result.rows(job)[0][0]) for job in ("day1", "day2", "day3", "copy")]
    assert found == ["100000", "'oops'", "100000.0", "100000"]
    assert result.report["inputs"]["t"]["columns"]["n"] == "VARCHAR"


def test_a_job_keeps_its_own_types_when_it_waits_for_the_widening_or_is_in_a_loop(run):
    document = by_day(1, 2, 3)
    jobs = document["jobs"]
    jobs["day1"]["after"] = ["day2"]
    inner = {"from": "t", "steps": jobs.pop("day3")["steps"]}
    loop = {"max_rounds": 2, "next": "day3", "jobs": {"day3": inner}}
    jobs["looped"] = {"from": "day1", "loop": loop, "keep": True}
    result = run(document, LATE)
    found = [repr(result.rows(job)[0][0]) for job in ("day1", "day2", "looped")]
    assert found == ["100000", "'oops'", "100000.0"]


def test_a_total_at_the_end_of_a_packed_file_is_found_whichever_job_reads_it(run):
    export = table(0, 200_000) + f"Total,{sum(range(200_000))}\n"
    files = {f"logs/day={day}/a.csv.gz": gzip.compress(export.encode()) for day in (1, 2)}
    result = run(by_day(1, 2), files)
    assert [result.rows(job) for job in ("day1", "day2")] == [[(199_999,)]] * 2


def test_a_rerun_equals_a_fresh_run_as_jobs_that_widen_a_type_come_and_go(run, rerun):
    def told(result):
        report = result.report
        return result.everything(), result.outputs(), report["inputs"], sorted(report["warnings"])

    run.write(LATE)
    for days in ((1, 2), (1,), (1, 3), (3, 2, 1), (2, 3), (3, 1)):
        assert told(again := rerun(by_day(*days))) == told(run(by_day(*days)))
        assert again.report["bytes_reused"] <= len(days) * len(with_late("1234"))
    edited = rerun(by_day(3, 1), {"logs/day=1/a.csv": with_late("oops")})
    assert edited.job("day3")["reused"]
    assert told(edited) == told(run(by_day(3, 1)))


def test_a_reused_job_repeats_no_warning_about_a_column_that_it_does_not_read(run, rerun):
    keys = [{"select": "k"}, {"distinct": {}}]
    both = rerun(workflow(sums=[SUMS], keys=keys), {"logs/1": with_late("0.5")})
    alone, fresh = rerun(workflow(keys=keys)), run(workflow(keys=keys))
    assert (len(both.report["warnings"]), alone.job("keys")["reused"]) == (1, True)
    assert (alone.report["warnings"], alone.report["inputs"]) == ([], fresh.report["inputs"])


def test_row_groups_that_were_skipped_dont_count_as_reused(rerun, tmp_path):
    rows = pa.table({"n": range(4000)})
    pyarrow.parquet.write_table(rows, tmp_path / "t.parquet", row_group_size=1000)
    document = workflow({"path": "t.parquet"}, some=[{"filter": "n >= 3000"}])
    (read, _), again = amounts(rerun(document)), rerun(document)
    assert read < (tmp_path / "t.parquet").stat().st_size / 3
    assert (amounts(again), again.job("some")["bytes_reused"]) == ((0, read), read)
