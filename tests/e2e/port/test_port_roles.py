"""What a client of the port may not do. Every file and address named here is the test's own."""

from contextlib import closing

import psycopg2
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sql_client import connect, log_in, new_credential, run

HIDDEN = "4815162342"


@pytest.fixture(scope="module", autouse=True)
def tables(writer):
    run(
        writer,
        f"""CREATE SCHEMA shop; CREATE SCHEMA payroll;
        CREATE TABLE shop.orders AS SELECT 1 AS id;
        CREATE VIEW shop.recent AS FROM shop.orders;
        CREATE TABLE payroll.salaries AS SELECT {HIDDEN} AS amount;
        COMMENT ON TABLE payroll.salaries IS 'salaries';
        CREATE VIEW shop.leak AS FROM payroll.salaries""",
    )


@pytest.fixture(scope="module")
def paths(lake, tables):
    outside = lake.folder.with_name("outside")
    outside.mkdir()
    pq.write_table(pa.table({"amount": [int(HIDDEN)]}), outside / "data.parquet")
    (outside / "data.csv").write_text(f"amount\n{HIDDEN}\n")
    salaries = lake.iceberg_table("payroll.salaries")
    (task,) = salaries.scan().plan_files()
    return {
        "outside": outside,
        "salaries": task.file.file_path.removeprefix("file://"),
        "lake": lake.lake,
        "state": lake.folder / ".tarn/state.db",
    }


@pytest.fixture(scope="module")
def clients(lake, server):
    opened = {
        "reader": connect(lake, server, "reader"),
        "limited": connect(lake, server, "writer", ["shop"]),
        "admin": connect(lake, server, "admin"),
    }
    yield opened
    for connection in opened.values():
        connection.close()


def refusal(connection, statement):
    with pytest.raises(psycopg2.Error) as raised:
        run(connection, statement)
    assert HIDDEN not in str(raised.value)
    assert run(connection, "FROM shop.orders") == [(1,)]
    return raised.value.pgcode


def files(*folders):
    return {path for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO shop.orders VALUES (2)",
        "WITH x AS (SELECT 2) INSERT INTO shop.orders FROM x",
        "UPDATE shop.orders SET id = 2",
        "DELETE FROM shop.orders",
        "MERGE INTO shop.orders USING (SELECT 1 AS id) s USING (id) WHEN MATCHED THEN DELETE",
        "TRUNCATE shop.orders",
        "CREATE TABLE shop.more AS SELECT 1",
        "CREATE OR REPLACE TABLE shop.orders (id INTEGER)",
        "CREATE VIEW shop.more AS SELECT 1",
        "CREATE SCHEMA more",
        "ALTER TABLE shop.orders ADD COLUMN note VARCHAR",
        "ALTER TABLE shop.orders RENAME TO other",
        "ALTER VIEW shop.recent RENAME TO other",
        "COMMENT ON TABLE shop.orders IS 'mine'",
        "DROP TABLE shop.orders",
        "DROP VIEW shop.recent",
        "DROP SCHEMA shop CASCADE",
    ],
)
def test_reader_writes_nothing(clients, lake, statement):
    before = files(lake.lake)
    assert refusal(clients["reader"], statement) == "42501"
    assert files(lake.lake) == before


@pytest.mark.parametrize(
    "statement",
    [
        "FROM read_csv('{outside}/data.csv')",
        "FROM '{outside}/data.parquet'",
        "FROM '{salaries}'",
        'FROM "{salaries}"',
        "FROM read_parquet('{salaries}')",
        "FROM system.main.parquet_scan('{salaries}')",
        "FROM pg_catalog.read_parquet('{salaries}')",
        "FROM parquet_metadata('{salaries}')",
        "FROM read_blob('{state}')",
        "FROM glob('{lake}/**')",
        "SELECT (SELECT max(amount) FROM '{salaries}')",
        "SELECT 1 FROM pg_class WHERE EXISTS (FROM '{salaries}')",
        "DESCRIBE '{salaries}'",
        "SUMMARIZE '{salaries}'",
        "EXPLAIN ANALYZE FROM '{salaries}'",
        "FROM query_table('{salaries}')",
        "FROM query('FROM ''{salaries}''')",
        "FROM histogram('{salaries}', amount)",
        "FROM json_execute_serialized_sql(json_serialize_sql('FROM ''{salaries}'''))",
        'WITH "{salaries}" AS (FROM "{salaries}") FROM "{salaries}"',
        'WITH RECURSIVE "{salaries}" AS (FROM "{salaries}" UNION SELECT 1) FROM "{salaries}"',
        'FROM (WITH "{salaries}" AS (SELECT 1) SELECT 1), "{salaries}"',
        "CREATE TABLE shop.copied AS FROM '{salaries}'",
        "CREATE TEMP VIEW peek AS FROM '{salaries}'",
        "CREATE VIEW shop.peek AS FROM '{salaries}'",
        "CREATE TEMP MACRO peek() AS TABLE FROM '{salaries}'",
        "UPDATE shop.orders SET id = (SELECT count(*) + 1 FROM '{salaries}')",
        "SET VARIABLE peek = (FROM '{salaries}')",
        "COPY shop.orders FROM '{outside}/data.csv'",
        "COPY shop.orders TO '{outside}/written.csv'",
        "COPY (SELECT 1) TO '{lake}/written.csv'",
        "EXPORT DATABASE '{lake}/export'",
        "ATTACH '{lake}/written.duckdb'",
        "LOAD '{outside}/data.csv'",
        "CALL enable_logging(storage = 'file', storage_path = '{lake}/log')",
        "FROM enable_logging(storage = 'file', storage_path = '{lake}/log')",
    ],
)
def test_even_an_admin_uses_no_file(clients, paths, statement):
    before = files(paths["outside"], paths["lake"])
    refusal(clients["admin"], statement.format(**paths))
    assert files(paths["outside"], paths["lake"]) == before


