"""`tarn dbt build` around a stand-in for dbt. interop/test_dbt_build.py has dbt itself."""

import json
import signal
import sys
from pathlib import Path

import pytest

from waiting import wait_until
from warehouse.mock_snowflake import Table

BUILD = ["dbt", "build", "--dbt", "./dbt", "--target", "prod"]
PROFILES = """
shop:
  outputs:
    dev: &shared {type: snowflake, schema: "{{ env_var('SCHEMA') }}"}
    prod: {<<: *shared, threads: 8}
"""


def node(name, *parents, lake=False, materialized="table"):
    return name, {
        "resource_type": "test" if materialized == "test" else "model",
        "package_name": "shop",
        "fqn": ["shop", "a folder, with [signs]", name],
        "database": "analytics",
        "schema": "marts",
        "alias": name,
        "relation_name": f"analytics.marts.{name}",
        "tags": ["lake"] if lake else [],
        "config": {"materialized": materialized},
        "depends_on": {"nodes": parents},
    }


@pytest.fixture
def models(lake):
    program = lake.folder / "dbt"
    program.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('mock_dbt.py').read_text()}")
    program.chmod(0o700)
    (lake.folder / "dbt_project.yml").write_text("profile: shop\n")
    (lake.folder / "profiles.yml").write_text(PROFILES)
    lake.set_sections(catalogs={"horizon": {"url": "http://127.0.0.1", "warehouse": "ANALYTICS"}})
    file = lake.folder / "manifest.json"
    return lambda *nodes: file.write_text(json.dumps({"nodes": dict(nodes)}))


def runs(lake):
    file = lake.folder / "runs"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def waves(lake):
    return [("lake" if run["on_lake"] else "warehouse", *run["names"]) for run in runs(lake)]


def statuses(lake, *arguments, status=0):
    return {row["node"]: row["status"] for row in lake.json(*BUILD, *arguments, status=status)}


@pytest.mark.usefixtures("propagating")
def test_sides_take_as_few_turns_as_they_can(lake, models, snowflake):
    lake.set_sections(snowflake=snowflake.options(include=[]))
    models(
        node("first"),
        node("inlined", "first", materialized="ephemeral"),
        node("middle", "inlined", lake=True),
        node("apart", lake=True),
        node("middle_test", "middle", materialized="test"),
        node("both_test", "first", "middle", materialized="test"),
        node("last", "middle"),
    )
    assert set(statuses(lake, "--threads", "2", "--full-refresh").values()) == {"success"}
    assert waves(lake) == [
        ("warehouse", "first"),
        ("lake", "apart", "middle", "middle_test"),
        ("warehouse", "both_test", "last"),
    ]
    assert {tuple(run["argv"][2:5]) for run in runs(lake)} == {("--threads", "2", "--full-refresh")}
    files = lake.folder / "target/tarn"
    assert "env_var('SCHEMA')" in (files / "profiles.yml").read_text()
    deferred = json.loads((files / "deferred/manifest.json").read_text())["nodes"]
    assert (deferred["first"]["database"], "middle" in deferred) == ("horizon", False)

    lake.sql("INSERT INTO marts.middle VALUES (2)")
    assert len(snowflake.rows("ANALYTICS", "MARTS", "MIDDLE")) == 2
    models(node("middle"), node("apart", lake=True))
    statuses(lake, "--select", "fqn:*middle")
    assert list(snowflake.tables) == [("ANALYTICS", "MARTS", "APART")]


@pytest.mark.usefixtures("propagating")
def test_failed_model_test_or_propagation_skips_what_depends_on_it(lake, models, snowflake):
    snowflake.tables["ANALYTICS", "MARTS", "TAKEN"] = Table()
    upstream = ["bad_model", "tested", "taken", "sound"]
    models(
        *(node(name, lake=True) for name in upstream),
        node("bad_test", "tested", materialized="test"),
        *(node(f"after_{name}", name) for name in upstream),
        node("further", "after_tested", lake=True),
    )
    assert statuses(lake, status=1) == {
        **dict.fromkeys(["bad_model", "bad_test", "taken"], "error"),
        **dict.fromkeys(["after_bad_model", "after_tested", "after_taken", "further"], "skipped"),
        **dict.fromkeys(["tested", "sound", "after_sound"], "success"),
    }
    assert waves(lake)[1:] == [("warehouse", "after_sound")]


@pytest.mark.parametrize(
    ("nodes", "complaint"),
    [
        ([node("a", lake=True, materialized="view"), node("b", "a")], "a view of the lake"),
        ([node("a", materialized="view"), node("b", "a", lake=True)], "a view of the warehouse"),
        ([node("a", lake=True), node("b", "a")], "Add `snowflake`"),
        ([node("a"), node("b", "a", lake=True)], "no catalog is attached"),
    ],
)
def test_what_cannot_cross_over_is_refused_before_anything_runs(lake, models, nodes, complaint):
    models(*nodes)
    lake.set_sections(catalogs={})
    assert complaint in lake.run(*BUILD, status=2).stderr
    assert (runs(lake), lake.lake.exists()) == ([], False)


def test_without_a_target_everything_runs_on_the_lake(lake, models):
    models(node("a"), node("b", "a", lake=True))
    assert {row["runs_on"] for row in lake.json(*BUILD[:-2])} == {"lake"}
    assert set(lake.tables()) == {"marts.a", "marts.b"}


def test_interrupt_reaches_dbt_and_skips_the_rest(lake, models):
    models(node("hang"), node("next", "hang", lake=True))
    build = lake.start(*BUILD, "--format", "json")
    wait_until(lambda: runs(lake))
    build.send_signal(signal.SIGTERM)
    rows = json.loads(lake.finish(build, status=1).stdout)
    assert ([row["status"] for row in rows], len(runs(lake))) == (["skipped", "skipped"], 1)


def test_wrong_usage_says_how_to_mend_it(lake, models):
    assert "--project-dir" in lake.run(*BUILD, "--project-dir", "lake", status=2).stderr
    assert "no target `qa`" in lake.run(*BUILD[:-1], "qa", status=2).stderr
    assert "--target-path" in lake.run(*BUILD, "--target-path=x", status=2).stderr
    assert "dbt-duckdb<1.12" in lake.run("dbt", "build", "--dbt", "./absent", status=1).stderr


def test_connect_prints_a_profile_for_the_port(lake):
    lake.configure_serve(sql="0.0.0.0:6543", url="https://lake.example.com:8181")
    text = lake.run("connect", "dbt").stdout
    for part in ['"dbt-duckdb<1.12"', "+fast: false", 'host: "lake.example.com"', "port: 6543"]:
        assert part in text
