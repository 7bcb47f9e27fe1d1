"""Spark, PyIceberg and Polars read every form of Iceberg table that Tarn writes."""

from contextlib import contextmanager

import edge_table
import pytest
from edge_table import filters
from readers import Filter, Polars, PyIceberg, SparkIceberg, Version, assert_reads

from source_database import Source
from tarn_project import Project

pytestmark = pytest.mark.interop

DELETES = ["position", "vectors", "rewrite"]
MOMENTS = ["day", "at", "at_utc"]
NUMBERS = ["small", "big", "amount"]
# For each table, a transform and the columns that it is applied to.
PARTITIONED = {
    "by_identity": ("identity({})", [*NUMBERS, *MOMENTS, "name", "raw", "flag", "ratio"]),
    "by_year": ("year({})", MOMENTS),
    "by_month": ("month({})", MOMENTS),
    "by_day": ("day({})", MOMENTS),
    "by_hour": ("hour({})", ["at", "at_utc"]),
    "by_bucket": ("bucket(16, {})", [*NUMBERS, *MOMENTS, "name", "raw", "token"]),
    "by_truncate": ("truncate(3, {})", [*NUMBERS, "name", "raw"]),
    "by_void": ("void({})", ["small"]),
}


@pytest.fixture(scope="module")
def new_project(postgres, tmp_path_factory):
    """For fixtures that write once what each reader then reads."""

    @contextmanager
    def new(**options):
        with Source(postgres) as source, Project(tmp_path_factory.mktemp("lake"), source) as made:
            made.configure(mode="live", **options)
            yield source, made

    return new


def partition(project, *fields):
    project.configure(tables={"public.t": {"partition_by": fields}})


@pytest.fixture(scope="module", params=DELETES)
def changed(request, new_project):
    """A table with deletes in several commits, and the same compacted and sorted."""
    with new_project(deletes=request.param) as (source, project):
        edge_table.create(source, "t")
        project.sync()
        for step in range(2):
            edge_table.change(source, "t", step)
            project.sync()
        has_deletes = project.tables()["shop_public.t"]["delete_files"] > 0
        assert has_deletes == (request.param != "rewrite")
        before = Version.of(project, "t")
        project.configure(tables={"public.t": {"sort_by": ["name", "at desc"]}})
        project.run("maintain")
        return before, Version.of(project, "t")


def test_deleted_rows_are_gone_before_and_after_compaction(iceberg_reader, changed):
    for version in changed:
        assert_reads(iceberg_reader, version, [Filter("id", "<", 20), Filter("id", ">=", 101)])


@pytest.fixture(scope="module")
def one_file_for_each_line(new_project):
    with new_project() as (source, project):
        edge_table.create(source, "t")
        source.run("DELETE FROM t WHERE id > 1")
        project.sync()
        for line in range(2, 7):
            source.run(f"INSERT INTO t SELECT * FROM supply WHERE id = {line}")
            project.sync()
        assert project.tables()["shop_public.t"]["data_files"] == 6
        return Version.of(project, "t")


def test_bounds_hide_no_row(iceberg_reader, one_file_for_each_line):
    version = one_file_for_each_line
    columns = [name for name in edge_table.COLUMNS if name != "tags"]
    assert_reads(iceberg_reader, version, filters(version, columns))


def test_bounds_let_a_reader_skip_files(one_file_for_each_line):
    table = PyIceberg().open(one_file_for_each_line)
    for f in filters(one_file_for_each_line, [*NUMBERS, *MOMENTS, "name"]):
        assert len(list(table.scan(PyIceberg.expression(f)).plan_files())) == 1, f


@pytest.fixture(scope="module")
def partitioned(new_project):
    tables = {
        f"public.{table}": {
            "partition_by": [transform.format(column) for column in columns],
            "deletes": DELETES[i % 3],
        }
        for i, (table, (transform, columns)) in enumerate(PARTITIONED.items())
    }
    with new_project(tables=tables) as (source, project):
        edge_table.create(source, *PARTITIONED)
        project.sync()
        for table in PARTITIONED:
            edge_table.change(source, table, 0)
        project.sync()
        return {table: Version.of(project, table) for table in PARTITIONED}


@pytest.mark.sampled
@pytest.mark.parametrize("table", PARTITIONED)
def test_partitions_hide_no_row(iceberg_reader, partitioned, table):
    version, (_, columns) = partitioned[table], PARTITIONED[table]
    ranges = filters(version, columns[:1], ["<", ">="])
    assert_reads(iceberg_reader, version, filters(version, columns) + ranges)


