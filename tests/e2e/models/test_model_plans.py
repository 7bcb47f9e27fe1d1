"""Which plan a query gets, and that it is right for SQL as people write it."""

import pytest

SHOP = [
    "CREATE SCHEMA crm",
    "CREATE TABLE crm.customers (id BIGINT, name TEXT, tags TEXT[], home STRUCT(city TEXT),"
    " u UUID)",
    "CREATE TABLE orders (id INT, customer_id INT, amount DECIMAL(9, 2), weight DOUBLE,"
    " at TIMESTAMPTZ, doc TEXT)",
    "INSERT INTO crm.customers SELECT i, 'c' || i, ['a', 't' || i % 2], {city: 'x' || i % 2},"
    " md5(i::TEXT)::UUID FROM range(5) r(i)",
    "INSERT INTO orders SELECT i, i % 6, i * 1.25, i / 4,"
    " TIMESTAMPTZ '2024-01-01' + to_hours(7 * i), json_object('n', i % 3) FROM range(300) r(i)",
    "CREATE VIEW large AS SELECT * FROM orders WHERE amount > 10",
]
CHANGES = [
    "UPDATE orders SET amount = amount + 1, weight = 'nan' WHERE id % 97 = 3",
    "DELETE FROM orders WHERE id > 290 OR id BETWEEN 100 AND 170",
    "INSERT INTO orders VALUES (1000, NULL, 3, 'inf', '2023-12-31', '{}'), (1001, 2, NULL,"
    " NULL, NULL, NULL)",
    "UPDATE crm.customers SET name = 'new', tags = [], home = NULL WHERE id = 1",
    "INSERT INTO crm.customers (id, name) VALUES (5, 'late')",
]
JOINED = "orders o JOIN crm.customers c ON c.id = o.customer_id"
INCREMENTAL = [
    ("row by row", "FROM crm.customers"),
    (
        "row by row",
        "SELECT id, 1e3 AS e, -1.50 AS d, 'it''s' AS s, amount * 2 AS x, x + 1 AS y FROM large"
        " WHERE x > 30 ORDER BY id",
    ),
    (
        "row by row",
        "SELECT crm.customers.id, unnest(tags) AS tag, home.city, list_transform(tags,"
        " lambda t: upper(t)) AS up FROM crm.customers",
    ),
    (
        "row by row",
        "SELECT id, doc->>'n' AS n, doc::JSON AS j, [id, 2] AS l, MAP {'a': id} AS m FROM orders"
        " WHERE id IN (3, 100, 1000) OR doc LIKE '%2%'",
    ),
    (
        "join",
        "SELECT o.id, c.* EXCLUDE (id) FROM orders o, crm.customers c WHERE c.id = o.customer_id",
    ),
    (
        "join",
        "SELECT id, label FROM orders LEFT JOIN (VALUES (1, 'one'), (2, 'two')) v(customer_id,"
        " label) USING (customer_id)",
    ),
    (
        "union",
        'SELECT id, NULL AS day FROM crm.customers UNION ALL SELECT id, "at"::DATE FROM orders'
        " UNION ALL SELECT 1, NULL",
    ),
    ("aggregate", "SELECT count(*) AS n FROM orders"),
    ("aggregate", "SELECT customer_id FROM orders GROUP BY 1 ORDER BY count(*)"),
    (
        "aggregate",
        "SELECT date_trunc('month', \"at\") AS month, sum(amount) AS amount,"
        " avg(amount) AS mean, sum(weight) AS w, max(weight) AS m FROM orders GROUP BY month"
        " HAVING sum(amount) > 0",
    ),
    (
        "aggregate",
        "SELECT customer_id, count(*), median(amount), list(id ORDER BY id DESC)[1:2] AS l,"
        ' arg_max(id, "at") AS last, weighted_avg(id, amount) AS wa, count_if(id > 9) AS c,'
        " bool_or(id = 3) AS b FROM orders GROUP BY 1",
    ),
    ("aggregate", "SELECT home, tags, min(u) AS u, max(tags) AS m FROM crm.customers GROUP BY ALL"),
    (
        "join, aggregate",
        f"SELECT name, sum(o.amount) AS total, total / count(*) AS mean FROM {JOINED}"
        " GROUP BY c.name",
    ),
    (
        "aggregate, join",
        "WITH o AS (SELECT * FROM orders), n(id, n) AS (SELECT customer_id, count(*) FROM o"
        " GROUP BY 1) SELECT name, coalesce(n, 0) AS n FROM crm.customers LEFT JOIN n USING (id)",
    ),
    ("distinct", "SELECT DISTINCT customer_id, weight > 20 AS heavy FROM orders"),
    (
        "window",
        'SELECT * FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY "at"'
        " DESC) = 1",
    ),
    (
        "join, window",
        f"SELECT name, o.id, rank() OVER w AS place, lag(amount) OVER w AS before FROM {JOINED}"
        " WINDOW w AS (PARTITION BY name ORDER BY o.id DESC) QUALIFY place < 3",
    ),
    (
        "aggregate, window",
        'SELECT customer_id, month("at") AS m, sum(sum(amount))'
        ' OVER (PARTITION BY customer_id ORDER BY month("at")) AS so_far FROM orders'
        " GROUP BY 1, 2",
    ),
]
INCREMENTAL += [
    (
        "window",
        "SELECT * REPLACE (md5(doc) AS doc) FROM orders QUALIFY row_number()"
        " OVER (PARTITION BY (customer_id, doc) ORDER BY id DESC) = 1",
    ),
    (
        "aggregate",
        "SELECT to_json(struct_pack(customer_id))::TEXT AS j, count(DISTINCT (doc,"
        " id % 5)) AS n, arg_max(doc, (amount, id)) AS d FROM orders GROUP BY customer_id",
    ),
    ("aggregate", "SELECT count(*) AS n FROM orders GROUP BY md5_number(doc)"),
    ("row by row", "SELECT name.upper() AS name FROM crm.customers"),
]
FULL = [
    ("by its place", "SELECT customer_id, sum(#1) AS s FROM orders GROUP BY customer_id"),
    ("lambda", "SELECT list_transform([1], lambda id: id + o.id) AS l FROM orders o GROUP BY id"),
    (
        "REPLACE",
        "SELECT DISTINCT ON (name) * REPLACE (name[1] AS name)"
        " FROM crm.customers ORDER BY name, id",
    ),
    ("only aggregate", "SELECT 1 AS one FROM orders ORDER BY count(*)"),
    ("unnest in its ORDER BY", "SELECT id FROM crm.customers ORDER BY unnest(tags)"),
    ("LIMIT", "FROM orders ORDER BY id DESC LIMIT 3"),
    ("now() is not deterministic", 'SELECT id FROM orders WHERE "at" < now()'),
    ("current_date is not deterministic", 'SELECT id FROM orders WHERE "at" < current_date'),
    ("random() is not deterministic", "SELECT id, random() < 2 AS r FROM orders"),
    (
        "FULL JOIN",
        "SELECT o.id, name FROM orders o FULL JOIN crm.customers c ON c.id = o.customer_id",
    ),
    (
        "subquery in an expression",
        "SELECT name FROM crm.customers WHERE id IN (SELECT customer_id FROM orders)",
    ),
    ("no PARTITION BY", "SELECT id, row_number() OVER (ORDER BY id) AS n FROM orders"),
    ("ROLLUP", "SELECT customer_id, count(*) AS n FROM orders GROUP BY ROLLUP (customer_id)"),
    ("EXCEPT", "SELECT customer_id FROM orders EXCEPT SELECT id FROM crm.customers"),
    (
        "recursive",
        "WITH RECURSIVE r AS (SELECT max(id) AS n FROM crm.customers UNION ALL SELECT n - 1"
        " FROM r WHERE n > 0) FROM r",
    ),
    (
        "taken apart",
        "SELECT id, n FROM crm.customers c, (SELECT count(*) AS n FROM orders"
        " WHERE customer_id = c.id)",
    ),
    ("table function", "SELECT id, tag FROM crm.customers, unnest(tags) t(tag)"),
    ("COLLATE", "SELECT count(DISTINCT name COLLATE nocase) AS n FROM crm.customers"),
]


