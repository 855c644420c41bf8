"""Random tables in random dialects read back the same at any split size, by either path."""

import csv
import gzip
import io
import random
from datetime import date, timedelta

import pytest

from engine.inputs.formats.csv import careful
from tests.engine.inputs.scanning import open_at, scan_source

FRAGMENTS = [*"aé😀 ,;\t|\"'\n\r\\", "日本", "\r\n", "9,y"]


def random_value(rng, type_):
    if type_ == "VARCHAR":
        return "w" + "".join(rng.choices(FRAGMENTS, k=rng.randrange(5))) + "w"
    if type_ == "DATE":
        return date(2026, 1, 13) + timedelta(30 * rng.randrange(9))
    number = rng.randrange(-(10**7), 10**7)
    return number if type_ == "BIGINT" else number + rng.choice([0.5, 0.25])


def written(rng, types, rows):
    """The table's bytes, and the options that a reader can't be expected to detect."""
    separator = rng.choice(",;\t|")
    decimal = "." if separator == "," else rng.choice(".,")
    thousands = rng.choice(["", "", "\u00a0", "," if decimal == "." else "."])
    date_format = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d", "%B %d, %Y"])
    null = rng.choice([None, "NA", "NULL"])
    options = rng.choice([{}, {}, {}, {"quote": "'"}, {"encoding": "gb18030"}])

    def spelled(value, type_):
        if value is None:
            return None if type_ == "VARCHAR" else null
        if type_ == "DOUBLE":
            return f"{value:_}".replace(".", decimal).replace("_", thousands)
        return value.strftime(date_format) if type_ == "DATE" else value

    text = io.StringIO()
    csv.writer(
        text,
        delimiter=separator,
        quotechar=options.get("quote", '"'),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator="\r\n\0",
    ).writerows([list(types), *(map(spelled, row, types.values()) for row in rows)])
    ending = rng.choice(["", separator]) + rng.choice(["\n", "\r\n", "\r", "\n\n"])
    top = rng.choice(["", "", "Report\n\n"])
    encoding = options.get("encoding") or rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    return (top + text.getvalue().replace("\r\n\0", ending)).encode(encoding), options


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_read_back(save, scratch, monkeypatch, seed):
    rng = random.Random(seed)
    kinds = rng.choices(["VARCHAR", "VARCHAR", "BIGINT", "DOUBLE", "DATE"], k=rng.randint(2, 5))
    types = {f"c{n}": kind for n, kind in enumerate(kinds)}
    rows = [
        tuple(
            None if n and row and rng.random() < 0.1 else random_value(rng, kind)
            for n, kind in enumerate(kinds)
        )
        for row in range(rng.randint(1, 15))
    ]
    data, options = written(rng, types, rows)
    path = save(gzip.compress(data), "t.csv.gz") if rng.random() < 0.3 else save(data)
    if rng.random() < 0.5:
        monkeypatch.setattr(careful, "read_clean", lambda *_: None)
    result = scan_source(open_at(path, **options), scratch, rng.choice([1, 20, 100, 10_000]))
    assert (result.columns, result.rows, result.bad_records) == (types, rows, [])


@pytest.mark.parametrize("seed", range(40))
def test_broken_text_means_the_same_however_it_is_cut(scan, seed):
    rng = random.Random(seed)
    marks = ["x", "1", "é", ",", ",", '"', '"', '""', " ", "\n", "\r\n", "\r", "\n1,", '\n2,"']
    content = "a,b\n1,x\n" + "".join(rng.choices(marks, k=rng.randint(1, 30)))
    result = scan(content, separator=",", quote='"', escape='"', header=True, skip=0)
    assert result.rows[0] in [(1, "x"), ("1", "x")]
    assert len(result.rows) + len(result.bad_records) == result.records


@pytest.mark.parametrize("is_careful", [False, True])
def test_quoted_line_ends_survive_the_parsers_own_blocks(save, scratch, monkeypatch, is_careful):
    if is_careful:
        monkeypatch.setattr(careful, "read_clean", lambda *_: None)
    # Rows of an odd length put a carriage return at the end of some block of each parser.
    note = "\r\n" * 50_000
    result = scan_source(open_at(save("a,b\n" + f'1,"{note}"\n' * 45)), scratch)
    assert {len(text) for text in result.column("b")} == {len(note)}
    assert len(result.rows) == 45
