"""`LIMIT 1` on many full files with one deleted row in each, against the same with none deleted."""

import statistics
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from answers import Rows, expect, timed
from measurement import MemoryWatch, measure
from process_tree import cpu_seconds
from query_lake import Lake, prepared
from report import Line, against, milliseconds, note, print_table
from workbench import Workbench, tarn

FILES = 100
ROWS_A_FILE = 2_000_000
INTACT, WITH_DELETES = "main.intact", "main.with_deletes"
QUERY = "SELECT id, n FROM {} LIMIT 1"
ID_FIELD = 1
TARGET = 1.3
REPEATS_PER_RUN = 3
POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def main(bench: Workbench) -> None:
    files, runs = bench.options.scaled(FILES), bench.options.runs
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, f"first-row-{files}", storage, partial(_build, files)) as lake:
            lake.suspend_maintenance()
            ways: dict[str, Callable[[str], Cost]] = {
                "`tarn sql`, cold": partial(_by_command, lake, True),
                "`tarn sql`, cache kept": partial(_by_command, lake, False),
                "Port, warm": partial(_on_port, lake),
            }
            for way, cost in ways.items():
                repeats = runs if lake.store or "Port" in way else runs * REPEATS_PER_RUN
                rounds = [(cost(INTACT), cost(WITH_DELETES)) for _ in range(repeats)]
                lines.append({"Lake": lake.storage, "Through": way} | _compare(rounds))
            lines.append(_peer(lake))
    caption = f"`LIMIT 1` on {files} full files: none deleted, then one row of each. Medians."
    print_table(caption, lines)


def _build(files: int, lake: Lake) -> list[int]:
    """Returns the deleted ids: the first row of every other file, and the last row of the rest."""
    rows = f"SELECT range AS id, (range % 1000)::int AS n FROM range({files * ROWS_A_FILE})"
    lake.sql(f"CREATE TABLE {INTACT} AS {rows}; CREATE TABLE {WITH_DELETES} AS {rows}")
    written = [task.file for task in lake.project.iceberg_table(WITH_DELETES).scan().plan_files()]
    written.sort(key=lambda file: struct.unpack("<q", file.lower_bounds[ID_FIELD]))
    ids = [
        struct.unpack("<q", (file.upper_bounds if number % 2 else file.lower_bounds)[ID_FIELD])[0]
        for number, file in enumerate(written)
    ]
    lake.sql(f"DELETE FROM {WITH_DELETES} WHERE id IN ({', '.join(map(str, ids))})")
    counts = 'SELECT count(*) FROM main."with_deletes$files" WHERE deleted_rows = 1'
    expect(counts, lake.sql(counts), [[len(ids)]])
    if len(ids) != files:
        note(f"warning: Tarn wrote {len(ids)} files and not {files}, so some are not full")
    return ids


def _check(lake: Lake, table: str, rows: Rows) -> None:
    [(key, n)] = rows
    if int(n) != int(key) % 1000 or (table == WITH_DELETES and int(key) in lake.facts):
        sys.exit(f"error: {table} has no row {rows}")


def _by_command(lake: Lake, cold: bool, table: str) -> Cost:
    """Of the whole process. An earlier run checks the result, and fills the cache."""
    _check(lake, table, lake.sql(QUERY.format(table)))
    if cold:
        lake.clear_cache()
    run = measure(tarn(lake.project, "sql", QUERY.format(table)), POLL_SECONDS)
    return Cost(run.seconds, run.cpu_seconds, run.peak_megabytes)


def _on_port(lake: Lake, table: str) -> Cost:
    """Each table has a server of its own, so that the peak memory is that table's."""
    with (
        lake.server() as server,
        MemoryWatch(server.process.pid) as memory,
        lake.session(server) as port,
    ):
        port(QUERY.format(table))
        before = cpu_seconds(server.process.pid)
        runs = [timed(port, QUERY.format(table)) for _ in range(REPEATS_PER_RUN)]
        cpu = (cpu_seconds(server.process.pid) - before) / len(runs)
    for _, rows in runs:
        _check(lake, table, rows)
    return Cost(statistics.median(seconds for seconds, _ in runs), cpu, memory.megabytes)


def _peer(lake: Lake) -> Line:
    times, scans = [], lake.scans()
    with lake.iceberg_peer() as peer:
        for table in (INTACT, WITH_DELETES):
            runs = [timed(peer, QUERY.format(scans[table])) for _ in range(1 + REPEATS_PER_RUN)]
            _check(lake, table, runs[-1][1])
            times.append(milliseconds(statistics.median(seconds for seconds, _ in runs[1:])))
    return {"Lake": lake.storage, "Through": "Iceberg extension, warm", "Time": ", ".join(times)}


def _compare(rounds: list[tuple[Cost, Cost]]) -> Line:
    intact, with_deletes = (
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.cpu_seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    )
    return {
        "Time": f"{milliseconds(intact.seconds)}, {milliseconds(with_deletes.seconds)}",
        "CPU": f"{milliseconds(intact.cpu_seconds)}, {milliseconds(with_deletes.cpu_seconds)}",
        "Ratio of CPU": against(with_deletes.cpu_seconds / intact.cpu_seconds, TARGET),
        "Memory": f"{intact.megabytes:.0f} MB, {with_deletes.megabytes:.0f} MB",
        "Ratio of memory": against(with_deletes.megabytes / intact.megabytes, TARGET),
    }
