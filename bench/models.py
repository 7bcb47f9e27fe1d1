"""A join with an aggregate: what 10,000 changes cost at two sizes, and how far it trails."""

import bisect
import sqlite3
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import sql_client
from catalog_watch import CatalogWatch, Commit
from measurement import MemoryWatch, measure, percentile
from process_tree import cpu_seconds
from report import note, print_table
from steady_load import CHANGES_PER_TRANSACTION, churn_for, churn_once
from tarn_project import Project
from workbench import TABLE, Workbench, run, tarn

FACTOR = 10
NEWEST_ROWS = 100_000
REPEATS_PER_RUN = 3
POLL_SECONDS = 0.002
MODEL = "analytics.revenue"
QUERY = f"""
    SELECT c.segment, o.ordered_on, count(*) AS orders, sum(o.amount) AS revenue
    FROM {TABLE} o JOIN main.customers c ON c.id = o.customer_id
    GROUP BY ALL
"""
CUSTOMERS = """
    CREATE TABLE customers AS
    SELECT i::INT AS id, 'segment ' || hash(i) % 10 AS segment FROM range(1000000) r(i)
"""
# The columns of orders.sql.
ORDERS = """
    SELECT i AS id, (hash(i) % 1000000)::INT AS customer_id,
           ['new', 'paid', 'shipped', 'returned'][1 + (hash(i, 1) % 4)::INT] AS status,
           ['DE', 'US', 'JP', 'BR'][1 + (hash(i, 2) % 4)::INT] AS country,
           (1 + hash(i, 3) % 20)::INT AS quantity,
           (hash(i, 4) % 500000 / 100)::DECIMAL(12, 2) AS amount,
           CASE WHEN i % 3 = 0 THEN hash(i, 5) % 1000 / 1000 END AS discount, i % 17 = 0 AS is_gift,
           DATE '2024-01-01' + (i // 10000)::INT AS ordered_on,
           make_timestamptz(1704067200000000 + i * 8640000) AS created_at, created_at AS updated_at,
           md5(i::TEXT)::UUID AS token, 'user' || customer_id || '@example.com' AS email,
           CASE WHEN i % 4 <> 0 THEN 'Leave at door ' || hash(i, 6) END AS note
    FROM range({}, {}) r(i)
"""


class CursorWatch:
    """The snapshot of `orders` that the model has reached, from the state database."""

    def __init__(self, project: Project) -> None:
        self._state = sqlite3.connect(project.folder / ".tarn/state.db")

    def close(self) -> None:
        self._state.close()

    def read(self) -> int:
        query = "SELECT snapshot_id FROM cursors JOIN tables ON id = table_id WHERE name = 'orders'"
        return int(self._state.execute(query).fetchone()[0])


def changes(rows: int, repeat: int) -> str:
    """6,000 updates and 1,000 deletes spread over the newest rows, and 3,000 inserts."""
    newest = f"id >= {rows - NEWEST_ROWS} AND id < {rows}"
    first = rows + 3000 * repeat
    return f"""
        UPDATE {TABLE} SET amount = amount + 1 WHERE {newest} AND id % 100 < 6;
        DELETE FROM {TABLE} WHERE {newest} AND id % 100 = {6 + repeat};
        INSERT INTO {TABLE} {ORDERS.format(first, first + 3000)}
    """


def timed(connection: Any, statement: str) -> float:
    started = time.perf_counter()
    sql_client.run(connection, statement)
    return time.perf_counter() - started


def check_model(project: Project) -> None:
    differing = (
        f"FROM (({QUERY}) EXCEPT ALL FROM {MODEL}) UNION ALL (FROM {MODEL} EXCEPT ALL ({QUERY}))"
    )
    if project.json("sql", differing):
        sys.exit("error: the model differs from its query")


