"""Listings of the catalog: what they show, and what they read to show it."""

import json
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from sql_sessions import ServedLake

import sql_client

SETUP = """
    CREATE TABLE "Order" (id BIGINT NOT NULL, "Value" DECIMAL(9,2) DEFAULT (1 + 2) NOT NULL,
        "a b" VARCHAR DEFAULT 'it''s', seen TIMESTAMPTZ, tags VARCHAR[], mood ENUM('ok', 'sad'),
        place STRUCT(x DOUBLE, "select" UUID), pairs MAP(VARCHAR, INTEGER), doc JSON, f FLOAT);
    CREATE TABLE a (x INT, span INTERVAL);
    COMMENT ON TABLE a IS 'First';
    COMMENT ON COLUMN a.x IS 'An x';
    CREATE VIEW v AS SELECT x, x::TINYINT AS small, sum(x) OVER () AS total FROM a WHERE x > 1;
    CREATE VIEW w AS SELECT v.*, id FROM {s}.v, lake.{s}."Order";
    COMMENT ON VIEW v IS 'A view';
    CREATE TEMP TABLE scratch (n SMALLINT NOT NULL)
"""
NO_OIDS = "COLUMNS(lambda c: c NOT LIKE '%oid' AND c <> 'constraint_index')"
HERE = "WHERE schema_name = '{s}' OR database_name = 'temp'"
IN_SCHEMA = "WHERE table_schema = '{s}' OR table_catalog = 'temp'"
LISTINGS = [
    "SHOW TABLES",
    "SHOW TABLES FROM {s}",
    "SHOW TABLES FROM lake.{s}",
    "FROM (SHOW ALL TABLES) WHERE schema = '{s}' OR temporary",
    "FROM (DESCRIBE) WHERE schema = '{s}'",
    "FROM (SHOW SCHEMAS) WHERE schema_name = '{s}'",
    f"SELECT table_name FROM information_schema.tables {IN_SCHEMA}",
    f"SELECT table_comment FROM information_schema.tables {IN_SCHEMA}",
    f"SELECT t::VARCHAR FROM information_schema.tables t {IN_SCHEMA}",
    f"SELECT #13 FROM information_schema.tables {IN_SCHEMA}",
    f"FROM information_schema.tables {IN_SCHEMA}",
    f"FROM information_schema.columns {IN_SCHEMA}",
    "FROM information_schema.columns WHERE table_name = 'w' AND table_schema = '{s}'",
    "FROM information_schema.columns c WHERE table_schema = '{s}' AND c.table_name = 'Order'",
    "FROM information_schema.columns WHERE table_name = 'scratch'",
    "SELECT table_name FROM information_schema.columns WHERE table_schema = '{s}'"
    " AND (table_name = 'a' OR column_name = 'id')",
    "FROM information_schema.views WHERE table_schema = '{s}'",
    "FROM information_schema.schemata WHERE schema_name = '{s}' OR catalog_name = 'system'",
    f"FROM information_schema.table_constraints {IN_SCHEMA}",
    "FROM information_schema.check_constraints WHERE constraint_schema = '{s}'",
    f"SELECT {NO_OIDS} FROM duckdb_tables() {HERE}",
    f"SELECT {NO_OIDS} FROM duckdb_views() {HERE}",
    f"SELECT {NO_OIDS} FROM duckdb_columns() {HERE}",
    f"SELECT {NO_OIDS} FROM duckdb_constraints() {HERE}",
    f"SELECT {NO_OIDS} FROM duckdb_schemas() WHERE schema_name IN ('{{s}}', 'main')"
    " AND database_name <> 'memory'",
    f"SELECT duckdb_tables.table_name FROM duckdb_tables() {HERE}",
    f"SELECT table_name, sql FROM system.main.duckdb_tables() {HERE}",
    "SELECT g FROM duckdb_tables() t(a, b, schema_name, d, e, f, g) WHERE schema_name = '{s}'",
    "SELECT count(*) FROM duckdb_columns() WHERE table_name = 'schemata'",
    "SELECT t.table_name, count(*) FROM duckdb_tables t JOIN duckdb_columns c USING (table_oid)"
    " JOIN duckdb_schemas s ON s.oid = c.schema_oid JOIN duckdb_databases d"
    " ON d.database_oid = t.database_oid WHERE s.schema_name = '{s}' GROUP BY ALL",
    "SELECT sql FROM sqlite_master WHERE sql LIKE '%{s}.%'",
    "FROM pragma_table_info('a')",
    "FROM pragma_table_info('{s}.W')",
    "FROM pragma_show('{s}.\"Order\"')",
    'DESCRIBE "Order"',
]


