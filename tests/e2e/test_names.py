"""Which tables land, under what names, and with which system columns."""

import datetime as dt

import pytest


def columns(project, table):
    return project.iceberg_table(table).schema().column_names


def test_names_follow_fivetran(source, project):
    source.run(
        'CREATE SCHEMA "Sales EU"',
        'CREATE TABLE "Sales EU"."Order-Lines" ("ID" int PRIMARY KEY, "unitPrice" int,'
        ' "2nd try" int, "Café" int, "a""b" int, "select" int)',
        'INSERT INTO "Sales EU"."Order-Lines" VALUES (1, 2, 3, 4, 5, 6)',
    )
    project.sync()
    source.run('UPDATE "Sales EU"."Order-Lines" SET "Café" = 40')
    project.sync()
    assert project.read_with_pyiceberg("shop_sales_eu.order_lines") == [
        {"id": 1, "unitprice": 2, "_2nd_try": 3, "cafe": 40, "a_b": 5, "select": 6}
    ]


def test_source_naming_keeps_names(source, project):
    project.configure(naming="source")
    source.run('CREATE TABLE "Orders" ("ID" int PRIMARY KEY, "Unit Price" int)')
    source.run('INSERT INTO "Orders" VALUES (1, 2)')
    project.sync()
    assert project.read_with_pyiceberg("shop_public.Orders") == [{"ID": 1, "Unit Price": 2}]


def test_colliding_names_get_a_suffix_for_good(source, project):
    source.run(
        'CREATE TABLE "a b" (id int PRIMARY KEY); INSERT INTO "a b" VALUES (1)',
        'CREATE TABLE a_b (id int PRIMARY KEY, "X" int, x int); INSERT INTO a_b VALUES (2, 3, 4)',
    )
    project.sync()
    source.run('DROP TABLE "a b"; UPDATE a_b SET x = 5')
    project.sync()
    assert project.read_with_pyiceberg("shop_public.a_b") == [{"id": 1}]
    assert project.read_with_pyiceberg("shop_public.a_b_2") == [{"id": 2, "x": 3, "x_2": 5}]


def test_source_column_never_takes_a_system_columns_place(source, project):
    source.run("CREATE TABLE t (id int PRIMARY KEY, _fivetran_deleted text)")
    source.run("INSERT INTO t VALUES (1, 'mine')")
    project.sync()
    [row] = project.read_all_rows("shop_public.t")
    assert (row["_fivetran_deleted"], row["_fivetran_deleted_2"]) == (False, "mine")


@pytest.mark.parametrize(
    ("mode", "added"), [("live", set()), ("soft_delete", {"_fivetran_deleted"})]
)
def test_empty_tables_land_with_their_modes_system_columns(source, project, mode, added):
    project.configure(mode=mode)
    source.run("CREATE TABLE keyed (id int PRIMARY KEY)")
    source.run("CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL")
    project.sync()
    common = {"id", "_fivetran_synced", *added}
    assert set(columns(project, "shop_public.keyed")) == common
    assert set(columns(project, "shop_public.keyless")) == common | {"_fivetran_id"}
    assert project.read_all_rows("shop_public.keyed") == []


def test_synced_time_moves_only_for_rows_that_are_written(source, project):
    source.run("CREATE TABLE t (id int PRIMARY KEY, n int)")
    source.run("INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
    started = dt.datetime.now(dt.UTC).replace(microsecond=0)
    project.run("sync", env={"TZ": "JST-9"})
    first = [row["_fivetran_synced"] for row in project.read_all_rows("shop_public.t")]
    assert all(started <= moment <= dt.datetime.now(dt.UTC) for moment in first)
    source.run("UPDATE t SET n = 1 WHERE id = 2; DELETE FROM t WHERE id = 3")
    project.sync()
    second = [row["_fivetran_synced"] for row in project.read_all_rows("shop_public.t")]
    assert second[0] == first[0]
    assert second[1] > first[1]
    assert second[2] > first[2]


def test_mode_of_one_table_overrides_the_connections(source, project):
    project.configure(tables={"public.a": {"mode": "live"}})
    source.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)")
    project.sync()
    assert "_fivetran_deleted" not in columns(project, "shop_public.a")
    assert "_fivetran_deleted" in columns(project, "shop_public.b")


def test_include_and_exclude_choose_the_tables(source, project):
    project.configure(include=["public.*"], exclude=["public.audit_*"])
    source.run("CREATE SCHEMA other")
    for table in ["orders", "audit_log", "other.orders"]:
        source.run(f"CREATE TABLE {table} (id int PRIMARY KEY)")
    source.run("CREATE VIEW recent AS SELECT * FROM orders")
    project.sync()
    assert list(project.tables()) == ["shop_public.orders"]
