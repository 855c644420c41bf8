"""S3 against the disk, and PostgreSQL against COPY: python -m benchmarks.connections [CASE…]

It starts a SeaweedFS and a PostgreSQL of its own, unless it is given others. A case's programs take
turns, and each must give the same answer as the first.
"""

# The server helpers belong to the tests, which have no annotations.
# mypy: allow-untyped-calls

import argparse
import contextlib
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import answers, data
from benchmarks.commands import HERE, Command
from benchmarks.harness import measured, note
from benchmarks.timings import Sample
from benchmarks.workloads import WORKLOADS
from engine.storage.connections import Bucket, parse
from engine.storage.listing import object_at
from engine.storage.s3 import bucket_and_key
from tests import stores
from tests.mrweb import postgres

MRWEB = (sys.executable, "-m", "mrweb")
ROWS = 10_000_000
COLUMNS = (
    "id bigint, day date, customer text, product text, country text, status text, "
    "quantity integer, price numeric(9,2), address text"
)
LOADED = "mrweb_benchmark_loaded"


@dataclass(frozen=True)
class Program:
    label: str
    command: Command
    #: Neither of these is timed.
    answer: Callable[[], object]
    prepare: Callable[[], object] = lambda: None
    #: Its answer, if that isn't the first program's.
    expected: Callable[[], object] | None = None


class Bench:
    def __init__(self, args: argparse.Namespace, cleanup: contextlib.ExitStack) -> None:
        self.args, self._cleanup = args, cleanup
        scratch = tempfile.TemporaryDirectory(prefix="scratch-", dir=args.data)
        self.folder = Path(cleanup.enter_context(scratch))
        self.out = self.folder / "out"

    @functools.cached_property
    def bucket(self) -> Bucket:
        if not (url := self.args.s3):
            self._cleanup.callback((server := stores.SeaweedFS(self.args.data)).stop)
            login = f"{stores.KEY}:{stores.SECRET}"
            url = f"s3://{login}@{stores.BUCKET}?endpoint={server.ready().url}"
        os.environ["MRWEB_CONNECTION_LAKE"] = url
        bucket = parse("lake", url)
        assert isinstance(bucket, Bucket)
        return bucket

    @functools.cached_property
    def database(self) -> str:
        url = os.environ["MRWEB_CONNECTION_SHOP"] = (
            self.args.postgres or postgres.shared().new_database()
        )
        return str(url)

    def uploaded(self, source: Path) -> str:
        for file in sorted(source.iterdir()) if source.is_dir() else [source]:
            address = self.bucket.address(str(file.relative_to(source.parent)))
            bucket, key = bucket_and_key(address)
            if not object_at(self.bucket, bucket, key):
                with self.bucket.store.client(address) as client, file.open("rb") as body:
                    # SeaweedFS would otherwise gzip it, and unpack it again for every read.
                    client.put_object(
                        Bucket=bucket, Key=key, Body=body, ContentType="application/zstd"
                    )
        return self.bucket.address(source.name)

    def psql(self, *statements: str) -> Command:
        return [
            "psql",
            "-XqAt",
            "-vON_ERROR_STOP=1",
            self.database,
            *(f"-c{s}" for s in statements),
        ]

    def ask(self, *statements: str) -> str:
        return subprocess.check_output(self.psql(*statements), text=True).strip()

    @functools.cached_property
    def orders(self) -> tuple[str, Path]:
        """A table, and its rows as CSV."""
        rows = round(ROWS * self.args.scale)
        file, table = data.orders.counted(self.args.data, rows), f"mrweb_benchmark_{rows}"
        if not self.ask(f"SELECT to_regclass('{table}')"):
            create = f"CREATE TABLE {table} ({COLUMNS})"
            self.ask("BEGIN", create, _copy(table, "FROM", file), "COMMIT", f"VACUUM {table}")
        return table, file

    def run(self, workflow: Path, *options: str) -> Command:
        return [*MRWEB, "run", workflow, f"--out={self.out}", *options]

    def copying(self, source: object, steps: Sequence[object] = (), to: object = None) -> Command:
        job = {"from": "data", "steps": [*steps, {"output": {"name": "rows", "to": to}}]}
        document = {"inputs": {"data": source}, "jobs": {"copy": job}}
        (path := self.folder / f"{uuid.uuid4().hex}.json").write_text(json.dumps(document))
        return self.run(path)


def _copy(table: str, direction: str, file: Path) -> str:
    return rf"\copy {table} {direction} '{file}' (FORMAT csv, HEADER)"