@pytest.mark.parametrize(
    ("cases", "wording"),
    [(INCREMENTAL, r"incremental ({})"), (FULL, "{}")],
    ids=["incremental", "full"],
)
def test_plan_says_which_and_why_and_the_result_is_right(cases, wording, lake):
    lake.run(*(statement.replace(" at ", ' "at" ') for statement in SHOP))
    for index, (_, query) in enumerate(cases):
        lake.model(f"m{index}", query)
    reasons = {row["table"]: row["reason"] for row in lake.project.json("plan")}
    wrong = [
        (query, reasons[f"main.m{index}"])
        for index, (expected, query) in enumerate(cases)
        if wording.format(expected) not in reasons[f"main.m{index}"]
    ]
    assert wrong == []
    assert all(("recomputed in full, because" in r) == (cases is FULL) for r in reasons.values())
    assert not any(name.startswith("main.m") for name in lake.project.tables())
    lake.sync()
    for statements in (
        CHANGES,
        ["UPDATE orders SET weight = 1, customer_id = 5 WHERE weight > 70"],
    ):
        lake.run(*statements)
        assert not any(row["copied"] for row in lake.sync().values())


def test_a_float_sum_recovers_from_a_huge_value(lake):
    lake.run("CREATE TABLE t AS SELECT 1 AS k, 0.25::DOUBLE AS v")
    lake.model("total", "SELECT k, sum(v) AS v FROM t GROUP BY k")
    for statement in ("INSERT INTO t VALUES (1, 1e300)", "DELETE FROM t WHERE v > 1"):
        lake.run(statement)
        lake.sync()
    assert lake.rows("total") == [(1, 0.25)]


