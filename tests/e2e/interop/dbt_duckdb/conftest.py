import os

import pytest
from dbt.tests.fixtures.project import *  # noqa: F403 - dbt's suite brings its own `project`.

from rest_client import create_credential
from source_database import Source
from tarn_project import Project

os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"] = "false"
os.environ["DO_NOT_TRACK"] = "1"
os.environ["DBT_VERSION_CHECK"] = "false"


@pytest.fixture(scope="module")
def lake(postgres, tmp_path_factory):
    with Project(tmp_path_factory.mktemp("dbt") / "project", Source(postgres)) as project:
        project.remove_connection()
        yield project


@pytest.fixture(scope="module")
def server(lake):
    running = lake.serve()
    yield running
    running.stop()


@pytest.fixture(scope="module")
def writer(lake):
    return create_credential(lake, "dbt", "writer")
