"""Compressed files are unpacked side by side, and still read in their order."""

import gzip
import itertools
import threading
from pathlib import Path

from engine.coordinator.ahead import Ahead
from engine.inputs import InputFile
from engine.storage.files import Stamp

COPY = {
    "inputs": {"t": {"path": "logs", "format": "lines"}},
    "jobs": {"a": {"from": "t", "steps": [{"output": "o"}]}},
}


def listed(*names):
    return [InputFile(Path(name), name, 1, Stamp(1, 0, 0, 0)) for name in names]


def test_the_next_packed_file_is_begun_while_one_is_divided():
    files, begun = listed("0.gz", "1.txt", "2.gz", "3.gz"), {}
    both = threading.Barrier(2, timeout=30)

    def divide(file):
        begun[file.name] = threading.current_thread()
        if file.name in ("0.gz", "2.gz"):
            both.wait()
        yield from (f"{file.name} {number}" for number in range(9))

    ahead = Ahead(files, divide, slots=1)
    fragments = list(ahead.fragments(files[0]))
    assert begun.keys() == {"0.gz", "2.gz"}
    fragments += [fragment for file in files[1:] for fragment in ahead.fragments(file)]
    ahead.close()
    assert fragments == [f"{file.name} {number}" for file in files for number in range(9)]
    assert begun["1.txt"] is threading.current_thread()


def test_only_a_few_fragments_of_a_later_file_wait():
    files, made = listed("0.gz", "1.gz"), itertools.count()
    ahead = Ahead(files, lambda file: made, slots=1)
    ahead.fragments(files[0])
    ahead.fragments(files[1])
    ahead.close()
    assert next(made) == 4


def test_rows_keep_the_order_of_their_files(run):
    lines = [[f"{file} {line}" for line in range(40)] for file in range(6)]
    files = {
        f"logs/{n}.gz": gzip.compress("\n".join(own).encode() + b"\n")
        for n, own in enumerate(lines)
    }
    rows = run(COPY, files, split_size=30).rows("o")
    assert rows == [(line,) for own in lines for line in own]


def test_a_later_file_that_is_cut_short_fails_the_job(run):
    packed = gzip.compress(b"".join(b"%d\n" % n for n in range(500_000)), 1)
    files = {"logs/0.gz": packed, "logs/1.gz": packed[:-20], "logs/2.gz": packed}
    assert "1.gz: it is damaged, cut short" in run(COPY, files).errors()["a"]
