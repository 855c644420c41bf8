"""Holds the scanner to the careful path on random text."""

import ctypes
import datetime
import itertools
import re
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

from engine.inputs import scanner, streams
from engine.inputs.formats.csv import careful
from engine.inputs.formats.csv.records import records
from engine.inputs.scanner import Csv, Records, Wanted
from engine.inputs.source import Dialect
from tests.engine.inputs.scanning import open_at, scan_source

LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = ctypes.c_void_p
DAY = r"[1-9]\d{3}-\d\d-\d\d"
#: For each type: its plain spelling in CSV, how Python reads that, and some to start from.
PLAIN = {
    "TINYINT": (r"0|-?([1-9]\d?|1[01]\d|12[0-7])", int, ["0", "-127", "127"]),
    "BIGINT": (r"0|-?[1-9]\d{0,17}", int, ["0", "-10", "123456789012345678"]),
    "DOUBLE": (r"-?(?!(\d\.?){16})(0|[1-9]\d*)(\.\d+)?", float, ["-0", "0.1", "1234567.12345678"]),
    "DECIMAL(5,2)": (r"-?(0|[1-9]\d{0,2})(\.\d\d?)?", Decimal, ["0", "-999.99", "1.5"]),
    "BOOLEAN": ("(?i)true|false", lambda text: text.lower() == "true", ["true", "FALSE"]),
    "DATE": (DAY, datetime.date.fromisoformat, ["2024-02-29", "1900-02-28", "2000-12-31"]),
    "TIMESTAMP": (
        DAY + r"[ T]\d\d:\d\d:\d\d(\.\d{1,6})?Z?",
        lambda text: datetime.datetime.fromisoformat(text.removesuffix("Z")),
        ["1969-02-28 23:59:59", "2026-02-28T10:00:00.12345Z"],
    ),
}
TEXTS = ["", "a", "a b", "é€😀", "x" * 12, "y" * 13, "x" * 61, '""', '" a "', '"a""b"', '"\n \r\n"']
FLAWS = [*b'" \t\\\r\n,x\x1a\0\x80\xc0\xe0\xed\xf4\xff0-.:Z']


def flawed(rng, text):
    at = rng.randint(0, len(text))
    return text[:at] + bytes([rng.choice(FLAWS)]) * rng.randrange(2) + text[at + rng.randrange(2) :]


def random_table(rng, separator, types):
    def field(type_):
        if type_ != "VARCHAR":
            return rng.choice([*PLAIN[type_][2] * 3, "", f'"{PLAIN[type_][2][0]}"'])
        return rng.choice(TEXTS) if rng.random() < 0.9995 else '"' + "long,\n" * 12_000 + '"'

    ends = rng.choice([["\n"], ["\r\n"], ["\n", "\r", "\r\n", "\n\n"]])
    rows = (
        separator.join(["1", *map(field, types[1:])]) + rng.choice(ends)
        for _ in range(rng.choice([1, 2, 5, 5, 20, 20, 1500 * (rng.random() < 0.07) + 1]))
    )
    text = "".join(rows).encode()
    return text.rstrip(b"\r\n") if rng.random() < 0.5 else text


def at_every_level(text, form, kinds):
    """The scanner's one answer, as rows."""
    # Python's own bytes have room around them, in which a sanitizer would see nothing.
    exact = (ctypes.c_char * len(text)).from_address(address := LIBC.malloc(len(text)))
    exact.raw, answers = text, []
    scanner._BATCH_ROWS = 2**17 if len(text) % 3 else 1 + len(text) // 40
    for level in range(scanner.library().mrweb_level() + 1):
        with mock.patch.object(scanner, "level", lambda level=level: level):
            found = scanner.scan([exact], form, kinds)
        for table in found.tables if found and not found.misfits else ():
            table.validate(full=True)
        rows = found and not found.misfits and [table.to_pylist() for table in found.tables]
        answers.append(found and found._replace(tables=rows))
    LIBC.free(ctypes.c_void_p(address))
    assert all(repr(answer) == repr(answers[0]) for answer in answers)
    return answers[0]


