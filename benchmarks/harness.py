"""Runs the peers of a workload in turn, and checks every answer against DuckDB's."""

import datetime
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import psutil

from benchmarks import answers
from benchmarks.commands import DUCKDB, HERE, PEERS, Call, Command
from benchmarks.timings import Sample, Series, Timings
from benchmarks.workloads import Workload


class Failed(Exception):
    """A program ended with an error, or wrote a wrong answer."""


def run(
    workload: Workload, peers: list[str], repeats: int, data: Path, python: str, timings: Timings
) -> bool:
    """Whether all went well. Peers take turns, so that a slow minute falls on all alike."""
    source = workload.data(data, timings.scale)
    series = {peer: _new_series(source) for peer in peers}
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=data) as scratch:
        call = Call(workload, source, Path(scratch, "run", "out"), python)
        expected = _expected(call, data)
        for peer in peers * repeats:
            if series[peer]["problem"]:
                continue
            try:
                sample = _checked(peer, call, expected)
                series[peer]["samples"].append(sample)
                note(f"{workload.name}, {peer}: {sample['seconds']:.2f} s")
            except Failed as failure:
                series[peer]["problem"] = str(failure)
                note(f"{workload.name}, {peer}: {failure}")
            timings.save(workload.name, peer, series[peer])
    return not any(one["problem"] for one in series.values())


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _checked(peer: str, call: Call, expected: answers.Answer) -> Sample:
    _warm(call.input)
    sample = _measure(peer, call)
    if not PEERS[peer].answers:
        return sample
    if wrong := answers.differing(answers.read(call.workload.work, call.out), expected):
        raise Failed(f"wrong answer in {', '.join(wrong)}")
    return sample


def _measure(peer: str, call: Call) -> Sample:
    folder = call.out.parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    watch = [f"--watch={folder}"] if call.workload.watch_disk else []
    return measured([*watch, *PEERS[peer].command(call)], folder)


def measured(command: Command, folder: Path) -> Sample:
    done = subprocess.run(
        [sys.executable, "-P", HERE / "measure.py", *command],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        note(done.stderr[-4000:])
        raise Failed(f"exit status {done.returncode}")
    sample: Sample = json.loads(done.stdout)
    return sample


def _expected(call: Call, data: Path) -> answers.Answer:
    """DuckDB's answer, kept for as long as the data, its queries and the digest stay the same."""
    recipe = DUCKDB.read_text() + Path(answers.__file__).read_text()
    recipe += f"{call.workload.work} {call.workload.params}"
    path = data / "answers" / f"{call.input.name}-{zlib.crc32(recipe.encode()):08x}.json"
    if not path.exists():
        _measure("duckdb", call)
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(answers.read(call.workload.work, call.out)))
    answer: answers.Answer = json.loads(path.read_text())
    return answer


def _files(source: Path) -> list[Path]:
    return sorted(source.iterdir()) if source.is_dir() else [source]


def _warm(source: Path) -> None:
    """Reads the input, so that every peer finds it in the page cache."""
    for path in _files(source):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def _new_series(source: Path) -> Series:
    memory = psutil.virtual_memory().total / 2**30
    return Series(
        date=datetime.date.today().isoformat(),
        machine=(
            f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()} {platform.machine()},"
            f" Python {platform.python_version()}"
        ),
        input_bytes=sum(path.stat().st_size for path in _files(source)),
        samples=[],
        problem="",
    )
