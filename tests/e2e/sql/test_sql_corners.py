"""Where the way that Tarn plans statements and commits could show through."""

import pytest
from sql_sessions import CONFLICT


@pytest.mark.parametrize(
    ("setup", "query"),
    [
        (
            "CREATE TABLE t (x FLOAT); INSERT INTO t VALUES (0.1), (0.7);"
            "ALTER TABLE t ALTER x TYPE DOUBLE",
            "SELECT count(*) FROM t WHERE x > 0.1 UNION ALL SELECT count(*) FROM t WHERE x = 0.1",
        ),
        (
            "CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t ADD z STRUCT(a INT);"
            "INSERT INTO t VALUES (2, {a: 1})",
            "SELECT id FROM t WHERE z.a = 1",
        ),
        (
            """CREATE TABLE t (d DATE, "current_date" DATE);
            INSERT INTO t VALUES ('2001-01-01', '2001-01-01');
            INSERT INTO t VALUES ('2002-01-01', '2002-01-01')""",
            "SELECT count(*) FROM t WHERE d = current_date",
        ),
        (
            "CREATE TABLE t (a INT DEFAULT NULL::INT, b INT); INSERT INTO t (b) VALUES (1)",
            "FROM t",
        ),
        (
            "CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u AS SELECT (SELECT max(id) FROM t)",
            "SELECT column_name FROM (DESCRIBE u)",
        ),
        (
            "CREATE TABLE t AS SELECT 1 AS a, 2 AS b; ALTER TABLE t RENAME a TO c;"
            "ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b",
            "SELECT a, b FROM t",
        ),
        (
            "CREATE TEMP VIEW v AS SELECT 1 AS a; ALTER VIEW v RENAME TO w",
            "SELECT table_name, table_type FROM information_schema.tables"
            " WHERE table_catalog = 'temp'",
        ),
    ],
    ids=["promoted", "added struct", "keyword", "null", "subquery", "traded names", "temp view"],
)
def test_result_is_that_of_duckdb(sql, duck, setup, query):
    sql.run(setup)
    assert sorted(sql.run(query)) == sorted(duck.execute(setup).execute(query).fetchall())


def test_infinite_times_are_found_in_their_partitions(sql):
    sql.run(
        "CREATE TABLE t (x TIMESTAMP) PARTITIONED BY (hour(x))",
        "INSERT INTO t VALUES ('infinity'), ('-infinity'), ('1969-12-31')",
    )
    assert sql.column("SELECT x::VARCHAR FROM t WHERE x > '2020-01-01'") == ["infinity"]
    assert sql.column("SELECT x::VARCHAR FROM t WHERE x < '1900-01-01'") == ["-infinity"]


@pytest.mark.parametrize(
    ("statement", "saying"),
    [
        (
            "WITH _tarn_target AS (SELECT 0::BIGINT AS _tarn_file, 4000000000 AS _tarn_row)"
            " DELETE FROM t WHERE true",
            "reserved",
        ),
        ("UPDATE t SET j = to_json(t)", "whole row"),
        ("DELETE FROM t WHERE t = {id: 1, j: ''}", "whole row"),
        ("UPDATE t SET j = COLUMNS('^(id|j)$')", "star"),
        ("DELETE FROM t WHERE COLUMNS(*) IS NOT NULL", "star"),
        ("UPDATE t SET id = row_number() OVER ()", "window"),
        ("UPDATE t SET id = unnest([2, 3])", "unnest"),
        ("CREATE TEMP TABLE r AS SELECT 1 AS rowid; DELETE FROM r WHERE true", "rowid"),
        ("CREATE VIEW v AS FROM t; CREATE OR REPLACE VIEW v AS FROM v", "itself"),
        ("CREATE SCHEMA pg_temp", "reserved"),
        ("CREATE TABLE d (u UUID) WITH (delta = true)", "Delta"),
        ("CREATE TABLE d (t TIME[]) WITH (delta = true)", "Delta"),
    ],
)
def test_what_would_go_wrong_is_refused(sql, statement, saying):
    sql.run("CREATE TABLE t AS SELECT 1 AS id, '' AS j")
    sql.fails(statement, saying)
    assert (sql.tables(), sql.rows()) == (["t"], [(1, "")])


def test_new_columns_conflict_with_rows_that_came_meanwhile(sql, other):
    sql.run("CREATE TABLE t (x INT)", "BEGIN", "CREATE OR REPLACE TABLE t (a INT NOT NULL)")
    other.run("INSERT INTO t VALUES (5)")
    sql.fails("COMMIT", code=CONFLICT)
    assert sql.rows() == [(5,)]


def test_statement_sees_all_of_a_commit_to_a_table_that_it_has_changed(sql, other):
    sql.run("CREATE TABLE t AS FROM range(3) r(id); CREATE TABLE u (id BIGINT)")
    sql.run("BEGIN", "DELETE FROM t WHERE id = 0")
    other.run("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (1)")
    assert sql.run("SELECT (SELECT list(id) FROM t), (SELECT list(id) FROM u)") == [([2], [1])]
    sql.run("COMMIT")
    assert sql.rows() == [(2,)]


def test_view_looks_in_its_own_schema_first(sql, served):
    with served.session() as elsewhere:
        elsewhere.run("CREATE TABLE t AS SELECT 'other' AS w")
        sql.run("CREATE TABLE t AS SELECT 'own' AS w")
        elsewhere.run(f"CREATE VIEW {sql.schema}.v AS FROM t")
    assert sql.value("FROM v") == "own"


def test_listed_columns_of_a_view_follow_its_table(sql):
    listed = f"""SELECT column_name FROM information_schema.columns
        WHERE table_schema = '{sql.schema}' AND table_name = 'v' ORDER BY ordinal_position"""
    sql.run("CREATE TABLE t (a INT, b INT); CREATE VIEW v AS FROM t")
    assert sql.column(listed) == ["a", "b"]
    sql.run("ALTER TABLE t DROP a")
    assert sql.column(listed) == ["b"]