def in_any_order(rows):
    return sorted(rows, key=repr)


def test_each_listing_gives_what_it_gives_in_duckdb(sql, duck, subtests):
    setup = SETUP.format(s=sql.schema)
    sql.run(setup)
    duck.execute(setup)
    for query in (each.format(s=sql.schema) for each in LISTINGS):
        with subtests.test(query):
            # The rollback takes away what was listed, so that no query leans on an earlier one.
            rows = sql.run("BEGIN", query)
            sql.run("ROLLBACK")
            assert rows
            assert in_any_order(rows) == in_any_order(duck.execute(query).fetchall())


def test_listing_of_one_table_is_not_mistaken_for_all(sql, other):
    columns = f"""SELECT column_name FROM information_schema.columns
        WHERE table_schema = '{sql.schema}'"""
    sql.run("CREATE TABLE a (x INT); CREATE TABLE b (y INT)")
    assert sql.column(f"{columns} AND table_name = 'a'") == ["x"]
    assert sql.column(columns) == ["x", "y"]
    other.run("ALTER TABLE a RENAME TO c", "ALTER TABLE b ADD z INT")
    assert sql.column(f"{columns} AND table_name = 'a'") == []
    sql.run(f"CREATE VIEW of_b AS {columns} AND table_name = 'b'")
    assert sql.column(f"{columns} AND table_name = 'c' UNION ALL FROM of_b") == ["x", "y", "z"]


def test_comment_is_current_after_a_listing_of_names(sql, other):
    here = f"FROM information_schema.tables WHERE table_schema = '{sql.schema}'"
    sql.run("CREATE TABLE a (x INT); COMMENT ON TABLE a IS 'old'")
    assert sql.column(f"SELECT table_comment {here}") == ["old"]
    other.run("COMMENT ON TABLE a IS 'new'")
    assert sql.column(f"SELECT table_name {here}") == ["a"]
    assert sql.column(f"SELECT table_comment {here}") == ["new"]


def test_uncommitted_columns_of_a_view_are_listed_to_no_one_else(sql, other):
    columns = f"""SELECT column_name FROM information_schema.columns
        WHERE table_schema = '{sql.schema}' AND table_name = 'w'"""
    sql.run("CREATE TABLE t (a INT); CREATE VIEW v AS FROM t; CREATE VIEW w AS FROM v")
    sql.run("CREATE TEMP TABLE t (shadow INT)", "BEGIN", f"ALTER TABLE {sql.schema}.t ADD b INT")
    assert (sql.column(columns), other.column(columns)) == (["a", "b"], ["a"])
    sql.run("ROLLBACK")
    assert sql.column(columns) == ["a"]


def test_view_does_not_show_a_limited_client_columns_that_are_out_of_reach(sql, served):
    with served.session() as hidden:
        hidden.run("CREATE TABLE t (a INT)")
        sql.run(f"CREATE VIEW v AS FROM {hidden.schema}.t")
        hidden.run("ALTER TABLE t ADD secret INT")
    columns = f"SELECT column_name FROM duckdb_columns WHERE schema_name = '{sql.schema}'"
    assert sql.column(columns) == ["a", "secret"]
    with closing(sql_client.connect(served.project, served.server, "reader", [sql.schema])) as own:
        assert sql_client.run(own, columns) == [("a",)]


def column_types(session, table):
    return session.column(f"""SELECT data_type FROM information_schema.columns
        WHERE table_schema = '{session.schema}' AND table_name = '{table}'""")


def test_variables_and_settings_of_one_session_do_not_reach_the_listing_of_another(sql, other):
    sql.run("CREATE VIEW v AS SELECT 7 / 2 AS q")
    sql.run("CREATE VIEW w AS SELECT coalesce(GetVariable('x'), NULL) AS x, 1 AS n")
    sql.run("SET integer_division = true", "SET VARIABLE x = {'secret': 1}")
    assert (column_types(sql, "v"), column_types(other, "v")) == (["INTEGER"], ["DOUBLE"])
    for session in (sql, other):
        assert column_types(session, "w") == ["INTEGER", "INTEGER"]


