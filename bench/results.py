"""What a comparison measured: as tables, and as JSON that outlives the run."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from report import print_table

FIRST_COPY, CATCH_UP = "First copy", "Catch-up"
STORAGES = {"local": "local disk", "minio": "MinIO"}
TARN = "Tarn"


@dataclass(frozen=True)
class Setting:
    rows: int
    tables: int
    changes: int
    storage: str

    def __str__(self) -> str:
        tables = f" in {self.tables:,} tables" if self.tables > 1 else ""
        return f"{self.rows:,} rows{tables}, {self.changes:,} changes, {STORAGES[self.storage]}"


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

    @property
    def median(self) -> float | None:
        return None if self.failure or not self.seconds else statistics.median(self.seconds)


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
        jobs[result.job].append(result)
        jobs[result.job].sort(
            key=lambda each: (not each.is_baseline, each.program != TARN, each.program.lower())
        )
    return groups


def print_results(results: Iterable[Result]) -> None:
    for setting, jobs in by_setting(results).items():
        lines = [_line(result, group) for group in jobs.values() for result in group]
        print_table(f"{setting}. Medians, with their range.", lines)


def _line(result: Result, group: list[Result]) -> dict[str, str]:
    tarn = next((each.median for each in group if each.program == TARN), None)
    median, seconds = result.median, result.seconds
    time = result.failure
    if median:
        spread = f" ({min(seconds):.1f} to {max(seconds):.1f})" if len(seconds) > 1 else ""
        time = f"{median:.1f} s{spread}"
    return {
        "Job": result.job,
        "Program": ", ".join(filter(None, [result.program, result.method])),
        "Time": time,
        "Runs": str(len(seconds)),
        "Times Tarn's": f"{median / tarn:.2f}" if median and tarn else "",
        "Peak memory": f"{result.peak_megabytes:,.0f} MB" if result.peak_megabytes else "",
    }
