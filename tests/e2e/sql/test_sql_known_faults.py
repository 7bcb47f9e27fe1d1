"""Queries that DuckDB 1.5.1 gets wrong by itself. See src/sql/engine/version."""

import pytest

ROWS = """
    SELECT i::INT AS id, (i % 2)::INT AS team, 'customer-number-' || i AS name,
        CASE WHEN i % 2 = 0 THEN 10 * i END::INT AS score,
        CASE WHEN i = 5 THEN DATE 'infinity' ELSE DATE '2024-01-01' + i::INT END AS until,
        DATE '2024-01-01' + i::INT AS day
    FROM range({}, {}) r(i)"""

LAYOUTS = {
    "one file": ["CREATE TABLE t AS" + ROWS.format(0, 6)],
    "two files": ["CREATE TABLE t AS" + ROWS.format(0, 3), "INSERT INTO t" + ROWS.format(3, 6)],
    "deleted rows": ["CREATE TABLE t AS" + ROWS.format(0, 7), "DELETE FROM t WHERE id = 6"],
    "temporary": ["CREATE TEMP TABLE t AS" + ROWS.format(0, 6)],
}

DAYS_LEFT = "(DATE '2024-01-01' + (id % 3 = 0)::INT * 9, DATE '2024-01-02', INTERVAL 1 DAY)"

ANSWERS = {
    "SELECT count(*) OVER (PARTITION BY team ROWS UNBOUNDED PRECEDING) AS n FROM t ORDER BY n": [
        *(1, 1, 2, 2, 3, 3)
    ],
    "SELECT min(name) || '/' || max(name) FROM t": ["customer-number-0/customer-number-5"],
    "SELECT count(month(until)) FROM t": [5],
    "SELECT id FROM t WHERE extract(day FROM until) IS NULL": [5],
    "SELECT count(*) FROM t a ASOF LEFT JOIN (FROM t WHERE 1 = 0) b ON a.id >= b.id": [6],
    "SELECT coalesce(score, TRY(id + 100)) FROM t ORDER BY id": [0, 101, 20, 103, 40, 105],
    "SELECT CASE WHEN id > 3 THEN TRY(score) END FROM t ORDER BY id": [*[None] * 4, 40, None],
    "SELECT id FROM (SELECT *, try(id * 2) AS x FROM t) WHERE team = 1 AND x = 6": [3],
    f"SELECT count(generate_series) FROM t, generate_series{DAYS_LEFT}": [8],
    f"SELECT count(s.range) FROM t CROSS JOIN LATERAL range{DAYS_LEFT} AS s": [4],
    f"SELECT sum(n)::INT FROM t, generate_series{DAYS_LEFT} WITH ORDINALITY s(d, n)": [12],
    """SELECT count(*) FROM generate_series(
        (SELECT min(day) FROM t), (SELECT max(day) FROM t), INTERVAL 1 DAY)""": [6],
    "SELECT sum(n)::INT FROM unnest((SELECT list(id) FROM t WHERE team = 1)) u(n)": [9],
    """WITH picked AS (SELECT id, score FROM t WHERE team = 0)
        SELECT (sum(n) + (SELECT max(id) FROM picked))::INT
        FROM unnest((SELECT list(score) FROM picked)) u(n)""": [64],
    "SELECT count(*) FROM range(current_date - 2, current_date, INTERVAL 1 DAY)": [2],
    "SELECT year(strptime('2024-06 +00', '%Y-%m' || ' %z'))": [2024],
    """SELECT count(*) FROM (
        SELECT (random() * 100)::INT AS lot FROM t, range(50) GROUP BY lot HAVING lot < 50
    ) WHERE lot + random() / 2 >= 50""": [0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_queries_that_meet_a_fault_give_the_right_rows(sql, layout):
    sql.run(*LAYOUTS[layout])
    assert {query: sql.column(query) for query in ANSWERS} == ANSWERS
    sql.run("SET TimeZone = 'Asia/Tokyo'")
    assert sql.value("SELECT count(*) FROM t WHERE day > TIMESTAMPTZ '2024-01-01 00:00'") == 5


def test_date_of_no_table_is_compared_in_the_sessions_time_zone(sql):
    sql.run("SET TimeZone = 'Asia/Tokyo'")
    days = "(SELECT DATE '2024-01-01' AS day FROM range(2))"
    assert sql.column(f"SELECT day > TIMESTAMPTZ '2024-01-01 00:00' FROM {days}") == [False] * 2


def test_limit_and_offset_see_every_row_group_of_a_temporary_table(sql):
    sql.run("CREATE TEMP TABLE t AS SELECT i, i // 130000 AS part FROM range(260000) r(i)")
    assert sql.column("SELECT DISTINCT part FROM t ORDER BY part LIMIT 2") == [0, 1]
    assert sql.value("SELECT count(*) FROM (FROM t ORDER BY i OFFSET 10)") == 259990


@pytest.mark.parametrize("kind", ["", "TEMP"])
def test_first_rows_by_a_struct_take_no_shortcut(sql, kind):
    sql.run(f"CREATE {kind} TABLE t AS SELECT i FROM range(9) r(i)")
    assert "TOP_N" in str(sql.run("EXPLAIN FROM t ORDER BY -i LIMIT 1"))
    assert "TOP_N" not in str(sql.run("EXPLAIN FROM t ORDER BY {'a': -i} LIMIT 1"))


def test_try_keeps_its_column_name_and_may_name_a_cte(sql):
    sql.run("CREATE TABLE t AS WITH try(a) AS (SELECT 'x') SELECT try(a::INT) FROM try")
    assert list(sql.columns()) == ["TRY(CAST(a AS INTEGER))"]
    assert sql.rows() == [(None,)]
    sql.run("CREATE VIEW v AS SELECT try(a::INT) FROM (SELECT '7' AS a)")
    assert sql.column('SELECT "TRY(CAST(a AS INTEGER))" FROM v') == [7]


def test_what_duckdb_cannot_get_right_is_refused(sql):
    sql.run(*LAYOUTS["temporary"])
    window = "SELECT {} OVER (ORDER BY team {}) FROM t".format
    for query, hint in {
        window("count(*)", "RANGE BETWEEN 1 PRECEDING AND 0 PRECEDING"): "RANGE frame",
        window("count(*)", "RANGE BETWEEN 1 - 1 FOLLOWING AND 1 FOLLOWING"): "RANGE frame",
        window("count(*)", "RANGE BETWEEN id FOLLOWING AND 9 FOLLOWING"): "RANGE frame",
        window("first_value(score ORDER BY id IGNORE NULLS)", ""): "any_value",
        window("cume_dist(ORDER BY id)", "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING"): "cume_dist",
        "FROM t a ASOF RIGHT JOIN t b ON a.id >= b.id": "ASOF LEFT JOIN",
        "FROM t a ASOF FULL JOIN t b ON a.id >= b.id": "ASOF LEFT JOIN",
        "SELECT strptime(name, ['%H %Z', '%H']) FROM t": "try_strptime",
        "SET TimeZone = 'UTC+10'": "zone's name",
        "SET TimeZone = 'UTC+01:30'": "zone's name",
    }.items():
        sql.fails(query, hint, code="0A000")
    earlier = window("count(*)", "RANGE BETWEEN 5 PRECEDING AND 1 PRECEDING")
    assert sorted(sql.column(earlier)) == [0, 0, 0, 3, 3, 3]
    sql.run("SET TimeZone = 'UTC+11:00'")
    assert sql.value("SELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00+00')") == 11
