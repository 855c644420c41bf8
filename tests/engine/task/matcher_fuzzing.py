"""Holds the compiled matcher to RE2 on random patterns and lines."""

import itertools

import duckdb
import pyarrow as pa

from engine.inputs import scanner
from engine.inputs.scanner import LINE, Records, Wanted
from engine.sql.connection import connect, scan
from engine.sql.text import literal
from engine.steps.lowering.patterns import capturing
from engine.steps.lowering.unnest import words
from engine.task import matcher

ATOMS = [*"aab. -]}é€^$", "[ab]", "[^a]", r'[^"\\]', "[^ ab]", "[a-c1]", "[^-a]", "[b-]", r"[\d\]]"]
ATOMS += [r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\\", r"\.", r"\t", r"[^\S]", r"[^\W1]"]
#: The matcher may leave these to RE2, but must not misread them.
RARE = ["[é]", "[^é]", r"\b", r"\pL", "(?i)", "(?s:.)", "[[:alpha:]]", r"\x61", r"\Qa.\E", "[]a]"]
RARE += ["{", "a{,2}", r"[\d-a]", r"[+--]", r"[\.-a]", r"[A-\]]", "[a-c-e]", "[^^]", r"\z", "[--a]"]
REPEATS = [""] * 4 + [*"**++?", "*?", "+?", "??", "{2}", "{1,2}", "{2,}", "{0,2}?"]
LETTERS = 'aaaabbb1 -.]"\\\tdéé€😀A_,\x0b\x0c'
CONNECTION = connect()


def random_pattern(rng, names, depth=0):
    def part():
        if depth < 3 and rng.random() < 0.35:
            opening = rng.choice(["(", "(?:", *[f"(?P<g{next(names)}>"] * 3])
            return f"{opening}{random_pattern(rng, names, depth + 1)})"
        return rng.choice(RARE if rng.random() < 0.03 else ATOMS)

    options = (
        "".join(part() + rng.choice(REPEATS) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])))
        for _ in range(rng.choice([1, 1, 1, 2, 3]))
    )
    return "|".join(options)


def compared(rng):
    """Gives the number of lines that the matcher decided."""
    names = itertools.count(1)
    pattern = f"(?P<g0>{random_pattern(rng, names, 1)}){random_pattern(rng, names)}"
    groups = [f"g{n}" for n in range(next(names)) if f"<g{n}>" in pattern and (not n or n % 3)]
    extracted = f"regexp_extract(line, {literal(capturing(pattern, groups))}, {literal(groups)})"
    texts = [
        "".join(c * rng.choice([1, 1, 1, 2, 14]) for c in rng.choices(LETTERS, k=rng.randrange(8)))
        for _ in range(60)
    ]
    lines = lines_of(texts)
    with CONNECTION.cursor() as connection:
        try:
            matches = f"regexp_matches(line, {literal(capturing(pattern, groups))})"
            query = f"SELECT line, {matches}, {extracted} FROM {scan(connection, lines)}"
            wanted = connection.execute(query).fetchall()
        except duckdb.Error:  # the step refuses it
            return 0
    if not (found := matcher.captures(lines["line"], pattern, groups)):
        return 0
    table = pa.table(found, groups)
    table.validate(full=True)
    for ours, (line, is_match, theirs) in zip(table.to_pylist(), wanted, strict=True):
        assert ours["g0"] is None or (is_match and ours == theirs), (pattern, line, ours, theirs)
    return len(table) - table["g0"].null_count


def words_are_those_of_sql(rng):
    letters = [*map(chr, range(128)), *"aZ9 " * 20, "é", "İ"]
    texts = ["".join(rng.choices(letters, k=rng.choice([0, 5, 12, 13, 70]))) for _ in range(40)]
    lines, unnest = lines_of(texts), words("line", rng.random() < 0.5, "word", None)
    spaced = matcher.spaced(lines["line"], unnest.spaced.lowercase)
    with CONNECTION.cursor() as connection:
        query = f"SELECT line, {unnest.spaced.sql} FROM {scan(connection, lines)}"
        wanted = connection.execute(query).fetchall()
    for ours, (line, theirs) in zip(spaced.to_pylist(), wanted, strict=True):
        assert ours.split() == theirs.split() if line.isascii() else ours is None


def lines_of(texts):
    whole = [Records(0, {"line": Wanted(LINE)})]
    return scanner.scan(["\n".join(texts).encode()], None, whole).tables[0]


def try_once(rng):
    words_are_those_of_sql(rng)
    assert sum(compared(rng) for _ in range(30))
