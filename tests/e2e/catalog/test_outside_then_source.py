"""What a later change in the source does to a row that an engine has changed."""

import pytest
from synced_table import (
    MODES,
    as_arrow,
    create_items,
    delete_item,
    insert_item,
    long,
    names_by_id,
    update_item,
)

NAME = "shop_public.items"
SETTINGS = [
    *(("wal", mode) for mode in MODES),
    ("xmin", "soft_delete"),
    long("xmin", "live"),
    long("xmin", "history"),
]


@pytest.fixture(autouse=True)
def on_request_only(project):
    project.configure(mode="live", commit_every="1h", every="1h")


@pytest.mark.sampled
@pytest.mark.parametrize(("method", "mode"), SETTINGS)
def test_source_has_the_last_word_on_rows_that_it_changes(
    method, mode, source, project, start_engine
):
    project.configure(method=method, mode=mode)
    create_items(source, rows=7)
    start_engine().run(
        lambda table: table.delete("id <= 3"), *map(update_item, [4, 5, 6]), insert_item(8)
    )
    source.run(
        "UPDATE items SET name = 'later' WHERE id IN (1, 4)",
        "DELETE FROM items WHERE id IN (2, 5)",
        "INSERT INTO items VALUES (8, 'later')",
    )
    project.sync()
    assert names_by_id(project) == {1: "later", 4: "later", 6: "outside", 7: "source", 8: "later"}
    with_a_past = {row["id"] for row in project.read_all_rows(NAME)} - set(names_by_id(project))
    assert with_a_past == (set() if mode == "live" else {5})


@pytest.mark.parametrize("mode", ["live", long("soft_delete"), long("history")])
def test_update_that_leaves_out_a_large_value(mode, source, project, start_engine):
    project.configure(mode=mode)
    create_items(source, rows=2)
    source.run(
        "ALTER TABLE items ADD body text, ALTER body SET STORAGE EXTERNAL",
        "UPDATE items SET body = repeat('large', 2000)",
    )
    engine = start_engine()
    changed = {"id": 2, "name": "outside", "body": "outside"}
    engine.run(delete_item(1), lambda table: table.overwrite(as_arrow(table, changed), "id = 2"))
    source.run("UPDATE items SET name = 'later'")
    assert project.sync()[NAME]["copied"] == 0
    assert project.read_with_pyiceberg(NAME) == [changed | {"name": "later"}]
    warnings = [line for line in engine.server.log.read_text().splitlines() if "warning" in line]
    assert any("items" in line for line in warnings)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("soft_delete", "resync"),
        ("live", "schema_change"),
        long("live", "resync"),
        long("history", "resync"),
        long("history", "schema_change"),
    ],
)
def test_new_copy_equals_the_source_again(mode, cause, source, project, start_engine):
    project.configure(mode=mode)
    create_items(source)
    # The second insert repeats a key.
    start_engine().run(delete_item(1), update_item(2), insert_item(-1), insert_item(3))
    assert len(project.json("verify", status=1)) >= 3
    if cause == "resync":
        project.run("resync", "shop")
    else:
        source.run("ALTER TABLE items ALTER name TYPE text USING upper(name)")
        project.sync()
    project.assert_equals_source("items")
    assert project.json("verify") == []


def test_poll_of_a_table_with_no_key_equals_the_source_again(source, project, start_engine):
    project.configure(method="xmin")
    create_items(source, key="")
    start_engine().run(delete_item(1), update_item(2), insert_item(-1))
    project.sync()
    project.assert_equals_source("items")


@pytest.mark.parametrize("mode", ["live", long("soft_delete"), long("history")])
def test_streamed_table_with_no_key_follows_the_same_rules(mode, source, project, start_engine):
    project.configure(mode=mode)
    create_items(source, key="")
    source.run("ALTER TABLE items REPLICA IDENTITY FULL")
    start_engine().run(lambda table: table.delete("id <= 3"), insert_item(-1))
    source.run(
        "UPDATE items SET name = 'later' WHERE id = 1", "DELETE FROM items WHERE id IN (2, 4)"
    )
    assert project.sync()[NAME]["copied"] == 0
    assert names_by_id(project) == {-1: "outside", 1: "later", 5: "source"}


@pytest.mark.parametrize("mode", ["live", long("soft_delete"), long("history")])
def test_change_of_a_key_that_an_engine_repeated_reaches_both_rows(
    mode, source, project, start_engine
):
    project.configure(mode=mode)
    create_items(source)
    start_engine().run(insert_item(1), insert_item(2))
    source.run("UPDATE items SET name = 'later' WHERE id = 1", "DELETE FROM items WHERE id = 2")
    project.sync()
    project.assert_equals_source("items")


def test_sync_carries_on_from_an_emptied_table_after_the_server_has_gone(
    source, project, start_engine
):
    create_items(source)
    engine = start_engine()
    engine.run(lambda table: table.delete())
    engine.server.stop()
    source.run("UPDATE items SET name = 'later' WHERE id = 1")
    assert project.sync()[NAME]["copied"] == 0
    assert names_by_id(project) == {1: "later"}


def test_file_with_fewer_columns_in_another_order_is_read_by_field_id(
    source, project, start_engine
):
    project.configure(mode="soft_delete")
    create_items(source, rows=1)
    rows = [{"id": 2, "name": "outside"}, {"id": 3, "name": "outside"}]
    start_engine().run(
        lambda table: table.append(
            as_arrow(table, *rows).select(["_fivetran_deleted", "name", "id"])
        )
    )
    source.run("INSERT INTO items VALUES (2, 'later')")
    project.sync()
    project.run("maintain")
    assert names_by_id(project) == {1: "source", 2: "later", 3: "outside"}


def test_rows_stay_in_their_partitions(source, project, start_engine):
    project.configure(tables={"public.items": {"partition_by": ["name"]}})
    create_items(source, rows=3)
    start_engine().run(delete_item(1), update_item(2), insert_item(4))
    source.run("UPDATE items SET name = 'later' WHERE id = 2")
    project.sync()
    assert names_by_id(project) == {2: "later", 3: "source", 4: "outside"}
    outside = project.iceberg_table(NAME).scan(row_filter="name = 'outside'").to_arrow()
    assert outside["id"].to_pylist() == [4]
