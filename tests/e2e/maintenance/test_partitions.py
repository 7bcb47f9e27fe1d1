"""Partition values are held against PyIceberg's own transforms."""

import uuid
from resource import RLIMIT_NOFILE, setrlimit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.expressions import EqualTo, IsNull

from lake_table import LakeTable
from source_database import Source
from tarn_project import Project, scan

COLUMNS = """
    id int PRIMARY KEY, small int, big bigint, amount numeric(9, 2), wide numeric(30, 4),
    label text, blob bytea, token uuid, clock time, day date, local timestamp, at timestamptz,
    flag boolean, single real, ratio float8
"""
# PyIceberg reads a partition's double as a float, and pads the bytes of -128, so neither is here.
ROWS = r"""
    (1, 34, 34, 14.20, 1e25, 'iceberg', '\x00010203', 'f79c3e09-677c-4bbd-a479-3f349cb785e7',
     '22:31:08', '2017-11-16', '2017-11-16 22:31:08', '2017-11-16 14:31:08-08', true, 1.5, 2^100),
    (2, -1, -10000000001, -0.01, -1e25, 'é日本😀/ =%', '\xff', repeat('f', 32)::uuid,
     '23:59:59.999999', '1969-12-31', '1969-12-31 23:59:59.999999',
     '1970-01-01 00:59:59.999999+01', false, -2.25, -0.125),
    (3, 0, 0, 0, 0, '', '', '00000000-0000-0000-0000-000000000000',
     '00:00', '1970-01-01', '1970-01-01', '1970-01-01 00:00+00', false, 0, 0),
    (4, -10, 9223372036854775807, -1.29, 0.0128, '../..', '\x80ff00', NULL,
     '12:00', '1900-03-01', '1968-12-31 23:00', '2024-02-29 23:30-01', NULL, 'Infinity', 2),
    (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
"""
TRUNCATABLE = ["small", "big", "amount", "wide", "label", "blob"]
DATED = ["day", "local", "at"]
HASHABLE = [*TRUNCATABLE, *DATED, "token", "clock"]
SPECS = {
    "identity": [*HASHABLE, "identity(flag)", "single", "ratio"],
    "bucket": [f"bucket(1000, {column})" for column in HASHABLE],
    "truncate": [f"truncate(3, {column})" for column in TRUNCATABLE],
    **{unit: [f"{unit}({column})" for column in DATED] for unit in ["year", "month", "day"]},
    "hour": ["hour(local)", "hour(at)"],
    "void": ["void(small)", "void(label)"],
}


@pytest.fixture(scope="module")
def transformed(postgres, tmp_path_factory):
    """A table for each transform, with copied, streamed and deleted rows. No test changes it."""
    with Source(postgres) as source, Project(tmp_path_factory.mktemp("specs"), source) as project:
        project.configure(mode="live")
        for name, spec in SPECS.items():
            source.run(f"CREATE TABLE by_{name} ({COLUMNS}); INSERT INTO by_{name} VALUES {ROWS}")
            LakeTable(project, f"by_{name}").configure(partition_by=spec)
        project.sync()
        source.run(*(f"UPDATE by_{name} SET id = -id" for name in SPECS))
        source.run(*(f"INSERT INTO by_{name} VALUES {ROWS}" for name in SPECS))
        project.sync()
        source.run(*(f"DELETE FROM by_{name} WHERE id < 0" for name in SPECS))
        project.sync()
        yield project


def stored_values(path, field_id):
    """As Iceberg's transforms take them: dates and times as numbers."""
    table = pq.ParquetFile(path).read()
    [column] = [
        table[f.name] for f in table.schema if int(f.metadata[b"PARQUET:field_id"]) == field_id
    ]
    if pa.types.is_temporal(column.type):
        column = column.cast(f"int{column.type.bit_width}")
    return column.to_pylist()


def plain(value):
    return value.bytes if isinstance(value, uuid.UUID) else value


def assert_rows_are_in_their_partitions(table):
    iceberg = table.project.iceberg_table(table.name)
    for task in iceberg.scan().plan_files():
        for at, field in enumerate(iceberg.specs()[task.file.spec_id].fields):
            transform = field.transform.transform(iceberg.schema().find_type(field.source_id))
            values = stored_values(task.file.file_path, field.source_id)
            expected = {plain(transform(value)) for value in values}
            assert {plain(task.file.partition[at])} == expected, f"{field} of {values}"


