"""Streams tables from Arrow's PostgreSQL driver into PyIceberg. The argument is a JSON file."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from pyiceberg.catalog import Catalog, load_catalog

NAMESPACE = "shop"
# The driver gives a numeric as text, and a UUID as bytes.
TYPES = {"amount": pa.decimal128(12, 2), "token": pa.uuid()}
# Counted in memory. Below the default, so that one file is written while the next is read.
PROPERTIES = {"write.target-file-size-bytes": str(64 << 20)}


def copy(catalog: Catalog, url: str, is_first: bool, name: str) -> None:
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {name}")
        read = cursor.fetch_record_batch()
        schema = pa.schema({field.name: TYPES.get(field.name, field.type) for field in read.schema})
        rows = pa.RecordBatchReader.from_batches(schema, (cast(batch, schema) for batch in read))
        if is_first:
            with catalog.create_table_transaction(
                (NAMESPACE, name), schema, properties=PROPERTIES
            ) as transaction:
                transaction.append(rows)
        else:
            catalog.load_table((NAMESPACE, name)).overwrite(rows)


def cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [getattr(column, "storage", column) for column in batch.columns]
    return pa.record_batch(columns, names=schema.names).cast(schema)


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    catalog = load_catalog("peer", **job["catalog"])
    catalog.create_namespace_if_not_exists(NAMESPACE)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(partial(copy, catalog, job["url"], job["is_first"]), job["tables"]))


if __name__ == "__main__":
    main()
