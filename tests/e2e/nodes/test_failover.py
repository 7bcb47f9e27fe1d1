import itertools
import random
import signal
import threading
from contextlib import contextmanager

import psycopg2
import pytest
from cluster import post, shares

from inferred_tables import ids
from object_stores import Minio
from relay import Relay
from sql_client import run
from waiting import wait_until

EVENTS = "clicks.events"


@contextmanager
def steady_load(source, servers):
    """Updates and keyless rows, which would show a double, and events that any node may take.
    An event is sent until it is acknowledged. Gives the ids of those that were.
    """
    source.run("CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL")
    acknowledged, done = [], threading.Event()

    def write():
        cursor = source.connect().cursor()
        for n in itertools.count():
            cursor.execute(f"UPDATE t SET n = n + 1; INSERT INTO keyless VALUES ({n % 7})")
            if done.wait(0.02):
                return

    def send():
        draw = random.Random(1)
        while not done.wait(0.02):
            event = len(acknowledged)
            wait_until(lambda e=event: post(draw.choice(servers), {"id": e}, timeout=0.5) == 200)
            acknowledged.append(event)

    threads = [threading.Thread(target=work) for work in (write, send)]
    for thread in threads:
        thread.start()
    try:
        yield acknowledged
    finally:
        done.set()
        for thread in threads:
            thread.join()


def await_progress(cluster, server, acknowledged):
    """Until both pipelines have committed something that is yet to happen."""
    pointers = "SELECT name, metadata_location FROM tarn.tables WHERE name IN ('t', 'events')"
    sent = len(acknowledged)
    server.wait_until(lambda: len(acknowledged) > sent + 2)
    before = set(cluster.state.query(pointers))
    server.wait_until(lambda: len(set(cluster.state.query(pointers)) - before) == 2)


def assert_exact(node, acknowledged):
    node.sync()
    node.assert_equals_source("t")
    node.assert_equals_source("keyless")
    assert ids(node, EVENTS) == acknowledged


def test_pipelines_are_divided_and_divided_again(cluster):
    for name in ("a", "b", "c"):
        cluster.add_webhook(name)
    one, two = cluster.node(), cluster.node()
    first = one.serve()
    first.wait_until(lambda: [len(names) for names in shares(one).values()] == [4])
    second = two.serve()
    first.wait_until(lambda: [len(names) for names in shares(one).values()] == [2, 2])
    # From a third machine, with another folder and .env.
    assert cluster.node().sync("shop")["shop_public.t"]["state"] == "streaming"
    first.stop()
    second.wait_until(lambda: [len(names) for names in shares(two).values()] == [4])
    assert "error" not in first.log.read_text() + second.log.read_text()


@pytest.mark.long
def test_losing_one_of_four_nodes_moves_only_its_pipelines(cluster):
    for number in range(7):
        cluster.add_webhook(f"hook{number}")
    nodes = [cluster.node() for _ in range(4)]
    lost, *others = [node.serve() for node in nodes]

    def await_shares(sizes):
        def settled():
            now = shares(nodes[1])
            return sorted(map(len, now.values())) == sizes and now

        return others[0].wait_until(settled)

    before = await_shares([2, 2, 2, 2])
    lost.stop(signal.SIGKILL)
    after = await_shares([2, 3, 3])
    for server in others:
        assert set(before[server.process.pid]) <= set(after[server.process.pid])


@pytest.mark.long
def test_a_pipeline_moves_off_a_node_that_cannot_reach_its_source(cluster):
    blind = cluster.node()
    env = blind.folder / ".env"
    env.write_text(env.read_text().replace(cluster.source.name, "elsewhere"))
    for _ in range(2):
        blind.serve()
    sighted = cluster.node()
    sighted.serve().wait_until(lambda: sighted.tables().get("shop_public.t", {}).get("rows") == 2)


