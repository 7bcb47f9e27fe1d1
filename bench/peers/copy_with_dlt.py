"""Loads tables with dlt, through ConnectorX, into Iceberg. The argument is a JSON file."""

import json
import os
import sys
from pathlib import Path

import dlt
from dlt.sources.sql_database import sql_database

CHUNK_ROWS = 100_000


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    reading = {"conn": job["url"], "return_type": "arrow_stream"}
    # The cores share either the tables or the ranges of the only one.
    if len(job["tables"]) == 1:
        reading |= {"partition_on": "id", "partition_num": os.process_cpu_count()}
    source = sql_database(
        job["url"].replace("postgresql:", "postgresql+psycopg2:"),
        table_names=job["tables"],
        backend="connectorx",
        backend_kwargs=reading,
        chunk_size=CHUNK_ROWS,
        reflection_level="full_with_precision",
    )
    destination = dlt.destinations.filesystem(job["warehouse"], credentials=job["credentials"])
    pipeline = dlt.pipeline("peer", destination=destination, dataset_name="shop")
    pipeline.run(
        source.parallelize() if len(job["tables"]) > 1 else source,
        table_format="iceberg",
        write_disposition="append" if job["is_first"] else "replace",
    )


if __name__ == "__main__":
    main()
