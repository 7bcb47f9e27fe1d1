"""Opening a connection: addresses, TLS, passwords and limits."""

import socket
import sqlite3
import ssl
import struct
from contextlib import closing, suppress
from dataclasses import replace

import psycopg2
import pytest
from wire_client import GSS_REQUEST, TLS_REQUEST, VERSION, message, packet, sized, startup, string

from certificates import make_certificate
from postgres_server import free_port
from rest_client import Credential, RestClient
from sql_client import log_in, new_credential, run
from tarn_project import Server
from waiting import wait_until


def refusals(lake, who):
    return [row for row in lake.json("audit") if row["who"] == who and row["status"] == "refused"]


@pytest.mark.state_file
def test_all_who_may_not_log_in_get_the_same_exchange(lake, connect):
    known, old = new_credential(lake, "reader"), new_credential(lake, "reader")
    token = lake.json("credentials", "create", "person", "--role", "reader", "--token")
    with closing(sqlite3.connect(lake.folder / ".tarn/state.db")) as state, state:
        state.execute("UPDATE principals SET scram_verifier = '' WHERE id = ?", [old.client_id])
    attempts = [
        replace(known, client_secret="wrong"),
        replace(known, client_id=known.client_secret),
        Credential("person", token["client_id"], token["token"]),
        old,
    ]
    reports = []
    for attempt in attempts:
        first, second = connect(address="127.0.0.2"), connect(address="127.0.0.2")
        reports += [first.log_in(attempt).report(), second.log_in(attempt).report()]
        assert first.challenge["s"] == second.challenge["s"]
        assert first.challenge["r"] != second.challenge["r"]
        assert (len(first.challenge["s"]), first.challenge["i"]) == (24, "4096")
    assert reports == [reports[0]] * len(reports)
    assert reports[0]["C"] == "28P01"
    assert [row["address"] for row in refusals(lake, known.name)] == ["127.0.0.2"] * 2
    assert known.client_secret not in str(lake.json("audit"))

    rotated = lake.json("credentials", "rotate", old.name)
    connect(replace(old, client_secret=rotated["client_secret"]))


def test_failed_logins_count_on_both_ports(lake, server, connect):
    credential = new_credential(lake, "reader")
    wrong = replace(credential, client_secret="wrong")
    for _ in range(5):
        assert connect().log_in(wrong).state == "28P01"
        assert RestClient(server.port).try_log_in(wrong).status == 401
    assert "too many" in connect().log_in(credential).report()["M"]
    assert RestClient(server.port).try_log_in(credential).status == 429
    connect(credential, address="127.0.0.3")


@pytest.mark.parametrize("ending", ["revoke", "rotate", "expire"])
@pytest.mark.state_file
def test_credential_that_ends_takes_its_connections_along(lake, connect, ending):
    credential = new_credential(lake, "writer")
    client = connect(credential)
    client.query("BEGIN; CREATE TABLE unfinished (i INTEGER)")
    if ending == "expire":
        with closing(sqlite3.connect(lake.folder / ".tarn/state.db")) as state, state:
            state.execute("UPDATE principals SET expires_at = 1 WHERE name = ?", [credential.name])
    else:
        lake.run("credentials", ending, credential.name)
    answer = client.query("COMMIT")
    assert (answer.types, answer.state) == ("E", "28000")
    assert "main.unfinished" not in lake.tables()
    assert connect().log_in(credential).state == "28P01"


def test_newer_protocol_and_encryption_are_negotiated_down(connect, credential):
    client = connect()
    for request in (GSS_REQUEST, TLS_REQUEST):
        client.send(packet(request))
        assert client.file.read(1) == b"N"
    answer = client.log_in(credential, VERSION + 2, **{"_pq_.new": "on"})
    assert answer.bodies("v") == [struct.pack("!ii", VERSION, 1) + b"_pq_.new\0"]
    assert answer.status == "I"


def test_libpq_that_asks_for_its_latest_protocol_gets_in(server, credential):
    with closing(log_in(server, credential, max_protocol_version="latest")) as connection:
        assert run(connection, "SELECT current_database()") == [("lake",)]


@pytest.mark.parametrize(
    ("parameters", "state"),
    [
        ({"database": "postgres"}, "3D000"),
        ({"replication": "database"}, "0A000"),
        ({"user": ""}, "28000"),
        ({"options": "-x"}, "42601"),
        ({"options": "-c temp_directory=elsewhere"}, "42501"),
        ({"version": 2 << 16}, "0A000"),
    ],
)
def test_wrong_opening_is_refused(connect, credential, parameters, state):
    answer = connect().log_in(credential, **parameters)
    assert (answer.state, answer.report()["S"], answer.types[-1]) == (state, "FATAL", "E")


def sasl(first, mechanism="SCRAM-SHA-256"):
    return startup(user="someone") + message("p", string(mechanism) + sized(first))


