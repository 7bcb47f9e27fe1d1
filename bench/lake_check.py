"""Compares the Iceberg tables of any writer with the source, by sums over every column."""

import sys
from typing import Any

import duckdb
from pyiceberg.manifest import DataFileContent
from pyiceberg.table import StaticTable

from contenders import Contender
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
    locations = contender.metadata_locations()
    with _open_reader(contender) as engine:
        for name, totals in expected.items():
            found = []
            if name in locations:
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
        engine.execute(f"""
            LOAD httpfs;
            SET http_proxy = '';
            CREATE SECRET (TYPE s3, ENDPOINT '{store.address}', URL_STYLE 'path', USE_SSL false,
                           KEY_ID '{store.access_key_id}', SECRET '{store.secret_access_key}')
        """)
    return engine


def _lake_totals(engine: duckdb.DuckDBPyConnection, table: StaticTable) -> list[Any]:
    """PyIceberg only lists the files, since its scans refuse equality deletes."""
    files: dict[DataFileContent, list[str]] = {content: [] for content in DataFileContent}
    snapshot = table.current_snapshot()
    for manifest in snapshot.manifests(table.io) if snapshot else []:
        for entry in manifest.fetch_manifest_entry(table.io):
            path = entry.data_file.file_path
            files[entry.data_file.content].append(
                f"SELECT *, '{path}' AS path, file_row_number, {entry.sequence_number} AS sequence"
                f" FROM read_parquet('{path.removeprefix('file://')}')"
            )
    data, by_position, by_key = (" UNION ALL BY NAME ".join(each) for each in files.values())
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
    return engine.execute(TOTALS.format(rows)).fetchall()
