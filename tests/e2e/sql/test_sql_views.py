"""Views, and temporary tables and views."""

import pytest

from rest_client import view_path

TABLE = "CREATE TABLE t AS SELECT i::INT AS id FROM range(3) r(i)"


def view_metadata(served, sql, name="v"):
    return served.client.get(view_path(sql.schema, name)).expect()["metadata"]


def test_view_is_an_iceberg_view(served, sql):
    query = "SELECT id, id * 2 AS twice FROM t WHERE id > 0"
    sql.run(TABLE, f"CREATE VIEW v AS {query}", "COMMENT ON VIEW v IS 'Doubles'")
    assert (sql.tables(), sql.views()) == (["t"], ["v"])
    metadata = view_metadata(served, sql)
    [version] = [
        v for v in metadata["versions"] if v["version-id"] == metadata["current-version-id"]
    ]
    [schema] = [s for s in metadata["schemas"] if s["schema-id"] == version["schema-id"]]
    assert version["representations"] == [{"type": "sql", "sql": query, "dialect": "duckdb"}]
    assert version["default-namespace"] == [sql.schema]
    assert [(f["name"], f["type"]) for f in schema["fields"]] == [("id", "int"), ("twice", "int")]
    assert metadata["properties"]["comment"] == "Doubles"


def test_view_finds_its_tables_by_name_each_time(sql):
    sql.run(TABLE, "CREATE VIEW v (n) AS SELECT id FROM t", "CREATE VIEW w AS SELECT sum(n) FROM v")
    sql.run("INSERT INTO t VALUES (10)")
    assert sql.value("FROM w") == 13
    sql.run("DROP TABLE t")
    sql.fails("FROM w", r"\bt\b")
    assert sql.column("SHOW TABLES") == ["v", "w"]
    sql.run("CREATE TABLE t AS SELECT 7 AS id")
    assert sql.value("FROM w") == 7


def test_view_means_the_same_wherever_it_is_read(served, sql):
    sql.run(TABLE, "CREATE VIEW v AS SELECT count(*) AS n FROM t")
    assert sql.value("WITH t AS (SELECT 1) FROM v") == 3
    with served.session() as elsewhere:
        elsewhere.run("CREATE TABLE t (id INT)", "CREATE TEMP TABLE t (id INT)")
        assert elsewhere.value(f"SELECT v.n FROM {sql.schema}.v") == 3


def test_view_is_replaced_renamed_and_dropped(served, sql):
    sql.run("CREATE VIEW v AS SELECT 1 AS a", "CREATE VIEW IF NOT EXISTS v AS SELECT 0 AS a")
    assert sql.run("FROM v") == [(1,)]
    identity = view_metadata(served, sql)["view-uuid"]
    sql.run("CREATE OR REPLACE VIEW v AS (SELECT 2 AS b, INTERVAL 1 DAY AS span -- Why not.\n)")
    sql.run("ALTER VIEW v RENAME TO w")
    assert sql.run("SELECT b, typeof(span) FROM w") == [(2, "INTERVAL")]
    assert (sql.views(), view_metadata(served, sql, "w")["view-uuid"]) == (["w"], identity)
    sql.run("DROP VIEW w")
    assert sql.views() == []


def test_wrong_use_of_a_view_says_why(sql, subtests):
    sql.run(TABLE, "CREATE VIEW v AS FROM t", "CREATE TEMP TABLE mine (id INT)")
    for statement, saying in {
        "CREATE VIEW v AS SELECT 1": "exists",
        "CREATE OR REPLACE VIEW t AS SELECT 1": "not a view",
        "CREATE OR REPLACE TABLE v AS SELECT 1": "not a table",
        "CREATE VIEW w AS FROM absent": "absent",
        "CREATE VIEW w AS SELECT nmae FROM t": "nmae",
        "CREATE VIEW w AS FROM mine": "mine",
        "INSERT INTO v VALUES (1)": "not a table",
        "DELETE FROM v": "not a table",
        "FROM v AT (VERSION => 1)": "no snapshots",
        "CREATE OR REPLACE VIEW v AS FROM v; FROM v": "itself|recurs|64",
    }.items():
        with subtests.test(statement):
            sql.fails(statement, saying)
    assert (sql.tables(), sql.views(), len(sql.run("FROM v"))) == (["t"], ["v"], 3)


def test_view_can_read_no_file_even_on_the_command_line(own_lake):
    (own_lake.folder / "rows.csv").write_text("id\n1\n")
    for rows in ["read_csv('rows.csv')", "'rows.csv'"]:
        error = own_lake.run("sql", f"CREATE VIEW v AS FROM {rows}", status=1).stderr
        assert "file" in error or "rows.csv" in error


@pytest.mark.long
def test_views_nest_up_to_a_limit(sql):
    def nest(levels):
        return ";".join(f"CREATE VIEW v{n} AS SELECT n + 1 AS n FROM v{n - 1}" for n in levels)

    sql.run("CREATE VIEW v1 AS SELECT 1 AS n", nest(range(2, 65)))
    assert sql.value("FROM v64") == 64
    sql.fails(f"{nest([65, 66])}; FROM v66", "64")


def test_temporary_table_is_the_sessions_own_and_hides_the_lakes(sql, other):
    sql.run(TABLE, "CREATE TEMP TABLE t AS SELECT id + 10 AS id FROM t")
    sql.run("CREATE TEMPORARY VIEW v AS FROM t")
    assert sql.count("DELETE FROM t WHERE id = 10") == 1
    assert sql.column("FROM v ORDER BY id") == sql.column("FROM temp.t ORDER BY id") == [11, 12]
    assert other.column("FROM t ORDER BY id") == [0, 1, 2]
    other.fails("FROM v", r"\bv\b")
    assert (sql.tables(), sql.views()) == (["t"], [])

    sql.run(f"INSERT INTO {sql.schema}.t FROM v", "DROP VIEW v", "DROP TABLE t")
    assert sql.column("FROM t ORDER BY id") == [0, 1, 2, 11, 12]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO mine (id) FROM t",
        "UPDATE mine SET name = 'seen' FROM t WHERE t.id = mine.id",
        "DELETE FROM mine WHERE id IN (FROM t)",
        "MERGE INTO mine USING t USING (id) WHEN NOT MATCHED THEN INSERT (id) VALUES (id)",
        "TRUNCATE mine",
        "ALTER TABLE mine ADD COLUMN n INT DEFAULT 4",
        "CREATE OR REPLACE TEMP TABLE mine AS SELECT * FROM mine JOIN t USING (id)",
    ],
)
def test_temporary_table_changes_as_in_duckdb(sql, duck, statement):
    mine = "CREATE TEMP TABLE mine (id INT, name VARCHAR DEFAULT 'none')"
    for each in [TABLE, mine, "INSERT INTO mine VALUES (2, 'two'), (3, 'three')", statement]:
        sql.run(each)
        duck.execute(each)
    assert sql.run("FROM mine ORDER BY ALL") == duck.execute("FROM mine ORDER BY ALL").fetchall()


def test_temporary_table_is_rolled_back_with_the_rest(sql):
    sql.run("CREATE TEMP TABLE kept AS SELECT 1 AS id")
    sql.run("BEGIN", "INSERT INTO kept VALUES (2)", "CREATE TEMP TABLE lost (id INT)", "ROLLBACK")
    assert sql.column("FROM kept") == [1]
    sql.fails("FROM lost", "lost")
