"""Polars on its streaming engine, on every core: with_polars.py WORK INPUT OUT

Each schema is typed, and the queries of a work are collected together, so that they share the scan.
"""

import argparse
from pathlib import Path

import polars as pl
from polars import col

REQUEST = (
    r'^(?P<client>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "\S+ (?P<path>\S+)[^"]*" '
    r'(?P<status>\d{3}) (?P<bytes>\d+|-) "[^"]*" "[^"]*"$'
)
Outputs = dict[str, pl.LazyFrame]


def feed(files: Path) -> Outputs:
    schema = {f"f{n}": pl.Int64 if n in (7, 8, 9, 20, 63) else pl.String for n in range(1, 65)}
    data = pl.scan_csv(
        files, has_header=False, quote_char=None, schema=schema, missing_columns="insert"
    )
    hlog = data.filter(col("f10").is_not_null() & col("f11").is_null())
    dsl = data.filter(col("f64").is_not_null())
    return {
        "errors": hlog.filter(col("f8") >= 100)
        .group_by(device="f6", port="f7")
        .agg(readings=pl.len(), errors=col("f8").sum()),
        "signals": hlog.group_by(region="f3", status="f10").agg(
            readings=pl.len(), weakest=col("f9").min()
        ),
        "rates": dsl.group_by(device="f3", port=col("f4").cast(pl.Int32)).agg(
            rate=col("f63").mean()
        ),
        "states": dsl.group_by(device="f3", state="f64").agg(
            readings=pl.len(), retrains=col("f20").max()
        ),
    }


def orders(files: Path) -> Outputs:
    types = {"id": pl.Int64, "day": pl.Date, "quantity": pl.Int64, "price": pl.Float64}
    data = pl.scan_csv(files, schema_overrides=types, infer_schema=False)
    revenue = (col("quantity") * col("price")).sum().round(2)
    return {
        "customers": data.group_by("customer").agg(orders=pl.len(), revenue=revenue),
        "products": data.group_by("product").agg(
            units=col("quantity").sum(), price=col("price").mean()
        ),
        "days": data.filter(col("status") != "returned").group_by("day").agg(revenue=revenue),
        "countries": data.group_by("country", "status").agg(
            orders=pl.len(), dearest=col("price").max()
        ),
    }


def log(files: Path) -> Outputs:
    time = col("time").str.to_datetime("%d/%b/%Y:%H:%M:%S %z", time_zone="UTC")
    data = (
        lines(files)
        .select(col("line").str.extract_groups(REQUEST).struct.unnest())
        .select(
            "client",
            "path",
            col("status").cast(pl.Int32),
            col("bytes").cast(pl.Int64, strict=False),
            day=time.dt.date(),
        )
        .cache()
    )
    return {
        "statuses": data.group_by("status").agg(hits=pl.len()),
        "paths": data.group_by("path").agg(hits=pl.len(), bytes=col("bytes").sum()),
        "clients": data.filter(col("status") >= 400).group_by("client").agg(errors=pl.len()),
        "days": data.group_by("day").agg(hits=pl.len(), bytes=col("bytes").sum()),
    }


def words(files: Path) -> Outputs:
    found = col("line").str.to_lowercase().str.extract_all(r"[\pL\pN]+")
    exploded = lines(files).select(word=found).explode("word").drop_nulls()
    return {"words": exploded.group_by("word").agg(n=pl.len())}


def sort(files: Path) -> Outputs:
    schema = {"key": pl.String, "id": pl.Int64, "payload": pl.String}
    return {"sorted": pl.scan_csv(files, schema=schema).sort("key", "id")}


def lines(files: Path) -> pl.LazyFrame:
    return pl.scan_csv(
        files, has_header=False, separator="\t", quote_char=None, schema={"line": pl.String}
    )


if __name__ == "__main__":
    works = {work.__name__: work for work in (feed, orders, log, words, sort)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=works)
    parser.add_argument("input", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    outputs = works[args.work](args.input / "*" if args.input.is_dir() else args.input)
    sinks = [
        rows.sink_csv(args.out / name / "part-00000.csv", mkdir=True, lazy=True)
        for name, rows in outputs.items()
    ]
    pl.collect_all(sinks, engine="streaming")
