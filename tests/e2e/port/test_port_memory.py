"""A client's hold on the memory that all statements share."""

from contextlib import ExitStack, closing

import pytest
from wire_client import WireClient, query

import sql_client
from api_client import ApiClient
from waiting import wait_until


@pytest.mark.long
def test_client_that_stops_reading_does_not_block_others_for_good(make_project):
    project = make_project()
    project.configure_sql(memory_limit="256MB", total_memory="600MB", threads=2)
    server = project.serve()
    rows = "SELECT repeat('x', 200) || hash(i) AS s FROM range(1000000) r(i)"
    with (
        WireClient(server.sql_port) as stalled,
        closing(sql_client.connect(project, server)) as other,
    ):
        stalled.log_in(sql_client.new_credential(project, "reader"))
        stalled.ask(query(f"{rows} ORDER BY s"), until="D")
        assert sql_client.run(other, f"SELECT count(DISTINCT s) FROM ({rows})") == [(1_000_000,)]
        answer = stalled.read()
        assert answer.state == "53200"
        assert "held memory unused" in answer.report()["M"]
        assert stalled.query("SELECT 1").types == "TDCZ"
    metrics = ApiClient.of(project, server).request("GET", "/metrics").content
    assert b"tarn_sql_workers_killed_total 1" in metrics


@pytest.mark.long
def test_trivial_statements_pass_the_same_users_unread_results(own_lake):
    own_lake.configure_sql(total_memory="400MB", timeout="5s")
    credential, server = sql_client.new_credential(own_lake, "reader"), own_lake.serve()
    api = ApiClient.of(own_lake, server)
    with ExitStack() as stack:
        *stalled, client = (stack.enter_context(WireClient(server.sql_port)) for _ in range(4))
        for one in stalled:
            one.log_in(credential)
            one.send(query("SELECT repeat('x', 200) || hash(i) FROM range(600000) r(i) ORDER BY 1"))
        wait_until(lambda: b"waiting 2\n" in api.request("GET", "/metrics").content, "two to wait")
        client.log_in(credential)
        assert client.query("SET statement_timeout = '2s'").types == "CZ"
        for statement in ["SHOW statement_timeout", "SELECT 1"]:
            assert client.query(statement).types == "TDCZ"
        assert b"waiting 2\n" in api.request("GET", "/metrics").content
