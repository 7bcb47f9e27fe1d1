"""The time that a new session of the SQL port takes to log in and list many tables."""

import itertools
import statistics
import time
from functools import partial

from answers import Rows, expect
from query_lake import Lake, prepared
from report import Line, against, print_table
from tarn_project import Server
from workbench import Workbench

TABLES = {"local": 3000, "minio": 100}
TABLES_A_TRANSACTION = 100
COLUMNS = {
    "id": "1",
    "name": "'a'",
    "amount": "1.5",
    "seen": "now()",
    "is_new": "true",
}
TARGET_MS = 300
TABLES_QUERY = """
    SELECT table_name FROM information_schema.tables WHERE table_schema = 'many' ORDER BY 1
"""
COLUMNS_QUERY = """
    SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'many'
    ORDER BY table_name, ordinal_position
"""


def main(bench: Workbench) -> None:
    lines: list[Line] = []
    for storage in bench.options.storage:
        names = [f"t{number:05}" for number in range(bench.options.scaled(TABLES[storage]))]
        with prepared(bench, f"listing-{len(names)}", storage, partial(_build, names)) as lake:
            listings = {
                "Tables": (TABLES_QUERY, [[name] for name in names]),
                "Columns": (COLUMNS_QUERY, [[name, each] for name in names for each in COLUMNS]),
            }
            for what, (query, answer) in listings.items():
                line: Line = {"Lake": lake.storage, "Tables": f"{len(names):,}", "Lists": what}
                lines.append(line | _measure(lake, query, answer, bench.options.runs))
    print_table(f"A new session logs in and lists. Medians of {bench.options.runs}.", lines)


def _build(names: list[str], lake: Lake) -> None:
    row = ", ".join(f"{value} AS {column}" for column, value in COLUMNS.items())
    lake.sql("CREATE SCHEMA many")
    for batch in itertools.batched(names, TABLES_A_TRANSACTION, strict=False):
        creations = "".join(f"CREATE TABLE many.{name} AS SELECT {row};" for name in batch)
        lake.sql(f"BEGIN; {creations} COMMIT")


def _measure(lake: Lake, query: str, answer: Rows, runs: int) -> Line:
    def new_session(server: Server) -> float:
        started = time.perf_counter()
        with lake.session(server) as session:
            rows = session(query)
            seconds = time.perf_counter() - started
        expect(query, rows, answer)
        return seconds

    rounds = []
    for _ in range(runs):
        started = time.perf_counter()
        with lake.server(cold=True) as server:
            rounds.append((time.perf_counter() - started, new_session(server), new_session(server)))
    start, first, later = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
    return {
        "Server's start": f"{start:,.0f} ms",
        "First session, cold": against(first, TARGET_MS, " ms"),
        "A later session": against(later, TARGET_MS, " ms"),
    }
