"""Files that go missing, change or can't be written give a clear failure, never a short result."""

import errno
import json
import os
import resource
import subprocess

import pytest

from engine.coordinator import coordinator
from engine.executors.local import LocalPool
from tests.engine.faulting import strays, while_stopped
from tests.engine.running import mrweb

FILES = {"in.csv": "k,v\n" + "".join(f"k{n % 7},{n}\n" for n in range(60))}
TOTALS = """
inputs: {t: {path: in.csv}}
jobs:
  a: {from: t, steps: [{aggregate: {by: k, values: {total: sum(v)}}}, {output: totals}]}
"""


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(os.unlink, "is missing"), (lambda p: os.truncate(p, 200), "has 200 bytes")],
)
def test_a_damaged_shuffle_file_fails_the_job(faulty_run, faults, tmp_path, damage, cause):
    def meddle():
        (file,) = (tmp_path / "out").glob(".mrweb/work/*/stage-1-*/*")
        damage(file)

    faults.set("task_start", "pass", "SIGSTOP")
    result = while_stopped(faults, lambda: faulty_run(TOTALS, FILES, out=tmp_path / "out"), meddle)
    assert "the shuffle file" in result.errors()["a"]
    assert cause in result.errors()["a"]
    assert not result.outputs()
    assert not strays(result)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("steps", ["{output: copy}", "{sort: line}, {output: copy}"])
def test_a_full_disk_fails_the_job_and_keeps_earlier_results(run, small_disk, steps):
    workflow = f"{{inputs: {{t: {{path: in.txt}}}}, jobs: {{a: {{from: t, steps: [{steps}]}}}}}}"
    run(workflow, {"in.txt": "kept\n"}, out=small_disk / "out")
    large = "".join(f"line {n}\n" for n in range(300_000))
    result = run(workflow, {"in.txt": large}, out=small_disk / "out", overwrite=True)
    assert "the disk is full" in result.errors()["a"]
    assert (result.folder / "_earlier/copy/part-00000.csv").read_text() == "line\nkept\n"
    assert not (result.folder / "copy").exists()
    assert json.loads((result.folder / "run.json").read_text())["status"] == "failed"


def test_a_job_that_cannot_publish_all_its_outputs_publishes_none(run, monkeypatch):
    assemble = coordinator.assemble

    def failing_on_the_second(output, target):
        if target.name == "second":
            raise OSError(errno.ENOSPC, "No space left on device")
        return assemble(output, target)

    monkeypatch.setattr(coordinator, "assemble", failing_on_the_second)
    result = run(TOTALS.replace("{output: totals}", "{output: first}, {output: second}"), FILES)
    assert "No space left" in result.errors()["a"]
    assert not strays(result)


def test_a_thousand_partition_values_need_few_open_files(tmp_path):
    rows = "".join(f"{n % 1000},{n}\n" for n in range(20_000))
    (tmp_path / "in.csv").write_text(f"k,v\n{rows}")
    (tmp_path / "w.yaml").write_text(
        "{inputs: {t: {path: in.csv}}, "
        "jobs: {a: {from: t, steps: [{output: {name: o, partition_by: k}}]}}}"
    )
    done = mrweb(
        *("run", tmp_path / "w.yaml", "--out", tmp_path / "out"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert done.returncode == 0, done.stderr
    assert len(list((tmp_path / "out/o").glob("k=*"))) == 1000
    values = [v for p in sorted((tmp_path / "out/o/k=7").iterdir()) for v in p.read_text().split()]
    assert [v for v in values if v != "v"] == [str(n) for n in range(7, 20_000, 1000)]


def test_ten_thousand_small_files(run):
    files = {f"in/{n // 100}/{n}.csv": f"k,v\nk{n % 3},{n}\n" for n in range(10_000)}
    result = run(TOTALS.replace("in.csv", "'in/**/*.csv'"), files)
    assert sorted(result.rows("totals")) == [(f"k{k}", sum(range(k, 10_000, 3))) for k in range(3)]


def test_a_worker_that_died_while_idle_is_replaced(run):
    pool = LocalPool(1)
    try:
        expected = run(TOTALS, FILES, pool=pool).everything()
        pool._all[0].start().kill()
        assert run(TOTALS, pool=pool).everything() == expected
    finally:
        pool.close()
