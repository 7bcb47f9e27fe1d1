"""TPC-H through the SQL port, against DuckDB on the same Parquet files, and trivial statements."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from functools import partial
from typing import Any

import duckdb

import sql_client
from manifests import DATA, CurrentSnapshot
from measurement import measure
from postgres_server import CHECKOUT, FAST_SETTINGS, PostgresServer
from report import note, print_table
from source_database import Source
from tarn_project import Project
from workbench import Workbench, open_duckdb, run, tarn

PACKAGES = CHECKOUT / "build/env-bench"
NAMESPACE = "tpch"
TRIVIAL_STATEMENTS = {"`SELECT 1`": "SELECT 1", "A one-row INSERT": "INSERT INTO log VALUES (1)"}
TRIVIAL_REPEATS_PER_RUN = 7

type Rows = list[tuple[Any, ...]]
type Engine = Callable[[str], Rows]


def main(bench: Workbench) -> None:
    scale, runs = bench.options.scale, bench.options.runs
    with (
        PostgresServer(FAST_SETTINGS) as postgres,
        Source(postgres) as source,
        bench.project(source) as project,
    ):
        project.remove_connection()
        queries, answers = load(project, scale)
        server = project.serve()
        with closing(sql_client.connect(project, server)) as port, open_duckdb(project) as plain:
            lake = partial(sql_client.run, port)
            time_trivial_statements(project, lake, runs * TRIVIAL_REPEATS_PER_RUN)
            lake(f"USE {NAMESPACE}")
            define_views(project, plain)
            seconds = {
                number: compare(number, query, lake, plain, answers.get(number), runs)
                for number, query in queries.items()
            }
        server.stop()
    totals = [sum(column) for column in zip(*seconds.values(), strict=True)]
    lines = [line(str(number), *pair) for number, pair in seconds.items()] + [line("All", *totals)]
    print_table(f"TPC-H at scale factor {scale:g}. Medians of {runs}.", lines)


def load(project: Project, scale: float) -> tuple[dict[int, str], dict[int, str]]:
    """Fills the lake. Returns the queries, and their answers if any are published for `scale`."""
    extension = next(PACKAGES.rglob("tpch.duckdb_extension"), None)
    if not extension:
        sys.exit(f"error: {PACKAGES} lacks the TPC-H extension\n  `make bench` installs it.")
    note(f"tpch: generating scale factor {scale:g}")
    staged = project.folder / "staged.parquet"
    run(tarn(project, "sql", f"CREATE SCHEMA {NAMESPACE}"))
    with open_duckdb(project) as generator:
        generator.load_extension(str(extension))
        generator.execute(f"CALL dbgen(sf = {scale})")
        for (table,) in generator.execute("SHOW TABLES").fetchall():
            generator.execute(f"COPY {table} TO '{staged}'")
            run(tarn(project, "sql", f"CREATE TABLE {NAMESPACE}.{table} AS FROM '{staged}'"))
        staged.unlink()
        queries = generator.execute("SELECT query_nr, query FROM tpch_queries()").fetchall()
        answers = generator.execute(
            f"SELECT query_nr, answer FROM tpch_answers() WHERE scale_factor = {scale}"
        ).fetchall()
    # Or the server would do it while the queries run, and take the baseline's files away.
    run(tarn(project, "maintain"))
    return dict(queries), dict(answers)


def define_views(project: Project, plain: duckdb.DuckDBPyConnection) -> None:
    for name, table in project.tables().items():
        if name.startswith(f"{NAMESPACE}."):
            files = CurrentSnapshot(table["metadata_location"]).files(DATA)
            paths = [file["file_path"] for file in files]
            plain.execute(f"CREATE VIEW {name.partition('.')[2]} AS FROM read_parquet({paths})")


def compare(
    number: int,
    query: str,
    lake: Engine,
    plain: duckdb.DuckDBPyConnection,
    answer: str | None,
    runs: int,
) -> tuple[float, float]:
    """Checks the result, which also warms both engines. Returns Tarn's seconds and DuckDB's."""

    def baseline(statement: str) -> Rows:
        return plain.execute(statement).fetchall()

    note(f"tpch: query {number}")
    rows = lake(query)
    expected = {"DuckDB's": baseline(query)}
    if answer:
        expected["the published one"] = [tuple(row.split("|")) for row in answer.splitlines()[1:]]
    for whose, other in expected.items():
        if not same_rows(rows, other):
            sys.exit(f"error: query {number} gives\n  {rows[:5]}\nand {whose} is\n  {other[:5]}")
    rounds = [(timed(lake, query), timed(baseline, query)) for _ in range(runs)]
    in_lake, in_duckdb = map(statistics.median, zip(*rounds, strict=True))
    return in_lake, in_duckdb


def same_rows(rows: Rows, expected: Rows) -> bool:
    return list(map(len, rows)) == list(map(len, expected)) and all(
        all(map(same_cell, row, other)) for row, other in zip(rows, expected, strict=True)
    )


def same_cell(cell: Any, expected: Any) -> bool:
    """`expected` may be text. A floating-point sum depends on the order of its terms."""
    if cell is None or expected is None:
        return cell is None and expected in (None, "", "NULL")
    if isinstance(cell, float):
        return math.isclose(cell, float(expected), rel_tol=1e-9)
    if isinstance(cell, int | Decimal):
        return cell == Decimal(expected)
    return str(cell) == str(expected)


def timed(engine: Engine, statement: str) -> float:
    started = time.perf_counter()
    engine(statement)
    return time.perf_counter() - started


def line(query: str, in_lake: float, in_duckdb: float) -> dict[str, str]:
    return {
        "Query": query,
        "Tarn": f"{in_lake * 1000:,.0f} ms",
        "DuckDB": f"{in_duckdb * 1000:,.0f} ms",
        "Ratio": f"{in_lake / in_duckdb:.2f}",
    }


def time_trivial_statements(project: Project, lake: Engine, repeats: int) -> None:
    def median_ms(once: Callable[[str], float], statement: str) -> str:
        return f"{statistics.median(once(statement) for _ in range(repeats)) * 1000:.1f} ms"

    def by_command(statement: str) -> float:
        return measure(tarn(project, "sql", statement)).seconds

    note("tpch: trivial statements")
    lake("CREATE TABLE log (n int)")
    lines = [
        {
            "Statement": name,
            "The port": median_ms(partial(timed, lake), statement),
            "`tarn sql`, with its start": median_ms(by_command, statement),
        }
        for name, statement in TRIVIAL_STATEMENTS.items()
    ]
    lake("DROP TABLE log")
    print_table(f"Trivial statements. Medians of {repeats}.", lines)
