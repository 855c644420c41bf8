"""PySpark DataFrames in local mode, on every core: with_spark.py WORK INPUT OUT"""

import os
import sys
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

ORDERS = """id bigint, day date, customer string, product string, country string, status string,
    quantity bigint, price double, address string"""


def feed(spark: SparkSession, source: str) -> dict[str, DataFrame]:
    fields = f.col("fields")
    data = (
        spark.read.text(source)
        .select(f.split("value", ",").alias("fields"))
        .select(
            f.size(fields).alias("width"),
            *(f.get(fields, n - 1).alias(f"f{n}") for n in (3, 4, 6, 10, 64)),
            *(f.get(fields, n - 1).cast("long").alias(f"f{n}") for n in (7, 8, 9, 20, 63)),
        )
        .cache()
    )
    hlog, dsl = data.where("width = 10"), data.where("width = 64")
    readings = f.count("*").alias("readings")
    return {
        "errors": hlog.where("f8 >= 100")
        .groupBy(f.col("f6").alias("device"), f.col("f7").alias("port"))
        .agg(readings, f.sum("f8").alias("errors")),
        "signals": hlog.groupBy(f.col("f3").alias("region"), f.col("f10").alias("status")).agg(
            readings, f.min("f9").alias("weakest")
        ),
        "rates": dsl.groupBy(
            f.col("f3").alias("device"), f.col("f4").cast("int").alias("port")
        ).agg(f.avg("f63").alias("rate")),
        "states": dsl.groupBy(f.col("f3").alias("device"), f.col("f64").alias("state")).agg(
            readings, f.max("f20").alias("retrains")
        ),
    }


def orders(spark: SparkSession, source: str) -> dict[str, DataFrame]:
    data = spark.read.csv(source, ORDERS, header=True, escape='"').drop("id", "address").cache()
    count = f.count("*").alias("orders")
    revenue = f.round(f.sum(data.quantity * data.price), 2).alias("revenue")
    return {
        "customers": data.groupBy("customer").agg(count, revenue),
        "products": data.groupBy("product").agg(
            f.sum("quantity").alias("units"), f.avg("price").alias("price")
        ),
        "days": data.where("status <> 'returned'").groupBy("day").agg(revenue),
        "countries": data.groupBy("country", "status").agg(count, f.max("price").alias("dearest")),
    }


def main(work: str, source: str, out: str) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.memory", "4g")
        .config("spark.driver.extraJavaOptions", "-XX:+UseParallelGC")
        .config("spark.ui.enabled", False)
        .config("spark.sql.shuffle.partitions", os.cpu_count() or 1)
        .config("spark.sql.inMemoryColumnarStorage.compressed", False)
        .getOrCreate()
    )
    for name, rows in {"feed": feed, "orders": orders}[work](spark, source).items():
        rows.write.csv(str(Path(out, name)), header=True)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