def apply_changes(project: Project, rows: int, repeats: int) -> dict[str, float]:
    """Median seconds."""
    built = measure(tarn(project, "sync"))
    server = project.serve()
    applied = []
    with (
        closing(sql_client.connect(project, server)) as connection,
        closing(CursorWatch(project)) as cursor,
    ):
        # The first builds the key indexes.
        for repeat in range(repeats + 1):
            before = cursor.read()
            sql_client.run(connection, changes(rows, repeat))
            started = time.perf_counter()
            while cursor.read() == before:
                time.sleep(POLL_SECONDS)
            applied.append(time.perf_counter() - started)
            time.sleep(1)
        recomputed = [
            timed(connection, f"SELECT count(*), sum(revenue), sum(orders) FROM ({QUERY})")
            for _ in range(3)
        ]
    server.stop()
    check_model(project)
    run(tarn(project, "sql", changes(rows, repeats + 1)))
    return {
        "Applying": statistics.median(applied[1:]),
        "The query alone": statistics.median(recomputed),
        "A new `tarn sync`": measure(tarn(project, "sync")).seconds,
        "Its first build": built.seconds,
    }


def growth(bench: Workbench) -> None:
    results = {}
    for rows in (bench.options.rows, bench.options.rows * FACTOR):
        with bench.project() as project:
            note(f"model-growth: {rows:,} rows")
            load = f"CREATE SCHEMA shop_public; CREATE TABLE {TABLE} AS {ORDERS.format(0, rows)}"
            run(tarn(project, "sql", f"{CUSTOMERS}; {load}"))
            project.configure_model(MODEL, QUERY)
            results[rows] = apply_changes(project, rows, bench.options.runs * REPEATS_PER_RUN)
    least = results[bench.options.rows]["Applying"]
    print_table(
        "A model: from the commit of 10,000 changes to its own, under `tarn serve`.",
        [
            {"Rows": f"{rows:,}"}
            | {name: f"{seconds * 1000:,.0f} ms" for name, seconds in times.items()}
            | {
                "Growth": f"{times['Applying'] / least:.2f}",
                "Faster than the query": f"{times['The query alone'] / times['Applying']:.1f}",
            }
            for rows, times in results.items()
        ],
    )


def lag(bench: Workbench) -> None:
    seconds = bench.options.seconds
    with bench.project(bench.source, mode="live", commit_every="1s") as project:
        run(tarn(project, "sql", CUSTOMERS))
        project.configure_model(MODEL, QUERY)
        run(tarn(project, "sync"))
        churn_once(bench.source)
        run(tarn(project, "sync"))
        bench.source.run("CHECKPOINT")
        note(f"model-lag: {seconds} s")
        server = project.serve()
        pid = server.process.pid
        commits: list[Commit] = []
        reached: list[tuple[float, int]] = []
        with (
            closing(CatalogWatch(project)) as watch,
            closing(CursorWatch(project)) as cursor,
            MemoryWatch(pid) as memory,
            ThreadPoolExecutor(1) as pool,
        ):
            cpu_before, started = cpu_seconds(pid), time.perf_counter()
            load = pool.submit(churn_for, bench.source, seconds)
            while not load.done() or reached[-1][1] != commits[-1].snapshot["snapshot-id"]:
                reached.append((time.perf_counter(), cursor.read()))
                commits += watch.new_commits()
                time.sleep(0.01)
            cores = (cpu_seconds(pid) - cpu_before) / (time.perf_counter() - started)
        server.stop()
        run(tarn(project, "sync"))
        check_model(project)

    place = {commit.snapshot["snapshot-id"]: index for index, commit in enumerate(commits)}
    places = [place.get(snapshot, -1) for _, snapshot in reached]
    delays = [
        reached[bisect.bisect_left(places, index)][0] - commit.seen_at
        for index, commit in enumerate(commits)
        if not commit.is_compaction
    ]
    transactions = load.result()
    rate = len(transactions) * CHANGES_PER_TRANSACTION / (transactions[-1].committed_at - started)
    row = {
        "Changes a second": f"{rate:,.0f}",
        "p50": f"{percentile(delays, 50):.2f} s",
        "p99": f"{percentile(delays, 99):.2f} s",
        "Tarn's cores": f"{cores:.2f}",
        "Peak anonymous": f"{memory.anonymous_megabytes:.0f} MB",
    }
    print_table(f"A model's lag behind the commits of its input, over {seconds} s.", [row])