def fields_are_those_of_the_grammar(rng):
    dialect = Dialect(rng.choice([b",", b"\t", b";"]), b'"', rng.choice([b"", b"\\"]))
    width, quoted_nulls = rng.randint(1, 5), rng.random() < 0.3
    clean = random_table(rng, dialect.separator.decode(), ["VARCHAR"] * width)
    kinds = [Records(width, {str(n): Wanted("VARCHAR", n) for n in range(width)})]
    for text in (clean, flawed(rng, clean)):
        found = at_every_level(text, Csv(dialect, quoted_nulls=quoted_nulls), kinds)
        assert found or text is not clean
        if found:
            read = [r for r in records(text, dialect) if text[r.start : r.end].strip(b"\r\n")]
            assert not any(record.error for record in read)
            expected = [
                [f.decode() if f or (f == b"" and not quoted_nulls) else None for f in r.fields]
                for r in read
            ]
            assert [list(row.values()) for row in found.tables[0]] == expected
            assert (found.counts, found.line_ends) == ([len(read)], streams.count_lines(text))


def lines_are_those_of_python(rng):
    text = flawed(rng, random_table(rng, ",", ["VARCHAR"] * rng.randint(1, 4)))
    columns = {
        "n": Wanted(scanner.NUMBER), "line": Wanted(scanner.LINE), "width": Wanted(scanner.WIDTH),
        "second": Wanted("VARCHAR", 1), "of three": Wanted("VARCHAR", 0, among=3),
    }  # fmt: skip
    found = at_every_level(text, b",", [Records(2, columns), Records(0, columns)])
    assert bool(found) == streams.is_utf8(text)
    if found:
        expected = []
        for n, line in enumerate(line.decode() for line in text.splitlines()):
            fields = line.split(",") if line.strip(" \t") else []
            second, of_three = [*fields[1:], None][0], fields[0] if len(fields) == 3 else None
            expected.append([n, line, len(fields), second, of_three])
        expected.sort(key=lambda row: row[2] != 2)
        assert [list(row.values()) for row in itertools.chain(*found.tables)] == expected
        assert found.line_ends == streams.count_lines(text)


def only_plain_spellings_are_typed(rng):
    type_ = rng.choice(list(PLAIN))
    spelled, read, seeds = PLAIN[type_]
    text = rng.choice(seeds)
    for _ in range(rng.randrange(3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", *"0123899-+.: eZ"]) + text[at + rng.randrange(2) :]
    try:
        expected = read(text) if re.fullmatch(spelled, text) else None
    except ValueError:
        expected = None
    found = at_every_level(f'"{text}"'.encode(), Csv(Dialect()), [Records(1, {"v": Wanted(type_)})])
    if text:
        assert bool(found.misfits) == (expected is None), text
        assert found.misfits or found.tables[0][0]["v"] == expected, text


def a_file_means_the_same_by_both_paths(rng):
    types = ["BIGINT", *rng.choices([*PLAIN, "VARCHAR", "VARCHAR"], k=rng.randint(1, 4))]
    text = random_table(rng, ",", types)
    columns = {f"c{n}": type_ for n, type_ in enumerate(types)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "t.csv")
        path.write_bytes(b"1" + b"," * (len(types) - 1) + b"\n" + flawed(rng, text))
        options = {"separator": ",", "quote": '"', "header": False, "skip": 0, "encoding": "utf-8"}
        source = open_at(path, columns=columns, extra_rows="keep", **options)
        fast = scan_source(source, Path(folder))
        with mock.patch.object(careful, "read_clean", lambda *_: None):
            slow = scan_source(source, Path(folder))
    assert repr(fast.rows) == repr(slow.rows)
    assert (fast.records, fast.bad_records) == (slow.records, slow.bad_records)


def try_once(rng):
    fields_are_those_of_the_grammar(rng)
    lines_are_those_of_python(rng)
    for _ in range(5):
        only_plain_spellings_are_typed(rng)
    if rng.random() < 0.05:
        a_file_means_the_same_by_both_paths(rng)
