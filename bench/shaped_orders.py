"""Variants of `orders`: in many tables, with more columns, or with another key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from postgres_server import PostgresServer
from report import note
from source_database import Source
from workbench import load_orders

# The option with which Tarn leaves out the schema `template`.
ONLY_PUBLIC = {"include": ["public.*"]}
_TABLES_PER_TRANSACTION = 100


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    # An expression. That of a key's column may use only `id`, so that `churn` can find a row.
    value: str


ID = Column("id", "bigint", "id")


@dataclass(frozen=True)
class Layout:
    tables: int = 1
    more_columns: Sequence[Column] = ()
    key: Sequence[Column] = (ID,)

    @property
    def names(self) -> list[str]:
        return [f"orders_{n}" for n in range(1, self.tables + 1)]


@contextmanager
def shaped_source(server: PostgresServer, layout: Layout, rows_each: int) -> Iterator[Source]:
    """A database with the tables. Its `churn` takes them in turn, one for each transaction."""
    with Source(server) as source:
        load_orders(source, 0)
        note(f"loading {rows_each:,} rows into each of {layout.tables:,} tables")
        source.run(f"""
            CREATE SCHEMA template;
            ALTER TABLE orders SET SCHEMA template;
            CREATE UNLOGGED TABLE template.last_ids AS
                SELECT n, {rows_each}::bigint AS id FROM generate_series(1, {layout.tables}) AS n;
            ALTER TABLE template.last_ids ADD PRIMARY KEY (n)
        """)
        for start in range(0, layout.tables, _TABLES_PER_TRANSACTION):
            names = layout.names[start : start + _TABLES_PER_TRANSACTION]
            source.run(";".join(_create(layout, name, rows_each) for name in names))
        source.run(_churn(layout), "VACUUM (FREEZE, ANALYZE)")
        yield source


def _new_rows(layout: Layout, first: str, last: str) -> str:
    values = "".join(f", {column.value}" for column in layout.more_columns)
    return f"SELECT *{values} FROM new_orders({first}, {last})"


def _create(layout: Layout, name: str, rows: int) -> str:
    columns = "".join(f", {column.name} {column.type}" for column in layout.more_columns)
    index = f"ALTER TABLE {name} REPLICA IDENTITY FULL; CREATE INDEX ON {name} (id)"
    if layout.key:
        index = f"ALTER TABLE {name} ADD PRIMARY KEY ({', '.join(c.name for c in layout.key)})"
    return f"""
        CREATE TABLE {name} (LIKE template.orders{columns});
        INSERT INTO {name} {_new_rows(layout, "1", str(rows))};
        {index}
    """


def _churn(layout: Layout) -> str:
    """The same changes as the procedure in orders.sql makes."""
    key = layout.key or [ID]
    names, values = ", ".join(c.name for c in key), ", ".join(c.value for c in key)
    chosen = f"WHERE ({names}) IN (SELECT {values} FROM unnest($1) AS id)"
    return f"""
        CREATE OR REPLACE PROCEDURE churn(transactions integer) LANGUAGE plpgsql AS $$
        DECLARE
            name text;
            top  bigint;
            keys bigint[];
        BEGIN
            FOR i IN 1..transactions LOOP
                SET LOCAL synchronous_commit = off;
                SET LOCAL enable_seqscan = off;
                UPDATE template.last_ids SET id = id + 30 WHERE n = 1 + i % {layout.tables}
                    RETURNING 'orders_' || n, id - 30 INTO name, top;
                keys := ARRAY(
                    SELECT 1 + (random() * (top - 1))::bigint FROM generate_series(1, 70));
                EXECUTE 'UPDATE ' || name || $sql$ SET status = 'shipped', amount = amount + 1,
                    updated_at = updated_at + interval '1 s' {chosen} $sql$ USING keys[1:60];
                EXECUTE 'DELETE FROM ' || name || $sql$ {chosen} $sql$ USING keys[61:70];
                EXECUTE 'INSERT INTO ' || name
                    || $sql$ {_new_rows(layout, "$1 + 1", "$1 + 30")} $sql$ USING top;
                COMMIT;
            END LOOP;
        END
        $$
    """
