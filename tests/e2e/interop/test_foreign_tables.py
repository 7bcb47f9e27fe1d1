"""`tarn sql` reads tables that Spark, Iceberg's Java library and PyIceberg wrote."""

import re
import secrets

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType, StringType

from cells import in_order

pytestmark = pytest.mark.interop

COLUMNS = "id int, region string, name string"
ROWS = "SELECT id, nullif('r' || id % 3, 'r0'), nullif('n' || id % 5, 'n0') FROM range(1, 31, 1, 1)"


class SparkTable:
    """A table of Spark's own, which statements call `{t}`."""

    def __init__(self, spark, project):
        self._spark = spark
        self._project = project
        self._name = f"own.db.t{secrets.token_hex(4)}"
        self.iceberg = spark._jvm.org.apache.iceberg

    def create(self, version, columns=COLUMNS, partition_by="", file_format="parquet"):
        properties = {"format-version": version, "write.format.default": file_format}
        properties |= {f"write.{verb}.mode": "merge-on-read" for verb in ["delete", "update"]}
        listed = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
        partitioned = f"PARTITIONED BY ({partition_by})" if partition_by else ""
        self.run(f"CREATE TABLE {{t}} ({columns}) USING iceberg {partitioned} OPTIONS ({listed})")

    def run(self, *statements):
        for statement in statements:
            result = self._spark.sql(statement.replace("{t}", self._name))
        return result

    def java(self):
        return self.iceberg.spark.Spark3Util.loadIcebergTable(
            self._spark._jsparkSession, self._name
        )

    def delete_by_equality(self, *rows, region=None):
        """Commits one file, for the partition `region` if the table is partitioned."""
        table, iceberg = self.java(), self.iceberg
        schema = table.schema().select(list(rows[0]))
        ids = self._spark.sparkContext._gateway.new_array(self._spark._jvm.int, len(rows[0]))
        for i, field in enumerate(schema.columns()):
            ids[i] = field.fieldId()
        factory = getattr(iceberg.data, "GenericFileWriterFactory$Builder")(table)
        factory = factory.equalityFieldIds(ids).equalityDeleteRowSchema(schema).build()
        file = table.io().newOutputFile(f"{table.location()}/data/{secrets.token_hex(8)}.parquet")
        partition = iceberg.data.GenericRecord.create(table.spec().partitionType())
        writer = factory.newEqualityDeleteWriter(
            table.encryption().encrypt(file),
            table.spec(),
            partition.copy({"region": region}) if table.spec().isPartitioned() else None,
        )
        for row in rows:
            writer.write(iceberg.data.GenericRecord.create(schema).copy(row))
        writer.close()
        table.newRowDelta().addDeletes(writer.toDeleteFile()).commit()

    def register(self, status=0):
        location = self.java().operations().current().metadataFileLocation()
        return self._project.run("register", "other.t", location, status=status)

    def assert_tarn_agrees(self, *conditions, select="*"):
        """With Spark, on all rows and on those that meet each condition."""
        self.register()
        for condition in ["true", *conditions]:
            query = f"SELECT {select} FROM {{t}} WHERE {condition}"
            expected = [row.asDict(recursive=True) for row in self.run(query).collect()]
            assert expected, query
            actual = self._project.json("sql", query.replace("{t}", "other.t"))
            assert in_order(actual) == in_order(expected), query


@pytest.fixture
def table(spark, project):
    return SparkTable(spark, project)


@pytest.fixture
def catalog(tmp_path):
    with InMemoryCatalog("own", warehouse=f"file://{tmp_path}/own") as made:
        made.create_namespace("db")
        yield made


def ids(project):
    return [row["id"] for row in project.json("sql", "SELECT id FROM other.t ORDER BY id")]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_deletes_and_updates_apply_in_each_format_version(version, project, table):
    table.create(version, partition_by="region, bucket(2, id)")
    if version == 1:
        table.run("ALTER TABLE {t} UNSET TBLPROPERTIES ('write.delete.mode', 'write.update.mode')")
    table.run(
        f"INSERT INTO {{t}} {ROWS}",
        "DELETE FROM {t} WHERE id % 7 = 0",
        "UPDATE {t} SET region = 'moved' WHERE id % 4 = 0",
    )
    table.assert_tarn_agrees("id = 8", "region = 'r1'", "region IS NULL")
    assert (project.tables()["other.t"]["delete_files"] > 0) == (version > 1)