def test_a_new_group_of_nulls_counts_zero(lake):
    lake.run("CREATE TABLE t (k INT, v INT)")
    lake.model(
        "m", "SELECT k, count(v) AS n, sum(v) AS s, avg(v) AS a, min(v) AS m FROM t GROUP BY k"
    )
    lake.sync()
    lake.run("INSERT INTO t VALUES (NULL, NULL)")
    lake.sync()
    assert lake.rows("m") == [(None, 0, None, None, None)]


def test_a_change_between_values_that_compare_equal_is_seen(lake):
    lake.run("CREATE TABLE t AS SELECT '1 month' AS p, 0.0::DOUBLE AS f")
    lake.model("days", "SELECT DATE '2024-01-31' + i AS d FROM (SELECT p::INTERVAL AS i FROM t)")
    lake.model("signs", "SELECT signbit(f) AS s, f FROM t")
    lake.sync()
    lake.run("UPDATE t SET p = '30 days', f = '-0.0'")
    lake.project.sync()
    assert (str(lake.rows("days")[0][0]), repr(lake.rows("signs"))) == (
        "2024-03-01 00:00:00",
        "[(True, -0.0)]",
    )


def test_sql_keeps_what_is_computed_below_a_latest_row_window(lake):
    lake.run("CREATE TABLE t AS SELECT i AS id, i % 2 AS k, i AS v FROM range(4) r(i)")
    query = (
        "SELECT * REPLACE (v * 100 AS v) FROM t QUALIFY row_number()"
        " OVER (PARTITION BY k ORDER BY id DESC) = 1"
    )
    assert sorted(row["v"] for row in lake.project.json("sql", query)) == [200, 300]


def test_rows_that_tie_leave_one_winner(lake):
    lake.run("CREATE TABLE t AS SELECT 1 AS k, i FROM range(50) r(i)")
    lake.project.configure_model("main.one", "SELECT DISTINCT ON (k) k, i FROM t")
    for _ in range(3):
        lake.project.sync()
        [(_, winner)] = lake.rows("one")
        assert lake.duck.sql(f"FROM t WHERE i = {winner}").fetchall()
        lake.run(f"DELETE FROM t WHERE i = {winner}", "INSERT INTO t SELECT 1, max(i) + 100 FROM t")


