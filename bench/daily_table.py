"""Writes a table of very many small files with PyIceberg, as one append a day would leave it."""

import datetime as dt
import os
import struct
import time
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.refs import SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.transforms import IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import DateType, LongType, NestedField

from query_lake import BUCKET, Lake

FILES_A_DAY = 100
ROWS_A_FILE = 100
FIRST_DAY = dt.date(2024, 1, 1)

_SCHEMA = Schema(NestedField(1, "day", DateType()), NestedField(2, "n", LongType()))
_SPEC = PartitionSpec(PartitionField(1, 1000, IdentityTransform(), "day"))
_SNAPSHOT_ID = 1


def values(day: int) -> range:
    """The column `n` of each file of that day, where the first day is 0."""
    return range(day * ROWS_A_FILE, (day + 1) * ROWS_A_FILE)


def create(lake: Lake, catalog: Catalog, name: str, days: int) -> None:
    """Each day has one manifest. The table has one snapshot, as if the others had expired."""
    table = catalog.create_table(name, _SCHEMA, partition_spec=_SPEC)
    table.io = PyArrowFileIO(lake.project.io_properties)
    listing = f"{table.location()}/metadata/list.avro"
    output = table.io.new_output(listing)
    with write_manifest_list(2, output, _SNAPSHOT_ID, None, 1, "deflate") as writer:
        writer.add_manifests([_write_day(lake, table, day) for day in range(days)])
    files = days * FILES_A_DAY
    totals = {"total-data-files": str(files), "total-records": str(files * ROWS_A_FILE)}
    snapshot = Snapshot.model_validate(
        {
            "snapshot-id": _SNAPSHOT_ID,
            "sequence-number": 1,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": listing,
            "summary": Summary(Operation.APPEND, **totals),
            "schema-id": 0,
        }
    )
    branch = SetSnapshotRefUpdate.model_validate(
        {"ref-name": "main", "type": SnapshotRefType.BRANCH, "snapshot-id": _SNAPSHOT_ID}
    )
    catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), branch))


def _write_day(lake: Lake, table: Table, day: int) -> ManifestFile:
    output = table.io.new_output(f"{table.location()}/metadata/day-{day}.avro")
    with write_manifest(2, table.spec(), table.schema(), output, _SNAPSHOT_ID, "deflate") as writer:
        for file in _write_files(lake, table, day):
            writer.add(
                ManifestEntry.from_args(
                    status=ManifestEntryStatus.ADDED, snapshot_id=_SNAPSHOT_ID, data_file=file
                )
            )
    return writer.to_manifest_file()


def _write_files(lake: Lake, table: Table, day: int) -> Iterator[DataFile]:
    date, numbers = FIRST_DAY + dt.timedelta(day), values(day)
    paths = [f"{table.location()}/data/{date}/{n}.parquet" for n in range(FILES_A_DAY)]
    rows = pa.table([[date] * ROWS_A_FILE, numbers], schema=table.schema().as_arrow())
    with table.io.new_output(paths[0]).create() as stream:
        pq.write_table(rows, stream)
    size = len(table.io.new_input(paths[0]))
    _duplicate(lake, paths[0], paths[1:])
    epoch_day = (date - dt.date(1970, 1, 1)).days
    for path in paths:
        yield DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=path,
            file_format=FileFormat.PARQUET,
            partition=Record(epoch_day),
            record_count=ROWS_A_FILE,
            file_size_in_bytes=size,
            value_counts={1: ROWS_A_FILE, 2: ROWS_A_FILE},
            null_value_counts={1: 0, 2: 0},
            lower_bounds={1: struct.pack("<i", epoch_day), 2: struct.pack("<q", numbers[0])},
            upper_bounds={1: struct.pack("<i", epoch_day), 2: struct.pack("<q", numbers[-1])},
        )


def _duplicate(lake: Lake, original: str, copies: list[str]) -> None:
    """Makes hard links, which take far less time than writes."""
    if not lake.store:
        for path in copies:
            os.link(original, path)
        return
    # MinIO stores a small copied object in one file, which does not contain the object's name.
    source, first, *others = (url.removeprefix("s3://") for url in [original, *copies])
    lake.store.make_bucket(BUCKET).filesystem.copy_file(source, first)
    for key in others:
        (lake.store.data / key).mkdir()
        os.link(lake.store.data / first / "xl.meta", lake.store.data / key / "xl.meta")