def test_view_whose_binding_overflows_is_listed_with_its_stored_columns(sql):
    sql.run("CREATE TABLE t (a DECIMAL(4,2)); CREATE VIEW v AS SELECT a * a AS square FROM t")
    sql.run("CREATE VIEW w AS FROM t", "CREATE OR REPLACE TABLE t (a DECIMAL(38,30))")
    assert column_types(sql, "v") == ["DECIMAL(8,4)"]
    assert column_types(sql, "w") == ["DECIMAL(38,30)"]


def test_oid_holds_across_connections_commits_and_renames(sql, other):
    sql.run("CREATE TABLE a (x INT)")
    oid = sql.value("SELECT 'a'::regclass")
    sql.run("INSERT INTO a VALUES (1)", "ALTER TABLE a RENAME TO b")
    assert other.column(f"SELECT relname FROM pg_class WHERE oid = {oid}") == ["b"]


def metadata_file(session, name):
    return Path(session.table(name).metadata_location.removeprefix("file://"))


@pytest.fixture
def fresh(own_lake):
    """A server that has listed nothing yet, with the tables a and b."""
    own_lake.run("sql", "CREATE SCHEMA s; CREATE TABLE s.a (x INT); CREATE TABLE s.b (y INT)")
    lake = ServedLake(own_lake)
    yield lake
    lake.server.stop()


def rename_column_in_place(path, name):
    """Changes a file that should never change, so that a listing shows whether it was read."""
    metadata = json.loads(path.read_text())
    metadata["schemas"][-1]["fields"][0]["name"] = name
    path.write_text(json.dumps(metadata))


def test_metadata_file_is_read_once_for_all_sessions_and_only_if_needed(fresh):
    columns = "SELECT column_name FROM information_schema.columns"
    with fresh.session("s") as first, fresh.session("s") as second:
        a, b = metadata_file(first, "a"), metadata_file(first, "b")
        first.run("SHOW TABLES", "SELECT table_name FROM information_schema.tables")
        first.run("SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)")
        rename_column_in_place(a, "after_names")
        assert first.column(f"{columns} WHERE table_name = 'a'") == ["after_names"]
        rename_column_in_place(a, "too_late")
        rename_column_in_place(b, "after_a")
        assert second.column(columns) == ["after_names", "after_a"]
        first.run("INSERT INTO a VALUES (1)")
        assert second.column(columns) == ["too_late", "after_a"]


def test_metadata_file_that_a_query_has_read_is_not_read_for_a_listing(fresh):
    with fresh.session("s") as session:
        session.run("FROM a")
        rename_column_in_place(metadata_file(session, "a"), "too_late")
        assert session.column("SELECT column_name FROM information_schema.columns") == ["x", "y"]


def test_unreadable_table_is_listed_without_columns_until_it_is_repaired(fresh):
    columns = "SELECT column_name FROM information_schema.columns"
    with fresh.session("s") as session:
        path = metadata_file(session, "a")
        good = path.read_bytes()
        path.write_bytes(good[:100])
        assert session.column("SELECT table_name FROM duckdb_tables() WHERE sql IS NULL") == ["a"]
        assert session.column(columns) == ["y"]
        session.fails("DESCRIBE a", "s.a")
        path.write_bytes(good)
        assert session.column(columns) == ["x", "y"]


def test_default_that_is_no_expression_is_not_run(fresh):
    with fresh.session("s") as session:
        path = metadata_file(session, "a")
        metadata = json.loads(path.read_text())
        metadata["properties"]["tarn.default.1"] = "1), extra INT DEFAULT (2"
        path.write_text(json.dumps(metadata))
        listed = session.run("SELECT column_name, column_default FROM duckdb_columns")
        assert listed == [("x", None), ("y", None)]


def test_table_of_another_catalog_is_read_again_under_the_same_file_name(fresh):
    columns = "SELECT column_name FROM information_schema.columns WHERE table_name = 'outside'"
    with fresh.session("s") as session:
        fresh.catalog.create_table(("s", "theirs"), pa.schema({"first": pa.int64()}))
        path = metadata_file(session, "theirs")
        fresh.catalog.drop_table(("s", "theirs"))
        fresh.project.run("register", "s.outside", str(path))
        assert session.column(columns) == ["first"]
        rename_column_in_place(path, "second")
        assert session.column(columns) == ["second"]