def test_position_files_and_vectors_mix_after_an_upgrade(table):
    table.create(2, partition_by="region")
    table.run(
        f"INSERT INTO {{t}} {ROWS}",
        "DELETE FROM {t} WHERE id <= 6",
        "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')",
        "DELETE FROM {t} WHERE id = 7",
    )
    table.assert_tarn_agrees()


def test_equality_deletes_match_nulls_and_spare_later_rows(project, table):
    table.create(2)
    table.run(f"INSERT INTO {{t}} {ROWS}")
    table.delete_by_equality({"id": 1}, {"id": 2})
    table.delete_by_equality({"region": None, "name": "n3"}, {"region": "r1", "name": None})
    table.run("INSERT INTO {t} VALUES (2, NULL, 'n3')", "DELETE FROM {t} WHERE id = 30")
    table.assert_tarn_agrees("name = 'n3'")
    assert set(range(1, 31)) - set(ids(project)) == {1, 3, 18, 10, 25, 30}


def test_equality_deletes_stay_in_their_partition(project, table):
    table.create(2, partition_by="region")
    table.run(f"INSERT INTO {{t}} {ROWS}")
    table.delete_by_equality({"name": "n1"}, region="r1")
    table.delete_by_equality({"name": "n2"}, region=None)
    table.run("ALTER TABLE {t} DROP PARTITION FIELD region")
    table.delete_by_equality({"id": 4}, {"id": 5})
    table.assert_tarn_agrees()
    assert set(range(1, 31)) - set(ids(project)) == {1, 16, 12, 27, 4, 5}


def test_equality_deletes_outlive_their_column(project, table):
    table.create(2)
    table.run(f"INSERT INTO {{t}} {ROWS}")
    table.delete_by_equality({"name": "n1"})
    table.run("ALTER TABLE {t} DROP COLUMN name", "ALTER TABLE {t} ALTER id TYPE bigint")
    table.register()
    assert ids(project) == [i for i in range(1, 31) if i % 5 != 1]


def test_older_rows_take_a_new_columns_default(project, table):
    table.create(3, "id int")
    table.run("INSERT INTO {t} VALUES (1)")
    defaults = {
        "n": ("int", -7),
        "label": ("string", "é"),
        "day": ("date", "1969-12-31"),
        "moment": ("timestamp", "2024-02-29T12:30:00.000001"),
    }
    change = table.java().updateSchema()
    for name, (type_name, value) in defaults.items():
        kind = table.iceberg.types.Types.fromPrimitiveString(type_name)
        change.addColumn(name, kind, table.iceberg.expressions.Expressions.lit(value).to(kind))
    change.commit()
    table.run("INSERT INTO {t} VALUES (2, NULL, NULL, NULL, NULL)")
    select = "id, n, label, day::string AS day, moment::string AS moment"
    table.assert_tarn_agrees("n = -7", "n IS NULL", select=select)
    assert project.json("sql", "SELECT id FROM other.t WHERE label = 'é'") == [{"id": 1}]


def test_nested_columns_are_read(table):
    table.create(2, "id int, s struct<a: int, b: array<string>>, m map<string, struct<x: int>>")
    table.run(
        "INSERT INTO {t} VALUES (1, struct(1, array('p', NULL)), map('k', struct(5), 'e', NULL)),"
        " (2, NULL, NULL), (3, struct(NULL, array()), map()), (4, struct(4, NULL), map())",
        "DELETE FROM {t} WHERE id = 4",
    )
    table.assert_tarn_agrees("s.a = 1", select="id, s, m['k'].x AS x, map_keys(m) AS keys")


