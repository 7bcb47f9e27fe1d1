"""Aggregates on a table under churn, against plain Parquet and DuckDB's Iceberg extension."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from answers import Engine, checked_seconds, medians, warm_medians
from postgres_server import FAST_SETTINGS, PostgresServer
from query_lake import Lake, prepared
from report import Line, against, milliseconds, note, print_table
from source_database import Source
from steady_load import churn_for
from workbench import AGGREGATE, SERVER_SETTINGS, Workbench, psql, run

# The fewer columns a query reads, the more the deletes and the metadata weigh.
NARROW, WIDE = "2 columns", "8 columns"
CHURNED, MAINTAINED = "Under churn", "Maintained"
PLAIN_TARGETS = {
    (CHURNED, NARROW): 1.4,
    (CHURNED, WIDE): 2,
    (MAINTAINED, NARROW): 1.2,
    (MAINTAINED, WIDE): 1.2,
}
ICEBERG_TARGETS = {(CHURNED, NARROW): 0.4}
# The timings are short, so they are repeated more often than other jobs'.
REPEATS_PER_RUN = 3


@dataclass(frozen=True)
class Shape:
    # Also the name of the script that creates the table and its procedure `churn`.
    table: str
    mode: str
    queries: dict[str, str]

    @property
    def lake_table(self) -> str:
        return f"shop_public.{self.table}"

    def query(self, name: str, table: str) -> str:
        present = " WHERE NOT _fivetran_deleted" if self.mode == "soft_delete" else ""
        return self.queries[name].format(table + present)


ORDERS = Shape(
    "orders",
    "soft_delete",
    {NARROW: "SELECT status, count(*), sum(amount) FROM {} GROUP BY 1 ORDER BY 1", WIDE: AGGREGATE},
)
READINGS = Shape(
    "readings",
    "live",
    {NARROW: "SELECT sensor, count(*), avg(celsius) FROM {} GROUP BY 1 ORDER BY 1"},
)


def main(shape: Shape, bench: Workbench) -> None:
    rows, seconds, runs = bench.options.rows, bench.options.seconds, bench.options.runs
    build = partial(_build, shape, rows, seconds)
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, f"{shape.table}-{rows}-{seconds}s", storage, build) as lake:
            lake.suspend_maintenance()
            churned = Comparison(lake, shape, CHURNED)
            lines += churned.warm(runs * REPEATS_PER_RUN)
            lines += churned.cold(runs if lake.store else runs * REPEATS_PER_RUN)
            churned.check_files_are_unchanged()
            if lake.store:
                continue
            lake.maintain()
            lines += Comparison(lake, shape, MAINTAINED).warm(runs * REPEATS_PER_RUN)
    print_table(f"Aggregates on {rows:,} {shape.table} after {seconds} s of churn. Medians.", lines)


def _build(shape: Shape, rows: int, seconds: int, lake: Lake) -> Any:
    """Returns PostgreSQL's answer to each query."""
    script = Path(__file__).with_name(f"{shape.table}.sql")
    with PostgresServer(SERVER_SETTINGS | FAST_SETTINGS) as postgres, Source(postgres) as source:
        run(psql(source, "-v", f"rows={rows}", "-f", script))
        with (
            lake.syncing(source, mode=shape.mode, commit_every="1s"),
            lake.server() as server,
            lake.session(server) as port,
        ):
            note(f"churn for {seconds} s")
            last = churn_for(source, seconds, shape.table)[-1].highest_id
            arrived = f"SELECT id FROM {shape.lake_table} WHERE id = {last}"
            server.wait_until(lambda: port(arrived), "the last commit")
        answers = {name: source.query(q.format(shape.table)) for name, q in shape.queries.items()}
    with lake.iceberg_peer() as peer:
        scan = lake.scans()[shape.lake_table]
        peer(f"COPY (FROM {scan}) TO '{lake.outside}/plain.parquet' (COMPRESSION zstd)")
    return answers


class Comparison:
    def __init__(self, lake: Lake, shape: Shape, state: str) -> None:
        self._lake, self._shape, self._state = lake, shape, state
        self._table = lake.project.tables()[shape.lake_table]
        self._plain = f"'{lake.outside}/plain.parquet'"
        self._scan = lake.scans()[shape.lake_table]

    def warm(self, repeats: int) -> list[Line]:
        """Each engine keeps one connection."""
        lake, lines = self._lake, []
        with lake.port() as port, lake.peer() as plain, lake.iceberg_peer() as iceberg:
            for name in self._shape.queries:
                trials = {
                    "port": partial(self._time, port, self._shape.lake_table, name),
                    "plain": partial(self._time, plain, self._plain, name),
                    "iceberg": partial(self._time, iceberg, self._scan, name),
                }
                times = warm_medians(repeats, trials)
                lines.append(self._line(name, "Port, warm", times["port"], times))
        return lines

    def cold(self, repeats: int) -> list[Line]:
        """Each run has a new process or a new DuckDB, whose start does not count."""
        lake, table = self._lake, self._shape.lake_table

        def first(start: Callable[[], AbstractContextManager[Engine]], source: str) -> float:
            with start() as engine:
                return self._time(engine, source, NARROW)

        def command(cold: bool) -> float:
            if cold:
                lake.clear_cache()
            return self._time(lake.sql, table, NARROW)

        times = medians(
            repeats,
            {
                "port": partial(first, partial(lake.port, cold=True), table),
                "start": partial(checked_seconds, lake.sql, "SELECT 1", [[1]]),
                "cold": partial(command, cold=True),
                "cached": partial(command, cold=False),
                "plain": partial(first, lake.peer, self._plain),
                "iceberg": partial(first, lake.iceberg_peer, self._scan),
            },
        )
        cold, cached = (times[each] - times["start"] for each in ("cold", "cached"))
        return [
            self._line(NARROW, "Port, cold", times["port"], times),
            self._line(NARROW, "`tarn sql`, cold", cold, times),
            # A new DuckDB has no copy of remote files, so on MinIO it would be no fair peer.
            self._line(NARROW, "`tarn sql`, cache kept", cached, None if lake.store else times),
        ]

    def check_files_are_unchanged(self) -> None:
        if self._lake.scans()[self._shape.lake_table] != self._scan:
            sys.exit("error: the table changed, so Tarn and its peer read different files")

    def _time(self, engine: Engine, table: str, name: str) -> float:
        return checked_seconds(engine, self._shape.query(name, table), self._lake.facts[name])

    def _line(self, name: str, how: str, seconds: float, peers: dict[str, float] | None) -> Line:
        files = f"{self._table['data_files']} data and {self._table['delete_files']} delete files"
        line: Line = {
            "Lake": self._lake.storage,
            "Table": f"{self._state}: {files}",
            "Query": name,
            "Through": how,
            "Tarn": milliseconds(seconds),
        }
        if not peers:
            return line
        case = self._state, name
        return line | {
            "Plain Parquet": milliseconds(peers["plain"]),
            "Ratio to plain": against(seconds / peers["plain"], PLAIN_TARGETS.get(case)),
            "Iceberg extension": milliseconds(peers["iceberg"]),
            "Ratio to it": against(seconds / peers["iceberg"], ICEBERG_TARGETS.get(case)),
        }
