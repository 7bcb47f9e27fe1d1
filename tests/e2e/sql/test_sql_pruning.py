"""Files that a condition rules out are not opened, and no file that it needs is left out.

tests/unit/sql/planner checks which files are chosen. These tests check whole statements.
"""

import random
from contextlib import contextmanager
from pathlib import Path

import pytest
from sql_sessions import long

COLUMNS = """
    i::INT AS id, i * 1.5::DOUBLE AS ratio, (i - 15)::DECIMAL(9, 2) AS price,
    printf('name %02d', i) AS name, DATE '1969-12-17' + i::INT AS day,
    TIMESTAMP '1969-12-17' + to_days(i::INT) AS at_local, to_timestamp((i - 15) * 86400) AS seen,
    if(i < 10, NULL, i >= 20) AS flag
"""


@contextmanager
def only_files_with(sql, duck, condition):
    """Takes away the table's files that have no row with the condition."""
    query = "SELECT count(*) FROM read_parquet(?, hive_partitioning = false) t WHERE " + condition
    paths = [p for p in sql.data_paths() if duck.execute(query, [str(p)]).fetchone() == (0,)]
    assert paths, condition
    for path in paths:
        path.rename(path.with_suffix(".away"))
    try:
        yield
    finally:
        for path in paths:
            path.with_suffix(".away").rename(path)


@pytest.fixture
def three_files(sql, duck):
    """The table `t`, with the ids 0 to 9, 10 to 19 and 20 to 29 in a file each."""
    for statement in [
        f"CREATE TABLE t AS SELECT {COLUMNS} FROM range(10) r(i)",
        *(f"INSERT INTO t SELECT {COLUMNS} FROM range({n}, {n + 10}) r(i)" for n in (10, 20)),
    ]:
        sql.run(statement)
        duck.execute(statement)


@pytest.mark.usefixtures("three_files")
def test_bounds_keep_files_closed(sql, duck):
    with only_files_with(sql, duck, "id IN (3, 25)"):
        assert sql.column("SELECT id FROM t WHERE id IN (3, 25) ORDER BY id") == [3, 25]
        sql.fails("SELECT sum(id) FROM t", r"\.parquet")


@pytest.mark.usefixtures("three_files")
@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET name = 'changed' WHERE id = 12",
        "DELETE FROM t AS x WHERE x.id = 12",
        "INSERT INTO t WITH w AS (FROM t WHERE id = 12) FROM w",
        "INSERT INTO t SELECT a.* FROM t a JOIN t b USING (flag) WHERE a.id = 12 AND b.id = 13",
    ],
)
def test_changes_and_inner_queries_are_pruned_too(sql, duck, statement):
    with only_files_with(sql, duck, "id = 12"):
        assert sql.count(statement) == 1
    duck.execute(statement)
    sql.assert_equals(duck)


@pytest.mark.usefixtures("three_files")
def test_views_and_joins_are_pruned_too(sql, duck, subtests):
    for statement in [
        "CREATE VIEW staged AS SELECT id AS number, seen::DATE AS day, price FROM t",
        "CREATE VIEW daily AS SELECT day, sum(price) AS total FROM staged GROUP BY day",
        "CREATE TABLE days AS SELECT DATE '1969-12-20' + i::INT AS day FROM range(20) r(i)",
    ]:
        sql.run(statement)
        duck.execute(statement)
    with only_files_with(sql, duck, "id = 15"):
        for query in [
            "FROM daily WHERE day = '1970-01-01'",
            "FROM daily WHERE day = strptime('01/01/1970', '%d/%m/%Y')",
            "WITH w AS (FROM staged) FROM w a JOIN w b USING (number) WHERE a.number = 15",
            "FROM (FROM staged UNION ALL FROM staged) WHERE strftime(day, '%Y%m%d') = '19700101'",
            "FROM daily JOIN days USING (day) WHERE days.day = '1970-01-01'",
            "FROM days LEFT JOIN staged s ON s.day = days.day AND number = 15 ORDER BY 1",
            "FROM days WHERE day IN (SELECT day FROM staged WHERE number IN (12, 13)) ORDER BY 1",
        ]:
            with subtests.test(query):
                assert sql.run(query) == duck.execute(query).fetchall()


