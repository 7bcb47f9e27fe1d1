"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE."""

import datetime as dt
from pathlib import Path

import pytest

from cells import from_arrow, in_order
from delta_log import DeltaLog
from manifests import POSITION_DELETES, CurrentSnapshot
from tarn_project import scan

SETUP = """
    CREATE TABLE t (id INT NOT NULL, name VARCHAR DEFAULT 'none', n INT);
    INSERT INTO t VALUES (1, 'one', 10), (2, 'two', 20), (3, NULL, NULL), (3, NULL, NULL);
    CREATE TABLE s (id INT, name VARCHAR, n INT);
    INSERT INTO s VALUES (2, 'deux', 200), (4, 'quatre', 400);
"""
MERGE = "MERGE INTO t USING s ON t.id = s.id"

CHANGES = [
    "INSERT INTO t (n, id) VALUES (50, 5), (DEFAULT, 6)",
    "INSERT INTO t VALUES ('7', 8, 8.5), (8, DEFAULT, '9')",
    "INSERT INTO t BY NAME SELECT 9 AS N, 5 AS id",
    "INSERT INTO t BY POSITION (id) (SELECT 5)",
    "INSERT INTO t (SELECT * FROM s) UNION ALL (FROM s)",
    "INSERT INTO t FROM t",
    "INSERT INTO t AS x TABLE s",
    "INSERT INTO s DEFAULT VALUES",
    "INSERT INTO t FROM s WHERE false",
    "WITH RECURSIVE r(i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM r WHERE i < 9)"
    " INSERT INTO t (id) FROM r",
    "UPDATE t SET id = n, n = id WHERE n IS NOT NULL",
    "UPDATE t SET (name, n) = ('both', id * 2)",
    "UPDATE t SET name = DEFAULT, n = DEFAULT WHERE id > 1",
    "UPDATE t SET n = (SELECT max(n) FROM t AS i WHERE i.id <= t.id) + 1",
    "UPDATE t SET name = s.name FROM s WHERE t.id = s.id",
    "UPDATE t SET n = 0 WHERE name IS DISTINCT FROM 'one'",
    "UPDATE t SET n = 0 WHERE NULL",
    "DELETE FROM t",
    "DELETE FROM t WHERE n <> 10",
    "DELETE FROM t WHERE id NOT IN (SELECT n FROM t)",
    "DELETE FROM t x USING s, range(3) WHERE x.id < s.id - 1",
    "DELETE FROM t WHERE (id, n) IN (SELECT (id, n // 10) FROM s)",
    "WITH s AS (SELECT 1 AS id) DELETE FROM t WHERE id IN (FROM s)",
    "WITH t AS (SELECT 1 AS id) DELETE FROM s WHERE id - 1 IN (FROM t)",
    "WITH t AS (SELECT 5, 'shadow', 0) INSERT INTO t FROM t",
    f"{MERGE} WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    f"{MERGE} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
    f"{MERGE} WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, DEFAULT)",
    f"{MERGE} WHEN MATCHED AND s.n > 999 THEN DELETE WHEN MATCHED THEN UPDATE SET n = t.n + s.n",
    f"{MERGE} WHEN MATCHED THEN DO NOTHING WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "MERGE INTO t USING (SELECT n, name, id FROM s) USING (id)"
    " WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
    "MERGE INTO t USING t AS u ON t.id = u.id + 1 WHEN MATCHED THEN UPDATE SET n = u.n",
    "MERGE INTO t USING (SELECT NULL::INT AS id) u ON t.id = u.id"
    " WHEN NOT MATCHED THEN INSERT (id) VALUES (0)",
]

RETURNING = [
    "INSERT INTO t (id) VALUES (5), (6) RETURNING *",
    "UPDATE t SET n = n + 1 WHERE id < 3 RETURNING id, n * 2 AS twice, t.name",
    "DELETE FROM t WHERE id = 3 RETURNING *",
    "DELETE FROM t WHERE false RETURNING id",
    f"{MERGE} WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT RETURNING merge_action, *",
]


