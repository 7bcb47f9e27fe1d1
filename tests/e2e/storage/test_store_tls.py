"""Each cloud's library trusts what SSL_CERT_FILE names, and not what the build installed."""

import json
import shutil

import pytest
from recording_proxy import RecordingProxy

from certificates import make_certificate

pytestmark = pytest.mark.usefixtures("bucket", "items")


@pytest.fixture(
    params=[
        "minio",
        pytest.param("azurite", marks=pytest.mark.interop),
        pytest.param("gcs", marks=pytest.mark.interop),
    ]
)
def store(request):
    return request.getfixturevalue(request.param)


def test_store_is_reached_over_tls(store, resources, project, configure_store, tmp_path):
    project.sync()
    certificate = make_certificate(tmp_path)
    proxy = resources.enter_context(RecordingProxy(store.port, certificate.server_context()))
    configure_store(endpoint=proxy.endpoint)
    if store.section == "gcs":
        from google_tokens import GoogleTokens

        tokens = resources.enter_context(GoogleTokens())
        (project.folder / "key.json").write_text(json.dumps(tokens.key_file()))
        configure_store(credentials_file="key.json")

    shutil.rmtree(project.folder / ".tarn/cache")
    query = "SELECT sum(id) FROM shop_public.items"
    assert "5050" in project.run("sql", query, env={"SSL_CERT_FILE": str(certificate.file)}).stdout
    assert proxy.exchanges
    # The journal is written by another client than the rest.
    project.run("pause", "shop", env={"SSL_CERT_FILE": str(certificate.file)})
    if store.section == "gcs":
        (project.folder / "user.json").write_text(json.dumps(tokens.user_file()))
        configure_store(credentials_file=None)
        files = {
            "GOOGLE_APPLICATION_CREDENTIALS": "user.json",
            "SSL_CERT_FILE": str(certificate.file),
        }
        project.run("resume", "shop", env=files)
        entry = [one for one in proxy.exchanges if "ifGenerationMatch=0" in one.path][-1]
        assert tokens.full_tokens[entry.headers["Authorization"].split()[1]] == "user"
