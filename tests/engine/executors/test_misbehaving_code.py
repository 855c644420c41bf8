"""Whatever a user's code does, only its own job fails, and the step is named."""

import psutil
import pytest
from pydantic import TypeAdapter

from engine import limits
from engine.report import Report
from tests.engine.faulting import alive, strays, wait_for

FILES = {"in.csv": "n\n1\n2\n3\n"}


def beside_a_good_job(body):
    code = (
        f"import ctypes, os, re, subprocess, sys\ndef mapper(row, ctx):\n    {body}\n    yield row"
    )
    return {
        "inputs": {"t": {"path": "in.csv"}},
        "jobs": {
            "bad": {
                "from": "t",
                "steps": [{"output": "early"}, {"python": {"code": code}}, {"output": "late"}],
            },
            "good": {"from": "t", "steps": [{"counter": "seen"}, {"output": "fine"}]},
        },
    }


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ("1 / (row['n'] - 2)", {}, "ZeroDivisionError"),
        ("sys.exit(3)", {}, "SystemExit: 3"),
        ("os._exit(0)", {}, "exited with status 0, in each of 4 attempts"),
        ("ctypes.string_at(0)", {}, "Segmentation fault"),
        ("held = [b'x' * 10**7 for _ in range(200)]; os.read(os.pipe()[0], 1)",
         {"memory": 64_000_000}, "over the memory limit of 64 MB"),
        ("re.match('(a+)+b', 'a' * 80)", {"task_seconds": 4}, "past the limit of 4 s"),
        ("[ctx.count(f'c{n}') for n in range(5000)]", {}, "at most 1,000 counters"),
    ],
    ids=["raises", "exits", "os_exit", "segfaults", "eats memory", "never returns", "counts"],
)  # fmt: skip
def test_only_its_own_job_fails(run, body, options, cause):
    result = run(beside_a_good_job(body), FILES, **options)
    assert result.statuses() == {"bad": "failed", "good": "succeeded"}
    assert result.errors()["bad"].startswith("job bad, step 2 (python): ")
    assert cause in result.errors()["bad"]
    assert result.job("bad")["error_at"] == {"job": "bad", "loop": None, "step": 2}
    assert result.job("bad")["error_setting"] == next(iter(options), None)
    assert TypeAdapter(Report).validate_python(result.report, strict=True) == result.report
    assert result.rows("fine") == [(1,), (2,), (3,)]
    assert result.counters()["good"]["user"] == {"seen": 3}
    assert not strays(result)


def test_a_flood_of_output_is_capped(run):
    result = run(beside_a_good_job("print('x' * 10**6); os.write(2, b'y' * 10**6)"), FILES)
    log = (result.folder / "run.log").read_text()
    assert result.report["status"] == "succeeded"
    assert len(log) < limits.TASK_LOG_BYTES + 200
    assert "The rest is left out" in log


def test_what_code_prints_goes_to_the_log_under_its_job(run):
    document = beside_a_good_job("print('row', row['n'])")
    document["jobs"]["other"] = {
        "from": "t",
        "steps": [{"python": {"code": "def mapper(row, ctx): print('é', end='')"}}],
    }
    log = (run(document, FILES).folder / "run.log").read_text()
    assert log == "bad: row 1\nbad: row 2\nbad: row 3\nother: ééé\n"


def test_children_of_code_end_with_it(run, tmp_path):
    pid_file = tmp_path / "pid"
    start = f"open({str(pid_file)!r}, 'w').write(str(subprocess.Popen(['sleep', '300']).pid))"
    result = run(beside_a_good_job(f"{start}; os.wait()"), FILES, task_seconds=4)
    assert result.statuses()["bad"] == "failed"
    pid = int(pid_file.read_text())
    wait_for(lambda: not psutil.pid_exists(pid) or not alive([psutil.Process(pid)]))


def test_code_sees_no_secrets(tmp_path, monkeypatch):
    import engine

    monkeypatch.setenv("DATABASE_URL", "postgres://user:hunter2@db/x")
    (tmp_path / "in.csv").write_text(FILES["in.csv"])
    document = beside_a_good_job("print(dict(os.environ))")
    engine.run(document, tmp_path / "out", inputs={"t": tmp_path / "in.csv"}, workers=1)
    log = (tmp_path / "out" / "run.log").read_text()
    assert "'PATH'" in log
    assert "hunter2" not in log
