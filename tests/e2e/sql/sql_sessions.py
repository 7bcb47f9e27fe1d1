"""Sessions on the SQL port, whose work is read back through the catalog by PyIceberg."""

import secrets
from pathlib import Path

import duckdb
import psycopg2
import pytest

import sql_client
from cells import from_arrow
from rest_client import RestClient, open_catalog
from tarn_project import assert_same_rows, scan

CONFLICT, CANCELLED, FAILED_TRANSACTION = "40001", "57014", "25P02"
ENDLESS = "SELECT sum(hash(i) % 2) AS n FROM range(10000000000000) r(i)"


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def plain_duckdb(schema):
    engine = duckdb.connect(config={"autoinstall_known_extensions": "false", "threads": "1"})
    engine.execute(
        f"ATTACH ':memory:' AS lake; CREATE SCHEMA lake.{schema}; USE lake.{schema};"
        "SET TimeZone = 'UTC'"
    )
    return engine


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def tuples(table, **options):
    """The rows of a PyIceberg table, in the order of their first values."""
    rows = [tuple(row.values()) for row in from_arrow(scan(table, **options))]
    return sorted(rows, key=lambda row: (row[0] is None, row[0], repr(row)))


class ServedLake:
    def __init__(self, project):
        self.project = project
        self.credential = sql_client.new_credential(project, "writer")
        self.server = project.serve()
        self.catalog = open_catalog(self.server, self.credential)
        self.client = RestClient(self.server.port).log_in(self.credential)

    def session(self, schema=None):
        """By default in a schema of its own."""
        session = Session(self, schema or f"s{secrets.token_hex(4)}")
        if not schema:
            session.run(f"CREATE SCHEMA {session.schema}")
        session.run(f"USE {session.schema}")
        return session


class Session:
    """Statements that are sent together commit together, as in PostgreSQL."""

    def __init__(self, lake, schema):
        self.schema = schema
        self.lake = lake
        self.catalog = lake.catalog
        self.connection = sql_client.log_in(lake.server, lake.credential)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def run(self, *statements):
        """Sends each by itself. Returns the rows of the last."""
        return [sql_client.run(self.connection, statement) for statement in statements][-1]

    def value(self, query):
        [(value,)] = self.run(query)
        return value

    def column(self, query):
        return [row[0] for row in self.run(query)]

    def count(self, statement):
        """The number of rows that it reports to have changed."""
        with self.connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.rowcount

    def fails(self, statement, saying=None, code=None):
        """Asserts that it fails, with a message that has the pattern `saying` in any case."""
        with pytest.raises(psycopg2.Error, match=saying and f"(?is){saying}") as raised:
            self.run(statement)
        error = raised.value
        assert not self.connection.closed, error
        assert "INTERNAL" not in str(error), error
        assert code in (None, error.pgcode), f"{error.pgcode}: {error}"

    def notices(self):
        """Those since the last call."""
        text = "".join(self.connection.notices)
        self.connection.notices.clear()
        return text

    def table(self, name="t"):
        return self.catalog.load_table((self.schema, name))

    def rows(self, name="t", **options):
        return tuples(self.table(name), **options)

    def columns(self, name="t"):
        return {field.name: str(field.field_type) for field in self.table(name).schema().fields}

    def snapshot_id(self, name="t"):
        return self.table(name).current_snapshot().snapshot_id

    def data_paths(self, name="t"):
        return {Path(task.file.file_path) for task in self.table(name).scan().plan_files()}

    def tables(self):
        return sorted(name for *_, name in self.catalog.list_tables(self.schema))

    def views(self):
        return sorted(name for *_, name in self.catalog.list_views(self.schema))

    def assert_equals(self, duck, name="t"):
        """Asserts that the table has the columns and rows of DuckDB's."""
        actual, expected = scan(self.table(name)), duck.sql(f"FROM {quoted(name)}").to_arrow_table()
        assert actual.column_names == expected.column_names
        assert_same_rows(from_arrow(actual), from_arrow(expected), name)
