import secrets

import pytest
from rest_requests import create_namespace
from synced_table import Engine

from object_stores import Minio
from relay import Relay
from rest_client import RestClient, create_credential, open_catalog
from source_database import Source
from tarn_project import Project


@pytest.fixture(scope="module")
def lake(postgres, tmp_path_factory):
    """A project with no connection, which the tests of one file share."""
    folder = tmp_path_factory.mktemp("shared")
    with Project(folder / "project", Source(postgres)) as project:
        project.remove_connection()
        project.configure_lake(external_locations=[str(folder / "external")])
        yield project


@pytest.fixture(scope="module")
def server(lake):
    running = lake.serve()
    yield running
    running.stop()


@pytest.fixture(scope="module")
def anonymous(server):
    return RestClient(server.port)


@pytest.fixture(scope="module")
def writer_credential(lake):
    return create_credential(lake, "engine", "writer")


@pytest.fixture(scope="module")
def writer(anonymous, writer_credential):
    return anonymous.log_in(writer_credential)


@pytest.fixture(scope="module")
def catalog(server, writer_credential):
    return open_catalog(server, writer_credential)


@pytest.fixture
def name():
    """One that no other test uses."""
    return f"n{secrets.token_hex(4)}"


@pytest.fixture
def namespace(writer, name):
    create_namespace(writer, name).expect()
    return name


@pytest.fixture
def own_lake(resources, postgres, tmp_path):
    """Like `lake`, for a test that changes its settings."""
    project = resources.enter_context(Project(tmp_path / "project", Source(postgres)))
    project.remove_connection()
    return project


@pytest.fixture
def start_engine(project):
    """Syncs, starts `tarn serve`, and connects to it. Takes flags for the credential."""

    def start(*flags):
        project.sync()
        return Engine(project, project.serve(), *flags)

    return start


@pytest.fixture
def relay(resources, source, project):
    """Stands between the project and its source."""
    between = resources.enter_context(Relay(source.server.port))
    project.configure(url=between.url(source))
    return between


@pytest.fixture(scope="module")
def minio():
    with Minio() as store:
        yield store
