"""Whatever happens to the files, the workflow and the cache, a rerun equals a fresh run."""

import gzip
import json
import os
import random
import subprocess
import sys

from engine.coordinator.reuse import merges
from engine.coordinator.reuse.memory import cache_in
from tests.engine.faulting import files_in
from tests.engine.random_workflows.test_random_workflows import seeds

STEPS, SPLIT_SIZE = 12, 400
KILLED = """
import itertools, json, os, signal, sys, engine
count, (moment, options) = itertools.count(), json.loads(sys.argv[1])
def kill(event, _):
    if event in ("os.rename", "os.link") and next(count) == moment:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
engine.run("w.json", "out", workers=1, overwrite=True, **options)
"""


UNORDERED = ("sums", "firsts", "days", "both")


def published(result):
    """Every byte, but for the order of the rows of the outputs that have none defined."""
    files, outputs = files_in(result.folder) | {"run.json": b""}, result.outputs()
    for name in UNORDERED:
        for part in outputs[name]["parts"]:
            header, *rows = files[f"{name}/{part['path']}"].splitlines(keepends=True)
            files[f"{name}/{part['path']}"] = header + b"".join(sorted(rows))
            part["checksum"] = None
    return files, outputs


class History:
    def __init__(self, run, seed):
        self.run, self.folder, self.rng = run, run.folder, random.Random(seed)
        self.cache = self.folder / "shared" if seed % 2 else None
        self.floor, self.value, self.extra = 0, "sum(n)", False
        self.log, self.half = self.folder / "logs/app.log", ""
        run.write({"logs/app.log": self.lines(60)})
        self.add_table()
        self.add_table()

    def lines(self, count):
        pick = self.rng.choice
        fields = ((pick("abcd"), pick([*range(20), "x"])) for _ in range(count))
        return "".join(f"{key} {n} {self.rng.random():.3f}\n" for key, n in fields)

    def tables(self):
        return sorted((self.folder / "tables").glob("*/*.csv"))

    def workflow(self):
        split = {"split": {"separator": " ", "columns": {"k": 1, "n": {"field": 2, "type": "int"}}}}
        grouped = {"aggregate": {"by": "k", "values": {"v": self.value}}}
        last = {"filter": f"v >= {self.floor}"}
        jobs = {
            "sums": {"from": "log", "bad_records": 999, "steps": [split, grouped, last]},
            "firsts": {
                "from": "log",
                "bad_records": 999,
                "steps": [split, {"distinct": {"by": "k"}}],
            },
            "rows": {"from": "table", "bad_records": 999, "steps": [{"counter": "seen"}]},
            "days": {
                "from": "table",
                "bad_records": 999,
                "steps": [{"filter": "day > 1"}, grouped],
            },
            "both": {"from": "days", "steps": [{"join": {"with": "firsts", "by": "k"}}]},
        }
        if self.extra:
            jobs["extra"] = {"from": "log", "steps": [{"top": {"n": 3, "order": "line"}}]}
        return {
            "inputs": {"log": {"path": "logs", "format": "lines"}, "table": {"path": "tables"}},
            "jobs": {name: job | {"keep": True} for name, job in jobs.items()},
        }

    def append(self):
        with self.log.open("a") as log:
            log.write(self.half + self.lines(self.rng.randint(1, 40)))
        self.half = ""

    def half_a_line(self):
        self.append()
        with self.log.open("a") as log:
            log.write("c 1")
        os.utime(self.log, (1, 1))
        self.half = "7 0.5\n"

    def rotate(self):
        first, second = (self.log.with_name(f"app.log.{end}") for end in ("1", "2.gz"))
        if second.exists():
            second.rename(second.with_name("app.log.3.gz"))
        if first.exists():
            second.write_bytes(gzip.compress(first.read_bytes()))
        if self.rng.random() < 0.5:
            self.log.rename(first)
        else:
            first.write_bytes(self.log.read_bytes())
        self.log.write_text(self.lines(5))
        self.half = ""

    def add_table(self):
        notes = ["plain", '"two\nlines"', '"a,b"', "one,too many"]
        rows = [
            f"{self.rng.choice('abcd')},{self.rng.randint(0, 99)},{note}\n"
            for note in self.rng.choices(notes, [30, 5, 5, 1], k=self.rng.randint(20, 70))
        ]
        rows += ["a,0.5,wider\n"] if self.rng.random() < 0.3 else []
        name = f"tables/day={self.rng.randint(1, 3)}/{self.rng.randint(0, 99)}.csv"
        self.run.write({name: "k,n,note\n" + "".join(rows)})

    def remove_table(self):
        if len(self.tables()) > 1:
            self.rng.choice(self.tables()).unlink()

    def move_table(self):
        (folder := self.folder / f"tables/day={self.rng.randint(1, 3)}").mkdir(exist_ok=True)
        self.rng.choice(self.tables()).rename(folder / f"{self.rng.randint(0, 99)}.csv")

    def edit_in_place(self):
        file = self.rng.choice([self.log, *self.tables()])
        before, text = file.stat(), file.read_bytes()
        at = text.find(b"\na", self.rng.randrange(len(text))) + 1
        file.write_bytes(text[:at] + b"d" + text[at + 1 :] if at else text)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit_workflow(self):
        setting, values = self.rng.choice(
            [("floor", range(99)), ("value", ["sum(n)", "max(n)", "count(*)"]), ("extra", [0, 1])]
        )
        setattr(self, setting, self.rng.choice(values))

    def damage(self):
        files = [p for p in self.folder.glob("[os]*/**/*") if p.is_file() and p.name != "run.json"]
        for file in self.rng.sample(sorted(files), len(files) // 4):
            data = bytearray(file.read_bytes() or b"x")
            data[self.rng.randrange(len(data))] ^= 1
            if self.rng.random() < 0.3:
                file.unlink()
            else:
                file.write_bytes(self.rng.choice([data, data[: len(data) // 2]]))

    def kill(self):
        self.append()
        self.run.write({"w.json": json.dumps(self.workflow())})
        options = {"split_size": SPLIT_SIZE, "cache": self.cache and str(self.cache)}
        arguments = json.dumps([self.rng.randrange(80), options])
        subprocess.run([sys.executable, "-c", KILLED, arguments], cwd=self.folder)

    def compare(self):
        """Gives the bytes that were reused."""
        cache = self.cache and cache_in(self.cache)
        rerun = self.run(
            self.workflow(),
            out=self.folder / "out",
            overwrite=True,
            cache=cache,
            split_size=SPLIT_SIZE,
        )
        fresh = self.run(self.workflow(), out=self.folder / "fresh", **self.AFRESH)
        assert rerun.report["status"] == "succeeded", rerun.errors()
        assert rerun.counters() == fresh.counters()
        assert rerun.report["inputs"] == fresh.report["inputs"]
        assert published(rerun) == published(fresh)
        assert fresh.report["bytes_reused"] == 0
        return rerun.report["bytes_reused"]

    AFRESH = {"overwrite": True, "fresh": True, "split_size": SPLIT_SIZE}
    EVENTS = (
        append, half_a_line, rotate, add_table, remove_table, move_table, edit_in_place,
        edit_workflow, damage, kill,
    )  # fmt: skip


@seeds(2)
def test_a_rerun_equals_a_fresh_run(run, seed, monkeypatch):
    monkeypatch.setattr(merges, "_LEAST_SLICES", 2)
    history, reused = History(run, seed), 0
    events = [*History.EVENTS, *history.rng.choices(History.EVENTS, k=STEPS - len(History.EVENTS))]
    history.rng.shuffle(events)
    history.compare()
    for event in events:
        print(event.__name__)
        event(history)
        reused += history.compare()
    assert reused
