"""Queries: how names resolve, settings, and what describes the lake."""

import pytest

SETUP = """
    CREATE TABLE t (id INT NOT NULL, name VARCHAR DEFAULT 'none', price DECIMAL(9, 2));
    INSERT INTO t VALUES (1, 'one', 1.5), (2, 'two', NULL), (3, 'one', 3);
    CREATE VIEW v AS SELECT id, name FROM t;
"""

QUERIES = [
    "WITH t AS (SELECT 9 AS id) SELECT id FROM t",
    "WITH t AS (SELECT id + 10 AS id FROM t) SELECT id FROM t WHERE id > 11 ORDER BY id",
    "WITH t AS (SELECT 9 AS id) SELECT a.id, b.id FROM t a, {s}.t b ORDER BY ALL",
    "WITH a AS (SELECT id FROM t), T AS (SELECT 9 AS id) FROM a, t ORDER BY ALL",
    "SELECT id FROM (WITH t AS (SELECT 9 AS id) FROM t) UNION ALL SELECT id FROM t ORDER BY id",
    "WITH RECURSIVE t(id) AS (SELECT 7 UNION ALL SELECT id + 1 FROM t WHERE id < 9) FROM t",
    "WITH t AS (SELECT 9 AS id) SELECT (SELECT max(id) FROM t), count(*) FROM v",
    "SELECT t.id, {s}.t.name, lake.{s}.t.price FROM lake.{s}.t ORDER BY 1",
    'SELECT "T".ID FROM "LAKE".{s}."T" ORDER BY 1',
    "SELECT a, b FROM t AS x(a, b) WHERE a = 2",
    "SELECT t::VARCHAR, COLUMNS('i.*') FROM t ORDER BY id",
    "SELECT * EXCLUDE (price) FROM t QUALIFY rank() OVER (PARTITION BY name ORDER BY id) = 2",
    "FROM t, LATERAL (SELECT count(*) FROM t AS u WHERE u.id < t.id) ORDER BY id",
    "SELECT count(*) FROM t TABLESAMPLE 2 ROWS",
    "PIVOT t ON name IN ('one', 'two') USING sum(price) ORDER BY id",
    "FROM (UNPIVOT (SELECT id, id * 2 AS twice FROM t) ON id, twice) ORDER BY ALL",
    "SELECT 9007199254740993, 0.1::DOUBLE + 0.2, 1e308, 123456789012345678901234567890.12, E'\\t'",
    "VALUES (1, 'a'), (2, 'b')",
    "DESCRIBE t",
    "DESCRIBE SELECT id + 1, price FROM t",
    "SELECT column_name, column_type FROM (DESCRIBE lake.{s}.v)",
    "SELECT column_name, min, max, count FROM (SUMMARIZE t)",
    "SHOW TABLES",
    "SELECT current_database(), current_schema()",
    "SELECT catalog_name FROM information_schema.schemata WHERE schema_name = '{s}'",
    "SELECT table_catalog, table_name, table_type FROM system.information_schema.tables"
    " WHERE table_schema = '{s}' ORDER BY ALL",
    "SELECT table_name, ordinal_position, column_name, data_type, is_nullable, column_default,"
    " numeric_precision, numeric_scale FROM information_schema.columns"
    " WHERE table_schema = '{s}' ORDER BY ALL",
    "SELECT table_name, column_count FROM duckdb_tables() WHERE schema_name = '{s}'",
    "SELECT view_name, column_count FROM duckdb_views() WHERE schema_name = '{s}'",
]


def test_query_gives_what_it_gives_in_duckdb(sql, duck, subtests):
    sql.run(SETUP)
    duck.execute(SETUP)
    for query in (each.format(s=sql.schema) for each in QUERIES):
        with subtests.test(query), sql.connection.cursor() as cursor:
            cursor.execute(query)
            assert cursor.fetchall() == duck.execute(query).fetchall()
            assert [c.name for c in cursor.description] == [c[0] for c in duck.description]


