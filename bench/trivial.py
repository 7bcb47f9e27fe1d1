"""The fixed cost of a statement, on an open connection and as a whole `tarn sql` process."""

import statistics

from answers import Engine, Rows, checked_seconds, expect
from query_lake import Lake, prepared
from report import Line, against, milliseconds, print_table
from workbench import Workbench

SELECT, INSERT = "SELECT 1", "INSERT INTO log VALUES (1)"
TARGETS_MS = {SELECT: 60, INSERT: None}
REPEATS_PER_RUN = 7


def main(bench: Workbench) -> None:
    repeats = bench.options.runs * REPEATS_PER_RUN

    def median(engine: Engine, statement: str, answer: Rows) -> float:
        return statistics.median(checked_seconds(engine, statement, answer) for _ in range(repeats))

    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, "trivial", storage, _build) as lake:
            # For an INSERT, the command prints the count of rows.
            as_process = {each: median(lake.sql, each, [[1]]) for each in TARGETS_MS}
            with lake.port() as port:
                on_port = {SELECT: median(port, SELECT, [[1]]), INSERT: median(port, INSERT, [])}
                expect(INSERT, port("SELECT count(*) FROM log"), [[2 * repeats]])
        lines += [
            {
                "Lake": lake.storage,
                "Statement": f"`{statement}`",
                "On the port": milliseconds(on_port[statement]),
                "As a process": against(as_process[statement] * 1000, target, " ms"),
            }
            for statement, target in TARGETS_MS.items()
        ]
    print_table(f"Trivial statements. Medians of {repeats}.", lines)


def _build(lake: Lake) -> None:
    lake.sql("CREATE TABLE log (n int)")