def from_s3(name: str, bench: Bench) -> list[Program]:
    workload = WORKLOADS[name]
    source = workload.data(bench.args.data, bench.args.scale)
    return [
        Program(
            label,
            bench.run(HERE / f"workflows/{workload.work}.yaml", f"--input=data={place}"),
            lambda: answers.read(workload.work, bench.out),
        )
        for label, place in (("On disk", source), ("In S3", bench.uploaded(source)))
    ]


def from_postgres(bench: Bench) -> list[Program]:
    (table, _), folder = bench.orders, bench.out / "rows"
    source = {"connection": "shop", "table": table}
    totals = ", ".join(f"max({c.split()[0]}) AS {c.split()[0]}" for c in COLUMNS.split(", "))
    totals = f"SELECT count(*) AS n, {totals} FROM"
    copy = bench.psql(_copy(table, "TO", folder / "part-0.csv"))
    summing = bench.copying(source, [{"sql": f"{totals} rows"}])
    expected = functools.cache(lambda: bench.ask(rf"\copy ({totals} {table}) TO STDOUT CSV"))
    digest = functools.partial(answers.digest, folder, COLUMNS)
    return [
        Program("COPY to CSV", copy, digest, lambda: folder.mkdir(parents=True)),
        Program("A run to CSV", bench.copying(source), digest),
        Program(
            "A run that aggregates every column",
            summing,
            lambda: (folder / "part-00000.csv").read_text().splitlines()[1],
            expected=expected,
        ),
    ]


def to_postgres(bench: Bench) -> list[Program]:
    _, file = bench.orders
    run = bench.copying(str(file), to={"connection": "shop", "table": LOADED})

    def new_table() -> None:
        drop = f"SET client_min_messages = error; DROP TABLE IF EXISTS {LOADED}"
        bench.ask(drop, f"CREATE TABLE {LOADED} ({COLUMNS})", "CHECKPOINT")

    def undelivered() -> None:
        no_database = {"MRWEB_CONNECTION_SHOP": f"sqlite:///{bench.folder}"}
        subprocess.run(run, env=os.environ | no_database, capture_output=True)
        new_table()

    def answer() -> str:
        return bench.ask(f"SELECT count(*), sum(hash_record(t)) FROM {LOADED} t")

    copy = bench.psql(_copy(LOADED, "FROM", file))
    return [
        Program("COPY from CSV", copy, answer, new_table),
        Program("The delivery alone", [*MRWEB, "deliver", bench.out], answer, undelivered),
        Program("A run from CSV", run, answer, new_table),
    ]


CASES: dict[str, Callable[[Bench], list[Program]]] = {
    **{name: functools.partial(from_s3, name) for name in ("feed", "orders", "feed-30-gz")},
    "read": from_postgres,
    "load": to_postgres,
}


def _samples(bench: Bench, programs: Sequence[Program]) -> list[list[Sample]]:
    samples, found = [list[Sample]() for _ in programs], []
    for program, own in list(zip(programs, samples, strict=True)) * bench.args.repeats:
        shutil.rmtree(bench.out, ignore_errors=True)
        program.prepare()
        own.append(measured(program.command, bench.folder))
        note(f"{program.label}: {own[-1]['seconds']:.2f} s")
        found.append(program.answer())
        if found[-1] != (program.expected() if program.expected else found[0]):
            sys.exit(f"{program.label}: wrong answer")
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="1 is 1 GB, or 10 million rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), default=HERE / "data")
    parser.add_argument("--s3", metavar="URL", help="a connection; the data is left there")
    parser.add_argument("--postgres", metavar="URL", help="likewise, in tables mrweb_benchmark_*")
    args = parser.parse_args()
    args.data.mkdir(exist_ok=True)
    print("| Case | Program | Median | Range | Ratio | CPU | Largest process |")
    print("|---|---|---:|---:|---:|---:|---:|")
    with contextlib.ExitStack() as cleanup:
        bench = Bench(args, cleanup)
        for case in args.cases:
            samples = _samples(bench, programs := CASES[case](bench))
            times = [[sample["seconds"] for sample in own] for own in samples]
            for program, own, seconds in zip(programs, samples, times, strict=True):
                median, base = map(statistics.median, (seconds, times[0]))
                cpu = statistics.median(sample["cpu_seconds"] for sample in own)
                largest = max(sample["largest_bytes"] for sample in own) / data.MB
                print(
                    f"| {case} | {program.label} | {median:.2f} s "
                    f"| {min(seconds):.2f}–{max(seconds):.2f} | {median / base:.2f}× "
                    f"| {cpu:.1f} s | {largest:.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
