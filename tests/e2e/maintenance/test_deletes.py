"""The three forms of `deletes`, and Iceberg v3's vectors and row lineage."""

from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from deletion_vectors import framed_positions, puffin_blobs
from manifests import DATA, POSITION_DELETES

# Each form's format version, and the formats of its delete files.
FORMS = {"position": (2, {"PARQUET"}), "vectors": (3, {"PUFFIN"}), "rewrite": (2, set())}
ROW_ID, LAST_UPDATED = 2147483540, 2147483539


def form_of(table):
    current = table.current()
    formats = {file["file_format"] for file in current.files(POSITION_DELETES)}
    return current.metadata["format-version"], formats


def vector_positions(vector):
    content = Path(vector["file_path"]).read_bytes()
    return framed_positions(content[vector["content_offset"] :][: vector["content_size_in_bytes"]])


def lineage(table):
    """The `_row_id` and `_last_updated_sequence_number` of each `id`, as a v3 reader has them."""
    current = table.current()
    vectors = {each["referenced_data_file"]: each for each in current.files(POSITION_DELETES)}
    found = {}
    for file in current.files(DATA):
        stored = pq.ParquetFile(file["file_path"]).read()
        names = {int(f.metadata[b"PARQUET:field_id"]): f.name for f in stored.schema}
        vector = vectors.get(file["file_path"])
        deleted = vector_positions(vector) if vector else []
        for position, row in enumerate(stored.to_pylist()):
            row_id, updated = (row.get(names.get(each)) for each in (ROW_ID, LAST_UPDATED))
            if position not in deleted:
                found[row["id"]] = (
                    file["first_row_id"] + position if row_id is None else row_id,
                    file["sequence_number"] if updated is None else updated,
                )
    row_ids = {row_id for row_id, _ in found.values()}
    assert len(row_ids) == len(found)
    assert max(row_ids) < current.metadata["next-row-id"]
    return found


@pytest.mark.sampled
@pytest.mark.parametrize("form", FORMS)
def test_each_form_follows_changes_in_every_mode_with_and_without_a_key(
    form, source, project, make_table, sync_each
):
    project.configure(deletes=form)
    row_counts = {"live": 18, "soft_delete": 20, "history": 27}
    keyed = [make_table(mode, rows=20, mode=mode) for mode in row_counts]
    keyless = [make_table(f"{m}_bag", "id int, n int DEFAULT 0", 20, mode=m) for m in row_counts]
    for table in keyless:
        name = table.source_name
        source.run(f"ALTER TABLE {name} REPLICA IDENTITY FULL; INSERT INTO {name} TABLE {name}")
    tables = keyed + keyless

    def change_all(statements):
        sync_each(";".join(statements.format(table.source_name) for table in tables))

    project.sync()
    change_all("UPDATE {0} SET n = 1 WHERE id <= 4; DELETE FROM {0} WHERE id = 20")
    assert [form_of(table) for table in tables] == [FORMS[form]] * 6
    project.run("maintain")
    change_all(
        "UPDATE {0} SET n = 2 WHERE id IN (4, 5, 6);"
        "DELETE FROM {0} WHERE ctid = (SELECT min(ctid) FROM {0} WHERE id = 1)"
    )
    for table in tables:
        table.assert_equals_source()
    assert project.json("verify") == []
    counts = ", ".join(f"(SELECT count(*) FROM shop_public.{m}) AS {m}" for m in row_counts)
    assert project.json("sql", f"SELECT {counts}") == [row_counts]


def test_rewrite_touches_only_the_files_that_lose_a_row(project, make_table, sync_each):
    table = make_table("t", rows=10, mode="live", deletes="rewrite")
    project.sync()
    first = table.data_paths()
    sync_each("INSERT INTO t VALUES (11), (12)", "DELETE FROM t WHERE id = 12")
    assert first < table.data_paths()
    assert sorted(file["record_count"] for file in table.data_files()) == [1, 10]


