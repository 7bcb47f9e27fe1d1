"""A table that its source never stops changing, under `tarn serve` at a commit a second."""

import threading
from concurrent.futures import ThreadPoolExecutor

from pyiceberg.table import StaticTable

from rest_client import RestClient, create_credential, table_path
from tarn_project import present_rows

NAME = "shop_public.orders"
TRANSACTIONS_PER_SECOND = 20


class LiveTable:
    """The source changes only even ids, and engines are to change only odd ones. So the result
    does not depend on their order, and yet both have rows in the same files.
    """

    def __init__(self, project, **options):
        self._project = project
        self._source = project.source
        self._transactions = 0
        self._stop = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._source.run(
            "CREATE TABLE orders (id int PRIMARY KEY, amount int, note text)",
            "INSERT INTO orders SELECT i, i, 'first' FROM generate_series(1, 2000) i",
        )
        project.configure(**{"mode": "live", "commit_every": "1s"} | options)
        project.sync()
        reader = create_credential(project, "watcher", "reader")
        self.server = project.serve()
        self._client = RestClient(self.server.port).log_in(reader)

    def __enter__(self):
        self._changes = self._thread.submit(self._change, self._source.connect().cursor())
        self.wait_for_commit()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.shutdown()

    def _change(self, cursor):
        while not self._stop.wait(1 / TRANSACTIONS_PER_SECOND):
            step = self._transactions
            cursor.execute(
                f"UPDATE orders SET amount = amount + 1 WHERE id % 200 = {step * 2 % 200};"
                f"DELETE FROM orders WHERE id = {step * 14 % 2000};"
                f"INSERT INTO orders VALUES ({10_000 + step * 2}, 0, 'later')"
            )
            self._transactions += 1

    def metadata(self):
        """Empty while there is no such table."""
        return self._client.get(table_path(*NAME.split("."))).json.get("metadata", {})

    def wait_for_commit(self):
        def last_commit():
            return self.metadata().get("last-sequence-number", 0)

        before = last_commit()
        self.server.wait_until(lambda: last_commit() > before, "Tarn to commit")

    def wait_until_commit_is_overdue(self):
        goal = self._transactions + 2 * TRANSACTIONS_PER_SECOND
        self.server.wait_until(lambda: self._transactions >= goal, "changes in the source")

    def finish(self, statements=()):
        """Lets the lake catch up, and asserts that it has the source's rows as they would be after
        `statements`, which call the table `{t}`. Returns those rows.
        """
        self._stop.set()
        self._changes.result()
        self._project.sync()
        self._source.run(
            "CREATE TEMP TABLE expected AS SELECT *, now() AS _fivetran_synced FROM orders",
            *(statement.format(t="expected") for statement in statements),
        )
        expected = self._source.query("SELECT id, amount, note FROM expected ORDER BY id")
        table = StaticTable.from_metadata(self._project.tables()[NAME]["metadata_location"])
        assert _as_tuples(present_rows(table)) == expected
        present = "WHERE NOT _fivetran_deleted" if self._project.options["mode"] != "live" else ""
        assert _as_tuples(self._project.json("sql", f"FROM {NAME} {present}")) == expected
        self.server.stop()
        return expected


def _as_tuples(rows):
    return sorted((row["id"], row["amount"], row["note"]) for row in rows)