def partitions(table):
    return sorted(tuple(file["partition"].values()) for file in table.data_files())


@pytest.mark.sampled
@pytest.mark.parametrize("transform", SPECS)
def test_rows_land_in_the_partition_of_their_values(transform, transformed):
    table = LakeTable(transformed, f"by_{transform}")
    fields = transformed.iceberg_table(table.name).spec().fields
    assert [str(f.transform).split("[")[0] for f in fields] == [transform] * len(SPECS[transform])
    assert_rows_are_in_their_partitions(table)
    table.assert_equals_source()


@pytest.mark.parametrize("transform", SPECS)
def test_filter_on_a_partition_column_loses_no_row(transform, transformed):
    iceberg = transformed.iceberg_table(f"shop_public.by_{transform}")
    rows = scan(iceberg).to_pylist()
    columns = {
        iceberg.schema().find_column_name(field.source_id) for field in iceberg.spec().fields
    }
    for column in columns & {"small", "amount", "label", "day", "at"}:
        for value in {row[column] for row in rows if row["id"] in (2, 5)}:
            condition = IsNull(column) if value is None else EqualTo(column, value)
            found = scan(iceberg, row_filter=condition)["id"].to_pylist()
            assert found == [row["id"] for row in rows if row[column] == value], condition


def test_sql_reads_every_kind_of_partition(transformed):
    query = " UNION ALL ".join(f"SELECT sum(id)::int AS n FROM shop_public.by_{n}" for n in SPECS)
    assert transformed.json("sql", query) == [{"n": 15}] * len(SPECS)


@pytest.mark.sampled
@pytest.mark.parametrize("deletes", ["position", "vectors", "rewrite"])
def test_late_rows_find_their_partition_and_changed_rows_move(
    deletes, project, make_table, sync_each
):
    project.configure(mode="live", deletes=deletes)
    table = make_table("t", 'id int PRIMARY KEY, "Made On" date', partition_by=["year(Made On)"])
    sync_each(
        "INSERT INTO t VALUES (1, '2020-01-01'), (2, '2020-06-01'), (3, '2021-01-01')",
        "INSERT INTO t VALUES (4, '1999-01-01'), (5, '2020-12-31');"
        """UPDATE t SET "Made On" = "Made On" + 700 WHERE id IN (2, 3)""",
    )
    assert_rows_are_in_their_partitions(table)
    table.assert_equals_source()
    table.maintain()
    assert partitions(table) == [(1999 - 1970,), (2020 - 1970,), (2022 - 1970,)]
    table.assert_equals_source()


@pytest.mark.long
def test_extreme_values_have_partitions_too(source, project, make_table, sync_each):
    specs = [["ratio"], ["month(at)", "day"], ["hour(at)", "year(day)"], ["truncate(10, n)"]]
    columns = "id int PRIMARY KEY, ratio float8, at timestamptz, day date, n int"
    tables = [make_table(f"t{i}", columns, partition_by=spec) for i, spec in enumerate(specs)]
    rows = """
        (1, 'NaN', 'infinity', '-infinity', -2147483648), (2, 'NaN', '4000-01-01 BC', NULL, 0),
        (3, '-0', '290000-01-01', '5000000-01-01', 2147483647), (4, 0, NULL, '4000-01-01 BC', 0)
    """
    sync_each(
        ";".join(f"INSERT INTO {table.source_name} VALUES {rows}" for table in tables),
        ";".join(f"UPDATE {table.source_name} SET id = -id" for table in tables),
    )
    project.run("maintain")
    assert len(tables[0].data_files()) == 3
    for table in tables:
        table.assert_equals_source()


def test_system_columns_can_partition(project, make_table, sync_each):
    soft = make_table("soft", rows=4, partition_by=["_fivetran_deleted"])
    past = make_table("past", rows=4, mode="history", partition_by=["_fivetran_active"])
    project.sync()
    sync_each("DELETE FROM soft WHERE id = 1; UPDATE past SET n = 1 WHERE id = 1")
    project.run("maintain")
    for table in (soft, past):
        assert partitions(table) == [(False,), (True,)]
        assert_rows_are_in_their_partitions(table)
        table.assert_equals_source()


