"""A kill or a full disk at each rename of a run, and the order of its syncs and renames."""

import errno
import itertools
import json
import shutil
import signal
import subprocess
import sys

import pytest

from engine.inputs import InputError
from engine.inputs.detect.opening import open_input
from engine.inputs.spec import InputSpec
from engine.results.folder import read_report, sweep
from engine.storage.commits import MARKER, UnfinishedCommit, recover
from tests.engine.faulting import Disk, files_in, strays
from tests.engine.inputs.scanning import open_at
from tests.engine.running import Result

WORKFLOW = """
params: {version: 1}
inputs: {t: {path: in.csv}}
jobs:
  a:
    from: t
    steps: [{derive: {v: $version}}, {output: one}, {output: {name: two, partition_by: n}}]
  b: {from: t, steps: [{output: same}]}
  c: {from: a, after: b, steps: [{filter: "v < 3 or error('no')"}, {output: last}]}
"""
#: The new run's options. The last fails, and so keeps rows and moves an output to _earlier.
MODES = {
    "fresh": {"params": {"version": 2}},
    "overwrite": {"params": {"version": 2}, "overwrite": True},
    "resume": {"params": {"version": 2}, "resume": "out"},
    "resume elsewhere": {"params": {"version": 2}, "resume": "old"},
    "failing overwrite": {"params": {"version": 3}, "overwrite": True},
}
KILLED_AT_A_RENAME = """
import itertools, json, os, signal, sys, engine
count = itertools.count()
def kill(event, paths):
    if event == "os.rename" and "/cache/" not in str(paths[1]) and next(count) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.dont_write_bytecode = True
sys.addaudithook(kill)
engine.run("w.yaml", "out", workers=1, **json.loads(sys.argv[2]))
"""


def results(folder):
    return {name: data for name, data in files_in(folder).items() if name != "run.json"}


class Trial:
    """An earlier run, and a new one that is tried again and again from the same start."""

    def __init__(self, run, mode):
        self.run, self.out, self.options = run, run.folder / "out", MODES[mode]
        self.replaces = mode not in ("fresh", "resume elsewhere")
        run.write({"in.csv": "n\n1\n2\n", "w.yaml": WORKFLOW})
        self.old = results(run(WORKFLOW, out=run.folder / "old").folder)
        self.reset()
        self.new = results(self.start().folder)

    def reset(self):
        shutil.rmtree(self.out, ignore_errors=True)
        if self.replaces:
            shutil.copytree(self.run.folder / "old", self.out)

    def start(self, **changes):
        options = self.options | changes
        if "resume" in options:
            options["resume"] = self.run.folder / options["resume"]
        return self.run(WORKFLOW, out=self.out, **options)

    def listed(self):
        """What run.json promises a program that knows nothing of commits."""
        if not (self.out / "run.json").exists():
            assert not self.replaces
            return None
        result = Result(self.out, json.loads((self.out / "run.json").read_text()), [])
        listed = {
            f"{name}/{file}"
            for name, output in result.outputs().items()
            for file in ("_SUCCESS", *(part["path"] for part in output["parts"]))
        }
        found = {name: (self.out / name).read_bytes() for name in listed}
        if result.report["status"] == "succeeded":
            assert found in (self.old, self.new)
        assert found.items() <= self.old.items() or found.items() <= self.new.items()
        return found

    def check(self):
        """Gives the results that the folder holds for whoever opens it next."""
        self.listed()
        report = read_report(self.out)
        found = results(self.out)
        assert (self.listed() or {}) == {n: d for n, d in found.items() if "_earlier" not in n}
        if self.replaces and report["status"] == "failed" and found != self.new:
            # The fault failed a job. What it would have replaced is kept.
            for name, data in self.old.items():
                assert name in found or found[f"_earlier/{name}"] == data
        elif self.replaces:
            assert report["status"] != "running"
            assert found in (self.old, self.new)
        else:
            assert found.items() <= self.new.items()
            assert ("one/_SUCCESS" in found) == ("two/_SUCCESS" in found)
        resumed = self.start(resume="out", params={"version": 2})
        assert resumed.report["status"] == "succeeded"
        assert resumed.rows("last") == [(1, 2), (2, 2)]
        assert not strays(resumed)
        return found


