"""Measures Tarn, beside a baseline where there is one, and checks the lake against the source."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import catalog
import comparison
import cores
import delivery
import endurance
import events
import files
import first_row
import freshness
import growth
import isolation
import large_table
import listing
import lookup
import many_tables
import models
import pruning
import query
import scale
import schema_change
import shapes
import singer
import survey
import throughput
import tpc
import trivial
import update_growth
from contenders import PEERS
from postgres_server import PROGRAMS
from report import note
from results import STORAGES
from workbench import Options, Workbench

JOBS: dict[str, Callable[[Workbench], None]] = {
    "throughput": throughput.main,
    "memory": throughput.memory,
    "peers": comparison.one_table,
    "small-tables": comparison.small_tables,
    "shapes": shapes.main,
    "table-commits": many_tables.commits,
    "idle": many_tables.idle,
    "cores": cores.main,
    "survey": survey.main,
    "freshness": freshness.main,
    "query": partial(query.main, query.ORDERS),
    "query-readings": partial(query.main, query.READINGS),
    "first-row": first_row.main,
    "lookup": lookup.main,
    "pruning": pruning.main,
    "large-table": large_table.main,
    "schema-change": schema_change.main,
    "listing": listing.main,
    "isolation": isolation.main,
    "growth": growth.main,
    "update-growth": update_growth.main,
    "endurance": endurance.main,
    "catalog": catalog.main,
    "tpch": partial(tpc.main, tpc.TPCH),
    "tpcds": partial(tpc.main, tpc.TPCDS),
    "trivial": trivial.main,
    "files": files.main,
    "webhooks": events.webhooks,
    "kafka": events.kafka,
    "singer": singer.main,
    "model-growth": models.growth,
    "model-lag": models.lag,
    "delivery": delivery.main,
    "connections": scale.connections,
    "many-files": scale.many_files,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def half_of_memory() -> int:
    """In megabytes, rounded to a thousand."""
    return max(1000, round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21, -3))


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("binary", type=lambda text: Path(text).resolve(), help="the tarn program")
    add("--only", nargs="+", action="extend", choices=JOBS, help="the jobs to run")
    add("--rows", type=positive, default=5_000_000, help="some jobs take ten times this")
    add("--runs", type=positive, default=3)
    add("--transactions", type=positive, default=10_000, help="of 100 changes, in a catch-up")
    add("--seconds", type=positive, default=60, help="of each steady load")
    add("--file-megabytes", type=positive, default=1024, help="of each file that is loaded")
    add("--growth-percent", type=positive, default=100, help="of the rows of growth's cases")
    add("--commits", type=positive, default=10_000, help="for endurance")
    add("--connections", type=positive, default=100, help="the most, in that job")
    add("--files", type=positive, default=20_000, help="the most, in many-files")
    add("--scale", type=float, default=1, help="the scale factor of TPC-H and TPC-DS")
    add("--memory-only", action="store_true", help="throughput, once and with no baselines")
    add("--storage", nargs="+", choices=STORAGES, default=list(STORAGES))
    add("--count-percent", type=positive, default=100, help="of tables, partitions, small files")
    add("--shape", nargs="+", choices=shapes.NAMES, default=shapes.NAMES, help="in shapes")
    add("--file-shape", nargs="+", choices=files.NAMES, default=files.NAMES, help="in files")
    add("--part", nargs="+", choices=survey.PARTS, default=list(survey.PARTS), help="of survey")
    add = parser.add_argument_group("query jobs").add_argument
    add("--keep", type=lambda text: Path(text).resolve(), help="a folder for lakes to use again")
    add("--query-percent", type=positive, default=100, help="of the sizes that the targets state")
    add("--total-memory", help="sql.total_memory in isolation, instead of Tarn's default")
    add = parser.add_argument_group("peers, small-tables and shapes").add_argument
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="none, for Tarn alone")
    add("--tables", type=positive, default=500, help="that share the rows, in small-tables")
    add("--limit-seconds", type=positive, default=600, help="after which a peer is ended")
    add("--limit-megabytes", type=positive, default=half_of_memory(), help="likewise")
    add("--save", type=Path, help="a JSON file for the results, which chart.py reads")
    arguments = vars(parser.parse_args())
    jobs = arguments.pop("only") or (["throughput"] if arguments["memory_only"] else list(JOBS))
    if arguments["memory_only"]:
        arguments["runs"] = 1
    return jobs, Options(**arguments)


def main() -> None:
    jobs, options = parse_arguments()
    version = subprocess.check_output([PROGRAMS[18] / "postgres", "-V"], text=True).split()[2]
    print(f"{options.rows:,} rows, {os.process_cpu_count()} cores, PostgreSQL {version}.")
    with ExitStack() as resources:
        bench = Workbench(options, resources)
        for job in jobs:
            started = time.perf_counter()
            JOBS[job](bench)
            note(f"{job} took {time.perf_counter() - started:.0f} s")
    print("\nEvery result of Tarn's passed its check.")


if __name__ == "__main__":
    main()
