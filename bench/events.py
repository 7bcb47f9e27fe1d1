"""Webhooks from many clients, and Kafka beside a consumer that does nothing with its messages."""

import itertools
import json
import signal
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from http_load import encode_request, run_load
from measurement import MemoryWatch, measure, percentile
from postgres_server import CHECKOUT
from report import milliseconds, note, print_table
from tarn_project import Project
from workbench import Workbench, tarn

CLIENTS = 64
# The least rate with ids, as a multiple of that without.
TARGET_WITH_IDS = 0.9
PARTITIONS = 4
_FIRST_ID = 10**9  # So that all ids are of one length.


def event(number: int) -> dict[str, Any]:
    return {
        "id": _FIRST_ID + number,
        "type": "click",
        "userId": f"user-{number * 7919 % 100_000}",
        "at": "2024-01-31T12:00:00Z",
        "page": {"path": f"/products/{number % 1000}", "referrer": "https://example.com/"},
    }


def require_each_once(project: Project, count: int, namespace: str = "shop") -> None:
    query = f"SELECT count(*) AS n, count(DISTINCT id) AS ids FROM {namespace}.events"
    if (found := project.json("sql", query)) != [{"n": count, "ids": count}]:
        sys.exit(f"error: the lake has {found} for {count} events")


class Received(NamedTuple):
    per_second: float
    p50: float
    p99: float
    megabytes: float


def receive(bench: Workbench, id_field: str | None) -> Received:
    request = encode_request("POST", "/webhooks/shop", {"Authorization": "Bearer t"}, event(0))
    before, after = request.split(str(_FIRST_ID).encode())
    requests: Iterator[bytes] = (b"%b%d%b" % (before, n, after) for n in itertools.count(_FIRST_ID))
    with bench.project(type="webhook", auth="token", token="t", id_field=id_field) as project:
        server = project.serve()
        with MemoryWatch(server.process.pid) as memory:
            load = run_load(server.port, [requests] * CLIENTS, bench.options.seconds, 200)
        server.stop(signal.SIGKILL)
        project.sync()
        require_each_once(project, len(load.latencies))
    p50, p99 = (percentile(load.latencies, percent) for percent in (50, 99))
    return Received(len(load.latencies) / load.seconds, p50, p99, memory.megabytes)


def webhooks(bench: Workbench) -> None:
    runs = bench.options.runs
    rounds = [[receive(bench, id_field) for id_field in (None, "id")] for _ in range(runs)]
    plain, with_ids = (
        Received(*map(statistics.median, zip(*each, strict=True)))
        for each in zip(*rounds, strict=True)
    )
    ratio = with_ids.per_second / plain.per_second
    missed = ", missed" if ratio < TARGET_WITH_IDS else ""
    rows = [
        {
            "Events": events,
            "Requests a second": f"{received.per_second:,.0f}",
            "Ratio": compared,
            "p50": milliseconds(received.p50),
            "p99": milliseconds(received.p99),
            "Peak RSS": f"{received.megabytes:.0f} MB",
        }
        for events, received, compared in [
            ("With no id", plain, ""),
            ("With `id_field`", with_ids, f"{ratio:.2f} (target {TARGET_WITH_IDS}{missed})"),
        ]
    ]
    caption = f"Webhooks from {CLIENTS} clients, one event in each request. Medians of {runs}."
    print_table(caption, rows)


def kafka(bench: Workbench) -> None:
    sys.path.append(str(CHECKOUT / "build/env-bench"))
    from confluent_kafka import Consumer, TopicPartition

    from kafka_broker import KafkaBroker

    count = bench.options.rows
    with KafkaBroker() as broker:
        topic = broker.create_topic(PARTITIONS)
        note(f"producing {count:,} messages")
        producer = broker.producer(linger_ms=50)
        for number in range(count):
            producer.produce(topic, json.dumps(event(number)), partition=number % PARTITIONS)
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()

        ours, theirs = [], []
        for _ in range(bench.options.runs):
            options = {"brokers": broker.address, "topics": [topic], "table": "events"}
            with bench.project(None, type="kafka", **options) as project:
                ours.append(measure(tarn(project, "sync")))
                require_each_once(project, count)
            started = time.perf_counter()
            consumer = Consumer(broker.client_settings(group_id="bare", fetch_queue_backoff_ms=10))
            consumer.assign([TopicPartition(topic, n, 0) for n in range(PARTITIONS)])
            left = count
            while left:
                left -= len(consumer.consume(min(left, 10_000), 1))
            theirs.append(time.perf_counter() - started)
            consumer.close()
    seconds, baseline = statistics.median(m.seconds for m in ours), statistics.median(theirs)
    row = {
        "Tarn": f"{seconds:.2f} s",
        "Bare consumer": f"{baseline:.2f} s",
        "Ratio": f"{seconds / baseline:.2f}",
        "Peak RSS": f"{max(m.peak_megabytes for m in ours):.0f} MB",
    }
    print_table(f"{count:,} messages from Kafka, medians of {bench.options.runs}.", [row])
