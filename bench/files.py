"""`tarn load` of files of several shapes beside DuckDB's COPY to Parquet, and many small files."""

import gzip
import shutil
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from answers import expect
from manifests import DATA, CurrentSnapshot
from measurement import measure, median_of
from report import Line, against, note, print_table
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
SAMPLE_ROWS = 2000
SMALL_FILES = 100_000


@dataclass(frozen=True)
class FileShape:
    name: str
    # The file's text is this many times smaller than `--file-megabytes`.
    divisor: int = 4
    more_columns: str = ""
    # An expression over those columns, whose sum the check compares.
    summed: str = "0"
    target: float | None = None


REVIEW = (
    """'She wrote, "' || note || '", and then:' || chr(10) || 'fine, "thanks", ' || id AS review"""
)
MANY = ", ".join(
    f"'v' || hash(id, {n}) % 1000 AS c{n}" if n % 4 == 0 else f"hash(id, {n}) % 100000 AS c{n}"
    for n in range(1, 990)
)
NESTED = """
    {'address': {'city': 'city ' || id % 500, 'zip': id % 90000},
     'tags': ['a', status]} AS customer,
    [{'sku': note[1:n + 6], 'price': amount + n} FOR n IN range(1 + id % 4)] AS items
"""
IN_NESTED = "length(customer::JSON ->> '$.address.city') + json_array_length(items::JSON)"
SHAPES = {
    "csv": FileShape("orders.csv", 1, target=0.6),
    "jsonl": FileShape("orders.jsonl", 1, target=0.7),
    "quoted": FileShape("quoted.csv", more_columns=REVIEW, summed="hash(review) % 1000"),
    "wide": FileShape("wide.csv", more_columns=MANY, summed="c1 + length(c500) + c989"),
    "nested": FileShape("nested.jsonl", more_columns=NESTED, summed=IN_NESTED),
    "gzip": FileShape("orders.csv.gz"),
    "small": FileShape("small.csv", 10_000),
}
FOLDER = "folder"
NAMES = [*SHAPES, FOLDER]


def write_file(project: Project, shape: FileShape, megabytes: int) -> Path:
    note(f"writing {shape.name}")
    path = project.folder / shape.name
    plain = path.with_name(shape.name.removesuffix(".gz"))
    with open_duckdb(project) as engine:

        def write(rows: int) -> None:
            query = f"SELECT *, {shape.more_columns} FROM ({ORDERS.format(rows)})"
            engine.execute(f"COPY ({query}) TO '{plain}'")

        write(SAMPLE_ROWS)
        write(max(10, SAMPLE_ROWS * megabytes * 2**20 // shape.divisor // plain.stat().st_size))
    if path != plain:
        with plain.open("rb") as text, gzip.open(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(text, packed)
    return path


def copy_with_duckdb(project: Project, path: Path) -> tuple[float, float]:
    """Writes `copy.parquet` beside the file. Returns the time and the CPU time."""
    copy = path.with_name("copy.parquet")
    with open_duckdb(project) as engine:
        started, cpu = time.perf_counter(), time.process_time()
        engine.execute(f"COPY (FROM '{path}') TO '{copy}' (COMPRESSION zstd)")
        return time.perf_counter() - started, time.process_time() - cpu


def check_loads(project: Project, shape: FileShape) -> int:
    """Exits unless each table has the sums of DuckDB's copy. Returns the bytes of one table."""
    with open_duckdb(project) as engine:

        def sums(files: list[str]) -> list[Any]:
            rows = f"read_parquet({files})"
            more = engine.execute(f"SELECT sum({shape.summed}) FROM {rows}").fetchall()
            return engine.execute(AGGREGATE.format(rows)).fetchall() + more

        expected = sums([str(project.folder / "copy.parquet")])
        for name, table in project.tables().items():
            files = CurrentSnapshot(table["metadata_location"]).files(DATA)
            expect(f"{name}, from {shape.name}", sums([f["file_path"] for f in files]), expected)
    return int(table["bytes"])


def load(bench: Workbench, shape: FileShape) -> Line:
    with bench.project() as project:
        path = write_file(project, shape, bench.options.file_megabytes)
        runs, theirs = [], []
        for run in range(bench.options.runs):
            runs.append(measure(tarn(project, "load", str(path), f"raw.orders_{run}")))
            theirs.append(copy_with_duckdb(project, path))
        stored = check_loads(project, shape)
        ours = median_of(runs)
        seconds, cpu = map(statistics.median, zip(*theirs, strict=True))
        return {
            "File": f"{shape.name}, {path.stat().st_size / 2**20:,.1f} MB",
            "Tarn": f"{ours.seconds:.2f} s",
            "DuckDB": f"{seconds:.2f} s",
            "Ratio": against(ours.seconds / seconds, shape.target),
            "Tarn's CPU": f"{ours.cpu_seconds:.2f} s",
            "DuckDB's CPU": f"{cpu:.2f} s",
            "Tarn stores": f"{stored / 2**20:,.1f} MB",
            "DuckDB stores": f"{path.with_name('copy.parquet').stat().st_size / 2**20:,.1f} MB",
            "Peak RSS": f"{ours.peak_megabytes:.0f} MB",
        }


def poll_small(bench: Workbench, count: int) -> list[Line]:
    first, unchanged = [], []
    with bench.project() as holder:
        for n in range(count):
            path = holder.folder / f"drop/{n // 1000}/{n}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"id,status\n{n},paid\n")
        options = {"path": str(holder.folder / "drop"), "table": "orders", "quiet_time": "0s"}
        for _ in range(bench.options.runs):
            with bench.project(None, type="files", **options) as project:
                first.append(measure(tarn(project, "sync")))
                unchanged.append(measure(tarn(project, "sync")))
                if project.tables()["shop.orders"]["rows"] != count:
                    sys.exit("error: the lake does not have one row for each file")
    return [
        {
            "Sync": name,
            "Time": f"{m.seconds:.2f} s",
            "CPU": f"{m.cpu_seconds:.2f} s",
            "Peak RSS": f"{m.peak_megabytes:.0f} MB",
        }
        for name, m in {"First": median_of(first), "With no change": median_of(unchanged)}.items()
    ]


def main(bench: Workbench) -> None:
    options = bench.options
    if loads := [load(bench, SHAPES[name]) for name in options.file_shape if name != FOLDER]:
        print_table(f"Loading a file. Medians of {options.runs}.", loads)
    if FOLDER in options.file_shape:
        count = options.counted(SMALL_FILES)
        lines = poll_small(bench, count)
        print_table(f"A folder of {count:,} files. Medians of {options.runs}.", lines)
