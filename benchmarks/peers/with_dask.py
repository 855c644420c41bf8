"""A word count with Dask bag, in a process for each core: with_dask.py INPUT OUT"""

import csv
import os
import re
import sys
from pathlib import Path

import dask.bag

WORD = re.compile(r"\w+")


def words(line: str) -> list[str]:
    return WORD.findall(line.lower())


def main(source: Path, out: Path) -> None:
    # Equal blocks, handed out one at a time, keep every core busy to the end.
    block = source.stat().st_size // (2 * (os.cpu_count() or 1)) + 1
    lines = dask.bag.read_text(source, blocksize=block)
    counts = lines.map(words).flatten().frequencies().compute(chunksize=1)
    (out / "words").mkdir(parents=True)
    with (out / "words" / "part-00000.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("word", "n"), *counts])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
