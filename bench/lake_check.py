"""Compares the tables of any writer with the source, by sums over every column."""

import sys
from typing import Any

import duckdb
from pyiceberg.manifest import DataFileContent
from pyiceberg.table import StaticTable

from contenders import Contender, DuckDb
from duckdb_extensions import reach_store
from report import note
from source_database import Source

# Means the same to PostgreSQL and to DuckDB. The groups tie each value to a part of its key.
TOTALS = """
    SELECT status, id % 101, count(*), sum(id), sum(customer_id), sum(ascii(country)),
           sum(quantity), sum(amount), count(discount), sum(floor(discount * 1024)),
           sum(is_gift::int), sum(ordered_on::date - date '2024-01-01'),
           sum(extract(microseconds FROM created_at)), max(created_at)::timestamp,
           sum(extract(microseconds FROM updated_at)), max(updated_at)::timestamp,
           sum(ascii(token::uuid::text)), max(token::uuid::text),
           sum(length(email)), max(email), sum(length(note)), max(note)
    FROM {} GROUP BY 1, 2 ORDER BY 1, 2
"""

type Totals = dict[str, list[Any]]


def source_totals(source: Source, tables: list[str]) -> Totals:
    return {table: source.query(TOTALS.format(table)) for table in tables}


def equals_source(contender: Contender, expected: Totals) -> bool:
    locations = {} if isinstance(contender, DuckDb) else contender.metadata_locations()
    with _open_reader(contender) as engine:
        for name, totals in expected.items():
            found = []
            if isinstance(contender, DuckDb):
                found = engine.execute(TOTALS.format(f"'{contender.files(name)}'")).fetchall()
            elif name in locations:
                table = StaticTable.from_metadata(locations[name], contender.project.io_properties)
                found = _lake_totals(engine, table)
            if found != totals:
                extra, missing = set(found) - set(totals), set(totals) - set(found)
                note(f"{contender.name}'s {name} has\n  {min(extra, default=None)}")
                note(f"and the source\n  {min(missing, default=None)}")
                return False
    return True


def _open_reader(contender: Contender) -> duckdb.DuckDBPyConnection:
    engine = duckdb.connect(
        config={
            "autoinstall_known_extensions": "false",
            "temp_directory": str(contender.folder / "duckdb"),
            # The environment's httpfs, which Tarn loads too. conda-forge does not sign it.
            "extension_directory": f"{sys.prefix}/duckdb/extensions",
            "allow_unsigned_extensions": "true",
        }
    )
    engine.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if store := contender.store:
        engine.execute(f"LOAD httpfs; {reach_store(store, store.address)}")
    return engine


def _lake_totals(engine: duckdb.DuckDBPyConnection, table: StaticTable) -> list[Any]:
    """PyIceberg only lists the files, since its scans refuse equality deletes."""
    files: dict[DataFileContent, list[tuple[str, int | None]]] = {c: [] for c in DataFileContent}
    snapshot = table.current_snapshot()
    for manifest in snapshot.manifests(table.io) if snapshot else []:
        for entry in manifest.fetch_manifest_entry(table.io):
            file = entry.data_file
            files[file.content].append((file.file_path, entry.sequence_number))
    data, by_position, by_key = map(_read_files, files.values())
    if not data:
        return []
    rows = f"({data}) AS data"
    if by_position:
        rows += f""" ANTI JOIN (SELECT file_path, pos FROM ({by_position})) AS places
            ON data.path = places.file_path AND data.file_row_number = places.pos"""
    if by_key:
        rows += f""" ANTI JOIN ({by_key}) AS keys
            ON data.id = keys.id AND data.sequence < keys.sequence"""
    if "_fivetran_deleted" in table.schema().column_names:
        rows += " WHERE NOT _fivetran_deleted"
    if "_fivetran_active" in table.schema().column_names:
        rows += " WHERE _fivetran_active"
    return engine.execute(TOTALS.format(rows)).fetchall()


def _read_files(files: list[tuple[str, int | None]]) -> str:
    """A query for the rows, each with its file's `path` and `sequence`. Empty for no files."""
    if not files:
        return ""
    names = [path.removeprefix("file://") for path, _ in files]
    listed = ", ".join(str((name, *file)) for name, file in zip(names, files, strict=True))
    return f"""
        FROM read_parquet({names}, filename = true, file_row_number = true,
                          union_by_name = true, hive_partitioning = false)
        JOIN (VALUES {listed}) AS files(filename, path, sequence) USING (filename)
    """
