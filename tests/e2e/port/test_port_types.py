"""Values in both formats and both directions, against the bytes of a real PostgreSQL."""

import pytest
from wire_client import BINARY, SYNC, TEXT, WireClient, bind, describe, execute, parse

from rest_client import Credential

# Each means the same in both dialects.
EXPRESSIONS = [
    "true",
    "(-32768)::int2",
    "(-2147483648)::int4",
    "9223372036854775807::int8",
    "1.25::float4",
    "'NaN'::float4",
    "0.1::float8",
    "'1e+300'::float8",
    "'-Infinity'::float8",
    "0::numeric(9,2)",
    "(-0.0005)::numeric(9,4)",
    "10000::numeric(9,0)",
    "'-1234567890123456789012345678.0000000001'::numeric(38,10)",
    "''::text",
    "'Zoë \"x\" \\ 🙂'::text",
    "'\\x00'::bytea",
    "'{\"a\":[1]}'::json",
    "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid",
    "'1969-12-31'::date",
    "'0001-01-01'::date - 1",
    "'12345-06-07'::date",
    "'infinity'::date",
    "'-infinity'::date",
    "'23:59:59.000001'::time",
    "'24:00:00'::time",
    "'1969-12-31 23:59:59.5'::timestamp",
    "'0001-01-01 12:00:00'::timestamp - '1 day'::interval",
    "'2024-02-29 12:00:00+05:30'::timestamptz",
    "'infinity'::timestamp",
    "'-infinity'::timestamptz",
    "'0 seconds'::interval",
    "'14 months 1 day 100 hours 0.25 seconds'::interval",
    "'-1 month 2 days -3 hours'::interval",
    "NULL::int4",
    "ARRAY[1, NULL, 3]::int4[]",
    "ARRAY[]::text[]",
    "ARRAY['a b', '', 'null', '{\"\\,}', 'plain', NULL]::text[]",
    "ARRAY[1.50, -22.25]::numeric(4,2)[]",
    "ARRAY['2024-01-01 10:00:00']::timestamp[]",
    "ARRAY['\\x41'::bytea]",
    "ARRAY[true, false]",
]


@pytest.fixture(scope="module")
def real(postgres):
    with WireClient(postgres.port) as client:
        superuser = Credential("postgres", "postgres", postgres.password)
        assert client.log_in(superuser, database="postgres", TimeZone="UTC").status == "I"
        yield client


def select(client, text, result_format, *values, oids=(), formats=()):
    """The OID and the bytes of its one value."""
    answer = client.ask(
        parse(text, oids=oids),
        bind(*values, formats=formats, results=[result_format]),
        describe(),
        execute(),
        SYNC,
    )
    ((value,),) = answer.rows
    return answer.columns[0][1], value


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_value_has_the_bytes_of_postgres_and_survives_as_a_parameter(wire, real, expression):
    for form in (TEXT, BINARY):
        oid, value = select(real, f"SELECT {expression}", form)
        assert select(wire, f"SELECT {expression}", form) == (oid, value)
        assert select(wire, "SELECT $1", form, value, oids=[oid], formats=[form]) == (oid, value)


@pytest.mark.parametrize(
    ("own", "counterpart"),
    [
        ("(-128)::TINYINT", "(-128)::int2"),
        ("65535::USMALLINT", "65535::int4"),
        ("4294967295::UINTEGER", "4294967295::int8"),
        ("18446744073709551615::UBIGINT", "18446744073709551615"),
        ("(-(10::HUGEINT ** 20))::HUGEINT", "-100000000000000000000"),
        (
            "340282366920938463463374607431768211455::UHUGEINT",
            "340282366920938463463374607431768211455",
        ),
        ("'-123456789012345678901234567890'::BIGNUM", "-123456789012345678901234567890"),
        ("'2024-01-02 03:04:05'::TIMESTAMP_S", "'2024-01-02 03:04:05'::timestamp"),
        (
            "'2024-01-02 03:04:05.123456789'::TIMESTAMP_NS",
            "'2024-01-02 03:04:05.123456'::timestamp",
        ),
        ("'10:00:00+05:30'::TIMETZ", "'10:00:00+05:30'::timetz"),
        ("'b'::ENUM('a', 'b')", "'b'::text"),
        ("'0101'::BIT", "'0101'::text"),
        ("[1, 2]::INTEGER[2]", "ARRAY[1, 2]"),
        ("{'a': 1, 'b': ['x']}", """'{"a":1,"b":["x"]}'::json"""),
        ("MAP {'k': 1.5}", """'{"k":1.5}'::json"""),
        ("[[1], [2, 3]]", "'[[1],[2,3]]'::json"),
        ("[{'a': 1}]", """ARRAY['{"a":1}'::json]"""),
    ],
)
def test_type_of_duckdb_comes_as_its_counterpart(wire, real, own, counterpart):
    for form in (TEXT, BINARY):
        assert select(wire, f"SELECT {own}", form) == select(real, f"SELECT {counterpart}", form)
