"""The three databases on which commands and routes are timed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from postgres_server import PostgresServer
from shaped_orders import Layout, shaped_source
from source_database import Source
from workbench import SERVER_SETTINGS, Options

FIRST_TABLE = "shop_public.orders_1"
SMALL_ROWS = 100
ROWS_DIVISOR = 5


@dataclass(frozen=True)
class SizedSource:
    name: str
    source: Source
    tables: int
    rows_each: int


@contextmanager
def sized_sources(options: Options) -> Iterator[list[SizedSource]]:
    rows = max(2 * SMALL_ROWS, options.rows // ROWS_DIVISOR)
    sizes = {
        f"{SMALL_ROWS} rows": (1, SMALL_ROWS),
        f"{rows:,} rows": (1, rows),
        f"{options.tables:,} tables": (options.tables, SMALL_ROWS),
    }
    with PostgresServer(SERVER_SETTINGS) as server, ExitStack() as stack:
        yield [
            SizedSource(name, stack.enter_context(shaped_source(server, Layout(n), each)), n, each)
            for name, (n, each) in sizes.items()
        ]
