"""How the names of schemas, tables and columns arrive in the lake."""

import pytest
from lake_checks import all_rows, field_ids


def user_columns(project, lake_table):
    names = project.iceberg_table(lake_table).schema().column_names
    return [name for name in names if not name.startswith("_fivetran_")]


@pytest.mark.long
def test_names_are_transliterated_and_lower_cased(source, project):
    table = '"Sales Data"."Café Orders"'
    source.run(
        'CREATE SCHEMA "Sales Data"',
        f'CREATE TABLE {table} ("OrderID" int PRIMARY KEY, "2nd" int, "a.b-c" int, "Größe" int,'
        ' "цена" int, "select" int)',
        f"INSERT INTO {table} VALUES (1, 2, 3, 4, 5, 6)",
    )
    project.sync()
    source.run(f'UPDATE {table} SET "цена" = 50')
    project.sync()
    assert project.read_with_pyiceberg("shop_sales_data.cafe_orders") == [
        {"orderid": 1, "_2nd": 2, "a_b_c": 3, "grosse": 4, "cena": 50, "select": 6}
    ]
    assert project.json("verify") == []


@pytest.mark.sampled
@pytest.mark.parametrize("method", ["wal", "xmin"])
@pytest.mark.parametrize("name", ["Mixed Case", 'it\'s "quoted"; --\\', "注文", "a/../b%2F"])
def test_source_naming_keeps_any_name(name, method, source, project):
    project.configure(naming="source", method=method)
    quoted = '"' + name.replace('"', '""') + '"'
    source.run(
        f"CREATE TABLE {quoted} ({quoted} int PRIMARY KEY, v text)",
        f"INSERT INTO {quoted} VALUES (1, 'a'), (2, 'b')",
    )
    project.sync()
    source.run(f"UPDATE {quoted} SET v = 'c'", f"DELETE FROM {quoted} WHERE {quoted} = 2")
    project.sync()
    assert project.read_with_pyiceberg(f"shop_public.{name}") == [{name: 1, "v": "c"}]
    assert project.json("verify") == []
    assert len(list((project.lake / "shop_public").glob("*/metadata"))) == 1


def test_colliding_tables_keep_their_suffix_for_good(source, project):
    names = ['"Item"', "item", '"ITEM"']
    for number, name in enumerate(names):
        source.run(
            f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES ({number})"
        )
    project.sync()
    source.run('DROP TABLE "Item"', "INSERT INTO item VALUES (10)")
    project.sync()
    assert all_rows(project, "item", "id") == [(0,)]
    assert all_rows(project, "item_2", "id") == [(1,), (10,)]
    assert all_rows(project, "item_3", "id") == [(2,)]


def test_tables_of_colliding_schemas_do_not_merge(source, project):
    for number, schema in enumerate(['"a b"', "a_b"]):
        source.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.t AS SELECT {number} AS id")
    project.sync()
    rows = [project.read_with_pyiceberg(name) for name in sorted(project.tables())]
    assert rows == [[{"id": 0}], [{"id": 1}]]


def test_colliding_columns_keep_their_suffix_for_good(source, project):
    source.run(
        'CREATE TABLE t (id int PRIMARY KEY, "a b" int, a_b int, "A_B" int)',
        "INSERT INTO t VALUES (1, 1, 2, 3)",
    )
    project.sync()
    before = field_ids(project, "t")
    source.run('ALTER TABLE t DROP "a b"', "INSERT INTO t VALUES (2, 20, 30)")
    project.sync()
    project.run("resync", "shop")
    assert all_rows(project, "t", "a_b_2", "a_b_3") == [(2, 3), (20, 30)]
    assert field_ids(project, "t") == {name: before[name] for name in ("id", "a_b_2", "a_b_3")}


def test_source_column_named_like_a_system_column_gets_a_suffix(source, project):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, _fivetran_deleted boolean, _tarn_rescued text)",
        "INSERT INTO t VALUES (1, true, 'mine')",
    )
    project.sync()
    source.run("INSERT INTO t VALUES (2, true, 'mine too')")
    project.sync()
    columns = ["_fivetran_deleted", "_fivetran_deleted_2", "_tarn_rescued_2"]
    assert all_rows(project, "t", *columns) == [(False, True, "mine"), (False, True, "mine too")]


def test_names_with_no_latin_form_stay_apart(source, project):
    source.run(
        'CREATE TABLE "🦆" ("🦆" int PRIMARY KEY, "🐟" int)', 'INSERT INTO "🦆" VALUES (1, 2)'
    )
    [table] = project.sync()
    [row] = project.read_all_rows(table)
    assert [row[name] for name in user_columns(project, table)] == [1, 2]
