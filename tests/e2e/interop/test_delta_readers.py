"""deltalake and Spark read the Delta log that Tarn keeps. Polars refuses its column mapping."""

from pathlib import Path

import edge_table
import pytest
from edge_table import filters
from readers import AllOf, DeltaLake, Filter, PyIceberg, SparkDelta, Version, assert_reads

from object_stores import Minio

pytestmark = pytest.mark.interop

LOW_IDS = [Filter("id", "<", 20)]


@pytest.fixture
def check(project, delta_readers):
    """Compares `t` with its source through each Delta reader, and as an Iceberg table."""
    project.configure(mode="live", delta=True)

    def check(wanted=()):
        version = Version.of(project, "t")
        assert_reads(PyIceberg(), version)
        for reader in delta_readers:
            assert_reads(reader, version, wanted)

    return check


def log_files(project, pattern):
    return sorted(path.name for path in Path(Version.of(project, "t").folder).glob(pattern))


@pytest.mark.sampled
@pytest.mark.parametrize("deletes", ["vectors", "rewrite"])
def test_deleted_rows_are_gone_before_and_after_compaction(deletes, source, project, check):
    project.configure(deletes=deletes, tables={"public.t": {"partition_by": ["flag", "year(day)"]}})
    edge_table.create(source, "t")
    project.sync()
    for step in range(2):
        edge_table.change(source, "t", step)
        project.sync()
    check([*LOW_IDS, Filter("flag", "=", True)])
    project.run("maintain")
    check()


@pytest.mark.long
def test_statistics_hide_no_row(source, project, spark):
    project.configure(mode="live", delta=True, tables={"public.t": {"partition_by": ["small"]}})
    edge_table.create(source, "t")
    project.sync()
    source.run("DELETE FROM t WHERE id <= 6")
    project.sync()
    columns = ["big", "amount", "name", "day", "at", "at_utc"]
    version = Version.of(project, "t")
    assert_reads(DeltaLake(), version, filters(version, [*columns, "ratio"]))
    # Spark takes long over each scan, so one scan tries all the statistics of a file.
    lines = [AllOf(Filter(name, "=", row[name]) for name in columns) for row in version.rows[:6]]
    assert_reads(SparkDelta(spark), version, lines)


@pytest.mark.long
def test_checkpoint_stands_in_for_a_trimmed_log(source, project, check):
    edge_table.create(source, "t")
    for step in range(12):
        project.sync()
        edge_table.change(source, "t", step)
    project.sync()
    assert log_files(project, "_delta_log/*.checkpoint.parquet")
    check(LOW_IDS)

    first_version = f"_delta_log/{0:020}.json"
    assert log_files(project, first_version)
    project.configure_lake(keep_recent="1ms", keep_history="1ms", keep_orphans="1ms")
    project.run("maintain")
    assert not log_files(project, first_version)
    check(LOW_IDS)


def test_columns_are_followed_by_id(source, project, check):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, old text, again int, n int, clock time)",
        "INSERT INTO t SELECT i, 'v' || i, i, -i, '12:30' FROM generate_series(1, 20) i",
    )
    project.sync()
    source.run("ALTER TABLE t RENAME old TO new; ALTER TABLE t DROP again")
    project.sync()
    source.run(
        "ALTER TABLE t ADD again text, ADD at timestamp; DELETE FROM t WHERE id = 3",
        "INSERT INTO t VALUES (21, 'v21', 1, '23:59:59', 'back', '2024-01-01')",
    )
    project.sync()
    check([Filter("new", "=", "v7"), Filter("again", "=", None)])

    source.run("ALTER TABLE t ALTER n TYPE bigint; UPDATE t SET n = 5000000000 WHERE id = 1")
    project.sync()
    check([Filter("n", ">=", 2**32)])


def test_table_with_position_deletes_becomes_a_delta_table(source, project, check):
    project.configure(delta=False)
    edge_table.create(source, "t")
    project.sync()
    edge_table.change(source, "t", 0)
    project.sync()
    project.configure(delta=True)
    project.sync()
    check()


def test_files_and_vectors_are_found_on_s3(resources, source, project):
    minio = resources.enter_context(Minio())
    minio.hold_lake(project)
    project.configure(mode="live", delta=True)
    edge_table.create(source, "t")
    project.sync()
    edge_table.change(source, "t", 0)
    project.sync()
    options = {f"aws_{name}": value for name, value in minio.options().items()}
    assert_reads(DeltaLake(options | {"allow_http": "true"}), Version.of(project, "t"), LOW_IDS)
