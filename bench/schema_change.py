"""An aggregate and a join on a table whose schema has changed, against the same rows unchanged."""

from functools import partial
from typing import Any

from answers import checked_seconds, warm_medians
from query_lake import Lake, prepared
from report import Line, milliseconds, print_table
from workbench import Workbench

CUSTOMERS = 100_000
REPEATS_PER_RUN = 3

SALES = f"""
    SELECT range AS id, (hash(range) % {CUSTOMERS})::int AS {{customer}},
           (hash(range, 1) % 200)::int AS store, (hash(range, 2) % 5000)::int AS amount
    FROM range({{first}}, {{end}})
"""
CUSTOMER_ROWS = f"SELECT range::int AS id, (range % 25)::int AS region FROM range({CUSTOMERS})"
# For each table: its title, the first name of the column `customer`, and the change.
UNCHANGED = "unchanged"
TABLES = {
    UNCHANGED: ("None", "customer", ""),
    "added": ("A column added", "customer", "ALTER TABLE added ADD COLUMN note VARCHAR;"),
    "renamed": ("A column renamed", "buyer", "ALTER TABLE renamed RENAME buyer TO customer;"),
    "widened": ("A column widened", "customer", "ALTER TABLE widened ALTER store TYPE BIGINT;"),
}
# DuckDB runs both much faster when it knows the columns' ranges and the tables' sizes.
QUERIES = {
    "Aggregate": "SELECT store, count(*), sum(amount) FROM {sales} GROUP BY 1 ORDER BY 1",
    "Join": """
        SELECT region, max(store), sum(amount) FROM {customers} c JOIN {sales} s ON c.id = customer
        GROUP BY 1 ORDER BY 1
    """,
}


def main(bench: Workbench) -> None:
    rows, repeats = bench.options.rows, bench.options.runs * REPEATS_PER_RUN
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, f"schema-change-{rows}", storage, partial(_build, rows)) as lake:
            lake.suspend_maintenance()
            lines += _measure(lake, repeats)
    print_table(f"Queries on {rows:,} rows, on the port, warm. Medians of {repeats}.", lines)


def _build(rows: int, lake: Lake) -> Any:
    """Returns DuckDB's answers. A tenth of the rows are written after the change."""
    split = rows - rows // 10
    lake.sql(f"CREATE TABLE customers AS {CUSTOMER_ROWS}")
    for table, (_, customer, change) in TABLES.items():
        lake.sql(f"""
            CREATE TABLE {table} AS {SALES.format(customer=customer, first=0, end=split)};
            {change}
            INSERT INTO {table} BY NAME {SALES.format(customer="customer", first=split, end=rows)}
        """)
    sales = SALES.format(customer="customer", first=0, end=rows)
    with lake.peer() as peer:
        return {
            name: peer(query.format(sales=f"({sales})", customers=f"({CUSTOMER_ROWS})"))
            for name, query in QUERIES.items()
        }


def _measure(lake: Lake, repeats: int) -> list[Line]:
    lines: list[Line] = []
    scans = lake.scans()
    with lake.port() as port, lake.iceberg_peer() as peer:
        for name, query in QUERIES.items():
            trials = {}
            for table in TABLES:
                own = query.format(sales=table, customers="customers")
                other = query.format(
                    sales=scans[f"main.{table}"], customers=scans["main.customers"]
                )
                trials[table] = partial(checked_seconds, port, own, lake.facts[name])
                trials[f"peer {table}"] = partial(checked_seconds, peer, other, lake.facts[name])
            times = warm_medians(repeats, trials)
            lines += [
                {
                    "Lake": lake.storage,
                    "Query": name,
                    "Change": title,
                    "Tarn": milliseconds(times[table]),
                    "Ratio to no change": f"{times[table] / times[UNCHANGED]:.2f}",
                    "Iceberg extension": milliseconds(times[f"peer {table}"]),
                }
                for table, (title, _, _) in TABLES.items()
            ]
    return lines
