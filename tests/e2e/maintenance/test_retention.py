"""`retain`."""

import datetime as dt

import pytest

from waiting import wait_until

COLUMNS = "id int PRIMARY KEY, at timestamptz, n int DEFAULT 0"
RETAIN = {"column": "at", "for": "90d"}
OLD, YOUNG = "now() - interval '91 days'", "now() - interval '89 days'"


@pytest.mark.sampled
@pytest.mark.parametrize("method", ["wal", "xmin"])
def test_old_rows_go_in_every_mode_and_are_not_missed(method, source, project, make_table):
    project.configure(method=method)
    modes = ["live", "soft_delete", "history"]
    tables = [make_table(mode, COLUMNS, mode=mode, retain=RETAIN) for mode in modes]

    def sync_all(statements):
        source.run(*(statements.format(mode) for mode in modes))
        project.sync()
        assert project.json("verify") == []
        return [table.ids() for table in tables]

    rows = f"(1, {OLD}), (2, {OLD}), (3, {OLD}), (4, {YOUNG}), (5, NULL)"
    assert sync_all(f"INSERT INTO {{}} VALUES {rows}") == [[4, 5]] * 3
    changes = f"""
        UPDATE {{0}} SET at = now() WHERE id = 1; UPDATE {{0}} SET n = 1 WHERE id = 2;
        DELETE FROM {{0}} WHERE id = 3; INSERT INTO {{0}} VALUES (6, {OLD})
    """
    assert sync_all(changes) == [[1, 4, 5]] * 3

    project.run("resync", "shop")
    assert [table.ids() for table in tables] == [[1, 4, 5]] * 3
    source.run(f"INSERT INTO live VALUES (7, {YOUNG})")
    assert [row["difference"] for row in project.json("verify", status=1)] == ["missing"]


def test_each_type_of_column_counts_in_utc(source, project, make_table):
    kinds = {"date": "3 days", "timestamp": "25 hours", "timestamptz": "25 hours"}
    tables = [make_table(f"by_{kind}", f"id int PRIMARY KEY, at {kind}") for kind in kinds]
    for kind, age in kinds.items():
        young = "0" if kind == "date" else "23 hours"
        source.run(
            f"INSERT INTO by_{kind} VALUES (1, now() - interval '{age}'), (2, '1969-01-01'),"
            f" (3, now() - interval '{young}'), (4, NULL)"
        )
    for table in tables:
        table.configure(retain={"column": "at", "for": "1d"})
    project.run("sync", env={"TZ": "JST-9"})
    assert [table.ids() for table in tables] == [[3, 4]] * 3


def test_maintain_goes_by_the_project_file_as_it_is_now(source, project, make_table):
    retain = {"column": "at", "for": "1ms"}
    short, lifted = (make_table(name, COLUMNS, retain=retain) for name in ("short", "lifted"))
    source.run(
        *(f"INSERT INTO {t} VALUES (1, now() + interval '1 s')" for t in ("short", "lifted"))
    )
    project.sync()
    before = {table.name: len(table.ids()) for table in (short, lifted)}
    lifted.configure(retain=None)
    wait_until(lambda: source.value("SELECT at < now() - interval '2 ms' FROM lifted"))
    dropped = {row["table"]: row["rows_dropped"] for row in project.json("maintain")}
    assert dropped == {short.name: before[short.name], lifted.name: 0}
    assert (short.ids(), len(lifted.ids())) == ([], before[lifted.name])


def test_whole_partitions_go_and_stay_in_old_snapshots(source, project, make_table):
    table = make_table("t", COLUMNS, partition_by=["year(at)"])
    source.run("INSERT INTO t VALUES (1, '2001-01-01'), (2, '2002-01-01'), (3, now())")
    project.sync()
    table.configure(retain=RETAIN)
    project.sync()
    assert (table.ids(), len(table.data_files()), table.delete_files()) == ([3], 1, [])
    assert "delete" in table.operations()
    table.assert_no_file_is_missing()


def test_bare_duration_goes_by_when_the_row_was_synced(project, make_table):
    kept = make_table("kept", rows=3, retain="1d")
    dropped = make_table("dropped", rows=3, retain="1ms")
    project.sync()
    project.run("maintain")
    assert (kept.ids(), dropped.ids()) == ([1, 2, 3], [])
    assert project.json("verify") == []


def test_history_can_keep_only_its_current_versions(project, make_table, sync_each):
    retain = {"column": "_fivetran_end", "for": "1ms"}
    table = make_table("t", rows=3, mode="history", retain=retain)
    project.sync()
    sync_each("UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t WHERE id = 2")
    table.maintain()
    assert [(row["id"], row["_fivetran_end"].year) for row in table.all_rows()] == [
        (1, dt.MAXYEAR),
        (3, dt.MAXYEAR),
    ]
    table.assert_equals_source()


def test_dropped_row_comes_back_with_a_large_value_that_the_update_left_out(
    source, project, make_table, sync_each
):
    table = make_table("t", f"{COLUMNS}, body text", retain=RETAIN)
    source.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    sync_each(f"INSERT INTO t VALUES (1, {OLD}, 0, repeat('large', 2000))")
    assert table.ids() == []
    sync_each("UPDATE t SET at = now()")
    table.assert_equals_source()


def test_table_with_no_key_takes_changes_to_dropped_rows(source, project, make_table, sync_each):
    table = make_table("t", "id int, at timestamptz", retain=RETAIN, mode="live")
    source.run("ALTER TABLE t REPLICA IDENTITY FULL")
    sync_each(f"INSERT INTO t VALUES (1, {OLD}), (1, {OLD}), (2, {OLD}), (3, now()), (3, now())")
    assert table.ids() == [3, 3]
    sync_each("DELETE FROM t WHERE id = 1; UPDATE t SET at = now() WHERE id = 2")
    table.assert_equals_source()


def test_polls_of_a_table_with_no_key_do_not_bring_old_rows_back(source, project, make_table):
    project.configure(method="xmin")
    table = make_table("t", "id int, at timestamptz", retain=RETAIN)
    source.run(f"INSERT INTO t VALUES (1, {OLD}), (2, {YOUNG})")
    project.sync()
    operations = table.operations()
    project.sync()
    assert (table.ids(), table.operations()) == ([2], operations)


@pytest.mark.sampled
@pytest.mark.parametrize("deletes", ["position", "vectors", "rewrite"])
def test_part_of_a_file_goes_in_each_form_and_leaves_no_orphan(
    deletes, source, project, make_table
):
    table = make_table("t", COLUMNS, deletes=deletes, partition_by=["bucket(3, id)"])
    ages = f"CASE WHEN id % 2 = 0 THEN {OLD} ELSE {YOUNG} END"
    source.run(f"INSERT INTO t SELECT id, {ages} FROM generate_series(1, 30) id")
    project.sync()
    table.configure(retain=RETAIN)
    project.sync()
    assert table.ids() == list(range(1, 30, 2))
    assert table.operations()[-1] == ("overwrite" if deletes == "rewrite" else "delete")
    table.assert_has_exactly_the_files_it_needs()
