"""TPC-H and TPC-DS through the SQL port, against DuckDB on the same Parquet files."""

import statistics
import sys
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

from answers import Engine, Rows, same_rows, timed
from query_lake import Lake, prepared
from report import Line, against, milliseconds, note, print_table
from workbench import Workbench

TARGET = 1.1
SLOWEST_SHOWN = 5


@dataclass(frozen=True)
class Suite:
    title: str
    # DuckDB's extension, and also the namespace of the tables.
    name: str
    generator: str
    has_target_for_each_query: bool
    has_answers: bool


TPCH = Suite("TPC-H", "tpch", "dbgen", has_target_for_each_query=True, has_answers=True)
# In DuckDB 1.5.1, `tpcds_answers()` fails whatever the scale factor.
TPCDS = Suite("TPC-DS", "tpcds", "dsdgen", has_target_for_each_query=False, has_answers=False)


@dataclass(frozen=True)
class Times:
    tarn: float
    duckdb: float


def main(suite: Suite, bench: Workbench) -> None:
    scale, runs = bench.options.scale, bench.options.runs
    build = partial(_build, suite, scale)
    wrong: list[str] = []
    for storage in bench.options.storage:
        with prepared(bench, f"{suite.name}-{scale:g}", storage, build) as lake:
            first, warm = _run(suite, lake, runs, wrong)
        shown, target = list(warm), TARGET if suite.has_target_for_each_query else None
        if not target:
            shown = sorted(warm, key=lambda n: warm[n].duckdb - warm[n].tarn)[:SLOWEST_SHOWN]
        lines = [_line(number, [warm[number]], target) for number in shown]
        lines.append(_line(f"All {len(warm)}", list(warm.values()), TARGET))
        lines.append(_line("All, first run from empty caches", first, TARGET))
        caption = f"{suite.title} at scale factor {scale:g}, {lake.storage}. Medians of {runs}."
        print_table(caption, lines)
    if wrong:
        sys.exit("\n".join(wrong))


def _build(suite: Suite, scale: float, lake: Lake) -> Any:
    """Returns the queries, and their answers if any are published for `scale`."""
    staged = lake.project.folder / "staged.parquet"
    lake.sql(f"CREATE SCHEMA {suite.name}")
    with lake.peer(suite.name) as generator:
        generator(f"CALL {suite.generator}(sf = {scale})")
        for (table,) in generator("SHOW TABLES"):
            generator(f"COPY {table} TO '{staged}'")
            lake.sql(f"CREATE TABLE {suite.name}.{table} AS FROM '{staged}'")
        staged.unlink()
        queries = generator(f"SELECT query_nr, query FROM {suite.name}_queries()")
        published = f"SELECT query_nr, answer FROM {suite.name}_answers()"
        answers = (
            generator(f"{published} WHERE scale_factor = {scale}") if suite.has_answers else []
        )
    # Or the server would do it while the queries run, and take the baseline's files away.
    lake.maintain()
    files = {
        name: [task.file.file_path for task in lake.project.iceberg_table(name).scan().plan_files()]
        for name in lake.project.tables()
    }
    return {
        "queries": {row[0]: row[1] for row in queries},
        "answers": {row[0]: row[1] for row in answers},
        "files": files,
    }


def _run(
    suite: Suite, lake: Lake, runs: int, wrong: list[str]
) -> tuple[list[Times], dict[str, Times]]:
    """Returns the times of each query's first run and of its later runs, and adds to `wrong`."""
    first, warm = [], {}
    with lake.port(cold=True) as port, lake.peer() as plain:
        port(f"USE {suite.name}")
        # DuckDB reads a footer to define a view, which Tarn does in its first query.
        defining = sum(
            timed(plain, f"CREATE VIEW {name.partition('.')[2]} AS FROM read_parquet({paths})")[0]
            for name, paths in lake.facts["files"].items()
        )
        first.append(Times(0, defining))
        for number, query in lake.facts["queries"].items():
            answer = lake.facts["answers"].get(number)
            rounds = [_round(port, plain, query, answer) for _ in range(1 + runs)]
            wrong += {f"error: query {number} {fault}" for _, fault in rounds if fault}
            first.append(rounds[0][0])
            later = zip(*(astuple(times) for times, _ in rounds[1:]), strict=True)
            warm[number] = Times(*map(statistics.median, later))
            note(f"{suite.name}: query {number}: {warm[number].tarn / warm[number].duckdb:.2f}")
    return first, warm


def _round(port: Engine, plain: Engine, query: str, answer: str | None) -> tuple[Times, str]:
    """Also says what is wrong with Tarn's result, if anything."""
    (in_tarn, rows), (in_duckdb, baseline) = timed(port, query), timed(plain, query)
    expected: dict[str, Rows] = {"DuckDB's": baseline}
    if answer:
        expected["the published one"] = [row.split("|") for row in answer.splitlines()[1:]]
    faults = [
        f"gives\n  {rows[:3]}\nand {whose} is\n  {other[:3]}"
        for whose, other in expected.items()
        if not same_rows(rows, other)
    ]
    return Times(in_tarn, in_duckdb), "".join(faults[:1])


def _line(query: str, times: list[Times], target: float | None) -> Line:
    in_tarn, in_duckdb = sum(each.tarn for each in times), sum(each.duckdb for each in times)
    return {
        "Query": query,
        "Tarn": milliseconds(in_tarn),
        "DuckDB": milliseconds(in_duckdb),
        "Ratio": against(in_tarn / in_duckdb, target),
    }
