"""A scan leaves out exactly the deleted rows, whichever way it reads the files."""

import random

import pytest
from sql_sessions import long

ROWS = """
    SELECT i AS id, (i // 7)::INT AS team, md5(i::VARCHAR) AS code, printf('k%07d', i) AS sorted,
        printf('00000000-0000-0000-0000-%012d', i)::UUID AS token,
        DATE '2020-01-01' + (i // 50)::INT AS day,
        if(i % 5 = 0, NULL, i / 3) AS ratio, (i / 100)::DECIMAL(20, 2) AS price, i % 2 = 0 AS flag,
        to_timestamp(i) AS seen, TIME '10:00' + to_seconds(i) AS clock, [i, NULL] AS pair,
        [token] AS tokens, to_days((i % 9)::INT) AS wait, encode(code) AS bytes
    FROM range({}, {}) r(i)
"""


def both(sql, duck, *statements):
    for statement in statements:
        sql.run(statement)
        duck.execute(statement)


def assert_agree(sql, duck, query):
    as_text = f"SELECT COLUMNS(*)::VARCHAR FROM ({query}) ORDER BY ALL"
    assert sql.run(as_text) == duck.execute(as_text).fetchall(), query


def plan(sql, query):
    return sql.run(f"EXPLAIN {query}")[0][1]


@pytest.mark.parametrize("deletes", ["position", long("vectors")])
def test_files_with_deleted_rows_are_one_scan(sql, duck, deletes):
    sql.run(f"CREATE TABLE t WITH (deletes = '{deletes}') AS {ROWS.format(0, 5000)}")
    duck.execute(f"CREATE TABLE t AS {ROWS.format(0, 5000)}")
    both(
        sql,
        duck,
        *(f"INSERT INTO t {ROWS.format(n, n + 5000)}" for n in (5000, 10000, 15000)),
        "DELETE FROM t WHERE id < 15000 AND (id % 11 = 0 OR id BETWEEN 2000 AND 7000)",
    )
    assert plan(sql, "SELECT sum(id) FROM t").count("Function:") == 1
    for query in [
        "SELECT count(*), min(id), max(id), sum(price) FROM t",
        "SELECT count(*) FROM t",
        "SELECT flag, count(*) FROM t WHERE team % 3 = 0 AND day > '2020-01-20' GROUP BY flag",
        "FROM t ORDER BY code LIMIT 5",
        "SELECT id FROM t LIMIT 3 OFFSET 1817",
    ]:
        assert_agree(sql, duck, query)


@pytest.mark.parametrize("files", [1, 2])
def test_deleted_value_fails_no_condition(sql, files):
    sql.run("CREATE TABLE t (id BIGINT, body VARCHAR)")
    for _ in range(files):
        sql.run(f"INSERT INTO t VALUES (1, '[1]'), ({2**63 - 1}, 'not JSON'), (3, '[3]')")
    sql.run("DELETE FROM t WHERE body = 'not JSON'", "CREATE VIEW v AS FROM t")
    for condition in [
        "(body ->> 0) = '1'",
        "body::JSON ->> 0 = '1'",
        "json_array_length(body) = 1 AND id < 2",
        "to_timestamp(id) < to_timestamp(2)",
        "body::INT[] = [1] AND body <> ''",
    ]:
        for source in ["v", "v JOIN range(1, 2) ON range % 2 = id % 2"]:
            assert sql.column(f"SELECT id FROM {source} WHERE {condition}") == [1] * files, (
                condition
            )
    assert sql.count("UPDATE t SET id = 2 WHERE (body ->> 0) = '1'") == files


@pytest.mark.parametrize("name", ["file_row_number", "file_index"])
def test_dropped_column_is_not_taken_for_the_place_of_a_row(sql, name):
    sql.run(
        f"CREATE TABLE t AS SELECT i AS id, (9 - i)::UINTEGER AS {name} FROM range(10) r(i)",
        f"ALTER TABLE t DROP COLUMN {name}",
        "DELETE FROM t WHERE id < 3",
    )
    assert sql.column("SELECT id FROM t ORDER BY id") == list(range(3, 10))


def test_date_is_compared_with_a_moment_in_the_sessions_time_zone(sql):
    sql.run("CREATE TABLE t AS SELECT DATE '2024-01-01' + i::INT AS day FROM range(3) r(i)")
    sql.run("SET TimeZone = 'Asia/Tokyo'")
    assert sql.value("SELECT count(*) FROM t WHERE day > TIMESTAMPTZ '2024-01-01 00:00'") == 2


def test_count_opens_no_data_file(sql):
    sql.run(
        "CREATE TABLE t AS FROM range(10)",
        "INSERT INTO t FROM range(5)",
        "DELETE FROM t WHERE range = 2",
        "CREATE VIEW v AS SELECT range AS n FROM t",
    )
    for path in sql.data_paths():
        path.unlink()
    assert sql.run("SELECT count(*), (SELECT count(1) FROM v), EXISTS (FROM v) FROM t") == [
        (13, 13, True)
    ]
    assert sql.run("FROM v LIMIT 0") == []
    sql.fails("SELECT count(n) FROM v", r"\.parquet")


