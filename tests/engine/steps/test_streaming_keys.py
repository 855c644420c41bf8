import random
import re
from decimal import Decimal

import pyarrow as pa
import pytest

from engine.code.streaming import hashing
from engine.code.streaming.keys import KeySeparator, parse_parts
from tests.engine.streaming_scripts import lines, parts, workflow

FIELDS = "stream.num.map.output.key.fields"
SEPARATOR = "stream.map.output.field.separator"
KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
PARTITION = "mapreduce.partition.keypartitioner.options"
SORT = "mapreduce.partition.keycomparator.options"


def text(rows):
    return {"data/a": "".join(f"{row}\n" for row in rows)}


def test_a_secondary_sort(run):
    generator = random.Random(2)
    readings = [(1990 + generator.randrange(12), generator.randint(-300, 300)) for _ in range(300)]
    step = {
        "reducer": "awk '$1 != year {print; year = $1}'",
        "jobconf": {FIELDS: 2, PARTITION: "-k1,1", SORT: "-k1,1 -k2,2nr"},
    }
    result = run(workflow(step, reducers=3), text(f"{y}\t{t}" for y, t in readings), split_size=900)
    assert sorted(lines(result)) == [f"{y}\t{t}\t" for y, t in dict(sorted(readings)).items()]
    assert all(parts(result))


def test_fields_of_a_dotted_key_partition_and_sort(run):
    conf = {SEPARATOR: ".", FIELDS: 4, KEY_SEPARATOR: ".", SORT: "-k2,2nr"}
    rows = ["11.12.1.2", "11.14.2.3", "11.11.4.1.a.b", "11.12.1.1", "11.14.2.2"]
    result = run(workflow({"jobconf": conf}), text(rows))
    assert lines(result) == ["11.14.2.2", "11.14.2.3", "11.12.1.1", "11.12.1.2", "11.11.4.1\ta.b"]
    conf["num.key.fields.for.partition"] = 2
    groups = [
        set(re.findall(rb"11\.1\d", p)) for p in parts(run(workflow({"jobconf": conf}, reducers=5)))
    ]
    assert sum(map(len, groups)) == 3


def test_each_separator_applies_where_hadoop_applies_it(run):
    conf = {
        SEPARATOR: "::",
        "stream.reduce.input.field.separator": "=",
        "stream.reduce.output.field.separator": "=",
        "mapreduce.output.textoutputformat.separator": ",",
    }
    step = {"combiner": "sed s/=/=c/", "reducer": "sed s/=/=r/", "jobconf": conf}
    assert lines(run(workflow(step), text(["b::1::2", "a::", "a!"]))) == [
        "a,rc",
        "a!,rc",
        "b,rc1::2",
    ]
    assert lines(run(workflow({"reducer": "NONE", "jobconf": conf}))) == ["b,1::2", "a,", "a!"]


@pytest.mark.parametrize("options", ["-n", "-nr", "-r -k 1n"])
def test_numbers_sort_exactly_however_long(run, options):
    generator = random.Random(3)
    keys = ["0", "-0.0", "x", "-", ".5", "-.5", "007", "10 apples", "1e9", "0.50", "0.05"]
    for _ in range(200):
        whole = generator.choice(["", "-"]) + generator.choice(["", "1", "9" * 45])
        keys.append(f"{whole}{generator.randrange(30)}.{generator.randrange(200)}")

    def value(key):
        number = re.match(r"-?\d*\.?\d*", key)[0]
        return Decimal(number) if re.search(r"\d", number) else 0

    result = run(workflow({"jobconf": {SORT: options}}), text(keys))
    assert lines(result) == sorted(sorted(keys), key=value, reverse=options == "-nr")


def test_keys_and_their_parts_are_those_that_counting_bytes_gives():
    generator = random.Random(4)
    keys = [bytes(generator.choices(b"ab\xff..", k=generator.randrange(12))) for _ in range(200)]
    array = pa.array([b"sliced.off", *keys], pa.binary())[1:]

    def stretch(key, first, first_byte, last, last_byte):
        starts = [0, *(dot.end() for dot in re.finditer(rb"\.", key)), len(key) + 1]
        if first >= len(starts):
            return b""
        end = len(key)
        if 0 < last < len(starts):
            end = starts[last - 1] + last_byte if last_byte else starts[last] - 1
        return key[starts[first - 1] + first_byte - 1 : end]

    for _ in range(100):
        first, first_byte = generator.randint(1, 4), generator.randint(1, 3)
        last = generator.choice([0, first, first + 1, first + 2])
        last_byte = generator.randint(0, 3) if last else 0
        (part,) = parse_parts(f"-k{first}.{first_byte}" + f",{last}.{last_byte}" * bool(last))
        expected = [stretch(key, first, first_byte, last, last_byte) for key in keys]
        assert part.of(array, b".").to_pylist() == expected, part
        assert KeySeparator(b".", first).key(array).to_pylist() == [
            stretch(k, 1, 1, first, 0) for k in keys
        ]


def test_hashes_are_those_that_javas_loop_gives(monkeypatch):
    monkeypatch.setattr(hashing, "_MOST_UNITS", 500)
    generator = random.Random(5)
    keys = [generator.randbytes(generator.choice([0, 1, 9, 700])) for _ in range(100)]

    def looped(key):
        found = 1
        for byte in memoryview(key).cast("b"):
            found = (31 * found + byte) % 2**31
        return found

    array = pa.array([b"sliced off", *keys], pa.binary())[1:]
    assert hashing.of_text(array).to_pylist() == list(map(looped, keys))