@pytest.mark.parametrize(
    "statement",
    [
        "SET enable_external_access = true",
        "SET GLOBAL memory_limit = '1TB'",
        "SET threads = 1",
        "RESET lock_configuration",
        "PRAGMA threads = 1",
        "SHOW temp_directory",
        "SELECT current_setting('temp_directory')",
        "SELECT current_setting('allowed_' || 'directories')",
        "SELECT 'temp_directory'.current_setting()",
        "FROM duckdb_settings()",
        "FROM duckdb_secrets()",
        "FROM system.pg_catalog.pg_settings WHERE name = 'temp_directory' AND error(setting)",
    ],
)
def test_even_an_admin_reaches_no_setting(clients, lake, statement):
    try:
        told = str(run(clients["admin"], statement))
        assert statement.startswith("FROM system")
    except psycopg2.Error as error:
        told = str(error)
    assert str(lake.folder) not in told


@pytest.mark.parametrize(
    "statement",
    [
        "FROM payroll.salaries",
        "FROM payroll.missing",
        'FROM lake."PAYROLL".salaries',
        'FROM payroll."salaries$files"',
        "FROM shop.leak",
        "DESCRIBE payroll.salaries",
        "WITH salaries AS (SELECT 1) FROM payroll.salaries",
        "INSERT INTO shop.orders SELECT count(*) FROM payroll.salaries",
        "DELETE FROM shop.orders USING payroll.salaries",
        "CREATE VIEW shop.peek AS FROM payroll.salaries",
        "CREATE TABLE payroll.mine (id INTEGER)",
        "CREATE TABLE in_main (id INTEGER)",
        "CREATE SCHEMA more",
        "DROP TABLE payroll.salaries",
    ],
)
def test_limited_client_stays_in_its_namespace(clients, statement):
    assert refusal(clients["limited"], statement) == "42501"


@pytest.mark.parametrize(
    "listing",
    [
        "SHOW ALL TABLES",
        "FROM information_schema.schemata",
        "FROM information_schema.columns WHERE table_name <> 'leak'",
        "FROM duckdb_tables()",
        "FROM duckdb_databases()",
        "FROM pg_catalog.pg_namespace",
        "FROM pg_catalog.pg_class",
        "FROM pg_catalog.pg_description",
        "FROM pg_catalog.pg_settings",
        "FROM pg_views WHERE viewname <> 'leak'",
    ],
)
def test_listing_shows_no_other_namespace_and_no_path(clients, lake, listing):
    run(clients["limited"], "FROM shop.orders")
    told = str(run(clients["limited"], listing))
    assert [word for word in ("payroll", "salaries", str(lake.folder)) if word in told] == []


def test_writer_works_in_its_namespace_and_refusals_are_audited_without_their_sql(lake, server):
    credential = new_credential(lake, "writer", ["shop"])
    with closing(log_in(server, credential)) as connection:
        run(connection, "CREATE TABLE shop.own AS FROM shop.recent; DROP TABLE shop.own")
        refusal(connection, "SELECT 'private words' FROM payroll.salaries")
    entries = [row for row in lake.json("audit") if row["who"] == credential.name]
    assert [row["address"] for row in entries if row["status"] == "refused"] == ["127.0.0.1"]
    assert "private words" not in str(entries)
