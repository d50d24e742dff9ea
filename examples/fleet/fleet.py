#!/usr/bin/env python3
"""Runs one query on a dataset with DuckDB and with Apache Spark, and compares the answers.

    etw export --format parquet -o fleet shop.etl
    python examples/fleet/fleet.py fleet
    python examples/fleet/fleet.py --master spark://head:7077 /mnt/fleet

It needs pyspark, Java, and etw with etw-sql in PATH. A cluster's workers must see the
dataset at the same path.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.functions import col

Row = dict[str, object]


def with_duckdb(dataset: Path, query: str) -> list[Row]:
    done = subprocess.run(["etw", "sql", "--json", str(dataset)], input=query, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode != 0:
        sys.exit(done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def with_spark(dataset: Path, query: str, master: str) -> list[Row]:
    builder = SparkSession.builder.appName("etw fleet").master(master)
    # A host may be called 007.
    builder = builder.config("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
    if master.startswith("local"):
        builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        for table in dataset.iterdir():
            if table.is_dir() and table.name in query.lower():
                rows = spark.read.parquet(str(table))
                rows.withColumn("date", col("date").cast("date")).createTempView(table.name)
        return [row.asDict(recursive=True) for row in spark.sql(query).collect()]


def as_lines(rows: list[Row]) -> list[str]:
    return [json.dumps(row, default=str) for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--master", default="local[*]", help="Spark's URL (default: %(default)s)")
    parser.add_argument("--query", type=Path, default=Path(__file__).with_name("slowest.sql"), help="a file of SQL")
    args = parser.parse_args()
    dataset, query = args.dataset.resolve(), args.query.read_text(encoding="utf-8")

    duckdb = as_lines(with_duckdb(dataset, query))
    print("DuckDB:", *duckdb, sep="\n", flush=True)
    spark = as_lines(with_spark(dataset, query, args.master))
    print("Spark:", *spark, sep="\n")
    same = sorted(duckdb) == sorted(spark)
    print("The answers are the same." if same else "The answers differ.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