def test_query_reads_only_the_manifests_that_it_needs(sql):
    sql.run("CREATE TABLE t (day DATE, n INT) PARTITIONED BY (day(day))")
    manifests = []
    for year in (2021, 2022, 2023):
        sql.run(f"INSERT INTO t SELECT DATE '{year}-01-01' + i::INT // 2, i FROM range(200) r(i)")
        listed = sql.table().current_snapshot().manifests(sql.table().io)
        manifests += [m.manifest_path for m in listed if m.manifest_path not in manifests]
    sql.run("DELETE FROM t WHERE day = '2022-01-02' AND n = 2")
    # A process of its own has read none of them yet.
    command = sql.lake.project.run
    for path in (manifests[0], manifests[2]):
        Path(path).unlink()
    query = f"SELECT sum(n) AS n FROM {sql.schema}.t WHERE "
    assert command("sql", "--format", "csv", query + "day = '2022-01-02'").stdout == "n\n3\n"
    assert command("sql", "--format", "csv", query + "year(day) = 2022").stdout == "n\n19898\n"
    assert ".avro" in command("sql", query + "n = 1", status=1).stderr


@pytest.mark.long
def test_bucket_keeps_files_closed_whose_bounds_overlap(sql, duck):
    for column, value in {
        "id": "15",
        "name": "'name 15'",
        "day": "'1970-01-01'",
        "price": "0",
    }.items():
        sql.run(
            f"CREATE OR REPLACE TABLE t PARTITIONED BY (bucket(3, {column}))"
            f" AS SELECT {COLUMNS} FROM range(30) r(i)"
        )
        for condition in [f"{column} = {value}", f"{column} IN ({value}, {value})"]:
            with only_files_with(sql, duck, condition):
                assert sql.column(f"SELECT id FROM t WHERE {condition}") == [15]


LONG = "a long string that goes on beyond its bounds"
# Values at the edges of bounds and partitions. They are also what conditions compare with.
VALUES = {
    "INT": ["-2147483647", "-11", "-10", "-1", "0", "9", "10", "2147483647"],
    "BIGINT": ["-1", "0", "9007199254740992", "9007199254740993"],
    "FLOAT": ["'NaN'", "'-inf'", "0.1", "'-0.0'", "0", "16777216"],
    "DOUBLE": ["'NaN'", "'inf'", "0.1", "'-0.0'", "0", "-1e300"],
    "DECIMAL(9, 2)": ["-0.11", "-0.1", "0", "0.09", "0.1", "10"],
    "VARCHAR": [
        "''",
        "'1'",
        "'A'",
        "'a'",
        "'é'",
        "'🦆🦆🦆'",
        *(f"'{LONG}{end}'" for end in ["", "!", "é"]),
    ],
    "BLOB": ["''", r"'\x00'", r"'\x7F'", r"'\x80a'", "'" + r"\xFF" * 40 + "'"],
    "UUID": [f"'{digit * 32}'" for digit in "078f"],
    "BOOLEAN": ["true", "false"],
    "DATE": ["'1968-12-31'", "'1969-12-31'", "'1970-01-01'", "'1970-02-01'", "'2024-02-29'"],
    "TIME": ["'00:00'", "'12:00:00.000001'", "'23:59:59'"],
    "TIMESTAMP": [
        "'1969-12-31 23:59:59.999999'",
        "'1970-01-01'",
        "'1970-01-01 00:59:59'",
        "'1970-02-01'",
    ],
    "TIMESTAMPTZ": [
        "'1969-12-31 23:30:00+00'",
        "'1970-01-01 00:00:00+00'",
        "'1970-01-31 20:00:00+00'",
    ],
}
# Constants of other types, which make DuckDB cast the column or the constant.
NUMBERS = [
    "0.5",
    "-10.5",
    "0.095",
    "0.1::DOUBLE",
    "0.1::FLOAT",
    "9007199254740992::DOUBLE",
    "16777217",
]
MOMENTS = ["DATE '1970-01-01'", "TIMESTAMP '1970-01-01 00:00:01'", "TIMESTAMPTZ '1970-02-01'"]
TIME_TRANSFORMS = ["year({})", "month({})", "day({})"]
VIEWS = {
    "renamed": "SELECT b AS id, a AS x FROM (SELECT x AS a, id AS b FROM t)",
    "grouped": "SELECT min(id) AS id, x FROM t GROUP BY x",
    "rolled_up": "SELECT min(id) AS id, x FROM t GROUP BY ROLLUP (x)",
    "joined": "SELECT a.id, b.x FROM t a JOIN renamed b ON a.id = b.id + 1",
    "left_side": "SELECT b.id, a.x FROM t a LEFT JOIN t b ON a.id = b.id + 4",
    "right_side": "SELECT a.id, b.x FROM t a LEFT JOIN t b ON a.id = b.id + 4",
    "both_ends": "FROM t WHERE id < 4 UNION ALL FROM renamed WHERE id > 10",
    "shifted": "SELECT id, lag(x) OVER (ORDER BY id) AS x FROM t",
    "numbered": "SELECT row_number() OVER (ORDER BY id) AS id, x FROM t",
}


