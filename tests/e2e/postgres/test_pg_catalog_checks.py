"""A commit describes the source's tables again only if its catalogs have changed."""

import pytest

# None of these needs a new plan, and most touch only one catalog.
CATALOG_CHANGES = [
    "ALTER TABLE other RENAME COLUMN v TO w",
    "ALTER TABLE other RENAME TO another",
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'",
    "ALTER DOMAIN amount RENAME TO quantity",
    "ALTER SCHEMA spare RENAME TO unused",
    "ALTER TABLE another RENAME CONSTRAINT positive TO above_zero",
    "ALTER PUBLICATION theirs ADD TABLE another",
    "ALTER PUBLICATION theirs DROP TABLE another",
    "ALTER PUBLICATION theirs SET (publish = 'insert')",
    "ALTER EXTENSION plpgsql ADD TABLE another",
    "GRANT pg_read_all_data TO reader",
    "REVOKE pg_read_all_data FROM reader",
    "ALTER ROLE reader SUPERUSER",
    "ALTER ROLE reader SET lc_monetary = 'C'",
]


@pytest.fixture
def source(make_server, make_source):
    source = make_source(make_server({"log_statement": "all"}))
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE quiet (id int PRIMARY KEY, v text)",
        "CREATE TABLE other (id int PRIMARY KEY, v int CONSTRAINT positive CHECK (v > 0))",
        "CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN amount AS int; CREATE SCHEMA spare",
        "CREATE PUBLICATION theirs; CREATE ROLE reader",
    )
    return source


@pytest.fixture
def server(project):
    project.configure(include=["public.t", "public.quiet"], commit_every="50ms")
    project.sync()
    return project.serve()


def descriptions(source):
    return source.server.log.read_text().count("WITH RECURSIVE tree")


def commit_a_row(project, server):
    rows = project.source.value("INSERT INTO t SELECT count(*) + 1 FROM t RETURNING id")
    server.wait_until(lambda: project.tables()["shop_public.t"]["rows"] == rows, "the row")


def test_only_a_change_of_the_catalogs_leads_to_a_description(source, project, server):
    commit_a_row(project, server)
    before = descriptions(source)
    commit_a_row(project, server)
    commit_a_row(project, server)
    assert descriptions(source) == before

    for count, statement in enumerate(CATALOG_CHANGES, before + 1):
        source.run(statement)
        server.wait_until(lambda count=count: descriptions(source) >= count, statement)
    commit_a_row(project, server)
    assert descriptions(source) == before + len(CATALOG_CHANGES)


def test_table_without_changes_follows_its_schema_by_the_next_commit(source, project, server):
    commit_a_row(project, server)
    source.run("ALTER TABLE quiet RENAME COLUMN v TO w")
    commit_a_row(project, server)
    assert project.iceberg_table("shop_public.quiet").schema().column_names[:2] == ["id", "w"]
