"""DuckDB in one process, on every core: with_duckdb.py WORK INPUT OUT [--each] [--rounds N]

Merged by hand, the needed columns are loaded into a table once. With --each that table is a view,
so every query reads the file for itself, and only the columns that it needs.
"""

import argparse
from pathlib import Path

import duckdb

FIELDS = {f"f{n}": "BIGINT" if n in (7, 8, 9, 20, 63) else "VARCHAR" for n in range(1, 65)}
ORDERS = {
    "id": "BIGINT", "day": "DATE", "customer": "VARCHAR", "product": "VARCHAR",
    "country": "VARCHAR", "status": "VARCHAR", "quantity": "INTEGER", "price": "DOUBLE",
    "address": "VARCHAR",
}  # fmt: skip
REQUEST = r'^(\S+) \S+ \S+ \[([^\]]+)\] "\S+ (\S+)[^"]*" (\d{3}) (\d+|-) "[^"]*" "[^"]*"$'


class Work:
    def __init__(self, source: Path, out: Path, each: bool, rounds: int) -> None:
        self.files = quoted(source / "*" if source.is_dir() else source)
        self.lines = (
            f"read_csv({self.files}, columns = {{line: 'VARCHAR'}}, delim = '\t', quote = '',"
            " header = false, auto_detect = false)"
        )
        self.out, self.each, self.rounds = out, each, rounds
        self.sql = duckdb.connect().execute
        self.sql("SET preserve_insertion_order = false; SET enable_progress_bar = false")

    def load(self, query: str) -> None:
        self.sql(f"CREATE {'VIEW' if self.each else 'TABLE'} data AS {query}")

    def write(self, **outputs: str) -> None:
        for name, query in outputs.items():
            (self.out / name).mkdir(parents=True)
            self.sql(f"COPY ({query}) TO {quoted(self.out / name / 'part-00000.csv')}")


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def feed(work: Work) -> None:
    work.load(f"""
        SELECT f10 IS NOT NULL AND f11 IS NULL AS hlog, f64 IS NOT NULL AS dsl,
            f3, f4, f6, f7, f8, f9, f10, f20, f63, f64
        FROM read_csv({work.files}, columns = {FIELDS}, null_padding = true, quote = '',
            header = false, auto_detect = false)""")
    work.write(
        errors="""SELECT f6 AS device, f7 AS port, count(*) AS readings, sum(f8) AS errors
            FROM data WHERE hlog AND f8 >= 100 GROUP BY ALL""",
        signals="""SELECT f3 AS region, f10 AS status, count(*) AS readings, min(f9) AS weakest
            FROM data WHERE hlog GROUP BY ALL""",
        rates="""SELECT f3 AS device, f4::INTEGER AS port, avg(f63) AS rate
            FROM data WHERE dsl GROUP BY ALL""",
        states="""SELECT f3 AS device, f64 AS state, count(*) AS readings, max(f20) AS retrains
            FROM data WHERE dsl GROUP BY ALL""",
    )


def orders(work: Work) -> None:
    work.load(f"""
        SELECT day, customer, product, country, status, quantity, price
        FROM read_csv({work.files}, columns = {ORDERS}, header = true, auto_detect = false)""")
    work.write(
        customers="""SELECT customer, count(*) AS orders, round(sum(quantity * price), 2) AS revenue
            FROM data GROUP BY ALL""",
        products="""SELECT product, sum(quantity) AS units, avg(price) AS price
            FROM data GROUP BY ALL""",
        days="""SELECT day, round(sum(quantity * price), 2) AS revenue
            FROM data WHERE status <> 'returned' GROUP BY ALL""",
        countries="""SELECT country, status, count(*) AS orders, max(price) AS dearest
            FROM data GROUP BY ALL""",
    )


def log(work: Work) -> None:
    work.sql("SET TimeZone = 'UTC'")
    work.load(f"""
        SELECT r.client, r.path, r.status::INTEGER AS status, try_cast(r.bytes AS BIGINT) AS bytes,
            strptime(r.time, '%d/%b/%Y:%H:%M:%S %z')::DATE AS day
        FROM (
            SELECT regexp_extract(line, '{REQUEST}', ['client', 'time', 'path', 'status', 'bytes'])
            FROM {work.lines}
        ) AS matched(r)""")
    work.write(
        statuses="SELECT status, count(*) AS hits FROM data GROUP BY ALL",
        paths="SELECT path, count(*) AS hits, sum(bytes) AS bytes FROM data GROUP BY ALL",
        clients="SELECT client, count(*) AS errors FROM data WHERE status >= 400 GROUP BY ALL",
        days="SELECT day, count(*) AS hits, sum(bytes) AS bytes FROM data GROUP BY ALL",
    )


def words(work: Work) -> None:
    found = rf"SELECT unnest(regexp_extract_all(lower(line), '[\pL\pN]+')) FROM {work.lines}"
    work.write(words=f"SELECT word, count(*) AS n FROM ({found}) AS found(word) GROUP BY ALL")


def pagerank(work: Work) -> None:
    work.load(f"FROM read_csv({work.files})")
    work.sql("""
        CREATE TABLE ranks AS
        SELECT page, count(*) AS degree, 1::DOUBLE AS rank FROM data GROUP BY page""")
    for _ in range(work.rounds):
        work.sql("""
            CREATE OR REPLACE TABLE ranks AS
            SELECT page, degree, 0.15 + 0.85 * coalesce(received, 0) AS rank
            FROM ranks LEFT JOIN (
                SELECT target, sum(rank / degree) AS received
                FROM data JOIN ranks USING (page) GROUP BY target
            ) ON page = target""")
    work.write(ranks="SELECT page, rank FROM ranks")


def sort(work: Work) -> None:
    work.sql("RESET preserve_insertion_order")
    work.write(sorted=f"FROM read_csv({work.files}) ORDER BY key, id")


def asof(work: Work) -> None:
    work.load(f"SELECT id, time, currency, amount, quote FROM read_csv({work.files})")
    work.write(
        priced="""SELECT id, amount, rate FROM data ASOF LEFT JOIN (
            SELECT currency, time, quote AS rate FROM data WHERE quote IS NOT NULL
        ) USING (currency, time)"""
    )


def pivot(work: Work) -> None:
    work.load(f"""
        SELECT product, country, sum(quantity) AS units FROM read_csv({work.files}) GROUP BY ALL""")
    work.write(units="PIVOT data ON country USING first(units) GROUP BY product")


def sql(work: Work) -> None:
    work.write(
        customers=f"""
            SELECT customer, count(*) AS orders, round(sum(quantity * price), 2) AS revenue
            FROM read_csv({work.files}) WHERE status <> 'returned' GROUP BY ALL"""
    )


if __name__ == "__main__":
    works = {
        work.__name__: work for work in (feed, orders, log, words, pagerank, sort, asof, pivot, sql)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=works)
    parser.add_argument("input", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--each", action="store_true")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    works[args.work](Work(args.input, args.out, args.each, args.rounds))