@pytest.mark.parametrize("fate", ["dies", "freezes", "is cut off"])
@pytest.mark.sampled
def test_work_moves_on_with_nothing_lost_or_doubled_when_a_node(fate, cluster, resources):
    cluster.add_webhook()
    # A death must not have to wait for the lease.
    cluster.lake_options["lease"] = "1h" if fate == "dies" else "3s"
    relay = resources.enter_context(Relay(cluster.state.server.port))
    doomed, heir = cluster.node(relay.url(cluster.state)), cluster.node()
    servers = [doomed.serve()]
    with steady_load(cluster.source, servers) as acknowledged:
        await_progress(cluster, servers[0], acknowledged)
        servers.append(survivor := heir.serve())
        victim = servers[0]
        survivor.wait_until(lambda: [len(names) for names in shares(heir).values()] == [1, 1])
        if fate == "dies":
            victim.stop(signal.SIGKILL)
        elif fate == "freezes":
            victim.process.send_signal(signal.SIGSTOP)
        else:
            relay.hold(".")
        survivor.wait_until(lambda: shares(heir) == {survivor.process.pid: ["shop", "clicks"]})
        await_progress(cluster, survivor, acknowledged)

        if fate == "dies":
            servers[0] = victim = doomed.serve()
        victim.process.send_signal(signal.SIGCONT)
        relay.release()
        # A node that comes back gets its share after twice the lease, or after 30 s.
        expected = 0 if fate == "dies" else 1
        victim.wait_until(lambda: victim.process.pid in shares(heir))
        victim.wait_until(lambda: len(shares(heir).get(victim.process.pid, [])) >= expected)
        survivor.stop(signal.SIGKILL)
        await_progress(cluster, victim, acknowledged)
    assert_exact(heir, acknowledged)


@pytest.mark.long
def test_a_node_cut_off_at_its_commit_holds_up_no_other_and_commits_nothing(cluster, resources):
    cluster.add_webhook()
    cluster.lake_options["lease"] = "2s"
    relay = resources.enter_context(Relay(cluster.state.server.port))
    victim = cluster.node(relay.url(cluster.state)).serve()
    heir = cluster.node()
    relay.hold("COMMIT")
    assert post(victim, {"id": 1}, timeout=0.5) is None
    relay.wait_until_holding(victim.process)
    relay.hold(".")
    assert post(heir.serve(), {"id": 2}) == 200
    wait_until(lambda: not victim.is_healthy())
    relay.release()
    victim.wait_until(victim.is_healthy)
    assert post(victim, {"id": 1}) == 200
    heir.sync()
    assert ids(heir, EVENTS) == [1, 2]


@pytest.mark.long
def test_nodes_outlive_a_crash_of_the_state_database(cluster, make_server, make_source):
    server = make_server()
    cluster.state = make_source(server)
    cluster.add_webhook()
    nodes = [cluster.node(), cluster.node()]
    servers = [node.serve() for node in nodes]
    with steady_load(cluster.source, servers) as acknowledged:
        await_progress(cluster, servers[0], acknowledged)
        session = cluster.log_in(nodes[0], servers[0])
        run(session, "BEGIN; DELETE FROM shop_public.t")
        server.crash()
        assert [each.is_healthy() for each in servers] == [False, False]
        assert post(servers[0], {"id": -1}) == 503
        server.start()
        servers[0].wait_until(servers[0].is_healthy)
        # Its pins are gone, so its files may be.
        with pytest.raises(psycopg2.Error, match="leases and locks have expired"):
            run(session, "COMMIT")
        assert run(session, "SELECT count(*) FROM shop_public.t") == [(2,)]
        await_progress(cluster, servers[0], acknowledged)
    assert_exact(nodes[0], acknowledged)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_random_faults_of_three_nodes_on_s3(seed, cluster, resources):
    draw = random.Random(seed)
    cluster.add_webhook()
    holder = cluster.node()
    resources.enter_context(Minio()).hold_lake(holder)
    short = {"lease": "2s", "keep_recent": "2s", "keep_history": "2s", "keep_orphans": "2s"}
    cluster.lake_options = holder.lake_options | short
    cluster.io_properties = holder.io_properties
    relays = [resources.enter_context(Relay(cluster.state.server.port)) for _ in range(3)]
    nodes = [cluster.node(relay.url(cluster.state)) for relay in relays]
    servers = [node.serve() for node in nodes]
    holder.run("backup")
    with steady_load(cluster.source, servers) as acknowledged:
        for _ in range(15):
            place = draw.randrange(3)
            victim, other = servers[place], servers[place - 1]
            fate = draw.choice(["dies", "freezes", "is cut off", "loses its connections"])
            if draw.random() < 0.3:
                holder.run("resync", "shop", "--no-wait")
            {
                "dies": lambda v=victim: v.stop(signal.SIGKILL),
                "freezes": lambda v=victim: v.process.send_signal(signal.SIGSTOP),
                "is cut off": lambda p=place: relays[p].hold("."),
                "loses its connections": relays[place].cut,
            }[fate]()
            if fate != "loses its connections":
                other.wait_until(lambda v=victim: v.process.pid not in shares(holder))
            await_progress(cluster, other, acknowledged)
            victim.process.send_signal(signal.SIGCONT)
            relays[place].release()
            if fate == "dies":
                servers[place] = nodes[place].serve()
            other.wait_until(lambda: len(shares(holder)) == 3)
    for server in servers:
        server.stop()
    assert_exact(holder, acknowledged)
    holder.run("verify", "shop")
