"""One day's rows and `count(*)` on a table of 100,000 files, against the same on 100 files."""

import statistics
from functools import partial

import duckdb
import psycopg2

import daily_table
from answers import Engine, Rows, checked_seconds
from daily_table import FILES_A_DAY, FIRST_DAY, ROWS_A_FILE
from measurement import MemoryWatch
from query_lake import Lake, prepared
from report import Line, milliseconds, note, print_table
from rest_client import open_catalog
from workbench import Workbench

DAYS = 1000
SMALL, LARGE = "daily.small", "daily.large"
ONE_DAY = f"SELECT count(*), sum(n) FROM {{}} WHERE day = DATE '{FIRST_DAY}'"
COUNT = "SELECT count(*) FROM {}"
# An engine that opens every file would take most of an hour on MinIO.
LIMIT_SECONDS = 30


def main(bench: Workbench) -> None:
    days, runs = bench.options.scaled(DAYS), bench.options.runs
    rows_a_day = FILES_A_DAY * ROWS_A_FILE
    one_day = [[rows_a_day, FILES_A_DAY * sum(daily_table.values(0))]]
    cases = {
        "One day": (ONE_DAY, one_day, one_day),
        "`count(*)`": (COUNT, [[rows_a_day]], [[days * rows_a_day]]),
    }
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, f"large-table-{days}", storage, partial(_build, days)) as lake:
            lake.project.configure_sql(timeout=f"{LIMIT_SECONDS}s")
            scan = lake.scans()[LARGE]
            for name, (query, small_answer, answer) in cases.items():
                small, small_memory = _in_tarn(lake, query.format(SMALL), small_answer, runs)
                large, memory = _in_tarn(lake, query.format(LARGE), answer, runs)
                peer = _in_peer(lake, query.format(scan), answer, runs)
                lines += [
                    {
                        "Lake": lake.storage,
                        "Query": name,
                        "Run": run,
                        f"{FILES_A_DAY} files": _time(small.get(run)),
                        f"{days * FILES_A_DAY:,} files": _time(large.get(run)),
                        "Ratio": f"{large[run] / small[run]:.2f}" if large and small else "",
                        "Peak memory": f"{small_memory:,.0f} MB, {memory:,.0f} MB",
                        "Iceberg extension": _time(peer.get(run)),
                    }
                    for run in ("First, cold", "Repeated")
                ]
    print_table(f"Queries on the port. A repeated query's time is the median of {runs}.", lines)


def _build(days: int, lake: Lake) -> None:
    with lake.server() as server:
        catalog = open_catalog(
            server, lake.credential, **{"header.X-Iceberg-Access-Delegation": ""}
        )
        catalog.create_namespace("daily")
        daily_table.create(lake, catalog, SMALL, 1)
        daily_table.create(lake, catalog, LARGE, days)


def _times(engine: Engine, query: str, answer: Rows, runs: int) -> dict[str, float]:
    first, *later = (checked_seconds(engine, query, answer) for _ in range(1 + runs))
    return {"First, cold": first, "Repeated": statistics.median(later)}


def _in_tarn(lake: Lake, query: str, answer: Rows, runs: int) -> tuple[dict[str, float], float]:
    """The times, which are missing if the query reached the limit, and the peak memory."""
    with (
        lake.server(cold=True) as server,
        MemoryWatch(server.process.pid) as memory,
        lake.session(server) as port,
    ):
        try:
            times = _times(port, query, answer, runs)
        except psycopg2.errors.QueryCanceled as error:
            note(f"{query}: {error}")
            times = {}
    return times, memory.megabytes


def _in_peer(lake: Lake, query: str, answer: Rows, runs: int) -> dict[str, float]:
    with lake.iceberg_peer(LIMIT_SECONDS) as peer:
        try:
            return _times(peer, query, answer, runs)
        except duckdb.InterruptException:
            return {}


def _time(seconds: float | None) -> str:
    return f"over {LIMIT_SECONDS} s" if seconds is None else milliseconds(seconds)
