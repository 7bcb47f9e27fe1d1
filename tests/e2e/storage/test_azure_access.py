"""Where Tarn gets its Azure credentials, and what it says when they are wrong."""

import pytest

pytestmark = [pytest.mark.interop, pytest.mark.usefixtures("bucket", "items")]

WRONG = "bm90LXRoaXMtb25l"


@pytest.fixture
def store(azurite):
    return azurite


def test_account_key_comes_from_the_environment(project, azurite, configure_store):
    configure_store(account_key=None)
    project.run("sync", env={"AZURE_STORAGE_KEY": azurite.account_key})
    configure_store(account_key=azurite.account_key)
    project.assert_equals_source("items")


@pytest.mark.parametrize(
    "credentials",
    [{"account_key": WRONG}, {"account_key": None, "sas_token": f"sv=2022-11-02&sig={WRONG}"}],
    ids=["account_key", "sas_token"],
)
def test_wrong_credentials_are_reported_but_not_shown(credentials, project, configure_store):
    configure_store(**credentials)
    for command in ["debug", "sync"]:
        result = project.run(command, status=1)
        assert "credentials" in result.stdout + result.stderr
        assert WRONG not in result.stdout + result.stderr
