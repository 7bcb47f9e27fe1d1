"""`tarn load` of a large CSV and a large JSON Lines file, beside DuckDB's COPY to Parquet."""

import statistics
import sys
import time
from pathlib import Path

from manifests import DATA, CurrentSnapshot
from measurement import measure
from report import note, print_table
from tarn_project import Project
from workbench import AGGREGATE, Workbench, open_duckdb, tarn

ORDERS = """
    SELECT i AS id, (hash(i) % 100000)::BIGINT AS customer_id,
           ['new', 'paid', 'sent', 'back'][1 + i % 4] AS status,
           (hash(i, 1) % 400000) / 4 AS amount, 1 + i % 9 AS quantity,
           if(i % 3 = 0, i % 50 / 100, NULL) AS discount, i % 7 = 0 AS gift,
           'person' || hash(i, 2) % 1000000 || '@example.com' AS email, md5(i::TEXT) AS note,
           DATE '2024-01-01' + (i % 700)::INT AS ordered_on,
           TIMESTAMP '2024-01-01' + to_seconds(i) AS updated_at
    FROM range({}) AS numbers(i)
"""
SAMPLE_ROWS = 1_000_000
SMALL_FILES = 100_000


def write_orders(project: Project, path: Path, megabytes: int) -> None:
    with open_duckdb(project) as engine:
        engine.execute(f"COPY ({ORDERS.format(SAMPLE_ROWS)}) TO '{path}'")
        rows = SAMPLE_ROWS * megabytes * 2**20 // path.stat().st_size
        engine.execute(f"COPY ({ORDERS.format(rows)}) TO '{path}'")


def load_large(bench: Workbench, name: str) -> dict[str, object]:
    with bench.project() as project:
        path, copy = project.folder / name, project.folder / "copy.parquet"
        note(f"writing {name}")
        write_orders(project, path, bench.options.file_megabytes)
        ours, theirs = [], []
        for run in range(bench.options.runs):
            ours.append(measure(tarn(project, "load", str(path), f"raw.orders_{run}")))
            with open_duckdb(project) as engine:
                started = time.perf_counter()
                engine.execute(f"COPY (FROM '{path}') TO '{copy}' (COMPRESSION zstd)")
                theirs.append(time.perf_counter() - started)
        current = CurrentSnapshot(project.tables()["raw.orders_0"]["metadata_location"])
        with open_duckdb(project) as engine:
            in_lake, in_copy = (
                engine.execute(AGGREGATE.format(f"read_parquet({files})")).fetchall()
                for files in ([file["file_path"] for file in current.files(DATA)], [str(copy)])
            )
        if in_lake != in_copy:
            sys.exit(f"error: the lake has\n  {in_lake}\nand DuckDB's copy\n  {in_copy}")
        seconds, baseline = statistics.median(m.seconds for m in ours), statistics.median(theirs)
        return {
            "File": f"{name}, {path.stat().st_size / 2**20:,.0f} MB",
            "Tarn": f"{seconds:.2f} s",
            "DuckDB": f"{baseline:.2f} s",
            "Ratio": f"{seconds / baseline:.2f}",
            "Peak RSS": f"{max(m.peak_megabytes for m in ours):.0f} MB",
        }


def poll_small(bench: Workbench) -> list[dict[str, object]]:
    with bench.project(type="files", path="drop", table="orders") as project:
        for n in range(SMALL_FILES):
            path = project.folder / f"drop/{n // 1000}/{n}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"id,status\n{n},paid\n")
        syncs = {name: measure(tarn(project, "sync")) for name in ("First", "With no change")}
        if project.tables()["shop.orders"]["rows"] != SMALL_FILES:
            sys.exit("error: the lake does not have one row for each file")
    return [
        {"Sync": name, "Time": f"{m.seconds:.2f} s", "Peak RSS": f"{m.peak_megabytes:.0f} MB"}
        for name, m in syncs.items()
    ]


def main(bench: Workbench) -> None:
    loads = [load_large(bench, name) for name in ("orders.csv", "orders.jsonl")]
    print_table(f"Loading a file, medians of {bench.options.runs}.", loads)
    print_table(f"A folder of {SMALL_FILES:,} files.", poll_small(bench))