BEFORE_LOGIN = {
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "negative length": struct.pack("!i", -1),
    "no code": struct.pack("!i", 4),
    "too long": struct.pack("!i", 20000),
    "unended parameters": packet(VERSION, b"user\0someone"),
    "query": startup(user="someone") + message("Q", b"SELECT 1\0"),
    "long password": startup(user="someone") + b"p" + struct.pack("!i", 20000),
    "other mechanism": sasl("n,,n=,r=a", "PLAIN"),
    "binding without TLS": sasl("p=tls-server-end-point,,n=,r=a", "SCRAM-SHA-256-PLUS"),
    "no nonce": sasl("n,,n="),
    "other nonce": sasl("n,,n=,r=a") + message("p", b"c=biws,r=a,p=AAAA"),
}


@pytest.mark.parametrize("name", BEFORE_LOGIN)
def test_malformed_opening_ends_the_connection(connect, name):
    answer = connect().ask(BEFORE_LOGIN[name])
    assert (answer.state, answer.types[-1]) == ("08P01", "E")


@pytest.mark.parametrize("sent", [message("?"), b"Q" + struct.pack("!i", 3)])
def test_unreadable_message_ends_the_connection(connect, credential, sent):
    answer = connect(credential).ask(sent)
    assert (answer.types, answer.state) == ("E", "08P01")


def test_client_is_told_that_its_statement_is_too_long(server, credential):
    with closing(log_in(server, credential)) as connection:
        assert run(connection, f"SELECT 1 /*{' ' * (15 << 20)}*/") == [(1,)]
        with pytest.raises(psycopg2.Error, match="over 16"):
            run(connection, f"SELECT 1 /*{' ' * (17 << 20)}*/")
        assert run(connection, "SELECT 1") == [(1,)]


def test_tls_and_allowed_networks_hold_as_for_http(own_lake, connect):
    certificate = str(make_certificate(own_lake.folder).file)
    own_lake.configure_serve(
        tls={"certificate": "server.pem", "key": "server.key"}, allow_networks=["127.0.0.1"]
    )
    credential = new_credential(own_lake, "reader")
    trusting = ssl.create_default_context(cafile=certificate)
    server = own_lake.serve(tls=trusting)

    for binding in ("require", "disable"):
        options = {"sslmode": "verify-full", "sslrootcert": certificate, "channel_binding": binding}
        with closing(log_in(server, credential, **options)) as connection:
            assert len(run(connection, "SELECT repeat('x', 3000000)")[0][0]) == 3000000
    with pytest.raises(psycopg2.OperationalError, match="only TLS"):
        log_in(server, credential, sslmode="disable")
    assert connect(to=server).ask(packet(TLS_REQUEST), startup(user="x")).state == "08P01"

    outsider = connect(to=server, address="127.0.0.2")
    outsider.start_tls(trusting)
    assert "not in an allowed network" in outsider.log_in(credential).report()["M"]
    assert [row["address"] for row in refusals(own_lake, "")] == ["127.0.0.2"]


def test_address_that_is_taken_is_an_error_unless_it_is_the_default(own_lake, resources):
    def serve(**options):
        port, log = free_port(), own_lake.folder.with_name("serve.log")
        own_lake.configure_serve(http=f"127.0.0.1:{port}", **options)
        with log.open("w") as file:
            server = Server(own_lake.start("serve", stderr=file), port, log)
        server.wait_until(server.is_healthy)
        server.stop()
        return log.read_text()

    # If another program has it, it is just as taken.
    with suppress(OSError):
        resources.enter_context(socket.create_server(("127.0.0.1", 5439)))
    assert "no SQL port" in serve()
    assert "SQL" not in serve(sql="off")

    taken = resources.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    own_lake.configure_serve(sql=f"127.0.0.1:{taken}")
    assert f"127.0.0.1:{taken}" in own_lake.run("serve", status=1).stderr
    own_lake.configure_serve(sql="5439")
    assert "127.0.0.1:5439" in own_lake.run("serve", status=2).stderr


@pytest.mark.long
def test_silent_connections_are_limited_and_dropped(own_lake, connect):
    credential, server = new_credential(own_lake, "reader"), own_lake.serve()
    silent = [connect(to=server) for _ in range(256)]
    assert connect(to=server).read().state == "53300"
    assert {client.read().state for client in silent} == {"57014"}
    wait_until(lambda: connect(to=server).log_in(credential).types.endswith("Z"))


@pytest.mark.long
def test_sessions_are_limited(own_lake, connect):
    credential, server = new_credential(own_lake, "reader"), own_lake.serve()
    clients = [connect(credential, to=server) for _ in range(100)]
    assert connect(to=server).log_in(credential).state == "53300"
    clients[0].close()
    wait_until(lambda: connect(to=server).log_in(credential).types.endswith("Z"))
    server.stop()
