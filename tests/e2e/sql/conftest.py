import pytest
from sql_sessions import ServedLake, plain_duckdb

from source_database import Source
from tarn_project import Project


@pytest.fixture(scope="session")
def served(postgres, tmp_path_factory):
    """A lake with no connection, which the tests of one process share."""
    with Project(tmp_path_factory.mktemp("sql") / "project", Source(postgres)) as project:
        project.remove_connection()
        lake = ServedLake(project)
        yield lake
        lake.server.stop()


@pytest.fixture
def sql(resources, served):
    """A session in a new schema."""
    return resources.enter_context(served.session())


@pytest.fixture
def other(resources, served, sql):
    """A second session in the same schema."""
    return resources.enter_context(served.session(sql.schema))


@pytest.fixture
def duck(resources, sql):
    """DuckDB on its own tables, in a database and a schema of the same names."""
    return resources.enter_context(plain_duckdb(sql.schema))


@pytest.fixture
def own_lake(resources, postgres, tmp_path):
    """A project with no connection and no server."""
    project = resources.enter_context(Project(tmp_path / "project", Source(postgres)))
    project.remove_connection()
    return project
