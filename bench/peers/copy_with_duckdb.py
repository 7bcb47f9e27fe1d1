"""Copies tables with DuckDB's postgres scanner, into a folder of zstd Parquet files for each."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

# A thread that writes to an object store mostly waits.
THREADS_PER_CORE_ON_A_STORE = 8

job = json.loads(Path(sys.argv[1]).read_text())
cores = os.process_cpu_count() or 1
engine = duckdb.connect(config={"autoinstall_known_extensions": "false", "threads": cores})
for extension in job["extensions"]:
    engine.load_extension(extension)
# Without the order, the scanner reads ranges of a table in parallel.
engine.execute(f"""
    SET preserve_insertion_order = false;
    {job["reach_store"]};
    ATTACH '{job["url"]}' AS shop (TYPE postgres, READ_ONLY)
""")

options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
is_one_file = len(job["tables"]) > 1
if job["partition_by"]:
    options += f", PARTITION_BY ({job['partition_by']})"
elif not is_one_file:
    options += ", PER_THREAD_OUTPUT"


def copy(table: str) -> None:
    target = f"{job['folder']}/{table}{'.parquet' if is_one_file else ''}"
    with engine.cursor() as cursor:
        cursor.execute(f"COPY shop.public.{table} TO '{target}' ({options})")


with ThreadPoolExecutor(cores * (THREADS_PER_CORE_ON_A_STORE if job["reach_store"] else 1)) as pool:
    list(pool.map(copy, job["tables"]))
