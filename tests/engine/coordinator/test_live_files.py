"""Files that grow, and are rotated, while a run reads them."""

import gzip
import os
import shutil
import threading

import pytest

from engine import limits
from tests.engine.faulting import strays, while_stopped

WORKFLOW = """
inputs: {log: {path: "logs/app.log*", format: lines}}
jobs:
  first: {from: log, keep: true}
  later: {from: log, after: first, keep: true}
"""


def lines(start, stop):
    return "".join(f"line {n:04}\n" for n in range(start, stop))


def seen(result):
    """The lines, which both jobs must have seen alike."""
    assert result.report["status"] == "succeeded", result.errors()
    assert result.rows("first") == result.rows("later")
    assert not strays(result)
    return "".join(f"{line}\n" for (line,) in sorted(result.rows("first")))


def append(log, text):
    with log.open("a") as file:
        file.write(text)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    (path := tmp_path / "logs/app.log").write_text(lines(0, 1000))
    return path


def meddled(run, faults, task, meddle):
    faults.set("task_start", *["pass"] * task, "SIGSTOP")
    return while_stopped(faults, lambda: run(WORKFLOW), meddle)


def test_all_jobs_see_a_growing_log_as_it_was_when_listed(faulty_run, faults, log):
    result = meddled(faulty_run, faults, 0, lambda: append(log, lines(1000, 1010) + "line 10"))
    assert (seen(result), result.report["warnings"]) == (lines(0, 1000), [])


def rename(log):
    log.rename(f"{log}.1")
    log.write_text(lines(1000, 1005))


def copy_and_truncate(log):
    shutil.copy(log, f"{log}.1")
    log.write_text(lines(1000, 3000))


def pack(log):
    log.with_name("app.log.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize(
    ("rotate", "task", "count"),
    [(rename, 0, 1005), (rename, 1, 1005), (copy_and_truncate, 1, 3000), (pack, 1, 1000)],
)
def test_rotation_starts_the_run_again(faulty_run, faults, log, rotate, task, count):
    result = meddled(faulty_run, faults, task, lambda: rotate(log))
    assert seen(result) == lines(0, count)
    assert "started again" in result.report["warnings"][0]


@pytest.mark.parametrize("suffix", [".1", ".gz"])
def test_a_run_waits_out_a_rotation_that_is_under_way(run, log, suffix):
    data = log.read_bytes()
    log.with_name(log.name + suffix).write_bytes(gzip.compress(data) if "gz" in suffix else data)
    ending = threading.Timer(0.3, log.unlink if "gz" in suffix else lambda: os.truncate(log, 0))
    ending.start()
    assert seen(run(WORKFLOW)) == lines(0, 1000)


def test_a_last_line_counts_once_its_writer_has_finished(run, log):
    with log.open("a") as writer:
        writer.write("line 1000")
        writer.flush()
        during = run(WORKFLOW)
    assert seen(during) == lines(0, 1000)
    assert "still being written" in during.report["warnings"][0]
    assert seen(run(WORKFLOW)) == lines(0, 1001)


def test_a_last_line_that_grows_after_all_is_never_counted_in_part(faulty_run, faults, log):
    append(log, "line 10")
    assert seen(meddled(faulty_run, faults, 0, lambda: append(log, "00\n"))) == lines(0, 1001)


def test_a_record_that_is_still_inside_its_quotes_is_left_for_later(run, tmp_path):
    with (tmp_path / "t.csv").open("w") as writer:
        writer.write('id,note\n1,"a"\n2,"b"\n3,"first\n')
        writer.flush()
        result = run("{inputs: {t: t.csv}, jobs: {a: {from: t, keep: true}}}")
    assert result.rows("a") == [(1, "a"), (2, "b")]


def test_an_input_that_is_gone_fails_the_jobs_that_had_yet_to_read_it(faulty_run, faults, log):
    result = meddled(faulty_run, faults, 1, log.unlink)
    assert result.statuses() == {"first": "succeeded", "later": "failed"}
    assert "app.log: the file changed during the run" in result.errors()["later"]


def test_a_run_gives_up_on_a_file_that_is_replaced_again_and_again(run, log, monkeypatch):
    monkeypatch.setattr(limits, "RESTARTS", 2)
    submit, versions = run.pool.submit, iter(range(1, 99))

    def replacing(task):
        log.write_text(f"version {next(versions)}\n")
        return submit(task)

    monkeypatch.setattr(run.pool, "submit", replacing)
    result = run(WORKFLOW)
    assert result.statuses() == {"first": "failed", "later": "dependency_failed"}
    assert next(versions) == 4
