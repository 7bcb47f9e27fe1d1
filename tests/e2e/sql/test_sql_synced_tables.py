"""SQL on tables that a connection keeps, and on those with erased keys."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sql_sessions import ServedLake, long

ITEMS = "shop_public.items"


@pytest.fixture
def items(source, project):
    source.run(
        "CREATE TABLE items (id int PRIMARY KEY, n int)",
        "INSERT INTO items SELECT i, 0 FROM generate_series(1, 200) i",
    )
    project.configure(mode="live")


def present(project):
    return [(row["id"], row["n"]) for row in project.read_with_pyiceberg(ITEMS)]


def change_even_rows(cursor, done):
    step = 0
    # The pause sets the rate, and leaves the processor to the others.
    while not done.wait(0.01):
        cursor.execute(
            f"UPDATE items SET n = n + 1 WHERE id % 20 = {step * 2 % 20};"
            f"DELETE FROM items WHERE id = {step * 14 % 200};"
            f"INSERT INTO items VALUES ({1000 + step * 2}, 0)"
        )
        step += 1


@pytest.mark.long
@pytest.mark.usefixtures("items")
@pytest.mark.parametrize(
    ("mode", "deletes"),
    [("live", "position"), long("soft_delete", "vectors"), long("history", "rewrite")],
)
def test_changes_beside_ingestion_lose_nothing(source, project, mode, deletes):
    """The source changes only even ids and SQL only odd ones, which share their files."""
    project.configure(mode=mode, deletes=deletes, commit_every="50ms")
    project.sync()
    lake, done = ServedLake(project), threading.Event()
    statements = [
        "UPDATE {t} SET n = n + 100 WHERE id % 4 = 1",
        "DELETE FROM {t} WHERE id % 10 = 3",
        "MERGE INTO {t} AS t USING (VALUES (5), (7)) AS s(id) ON t.id = s.id"
        " WHEN MATCHED AND t.id = 5 THEN DELETE WHEN MATCHED THEN UPDATE SET n = t.n - 1",
        "BEGIN; UPDATE {t} SET n = n * 2 WHERE id % 2 = 1; DELETE FROM {t} WHERE id = 9; COMMIT",
    ]

    with lake.session("shop_public") as sql, ThreadPoolExecutor(1) as pool:

        def wait_for_ingestion():
            newest = "SELECT max(id) FROM items"
            before = sql.value(newest)
            lake.server.wait_until(lambda: sql.value(newest) > before, "the sync to commit")

        changing = pool.submit(change_even_rows, source.connect().cursor(), done)
        try:
            for statement in statements:
                wait_for_ingestion()
                sql.run(*statement.format(t=ITEMS).split("; "))
                wait_for_ingestion()
                project.run("sql", statement.format(t=ITEMS))
        finally:
            done.set()
        changing.result()

    project.sync()
    source.run("CREATE TEMP TABLE expected AS TABLE items")
    source.run(*(each.format(t="expected") for each in statements for _ in range(2)))
    assert present(project) == source.query("SELECT * FROM expected ORDER BY id")
    lake.server.stop()


@pytest.mark.usefixtures("items")
def test_source_takes_over_a_row_that_sql_changed_and_decides_the_columns(source, project):
    project.sync()
    project.run("sql", f"DELETE FROM {ITEMS} WHERE id > 3; UPDATE {ITEMS} SET n = -1")
    for statement in [
        f"ALTER TABLE {ITEMS} ADD COLUMN note VARCHAR",
        f"ALTER TABLE {ITEMS} RENAME n TO m",
        f"ALTER TABLE {ITEMS} RENAME TO things",
        f"ALTER TABLE {ITEMS} SET PARTITIONED BY (n)",
        f"CREATE OR REPLACE TABLE {ITEMS} AS SELECT 1 AS id",
    ]:
        assert "items" in project.run("sql", statement, status=1).stderr
    source.run("UPDATE items SET n = 7 WHERE id IN (1, 4); DELETE FROM items WHERE id IN (2, 5)")
    project.sync()
    assert present(project) == [(1, 7), (3, -1), (4, 7)]


@pytest.mark.usefixtures("items")
def test_erased_key_is_left_out_with_a_notice(project):
    project.sync()
    project.run("erase", ITEMS, "--where", "id = 7")
    project.run("sql", f"DELETE FROM {ITEMS} WHERE id > 2")
    for statement in [
        f"INSERT INTO {ITEMS} (id, n) VALUES (7, 1), (8, 1)",
        f"MERGE INTO {ITEMS} USING (SELECT 7 id) USING (id) WHEN NOT MATCHED THEN INSERT BY NAME",
        f"UPDATE {ITEMS} SET id = 7 WHERE id = 2",
    ]:
        assert "erased" in project.run("sql", statement).stderr
    assert present(project) == [(1, 0), (8, 1)]


def test_row_erased_from_a_table_that_sql_made_stays_out(own_lake):
    both = "VALUES (1, 'kept'), (2, 'private')"
    own_lake.run("sql", f"CREATE TABLE t (id, name) AS {both}")
    own_lake.run("erase", "main.t", "--where", "id = 2")
    for statement in [
        f"TRUNCATE t; INSERT INTO t {both}",
        f"CREATE OR REPLACE TABLE t (id, name) AS {both}",
    ]:
        assert "erased" in own_lake.run("sql", statement).stderr
        assert own_lake.read_all_rows("main.t") == [{"id": 1, "name": "kept"}]