@pytest.mark.parametrize("mode", ["fresh", "overwrite", "resume"])
def test_a_kill_at_each_rename(run, mode):
    trial, seen = Trial(run, mode), []
    for number in itertools.count():
        trial.reset()
        command = [sys.executable, "-c", KILLED_AT_A_RENAME, str(number), json.dumps(trial.options)]
        status = subprocess.run(command, cwd=run.folder).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        seen.append(trial.check())
    assert (seen[0], seen[-1]) == (trial.old if trial.replaces else {}, trial.new)


@pytest.mark.parametrize(
    ("mode", "stays_full"), [("overwrite", False), *((mode, True) for mode in MODES)]
)
def test_a_full_disk_at_each_rename(run, mode, stays_full):
    trial = Trial(run, mode)
    trial.reset()
    with Disk() as disk:
        trial.start()
    assert len(disk.renames()) > 15
    for number in range(len(disk.renames())):
        trial.reset()
        with Disk(full=range(number, 1000 if stays_full else number + 1)):
            try:
                report = trial.start().report
            except OSError as error:
                assert error.errno == errno.ENOSPC
            else:
                assert json.loads((trial.out / "run.json").read_text()) == report
        trial.check()


@pytest.fixture
def half_done(run):
    """An overwrite that has moved the old outputs away, and one of the new ones in."""
    trial = Trial(run, "overwrite")
    trial.reset()
    with Disk() as disk:
        trial.start()
    trial.reset()
    with (
        Disk(full=range(disk.renames().index(trial.out / "one"), 1000)),
        pytest.raises(OSError, match="They are safe"),
    ):
        trial.start()
    assert [path.name for path in trial.out.glob("[!.]*/_SUCCESS")] == ["_SUCCESS"]
    return trial


@pytest.mark.parametrize(
    "reader",
    [
        sweep,
        lambda out: open_at(out / "one"),
        lambda out: open_at(out / "two/n=1/part-00000.csv"),
        lambda out: open_input(InputSpec(path="ou*/one/*.csv"), None, {}, out.parent),
    ],
)
def test_whoever_opens_the_folder_finishes_its_commit(half_done, reader):
    reader(half_done.out)
    assert results(half_done.out) == half_done.new
    assert half_done.listed() == half_done.new


def test_a_commit_that_cannot_be_finished_is_neither_read_nor_swept(half_done):
    with Disk(full=range(1000)):
        sweep(half_done.out)
        with pytest.raises(InputError, match="not all in place"):
            open_at(half_done.out / "last")
    assert half_done.check() == half_done.new


@pytest.mark.parametrize("name", ["../mine", "link/mine", "/mine"])
def test_a_marker_moves_nothing_outside_its_folder(tmp_path, name):
    out = tmp_path / "out"
    (out / MARKER).parent.mkdir(parents=True)
    (out / "link").symlink_to(tmp_path)
    (tmp_path / "mine").touch()
    name = f"{tmp_path}{name}" if name.startswith("/") else name
    (out / MARKER).write_text(json.dumps([[name, "taken", True]]))
    with pytest.raises(UnfinishedCommit, match="outside"):
        recover(out)
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize("mode", MODES)
def test_what_a_report_lists_is_synced_before_it(run, mode):
    trial = Trial(run, mode)
    trial.reset()
    checked = []

    def before(source, target):
        if target == trial.out / "run.json":
            outputs = Result(None, json.loads(source.read_text()), []).outputs()
            assert not disk.unsynced(*(trial.out / name for name in outputs))
            assert disk.has_bytes_of(source)
            checked.extend(outputs)

    with Disk(before=before, durable=trial.out) as disk:
        trial.start()
        assert not disk.unsynced(trial.out, skip=".mrweb")
    assert {"one", "two", "same"} <= set(checked)
    scratch = [path for path in disk.syncs() if path.suffix == ".arrow" or "plan-1" in path.parts]
    assert not scratch
