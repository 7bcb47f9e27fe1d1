"""A backfill and a batch for each warehouse, and for each way of delivering to PostgreSQL.

The warehouses other than PostgreSQL are the tests' emulators, so only Tarn's CPU means anything.
"""

import itertools
import secrets
import sys
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from files import ORDERS
from postgres_server import CHECKOUT, PostgresServer
from source_database import Source
from survey.timings import Timings, require
from tarn_project import Project
from workbench import SERVER_SETTINGS, Workbench, run, tarn

SMALL_ROWS = 100
ROWS_DIVISOR = 25
# With this emulator, the check of 40,000 rows takes minutes.
SMALL_ONLY = {"sqlserver"}
BY_ID = {"key": ["id"]}
WAYS: dict[str, dict[str, Any]] = {
    "": BY_ID,
    ", with no key": {},
    ", `deletes: soft`": BY_ID | {"deletes": "soft"},
    ", `delta_updates`": BY_ID | {"delta_updates": True},
    ", `reduce`": {"key": ["customer_id"], "reduce": {"quantity": "sum"}, "order_by": "id"},
}


def main(bench: Workbench) -> None:
    timings = Timings()
    sizes = (SMALL_ROWS, max(2 * SMALL_ROWS, bench.options.rows // ROWS_DIVISOR))
    with ExitStack() as stack:
        server = stack.enter_context(PostgresServer(SERVER_SETTINGS))
        postgres = {"type": "postgres", "url": stack.enter_context(Source(server)).url}
        emulators = _start_emulators(bench, stack)
        for _, rows in itertools.product(range(bench.options.runs), sizes):
            targets = {
                f"`postgres`{way}": (postgres | {"schema": _new_schema()}, table)
                for way, table in WAYS.items()
            } | {
                f"`{each.kind}`, emulated": (each.options(each.port, _new_schema()), BY_ID)
                for each in emulators
                if rows == SMALL_ROWS or each.kind not in SMALL_ONLY
            }
            with bench.project() as project:
                _deliver(timings, project, targets, rows)
    timings.print(
        "Delivery", "`tarn sync` of a materialization. A batch changes a tenth of the rows."
    )


def _new_schema() -> str:
    return f"s{secrets.token_hex(4)}"


def _start_emulators(bench: Workbench, resources: ExitStack) -> list[Any]:
    if not (CHECKOUT / "build/env-warehouses/.ready").exists():
        sys.exit("error: the warehouses' emulators are missing\n  `make bench` installs them.")
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    sys.path.append(str(CHECKOUT / f"build/env-interop/lib/{version}/site-packages"))
    sys.path.append(str(CHECKOUT / "tests/e2e/destinations"))
    started = [
        start(kind, resources, resources.enter_context(bench.project()).folder)
        for kind, start in import_module("warehouses").KINDS.items()
    ]
    # The tests' variables can put a real service, which bills, in an emulator's place.
    return [each for each in started if not each.real]


def _deliver(timings: Timings, project: Project, targets: dict[str, Any], rows: int) -> None:
    """`targets` has the options of each materialization, and those of its table."""
    names = {f"out_{n}": title for n, title in enumerate(targets)}
    for name, title in names.items():
        options, table = targets[title]
        tables = {"main.orders": {"into": "orders"} | table}
        project.configure_materialization(name, **options, tables=tables)
    steps = {
        "backfill": (f"CREATE TABLE orders AS {ORDERS.format(rows)}", "copied"),
        "batch": ("UPDATE orders SET quantity = quantity + 1 WHERE id % 10 = 0", "changes"),
    }
    for step, (statement, counted) in steps.items():
        run(tarn(project, "sql", statement))
        for name, title in names.items():
            size = f"{rows:,} rows, {step}"
            [report] = timings.run(title, size, project, "sync", name, "--format=json")
            require(title, report[counted], bool)
    for name, title in names.items():
        require(title, project.json("verify", name), lambda differences: differences == [])
