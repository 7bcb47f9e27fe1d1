"""The files themselves, held against the Iceberg specification through fastavro and PyArrow."""

import math
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes

from manifests import DATA, POSITION_DELETES, CurrentSnapshot
from source_database import Source
from tarn_project import Project, scan

TABLE = "shop_public.t"
PATH_ID, POSITION_ID = 2147483546, 2147483545

MANIFEST_LIST_IDS = {
    "manifest_path": 500,
    "manifest_length": 501,
    "partition_spec_id": 502,
    "added_snapshot_id": 503,
    "added_files_count": 504,
    "existing_files_count": 505,
    "deleted_files_count": 506,
    "partitions": 507,
    "added_rows_count": 512,
    "existing_rows_count": 513,
    "deleted_rows_count": 514,
    "sequence_number": 515,
    "min_sequence_number": 516,
    "content": 517,
}
ENTRY_IDS = {
    "status": 0,
    "snapshot_id": 1,
    "data_file": 2,
    "sequence_number": 3,
    "file_sequence_number": 4,
}
DATA_FILE_IDS = {
    "file_path": 100,
    "file_format": 101,
    "partition": 102,
    "record_count": 103,
    "file_size_in_bytes": 104,
    "split_offsets": 132,
    "content": 134,
}
# The ids of each map, its key and its value.
MAP_IDS = {
    "column_sizes": (108, 117, 118),
    "value_counts": (109, 119, 120),
    "null_value_counts": (110, 121, 122),
    "lower_bounds": (125, 126, 127),
    "upper_bounds": (128, 129, 130),
    "nan_value_counts": (137, 138, 139),
}

ROWS = """
    INSERT INTO t SELECT i, (i - 900) * 10000000000, (i - 900) / 7.0,
        CASE WHEN i % 50 = 0 THEN 'NaN' WHEN i % 7 > 0 THEN i / 3.0 - 100 END::float8,
        repeat('é', 15) || repeat(chr(0x4e00 + i), 5), date '1968-01-01' + i,
        timestamptz '1969-12-01 00:00+00' + i * interval '1 h', i % 2 = 0,
        '\\xffffffffffffffffffffffffffffff'::bytea || decode(md5(i::text), 'hex'),
        md5(i::text)::uuid, ARRAY[i, NULL], NULL
    FROM generate_series({}, {}) i
"""


@pytest.fixture(scope="module")
def project(postgres, tmp_path_factory):
    """One table after a copy into several files and two rounds of changes. No test changes it."""
    with Source(postgres) as source, Project(tmp_path_factory.mktemp("format"), source) as project:
        project.configure(mode="live", chunk_size="64kB")
        source.run(
            "CREATE TABLE t (id int PRIMARY KEY, big bigint, amount numeric(12, 3), ratio float8,"
            " label text, day date, moment timestamptz, flag boolean, blob bytea, token uuid,"
            " list int[], unset text)",
            ROWS.format(1, 2000),
        )
        project.sync()
        source.run("UPDATE t SET amount = -amount WHERE id % 9 = 0", ROWS.format(2001, 2100))
        project.sync()
        source.run("DELETE FROM t WHERE id % 6 = 0")
        project.sync()
        yield project


@pytest.fixture(scope="module")
def current(project):
    return CurrentSnapshot(project.tables()[TABLE]["metadata_location"])


def field_ids(record):
    return {field["name"]: field["field-id"] for field in record["fields"]}


def field_type(record, name):
    """The field's type, with the null of an optional one left out."""
    [found] = [field["type"] for field in record["fields"] if field["name"] == name]
    return found[1] if isinstance(found, list) else found


def metric(file, name):
    return {pair["key"]: pair["value"] for pair in file[name]}


