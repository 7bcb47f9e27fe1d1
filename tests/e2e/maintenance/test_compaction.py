"""Merging small files, folding deletes in and sorting."""

import pyarrow.parquet as pq
import pytest

from manifests import DATA, POSITION_DELETES


def insert(table, first, last):
    return f"INSERT INTO {table} SELECT generate_series({first}, {last});"


def row_counts(files):
    return sorted(file["record_count"] for file in files)


def stored(file, *columns):
    rows = pq.ParquetFile(file["file_path"]).read(columns).to_pylist()
    return [tuple(row.values()) for row in rows]


@pytest.mark.long
def test_syncs_alone_merge_files_delete_files_and_manifests_at_eight(
    project, make_table, sync_each
):
    project.configure(mode="live")
    growing = make_table("growing", rows=20_000)
    shrinking = make_table("shrinking", rows=1000)
    spreading = make_table("spreading", partition_by=["id"])
    project.sync()
    large, untouched = growing.data_paths(), shrinking.data_paths()
    rounds = [
        insert("growing", -100 * i, -100 * i + 99)
        + insert("spreading", i, i)
        + f"DELETE FROM shrinking WHERE id % 100 = {i}"
        for i in range(1, 9)
    ]

    sync_each(*rounds[:7])
    assert row_counts(growing.data_files()) == [100] * 7 + [20_000]
    assert row_counts(shrinking.delete_files()) == [10] * 7

    sync_each(rounds[7])
    assert row_counts(growing.data_files()) == [800, 20_000]
    assert large < growing.data_paths()
    assert row_counts(shrinking.delete_files()) == [80]
    assert shrinking.data_paths() == untouched
    assert growing.operations()[-1] == shrinking.operations()[-1] == "replace"

    sync_each(
        insert("spreading", 9, 9)
        + "DELETE FROM growing WHERE id % 9 = 0; UPDATE shrinking SET n = 1 WHERE id < 50"
    )
    assert len(spreading.data_files()) == 9
    assert len(spreading.current().manifests) <= 2
    for table in (growing, shrinking, spreading):
        table.assert_no_file_is_missing()
    shrinking.assert_equals_source()
    assert project.json("verify") == []


@pytest.mark.parametrize("deletes", ["position", pytest.param("vectors", marks=pytest.mark.long)])
def test_file_is_rewritten_at_a_quarter_of_its_rows_and_4096(
    deletes, project, make_table, sync_each
):
    project.configure(mode="live", deletes=deletes)
    large, small = make_table("large", rows=20_000), make_table("small", rows=5000)
    project.sync()
    sync_each("DELETE FROM large WHERE id <= 4900; DELETE FROM small WHERE id <= 4000")
    assert row_counts(large.data_files() + small.data_files()) == [5000, 20_000]
    sync_each("DELETE FROM large WHERE id <= 5100; DELETE FROM small WHERE id <= 4100")
    assert row_counts(large.data_files() + small.data_files()) == [900, 14_900]
    assert large.delete_files() == small.delete_files() == []
    assert project.json("verify") == []


def test_sync_that_leaves_over_64_spare_files_merges_the_smallest(project, make_table, sync_each):
    table = make_table("t", partition_by=["n"])
    rows = "INSERT INTO t SELECT {} + n, n FROM generate_series(1, {}) n"
    sync_each("INSERT INTO t SELECT -n, n % 40 + 1 FROM generate_series(1, 40 * 200) n")
    first_copy = table.data_paths()
    sync_each(*(rows.format(start, 40) for start in (0, 100, 200)))
    assert len(table.data_files()) == 160
    sync_each(rows.format(300, 40))
    assert row_counts(table.data_files()) == [4] * 40 + [200] * 40
    assert first_copy < table.data_paths()
    table.assert_equals_source()


