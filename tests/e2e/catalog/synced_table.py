"""An outside engine at work on a table that a connection keeps."""

import datetime as dt
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException
from rest_requests import Entry

from rest_client import RestClient, create_credential, open_catalog, table_path

MODES = ["live", "soft_delete", "history"]
_END_OF_TIME = dt.datetime(9999, 12, 31, 23, 59, 59, 999000, tzinfo=dt.UTC)


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def create_items(source, rows=5, key="PRIMARY KEY"):
    source.run(
        f"CREATE TABLE items (id bigint {key}, name text)",
        f"INSERT INTO items SELECT i, 'source' FROM generate_series(1, {rows}) i",
    )


def names_by_id(project):
    """Of the present rows of `items`, which must not share an id."""
    rows = project.read_with_pyiceberg("shop_public.items")
    names = {row["id"]: row["name"] for row in rows}
    assert len(names) == len(rows), rows
    return names


def as_arrow(table, *rows):
    """Adds the system columns of a present row."""
    now = dt.datetime.now(dt.UTC).replace(microsecond=0)
    system = {
        "_fivetran_synced": now,
        "_fivetran_deleted": False,
        "_fivetran_active": True,
        "_fivetran_start": now,
        "_fivetran_end": _END_OF_TIME,
    }
    return pa.Table.from_pylist([system | row for row in rows], table.schema().as_arrow())


def delete_item(item):
    return lambda table: table.delete(f"id = {item}")


def update_item(item):
    def statement(table):
        table.overwrite(as_arrow(table, {"id": item, "name": "outside"}), f"id = {item}")

    return statement


def insert_item(item):
    return lambda table: table.append(as_arrow(table, {"id": item, "name": "outside"}))


class Engine:
    def __init__(self, project, server, *flags):
        credential = create_credential(project, "engine", "writer", *flags)
        self.server = server
        self.client = RestClient(server.port).log_in(credential)
        self.catalog = open_catalog(server, credential, **project.io_properties)

    def load(self, table="items"):
        return self.catalog.load_table(("shop_public", table))

    def entry(self, table="items"):
        return Entry(self.client, table_path("shop_public", table))

    def run(self, *statements, table="items"):
        """Runs each once more if it loses, when the loser's hold must let it win."""
        for statement in statements:
            with suppress(CommitFailedException):
                statement(self.load(table))
                continue
            statement(self.load(table))


@contextmanager
def busy_source(source, transaction):
    """Runs `transaction(n)` for n = 0, 1 and so on, for as long as the block lasts."""
    cursor, done = source.connect().cursor(), threading.Event()

    def write():
        count = 0
        # The pause sets the rate, and leaves the processor to the others.
        while not done.wait(0.005):
            cursor.execute(transaction(count))
            count += 1

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writing.result()
