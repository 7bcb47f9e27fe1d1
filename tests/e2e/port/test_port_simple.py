"""Simple queries, settings and cancelling."""

import select
import socket

import psycopg2
import pytest
from wire_client import WireClient, query

from sql_client import new_credential, run
from waiting import wait_until

ENDLESS = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 1"


def test_each_statement_gets_its_rows_and_its_tag(wire, table):
    answer = wire.query(
        f"""INSERT INTO {table} VALUES (1), (2), (3); UPDATE {table} SET id = 4 WHERE id > 2;
        SELECT ';' AS "a;b" FROM {table}; -- ;
        DELETE FROM {table} WHERE id < 3 RETURNING id; DROP TABLE {table}"""
    )
    assert answer.types == "CCTDDDCTDDCCZ"
    assert answer.tags == ["INSERT 0 3", "UPDATE 1", "SELECT 3", "DELETE 2", "DROP TABLE"]


@pytest.mark.parametrize("text", ["", " ; ;", "-- nothing"])
def test_empty_query_has_its_own_answer(wire, text):
    assert wire.query(text).types == "IZ"


def test_statements_of_one_query_commit_together_or_not_at_all(wire, writer, table):
    answer = wire.query(f"INSERT INTO {table} VALUES (1); SELECT missing; SELECT 3")
    assert (answer.types, answer.status) == ("CEZ", "I")
    assert wire.query(f"INSERT INTO {table} VALUES (2); DEALLOCATE ALL").status == "I"
    assert run(writer, f"FROM {table}") == [(2,)]


def test_status_follows_the_transaction(wire, writer, table):
    assert wire.query(f"BEGIN; INSERT INTO {table} VALUES (1)").status == "T"
    assert run(writer, f"FROM {table}") == []
    assert wire.query("SELECT missing").status == "E"
    assert wire.query("SELECT 1").state == "25P02"
    assert wire.query("DEALLOCATE ALL").state == "25P02"
    answer = wire.query("COMMIT")
    assert (answer.tags, answer.status) == (["ROLLBACK"], "I")
    assert run(writer, f"FROM {table}") == []


def test_transaction_of_a_client_that_leaves_is_rolled_back(connect, credential, writer, table):
    client = connect(credential)
    client.query(f"BEGIN; INSERT INTO {table} VALUES (1)")
    client.close()
    run(writer, f"INSERT INTO {table} VALUES (2)")
    assert run(writer, f"FROM {table}") == [(2,)]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("SELEC 1", "42601"),
        ("FROM missing", "42P01"),
        ("SELECT 'x'::INTEGER", "22P02"),
        ("COPY t FROM STDIN", "0A000"),
        ("COPY (SELECT 1) TO STDOUT WITH CSV", "0A000"),
        ("DEALLOCATE missing", "26000"),
        (b"SELECT '\xff'", "22021"),
    ],
)
def test_error_has_its_sqlstate_and_leaves_the_connection_usable(wire, text, state):
    assert wire.query(text).state == state
    assert wire.query("SELECT 1").rows == [[b"1"]]


def test_mend_comes_as_the_hint(writer):
    with pytest.raises(psycopg2.errors.FeatureNotSupported) as raised:
        run(writer, "COPY t FROM STDIN")
    assert "INSERT" in raised.value.diag.message_hint


def test_error_among_the_rows_follows_whole_ones(wire):
    answer = wire.query(
        "SELECT if(i < 2000000, NULL, error('late')) FROM range(3000000) t(i) OFFSET 1990000"
    )
    assert answer.types.replace("D", "").endswith("EZ")
    assert "late" in answer.report()["M"]


def test_notice_reaches_the_client(wire, table):
    wire.query(f"INSERT INTO {table} VALUES (1)")
    answer = wire.query(f"FROM {table} AT (TIMESTAMP => now() + INTERVAL 1 HOUR)")
    assert "snapshot" in answer.report("N")["M"]


def test_settings_of_the_opening_apply_and_changes_are_reported(connect, credential, writer):
    run(writer, "CREATE SCHEMA there; CREATE TABLE there.t AS SELECT 7 AS i")
    client = connect()
    options = r"-c search_path=there,main --application-name=two\ words"
    settings = client.log_in(credential, options=options, TimeZone="Asia/Tokyo").settings
    assert settings["application_name"] == "two words"
    assert settings["TimeZone"] == "Asia/Tokyo"
    assert settings["client_encoding"] == settings["server_encoding"] == "UTF8"
    assert settings["standard_conforming_strings"] == settings["integer_datetimes"] == "on"
    assert client.query("FROM t").rows == [[b"7"]]

    assert client.query("SET TimeZone = 'UTC'").settings == {"TimeZone": "UTC"}
    client.query("CREATE TEMP TABLE scratch (i INTEGER)")
    assert client.query("BEGIN; DISCARD ALL").state == "25001"
    client.query("ROLLBACK")
    assert client.query("DISCARD ALL").settings == {"TimeZone": "Asia/Tokyo"}
    assert client.query("FROM scratch").state == "42P01"


def test_large_result_arrives_whole(writer):
    rows = run(writer, "SELECT i, repeat('x', i % 50) FROM range(200000) t(i)")
    assert rows == [(i, "x" * (i % 50)) for i in range(200000)]


def test_endless_result_streams_until_it_is_cancelled(connect, credential):
    client = connect(credential)
    client.ask(query("SELECT repeat('x', 1000) FROM range(1000000000000)"), until="D")
    client.cancel()
    assert client.read().state == "57014"


def test_cancel_needs_the_key_and_ends_only_the_statement(connect, credential):
    client = connect(credential)
    client.cancel()
    assert client.query("SELECT 1").rows == [[b"1"]]
    client.send(query("SELECT count(*) FROM range(20000000) t(i) WHERE hash(i) = 1"))
    client.cancel(client.key[:4] + bytes(byte ^ 1 for byte in client.key[4:]))
    assert client.read().rows == [[b"0"]]

    client.send(query(ENDLESS))
    wait_until(lambda: client.cancel() or select.select([client.socket], [], [], 0)[0])
    assert client.read().state == "57014"
    assert client.query("SELECT 1").rows == [[b"1"]]


def test_statement_of_a_client_that_leaves_is_cancelled(connect, credential):
    client = connect(credential)
    client.send(query(ENDLESS))
    # The server cannot tell this from a close, but the answer can still be read.
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read().state == "57014"


def test_stopping_the_server_ends_every_kind_of_connection(own_lake, connect):
    credential, server = new_credential(own_lake, "writer"), own_lake.serve()
    silent = connect(to=server)
    idle, busy, stalled = (connect(credential, to=server) for _ in range(3))
    idle.query("BEGIN; CREATE TABLE unfinished (i INTEGER)")
    busy.send(query(ENDLESS))
    stalled.ask(query("SELECT repeat('x', 1000) FROM range(1000000000000)"), until="D")
    server.stop()
    assert "Z" not in silent.read().types
    for answer in (idle.read(), busy.read()):
        assert (answer.types, answer.state) == ("E", "57P01")
    assert own_lake.tables() == {}


def test_new_connections_follow_the_project_file(own_lake):
    credential, server = new_credential(own_lake, "reader"), own_lake.serve()
    own_lake.configure_sql(timeout="1ms")

    def times_out():
        with WireClient(server.sql_port) as client:
            client.log_in(credential)
            answer = client.query("SELECT max(hash(i)) FROM range(5000000) t(i)")
            return "E" in answer.types and answer.state == "57014"

    server.wait_until(times_out)
