"""Aggregates through `tarn sql`, against DuckDB on the same rows in one plain Parquet file."""

import statistics
import time

from measurement import measure
from report import note, print_table
from steady_load import churn_for
from tarn_project import Project
from workbench import AGGREGATE, TABLE, Workbench, check, lake_rows, open_duckdb, run, tarn

# The fewer columns a query reads, the more the deletes and the metadata weigh.
QUERIES = {
    "2 columns": "SELECT status, count(*), sum(amount) FROM {} GROUP BY status",
    "8 columns": AGGREGATE,
}
PRESENT = "{} WHERE NOT _fivetran_deleted"
# The timings are short, so they are repeated more often than other jobs'.
REPEATS_PER_RUN = 3


def main(bench: Workbench) -> None:
    seconds, repeats = bench.options.seconds, bench.options.runs * REPEATS_PER_RUN
    with bench.project(bench.source, commit_every="1s") as project:
        run(tarn(project, "sync"))
        note(f"query: churn for {seconds} s")
        server = project.serve()
        churn_for(project.source, seconds)
        # The files stay as the churn left them, and the queries have the cores to themselves.
        server.stop()
        lines = compare(project, "under churn", repeats)
        run(tarn(project, "sync"))
        run(tarn(project, "maintain"))
        lines += compare(project, "after `tarn maintain`", repeats)
        print_table(f"Queries, less the time of `SELECT 1`. Medians of {repeats}.", lines)
        check(project)


def compare(project: Project, state: str, repeats: int) -> list[dict[str, object]]:
    plain = project.folder / "plain.parquet"
    with open_duckdb(project) as engine:
        engine.execute(f"COPY ({lake_rows(project)}) TO '{plain}' (COMPRESSION zstd)")
    table = project.tables()[TABLE]
    lines: list[dict[str, object]] = []
    for name, query in QUERIES.items():
        rounds = [
            (
                measure(tarn(project, "sql", "SELECT 1")).seconds,
                measure(tarn(project, "sql", query.format(PRESENT.format(TABLE)))).seconds,
                time_duckdb(project, query.format(PRESENT.format(f"'{plain}'"))),
            )
            for _ in range(repeats)
        ]
        start, whole, baseline = map(statistics.median, zip(*rounds, strict=True))
        lines.append(
            {
                "Table": state,
                "Files": f"{table['data_files']} data, {table['delete_files']} delete",
                "Query": name,
                "Tarn": f"{(whole - start) * 1000:.0f} ms",
                "DuckDB": f"{baseline * 1000:.0f} ms",
                "Ratio": f"{(whole - start) / baseline:.2f}",
                "Process start": f"{start * 1000:.0f} ms",
            }
        )
    return lines


def time_duckdb(project: Project, query: str) -> float:
    """In a new database, so that like `tarn sql` it has cached nothing."""
    with open_duckdb(project) as engine:
        started = time.perf_counter()
        engine.execute(query).fetchall()
        return time.perf_counter() - started
