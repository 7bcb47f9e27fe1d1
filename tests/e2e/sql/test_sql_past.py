"""Time travel, `$snapshots` and `$files`."""

import datetime as dt

import pytest

FIRST, SECOND = [(1, "one"), (2, "two")], [(2, "two")]


@pytest.fixture
def snapshots(sql):
    sql.run(
        "CREATE TABLE t (id, name) AS VALUES (1, 'one'), (2, 'two')",
        "DELETE FROM t WHERE id = 1",
        "ALTER TABLE t DROP COLUMN name",
        "INSERT INTO t VALUES (3)",
    )
    return sql.table().snapshots()


def moment(milliseconds):
    return dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(milliseconds=milliseconds)


def test_version_has_the_rows_and_columns_of_its_time(sql, snapshots):
    first, second = (each.snapshot_id for each in snapshots[:2])
    assert sql.run(f"FROM t AT (VERSION => {first}) ORDER BY id") == FIRST
    assert sql.run(f"SELECT o.* FROM {sql.schema}.t AS o AT (VERSION => {second})") == SECOND
    gone = f"SELECT id FROM t AT (VERSION => {first}) EXCEPT FROM t"
    assert sql.count(f"INSERT INTO t {gone}") == 1
    assert sql.rows() == [(1,), (2,), (3,)]


def test_version_may_be_a_tag_or_a_branch(sql, snapshots):
    first, second = (each.snapshot_id for each in snapshots[:2])
    sql.table().manage_snapshots().create_tag(first, "v1").create_branch(second, "side").commit()
    assert sql.run("FROM t AT (VERSION => 'v1') ORDER BY id") == FIRST
    assert sql.column("SELECT id FROM t AT (VERSION => 'side')") == [2]


def test_time_gives_the_snapshot_that_was_current_and_says_which(sql, snapshots):
    second = snapshots[1]
    at = f"TIMESTAMPTZ '{moment(second.timestamp_ms)}'"
    assert sql.run(f"FROM t AT (TIMESTAMP => {at})") == SECOND
    assert str(second.snapshot_id) in sql.notices()
    assert sql.run(f"FROM t AT (TIMESTAMP => {at} - INTERVAL 1 MILLISECOND) ORDER BY id") == FIRST
    assert sql.column("FROM t AT (TIMESTAMP => now() + INTERVAL 1 HOUR) ORDER BY id") == [2, 3]


@pytest.mark.usefixtures("snapshots")
def test_past_that_the_table_does_not_have_is_an_error(sql):
    sql.fails("FROM t AT (VERSION => 12345)", "12345")
    sql.fails("FROM t AT (VERSION => 'absent')", "absent")
    sql.fails("FROM t AT (VERSION => NULL)", "null")
    sql.fails("FROM t AT (TIMESTAMP => '2001-01-01')", "2001|oldest|earliest")
    sql.fails('DELETE FROM "t$snapshots"', "snapshots")
    sql.fails('FROM "absent$files"', "absent")


def test_snapshots_are_those_that_pyiceberg_sees(sql, snapshots):
    assert sql.run(
        "SELECT snapshot_id, parent_id, sequence_number, committed_at, operation, manifest_list"
        ' FROM "t$snapshots" ORDER BY sequence_number'
    ) == [
        (
            each.snapshot_id,
            each.parent_snapshot_id,
            each.sequence_number,
            moment(each.timestamp_ms),
            each.summary.operation.value,
            each.manifest_list,
        )
        for each in snapshots
    ]
    assert [each.summary.operation.value for each in snapshots] == ["append", "delete", "append"]
    added = """SELECT summary['added-records'] FROM "t$snapshots" ORDER BY sequence_number"""
    assert sql.column(added) == ["2", None, "1"]


def test_files_are_those_that_pyiceberg_sees(sql, snapshots):
    columns = ["file_path", "file_format", "spec_id", "record_count", "file_size_in_bytes"]
    query = f'SELECT {", ".join(columns)} FROM "t$files"'
    for at, snapshot in [("", -1), (f"AT (VERSION => {snapshots[0].snapshot_id})", 0)]:
        files = sql.table().inspect.files(snapshots[snapshot].snapshot_id).select(columns)
        assert sorted(sql.run(f"{query} {at}")) == sorted(
            zip(*files.to_pydict().values(), strict=True)
        )
    assert sql.run('SELECT count(DISTINCT content), sum(deleted_rows) FROM "t$files"') == [(2, 1)]
