"""The fast path takes all that is plain, and nothing that the careful rules read otherwise."""

import random
import re
from datetime import date, datetime

import pyarrow as pa
import pytest

from engine.inputs import streams
from engine.inputs.formats.csv import careful
from engine.inputs.formats.csv.proof import prove
from engine.inputs.formats.csv.records import pattern, records
from engine.inputs.source import Dialect
from engine.inputs.values import arrow, spelling
from tests.engine.inputs.scanning import open_at, scan_source

FIELDS = ["", "a", "a b", "x" * 61, '""', '"a, b"', '" a "', '"a""b"', '"\n \r\n"', '"\n""\n"']
FLAWS = ['"', " ", "\t", "\\", "\r", "x"]


def random_text(rng):
    text = "".join(
        rng.choice(FIELDS) + rng.choice([",", ",", "\n", "\r\n", "\r"])
        for _ in range(rng.randint(1, 12))
    )
    return text[: len(text) - rng.randrange(2)]


@pytest.mark.parametrize("block", [1, 64, 2**20])
@pytest.mark.parametrize("dialect", [Dialect(), Dialect(escape=b"\\")])
def test_the_masks_prove_what_the_pattern_does(monkeypatch, block, dialect):
    monkeypatch.setattr("engine.inputs.formats.csv.proof._BLOCK", block)
    rng, verdicts = random.Random(block), set()
    for _ in range(1000):
        text = random_text(rng)
        assert prove(text.encode(), dialect), text
        at = rng.randint(0, len(text))
        flawed = (text[:at] + rng.choice(FLAWS) + text[at:]).encode()
        proof = prove(flawed, dialect)
        verdicts.add(bool(proof))
        if proof:
            assert matches(flawed, dialect), flawed
            assert proof.line_ends == streams.count_lines(flawed)
            fields = [field or b"" for r in records(flawed, dialect) for field in r.fields]
            assert bool(proof.block) == (not re.search(b"[\r\n]", b"".join(fields)))
    assert verdicts == {True, False}


def matches(text, dialect):
    s, q, b = pattern(dialect.separator), pattern(dialect.quote), pattern(dialect.blanks)
    bare = rf"[^{s}{q}{b}\r\n](?:[^{s}\r\n]*[^{s}{b}\r\n])?"
    field = f"(?:{bare}|{q}(?:[^{q}{pattern(dialect.escape)}]|{q}{q})*{q}|)"
    clean = rf"(?:{field}[{s}\r\n])*{field}"
    return re.fullmatch(clean.encode(), text)


@pytest.mark.parametrize("length", [62, 63, 64, 65])
@pytest.mark.parametrize("end", [b" ", b',"a', b',"a"b'])
def test_a_flaw_is_seen_at_the_very_end(length, end):
    assert not prove(end.rjust(length, b"x"), Dialect())


NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"
PLAIN = {
    "BIGINT": ("0|-?[1-9][0-9]*", int, ["0", "-10", "12345678"]),
    "DOUBLE": (NUMBER, float, ["0", "-0.5", "10.25", "1234567.12345678", "-123456789012345"]),
    "BOOLEAN": ("(?i)true|false", lambda text: text.lower() == "true", ["1", "true", "FALSE"]),
    "DATE": (spelling.PLAIN_DATE, date.fromisoformat, ["2026-02-28"]),
    "TIMESTAMP": (
        spelling.PLAIN_TIMESTAMP,
        datetime.fromisoformat,
        ["2026-02-28 23:59:59", "2026-02-28T10:00:00.123456", "2026-02-28 10", "2026-02-28 10:00"],
    ),
}


@pytest.mark.parametrize("type_", PLAIN)
def test_only_plain_spellings_are_typed(type_):
    spelled, read, seeds = PLAIN[type_]
    rng, taken = random.Random(1), 0
    for _ in range(2000):
        text = rng.choice(seeds)
        at = rng.randint(0, len(text))
        text = (
            text[:at]
            + rng.choice(["", "+01", "0x", *"019-+.,: eZ"])
            + text[at + rng.randrange(2) :]
        )
        try:
            expected = [read(seeds[-1 if type_ == "BOOLEAN" else 0]), None, read(text)]
        except ValueError:
            expected = None
        too_long = type_ == "DOUBLE" and sum(map(str.isdigit, text)) > spelling.SAFE_DIGITS
        if too_long or not re.fullmatch(spelled, text):
            expected = None
        texts = pa.chunked_array([["", seeds[-1 if type_ == "BOOLEAN" else 0]], [None, text]])[1:]
        values = arrow.typed(texts, type_, ".")
        assert repr(values and values.to_pylist()) == repr(expected), text
        taken += bool(expected)
    assert taken > 20


def test_a_point_is_not_plain_beside_decimal_commas():
    plain = arrow.typed(pa.chunked_array([["1,5", None], ["-2"]]), "DOUBLE", ",")
    assert plain.to_pylist() == [1.5, None, -2]
    assert arrow.typed(pa.chunked_array([["1,5", "1.500"]]), "DOUBLE", ",") is None


def test_a_wide_table_with_a_late_odd_value_stays_on_the_fast_path(save, scratch, monkeypatch):
    header, row = ",".join(f"c{n}" for n in range(400)), ",".join(["7"] * 399)
    source = open_at(save(f"{header}\n" + f"1,{row}\n" * 1500 + f"NA,{row}\n"))
    monkeypatch.delattr(careful, "_careful")
    result = scan_source(source, scratch)
    assert result.column("c0") == [1] * 1500 + [None]
    assert result.column("c399") == [7] * 1501
