"""What a comparison measured: as tables, and as JSON that outlives the run."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from report import against, print_table
from slow_store import DELAY_SECONDS

FIRST_COPY, CATCH_UP, SMALL_SYNC = "First copy", "Catch-up", "Sync of 100 changes"
STORAGES = {"local": "local disk", "minio": "MinIO"}
TARN, DUCKDB, PSQL, PG_RECVLOGICAL = "Tarn", "DuckDB", "psql", "pg_recvlogical"

TIME_TARGETS = {DUCKDB: 0.75, PSQL: 0.85, PG_RECVLOGICAL: 0.5}
CPU_TARGETS = {DUCKDB: 0.5}
MANY_TABLES_TARGET = 1.3
DEBEZIUM_TARGET, DEBEZIUM_ROWS = 0.5, 50_000_000


@dataclass(frozen=True)
class Setting:
    rows: int
    tables: int
    changes: int
    storage: str
    shape: str = ""

    def __str__(self) -> str:
        tables = f" in {self.tables:,} tables" if self.tables > 1 else ""
        text = f"{self.rows:,} rows{tables}, {self.changes:,} changes, {STORAGES[self.storage]}"
        if not self.shape:
            return text
        delay = f" + {DELAY_SECONDS * 1000:.0f} ms" if self.storage == "minio" else ""
        return f"{self.shape}: {text}{delay}"


@dataclass
class Result:
    setting: Setting
    job: str
    program: str
    # How the job was done, where the program could not do it as Tarn does.
    method: str = ""
    is_baseline: bool = False
    seconds: list[float] = field(default_factory=list)
    peak_megabytes: float = 0
    failure: str = ""
    # The program's own, without that of PostgreSQL or MinIO.
    cpu_seconds: list[float] = field(default_factory=list)
    # The size of the files that each run added.
    stored_bytes: list[int] = field(default_factory=list)
    requests: list[int] = field(default_factory=list)

    @property
    def median(self) -> float | None:
        return None if self.failure or not self.seconds else statistics.median(self.seconds)

    @property
    def median_cpu(self) -> float | None:
        return statistics.median(self.cpu_seconds) if self.median and self.cpu_seconds else None


def save(path: Path, results: Iterable[Result]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps([asdict(result) for result in results], indent=1) + "\n")


def load(paths: Iterable[Path]) -> list[Result]:
    """Where several files have a program's result for a job and setting, the last counts."""
    results = [
        Result(**record | {"setting": Setting(**record["setting"])})
        for path in paths
        for record in json.loads(path.read_text())
    ]
    return list({(each.setting, each.job, each.program): each for each in results}.values())


def by_setting(results: Iterable[Result]) -> dict[Setting, dict[str, list[Result]]]:
    """And then by job, with the baseline first, then Tarn, then the peers by name."""
    groups: dict[Setting, dict[str, list[Result]]] = {}
    for result in results:
        jobs = groups.setdefault(result.setting, {FIRST_COPY: [], CATCH_UP: []})
        jobs.setdefault(result.job, []).append(result)
        jobs[result.job].sort(
            key=lambda each: (not each.is_baseline, each.program != TARN, each.program.lower())
        )
    return groups


def print_results(results: Iterable[Result]) -> None:
    for setting, jobs in by_setting(results).items():
        lines = [_line(result, group) for group in jobs.values() for result in group]
        print_table(f"{setting}. Medians, with their range.", lines)


def _line(result: Result, group: list[Result]) -> dict[str, str]:
    median, seconds, cpu = result.median, result.seconds, result.median_cpu
    time = result.failure
    if median:
        spread = f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(seconds) > 1 else ""
        time = f"{median:.2f} s{spread}"
    tarn = next((each for each in group if each.program == TARN and each is not result), None)
    time_target, cpu_target = _targets(result)
    stored, requests = result.stored_bytes, result.requests
    return {
        "Job": result.job,
        "Program": ", ".join(filter(None, [result.program, result.method])),
        "Time": time,
        "Runs": str(len(seconds)),
        "Tarn's time / this": _ratio(tarn.median, median, time_target) if tarn else "",
        "CPU": f"{cpu:.2f} s" if cpu else "",
        "Tarn's CPU / this": (
            _ratio(tarn.median_cpu, cpu, cpu_target) if tarn and not result.is_baseline else ""
        ),
        "Peak memory": f"{result.peak_megabytes:,.0f} MB" if result.peak_megabytes else "",
        "Stored": f"{statistics.median(stored) / 2**20:,.2f} MB" if median and stored else "",
        "Requests": f"{statistics.median(requests):,.0f}" if median and requests else "",
    }


def _ratio(ours: float | None, theirs: float | None, target: float | None) -> str:
    return against(ours / theirs, target) if ours and theirs else ""


def _targets(result: Result) -> tuple[float | None, float | None]:
    """The most that Tarn's time and Tarn's CPU should be, as multiples of this result's."""
    setting = result.setting
    if setting.shape:
        return None, None
    if setting.tables > 1:
        return MANY_TABLES_TARGET if result.program == PSQL else None, None
    if (result.job, result.program, setting.storage) == (CATCH_UP, "Debezium", "minio"):
        return DEBEZIUM_TARGET if setting.rows >= DEBEZIUM_ROWS else None, None
    return TIME_TARGETS.get(result.program), CPU_TARGETS.get(result.program)
