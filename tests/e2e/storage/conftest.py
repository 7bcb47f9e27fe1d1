import os

import pytest
from recording_proxy import RecordingProxy

from object_stores import Azurite, GcsEmulator, Minio


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    """Keeps the accounts of whoever runs the tests out of them."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


@pytest.fixture(scope="session")
def minio():
    with Minio() as store:
        yield store


@pytest.fixture(scope="session")
def azurite():
    with Azurite() as store:
        yield store


@pytest.fixture(scope="session")
def gcs():
    with GcsEmulator() as store:
        yield store


@pytest.fixture
def store(minio):
    return minio


@pytest.fixture
def bucket(store, project):
    """Holds the project's lake, under `lake/`."""
    project.configure(mode="live")
    return store.hold_lake(project)


@pytest.fixture
def configure_store(store, bucket, project):
    """Sets options of the store's section under `lake`, and keeps the others. None removes one."""

    def configure(**changes):
        options = project.lake_options[store.section] | changes
        project.configure_lake(**{store.section: {k: v for k, v in options.items() if v}})

    return configure


@pytest.fixture
def proxy(resources, store, configure_store):
    """Stands between Tarn and the store. PyIceberg goes round it."""
    between = resources.enter_context(RecordingProxy(store.port))
    configure_store(endpoint=between.endpoint)
    return between


@pytest.fixture
def items(source):
    source.run(
        "CREATE TABLE items (id int PRIMARY KEY, name text)",
        "INSERT INTO items SELECT i, 'item ' || i FROM generate_series(1, 100) i",
    )
