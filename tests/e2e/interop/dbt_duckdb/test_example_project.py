"""The project in examples/dbt, built by the `dbt` program with four threads."""

import datetime as dt
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from postgres_server import CHECKOUT
from rest_client import open_catalog
from waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.interop

MODELS = ["station_trips", "district_revenue", "fare_changes", "current_fares", "daily_trips"]


class Example:
    def __init__(self, folder, server, credential):
        self.folder = shutil.copytree(CHECKOUT / "examples/dbt", folder)
        self.catalog = open_catalog(server, credential)
        self._environment = os.environ | {
            "TARN_SQL_PORT": str(server.sql_port),
            "TARN_CLIENT_ID": credential.client_id,
            "DBT_ENV_SECRET_TARN": credential.client_secret,
        }

    def dbt(self, *arguments, status=0):
        result = subprocess.run(
            [Path(sys.prefix) / "bin/dbt", *arguments],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def table(self, name):
        return self.catalog.load_table(("bicycles", name))

    def rows(self, name, *columns):
        rows = self.table(name).scan().to_arrow().to_pylist()
        return sorted(tuple(row[column] for column in columns) for row in rows)

    def builds(self):
        return Counter(model for (model,) in self.rows("build_log", "model"))

    def relations(self):
        listed = self.catalog.list_tables("bicycles") + self.catalog.list_views("bicycles")
        return {name for _, name in listed}


@pytest.fixture(scope="module")
def example(tmp_path_factory, server, writer):
    """Built once. Its tests hold whatever the others have done to it."""
    built = Example(tmp_path_factory.mktemp("example") / "dbt", server, writer)
    built.dbt("build")
    return built


def test_second_build_brings_each_kind_of_model_up_to_date(example, lake):
    assert example.rows("district_revenue", "district", "trips", "revenue") == [
        ("Old Town", 2, Decimal("9.80")),
        ("Waterfront", 3, Decimal("10.40")),
    ]
    lake.run(
        "sql",
        """
        UPDATE bicycles.trips SET fare = 4, updated_at = '2025-05-03 08:00' WHERE trip_id = 2;
        INSERT INTO bicycles.trips VALUES
            (7, 2, '2025-05-02 23:50', 20, 4, '2025-05-03 00:10'),
            (8, 3, '2025-05-03 07:00', 5, 1, '2025-05-03 07:05');
        UPDATE bicycles.stations SET docks = 24 WHERE station_id = 1;
        """,
    )
    example.dbt("build", "--exclude", "resource_type:seed")

    assert example.rows("district_revenue", "district", "trips", "revenue") == [
        ("Old Town", 3, Decimal("10.80")),
        ("Waterfront", 4, Decimal("13.40")),
    ]
    fares = {1: "2.4", 2: "4", 4: "1.6", 5: "8.2", 6: "3", 7: "4", 8: "1"}
    current = [(trip, Decimal(fare)) for trip, fare in fares.items()]
    assert example.rows("current_fares", "trip_id", "fare") == current
    assert example.rows("fare_changes", "trip_id", "fare") == sorted([*current, (2, 5)])
    days = [(dt.date(2025, 5, day), trips) for day, trips in [(1, 3), (2, 3), (3, 1)]]
    assert example.rows("daily_trips", "day", "trips") == days
    history = example.rows("station_history", "station_id", "docks", "dbt_valid_to")
    ended = [(station, docks) for station, docks, end in history if end]
    assert (ended, len(history)) == ([(1, 20)], 5)
    assert example.builds() == dict.fromkeys(MODELS, 2)
    assert example.relations() == {*MODELS, "trips", "stations", "station_history", "build_log"}
    assert example.catalog.list_views("bicycles") == [("bicycles", "station_trips")]


def test_docs_have_the_types_and_the_comments_that_the_lake_keeps(example):
    example.dbt("docs", "generate")
    nodes = json.loads((example.folder / "target/catalog.json").read_text())["nodes"]
    revenue, view = nodes["model.bicycles.district_revenue"], nodes["model.bicycles.station_trips"]
    assert [(name, each["type"], each["comment"]) for name, each in revenue["columns"].items()] == [
        ("district", "VARCHAR", None),
        ("trips", "BIGINT", None),
        ("revenue", "DECIMAL(38,2)", "The sum of the fares."),
    ]
    assert [
        (each["metadata"]["type"], each["metadata"]["comment"]) for each in (revenue, view)
    ] == [
        ("BASE TABLE", "What each district's stations have earned."),
        ("VIEW", "Each trip, with the station where it began."),
    ]
    schema = example.table("district_revenue").schema()
    assert schema.find_field("revenue").doc == "The sum of the fares."


def test_failed_build_leaves_the_old_tables(example, tmp_path, server, writer):
    broken = Example(tmp_path / "dbt", server, writer)
    # Each fails once its new rows are written. The table has also been swapped in by then.
    failing_hook = """{{ config(post_hook="select error('hook' || ' failed')") }}"""
    for model, query in {
        "district_revenue": "select 'nowhere' as district, 0 as revenue",
        "daily_trips": "select date '2025-05-01' as day, 0 as trips",
    }.items():
        path = broken.folder / f"models/{model}.sql"
        path.write_text("\n".join([path.read_text().splitlines()[0], failing_hook, query]))

    def state():
        locations = {name: example.table(name).metadata_location for name in MODELS[1:]}
        return locations, example.relations(), example.builds()

    before = state()
    output = broken.dbt("run", "--select", "district_revenue", "daily_trips", status=1)
    assert "hook failed" in output
    assert "ERROR=2" in output
    assert state() == before
