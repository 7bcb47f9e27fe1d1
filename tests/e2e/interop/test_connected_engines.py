"""Spark and PyIceberg use the catalog, with the set-up that `tarn connect` prints."""

from contextlib import suppress

import pyarrow as pa
import pytest
from py4j.protocol import Py4JJavaError
from pyiceberg.exceptions import ForbiddenError

from rest_client import RestClient, create_credential

pytestmark = pytest.mark.interop

ITEMS = "shop_public.items"


@pytest.fixture(autouse=True)
def items(source, project):
    source.run(
        "CREATE TABLE items (id int PRIMARY KEY, name text)",
        "INSERT INTO items SELECT i, 'item ' || i FROM generate_series(1, 10) i",
    )
    project.configure(mode="live")
    project.sync()


def ids(project, table):
    return [row["id"] for row in project.json("sql", f"SELECT id FROM {table} ORDER BY id")]


def test_spark_makes_changes_and_drops_a_table_of_its_own(project, connect_spark):
    project.serve()
    engine = connect_spark("writer")
    engine.run(
        "CREATE NAMESPACE lake.work",
        "CREATE TABLE lake.work.a USING iceberg PARTITIONED BY (bucket(2, id))"
        f" AS SELECT id, name FROM lake.{ITEMS} WHERE id <= 4",
        "ALTER TABLE lake.work.a ADD COLUMN price double",
        "INSERT INTO lake.work.a VALUES (20, 'new', 1.5)",
        "ALTER TABLE lake.work.a RENAME TO work.b",
    )
    assert ids(project, "work.b") == [1, 2, 3, 4, 20]

    project.run("maintain", "work.b")
    assert engine.run("SELECT count(*), sum(price) FROM lake.work.b") == [(5, 1.5)]

    engine.run("REPLACE TABLE lake.work.b USING iceberg AS SELECT 7 AS id")
    assert ids(project, "work.b") == [7]

    engine.run("DROP TABLE lake.work.b PURGE", "DROP NAMESPACE lake.work")
    assert list(project.tables()) == [ITEMS]


def test_spark_view_follows_the_sync(source, project, connect_spark):
    project.serve()
    engine = connect_spark("writer")
    view = f"VIEW lake.work.v AS SELECT id FROM lake.{ITEMS}"
    engine.run("CREATE NAMESPACE lake.work", f"CREATE {view} WHERE id > 9")
    assert engine.run("SELECT * FROM lake.work.v") == [(10,)]

    source.run("INSERT INTO items VALUES (11, 'new')")
    project.sync()
    assert engine.run("SELECT * FROM lake.work.v ORDER BY id") == [(10,), (11,)]

    engine.run(f"CREATE OR REPLACE {view} WHERE id < 2")
    assert connect_spark("reader").run("SELECT * FROM lake.work.v") == [(1,)]
    assert engine.run("DROP VIEW lake.work.v", "SHOW VIEWS IN lake.work") == []


def test_readers_read_and_are_refused_a_delete(project, connect_spark, connect_pyiceberg):
    project.serve()
    engine = connect_spark("reader")
    assert engine.run(f"SELECT count(*) FROM lake.{ITEMS}") == [(10,)]
    with pytest.raises(Py4JJavaError, match="ForbiddenException"):
        engine.run(f"DELETE FROM lake.{ITEMS}")

    table = connect_pyiceberg("reader").load_table(ITEMS)
    assert len(table.scan().to_arrow()) == 10
    with pytest.raises(ForbiddenError):
        table.delete()
    project.assert_equals_source("items")


def test_spark_reads_what_pyiceberg_made(project, connect_spark, connect_pyiceberg):
    project.serve()
    catalog = connect_pyiceberg("writer")
    catalog.create_namespace("work")
    rows = pa.table({"id": [1, 2, 3]})
    with catalog.create_table_transaction("work.t", rows.schema) as transaction:
        transaction.append(rows)
    assert connect_spark("reader").run("SELECT sum(id) FROM lake.work.t") == [(6,)]


def test_engines_outlive_their_tokens(project, connect_spark, connect_pyiceberg):
    project.configure_serve(token_lifetime="2s")
    clock = create_credential(project, "clock", "reader")
    server = project.serve()
    engine, catalog = connect_spark("reader"), connect_pyiceberg("reader")

    def spark_is_let_in():
        # On a busy machine it renews so short a token late.
        with suppress(Py4JJavaError):
            return engine.run("SHOW NAMESPACES IN lake") == [("shop_public",)]

    def outlast_a_token():
        client = RestClient(server.port).log_in(clock)
        server.wait_until(lambda: client.get("/v1/lake/namespaces").status != 200, "its end")

    server.wait_until(spark_is_let_in, "Spark to log in")
    for _ in range(2):
        outlast_a_token()
        server.wait_until(spark_is_let_in, "Spark to renew its token")
        assert catalog.list_namespaces() == [("shop_public",)]