def test_join_passes_its_keys_to_a_scan_only_where_that_is_safe(sql, duck):
    both(
        sql,
        duck,
        "CREATE TABLE small AS SELECT md5(i::VARCHAR) AS code, i * 99991 AS n FROM range(500) r(i)",
        "CREATE TABLE t AS SELECT md5(i::VARCHAR) AS code, i::INT AS n FROM range(9000) r(i)",
        "ALTER TABLE t ADD COLUMN late VARCHAR",
        "INSERT INTO t SELECT code, n, code FROM t",
        "DELETE FROM t WHERE n % 3 = 0",
    )

    def is_passed(source, key):
        query = f"SELECT count(*) FROM {source} a JOIN small b ON a.{key} WHERE b.n % 2 = 0"
        assert_agree(sql, duck, query)
        # The plan does not always show the filter, but does show that the scan gave fewer rows.
        return "18,000 rows" not in plan(sql, f"ANALYZE {query}")

    assert is_passed("t", "code = b.code")
    assert is_passed("t", "late = b.code")
    for source in ["(SELECT DISTINCT code FROM t)", "(FROM t UNION ALL FROM t)"]:
        assert not is_passed(source, "code = b.code"), source
    both(sql, duck, "ALTER TABLE t ALTER n TYPE BIGINT")
    assert not is_passed("t", "n = b.n")


def test_statistics_of_a_file_are_used_after_schema_changes(sql):
    sql.run(
        "CREATE TABLE t AS SELECT (i % 5)::INT AS kind, i AS a, -i AS b FROM range(100) r(i)",
        *(f"ALTER TABLE t RENAME {old} TO {new}" for old, new in ["ax", "ba", "xb"]),
        "ALTER TABLE t RENAME kind TO sort",
        "ALTER TABLE t ALTER sort TYPE BIGINT",
        "ALTER TABLE t ADD COLUMN late INT",
    )
    query = "SELECT sort, min(a), max(b), count(late) FROM t GROUP BY sort"
    # DuckDB picks this operator only if it knows the least and the greatest key.
    assert "PERFECT_HASH_GROUP_BY" in plan(sql, query)
    assert sorted(sql.run(query)) == [(n, -95 - n, 95 + n, 0) for n in range(5)]


def test_old_file_is_read_right_after_its_schema_is_removed(sql):
    sql.run(
        "CREATE TABLE t AS SELECT 1 AS a, 2 AS b, 0.1::FLOAT AS ratio",
        *(f"ALTER TABLE t RENAME {old} TO {new}" for old, new in ["ax", "ba", "xb"]),
        "ALTER TABLE t ALTER ratio TYPE DOUBLE",
        "INSERT INTO t VALUES (8, 9, 0.05)",
    )
    table = sql.table()
    unused = [each for each in table.schemas() if each != table.schema().schema_id]
    updates = [
        {"action": "remove-snapshots", "snapshot-ids": [table.snapshots()[0].snapshot_id]},
        {"action": "remove-schemas", "schema-ids": unused},
    ]
    sql.lake.client.post(
        f"/v1/lake/namespaces/{sql.schema}/tables/t", {"requirements": [], "updates": updates}
    )
    assert len(sql.table().schemas()) == 1
    assert sql.run("SELECT b, a FROM t WHERE b = 1") == [(1, 2)]
    # As a double, the float 0.1 is slightly above 0.1.
    assert sql.column("SELECT b FROM t WHERE ratio <> 0.1 ORDER BY b") == [1, 8]


@pytest.mark.parametrize("seed", [0, *map(long, range(1, 10))])
def test_look_up_of_a_few_rows_equals_duckdbs(sql, duck, seed):
    dice = random.Random(seed)
    both(
        sql,
        duck,
        f"CREATE TABLE t AS {ROWS.format(0, 40000)}",
        f"INSERT INTO t {ROWS.format(39000, 41000)}",
        "DELETE FROM t WHERE id % 4 = 1",
        "ALTER TABLE t ALTER team TYPE BIGINT",
        "ALTER TABLE t RENAME code TO hash",
        "ALTER TABLE t ADD COLUMN late INT",
    )
    assert "READ_PARQUET" not in plan(sql, "FROM t WHERE id = 20000")
    assert "t: a look-up in 1 of 2 data files" in sql.notices()
    assert "READ_PARQUET" in plan(sql, "FROM t WHERE sorted > 'k'")
    assert "t: a scan of 2 of 2 data files" in sql.notices()
    assert_agree(sql, duck, "FROM t a JOIN t b USING (id) WHERE id = ANY([2, 3, 39500])")
    for _ in range(12):
        a, b = (dice.choice([dice.randrange(42000), 39500, 8191, 8192]) for _ in range(2))
        condition = dice.choice(
            [
                f"id = {a}",
                f"id IN ({a}, {b}, {a + 1}, NULL)",
                f"(id = {a} AND flag) OR (id = {b} AND NOT flag)",
                f"id = {a} OR team = {b // 7}",
                f"team = {a // 7} AND id <> {a}",
                f"hash = md5('{a}')",
                f"sorted = 'k{a:07}' AND team = {a // 7}",
                f"token = '00000000-0000-0000-0000-{a:012}'",
                f"day = DATE '2020-01-01' + {a // 50}",
                f"late = {a}",
            ]
        )
        columns = dice.choice(["*", "count(*)", "tokens, wait"])
        assert_agree(sql, duck, f"SELECT {columns} FROM t WHERE {condition}")
        change = dice.choice(["UPDATE t SET late = id", "DELETE FROM t"]) + f" WHERE {condition}"
        assert [(sql.count(change),)] == duck.execute(change).fetchall(), change
    assert_agree(sql, duck, "SELECT count(*), sum(id), sum(late), sum(hash(t)) FROM t")