@pytest.mark.sampled
@pytest.mark.parametrize("append_only", [False, True])
@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_a_value_that_only_passes_through_the_input_breaks_nothing(join, append_only, lake):
    lake.run(
        "CREATE TABLE t AS SELECT 1 AS id, '1' AS v",
        "CREATE TABLE u AS SELECT 1 AS id, 'int' AS kind",
    )
    query = f"SELECT id, CASE kind WHEN 'int' THEN v::INT END AS n FROM t {join} u USING (id)"
    lake.model("m", query, append_only=append_only)
    lake.sync()
    lake.run("UPDATE t SET v = 'x'", "UPDATE t SET v = '2'")
    lake.sync()
    # The new row of t meets the old row of u.
    lake.run("UPDATE t SET v = 'x'", "UPDATE u SET kind = 'text'")
    lake.sync()
    # A pair that does exist stops the model, until it is gone.
    lake.run("UPDATE u SET kind = 'int'")
    assert "Conversion Error" in lake.project.run("sync", status=1).stderr
    lake.run("UPDATE t SET v = '3'")
    lake.sync()
    assert lake.rows("m") == [(1, 3)]


def test_a_change_of_sign_is_a_change_also_where_sql_sees_none(lake):
    def row(x):
        return (
            f"SELECT 1 AS id, {x} AS x, x::FLOAT AS f, [x] AS l, {{a: x}} AS s, MAP {{1: x}} AS m"
        )

    lake.run(f"CREATE TABLE t AS {row('1::DOUBLE')}")
    columns = ["x", "f", "l", "s", "m"]
    for column in columns:
        lake.model(f"of_{column}", f"SELECT {column}, {column}::TEXT AS text FROM t")
    lake.model("groups", "SELECT x::TEXT AS text, count(*) AS n FROM t GROUP BY x")
    lake.model("lists", "SELECT l::TEXT AS text FROM (SELECT DISTINCT l FROM t)")
    for x in ("'nan'", "'-nan'", "'0.0'", "'-0.0'", "2"):
        lake.run("DELETE FROM t", f"INSERT INTO t {row(f'{x}::DOUBLE')}")
        lake.sync()


@pytest.mark.long
def test_text_column_takes_a_logical_type_and_keeps_its_id_if_its_values_fit(make_project):
    """An earlier release stored an INTERVAL as plain text, and its consumers must carry on."""
    project = make_project(None)
    project.remove_connection()

    def field_ids():
        return [field.field_id for field in project.iceberg_table("main.m").schema().fields]

    project.run("sql", "CREATE TABLE t (n) AS VALUES (9), (10)")
    project.configure_model("main.m", "SELECT to_days(n)::VARCHAR AS a, 'n' || n AS b FROM main.t")
    project.configure_model("main.top", "SELECT max(a) AS a FROM main.m")
    project.sync()
    a, b = field_ids()
    project.configure_model("main.m", "SELECT to_days(n) AS a, to_days(n) AS b FROM main.t")
    project.sync()
    assert field_ids()[0] == a
    assert field_ids()[1] != b
    top = project.json("sql", "SELECT a::VARCHAR AS a, typeof(a) AS type FROM top")
    assert top == [{"a": "10 days", "type": "INTERVAL"}]


def test_a_model_avoids_the_faults_of_duckdb(lake):
    lake.run("CREATE TABLE t AS SELECT i AS k, 'long-name-' || i AS name FROM range(4) r(i)")
    lake.model("bounds", "SELECT min(name) AS first, max(name) AS last FROM t")
    lake.model("tried", "SELECT CASE WHEN k % 2 = 1 THEN TRY(k * 2) ELSE 0 END AS x FROM t")
    lake.project.run("sync")
    assert lake.rows("bounds") == [("long-name-0", "long-name-3")]
    lake.run("INSERT INTO t SELECT i, 'long-name-' || i FROM range(4, 6) r(i)")
    lake.project.run("sync")
    assert lake.rows("bounds") == [("long-name-0", "long-name-5")]
    assert sorted(lake.rows("tried")) == [(0,), (0,), (0,), (2,), (6,), (10,)]
