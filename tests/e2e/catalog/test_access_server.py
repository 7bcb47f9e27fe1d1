"""The `serve` section, and the server's limits."""

import http.client
import socket
import ssl
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import pytest
from rest_requests import NAMESPACES, create_namespace

from certificates import make_certificate
from postgres_server import free_port
from rest_client import CATALOG, TOKEN_ROUTE, RestClient, create_credential, open_catalog

TLS = {"certificate": "server.pem", "key": "server.key"}


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_port_with_tls_speaks_nothing_else(own_lake, monkeypatch):
    def trusting():
        return ssl.create_default_context(cafile=certificate)

    certificate = str(make_certificate(own_lake.folder).file)
    own_lake.configure_serve(tls=TLS)
    credential = create_credential(own_lake, "engine", "writer")
    server = own_lake.serve(tls=trusting())
    create_namespace(RestClient(server.port, tls=trusting()).log_in(credential), "safe").expect()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    catalog = open_catalog(server, credential, uri=f"https://127.0.0.1:{server.port}{CATALOG}")
    assert catalog.list_namespaces() == [("safe",)]

    assert not replace(server, tls=None).is_healthy()
    old = trusting()
    old.set_ciphers("DEFAULT:@SECLEVEL=0")
    old.minimum_version, old.maximum_version = ssl.TLSVersion.TLSv1, ssl.TLSVersion.TLSv1_1
    assert not replace(server, tls=old).is_healthy()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    assert replace(server, tls=old).is_healthy()


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"certificate": "absent.pem"}, "absent.pem"),
        ({"certificate": "tarn.yaml"}, "tarn.yaml"),
        ({"key": "other.key"}, "other.key"),
    ],
)
def test_unusable_certificate_stops_the_server_and_is_named(change, word, own_lake):
    make_certificate(own_lake.folder, "other")
    make_certificate(own_lake.folder)
    tls = TLS | change
    own_lake.configure_serve(http=f"127.0.0.1:{free_port()}", tls=tls)
    result = own_lake.run("serve", status=None)
    assert result.returncode in (1, 2)
    assert word in result.stderr


def test_only_allowed_networks_get_past_the_health_check(own_lake):
    own_lake.configure_serve(allow_networks=["127.0.0.2", "127.0.1.0/25", "2001:db8::/32"])
    credential, server = create_credential(own_lake, "engine", "reader"), own_lake.serve()
    client = RestClient(server.port, address="127.0.0.2").log_in(credential)
    replace(client, address="127.0.1.127").get(NAMESPACES).expect()

    claims = {
        "X-Forwarded-For": "127.0.0.2",
        "Forwarded": "for=127.0.0.2",
        "REMOTE_ADDR": "127.0.0.2",
    }
    for address in ("127.0.0.1", "127.0.0.3", "127.0.1.128"):
        outsider = replace(client, address=address)
        outsider.get(NAMESPACES, claims).expect_error(403)
        outsider.try_log_in(credential).expect(403)
        outsider.get("/unknown").expect(403)
    assert server.is_healthy()
    last = own_lake.json("audit")[-1]
    assert (last["address"], last["status"]) == ("127.0.1.128", "refused")


@pytest.mark.parametrize(
    ("section", "options", "word"),
    [
        ("serve", {"allow_networks": ["10.0.0.0/33"]}, "10.0.0.0/33"),
        ("serve", {"allow_networks": ["10.0.0.0/"]}, "10.0.0.0/"),
        ("serve", {"allow_networks": ["::/129"]}, "::/129"),
        ("serve", {"allow_networks": ["office"]}, "office"),
        ("serve", {"allow_network": ["127.0.0.1"]}, "allow_networks"),
        ("serve", {"token_lifetime": "soon"}, "token_lifetime"),
        ("serve", {"token_lifetime": "0s"}, "token_lifetime"),
        ("serve", {"tls": {"certificate": "server.pem"}}, "key"),
        ("serve", {"tls": True}, "tls"),
        ("serve", {"url": "no scheme"}, "url"),
        ("lake", {"external_locations": [""]}, "external_locations"),
        ("lake", {"publish_to": "hive"}, "glue"),
    ],
)
@pytest.mark.state_file
def test_bad_setting_is_named_with_its_line(section, options, word, own_lake):
    getattr(own_lake, f"configure_{section}")(**options)
    message = own_lake.run("tables", status=2).stderr
    assert word in message
    assert "tarn.yaml:2" in message


def padded(name, size):
    return f'{{"namespace": ["{name}"]}}'.encode().ljust(size)


def test_body_has_a_limit(writer, name):
    writer.post(NAMESPACES, padded(name, 17 << 20)).expect(413)
    assert writer.post(NAMESPACES, padded(name, 15 << 20)).status == 200


def test_body_in_chunks_has_the_same_limit(writer, name):
    headers = {"Authorization": f"Bearer {writer.token}", "Content-Type": "application/json"}
    with closing(writer.connect()) as connection:
        # The answer may come before all of the body has been sent.
        with suppress(ConnectionError):
            connection.request(
                "POST", CATALOG + NAMESPACES, iter([padded(name, 17 << 20)]), headers
            )
        response = http.client.HTTPResponse(connection.sock)
        response.begin()
        assert response.status == 413


def test_token_request_has_a_lower_limit(anonymous):
    assert anonymous.request_token(grant_type="password", padding="x" * 15_000).status == 400
    assert anonymous.post(TOKEN_ROUTE, b"x" * 17_000).status == 413


def test_url_and_headers_have_limits(writer):
    writer.get(f"{NAMESPACES}?padding={'x' * 7000}", {"X-Padding": "x" * 7000}).expect()
    assert writer.get(f"{NAMESPACES}?padding={'x' * 9000}").status == 414
    assert writer.get(NAMESPACES, {"X-Padding": "x" * 9000}).status == 400


def test_nesting_has_a_limit(writer, name):
    def nested(depth):
        return f'{{"namespace": ["{name}"], "extra": {"[" * depth}{"]" * depth}}}'.encode()

    for depth in (200, 1_000_000):
        writer.post(NAMESPACES, nested(depth)).expect_error(400)
    assert writer.post(NAMESPACES, nested(100)).status == 200


def lock_out(client, credential):
    wrong = replace(credential, client_secret="wrong")
    assert [client.try_log_in(wrong).status for _ in range(11)] == [401] * 10 + [429]


def test_failed_log_ins_lock_out_one_client_at_one_address(
    lake, anonymous, writer_credential, name
):
    credential = create_credential(lake, name, "reader")
    earlier = anonymous.log_in(credential)
    lock_out(anonymous, credential)
    refused = anonymous.try_log_in(credential)
    assert refused.status == 429
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert lake.json("audit")[-1]["status"] == "refused"

    replace(anonymous, address="127.0.0.2").try_log_in(credential).expect()
    anonymous.try_log_in(writer_credential).expect()
    earlier.get(NAMESPACES).expect()


@pytest.mark.long
def test_lock_out_ends(lake, server, anonymous, name):
    credential = create_credential(lake, name, "reader")
    lock_out(anonymous, credential)
    assert server.wait_until(lambda: anonymous.try_log_in(credential).status == 200)


def test_idle_connections_below_the_limit_hold_nobody_up(server, writer):
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            for _ in range(200)
        ]
        writer.get(NAMESPACES).expect()
        idle[0].sendall(b"GET /healthz HTTP/1.1\r\nHost: tarn\r\n\r\n")
        assert idle[0].recv(12) == b"HTTP/1.1 200"
