"""Each of DuckDB's types, as Iceberg stores it."""

import datetime as dt
import uuid
from decimal import Decimal

import pytest

ID = uuid.UUID("f0e1d2c3-b4a5-4697-8879-6a5b4c3d2e1f")
MOMENT = dt.datetime(1969, 12, 31, 23, 59, 59, 999999)

# The declared type, a value, and the Iceberg type and value that they become.
SCALARS = [
    ("BOOLEAN", "true", "boolean", True),
    ("TINYINT", "-128", "int", -128),
    ("UTINYINT", "255", "int", 255),
    ("SMALLINT", "-32768", "int", -32768),
    ("USMALLINT", "65535", "int", 65535),
    ("INTEGER", "-2147483648", "int", -(2**31)),
    ("UINTEGER", "4294967295", "long", 2**32 - 1),
    ("BIGINT", "9223372036854775807", "long", 2**63 - 1),
    ("UBIGINT", "18446744073709551615", "decimal(20, 0)", 2**64 - 1),
    ("HUGEINT", f"-{'9' * 38}", "decimal(38, 0)", 1 - 10**38),
    ("UHUGEINT", "9" * 38, "decimal(38, 0)", 10**38 - 1),
    ("FLOAT", "'-inf'", "float", float("-inf")),
    ("DOUBLE", "'NaN'", "double", "NaN"),
    ("DECIMAL(4, 1)", "-999.9", "decimal(4, 1)", Decimal("-999.9")),
    ("DECIMAL", "1.5", "decimal(18, 3)", Decimal("1.5")),
    ("DECIMAL(38, 37)", f"'1.{'1' * 37}'", "decimal(38, 37)", Decimal(f"1.{'1' * 37}")),
    ("DATE", "'0001-01-01'", "date", dt.date.min),
    ("TIME", "'23:59:59.999999'", "time", dt.time.max),
    ("TIMESTAMP", f"'{MOMENT}'", "timestamp", MOMENT),
    ("TIMESTAMP_S", "'2024-02-29 01:02:03'", "timestamp", dt.datetime(2024, 2, 29, 1, 2, 3)),
    (
        "TIMESTAMP_MS",
        "'2024-02-29 00:00:00.5'",
        "timestamp",
        dt.datetime(2024, 2, 29, 0, 0, 0, 500000),
    ),
    (
        "TIMESTAMPTZ",
        "'1970-01-01 01:59:59.999999+02'",
        "timestamptz",
        MOMENT.replace(tzinfo=dt.UTC),
    ),
    ("VARCHAR", "'é' || chr(0) || '🦆'", "string", "é\0🦆"),
    ("VARCHAR(2)", "'longer'", "string", "longer"),
    ("BLOB", r"'\x00\xFF'", "binary", b"\0\xff"),
    ("UUID", f"'{ID}'", "uuid", ID),
    ("JSON", """'{"a": [1]}'""", "string", '{"a": [1]}'),
    ("ENUM('sad', 'ok')", "'ok'", "string", "ok"),
    ("INTERVAL", "'1 month 2 days'", "string", "1 month 2 days"),
    ("TIMETZ", "'12:00:00+02'", "string", "12:00:00+02"),
    ("BIT", "'0101'", "string", "0101"),
    ("BIGNUM", f"'{'9' * 50}'", "string", "9" * 50),
]
NESTED = [
    ("INT[]", "[1, NULL]", "list<int>", [1, None]),
    ("SMALLINT[2]", "[1, 2]", "list<int>", [1, 2]),
    ("UUID[]", f"['{ID}', NULL]", "list<uuid>", [ID, None]),
    ("VARCHAR[][]", "[['a'], [], NULL]", "list<list<string>>", [["a"], [], None]),
    ("MAP(VARCHAR, HUGEINT)", "MAP {'a': 1, 'b': NULL}", "map<", [("a", 1), ("b", None)]),
    (
        'STRUCT(a TINYINT, "b c" STRUCT(id UUID, span INTERVAL))',
        f"{{a: 1, 'b c': {{id: '{ID}', span: '1 day'}}}}",
        "struct<",
        {"a": 1, "b c": {"id": ID, "span": "1 day"}},
    ),
    (
        "STRUCT(m MAP(INT, DATE[]))[]",
        "[{m: MAP {1: ['0001-01-01']}}, {m: NULL}, NULL]",
        "list<struct<",
        [{"m": [(1, [dt.date.min])]}, {"m": None}, None],
    ),
]


@pytest.mark.parametrize("cases", [SCALARS, NESTED], ids=["scalars", "nested"])
@pytest.mark.parametrize("how", ["declared", "from_a_query"])
def test_type_is_stored_as_documented_and_survives_an_update(sql, cases, how):
    kinds, literals, stored, values = zip(*cases, strict=True)
    cells = [f"({literal})::{kind}" for literal, kind in zip(literals, kinds, strict=True)]
    if how == "declared":
        columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(kinds))
        sql.run(f"CREATE TABLE t (id INT, {columns}); INSERT INTO t SELECT 1, {', '.join(cells)}")
    else:
        columns = ", ".join(f"{cell} AS c{number}" for number, cell in enumerate(cells))
        sql.run(f"CREATE TABLE t AS SELECT 1 AS id, {columns}")
    sql.run("INSERT INTO t (id) VALUES (2)")

    for actual, expected in zip(list(sql.columns().values())[1:], stored, strict=True):
        assert actual.startswith(expected) if expected.endswith("<") else actual == expected
    # PyIceberg 0.12 reads a NULL list of structs as an empty one.
    nulls = [[] if kind == "list<struct<" else None for kind in stored]
    assert sql.rows() == [(1, *values), (2, *nulls)]
    sql.run("UPDATE t SET id = id + 2")
    assert sql.rows() == [(3, *values), (4, *nulls)]
    assert sql.run("FROM t WHERE id = 4") == [(4, *[None] * len(cases))]


def test_type_that_iceberg_lacks_is_refused_with_advice(sql):
    for kind in ["TIMESTAMP_NS", "UNION(a INT)", "TIMESTAMP_NS[]", "STRUCT(a TIME_NS)"]:
        sql.fails(f"CREATE TABLE t (odd {kind})", "odd.*cast")
        sql.fails(f"CREATE TABLE t AS SELECT NULL::{kind} AS odd", "odd.*cast")
    assert sql.tables() == []


def test_value_that_its_stored_type_cannot_hold_is_an_error(sql):
    sql.fails(f"CREATE TABLE t AS SELECT {10**38}::HUGEINT AS n", str(10**38))
    assert sql.tables() == []


def test_time_zone_decides_what_a_time_without_one_means(sql):
    sql.run("CREATE TABLE t (seen TIMESTAMPTZ)", "INSERT INTO t VALUES ('2024-01-01 09:00')")
    sql.run("SET TimeZone = 'Asia/Tokyo'", "INSERT INTO t VALUES ('2024-01-01 09:00')")
    assert sql.rows() == [(dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC),) for hour in (0, 9)]
    assert sql.column("SELECT hour(seen) FROM t ORDER BY 1") == [9, 18]
