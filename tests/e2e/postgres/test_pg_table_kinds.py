"""Which tables are streamed and which are polled, and which the connection takes at all."""

import pytest
from lake_checks import all_rows, messages, state, sync_and_compare

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int)"
KEYLESS = "CREATE TABLE t (id int NOT NULL, v int)"
PARTITION = "PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t DEFAULT"
GENERATED = "CREATE TABLE t (id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (v + 1) {})"

STREAMED = {
    "primary_key": KEYED,
    "full_with_key": f"{KEYED}; ALTER TABLE t REPLICA IDENTITY FULL",
    "full_without_key": f"{KEYLESS}; ALTER TABLE t REPLICA IDENTITY FULL",
    "index": f"{KEYLESS}; CREATE UNIQUE INDEX i ON t (id);"
    " ALTER TABLE t REPLICA IDENTITY USING INDEX i",
    "key_with_included_column": "CREATE TABLE t (id int, v int, PRIMARY KEY (id) INCLUDE (v))",
    "partitioned": f"{KEYED} {PARTITION}",
    "stored_generated": GENERATED.format("STORED"),
}

# Each with words that the notice must hold.
POLLED = {
    "no_key": (KEYLESS, "REPLICA IDENTITY FULL"),
    "identity_nothing": (f"{KEYED}; ALTER TABLE t REPLICA IDENTITY NOTHING", "REPLICA IDENTITY"),
    "deferrable_key": ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int)", "REPLICA IDENTITY"),
    "dropped_identity_index": (f"{STREAMED['index']}; DROP INDEX i", "REPLICA IDENTITY"),
    "unlogged": ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY, v int)", "SET LOGGED"),
    "keyless_partitioned": (f"{KEYLESS} {PARTITION}", "primary key"),
    "virtual_generated": (GENERATED.format("VIRTUAL"), "generated"),
}


