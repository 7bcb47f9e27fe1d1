"""With a stand-in for dbt. interop/test_dbt_build.py has dbt itself."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from api_client import ApiClient
from ssh_server import SshServer, make_key

COUNT = "SELECT count(*)::INT AS n FROM shop_public.t"


def write_dbt_project(folder, statement):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dbt_project.yml").write_text("name: shop\n")
    (folder / "model.sql").write_text(statement)


@pytest.fixture(autouse=True)
def nightly(shop):
    program = shop.folder / "bin-dbt"
    program.write_text(
        f"#!{sys.executable}\n" + Path(__file__).with_name("scripted_dbt.py").read_text()
    )
    program.chmod(0o755)
    write_dbt_project(shop.folder / "dbt", COUNT)
    shop.configure_transformation("nightly", folder="dbt", dbt="./bin-dbt", schema="main")


def built(project):
    return project.json("sql", "FROM built")[0]["n"] if "main.built" in project.tables() else None


def statuses(project):
    return [run["status"] for run in project.json("logs", "nightly")]


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    settings += ["-c", "maintenance.auto=false"]  # It would change files after git has returned.
    subprocess.run(["git", "-C", folder, *settings, *arguments], check=True, capture_output=True)


def test_sync_builds_it_after_the_connections_and_keeps_its_output(shop):
    (shop.folder / ".env").write_text(f"SHOP_URL={shop.source.url}\nHIDDEN=hunter2\n")
    (shop.folder / "dbt/packages.yml").touch()
    shop.configure_transformation(
        "nightly", select=["tag:a,tag:b", "c+"], vars={"days": 3}, env={"TOKEN": "${HIDDEN}"}
    )
    assert shop.json("plan", "nightly")[0]["reason"] == "dbt builds its project"
    assert shop.json("debug", "nightly")[-1]["detail"] == "runs on request"
    row = {"connection": "nightly", "table": None, "state": "ok", "copied": 0, "changes": 0}
    assert shop.json("sync")[-1] == row
    assert built(shop) == 3
    log = shop.json("logs", "nightly", "--run", "last")["log"]
    for words in ["done: deps", "--select tag:a,tag:b c+", '--vars={"days":3}', "token: ***"]:
        assert words in log

    write_dbt_project(shop.folder / "dbt", "FROM missing")
    result = shop.run("sync", "nightly", status=1)
    assert "failed" in result.stdout
    message = result.stderr
    assert "model.shop.built: " in message
    assert "hunter2" not in message
    status = shop.status()["nightly"]
    assert (status["kind"], status["state"], built(shop)) == ("transformation", "failed", 3)
    shop.run("pause", "nightly")
    shop.sync()
    assert statuses(shop) == ["ok", "failed"]


def test_it_runs_after_its_connection_has_brought_rows(source, shop):
    shop.configure_transformation("nightly", after=["shop"])
    server = shop.serve()
    api = ApiClient.of(shop, server)
    server.wait_until(lambda: statuses(shop) == ["ok"])
    assert built(shop) == 3
    shop.sync("shop")
    shop.run("pause", "nightly")
    source.run("INSERT INTO t VALUES (4)")
    shop.sync("shop")
    assert statuses(shop) == ["ok"]
    shop.run("resume", "nightly")
    server.wait_until(lambda: statuses(shop) == ["ok"] * 2)
    assert built(shop) == 4
    api.post("/pipelines/nightly/sync")
    server.wait_until(lambda: statuses(shop) == ["ok"] * 3)
    assert {"from": "connection:shop", "to": "transformation:nightly"} in api.get("/lineage")[
        "edges"
    ]


def test_neither_a_failed_table_nor_a_bad_edit_stops_it(source, shop):
    source.run("CREATE TABLE bad (id int PRIMARY KEY)")
    shop.configure(tables={"public.bad": {"partition_by": ["missing"]}})
    shop.configure_transformation("nightly", after=["shop"])
    server = shop.serve()
    api = ApiClient.of(shop, server)

    def has_run(times):
        return [run["status"] for run in api.get("/runs?name=nightly")] == ["ok"] * times

    server.wait_until(lambda: has_run(1))
    for name in ("tarn.yaml", ".env"):
        (shop.folder / name).write_text("oops: [")
    source.run("INSERT INTO t VALUES (4)")
    server.wait_until(lambda: has_run(2))
    assert api.post("/sql", {"statement": "FROM built"})["rows"] == [["4"]]


@pytest.mark.sampled
@pytest.mark.parametrize("schedule", [{"every": "1d"}, {"cron": "0 0 1 1 *"}], ids=str)
@pytest.mark.state_file
def test_a_run_that_was_missed_is_made_up_once(schedule, shop):
    shop.configure_transformation("nightly", **schedule)
    shop.sync()
    with closing(sqlite3.connect(shop.folder / ".tarn/state.db")) as state, state:
        state.execute(
            "UPDATE checkpoints SET value = json_set(value, "
            "'$.started_at', 1) WHERE pipeline = 'nightly'"
        )
    server = shop.serve()
    server.wait_until(lambda: statuses(shop) == ["ok"] * 2)
    server.stop()
    server = shop.serve()
    shop.sync("shop")
    assert statuses(shop) == ["ok"] * 2


def test_a_stop_interrupts_it_and_a_timeout_fails_it(shop):
    write_dbt_project(shop.folder / "dbt", "hang")
    shop.configure_transformation("nightly", every="1h")
    server = shop.serve()
    server.wait_until(
        lambda: (
            statuses(shop) and "arguments" in shop.run("logs", "nightly", "--run", "last").stdout
        )
    )
    assert shop.status()["nightly"]["state"] == "syncing"
    server.stop()
    shop.configure_transformation("nightly", timeout="300ms")
    shop.serve().wait_until(lambda: statuses(shop) == ["interrupted", "failed"])
    assert "`timeout`" in shop.status()["nightly"]["last_error"]


@pytest.mark.long
def test_a_repository_is_fetched_with_its_deploy_key(shop, resources):
    ssh = resources.enter_context(SshServer(runs_commands=True))
    repository = ssh.folder / "repository"
    write_dbt_project(repository / "analytics", "SELECT 1 AS n")
    for command in [("init", "-b", "main"), ("add", "."), ("commit", "-m", "One")]:
        git(repository, *command)
    keys = shop.folder / "keys $(x) 'y'"
    keys.mkdir()
    public_key = make_key(keys / "deploy")
    (keys / "hosts").touch()
    source = {
        "url": f"ssh://{ssh.user}@127.0.0.1:{ssh.port}{repository}",
        "branch": "main",
        "key": str(keys / "deploy"),
        "known_hosts": str(keys / "hosts"),
    }
    shop.configure_transformation("nightly", git=source, folder="analytics")
    upload = Path(sys.prefix) / "bin/git"
    ssh.lend(repository)

    assert "Host key verification failed" in shop.run("sync", "nightly", status=1).stderr
    (keys / "hosts").write_text(f"[127.0.0.1]:{ssh.port} {ssh.host_keys['ed25519']}\n")
    assert "Permission denied" in shop.run("sync", "nightly", status=1).stderr
    ssh.authorize(f'command="{upload} upload-pack {repository}" {public_key}')
    shop.sync("nightly")
    assert built(shop) == 1

    write_dbt_project(repository / "analytics", "SELECT 2 AS n")
    git(repository, "-c", "safe.directory=*", "commit", "-am", "Two")
    ssh.lend(repository)
    shop.sync("nightly")
    assert built(shop) == 2
    assert "commit " in shop.json("logs", "nightly", "--run", "last")["log"]
    shop.run("debug", "nightly")
    assert os.listdir(shop.folder / ".tarn/transformations") == ["nightly"]  # noqa: PTH208


def test_mistakes_are_named(shop):
    good = shop.transformations["nightly"]
    for status, words, options in [
        (2, "the hour `25` is not from 0 to 23", {"cron": "0 25 * * *"}),
        (2, "cannot go with", {"cron": "* * * * *", "every": "1h"}),
        (2, "Did you mean shop", {"after": "shpo"}),
        (2, "within the repository", {"git": {"url": "."}, "folder": "../x"}),
        (2, "branch or a tag", {"git": {"url": ".", "branch": "--upload-pack=x"}}),
        (1, "no dbt_project.yml", {"folder": "missing"}),
        (1, "pip install", {"dbt": "./missing"}),
    ]:
        shop.transformations = {}
        shop.configure_transformation("nightly", **good | options)
        assert words in shop.run("sync", "nightly", status=status).stderr