def test_uuid_partitions_hide_no_row(spark, source, project):
    """Java orders uuids as signed numbers. PyIceberg finds no such partition, even of Spark's."""
    project.configure(mode="live")
    partition(project, "token")
    edge_table.create(source, "t")
    project.sync()
    version = Version.of(project, "t")
    for reader in [SparkIceberg(spark), Polars()]:
        assert_reads(reader, version, filters(version, ["token"]))


@pytest.fixture(scope="module", params=["position", "vectors"])
def repartitioned(request, new_project):
    """A table with files and deletes under three specs, and the same compacted."""
    with new_project(deletes=request.param) as (source, project):
        edge_table.create(source, "t")
        project.sync()
        for step, fields in enumerate([["month(at)"], ["day(at)", "bucket(4, name)"]]):
            partition(project, *fields)
            for offset in [0, 2]:
                edge_table.change(source, "t", step + offset)
                project.sync()
        before = Version.of(project, "t")
        project.run("maintain")
        return before, Version.of(project, "t")


@pytest.mark.sampled
def test_files_of_earlier_specs_are_read(iceberg_reader, repartitioned):
    for version in repartitioned:
        assert_reads(iceberg_reader, version, filters(version, ["at"]))


@pytest.fixture(scope="module", params=["position", "vectors"])
def evolved(request, new_project):
    """A table after changes of its columns, then without its former partition column."""
    with new_project(deletes=request.param) as (source, project):
        source.run(
            "CREATE TABLE t (id int PRIMARY KEY, region text, old text, again int, n int,"
            " ratio real, amount numeric(5, 2))",
            "INSERT INTO t SELECT i, 'r' || i % 2, 'v' || i, i, -i, i / 4.0, i"
            " FROM generate_series(1, 20) i",
        )
        partition(project, "region", "truncate(10, n)")
        project.sync()
        source.run(
            "ALTER TABLE t RENAME old TO new; ALTER TABLE t DROP again",
            "ALTER TABLE t ALTER n TYPE bigint, ALTER ratio TYPE float8,"
            " ALTER amount TYPE numeric(20, 2)",
        )
        project.sync()
        source.run(
            "ALTER TABLE t ADD again text; DELETE FROM t WHERE id = 3",
            "INSERT INTO t VALUES (21, 'r2', 'v21', 5000000000, 0.1, 1e15, 'back')",
        )
        project.sync()
        versions = {"widened": Version.of(project, "t")}
        partition(project, "truncate(10, n)")
        source.run("ALTER TABLE t DROP region; DELETE FROM t WHERE id = 4")
        project.sync()
        versions["without_partition_column"] = Version.of(project, "t")
        project.run("maintain")
        return versions | {"compacted": Version.of(project, "t")}


@pytest.mark.sampled
@pytest.mark.parametrize("stage", ["widened", "without_partition_column", "compacted"])
def test_columns_are_followed_by_id(iceberg_reader, evolved, stage):
    wanted = [
        Filter("new", "=", "v7"),
        Filter("again", "=", None),
        Filter("n", "<", -10),
        Filter("n", ">=", 2**32),
        Filter("ratio", "<", 1.0),
        Filter("amount", ">=", 20),
    ]
    assert_reads(iceberg_reader, evolved[stage], wanted)


@pytest.fixture(scope="module")
def converted(new_project):
    """A table after each change of `deletes`, with deletes of the earlier form in it."""
    versions = []
    with new_project() as (source, project):
        edge_table.create(source, "t")
        project.sync()
        for step, deletes in enumerate(["position", "vectors", "rewrite"]):
            project.configure(deletes=deletes)
            edge_table.change(source, "t", step)
            project.sync()
            versions.append(Version.of(project, "t"))
    return versions[1:]


def test_converted_deletes_still_apply(iceberg_reader, converted):
    for version in converted:
        assert_reads(iceberg_reader, version)


def test_rows_keep_their_lineage_through_compaction(spark, source, project):
    def lineage():
        table = SparkIceberg(spark).open(Version.of(project, "t"))
        rows = table.select("id", "_row_id", "_last_updated_sequence_number").collect()
        return {row[0]: row[1:] for row in rows}

    project.configure(mode="live", deletes="vectors")
    edge_table.create(source, "t")
    project.sync()
    for step in range(2):
        edge_table.change(source, "t", step)
        project.sync()
        before = lineage()
        assert len({row_id for row_id, _ in before.values()} - {None}) == len(source.rows("t"))
        assert len({sequence for _, sequence in before.values()} - {None}) == step + 2
        partition(project, f"bucket({step + 2}, id)")
        assert project.json("maintain")[0]["files_rewritten"] > 0
        assert lineage() == before
