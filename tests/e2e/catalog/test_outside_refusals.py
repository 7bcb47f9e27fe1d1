"""What an engine may not do to a table that a connection keeps."""

import pytest
from pyiceberg.manifest import FileFormat
from rest_requests import (
    RENAME_TABLE,
    SORT_ORDER,
    SPEC,
    commit_transaction,
    dashed,
    field,
    register_table,
    renaming,
    schema,
    set_properties,
    set_ref,
    table_change,
    update,
)
from snapshot_files import (
    adding,
    advance_main,
    data_file,
    equality_delete_file,
    new_snapshot,
    position_delete_file,
)
from synced_table import Engine, create_items

from lake_table import LakeTable
from source_database import Source
from tarn_project import Project


@pytest.fixture(scope="module")
def lake(postgres, tmp_path_factory):
    """Has `items`, with two snapshots, and `rewritten`."""
    folder = tmp_path_factory.mktemp("shared") / "project"
    with Source(postgres) as source, Project(folder, source) as project:
        project.configure(mode="live", commit_every="1h")
        LakeTable(project, "items").configure(retain="1000d")
        LakeTable(project, "rewritten").configure(deletes="rewrite")
        create_items(source)
        source.run(
            "CREATE TABLE rewritten AS TABLE items; ALTER TABLE rewritten ADD PRIMARY KEY (id)"
        )
        project.sync()
        source.run("INSERT INTO items VALUES (6, 'source')")
        project.sync()
        yield project


@pytest.fixture(scope="module")
def engine(lake, server):
    return Engine(lake, server)


def with_columns(change):
    def updates(metadata):
        [current] = [
            s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"]
        ]
        changed = schema(*change(current["fields"]))
        return [update("add-schema", schema=changed), update("set-current-schema", schema_id=-1)]

    return updates


def always(*updates):
    return lambda _: updates


def from_the_first_snapshot(metadata):
    first = metadata["snapshots"][0]["snapshot-id"]
    refs = {"main": dashed(snapshot_id=first, type="branch")}
    return advance_main(new_snapshot(metadata | dashed(current_snapshot_id=first, refs=refs)))


REFUSED = {
    "new_column": with_columns(lambda fields: [*fields, field(99, "added", "int")]),
    "dropped_column": with_columns(lambda fields: [fields[0], *fields[2:]]),
    "renamed_column": with_columns(lambda fields: [fields[0] | {"name": "key"}, *fields[1:]]),
    "partitions": always(update("add-spec", spec=SPEC), update("set-default-spec", spec_id=-1)),
    "sort_order": always(
        update("add-sort-order", sort_order=SORT_ORDER),
        update("set-default-sort-order", sort_order_id=-1),
    ),
    "format_version": always(update("upgrade-format-version", format_version=3)),
    "location": lambda metadata: [update("set-location", location=metadata["location"] + "-new")],
    "encryption_key": always(
        update(
            "add-encryption-key", encryption_key=dashed(key_id="k", encrypted_key_metadata="AA==")
        )
    ),
    "encryption_property": always(set_properties(**{"encryption.key-id": "k"})),
    "new_tarn_property": always(set_properties(**{"tarn.delta": "true"})),
    "removed_tarn_property": always(update("remove-properties", removals=["tarn.retain"])),
    "name_mapping": always(set_properties(**{"schema.name-mapping.default": "[]"})),
    "rollback": lambda metadata: [set_ref("main", metadata["snapshots"][0]["snapshot-id"])],
    "rollback_by_a_new_snapshot": from_the_first_snapshot,
    "main_removed": always(update("remove-snapshot-ref", ref_name="main")),
    "current_snapshot_removed": lambda metadata: [
        update("remove-snapshots", snapshot_ids=[metadata["current-snapshot-id"]])
    ],
    "equality_deletes": lambda metadata: adding(metadata, equality_delete_file(metadata, [1])),
    "orc": lambda metadata: adding(metadata, data_file(metadata, file_format=FileFormat.ORC)),
    "avro": lambda metadata: adding(metadata, data_file(metadata, file_format=FileFormat.AVRO)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_change_is_refused_alone_and_in_a_transaction(case, engine):
    table = engine.entry()
    updates = REFUSED[case](table.metadata())
    assert table.assert_refuses(400, *updates)
    change = table_change("shop_public", "items", *updates)
    commit_transaction(engine.client, change).expect_error(400)


def test_equality_deletes_cannot_come_in_through_a_branch(engine):
    table = engine.entry("rewritten")
    snapshot = new_snapshot(table.metadata(), equality_delete_file(table.metadata(), [1]))
    assert table.assert_refuses(
        400, update("add-snapshot", snapshot=snapshot), set_ref("work", snapshot["snapshot-id"])
    )


def test_main_cannot_move_to_equality_deletes_that_were_added_earlier(engine):
    table = engine.entry("rewritten")
    snapshot = new_snapshot(table.metadata(), equality_delete_file(table.metadata(), [1]))
    table.try_commit(update("add-snapshot", snapshot=snapshot))
    assert table.assert_refuses(400, set_ref("main", snapshot["snapshot-id"]))


def test_delete_files_are_refused_where_deletes_are_rewritten(lake, engine):
    table, [path] = engine.entry("rewritten"), LakeTable(lake, "rewritten").data_paths()
    deletes = position_delete_file(table.metadata(), path, [0])
    assert "rewrite" in table.assert_refuses(400, *adding(table.metadata(), deletes))


def test_name_and_metadata_file_cannot_be_replaced(engine):
    table = engine.entry()
    before = table.load()
    moving = renaming(("shop_public", "items"), ("shop_public", "moved"))
    engine.client.post(RENAME_TABLE, moving).expect_error(400)
    earlier = before["metadata"]["metadata-log"][-1]["metadata-file"]
    register_table(engine.client, "shop_public", "items", earlier, overwrite=True).expect_error(400)
    assert table.load() == before


def test_sync_goes_on_after_a_refusal(lake, engine):
    table = engine.entry()
    table.assert_refuses(400, *REFUSED["equality_deletes"](table.metadata()))
    lake.source.run("UPDATE items SET name = 'later' WHERE id = 1")
    assert lake.sync()["shop_public.items"]["copied"] == 0
    lake.assert_equals_source("items")
