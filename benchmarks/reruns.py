"""What a rerun costs against a cold run: python -m benchmarks.reruns [--scale 1] [CASE…]

Each case runs cold on all its data, and again on less. The rest is then put back, as a new night's
would be, and the rerun is timed. Its answer must equal the cold one. Each time is a median.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import answers, data
from benchmarks.commands import HERE

DAYS, REPEATS = 30, 3
#: After each cold run. A rerun is so short that one hiccup of the machine is a tenth of it.
TRIES = 3
#: Files are left to rest, as they would have by night, so that their hashes are remembered.
REST_SECONDS = 2.2


@dataclass
class Night:
    work: str
    whole: Path
    header: bool
    folder: Path

    def cut(self, name: str, start: float, end: float) -> None:
        """Appends the lines between two shares of the whole file to an input file."""
        (target := self.folder / "in" / name).parent.mkdir(exist_ok=True)
        with self.whole.open("rb") as source, target.open("ab") as file:
            header, size = source.readline(), self.whole.stat().st_size
            first, last = (
                source.seek(int(size * s)) + len(source.readline()) for s in (start, end)
            )
            file.write(header if self.header and not file.tell() else b"")
            for position in range(source.seek(first), min(last, size), data.MB):
                file.write(source.read(min(data.MB, last - position)))
            os.fsync(file.fileno())

    def day(self, number: int) -> None:
        self.cut(f"day-{number:02}", number / (DAYS + 1), (number + 1) / (DAYS + 1))

    def run(self, *options: str, **environment: str) -> float:
        command = [
            *(sys.executable, "-m", "mrweb", "run", HERE / f"workflows/{self.work}.yaml"),
            *("--input", f"data={self.folder / 'in'}", "--out", self.folder / "out"),
        ]
        started = time.perf_counter()
        subprocess.run(
            [*map(str, command), "--overwrite", *options],
            check=True,
            stdout=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        return time.perf_counter() - started

    def cold(self, **environment: str) -> float:
        time.sleep(REST_SECONDS)
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.run(**environment)

    def compare(self, reruns: dict[str, Callable[[], float]], tries: int = TRIES) -> None:
        """Each follows a cold run, so that a drift in the machine's speed falls on both."""
        colds, times = [], {case: list[float]() for case in reruns}
        for _ in range(REPEATS):
            colds.append(self.cold())
            answer = answers.read(self.work, self.folder / "out")
            for case, rerun in [*reruns.items()] * tries:
                times[case].append(rerun())
                if wrong := answers.differing(answers.read(self.work, self.folder / "out"), answer):
                    sys.exit(f"{case}: wrong answer in {', '.join(wrong)}")
        for case, own in times.items():
            cold, seconds = statistics.median(colds), statistics.median(own)
            cells = f"{cold:.2f} s | {seconds:.2f} s | {seconds / cold:.3f}×"
            print(f"| {self.work}: {case} | {cells} |", flush=True)


def days(night: Night) -> None:
    for number in range(DAYS + 1):
        night.day(number)

    def one_more() -> float:
        (night.folder / f"in/day-{DAYS}").unlink()
        night.run()
        night.day(DAYS)
        return night.run()

    night.compare({"no change": night.run, "one more day": one_more})


def appended(night: Night) -> None:
    night.cut("all", 0, 0.99)
    size = (night.folder / "in/all").stat().st_size
    night.cut("all", 0.99, 1)

    def grown() -> float:
        os.truncate(night.folder / "in/all", size)
        night.run()
        night.cut("all", 0.99, 1)
        return night.run()

    night.compare({"1% appended to one file": grown})


def filling(night: Night) -> None:
    for number in range(DAYS + 1):
        night.day(number)
    night.compare({"cold, with no cache": lambda: night.cold(MRWEB_CACHE_SIZE="0")}, 1)


CASES = {
    "log": (days, "log"), "appended": (appended, "log"), "orders": (days, "orders"),
    "filling-log": (filling, "log"), "filling-orders": (filling, "orders"),
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="1 is 3 GB")
    parser.add_argument("--data", type=Path, default=HERE / "data")
    args = parser.parse_args()
    print("| Rerun | Cold | Rerun | Share |\n|---|---:|---:|---:|")
    for case, work in map(CASES.__getitem__, args.cases):
        lines = replace(getattr(data, work), size=100 * (DAYS + 1) * data.MB)
        whole = lines(args.data, args.scale)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=args.data) as folder:
            case(Night(work, whole, bool(lines.header), Path(folder)))


if __name__ == "__main__":
    main()
