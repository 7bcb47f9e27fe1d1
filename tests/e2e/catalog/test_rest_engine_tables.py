"""Tables that PyIceberg makes through the catalog, as Tarn's commands see them."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import DoubleType
from rest_requests import RENAME_TABLE, Entry, create_namespace, renaming, set_properties

from lake_table import files_under
from manifests import reachable_files
from rest_client import RestClient, create_credential, namespace_path, open_catalog, table_path

COLUMNS = pa.schema([("id", pa.int64()), ("name", pa.string())])


def rows(*ids):
    return pa.Table.from_pylist([{"id": each, "name": f"n{each}"} for each in ids], COLUMNS)


def ids_in(table, **options):
    return sorted(table.scan(**options).to_arrow()["id"].to_pylist())


def ids_by_sql(lake, name):
    return [row["id"] for row in lake.json("sql", f"SELECT id FROM {name} ORDER BY id")]


def test_file_that_goes_from_a_dictionary_to_delta_strings_is_compacted(lake, catalog, namespace):
    name = f"{namespace}.t"
    table = catalog.create_table(name, COLUMNS)
    table.append(rows(-1))
    path = Path(table.location().removeprefix("file://")) / "data/mixed.parquet"
    duckdb.sql(
        "COPY (SELECT i AS id, if(i < 2048, 'same', 'n' || i) AS name FROM range(4096) t(i))"
        f" TO '{path}' (PARQUET_VERSION V2, ROW_GROUP_SIZE 2048, FIELD_IDS {{id: 1, name: 2}})"
    )
    chunks = [pq.read_metadata(path).row_group(group).column(1) for group in (0, 1)]
    assert chunks[0].has_dictionary_page
    assert "DELTA_LENGTH_BYTE_ARRAY" in chunks[1].encodings
    table.add_files([f"file://{path}"])
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    before = table.scan().to_arrow().sort_by("id")
    assert lake.json("maintain", name)[0]["files_rewritten"] == 2
    assert table.refresh().scan().to_arrow().sort_by("id") == before


@pytest.mark.parametrize("deletes", [False, True])
def test_file_that_is_listed_twice_goes_with_both_entries(lake, catalog, namespace, deletes):
    name = f"{namespace}.t"
    table = catalog.create_table(name, COLUMNS)
    table.append(rows(-1))
    path = Path(table.location().removeprefix("file://")) / "data/twice.parquet"
    duckdb.sql(
        "COPY (SELECT i AS id, 'n' AS name FROM range(2) t(i))"
        f" TO '{path}' (FIELD_IDS {{id: 1, name: 2}})"
    )
    for _ in range(2):
        table.add_files([f"file://{path}"], check_duplicate_files=False)
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    lake.json(*(("sql", f"DELETE FROM {name}") if deletes else ("maintain", name)))
    assert ids_in(table.refresh()) == ([] if deletes else [-1, 0, 0, 1, 1])


def test_sql_reads_what_pyiceberg_wrote_and_evolved(lake, catalog, namespace):
    name = f"{namespace}.t"
    table = catalog.create_table(name, COLUMNS)
    assert ids_by_sql(lake, name) == []
    table.append(rows(1, 2, 3))
    with table.update_spec() as spec:
        spec.add_identity("name")
    table.append(rows(4, 5))
    table.delete("id = 4")
    with table.update_schema() as schema:
        schema.add_column("score", DoubleType()).rename_column("id", "key")
    expected = [{"key": each, "name": f"n{each}", "score": None} for each in (1, 2, 3, 5)]
    assert lake.json("sql", f"FROM {name} ORDER BY key") == expected
    assert lake.tables()[name]["rows"] == 4


def test_create_transaction_shows_table_and_rows_at_once(catalog, namespace):
    with catalog.create_table_transaction((namespace, "t"), COLUMNS) as transaction:
        transaction.append(rows(1, 2))
        assert catalog.list_tables(namespace) == []
    assert ids_in(catalog.load_table((namespace, "t"))) == [1, 2]


def test_maintain_compacts_and_the_engine_carries_on(own_lake):
    own_lake.configure_lake(keep_history="0s", keep_orphans="0s")
    catalog = open_catalog(own_lake.serve(), create_credential(own_lake, "engine", "writer"))
    catalog.create_namespace("own")
    table = catalog.create_table("own.t", COLUMNS, properties={"owner": "ann"})
    for each in range(4):
        table.append(rows(each))
    tagged = table.snapshots()[1].snapshot_id
    table.manage_snapshots().create_tag(tagged, "kept").commit()

    [report] = own_lake.json("maintain", "own.t")
    assert (report["files_rewritten"], report["files_written"]) == (4, 1)
    assert report["snapshots_expired"] > 0
    table.refresh()
    assert all(path.exists() for path in reachable_files(table.metadata_location))
    assert ids_in(table, snapshot_id=table.refs()["kept"].snapshot_id) == [0, 1]
    assert table.properties["owner"] == "ann"
    table.append(rows(4))
    table.delete("id = 0")
    assert ids_in(table) == ids_by_sql(own_lake, "own.t") == [1, 2, 3, 4]


def test_maintain_compacts_structs_and_maps(lake, catalog, namespace):
    name = f"{namespace}.t"
    nested = [("s", pa.struct([("x", pa.int32())])), ("m", pa.map_(pa.string(), pa.int32()))]
    columns = pa.schema([("id", pa.int64()), *nested])
    expected = [{"id": 1, "s": {"x": 7}, "m": [("k", None)]}, {"id": 2, "s": None, "m": []}]
    table = catalog.create_table(name, columns)
    for row in expected:
        table.append(pa.Table.from_pylist([row], columns))

    lake.run("maintain", name)
    assert lake.tables()[name]["data_files"] == 1
    assert lake.read_all_rows(name) == expected


@pytest.mark.parametrize(
    "obstacle", ["version_1", "changed_struct", "name_mapping", "sort_transform"]
)
def test_maintain_leaves_a_table_that_it_cannot_rewrite(obstacle, lake, catalog, namespace):
    columns = COLUMNS.append(pa.field("extra", pa.struct([("x", pa.int32())])))
    properties = {
        "version_1": {"format-version": "1"},
        "name_mapping": {"schema.name-mapping.default": '[{"field-id":1,"names":["id"]}]'},
    }
    name = f"{namespace}.t"
    table = catalog.create_table(name, columns, properties=properties.get(obstacle, {}))
    if obstacle == "sort_transform":
        table.update_sort_order().asc("id", BucketTransform(4)).commit()
    for each in range(2):
        table.append(rows(each))
    if obstacle == "changed_struct":
        table.update_schema().rename_column("extra.x", "y").commit()

    assert name in lake.run("maintain", name, status=1).stderr
    assert name in lake.run("maintain").stderr
    assert lake.tables()[name]["metadata_location"] == table.metadata_location
    catalog.drop_table(name)


def test_table_of_tarn_register_is_only_read_and_never_purged(lake, writer, catalog, namespace):
    table = catalog.create_table((namespace, "original"), COLUMNS)
    table.append(rows(1))
    catalog.drop_table((namespace, "original"))
    lake.run("register", f"{namespace}.t", table.metadata_location)
    before = files_under(Path(table.location()))

    assert ids_in(catalog.load_table((namespace, "t"))) == [1]
    entry = Entry(writer, table_path(namespace, "t"))
    assert entry.try_commit(set_properties(a="b")).status in (400, 403)
    catalog.purge_table((namespace, "t"))
    assert f"{namespace}.t" not in lake.tables()
    assert files_under(Path(table.location())) == before


def test_commands_follow_a_rename_into_a_nested_namespace(lake, writer, catalog, namespace):
    catalog.create_table((namespace, "t"), COLUMNS).append(rows(1))
    nested = [namespace, "below"]
    create_namespace(writer, nested).expect()
    writer.post(RENAME_TABLE, renaming((namespace, "t"), (nested, "u"))).expect(204)
    assert [name for name in lake.tables() if namespace in name] == [f"{namespace}.below.u"]
    assert ids_by_sql(lake, f'"{namespace}.below".u') == [1]


def test_everything_outlasts_a_killed_server(own_lake):
    credential, server = create_credential(own_lake, "engine", "writer"), own_lake.serve()
    token = RestClient(server.port).log_in(credential).token
    catalog = open_catalog(server, credential)
    catalog.create_namespace("own", {"a": "b"})
    catalog.create_table("own.t", COLUMNS).append(rows(1))
    server.process.kill()
    server.process.wait()

    server = own_lake.serve()
    assert ids_in(open_catalog(server, credential).load_table("own.t")) == [1]
    loaded = RestClient(server.port, token).get(namespace_path("own")).expect()
    assert loaded["properties"] == {"a": "b"}
