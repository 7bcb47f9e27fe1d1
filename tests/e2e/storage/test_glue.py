"""`publish_to: glue` against moto, read back with boto3 and PyIceberg's Glue catalog."""

import pytest
from recording_proxy import RecordingProxy
from vending import create_table, log_in

from object_stores import REGION
from rest_client import table_path

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("bucket", "items")]

ITEMS = "shop_public.items"


class Glue:
    """Tarn reaches it through `proxy`, and the test directly."""

    def __init__(self, port, proxy, project):
        from pyiceberg.catalog.glue import GlueCatalog

        self.proxy = proxy
        self._project = project
        access = {"endpoint": f"http://127.0.0.1:{port}", "region": REGION}
        access |= {"access-key-id": "any", "secret-access-key": "any"}
        properties = {f"glue.{name}": value for name, value in access.items()}
        self._catalog = GlueCatalog("glue", **properties, **project.io_properties)
        self.client = self._catalog.glue

    def tables(self):
        return {
            f"{database['Name']}.{table['Name']}": table
            for database in self.client.get_databases()["DatabaseList"]
            for table in self.client.get_tables(DatabaseName=database["Name"])["TableList"]
        }

    def pointers(self):
        return {name: t["Parameters"].get("metadata_location") for name, t in self.tables().items()}

    def columns(self, name):
        columns = self.tables()[name]["StorageDescriptor"]["Columns"]
        return {column["Name"]: column["Type"] for column in columns}

    def ids(self, name):
        return sorted(self._catalog.load_table(name).scan().to_arrow()["id"].to_pylist())

    def is_current(self):
        tables = self._project.tables()
        return self.pointers() == {name: tables[name]["metadata_location"] for name in tables}


@pytest.fixture(scope="module")
def moto_port():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def glue(moto_port, resources, project, bucket):
    from moto.glue.models import glue_backends

    glue_backends.reset()
    proxy = resources.enter_context(RecordingProxy(moto_port))
    project.configure_lake(publish_to="glue", glue={"endpoint": proxy.endpoint, "region": REGION})
    return Glue(moto_port, proxy, project)


def test_pointer_follows_sync_maintain_and_erase(source, project, minio, glue):
    project.sync()
    assert glue.ids(ITEMS) == list(range(1, 101))
    table = glue.tables()[ITEMS]
    assert table["TableType"] == "EXTERNAL_TABLE"
    assert table["StorageDescriptor"]["Location"] == project.iceberg_table(ITEMS).location()
    assert {exchange.access_key_id for exchange in glue.proxy.exchanges} == {minio.access_key_id}

    source.run("DELETE FROM items WHERE id > 3")
    for command in [["sync"], ["maintain"], ["erase", ITEMS, "--where", "id = 2"]]:
        before = glue.pointers()
        project.run(*command)
        assert glue.pointers() != before, command
        assert glue.is_current(), command
    assert glue.ids(ITEMS) == [1, 3]

    version = glue.tables()[ITEMS]["VersionId"]
    project.sync()
    assert glue.tables()[ITEMS]["VersionId"] == version  # Glue limits a table's versions.


def test_columns_follow_the_schema(source, project, glue):
    project.sync()
    source.run(
        "ALTER TABLE items DROP name, ADD price numeric(9, 2), ADD tags text[], ADD big bigint",
        "UPDATE items SET price = 1",
    )
    project.sync()
    assert glue.columns(ITEMS) == {
        "id": "int",
        "price": "decimal(9,2)",
        "tags": "array<string>",
        "big": "bigint",
        "_fivetran_synced": "timestamp",
    }


def test_serve_publishes_commits_renames_and_drops(source, project, glue):
    project.configure(commit_every="100ms")
    server = project.serve()
    server.wait_until(lambda: ITEMS in glue.tables(), "the first copy")
    writer = log_in(project, server, "writer")
    create_table(writer, "work", "first").expect()
    create_table(writer, "work", "dropped").expect()
    source.run("INSERT INTO items VALUES (101, 'new')")
    server.wait_until(lambda: 101 in glue.ids(ITEMS) and glue.is_current(), "the commits")

    writer.post("/v1/lake/namespaces", {"namespace": ["work", "Inner"]}).expect()
    names = {
        "source": {"namespace": ["work"], "name": "first"},
        "destination": {"namespace": ["work", "Inner"], "name": "Second"},
    }
    writer.post("/v1/lake/tables/rename", names).expect(204)
    writer.delete(table_path("work", "dropped")).expect(204)
    server.wait_until(lambda: set(glue.tables()) == {ITEMS, "work_inner.second"}, "the new names")
    assert glue.ids("work_inner.second") == []


def test_tables_of_others_are_left_alone(source, project, glue):
    source.run("CREATE TABLE more (id int PRIMARY KEY)")
    glue.client.create_database(DatabaseInput={"Name": "shop_public"})
    theirs = {"table_type": "ICEBERG", "metadata_location": "s3://theirs/v1.metadata.json"}
    for name in ["items", "unrelated"]:
        table = {"Name": name, "Parameters": theirs}
        glue.client.create_table(DatabaseName="shop_public", TableInput=table)
    before = glue.tables()

    assert "items" in project.run("sync", status=None).stderr
    assert glue.ids("shop_public.more") == []
    project.assert_equals_source("items")

    project.configure(exclude=["public.*"])
    server = project.serve()
    writer = log_in(project, server, "writer")
    for name in ["items", "more"]:
        writer.delete(table_path("shop_public", name)).expect(204)
    server.wait_until(lambda: "shop_public.more" not in glue.tables(), "the drop")
    server.stop()
    assert glue.tables() == before


def test_outage_fails_the_command_and_the_next_one_catches_up(source, project, glue):
    project.sync()
    source.run("DELETE FROM items WHERE id > 1")
    glue.proxy.fault = lambda exchange: "busy"
    assert "glue" in project.run("sync", status=1).stderr.lower()
    project.assert_equals_source("items")
    assert not glue.is_current()

    glue.proxy.fault = lambda exchange: None
    project.sync()
    assert glue.ids(ITEMS) == [1]


def test_table_whose_creation_went_unheard_is_still_tarns_own(source, project, glue):
    def lose_the_answer(exchange):
        return "unheard" if exchange.headers["X-Amz-Target"] == "AWSGlue.CreateTable" else None

    glue.proxy.fault = lose_the_answer
    project.run("sync", status=None)
    glue.proxy.fault = lambda exchange: None
    source.run("DELETE FROM items WHERE id > 1")
    project.sync()
    assert glue.ids(ITEMS) == [1]