def write_twice(source, project):
    source.run("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    first = project.run("sync")
    source.run("UPDATE t SET v = 10 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    return first, sync_and_compare(project)["shop_public.t"]


def published(source):
    return sorted(name for (name,) in source.query("SELECT tablename FROM pg_publication_tables"))


@pytest.mark.sampled
@pytest.mark.parametrize("kind", STREAMED)
def test_table_with_an_identity_is_streamed(kind, source, project):
    source.run(STREAMED[kind])
    _, report = write_twice(source, project)
    assert (report["state"], report["copied"], report["changes"]) == ("streaming", 0, 2)
    assert list(project.tables()) == ["shop_public.t"]


@pytest.mark.sampled
@pytest.mark.parametrize("kind", POLLED)
def test_table_that_cannot_be_streamed_is_polled_with_a_notice(kind, source, project):
    create, mend = POLLED[kind]
    source.run(create)
    first, report = write_twice(source, project)
    assert report["state"] == "polled"
    assert any(mend.lower() in notice.lower() for notice in messages(first, "notice"))
    assert published(source) == []


def test_stored_generated_column_is_polled_on_an_old_server(
    oldest_postgres, make_source, make_project
):
    source = make_source(oldest_postgres)
    source.run(STREAMED["stored_generated"])
    _, report = write_twice(source, make_project(source))
    assert report["state"] == "polled"


@pytest.mark.long
def test_table_is_unpublished_when_it_loses_its_identity_and_streams_once_mended(source, project):
    source.run(KEYED)
    write_twice(source, project)
    source.run("ALTER TABLE t REPLICA IDENTITY NOTHING")
    project.sync()
    assert (state(project, "t"), published(source)) == ("polled", [])
    source.run("DELETE FROM t WHERE id = 1", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
    sync_and_compare(project)
    assert (state(project, "t"), published(source)) == ("streaming", ["t"])


def test_poll_leaves_equal_rows_untouched(source, project):
    source.run(KEYLESS, "INSERT INTO t VALUES (1, 1), (1, 1), (2, 2)")
    project.sync()
    before = project.tables()["shop_public.t"]["metadata_location"]
    project.sync()
    assert project.tables()["shop_public.t"]["metadata_location"] == before


@pytest.mark.long
def test_unlogged_table_emptied_by_a_crash_is_emptied_in_the_lake(
    make_server, make_source, make_project
):
    server = make_server()
    source = make_source(server)
    project = make_project(source)
    source.run(POLLED["unlogged"][0])
    write_twice(source, project)
    server.crash()
    server.start()
    project.sync()
    assert all_rows(project, "t", "_fivetran_deleted") == [(True,)] * 3


def test_empty_tables_get_lake_tables_but_views_and_temporary_tables_do_not(source, project):
    source.run(
        KEYED,
        "CREATE TABLE no_partitions (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE VIEW seen AS TABLE t; CREATE SEQUENCE numbers; CREATE TEMP TABLE scratch (id int)",
    )
    sync_and_compare(project)
    assert sorted(project.tables()) == ["shop_public.no_partitions", "shop_public.t"]


def test_table_with_no_columns_does_not_stop_the_others(source, project):
    source.run(KEYED, "INSERT INTO t VALUES (1, 1)")
    source.run("CREATE TABLE hollow (); INSERT INTO hollow DEFAULT VALUES")
    assert project.run("sync", status=None).returncode in (0, 1)
    project.assert_equals_source("t")


@pytest.mark.sampled
@pytest.mark.parametrize("method", ["wal", "xmin"])
def test_row_level_security_fails_the_table_until_the_role_bypasses_it(
    method, source, project, use_role
):
    source.run(
        KEYED,
        "INSERT INTO t VALUES (1, 1), (2, 2)",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id = 1)",
        "CREATE TABLE open (id int PRIMARY KEY); INSERT INTO open VALUES (1)",
        "CREATE PUBLICATION everything FOR TABLE t, open",
    )
    role = use_role("REPLICATION")
    project.configure(method=method, publication="everything" if method == "wal" else None)
    assert "BYPASSRLS" in project.run("sync", status=1).stderr
    assert state(project, "t") == "failed"
    assert "shop_public.t" not in project.tables()
    project.assert_equals_source("open")
    source.run(f"ALTER ROLE {role} BYPASSRLS")
    sync_and_compare(project)


def test_tables_that_the_role_cannot_read_are_left_out(source, project, use_role):
    source.run(KEYED)
    use_role()
    source.run("CREATE TABLE private (id int PRIMARY KEY)")
    project.configure(method="xmin")
    project.sync()
    assert list(project.tables()) == ["shop_public.t"]


def test_revoked_table_keeps_its_rows_and_catches_up_once_granted_again(source, project, use_role):
    source.run(KEYED, "INSERT INTO t VALUES (1, 1)")
    role = use_role()
    project.configure(method="xmin")
    project.sync()
    source.run(f"REVOKE SELECT ON t FROM {role}", "INSERT INTO t VALUES (2, 2)")
    result = project.run("sync", status=None)
    assert "public.t" in result.stderr
    assert all_rows(project, "t", "id", "_fivetran_deleted") == [(1, False)]
    source.run(f"GRANT SELECT ON t TO {role}")
    sync_and_compare(project)


def test_include_and_exclude_choose_tables_by_pattern(source, project):
    source.run("CREATE SCHEMA other")
    for name in ["orders", "audit_log", "audit_old", "other.orders", "other.kept"]:
        source.run(f"CREATE TABLE {name} (id int PRIMARY KEY)")
    project.configure(include=["public.*", "other.k?pt"], exclude=["public.audit_*"])
    project.sync()
    assert sorted(project.tables()) == ["shop_other.kept", "shop_public.orders"]
    assert published(source) == ["kept", "orders"]


@pytest.mark.long
def test_excluded_table_keeps_its_rows_and_catches_up_once_included_again(source, project):
    source.run(KEYED, "INSERT INTO t VALUES (1, 1), (2, 2)")
    project.sync()
    project.configure(exclude=["public.t"])
    source.run("DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (3, 3)")
    project.sync()
    assert (state(project, "t"), published(source)) == ("excluded", [])
    assert all_rows(project, "t", "id", "_fivetran_deleted") == [(1, False), (2, False)]
    project.configure(exclude=None)
    project.sync()
    assert all_rows(project, "t", "id", "_fivetran_deleted") == [(1, True), (2, False), (3, False)]