def is_number(kind):
    return kind in ("INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(9, 2)")


def is_moment(kind):
    return kind in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")


def transforms(kind):
    found = ["{}", "void({})"]
    if kind not in ("BOOLEAN", "FLOAT", "DOUBLE"):
        found.append("bucket(3, {})")
    if kind in ("INT", "BIGINT", "DECIMAL(9, 2)", "VARCHAR", "BLOB"):
        found += ["truncate(10, {})", "truncate(1, {})"]
    if is_moment(kind):
        found += TIME_TRANSFORMS + ["hour({})"] * (kind != "DATE")
    return found


def functions(kind):
    if is_moment(kind):
        return ["{}::DATE", "{}::TIMESTAMP", "date_trunc('month', {})", "dayofweek({})", "year({})"]
    if is_number(kind):
        return ["{}::DOUBLE", "floor({})", "TRY_CAST({} AS INT)", "coalesce({}, 0)"]
    return ["lower({}::VARCHAR)", "({} IS NULL)"]


class Conditions:
    """On the column `x`, of the type `kind`."""

    def __init__(self, dice, kind):
        self._dice, self._kind = dice, kind

    def value(self):
        return f"({self._dice.choice([*VALUES[self._kind], 'NULL'])})::{self._kind}"

    def constant(self):
        others = NUMBERS if is_number(self._kind) else MOMENTS if is_moment(self._kind) else []
        bare = [each for each in VALUES[self._kind] if not others or each[0] != "'"]
        return self._dice.choice([self.value(), self._dice.choice([*bare, *others])])

    def condition(self, column, depth=2):
        pick, first, second = self._dice.choice, self.constant(), self.constant()
        if depth and self._dice.random() < 0.4:
            left, right = (self.condition(column, depth - 1) for _ in range(2))
            return f"{pick(['', '', 'NOT '])}({left} {pick(['AND', 'OR'])} {right})"
        if self._dice.random() < 0.3:
            function = pick(functions(self._kind))
            column = function.format(column)
            first, second = function.format(self.value()), function.format(self.value())
        comparison, negation = pick(["=", "<", "<=", ">", ">=", "<>"]), pick(["", "", "NOT "])
        return pick(
            [
                f"{column} {comparison} {first}",
                f"{first} {comparison} {column}",
                f"{column} {negation}BETWEEN {first} AND {second}",
                f"{column} {negation}IN ({first}, {second})",
                f"{column} IS {negation}NULL",
            ]
        )

    def query(self):
        a, b, x = (self.condition(column) for column in ("a.x", "b.x", "x"))
        side = self._dice.choice(["LEFT", "RIGHT", "FULL"])
        join = f"SELECT a.id, b.id FROM t a {side} JOIN t b ON a.id = b.id + 1"
        return self._dice.choice(
            [
                *[f"SELECT id FROM t WHERE {x}"] * 8,
                f"{join} WHERE {b}",
                f"{join} WHERE {a} AND b.x IS NULL",
                f"{join} AND {a}",
                f"SELECT a.id, b.id FROM t a ASOF JOIN t b ON a.id > b.id WHERE {b}",
                f"SELECT id FROM t a {side} JOIN (FROM t WHERE id > 5) b USING (id, x) WHERE {x}",
                f"SELECT id FROM (FROM t ORDER BY id DESC LIMIT 5) WHERE {x}",
                f"SELECT id FROM t a WHERE NOT EXISTS (FROM t b WHERE b.id = a.id + 1 AND {a})",
                f"SELECT id FROM t WHERE {x} UNION ALL SELECT count(*) FROM t",
                *[f"SELECT id FROM {view} WHERE {x}" for view in VIEWS],
                f"WITH w AS (FROM t) SELECT a.id, b.id FROM w a, w b WHERE {a} AND {b}",
                f"SELECT a.id, b.id FROM renamed a JOIN t b USING (x) WHERE {b}",
                f"SELECT a.id, b.id FROM grouped a {side} JOIN joined b ON a.id = b.id AND {b}",
                f"SELECT id FROM t a WHERE id IN (SELECT id + 1 FROM both_ends b WHERE {b})",
            ]
        )


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        (kind, seed) if seed == 0 and kind in ("INT", "TIMESTAMPTZ") else long(kind, seed)
        for kind in VALUES
        for seed in range(25)
    ],
)
def test_pruned_result_equals_duckdbs(sql, duck, kind, seed):
    dice = random.Random(f"{kind} {seed}")
    conditions = Conditions(dice, kind)
    sql.run(f"CREATE TABLE t (id INT, x {kind})")
    duck.execute(f"CREATE TABLE t (id INT, x {kind})")
    for batch, transform in enumerate([None, *dice.sample(transforms(kind), 2)]):
        if transform:
            sql.run(f"ALTER TABLE t SET PARTITIONED BY ({transform.format('x')})")
        for first in (batch * 6, batch * 6 + 3):
            rows = ", ".join(f"({first + n}, {conditions.value()})" for n in range(3))
            sql.run(f"INSERT INTO t VALUES {rows}")
            duck.execute(f"INSERT INTO t VALUES {rows}")
    for statement in [
        f"DELETE FROM t WHERE id % 5 = {dice.randrange(8)}",
        *(f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()),
        f"SET TimeZone = '{dice.choice(['UTC', 'Asia/Tokyo', 'America/Los_Angeles'])}'",
    ]:
        sql.run(statement)
        duck.execute(statement)

    for _ in range(40):
        query = f"FROM ({conditions.query()}) ORDER BY ALL"
        assert sql.run(query) == duck.execute(query).fetchall(), query


