"""The Delta log, replayed by a reader of our own. `make test-interop` has other readers."""

import json
import shutil

import pytest

from delta_log import DeltaLog


def log_of(table):
    return DeltaLog(table.folder())


def assert_delta_equals_iceberg(table):
    version = log_of(table).read()
    assert version.paths() == table.data_paths()
    assert version.rows() == table.all_rows()
    return version


def updates(first, last):
    return [f"UPDATE t SET n = {n} WHERE id % 5 = {n % 5}" for n in range(first, last + 1)]


@pytest.mark.sampled
@pytest.mark.parametrize("deletes", [None, "rewrite"])
def test_log_follows_changes_and_compaction(deletes, project, make_table, sync_each):
    table = make_table("t", rows=50, delta=True, deletes=deletes, partition_by=["bucket(2, id)"])
    project.sync()
    assert_delta_equals_iceberg(table)
    sync_each(*updates(1, 1), "DELETE FROM t WHERE id < 9; INSERT INTO t VALUES (51)")
    table.assert_equals_source()
    version = assert_delta_equals_iceberg(table)
    assert version.metadata["partitionColumns"] == []
    assert version.metadata["configuration"]["delta.columnMapping.mode"] == "id"
    has_vectors = any(add.get("deletionVector") for add in version.adds.values())
    assert has_vectors == (deletes is None)
    assert ("deletionVectors" in version.protocol.get("readerFeatures", [])) == has_vectors

    table.maintain()
    assert_delta_equals_iceberg(table)
    log = log_of(table)
    actions = log.actions(log.commits()[-1])
    files = [each[kind] for each in actions for kind in ("add", "remove") if kind in each]
    assert {file["dataChange"] for file in files} == {False}
    commits = log.commits()
    project.sync()
    assert log.commits() == commits


def test_types_and_statistics_are_deltas_own(source, project, make_table):
    types = {
        "id int PRIMARY KEY": "integer",
        "big bigint": "long",
        "price numeric(9, 2)": "decimal(9,2)",
        "day date": "date",
        "at timestamptz": "timestamp",
        "local timestamp": "timestamp_ntz",
        "token uuid": "string",
        "clock time": "string",
        "blob bytea": "binary",
    }
    table = make_table("t", ", ".join(types), rows=2, delta=True)
    token = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
    source.run(f"INSERT INTO t VALUES (3, -5, 1.5, now(), now(), now(), '{token}', '12:30:01', '')")
    project.sync()
    version = assert_delta_equals_iceberg(table)
    fields = version.fields()
    assert [fields[column.split()[0]]["type"] for column in types] == list(types.values())
    assert "timestampNtz" in version.protocol["readerFeatures"]
    assert (version.rows()[2]["token"], version.rows()[2]["clock"]) == (token, "12:30:01")

    [add] = version.adds.values()
    stats = json.loads(add["stats"])
    key, big = (fields[n]["metadata"]["delta.columnMapping.physicalName"] for n in ("id", "big"))
    assert (stats["numRecords"], stats["nullCount"][big]) == (3, 2)
    assert (stats["minValues"][key], stats["maxValues"][key]) == (1, 3)
    assert project.json("verify") == []


@pytest.mark.long
def test_rename_and_drop_rewrite_nothing_but_widening_does(project, make_table, sync_each):
    table = make_table("t", "id int PRIMARY KEY, old int DEFAULT 1, gone int", 5, delta=True)
    project.sync()
    before, first = log_of(table).read().fields(), table.data_paths()
    sync_each(
        "ALTER TABLE t RENAME old TO new; ALTER TABLE t DROP gone",
        "ALTER TABLE t ADD gone text; INSERT INTO t VALUES (6, 2, 'back')",
    )
    after = assert_delta_equals_iceberg(table).fields()
    assert first < table.data_paths()
    assert after["new"]["metadata"] == before["old"]["metadata"]
    assert after["gone"]["metadata"].items().isdisjoint(before["gone"]["metadata"].items())

    sync_each("ALTER TABLE t ALTER new TYPE bigint")
    assert assert_delta_equals_iceberg(table).fields()["new"]["type"] == "long"
    assert first.isdisjoint(table.data_paths())
    table.assert_equals_source()


@pytest.mark.long
def test_checkpoint_equals_the_replayed_log_and_trimming_holds_back_expiry(
    project, make_table, sync_each
):
    table = make_table("t", rows=50, delta=True)
    project.sync()
    sync_each(*updates(1, 11))
    log = log_of(table)
    assert log.checkpoints() == [10]
    assert json.loads((log.folder / "_last_checkpoint").read_text())["version"] == 10
    from_checkpoint, from_commits = log.read(10), log.read(10, use_checkpoints=False)
    assert from_checkpoint.adds.keys() == from_commits.adds.keys()
    assert from_checkpoint.rows() == from_commits.rows()

    # The snapshots are all old, but the log's versions are not.
    project.configure_lake(keep_orphans="0s")
    table.backdate([3_600_000 + number for number in range(len(table.operations()))])
    table.maintain()
    assert log.readable_versions()[0] == 0
    for version in log.readable_versions():
        assert len(log.read(version).rows()) == 50

    project.configure_lake(keep_history="0s")
    table.maintain()
    assert len(log.readable_versions()) == len(table.operations()) == 1
    table.assert_has_exactly_the_files_it_needs()
    assert_delta_equals_iceberg(table)


def test_versions_that_a_crash_kept_from_the_log_come_at_the_next_sync(
    project, make_table, sync_each
):
    table = make_table("t", rows=50, delta=True)
    project.sync()
    sync_each(*updates(1, 2))
    log = log_of(table)
    log.commit_file(log.commits()[-1]).unlink()
    assert log.read().rows() != table.all_rows()
    project.sync()
    assert_delta_equals_iceberg(table)


@pytest.mark.long
def test_delta_can_be_turned_on_off_and_on_again(source, project, make_table, sync_each):
    columns = "id int PRIMARY KEY, n int, token uuid DEFAULT gen_random_uuid()"
    table = make_table("t", columns, rows=50)
    project.sync()
    sync_each(*updates(1, 1), "DELETE FROM t WHERE id = 2")
    for delta in (True, False, True):
        project.configure(delta=delta)
        sync_each("UPDATE t SET n = n + 1 WHERE id = 1")
        table.assert_equals_source()
        assert len(table.ids()) == 50
        assert log_of(table).folder.exists() == delta
        if delta:
            assert_delta_equals_iceberg(table)


def test_log_that_another_writer_broke_stops_nothing_else(source, project, make_table):
    project.configure_lake(keep_history="0s")
    table = make_table("t", rows=5, delta=True)
    project.sync()
    log = table.folder() / "_delta_log"
    (log / f"{1:020}.json").write_text('{"commitInfo": {"operation": "VACUUM START"}}\n')
    source.run("UPDATE t SET n = 1")
    assert "was not written by Tarn" in project.run("sync").stderr
    table.assert_equals_source()
    assert len(table.metadata()["snapshots"]) == 1

    shutil.rmtree(log)
    project.sync()
    assert_delta_equals_iceberg(table)


def test_true_may_be_written_as_yaml_allows(project, make_table):
    table = make_table("t", rows=1, delta="True")
    project.sync()
    assert_delta_equals_iceberg(table)
