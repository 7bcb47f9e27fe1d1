"""A mistake in the set-up gets its cause and its mend, shows no secret, and changes nothing."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

WRONG_PASSWORD = "not-the-password-7f3a"


@pytest.fixture(autouse=True)
def items(source):
    source.run("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")


def refused_sync(project, status):
    """Returns the message of a sync that must fail and leave nothing behind."""
    result = project.run("sync", status=status)
    assert result.stderr.startswith("error: ")
    for secret in [WRONG_PASSWORD, project.source.server.password]:
        assert secret not in result.stdout + result.stderr
    assert project.source.slots() == []
    assert project.source.publications() == []
    assert not project.lake.exists()
    return result.stderr


def has_mend(message):
    return any(line.startswith("  ") for line in message.splitlines())


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_wrong_password_is_named(source, project):
    project.configure(url=source.server.url(source.name, password=WRONG_PASSWORD))
    message = refused_sync(project, status=1)
    assert "password" in message
    assert has_mend(message)
    assert WRONG_PASSWORD not in project.run("status").stdout
    assert not any(
        WRONG_PASSWORD.encode() in b for b in files_under(project.folder / ".tarn").values()
    )


def test_wrong_database_is_named(source, project):
    project.configure(url=source.server.url("absent"))
    message = refused_sync(project, status=1)
    assert "absent" in message
    assert has_mend(message)


def test_port_with_no_server_is_named(project):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        project.configure(url=f"postgresql://postgres:{WRONG_PASSWORD}@127.0.0.1:{port}/shop")
        message = refused_sync(project, status=1)
    assert str(port) in message
    assert has_mend(message)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://postgres:{password}@127.0.0.1:{port}/shop",
        "postgres:{password}@127.0.0.1:{port}/shop",
        "postgresql://postgres:{password}%zz@127.0.0.1:{port}/shop",
        "postgresql://postgres:{password}@127.0.0.1:{port}/shop?colour=blue",
        "postgresql://postgres:{password}@[::1:{port}/shop",
    ],
)
def test_malformed_url_is_refused_without_being_shown(source, project, url):
    project.configure(url=url.format(password=WRONG_PASSWORD, port=source.server.port))
    assert "url" in refused_sync(project, status=2).lower()


@pytest.mark.long
def test_wrong_wal_level_gets_a_mend_that_works(make_server, make_source, make_project):
    server = make_server({"wal_level": "replica"})
    source = make_source(server)
    source.run("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
    project = make_project(source)
    message = refused_sync(project, status=1)
    assert '"replica"' in message
    mend = "ALTER SYSTEM SET wal_level = logical"
    assert mend in message
    server.run(mend)
    server.restart()
    project.sync()
    project.assert_equals_source("items")


def test_missing_replication_right_is_named(source, project):
    user = f"{source.name}_owner"
    source.run(
        f"CREATE ROLE {user} LOGIN PASSWORD '{source.server.password}'",
        f"GRANT CREATE ON DATABASE {source.name} TO {user}; ALTER TABLE items OWNER TO {user}",
    )
    project.configure(url=source.server.url(source.name, user))
    message = refused_sync(project, status=1)
    assert "REPLICATION" in message
    assert user in message


@pytest.mark.parametrize(
    ("last_line", "expected"),
    [
        ("    comit_every: 1s", ["5", "comit_every", "commit_every"]),
        ("conections: {}", ["5", "conections", "connections"]),
        ("    tables: {public.items: {mdoe: live}}", ["5", "mdoe", "mode"]),
        ("    mode: soft", ["5", "soft_delete"]),
        ("    commit_every: often", ["5", "often"]),
        ("    commit_every: 99999999999999999999d", ["5", "commit_every"]),
        ("    copy_workers: 0", ["5", "copy_workers"]),
        ("    include: {a: b}", ["5", "include"]),
        ("    mode: ${NO_SUCH_VARIABLE}", ["5", "NO_SUCH_VARIABLE"]),
        ("    type: postgres", ["5", "type"]),
        ("    mode: [live", []),
    ],
)
def test_wrong_project_file_is_pointed_at(project, last_line, expected):
    file = project.folder / "tarn.yaml"
    file.write_text(f"{file.read_text()}{last_line}\n")
    message = refused_sync(project, status=2).replace(str(project.folder), "")
    assert [word for word in ["tarn.yaml", *expected] if word not in message] == [], message
    assert not (project.folder / ".tarn").exists()


@pytest.mark.parametrize(
    ("options", "expected"), [({"url": None}, "url"), ({"type": "postgress"}, "postgres")]
)
def test_connection_needs_a_url_and_a_known_type(project, options, expected):
    project.configure(**options)
    assert expected in refused_sync(project, status=2).replace("postgress", "")


def test_files_saved_on_windows_are_read(source, project):
    (project.folder / ".env").write_text(f'SHOP_URL="{source.url}"\n# A comment\n\nMODE=live\n')
    project.configure(mode="${MODE}")
    for file in [project.folder / "tarn.yaml", project.folder / ".env"]:
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    project.sync()
    project.assert_equals_source("items")


def test_environment_wins_over_the_env_file_and_defaults_fill_in(source, project):
    (project.folder / ".env").write_text(f"SHOP_URL={source.server.url('absent')}\n")
    project.configure(mode="${NO_SUCH_VARIABLE:-live}")
    project.run("sync", env={"SHOP_URL": source.url})
    assert "_fivetran_deleted" not in project.read_all_rows("shop_public.items")[0]


def test_password_reaches_no_output_and_no_file(source, project):
    password = source.server.password
    for command in ["plan", "sync", "status", "tables", "verify", "debug"]:
        result = project.run(command)
        assert password not in result.stdout + result.stderr
    holders = [
        path for path, held in files_under(project.folder).items() if password.encode() in held
    ]
    assert holders == [project.folder / ".env"]


def test_storage_of_another_lake_is_not_written_to(source, project):
    project.sync()
    (project.lake / "tarn-lake.json").write_text(json.dumps({"lake_id": "0" * 32}))
    before = files_under(project.lake)
    source.run("INSERT INTO items VALUES (2)")
    assert "lake id" in project.run("sync", status=1).stderr
    assert files_under(project.lake) == before


def test_new_state_database_does_not_take_over_an_old_lake(source, project):
    project.sync()
    shutil.rmtree(project.folder / ".tarn")
    before = files_under(project.lake), source.slots()
    assert "lake id" in project.run("sync", status=1).stderr
    assert (files_under(project.lake), source.slots()) == before


def test_copied_project_takes_nothing_from_the_original(source, project, make_project):
    project.sync()
    copy = make_project(source, "copy")
    shutil.copytree(project.folder, copy.folder, dirs_exist_ok=True)
    source.run("INSERT INTO items VALUES (2)")
    assert str(project.lake) in copy.run("sync", status=1).stderr
    assert project.sync()["shop_public.items"]["changes"] == 1


def test_state_database_of_a_newer_tarn_is_refused(project):
    project.sync()
    with closing(sqlite3.connect(project.folder / ".tarn/state.db")) as state:
        state.execute("PRAGMA user_version = 1000")
    assert "newer" in project.run("sync", status=1).stderr