@pytest.mark.long
def test_condition_prunes_only_the_column_that_it_means(sql, duck, subtests):
    for statement in [
        "CREATE TABLE t (a INT, b INT, name VARCHAR, t STRUCT(a INT))",
        "INSERT INTO t VALUES (1, 2, 'a', {a: 2})",
        "INSERT INTO t VALUES (2, 1, 'B', {a: 1})",
        "ALTER TABLE t ADD COLUMN late INT",
        "INSERT INTO t (a, b, name, late) VALUES (3, 3, '10', 1)",
        *(f"ALTER TABLE t RENAME {old} TO {new}" for old, new in ["ax", "ba", "xb"]),
        "ALTER TABLE t ALTER a TYPE BIGINT",
    ]:
        sql.run(statement)
        duck.execute(statement)
    for query in [
        "SELECT b FROM t WHERE a = 1",
        "SELECT b FROM t WHERE late IS NULL",
        "SELECT a FROM t AS x(a, b) WHERE a = 1",
        "SELECT b FROM t AS x WHERE t.a = 2",
        "SELECT b, a + 1 AS c FROM t WHERE c = 2",
        "SELECT b FROM t WHERE name = 'b' COLLATE NOCASE",
        "SELECT b FROM t WHERE name COLLATE NOCASE IN ('A')",
        "SELECT b FROM t WHERE try_cast(name AS INT) > 9",
        "SELECT (SELECT count(*) FROM t AS i WHERE o.a = 1) FROM t AS o",
        "SELECT x.b, n FROM t x POSITIONAL JOIN range(1) r(n) WHERE x.a IS NULL",
        "SELECT b FROM t ANTI JOIN t AS u USING (a) WHERE a = 1",
    ]:
        ordered = f"FROM ({query}) ORDER BY ALL"
        with subtests.test(query):
            assert sql.run(ordered) == duck.execute(ordered).fetchall()
