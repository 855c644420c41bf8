"""Seeded data, made by DuckDB. Every value is a hash of its line's number, so runs agree."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

from engine.sql.connection import one_row
from engine.sql.text import literal

SEED = 1
MB = 1_000_000

_MACROS = f"""
CREATE MACRO noise(i, salt) AS hash(({SEED}::BIGINT << 48) + i * 128 + salt);
CREATE MACRO pick(i, salt, n) AS (noise(i, salt) % n::UBIGINT)::BIGINT;
CREATE MACRO among(i, salt, choices) AS choices[1 + pick(i, salt, len(choices))];
CREATE MACRO zipf(i, salt, n) AS floor(pow(n, pick(i, salt, 1000000000) / 1e9))::BIGINT;
CREATE MACRO spell(rank) AS
    translate(lower(to_base(7 * rank * rank + 30, 26)), '0123456789', 'qrstuvwxyz');
CREATE MACRO moment(i) AS TIMESTAMP '2026-03-01' + to_seconds(i // 4);
"""

_READINGS = ", ".join(f"pick(i, {field}, 1000)" for field in range(5, 63))
_FEED = f"""
CASE WHEN pick(i, 0, 10) < 6 THEN concat_ws(',',
    'hlog', moment(i), among(i, 3, ['north', 'south', 'east', 'west']), 'v2', pick(i, 5, 500),
    'dslam-' || pick(i, 6, 2000), pick(i, 7, 48), pick(i, 8, 1000), -pick(i, 9, 90),
    among(i, 10, ['ok', 'ok', 'ok', 'warn', 'fail']))
ELSE concat_ws(',',
    'dsl', moment(i), 'dslam-' || pick(i, 3, 2000), pick(i, 4, 48), {_READINGS},
    pick(i, 63, 100000), among(i, 64, ['up', 'up', 'up', 'down', 'training']))
END"""

_ORDERS = """concat_ws(',',
    i, DATE '2025-01-01' + pick(i, 1, 730)::INTEGER, 'C' || (1000000 + pick(i, 2, 500000)),
    'P' || zipf(i, 3, 5000), among(i, 4, ['US', 'DE', 'FR', 'GB', 'JP', 'BR', 'IN', 'CA']),
    among(i, 5, ['paid', 'paid', 'shipped', 'returned']), 1 + pick(i, 6, 9),
    (100 + pick(i, 7, 20000)) * 0.01,
    '"' || pick(i, 8, 900) || ' ' || spell(pick(i, 9, 9000)) || ' Street, ' || among(i, 10,
        ['ring twice', 'leave at the door', 'second floor, left', 'ask for ""Sam""']) || '"')"""

_LOG = """concat(
    '10.', pick(i, 1, 4), '.', pick(i, 2, 100), '.', pick(i, 3, 250), ' - - [',
    strftime(moment(i), '%d/%b/%Y:%H:%M:%S'), ' +0000] "',
    among(i, 4, ['GET', 'GET', 'GET', 'POST']), ' /pages/', spell(zipf(i, 5, 20000)),
    ' HTTP/1.1" ', among(i, 6, [200, 200, 200, 200, 200, 200, 301, 304, 404, 500]), ' ',
    pick(i, 7, 50000), ' "https://example.com/', spell(zipf(i, 8, 500)), '" "', among(i, 9, [
        'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0',
        'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.15',
        'curl/8.5.0']), '"')"""

_SENTENCE = ", ".join(f"spell(zipf(i, {place}, 200000))" for place in range(11))
_WORDS = f"concat_ws(' ', among(i, 11, ['The', 'A', 'Then,', 'If']), {_SENTENCE}) || '.'"

_RECORDS = """concat_ws(',',
    'k' || left(md5(noise(i, 0)::VARCHAR), 11), i,
    md5(noise(i, 1)::VARCHAR) || repeat(chr(97 + (i % 26)::INTEGER), 46))"""


@dataclass(frozen=True)
class Lines:
    """A file of about `size` bytes, whose line number `i` is the SQL expression `line`."""

    name: str
    line: str
    size: int
    header: str = ""

    def __call__(self, folder: Path, scale: float) -> Path:
        with _connect() as connection:
            query = f"SELECT avg(strlen({self.line}) + 1) FROM range(4096) AS lines(i)"
            (width,) = one_row(connection, query)
        return self.counted(folder, max(100, round(self.size * scale / width)))

    def counted(self, folder: Path, count: int) -> Path:
        return _lines(folder, self.name, self.line, count, self.header)


Maker = Callable[[Path, float], Path]  # (data folder, scale) -> a file or a folder of files

feed = Lines("feed.csv", _FEED, 1000 * MB)
log = Lines("access.log", _LOG, 500 * MB)
words = Lines("words.txt", _WORDS, 200 * MB)
records = Lines("records.csv", _RECORDS, 1000 * MB, "key,id,payload")
orders = Lines(
    "orders.csv",
    _ORDERS,
    1000 * MB,
    "id,day,customer,product,country,status,quantity,price,address",
)


def trades(folder: Path, scale: float) -> Path:
    """Ten million trades in 200 currencies. One in fifty has a quote, which gives a rate."""
    line = """concat_ws(',',
        i, moment(4 * i), 'X' || pick(i, 1, 200), 'A' || pick(i, 2, 20000),
        (100 + pick(i, 3, 20000)) * 0.01,
        if(pick(i, 4, 50) = 0, ((5000 + pick(i, 5, 10000)) * 0.0001)::VARCHAR, ''))"""
    count = max(100, round(10_000_000 * scale))
    return _lines(folder, "trades.csv", line, count, "id,time,currency,account,amount,quote")


def links(folder: Path, scale: float) -> Path:
    """Five million links among a tenth as many pages. Each page has one or more going out."""
    pages = max(10, round(500_000 * scale))
    page = f"CASE WHEN i < {pages} THEN i ELSE pick(i, 0, {pages}) END"
    target = f"floor({pages} * pow(pick(i, 1, 1000000000) / 1e9, 3))::BIGINT"
    return _lines(folder, "links.csv", f"concat({page}, ',', {target})", 10 * pages, "page,target")


def tenth(make: Maker) -> Maker:
    return lambda folder, scale: make(folder, scale / 10)


def tiny(make: Maker) -> Maker:
    return lambda folder, scale: make(folder, 0.0001)


def gzipped(make: Maker) -> Maker:
    def pack(folder: Path, scale: float) -> Path:
        plain = make(folder, scale)

        def write(path: Path) -> None:
            with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=1) as packed:
                shutil.copyfileobj(source, packed, MB)

        return _cached(plain.with_name(plain.name + ".gz"), write)

    return pack


def in_gzipped_parts(make: Maker, count: int) -> Maker:
    def pack(folder: Path, scale: float) -> Path:
        plain = make(folder, scale)

        def write(path: Path) -> None:
            path.mkdir()
            with plain.open("rb") as source:
                for number in range(count):
                    text = source.read(plain.stat().st_size // count + 1) + source.readline()
                    (path / f"{number:02}{plain.suffix}.gz").write_bytes(gzip.compress(text, 1))

        return _cached(plain.with_name(f"{plain.stem}-{count}-gz"), write)

    return pack


def tenfold(make: Maker) -> Maker:
    """A folder of ten hard links to the file: ten times the records, with the same keys."""

    def link(folder: Path, scale: float) -> Path:
        single = make(folder, scale)

        def write(path: Path) -> None:
            path.mkdir()
            for copy in range(10):
                (path / f"{copy}{single.suffix}").hardlink_to(single)

        return _cached(single.with_name(f"{single.stem}-x10"), write)

    return link


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute(_MACROS + "SET enable_progress_bar = false")


def _lines(folder: Path, name: str, line: str, count: int, header: str) -> Path:
    query = f'SELECT {line} AS "{header or "line"}" FROM range({count}) AS lines(i)'

    def write(path: Path) -> None:
        options = f"FORMAT csv, HEADER {bool(header)}, QUOTE '', ESCAPE '', DELIMITER '\t'"
        with _connect() as connection:
            connection.execute(f"COPY ({query}) TO {literal(str(path))} ({options})")

    # Named after its recipe, so that a changed generator never finds an old file.
    recipe = zlib.crc32((_MACROS + query).encode())
    return _cached(folder / f"{count}-{recipe:08x}-{name}", write)


def _cached(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=path.parent) as folder:
            unfinished = Path(folder, path.name)
            write(unfinished)
            unfinished.replace(path)
    return path