def test_snapshots_form_one_chain(current):
    metadata, snapshots = current.metadata, current.metadata["snapshots"]
    assert metadata["format-version"] == 2
    assert metadata["partition-specs"] == [{"spec-id": metadata["default-spec-id"], "fields": []}]
    ids = [snapshot["snapshot-id"] for snapshot in snapshots]
    assert [snapshot.get("parent-snapshot-id") for snapshot in snapshots] == [None, *ids[:-1]]
    assert [entry["snapshot-id"] for entry in metadata["snapshot-log"]] == ids
    assert metadata["refs"]["main"]["snapshot-id"] == ids[-1]
    numbers = [snapshot["sequence-number"] for snapshot in snapshots]
    assert numbers == sorted(set(numbers))
    assert metadata["last-sequence-number"] == numbers[-1]


def test_earlier_snapshots_stay_readable(project):
    table = project.iceberg_table(TABLE)
    counts = [scan(table, snapshot_id=s.snapshot_id).num_rows for s in table.snapshots()]
    assert counts[-3:] == [2000, 2100, 1750]


def test_manifest_list_has_the_specifications_ids_and_header(current):
    schema, header = current.manifest_list.schema, current.manifest_list.header
    assert schema["name"] == "manifest_file"
    assert field_ids(schema).items() >= MANIFEST_LIST_IDS.items()
    partitions = field_type(schema, "partitions")
    assert (partitions["element-id"], partitions["items"]["name"]) == (508, "r508")
    assert header["format-version"] == "2"
    for key in ["snapshot-id", "parent-snapshot-id", "sequence-number"]:
        assert header[key] == str(current.snapshot[key])


def test_manifests_have_the_specifications_ids_names_and_header(current):
    assert {manifest.header["content"] for manifest in current.manifests} == {"data", "deletes"}
    for manifest in current.manifests:
        assert manifest.header["format-version"] == "2"
        assert {"schema", "schema-id", "partition-spec", "partition-spec-id"} <= set(
            manifest.header
        )
        assert manifest.schema["name"] == "manifest_entry"
        assert field_ids(manifest.schema) == ENTRY_IDS
        data_file = field_type(manifest.schema, "data_file")
        assert (data_file["name"], field_type(data_file, "partition")["name"]) == ("r2", "r102")
        assert field_ids(data_file).items() >= DATA_FILE_IDS.items()
        for name, (map_id, key_id, value_id) in MAP_IDS.items():
            pairs = field_type(data_file, name)
            assert (field_ids(data_file)[name], pairs["logicalType"]) == (map_id, "map")
            assert field_ids(pairs["items"]) == {"key": key_id, "value": value_id}


def test_manifest_list_counts_what_its_manifests_hold(current):
    for item, manifest in zip(current.manifest_list.records, current.manifests, strict=True):
        assert item["manifest_length"] == Path(item["manifest_path"]).stat().st_size
        assert {entry["data_file"]["content"] for entry in manifest.records} == {item["content"]}
        for status, name in enumerate(["existing", "added", "deleted"]):
            entries = [entry for entry in manifest.records if entry["status"] == status]
            rows = sum(entry["data_file"]["record_count"] for entry in entries)
            assert (item[f"{name}_files_count"], item[f"{name}_rows_count"]) == (len(entries), rows)
            assert name == "added" or all(entry["sequence_number"] for entry in entries)


def test_summary_totals_match_the_files(current):
    data, deletes = current.files(DATA), current.files(POSITION_DELETES)
    totals = {
        "total-data-files": len(data),
        "total-delete-files": len(deletes),
        "total-records": sum(file["record_count"] for file in data),
        "total-position-deletes": sum(file["record_count"] for file in deletes),
    }
    assert {name: int(current.snapshot["summary"][name]) for name in totals} == totals


def test_parquet_columns_carry_their_field_ids(current):
    expected = {field["name"]: field["id"] for field in current.schema["fields"]}
    element_id = next(f for f in current.schema["fields"] if f["name"] == "list")["type"][
        "element-id"
    ]
    assert len(current.files(DATA)) > 1
    for file in current.files(DATA):
        parquet = pq.ParquetFile(file["file_path"])
        schema = parquet.schema_arrow
        assert {
            field.name: int(field.metadata[b"PARQUET:field_id"]) for field in schema
        } == expected
        assert (
            int(schema.field("list").type.value_field.metadata[b"PARQUET:field_id"]) == element_id
        )
        assert file["record_count"] == parquet.metadata.num_rows
        assert file["file_size_in_bytes"] == Path(file["file_path"]).stat().st_size