def test_maintain_leaves_one_file_and_reports_it(project, make_table, sync_each):
    project.configure(mode="live")
    table, other = make_table("t", rows=100), make_table("other", rows=100)
    project.sync()
    sync_each(*(f"UPDATE {name} SET n = 1 WHERE id < 9" for name in ("t", "other")))
    before = table.all_rows()

    assert table.maintain() == {
        "table": "shop_public.t",
        "files_rewritten": 2,
        "files_written": 1,
        "rows_dropped": 0,
        "snapshots_expired": 0,
        "files_removed": 0,
    }
    assert table.all_rows() == before
    current = table.current()
    assert (row_counts(current.files(DATA)), current.files(POSITION_DELETES)) == ([100], [])
    summary = {"operation": "replace", "total-records": "100", "total-delete-files": "0"}
    assert current.snapshot["summary"].items() >= summary.items()
    assert len(other.data_files()) == 2

    written = {row["table"]: row["files_written"] for row in project.json("maintain")}
    assert written == {table.name: 0, other.name: 1}
    assert table.current().snapshot == current.snapshot


def test_table_whose_rows_are_all_deleted_ends_with_no_files(project, make_table, sync_each):
    table = make_table("t", rows=10, mode="live")
    project.sync()
    sync_each("DELETE FROM t")
    table.maintain()
    assert table.data_files() == table.delete_files() == []
    sync_each(insert("t", 1, 3))
    table.assert_equals_source()


def test_files_of_several_schemas_merge_with_their_large_and_rescued_values(
    source, project, make_table, sync_each
):
    table = make_table("t", "id int PRIMARY KEY, gone int, price numeric(5, 2), body text", rows=3)
    source.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    sync_each(
        "UPDATE t SET gone = 1, price = 1.5, body = repeat(md5(id::text), 200)",
        "ALTER TABLE t DROP gone, ADD tags int[]; INSERT INTO t VALUES (4, 'NaN', '', '{1,NULL}')",
        "ALTER TABLE t ALTER price TYPE numeric(20, 2); INSERT INTO t VALUES (5, 1e15)",
    )
    before = table.all_rows()
    assert table.maintain()["files_written"] == 1
    assert table.all_rows() == before
    sync_each("UPDATE t SET tags = '{}'")
    table.assert_equals_source()


@pytest.mark.long
def test_sort_by_orders_each_compacted_file(source, project, make_table, sync_each):
    table = make_table("t", 'id int PRIMARY KEY, "Status" text, n int', mode="live")
    rows = """
        INSERT INTO t SELECT i, (ARRAY['paid', 'new', 'été'])[i % 4], nullif(i * 7 % 11, 3) - 5
        FROM generate_series({}, {}) i
    """
    table.configure(sort_by=["Status", "n desc"])
    sync_each(rows.format(1, 200), rows.format(201, 300) + "; DELETE FROM t WHERE id % 9 = 0")
    table.maintain()

    current = table.current()
    [file] = current.files(DATA)
    expected = source.query('SELECT "Status", n FROM t ORDER BY 1, 2 DESC')
    assert stored(file, "status", "n") == expected
    orders = {order["order-id"]: order["fields"] for order in current.metadata["sort-orders"]}
    assert file["sort_order_id"] == current.metadata["default-sort-order-id"]
    assert [(f["direction"], f["null-order"]) for f in orders[file["sort_order_id"]]] == [
        ("asc", "nulls-last"),
        ("desc", "nulls-first"),
    ]

    table.configure(sort_by=["id desc"])
    sync_each("UPDATE t SET n = 99 WHERE id % 5 = 0")
    table.maintain()
    [file] = table.data_files()
    assert stored(file, "id") == source.query("SELECT id FROM t ORDER BY id DESC")
    table.assert_equals_source()


@pytest.mark.long
def test_large_unsorted_file_is_rewritten_once(source, project, make_table):
    table = make_table("t", rows=1_200_000, mode="live")
    project.configure(copy_workers=1)
    project.sync()
    table.configure(sort_by=["id desc"])
    project.sync()
    table.maintain()
    for file in table.data_files():
        ids = pq.ParquetFile(file["file_path"]).read(["id"])["id"].to_pylist()
        assert ids == sorted(ids, reverse=True)
    assert table.maintain()["files_rewritten"] == 0
    source.run("DELETE FROM t WHERE id % 1000 = 0")
    project.sync()
    assert project.json("verify") == []
