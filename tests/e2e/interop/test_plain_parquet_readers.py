"""Engines that know nothing of Iceberg get the source's rows from the manifests alone."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cells import from_arrow, in_order
from manifests import DATA, POSITION_DELETES, CurrentSnapshot

pytestmark = pytest.mark.interop

COLUMNS = ["id", "amount", "day", "token", "tags"]


@pytest.fixture
def files(source, project):
    """The paths of the data files and of the delete files, after three rounds of changes."""
    project.configure(mode="live")
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, amount numeric(9, 2), day date, token uuid,"
        " tags text[])",
        "INSERT INTO t SELECT i, i / 3.0, date '2024-01-01' + i, md5(i::text)::uuid,"
        " ARRAY['a', i::text] FROM generate_series(1, 1000) i",
    )
    project.sync()
    for step in [3, 5, 7]:
        source.run(f"UPDATE t SET amount = amount + 1 WHERE id % {step} = 0")
        source.run(f"DELETE FROM t WHERE id % {step * 4} = 0")
        project.sync()
    current = CurrentSnapshot(project.tables()["shop_public.t"]["metadata_location"])
    return [[f["file_path"] for f in current.files(kind)] for kind in (DATA, POSITION_DELETES)]


def test_duckdb_reads_the_sources_rows(source, files):
    query = f"""
        SELECT {", ".join(COLUMNS)}
        FROM read_parquet(?, filename = true, file_row_number = true) AS data
        ANTI JOIN read_parquet(?) AS deletes
            ON data.filename = deletes.file_path AND data.file_row_number = deletes.pos
        ORDER BY id
    """
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as engine:
        rows = engine.execute(query, files).fetchall()
    assert [dict(zip(COLUMNS, row, strict=True)) for row in rows] == source.rows("t")


def test_pyarrow_reads_the_sources_rows(source, files):
    data, deletes = files
    gone = {(r["file_path"], r["pos"]) for path in deletes for r in pq.read_table(path).to_pylist()}
    parts = []
    for path in data:
        table = pq.read_table(path, columns=COLUMNS)
        parts.append(table.filter([(path, position) not in gone for position in range(len(table))]))
    assert in_order(from_arrow(pa.concat_tables(parts))) == source.rows("t")