@pytest.mark.parametrize(
    "name", ["id", "big", "amount", "ratio", "label", "day", "moment", "flag", "blob"]
)
def test_statistics_describe_the_real_values(project, current, name):
    field = project.iceberg_table(TABLE).schema().find_field(name)
    for file in current.files(DATA):
        column = pq.read_table(file["file_path"], columns=[name])[name]
        column = column.cast({"day": "int32", "moment": "int64"}.get(name, column.type))
        values = column.drop_null().to_pylist()
        assert metric(file, "value_counts")[field.field_id] == len(column)
        assert metric(file, "null_value_counts")[field.field_id] == column.null_count
        if name == "ratio":
            assert metric(file, "nan_value_counts")[field.field_id] == sum(map(math.isnan, values))
            values = [value for value in values if not math.isnan(value)]
        lower = from_bytes(field.field_type, metric(file, "lower_bounds")[field.field_id])
        upper = metric(file, "upper_bounds").get(field.field_id)
        if name in ("label", "blob"):  # Cut short. A prefix of 0xff bytes has no upper bound.
            assert lower == min(values)[:16]
            assert upper or max(values)[:16] == b"\xff" * 16
            assert not upper or from_bytes(field.field_type, upper) >= max(values)
        else:
            assert (lower, from_bytes(field.field_type, upper)) == (min(values), max(values))


def test_uuids_and_null_columns_have_no_bounds(current):
    ids = {field["id"] for field in current.schema["fields"] if field["name"] in ("token", "unset")}
    for file in current.files(DATA):
        assert ids.isdisjoint(metric(file, "lower_bounds") | metric(file, "upper_bounds"))


def test_position_deletes_are_sorted_bounded_and_apply_to_live_files(current):
    data = {file["file_path"]: file for file in current.files(DATA)}
    assert current.files(POSITION_DELETES)
    assert not current.files(content=2), "some engines refuse equality deletes"
    for file in current.files(POSITION_DELETES):
        table = pq.read_table(file["file_path"])
        columns = [(f.name, int(f.metadata[b"PARQUET:field_id"]), f.nullable) for f in table.schema]
        assert columns == [("file_path", PATH_ID, False), ("pos", POSITION_ID, False)]
        deletes = [(row["file_path"], row["pos"]) for row in table.to_pylist()]
        assert deletes == sorted(set(deletes))
        assert len(deletes) == file["record_count"]
        assert metric(file, "lower_bounds")[PATH_ID].decode() == deletes[0][0]
        assert metric(file, "upper_bounds")[PATH_ID].decode() == deletes[-1][0]
        for path, position in deletes:
            assert 0 <= position < data[path]["record_count"]
            assert data[path]["sequence_number"] <= file["sequence_number"]


@pytest.mark.parametrize(
    "condition",
    [
        "id = 9",
        "id > 2090",
        "big < 0",
        "amount <= -128.429",
        "ratio < -90",
        "ratio IS NULL",
        f"label >= '{'é' * 15}{chr(0x4E00 + 2099) * 5}'",
        "day < '1970-01-01'",
        "moment >= '1970-01-01T00:00:00+00:00'",
        "flag = true",
        "unset IS NULL",
    ],
)
def test_filtered_scan_loses_no_row_to_pruning(project, condition):
    found = scan(project.iceberg_table(TABLE), row_filter=condition, selected_fields=("id",))
    expected = project.source.query(f"SELECT id FROM t WHERE {condition} ORDER BY id")
    assert expected
    assert sorted(found["id"].to_pylist()) == [row_id for (row_id,) in expected]


def test_filter_on_the_key_skips_files(project, current):
    tasks = project.iceberg_table(TABLE).scan(row_filter="id = 2099").plan_files()
    assert len(list(tasks)) == 1 < len(current.files(DATA))