@pytest.fixture
def tables(sql, duck):
    sql.run(SETUP)
    duck.execute(SETUP)


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("statement", CHANGES)
def test_change_does_what_it_does_in_duckdb(sql, duck, statement):
    assert [(sql.count(statement),)] == duck.execute(statement).fetchall()
    sql.assert_equals(duck, "t")
    sql.assert_equals(duck, "s")


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("statement", RETURNING)
def test_returning_gives_the_rows_that_changed(sql, duck, statement):
    assert sorted(sql.run(statement)) == sorted(duck.execute(statement).fetchall())
    sql.assert_equals(duck)


def test_wrong_change_says_why_and_commits_nothing(sql, subtests):
    sql.run(SETUP)
    before = sql.table().metadata_location
    twice = "MERGE INTO t USING (VALUES (1, 7), (1, 8)) v(id, n) ON t.id = v.id"
    for statement, saying in {
        "INSERT INTO t VALUES (5, 'five', 5), (NULL, 'none', 0)": r"null.*\bid\b|\bid\b.*null",
        "INSERT INTO t (name) VALUES ('no id')": "null",
        "UPDATE t SET id = nullif(id, 2)": "null",
        f"{MERGE} WHEN NOT MATCHED THEN INSERT (name) VALUES ('no id')": "null",
        "INSERT INTO t VALUES (5, 'five')": "3 columns|2 values",
        "INSERT INTO t (id) VALUES (5, 6)": "column|value",
        "INSERT INTO t (id, id) VALUES (5, 6)": r"\bid\b",
        "INSERT INTO t (nmae) VALUES ('x')": "nmae",
        "INSERT INTO t BY NAME SELECT 5 AS id, 'x' AS nmae": "nmae",
        "INSERT INTO t (id) VALUES ('five')": "five",
        "INSERT INTO t (id) VALUES (3000000000)": "3000000000",
        "INSERT INTO t (id) SELECT if(i < 3e5, i, error('late')) FROM range(300001) r(i)": "late",
        "INSERT INTO t VALUES (1, 'one', 1) ON CONFLICT DO NOTHING": "MERGE",
        "INSERT OR REPLACE INTO t VALUES (1, 'one', 1)": "MERGE",
        "INSERT INTO absent VALUES (1)": "absent",
        "UPDATE t SET nmae = 'x'": "nmae",
        "UPDATE t SET n = 1, n = 2": r"\bn\b",
        "UPDATE t SET n = sum(n)": "aggregate",
        "UPDATE t SET n = 1 WHERE": "syntax",
        "DELETE FROM t WHERE nmae = 'x'": "nmae",
        "DELETE FROM t WHER id = 1": "syntax",
        "DELETE FROM t WHERE id = 1 LIMIT 1": "syntax",
        "DELETE FROM t WHERE id = 1) OR (true": "syntax",
        "DELETE FROM t WHERE name = 'unterminated": "not closed",
        "DELETE FROM t /* WHERE id = 1": "not closed",
        "DELETE FROM t RETURNING nmae": "nmae",
        f"{twice} WHEN MATCHED THEN UPDATE SET n = v.n": "twice|more than",
        f"{MERGE} WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN ERROR 'stray'": "stray",
        "EXPLAIN ANALYZE DELETE FROM t": "quer",
    }.items():
        with subtests.test(statement):
            sql.fails(statement, saying)
            assert sql.table().metadata_location == before


def test_statement_neither_reads_its_own_rows_nor_changes_one_twice(sql):
    """As in PostgreSQL. DuckDB 1.5.1 counts 10 and 8."""
    sql.run(SETUP)
    assert sql.count("UPDATE t SET n = 0 FROM s, s AS again WHERE t.id < s.id") == 4
    assert sql.count("INSERT INTO t FROM s UNION ALL FROM t") == 6
    assert [row[0] for row in sql.rows()] == [1, 1, 2, 2, 2, 3, 3, 3, 3, 4]


def test_truncate_empties_the_table_and_keeps_its_history(sql):
    sql.run(SETUP)
    before = sql.snapshot_id()
    sql.run("TRUNCATE t", "TRUNCATE TABLE s")
    assert sql.rows() == sql.rows("s") == []
    assert sql.data_paths() == set()
    assert len(sql.rows(snapshot_id=before)) == 4


