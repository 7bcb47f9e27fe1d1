"""Snapshots with any files in them, also such as PyIceberg's own operations never write."""

import secrets
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    read_manifest_list,
    write_manifest_list,
)
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.typedef import Record
from rest_requests import dashed, set_ref, update

_IO = PyArrowFileIO()


class _DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def new_path(metadata, folder, suffix):
    path = Path(metadata["location"], folder, secrets.token_hex(8) + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return str(path)


def file_entry(path, rows=1, **members):
    """Describes a file of an unpartitioned table, whether or not it exists."""
    defaults = {
        "content": DataFileContent.DATA,
        "file_path": str(path),
        "file_format": FileFormat.PARQUET,
        "partition": Record(),
        "record_count": rows,
        "file_size_in_bytes": Path(path).stat().st_size if Path(path).is_file() else 1,
    }
    return DataFile.from_args(**(defaults | members))


def write_parquet(path, columns):
    """`columns` maps a field id and a name to values."""
    arrays = [pa.array(values) for values in columns.values()]
    fields = [
        pa.field(name, array.type, metadata={"PARQUET:field_id": str(field_id)})
        for (field_id, name), array in zip(columns, arrays, strict=True)
    ]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(arrays, schema=pa.schema(fields)), path)
    return path


def data_file(metadata, ids=(1,), path=None, **members):
    """For a table whose first column is `id`."""
    path = write_parquet(path or new_path(metadata, "data", ".parquet"), {(1, "id"): list(ids)})
    return file_entry(path, len(ids), **members)


def position_delete_file(metadata, data_path, positions):
    columns = {
        (2147483546, "file_path"): [str(data_path)] * len(positions),
        (2147483545, "pos"): positions,
    }
    path = write_parquet(new_path(metadata, "data", ".parquet"), columns)
    return file_entry(path, len(positions), content=DataFileContent.POSITION_DELETES)


def equality_delete_file(metadata, ids):
    return data_file(metadata, ids, content=DataFileContent.EQUALITY_DELETES, equality_ids=[1])


def new_snapshot(metadata, *files, removed=(), manifest_path=None, list_path=None, **members):
    """Writes the child of the current snapshot that adds `files`, which are all of one kind."""
    table = TableMetadataUtil.parse_obj(metadata)
    parent, snapshot_id = table.current_snapshot(), secrets.randbits(62) | 1 << 62 | 1
    sequence_number = table.last_sequence_number + 1
    deletes = any(file.content != DataFileContent.DATA for file in files)

    manifests = list(read_manifest_list(_IO.new_input(parent.manifest_list))) if parent else []
    if files:
        output = _IO.new_output(manifest_path or new_path(metadata, "metadata", ".avro"))
        kind = _DeleteManifestWriter if deletes else ManifestWriterV2
        with kind(table.spec(), table.schema(), output, snapshot_id, "deflate") as writer:
            for file in files:
                added = ManifestEntryStatus.ADDED
                writer.add(ManifestEntry.from_args(status=added, data_file=file))
            for file in removed:
                entry = ManifestEntry.from_args(
                    sequence_number=0, file_sequence_number=0, data_file=file
                )
                writer.delete(entry)
        manifests.append(writer.to_manifest_file())

    list_path = list_path or new_path(metadata, "metadata", ".avro")
    parent_id = parent.snapshot_id if parent else None
    with write_manifest_list(
        2, _IO.new_output(list_path), snapshot_id, parent_id, sequence_number, "deflate"
    ) as writer:
        writer.add_manifests(manifests)

    snapshot = dashed(
        snapshot_id=snapshot_id,
        sequence_number=sequence_number,
        timestamp_ms=time.time_ns() // 1_000_000,
        manifest_list=list_path,
        summary={"operation": "delete" if deletes else "append"},
        schema_id=table.current_schema_id,
    )
    return snapshot | ({"parent-snapshot-id": parent_id} if parent else {}) | dashed(**members)


def advance_main(snapshot):
    return [update("add-snapshot", snapshot=snapshot), set_ref("main", snapshot["snapshot-id"])]


def adding(metadata, *files, **options):
    """The updates that add `files` to `main`."""
    return advance_main(new_snapshot(metadata, *files, **options))


def add_empty_snapshot(table):
    """Returns its id."""
    return table.commit(*adding(table.metadata()))["current-snapshot-id"]