def test_listings_follow_changes_by_anyone(sql, other):
    columns = (
        "SELECT table_name || '.' || column_name FROM information_schema.columns"
        f" WHERE table_schema = '{sql.schema}' ORDER BY 1"
    )
    sql.run("CREATE TABLE a (x INT); CREATE TABLE b (x INT)")
    assert sql.column(columns) == ["a.x", "b.x"]
    other.run("DROP TABLE a")
    sql.table("b").update_schema().rename_column("x", "y").commit()
    assert sql.column(columns) == ["b.y"]
    sql.run("BEGIN", "CREATE TABLE c (z INT)", "ALTER TABLE b RENAME TO d")
    assert (sql.column(columns), other.column(columns)) == (["c.z", "d.y"], ["b.y"])
    sql.run("ROLLBACK")
    assert sql.column("SHOW TABLES") == ["b"]


def test_query_can_be_explained(sql):
    sql.run(SETUP)
    for how in ["EXPLAIN", "EXPLAIN ANALYZE"]:
        assert "GROUP_BY" in str(sql.run(f"{how} SELECT name, count(*) FROM t GROUP BY name"))


def test_search_path_finds_tables_and_its_first_schema_takes_new_ones(sql, served):
    sql.run(SETUP)
    with served.session() as second:
        second.run(f"SET search_path = '{second.schema},{sql.schema}'", "CREATE TABLE u AS FROM t")
        assert (sql.tables(), second.tables()) == (["t"], ["u"])
        second.fails("USE absent", "absent")
        second.run("RESET search_path")
        assert second.value("SELECT current_schema()") == "main"


@pytest.mark.parametrize(
    ("setting", "value", "query", "before", "after"),
    [
        ("TimeZone", "'Asia/Tokyo'", "SELECT hour(to_timestamp(0))", 0, 9),
        ("default_order", "'DESC'", "VALUES (1), (2) ORDER BY 1 LIMIT 1", 1, 2),
        ("default_null_order", "'NULLS_FIRST'", "VALUES (1), (NULL) ORDER BY 1 LIMIT 1", 1, None),
        ("integer_division", "true", "SELECT 7 / 2", 3.5, 3),
        ("VARIABLE n", "(SELECT max(id) FROM t)", "SELECT getvariable('n')", None, 3),
    ],
)
def test_setting_holds_for_one_session(sql, other, setting, value, query, before, after):
    sql.run(SETUP, f"SET {setting} = {value}")
    assert (sql.value(query), other.value(query)) == (after, before)
    sql.run(f"RESET {setting}")
    assert sql.value(query) == before


def test_wrong_query_names_what_is_wrong(sql):
    sql.run(SETUP)
    for query, saying in {
        "SELEC 1": "SELEC",
        "FROM absent": "absent",
        "FROM absent.t": "absent",
        "SELECT nmae FROM t": "nmae",
        "PIVOT t ON name USING sum(price)": r"\bIN\b",
        "FROM query('FROM t')": "query",
        "FROM query_table('t')": "query_table",
        "SAVEPOINT here": "savepoint",
        "SET nonsense = 1": "nonsense",
        "SET TimeZone = 'Mars/Olympus'": "Olympus",
        f"SELECT {'abs(' * 1100}1{')' * 1100}": "deep|depth",
    }.items():
        sql.fails(query, saying)
    assert sql.value(f"SELECT {'abs(' * 300}1{')' * 300}") == 1


def test_join_over_files_with_and_without_deletes_is_always_right(sql):
    """DuckDB 1.5.1 has a race where it pushes a join's filter into the branches of a UNION."""
    sql.run(
        "CREATE TABLE t AS SELECT i::INT AS id FROM range(27) r(i)",
        "INSERT INTO t VALUES (40)",
        "INSERT INTO t VALUES (22), (41), (50)",
        "DELETE FROM t WHERE id = 2",
    )
    query = (
        "SELECT count(*) FROM t, (SELECT DISTINCT id AS k FROM t WHERE k % 3 = 0)"
        " WHERE k = id AND id BETWEEN 13 AND 28"
    )
    assert {sql.value(query) for _ in range(30)} == {4}
