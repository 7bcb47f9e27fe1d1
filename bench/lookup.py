"""One row by its key on the SQL port, for several kinds of key, with random keys."""

import random
import statistics
from functools import partial
from typing import Any

from answers import Engine, expect, timed
from measurement import percentile
from postgres_server import FAST_SETTINGS, PostgresServer
from query_lake import Lake, prepared
from report import Line, against, milliseconds, print_table
from source_database import Source
from workbench import SERVER_SETTINGS, TABLE, Workbench, load_orders, run, tarn

ROWS = 1_500_000
KEYS = 100
# The peer is slower, and only its median is reported.
PEER_KEYS = 15
ROUNDS_OF_CHANGES = 5
TARGET_MS = 5
# Every table has the same rows.
SYNCED = ["orders", "by_token", "by_email"]
CASES = {
    "Synced, integer key": (TABLE, "id"),
    "Synced, UUID key": ("shop_public.by_token", "token"),
    "Synced, text key": ("shop_public.by_email", "email"),
    "Made by SQL, integer key": ("main.orders", "id"),
}
# The columns that are compared with the source, and their places in a row.
CHECKED = {"id": 0, "status": 2, "amount": 5, "token": 11, "email": 12, "note": 13}


def main(bench: Workbench) -> None:
    rows = bench.options.scaled(ROWS)
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, f"lookup-{rows}", storage, partial(_build, rows)) as lake:
            lake.suspend_maintenance()
            # Warm first, while the cache still has what ingestion put there.
            warm = {case: _warm(lake, *CASES[case]) for case in CASES}
            for case, (table, key) in CASES.items():
                line: Line = {"Lake": lake.storage, "Table": case}
                lines.append(line | warm[case] | _cold(lake, table, key))
    print_table(f"`SELECT *` by key in {rows:,} rows, for {KEYS} random keys.", lines)


def _build(rows: int, lake: Lake) -> Any:
    """Returns random rows of the source, with the columns of `CHECKED`."""
    with PostgresServer(SERVER_SETTINGS | FAST_SETTINGS) as postgres, Source(postgres) as source:
        load_orders(source, rows)
        columns = ", ".join(source.column_names("orders"))
        unique = columns.replace("email", "left(md5(email), 8) || id || '@example.com' AS email")
        source.run(
            f"CREATE TABLE by_email AS SELECT {unique} FROM orders",
            "CREATE TABLE by_token AS TABLE by_email",
            "TRUNCATE orders; INSERT INTO orders TABLE by_email",
            "ALTER TABLE by_email ADD PRIMARY KEY (email)",
            "ALTER TABLE by_token ADD PRIMARY KEY (token)",
        )
        with lake.syncing(source):
            for number in range(ROUNDS_OF_CHANGES):
                for table in SYNCED:
                    source.run(
                        f"UPDATE {table} SET amount = amount + 1 WHERE id % 199 = {number}",
                        f"DELETE FROM {table} WHERE id % 997 = {number}",
                    )
                run(tarn(lake.project, "sync"))
        lake.sql(
            f"CREATE TABLE main.orders AS SELECT {columns} FROM {TABLE}"
            " WHERE NOT _fivetran_deleted ORDER BY id"
        )
        chance = random.Random(0)
        ids = chance.sample(range(1, rows + 1), min(rows, 2 * KEYS))
        found = source.query(f"SELECT {', '.join(CHECKED)} FROM orders WHERE id = ANY(%s)", [ids])
    chance.shuffle(found)
    return found[: KEYS + 1]


def _look_up(engine: Engine, table: str, key: str, row: list[Any]) -> float:
    value = row[list(CHECKED).index(key)]
    # DuckDB's Python client cannot return a timestamptz without a further package.
    columns = "COLUMNS(*)::VARCHAR" if table.startswith("iceberg_scan") else "*"
    statement = f"SELECT {columns} FROM {table} WHERE {key} = {value!r}"
    seconds, found = timed(engine, statement)
    expect(statement, [[each[place] for place in CHECKED.values()] for each in found], [row])
    return seconds


def _warm(lake: Lake, table: str, key: str) -> Line:
    """Each engine has read the whole table, but has never looked for these keys."""

    def times(engine: Engine, source: str, count: int) -> list[float]:
        engine(f"SELECT sum(hash(COLUMNS(*))) FROM {source}")
        return [_look_up(engine, source, key, row) for row in lake.facts[: count + 1]][1:]

    with lake.port() as port:
        in_tarn = times(port, table, KEYS)
    with lake.iceberg_peer() as peer:
        in_peer = times(peer, lake.scans()[table], PEER_KEYS)
    return {
        "Warm, p50": against(statistics.median(in_tarn) * 1000, TARGET_MS, " ms"),
        "Warm, p99": milliseconds(percentile(in_tarn, 99)),
        "Iceberg extension, p50": milliseconds(statistics.median(in_peer)),
    }


def _cold(lake: Lake, table: str, key: str) -> Line:
    with lake.port(cold=True) as port:
        in_tarn = _look_up(port, table, key, lake.facts[0])
    with lake.iceberg_peer() as peer:
        in_peer = _look_up(peer, lake.scans()[table], key, lake.facts[0])
    return {"Cold, once": milliseconds(in_tarn), "Iceberg extension, cold": milliseconds(in_peer)}
