"""`tarn erase` reaches the rows that only a warehouse still has."""

import pytest

from erased_person import erase, erase_subject


def forget_in_the_lake(project):
    for _ in range(2):
        project.sync()
        project.run("maintain")


def test_subject_goes_from_soft_deletes_and_delta_updates(pg):
    project = pg.project
    project.remove_connection()
    project.configure_lake(keep_history="1ms")
    pg.sql("CREATE TABLE a AS FROM (VALUES (1, 42), (2, 42), (3, 7), (4, 7)) v(id, who)")
    project.configure_subject("customer", {"main.a": "who"})
    pg.bind("main.a", "soft", key="id", deletes="soft")
    pg.bind("main.a", "deltas", "log", key="id", delta_updates=True)
    for name in ("first", "second"):
        pg.bind("main.a", name, name, key="id")
    project.sync()
    pg.sql("DELETE FROM a WHERE id IN (1, 3)", "UPDATE a SET who = 43 WHERE id = 2")
    forget_in_the_lake(project)

    project.run("pause", "first")
    project.run("pause", "second")
    receipts = erase_subject(project, 42, status=1)
    assert len([r for r in receipts.values() if r["kind"] != "table" and not r["complete"]]) == 2
    project.run("resume", "first")
    project.run("resume", "second")
    assert all(receipt["complete"] for receipt in erase_subject(project, 42).values())
    assert pg.rows("id, who", "soft") == [(2, 43), (3, 7), (4, 7)]
    assert pg.rows("id, who", "deltas") == [(2, 43), (3, 7), (3, 7), (4, 7)]


@pytest.mark.long
def test_constant_is_hashed_for_the_search_of_a_warehouse(pg, source):
    project = pg.project
    source.run(
        "CREATE TABLE a (id int PRIMARY KEY, email text)", "INSERT INTO a VALUES (1, 'x'), (2, 'y')"
    )
    project.configure(mode="live", tables={"public.a": {"hash": ["email"]}})
    project.configure_lake(keep_history="1ms")
    pg.bind("shop_public.a", deletes="soft")
    project.sync()
    source.run("DELETE FROM a")
    forget_in_the_lake(project)
    assert erase(project, "email = 'x'", table="shop_public.a")["complete"]
    assert pg.rows("id") == [(2,)]


@pytest.mark.long
@pytest.mark.parametrize("then", ["nothing", "resync", "drop"])
def test_soft_deleted_rows_from_an_earlier_salt_make_it_incomplete(pg, source, then):
    project, table = pg.project, "shop_public.a"
    source.run(
        "CREATE TABLE a (id int PRIMARY KEY, email text)", "INSERT INTO a VALUES (1, 'x'), (2, 'y')"
    )
    project.configure(mode="live", hash=["email"], hash_salt="the first salt")
    project.configure_subject("customer", {table: "email"})
    pg.bind(table, deletes="soft")
    project.sync()
    source.run("DELETE FROM a WHERE id = 1")
    project.sync()
    project.configure(hash_salt="the second salt")
    if then == "drop":
        pg.sql(f"DROP TABLE {table}")
    project.sync(status=None)
    if then == "resync":
        project.run("resync", "out")

    way_out = f"resync out --table {table} --discard-history"
    assert "soft-deleted rows" in erase_subject(project, "x", status=1)[table]["remains"]
    assert way_out in project.run("erase", table, "--where", "email = 'x'", status=1).stderr
    project.run(*way_out.split(), status=None)
    assert erase(project, "email = 'x'", table=table)["complete"]
    assert all(receipt["complete"] for receipt in erase_subject(project, "x").values())
    assert pg.rows("id") == [(2,)]


@pytest.mark.long
def test_delta_update_shows_whose_row_it_was(pg, source):
    project = pg.project
    source.run("CREATE TABLE a (id int PRIMARY KEY, who int); INSERT INTO a VALUES (1, 42), (2, 7)")
    project.configure_lake(keep_history="1ms")
    project.configure_subject("customer", {"shop_public.a": "who"})
    pg.bind("shop_public.a", delta_updates=True)
    project.sync()
    source.run("UPDATE a SET who = NULL WHERE id = 1")
    forget_in_the_lake(project)
    assert erase_subject(project, 42)["shop_public.a"]["rows_erased"] == 1
    assert pg.rows("id, who") == [(2, 7)]


@pytest.mark.long
def test_warehouse_loses_the_rows_of_a_view_that_may_show_a_private_column(pg, source):
    source.run(
        "CREATE TABLE a AS SELECT 1 id, 'x' email", "CREATE VIEW v AS SELECT id, email e FROM a"
    )
    pg.project.configure(include=["public.v"])
    pg.bind("shop_public.v", deletes="soft")
    pg.project.sync()
    pg.project.configure(tables={"public.a": {"block": ["email"]}})
    pg.project.sync(status=1)
    assert pg.rows("e") == []