@pytest.mark.parametrize("deletes", ["position", pytest.param("vectors", marks=pytest.mark.long)])
def test_new_spec_takes_new_rows_at_once_and_old_ones_at_maintain(
    deletes, project, make_table, sync_each
):
    table = make_table("t", rows=29, mode="live", deletes=deletes)
    project.sync()
    first = table.data_paths()
    for spec in (["bucket(2, id)"], ["truncate(10, id)"]):
        table.configure(partition_by=spec)
        sync_each(f"UPDATE t SET n = n + 1 WHERE id % {len(spec[0])} < 3")
    assert first < table.data_paths()
    assert len({file["spec_id"] for file in table.data_files()}) == 3
    specs = table.metadata()["partition-specs"]
    assert sorted(field["field-id"] for spec in specs for field in spec["fields"]) == [1000, 1001]
    assert_rows_are_in_their_partitions(table)
    table.assert_equals_source()

    table.maintain()
    assert partitions(table) == [(0,), (10,), (20,)]
    table.configure(partition_by=None)
    project.sync()
    table.maintain()
    assert partitions(table) == [()]
    table.assert_equals_source()


@pytest.mark.long
def test_partition_column_can_be_widened_and_renamed(source, project, make_table, sync_each):
    table = make_table("t", "id int PRIMARY KEY, n int, price numeric(5, 2)", mode="live")
    table.configure(partition_by=["n", "truncate(100, price)"])
    sync_each(
        "INSERT INTO t VALUES (1, -1, -1.5), (2, -1, -1.25), (3, 7, 2)",
        "ALTER TABLE t ALTER n TYPE bigint, ALTER price TYPE numeric(25, 2)",
        "INSERT INTO t VALUES (4, -1, -1.75), (5, 1e12, 1e20); DELETE FROM t WHERE id = 1",
    )
    table.assert_equals_source()
    source.run("ALTER TABLE t RENAME n TO amount")
    table.configure(partition_by=["amount", "truncate(100, price)"])
    sync_each("INSERT INTO t VALUES (6, 7, 2.5)")
    table.assert_equals_source()
    table.maintain()
    assert partitions(table) == [(-1, -2), (7, 2), (10**12, 10**20)]
    assert_rows_are_in_their_partitions(table)


def test_partition_column_can_become_another_type(project, make_table, sync_each):
    table = make_table("t", rows=3, partition_by=["n"])
    sync_each("UPDATE t SET n = id % 2", "ALTER TABLE t ALTER n TYPE text USING 'n' || n")
    table.assert_equals_source()
    table.maintain()
    assert partitions(table) == [("n0",), ("n1",)]


def test_dropped_partition_column_stops_the_table_until_the_option_is_mended(
    source, project, make_table, sync_each
):
    table = make_table("t", rows=4, partition_by=["n"])
    sync_each("UPDATE t SET n = id % 2")
    source.run("ALTER TABLE t DROP n", "DELETE FROM t WHERE id = 1")
    assert "partition_by" in project.run("sync", status=1).stderr
    table.configure(partition_by=None)
    project.sync()
    table.assert_equals_source()
    table.maintain()
    assert partitions(table) == [()]
    table.assert_equals_source()


@pytest.mark.long
@pytest.mark.parametrize("count", [150, pytest.param(2000, marks=pytest.mark.long)])
def test_many_partitions_get_one_file_each_with_few_open_at_once(
    count, source, project, make_table
):
    table = make_table("t", mode="live", partition_by=["n"])
    project.configure(chunk_size="64kB")

    def sync_with_few_descriptors():
        process = project.start("sync", preexec_fn=lambda: setrlimit(RLIMIT_NOFILE, (128, 128)))
        project.finish(process)

    source.run(f"INSERT INTO t SELECT i, i % {count} FROM generate_series(1, {count * 20}) i")
    sync_with_few_descriptors()
    assert partitions(table) == [(n,) for n in range(count)]
    source.run(f"UPDATE t SET n = (n + 1) % {count} WHERE id % 7 < 2")
    sync_with_few_descriptors()
    assert partitions(table) == [(n,) for n in range(count)]
    assert project.json("verify") == []
    query = "SELECT sum(id * n)::bigint AS total FROM {}"
    assert project.json("sql", query.format(table.name)) == [
        {"total": source.value(query.format("t"))}
    ]