def test_default_is_computed_for_each_row_when_it_is_written(sql):
    sql.run(
        "CREATE TABLE t (id INT, token UUID DEFAULT uuid(), seen TIMESTAMPTZ DEFAULT now())",
        "INSERT INTO t (id) VALUES (1), (2)",
        "INSERT INTO t (id) VALUES (3)",
    )
    _, tokens, times = zip(*sql.rows(), strict=True)
    assert len(set(tokens)) == 3
    assert times[0] == times[1] < times[2]


def test_volatile_expression_is_computed_once(sql):
    sql.run("CREATE TABLE t AS SELECT i AS id, 0::DOUBLE AS x FROM range(1000) r(i)")
    changed = sql.run("UPDATE t SET x = 1 + random() WHERE random() < 0.5 RETURNING *")
    assert [row for row in sql.rows() if row[1]] == sorted(changed)
    assert [row[0] for row in sql.rows()] == list(range(1000))


@pytest.mark.parametrize(
    ("options", "version", "delete_formats"),
    [
        ("deletes = 'position'", 2, {"PARQUET"}),
        ("deletes = 'vectors'", 3, {"PUFFIN"}),
        ("deletes = 'rewrite'", 2, set()),
        ("delta = true", 3, {"PUFFIN"}),
        ("delta = true, deletes = 'rewrite'", 2, set()),
    ],
)
def test_deletes_take_the_form_that_the_table_asks_for(sql, duck, options, version, delete_formats):
    rows = "SELECT i AS id, 'first' AS name FROM range(100) r(i)"
    sql.run(f"CREATE TABLE t WITH ({options}) AS {rows}")
    duck.execute(f"CREATE TABLE t AS {rows}")
    for statement in [
        "DELETE FROM t WHERE id % 10 = 0",
        "UPDATE t SET name = 'second' WHERE id % 7 = 0",
        "MERGE INTO t USING range(95, 105) r(id) USING (id)"
        " WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (id, 'third')",
        "BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (200, 'a'), (201, 'b');"
        " DELETE FROM t WHERE id IN (2, 200); COMMIT",
    ]:
        sql.run(statement)
        duck.execute(statement)
        sql.assert_equals(duck)

    table = sql.table()
    delete_files = CurrentSnapshot(table.metadata_location).files(POSITION_DELETES)
    assert table.format_version == version
    assert {file["file_format"] for file in delete_files} == delete_formats
    if "delta" in options:
        assert DeltaLog(Path(table.location())).read().rows() == in_order(from_arrow(scan(table)))


def test_row_lands_in_its_partition_and_moves_when_it_changes(sql):
    sql.run(
        "CREATE TABLE t (id BIGINT, day DATE, kind VARCHAR) PARTITIONED BY (month(day), kind)",
        "INSERT INTO t VALUES (1, '1970-01-31', 'a/b'), (2, '1970-02-01', 'a/b'), (3, NULL, NULL)",
        "UPDATE t SET day = '1969-12-31' WHERE id = 2",
    )
    tasks = sql.table().scan().plan_files()
    partitions = {(task.file.partition[0], task.file.partition[1]) for task in tasks}
    assert {(0, "a/b"), (-1, "a/b"), (None, None)} <= partitions
    assert sql.rows(row_filter="day < '1970-01-01'") == [(2, dt.date(1969, 12, 31), "a/b")]
    assert sql.rows(row_filter="day >= '1970-02-01'") == []
    assert sql.rows(row_filter="kind IS NULL") == [(3, None, None)]


def test_change_of_many_row_groups_finds_the_right_rows(sql):
    sql.run("CREATE TABLE t AS SELECT i AS id, 0 AS n FROM range(400000) r(i)")
    assert sql.count("DELETE FROM t WHERE id % 3 = 0") == 133_334
    assert sql.count("UPDATE t SET n = 1 WHERE id >= 399990") == 6
    rows = scan(sql.table()).sort_by("id")
    assert rows["id"].to_pylist() == [each for each in range(400_000) if each % 3]
    assert rows["n"].to_pylist()[-7:] == [0, 1, 1, 1, 1, 1, 1]
