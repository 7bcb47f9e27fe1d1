import secrets
from contextlib import closing

import pytest
from wire_client import WireClient

from source_database import Source
from sql_client import log_in, new_credential, run
from tarn_project import Project


@pytest.fixture(scope="module")
def lake(postgres, tmp_path_factory):
    """A project with no connection, which the tests of one file share."""
    with Project(tmp_path_factory.mktemp("shared") / "project", Source(postgres)) as project:
        project.remove_connection()
        yield project


@pytest.fixture(scope="module")
def server(lake):
    running = lake.serve()
    yield running
    running.stop()


@pytest.fixture(scope="module")
def credential(lake):
    return new_credential(lake, "writer")


@pytest.fixture(scope="module")
def writer(server, credential):
    """A psycopg2 connection. A test must leave it outside a transaction, with its settings."""
    with closing(log_in(server, credential)) as connection:
        yield connection


@pytest.fixture(scope="module")
def shared_wire(server, credential):
    with WireClient(server.sql_port) as client:
        client.log_in(credential)
        yield client


@pytest.fixture
def wire(shared_wire):
    """A raw connection that has logged in."""
    yield shared_wire
    shared_wire.query("ROLLBACK; DEALLOCATE ALL")


@pytest.fixture
def connect(resources, server):
    """Opens a raw connection, and logs in if it is given a credential."""

    def open_one(credential=None, to=server, address="127.0.0.1", **parameters):
        client = resources.enter_context(WireClient(to.sql_port, address))
        if credential:
            assert client.log_in(credential, **parameters).types.endswith("Z")
        return client

    return open_one


@pytest.fixture
def table(writer):
    """The name of a new, empty table."""
    name = f"t{secrets.token_hex(4)}"
    run(writer, f"CREATE TABLE {name} (id INTEGER NOT NULL)")
    return name


@pytest.fixture
def own_lake(resources, postgres, tmp_path):
    """Like `lake`, for a test that changes its settings."""
    project = resources.enter_context(Project(tmp_path / "project", Source(postgres)))
    project.remove_connection()
    return project
