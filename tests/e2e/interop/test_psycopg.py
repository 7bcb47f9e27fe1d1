"""psycopg 3 on the SQL port. It sends parameters apart from the statement, in either format."""

import datetime as dt
import uuid
from decimal import Decimal

import psycopg
import pytest
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

from source_database import Source
from sql_client import libpq_options, new_credential
from tarn_project import Project

pytestmark = pytest.mark.interop

VALUES = {
    "BOOLEAN": True,
    "INTEGER": -7,
    "BIGINT": 2**63 - 1,
    "DOUBLE": 0.1,
    "DECIMAL(38,20)": Decimal("-123456789012345678.12345678901234567891"),
    "VARCHAR": "Zoë's \\ $1",
    "BLOB": bytes(range(256)),
    "DATE": dt.date(1, 1, 1),
    "TIME": dt.time(23, 59, 59, 999999),
    "TIMESTAMP": dt.datetime(1969, 12, 31, 23, 59, 59, 1),
    "TIMESTAMPTZ": dt.datetime(2024, 2, 29, 12, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    "UUID": uuid.UUID(int=2**127 + 5),
    "BIGINT[]": [1, None, 2**40],
    "DOUBLE[]": None,
}


@pytest.fixture(scope="module")
def options(postgres, tmp_path_factory):
    with Project(tmp_path_factory.mktemp("shared") / "project", Source(postgres)) as project:
        project.remove_connection()
        credential, server = new_credential(project, "writer"), project.serve()
        yield libpq_options(server, credential)
        server.stop()


@pytest.fixture
def connection(options):
    with psycopg.connect(**options) as opened:
        yield opened


@pytest.mark.parametrize("mark", ["%s", "%t", "%b"])
def test_values_come_back_from_a_table_as_they_went_in(connection, mark):
    columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(VALUES))
    row = tuple(VALUES.values())
    connection.execute(f"CREATE OR REPLACE TABLE kinds ({columns})")
    connection.execute(f"INSERT INTO kinds VALUES ({', '.join([mark] * len(row))})", row)
    connection.commit()
    for binary in (False, True):
        assert connection.execute("FROM kinds", binary=binary).fetchall() == [row]


def test_lists_json_and_intervals_are_parameters_too(connection):
    words, span = ["a b", "c'\"\\"], dt.timedelta(days=-3, microseconds=5)
    cursor = connection.execute(
        "SELECT 'a b' = ANY(%s), 2 = ANY(%s), %s::text[], %s, %s",
        [words, [1, 2], words, Jsonb({"a": [1]}), span],
    )
    assert cursor.fetchall() == [(True, True, words, {"a": [1]}, span)]


def test_pipeline_prepared_statements_and_rollback(connection):
    connection.execute("CREATE TABLE many (id INTEGER NOT NULL)")
    cursor = connection.cursor()
    cursor.executemany("INSERT INTO many VALUES (%s)", [(i,) for i in range(12)])
    assert cursor.rowcount == 12
    connection.commit()
    with pytest.raises(psycopg.errors.NotNullViolation):
        cursor.executemany("INSERT INTO many VALUES (%s)", [(20,), (None,), (21,)])
    connection.rollback()
    for bound in range(8):
        counted = connection.execute("SELECT count(*) FROM many WHERE id >= %s", [bound])
        assert counted.fetchall() == [(12 - bound,)]


def test_stream_that_is_left_is_cancelled(connection):
    connection.autocommit = True
    rows = connection.cursor().stream("FROM range(1000000000000)")
    assert next(rows) == (0,)
    rows.close()
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_tables_columns_and_types_are_listed(connection):
    connection.execute("CREATE SCHEMA shop; CREATE TABLE shop.orders (total DECIMAL(9,2))")
    listed = connection.execute(
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = %s",
        ["shop"],
    )
    assert listed.fetchall() == [("orders", "total")]
    (column,) = connection.execute("FROM shop.orders").description
    assert (column.name, column.precision, column.scale) == ("total", 9, 2)
    connection.commit()
    connection.autocommit = True
    assert TypeInfo.fetch(connection, "uuid").array_oid == 2951
