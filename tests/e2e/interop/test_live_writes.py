"""Spark and PyIceberg change a table while Tarn commits to it every second."""

import datetime as dt
import re

import pytest
from live_table import NAME, LiveTable
from pyiceberg.exceptions import CommitFailedException, ValidationException
from readers import DeltaLake, Version

pytestmark = pytest.mark.interop

TABLE = f"lake.{NAME}"
HOLDS = "--holds-commits"

# Each means the same to Spark and to PostgreSQL.
DELETE = "DELETE FROM {t} WHERE id % 10 = 1"
UPDATE = "UPDATE {t} SET note = 'updated', amount = -amount WHERE id % 10 = 3"
MERGE = """
    MERGE INTO {t} AS t
    USING (SELECT * FROM (VALUES (5, 'merged'), (7, 'gone'), (9001, 'new')) AS v (id, note)) AS s
    ON t.id = s.id
    WHEN MATCHED AND s.note = 'gone' THEN DELETE
    WHEN MATCHED THEN UPDATE SET note = s.note
    WHEN NOT MATCHED THEN INSERT (id, amount, note, _fivetran_synced)
      VALUES (s.id, 0, s.note, current_timestamp)
"""
CHANGES = [DELETE, UPDATE, MERGE]
COMPACT = f"CALL lake.system.rewrite_data_files('{NAME}', options => map('rewrite-all', 'true'))"


@pytest.fixture
def start(resources, project):
    return lambda **options: resources.enter_context(LiveTable(project, **options))


def set_write_mode(engine, mode):
    modes = ", ".join(f"'write.{verb}.mode' = '{mode}'" for verb in ["delete", "update", "merge"])
    engine.run(f"ALTER TABLE {TABLE} SET TBLPROPERTIES ({modes})")


def summaries_by_spark(table):
    summaries = [snapshot["summary"] for snapshot in table.metadata()["snapshots"]]
    return [summary for summary in summaries if summary.get("engine-name") == "spark"]


def lost_commits(project):
    return [entry for entry in project.json("audit") if entry["status"] != "done"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("deletes", "mode", "delta"),
    [
        ("position", "copy-on-write", False),
        ("position", "merge-on-read", False),
        ("vectors", "merge-on-read", True),
        pytest.param("vectors", "copy-on-write", False, marks=pytest.mark.long),
        pytest.param("rewrite", "copy-on-write", True, marks=pytest.mark.long),
    ],
)
def test_spark_deletes_updates_and_merges(deletes, mode, delta, project, start, connect_spark):
    table = start(deletes=deletes, delta=delta)
    engine = connect_spark("writer", HOLDS)
    set_write_mode(engine, mode)
    for statement in CHANGES:
        table.wait_for_commit()
        engine.run(statement.format(t=TABLE))
    wrote_deletes = ["added-delete-files" in summary for summary in summaries_by_spark(table)]
    assert wrote_deletes == [mode == "merge-on-read"] * len(CHANGES)
    table.wait_for_commit()
    expected = table.finish(CHANGES)
    assert lost_commits(project) == []
    if delta:
        reader = DeltaLake()
        rows = reader.read(reader.open(Version.of(project, "orders"))).to_pylist()
        assert sorted((row["id"], row["amount"], row["note"]) for row in rows) == expected


@pytest.mark.long
def test_spark_statements_follow_each_other_with_no_pause(start, connect_spark):
    table = start()
    engine = connect_spark("writer", HOLDS)
    statements = [f"DELETE FROM {{t}} WHERE id % 20 = {odd}" for odd in range(1, 12, 2)]
    engine.run(*(statement.format(t=TABLE) for statement in statements))
    table.finish(statements)


@pytest.mark.parametrize("deletes", ["position", pytest.param("vectors", marks=pytest.mark.long)])
def test_spark_compacts_and_expires(deletes, start, connect_spark):
    table = start(deletes=deletes)
    engine = connect_spark("writer", HOLDS)
    [(rewritten, *_)] = engine.run(COMPACT)
    assert rewritten > 0
    table.wait_for_commit()

    earlier = {snapshot["snapshot-id"] for snapshot in table.metadata()["snapshots"]}
    table.wait_for_commit()
    tomorrow = dt.datetime.now(dt.UTC) + dt.timedelta(days=1)
    [(data_files_removed, *_)] = engine.run(
        f"CALL lake.system.expire_snapshots('{NAME}', older_than => TIMESTAMP '{tomorrow}')"
    )
    assert data_files_removed > 0
    assert not earlier & {snapshot["snapshot-id"] for snapshot in table.metadata()["snapshots"]}
    table.wait_for_commit()
    table.finish()


@pytest.mark.parametrize("purge", ["", pytest.param("PURGE", marks=pytest.mark.long)])
def test_table_that_spark_drops_is_copied_afresh(purge, start, connect_spark):
    table = start()
    dropped = table.metadata()
    connect_spark("writer", HOLDS).run(DELETE.format(t=TABLE), f"DROP TABLE {TABLE} {purge}")
    table.wait_for_commit()
    assert table.metadata()["table-uuid"] != dropped["table-uuid"]
    assert table.metadata()["location"] != dropped["location"]
    table.finish()


@pytest.mark.parametrize(
    "mode", ["merge-on-read", pytest.param("copy-on-write", marks=pytest.mark.long)]
)
def test_without_holds_spark_commits_or_fails_cleanly(mode, start, connect_spark):
    table = start()
    engine = connect_spark("writer")
    set_write_mode(engine, mode)

    def commits(statement):
        try:
            engine.run(statement.format(t=TABLE))
        except Exception as error:
            if not re.search("ValidationException|CommitFailedException", str(error)):
                raise
            return False
        return True

    committed = [statement for statement in CHANGES if commits(statement)]
    commits(COMPACT)
    table.wait_for_commit()
    table.finish(committed)


@pytest.mark.parametrize("mode", ["soft_delete", pytest.param("live", marks=pytest.mark.long)])
def test_slow_pyiceberg_deletes_rows(mode, project, start, connect_pyiceberg):
    table = start(mode=mode)
    catalog = connect_pyiceberg("writer", HOLDS)
    conditions = ["id IN (1, 3, 5)", "id IN (7, 1999)"]
    for condition in conditions:
        loaded = catalog.load_table(NAME)
        table.wait_until_commit_is_overdue()
        loaded.delete(condition)
        table.wait_for_commit()
    table.finish([f"DELETE FROM {{t}} WHERE {condition}" for condition in conditions])
    assert lost_commits(project) == []


def test_without_holds_pyiceberg_fails_cleanly_and_then_commits(start, connect_pyiceberg):
    table = start()
    catalog = connect_pyiceberg("writer")
    stale = catalog.load_table(NAME)
    table.wait_for_commit()
    with pytest.raises((CommitFailedException, ValidationException)):
        stale.delete("id = 1")
    # The lost commit has earned it a hold.
    catalog.load_table(NAME).delete("id = 3")
    table.wait_for_commit()
    table.finish(["DELETE FROM {t} WHERE id = 3"])