def test_values_and_partitions_of_each_type_are_read(table):
    table.create(
        2,
        "id bigint, amount decimal(9, 2), wide decimal(30, 4), day date, utc timestamp,"
        " moment timestamp_ntz, flag boolean, ratio float, raw binary",
        "truncate(50, amount), month(day), hour(utc), moment, bucket(4, wide)",
    )
    table.run(
        "INSERT INTO {t} VALUES (1, -0.01, -1.5, date '1969-12-31',"
        " timestamp '1969-12-31 23:59:59.5', timestamp_ntz '1900-01-01', true, 0.5, X'ff'),"
        " (2, 10.5, 12345678901234567890.1234, date '2024-02-29', timestamp '2024-02-29 12:00:00',"
        " timestamp_ntz '2024-02-29 12:00:00', false, NULL, NULL)"
    )
    table.assert_tarn_agrees(
        "amount = -0.01",
        "wide = -1.5",
        "day < date '1970-01-01'",
        "utc < '1970-01-01 00:00:00Z'",
        "moment > '2024-01-01'",
        select="id, amount::string AS amount, wide::string AS wide, day::string AS day,"
        " moment::string AS moment, flag, ratio, hex(raw) AS raw",
    )


def test_columns_and_partitions_are_followed_by_id(table):
    table.create(2, partition_by="truncate(10, id)")
    table.run(
        f"INSERT INTO {{t}} {ROWS}",
        "ALTER TABLE {t} DROP COLUMN name",
        "ALTER TABLE {t} RENAME COLUMN region TO name",
        "ALTER TABLE {t} ADD COLUMN region int FIRST",
        "ALTER TABLE {t} ALTER id TYPE bigint",
        "ALTER TABLE {t} ADD PARTITION FIELD region",
        "INSERT INTO {t} VALUES (7, 5000000000, 'r1')",
    )
    table.assert_tarn_agrees("name = 'r1'", "region IS NULL", "id > 25")


@pytest.mark.parametrize(
    ("named", "definition", "statements"),
    [
        ("orc", {"file_format": "orc"}, [f"INSERT INTO {{t}} {ROWS}"]),
        ("avro", {"file_format": "avro"}, [f"INSERT INTO {{t}} {ROWS}"]),
        ("variant", {"columns": "v variant"}, ["INSERT INTO {t} SELECT parse_json('1')"]),
        (
            "address",
            {"columns": "address struct<a: int, b: int>"},
            ["INSERT INTO {t} SELECT struct(1, 2)", "ALTER TABLE {t} RENAME COLUMN address.a TO c"],
        ),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(named, definition, statements, project, table):
    table.create(3, **definition)
    table.run(*statements)
    result = table.register(status=None)
    if result.returncode == 0:
        result = project.run("sql", "FROM other.t", status=None)
    assert result.returncode != 0
    assert named in re.sub(r"\S*/\S*", "", result.stderr).lower()  # Not just in a path.


def test_pyiceberg_table_is_read_as_of_its_registration_and_never_changed(project, catalog):
    rows = pa.table({"id": range(10), "name": [f"n{i % 2}" for i in range(10)]})
    table = catalog.create_table("db.t", rows.schema)
    with table.update_spec() as spec:
        spec.add_field("id", BucketTransform(3))
    table.append(rows)
    project.run("register", "other.t", table.metadata_location)
    table.delete("name = 'n1'")
    assert ids(project) == list(range(10))

    project.run("register", "other.t", table.metadata_location)
    project.configure_lake(keep_recent="1ms", keep_history="1ms", keep_orphans="1ms")
    project.run("maintain")
    assert ids(project) == [0, 2, 4, 6, 8]
    assert project.json("sql", "FROM other.t WHERE id = 4") == [{"id": 4, "name": "n0"}]

    project.run("unregister", "other.t")
    assert project.tables() == {}
    assert len(table.scan(snapshot_id=table.snapshots()[0].snapshot_id).to_arrow()) == 10


def test_added_files_without_field_ids_are_read_by_the_name_mapping(project, catalog, tmp_path):
    rows = pa.table({"id": pa.array([1, 2], pa.int32()), "old": ["a", "b"]})
    pq.write_table(rows.select(["old", "id"]), tmp_path / "plain.parquet")
    table = catalog.create_table("db.t", rows.schema)
    table.add_files([f"file://{tmp_path}/plain.parquet"])
    with table.update_schema() as schema:
        schema.rename_column("old", "new").update_column("id", LongType())
        schema.add_column("extra", StringType())
    project.run("register", "other.t", table.metadata_location)
    assert project.json("sql", "FROM other.t WHERE new = 'b'") == [
        {"id": 2, "new": "b", "extra": None}
    ]
