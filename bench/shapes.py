"""The comparison with DuckDB and the baselines, on tables that are unlike the usual one."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from comparison import Comparison
from contenders import Workload
from postgres_server import PostgresServer
from shaped_orders import ID, ONLY_PUBLIC, Column, Layout, shaped_source
from workbench import SERVER_SETTINGS, Options, Workbench

NAMES = [
    "uuid",
    "text",
    "composite",
    "wide",
    "jsonb",
    "keyless",
    "history",
    "partitions",
    "tables",
]
COLUMNS, TABLES, PARTITIONS = 1000, 3000, 2000
USUAL_COLUMNS = 14

# About 20 kB of text.
DOCUMENT = """(
    SELECT jsonb_agg(jsonb_build_object(
        'sku', md5(id || '-' || n), 'line', n, 'price', id * n % 9973 / 4.0::float8,
        'tags', jsonb_build_array('new', 'sale')))
    FROM generate_series(1, 200) AS n)"""


@dataclass(frozen=True)
class Shape:
    title: str
    layout: Layout
    # The shape has this many times fewer rows and changes than the options say.
    divisor: int = 5
    tarn_options: dict[str, Any] = field(default_factory=dict)
    partition_by: str = ""


def main(bench: Workbench) -> None:
    options = bench.options
    with PostgresServer(SERVER_SETTINGS) as server:
        for name in options.shape:
            shape = _shapes(options)[name]
            rows_each = max(1, options.rows // shape.divisor // shape.layout.tables)
            with shaped_source(server, shape.layout, rows_each) as source:
                workload = Workload(
                    source,
                    shape.layout.names,
                    rows_each * shape.layout.tables,
                    max(1, options.transactions // shape.divisor),
                    shape=shape.title,
                    tarn_options=ONLY_PUBLIC | shape.tarn_options,
                    partition_by=shape.partition_by,
                )
                Comparison(bench, workload, [p for p in options.peers if p == "duckdb"]).run()


def _shapes(options: Options) -> dict[str, Shape]:
    token = Column("token", "uuid", "md5(id::text)::uuid")
    code = Column("code", "text", "'order-' || md5(id::text)")
    tenant = Column("tenant", "text", "'tenant-' || id % 1000")
    document = Column("document", "jsonb", DOCUMENT)
    partitions = options.counted(PARTITIONS)
    # Like days: the partitions are ranges of rows, and new rows go to new ones.
    day = Column("day", "integer", f"(id - 1) / {max(1, options.rows // 25 // partitions)}")
    by_day = {"tables": {"public.orders_1": {"partition_by": [day.name]}}}
    return {
        "uuid": Shape("A random UUID key", Layout(key=[token])),
        "text": Shape("A random text key", Layout(more_columns=[code], key=[code])),
        "composite": Shape("A composite key", Layout(more_columns=[tenant], key=[tenant, ID])),
        "wide": Shape(f"{COLUMNS:,} columns", Layout(more_columns=_many_columns()), 250),
        "jsonb": Shape("20 kB of jsonb in each row", Layout(more_columns=[document]), 500),
        "keyless": Shape("No key", Layout(key=[])),
        "history": Shape("History mode", Layout(), tarn_options={"mode": "history"}),
        "tables": Shape("Small tables", Layout(tables=options.counted(TABLES)), 25),
        "partitions": Shape(
            f"{partitions:,} partitions", Layout(more_columns=[day]), 25, by_day, day.name
        ),
    }


def _many_columns() -> list[Column]:
    """Narrow enough for a row to fit in one of PostgreSQL's pages."""
    kinds = [
        ("integer", "(random() * 1000000)::integer"),
        ("integer", "CASE WHEN random() < 0.5 THEN (random() * 10)::integer END"),
        ("double precision", "random()"),
        ("text", "'v' || (random() * 1000)::integer"),
    ]
    chosen = itertools.islice(itertools.cycle(kinds), COLUMNS - USUAL_COLUMNS)
    return [Column(f"c{n}", *kind) for n, kind in enumerate(chosen)]