@pytest.mark.long
def test_change_of_form_converts_the_table_in_one_commit(source, project, make_table, sync_each):
    project.configure(mode="live")
    pairs = [(old, new) for old in FORMS for new in FORMS if old != new]
    tables = {(old, new): make_table(f"{old}_{new}", rows=20, deletes=old) for old, new in pairs}

    def delete(row):
        sync_each(";".join(f"DELETE FROM {old}_{new} WHERE id = {row}" for old, new in pairs))

    project.sync()
    delete(1)
    snapshots = {pair: len(table.operations()) for pair, table in tables.items()}
    for (_, new), table in tables.items():
        table.configure(deletes=new)
    [warning] = [line for line in project.run("sync").stderr.splitlines() if "warning" in line]
    assert "vectors_position" in warning
    for pair, table in tables.items():
        assert len(table.operations()) <= snapshots[pair] + 1
    assert form_of(tables["position", "vectors"]) == FORMS["vectors"]
    assert form_of(tables["position", "rewrite"]) == FORMS["rewrite"]

    delete(2)
    stays_v3 = {("vectors", "position"): FORMS["vectors"], ("vectors", "rewrite"): (3, set())}
    for (old, new), table in tables.items():
        assert form_of(table) == stays_v3.get((old, new), FORMS[new])
        table.assert_equals_source()
    assert len(lineage(tables["position", "vectors"])) == 18


def test_each_file_has_one_vector_stored_as_puffin_specifies(project, make_table, sync_each):
    table = make_table("t", rows=140_000, mode="live", deletes="vectors")
    table.configure(partition_by=["truncate(139990, id)"])
    project.sync()
    # Scattered, dense and consecutive rows, which a Roaring bitmap stores in three ways.
    conditions = [
        "id % 9999 = 0 OR id = 139995",
        "id < 15000 AND id % 3 = 0",
        "id BETWEEN 139000 AND 139992",
    ]
    sync_each(*(f"DELETE FROM t WHERE {condition}" for condition in conditions))

    current = table.current()
    vectors = current.files(POSITION_DELETES)
    data = {file["file_path"]: file for file in current.files(DATA)}
    assert sorted(vector["referenced_data_file"] for vector in vectors) == sorted(data)
    deleted_ids = set()
    for vector in vectors:
        target, content = vector["referenced_data_file"], Path(vector["file_path"]).read_bytes()
        [blob] = [b for b in puffin_blobs(content) if b["offset"] == vector["content_offset"]]
        assert (blob["type"], blob["length"]) == (
            "deletion-vector-v1",
            vector["content_size_in_bytes"],
        )
        assert (blob["snapshot-id"], blob["sequence-number"]) == (-1, -1)
        assert "compression-codec" not in blob
        positions = vector_positions(vector)
        assert blob["properties"] == {
            "referenced-data-file": target,
            "cardinality": str(len(positions)),
        }
        assert vector["record_count"] == len(positions)
        assert vector["file_size_in_bytes"] == len(content)
        assert vector["partition"] == data[target]["partition"]
        deleted_ids.update(pq.ParquetFile(target).read(["id"])["id"].take(positions).to_pylist())
    gone = "SELECT generate_series(1, 140000) EXCEPT SELECT id FROM t"
    assert deleted_ids == {row_id for (row_id,) in project.source.query(gone)}


def test_rows_keep_their_lineage_through_compaction(project, make_table, sync_each):
    table = make_table("t", rows=10, mode="live", deletes="vectors", sort_by=["id desc"])
    project.sync()
    copied = lineage(table)
    sync_each("UPDATE t SET n = 1 WHERE id = 3; DELETE FROM t WHERE id = 4")
    before = lineage(table)
    assert before[3][0] not in {row_id for row_id, _ in copied.values()}
    assert before[3][1] == table.current().snapshot["sequence-number"]
    assert {key for key in before if before[key] != copied[key]} == {3}

    for new_id in (11, 12):
        table.maintain()
        assert len(table.data_files()) == 1
        assert lineage(table) == before
        sync_each(f"INSERT INTO t VALUES ({new_id})")
        assert lineage(table).items() > before.items()
        before = lineage(table)

    table.configure(deletes="rewrite")
    sync_each("DELETE FROM t WHERE id = 5")
    assert lineage(table) == {key: value for key, value in before.items() if key != 5}
    snapshots = table.metadata()["snapshots"]
    for earlier, later in pairwise(snapshots):
        assert earlier["first-row-id"] + earlier["added-rows"] <= later["first-row-id"]


def test_column_gives_up_its_name_to_row_lineage(project, make_table):
    table = make_table("t", "id int PRIMARY KEY, _row_id int DEFAULT 7", rows=1)
    project.sync()
    table.configure(deletes="vectors")
    project.sync()
    table.maintain()
    assert project.read_with_pyiceberg(table.name) == [{"id": 1, "_row_id_2": 7}]
