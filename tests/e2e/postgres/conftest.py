import secrets

import pytest

from postgres_server import FAST_SETTINGS, PostgresServer
from relay import Relay


@pytest.fixture(scope="session")
def oldest_postgres():
    with PostgresServer(FAST_SETTINGS, version=13) as server:
        yield server


@pytest.fixture
def use_role(source, project):
    """Makes the project log in as a new role, which may read the tables that exist by then."""

    def use(attributes=""):
        name = f"reader_{secrets.token_hex(4)}"
        source.run(
            f"CREATE ROLE {name} LOGIN {attributes} PASSWORD '{source.server.password}'",
            f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name}",
        )
        project.configure(url=source.server.url(source.name, name))
        return name

    return use


@pytest.fixture
def relay(resources, source, project):
    """Stands between the project and its source."""
    between = resources.enter_context(Relay(source.server.port))
    project.configure(url=between.url(source))
    return between
