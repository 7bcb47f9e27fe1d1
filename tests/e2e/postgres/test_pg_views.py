"""Views, materialized views, hypertables, and tables that others inherit from."""

import pytest
from lake_checks import MODES, all_rows, assert_has_only, files_holding, messages, state

BASE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'a')"
# As much of TimescaleDB's catalog as Tarn reads.
TIMESCALE = """CREATE SCHEMA _timescaledb_catalog; CREATE SCHEMA _timescaledb_internal;
    CREATE TABLE _timescaledb_catalog.hypertable (id serial, schema_name name, table_name name)"""


def include(project, *names, **options):
    project.configure(include=[f"public.{name}" for name in names], **options)


def add_chunk(source, parent, name, rows):
    source.run(
        f"CREATE TABLE {name} (PRIMARY KEY (ts, id)) INHERITS ({parent})",
        f"INSERT INTO {name} VALUES {rows}",
    )


def test_views_are_polled_only_if_they_are_named(source, project):
    source.run(
        BASE,
        "CREATE FUNCTION total() RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM t'",
        "CREATE VIEW v AS SELECT v, total() FROM t; CREATE VIEW unnamed AS TABLE t",
        "CREATE MATERIALIZED VIEW mv AS TABLE t",
    )
    include(project, "*", "v", "mv", "typo", tables={"public.mv": {"primary_key": ["id"]}})
    assert "public.typo" in messages(project.run("sync"), "warning")[0]
    source.run("UPDATE t SET v = 'b' WHERE id = 1; INSERT INTO t VALUES (3, 'a')")
    source.run("REFRESH MATERIALIZED VIEW mv")
    assert {name: row["state"] for name, row in project.sync().items()} == {
        "shop_public.mv": "polled",
        "shop_public.t": "streaming",
        "shop_public.v": "polled",
    }
    assert_has_only(project, "v")
    assert all_rows(project, "mv", "id", "v") == [(1, "b"), (2, "a"), (3, "a")]


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("key", [[], ["id"]], ids=["keyless", "keyed"])
@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW"])
def test_view_that_is_replaced_or_dropped(kind, key, mode, source, project):
    source.run(BASE, f"CREATE {kind} v AS TABLE t")
    include(project, "v", mode=mode, chunk_size="16KB")
    project.configure(tables={"public.v": {"primary_key": key}} if key else None)
    project.sync()
    if kind == "VIEW":
        same_relation = "CREATE OR REPLACE VIEW v AS SELECT id, upper(v) AS v, 7 AS n FROM t"
    else:
        same_relation = "CREATE UNIQUE INDEX ON v (id); REFRESH MATERIALIZED VIEW CONCURRENTLY v"
    for change in [
        "DELETE FROM t WHERE id = 1; INSERT INTO t SELECT generate_series(3, 2000), 'c'",
        same_relation,
        f"DROP {kind} v; CREATE {kind} v AS SELECT length(v) AS size, id FROM t WHERE id < 4",
    ]:
        source.run(change)
        project.sync()
        assert_has_only(project, "v")
    source.run(f"DROP {kind} v")
    project.sync()
    assert state(project, "v") == "dropped"
    assert len(project.read_with_pyiceberg("shop_public.v")) == 2


@pytest.mark.long
def test_faulty_view_fails_alone_and_keeps_its_rows(source, project):
    source.run(
        BASE,
        "CREATE TABLE raw (id int, n text); INSERT INTO raw VALUES (1, '1')",
        "CREATE VIEW v AS SELECT id, n::int FROM raw",
        "CREATE MATERIALIZED VIEW mv AS TABLE t",
    )
    include(project, "t", "v", "mv", tables={"public.v": {"primary_key": "id"}})
    project.sync()
    for row, words in [
        ("1, '2'", "same in two rows"),
        ("NULL, '2'", "NULL"),
        ("2, 'SECRET'", "22P02"),
    ]:
        source.run(f"DELETE FROM raw WHERE n <> '1'; INSERT INTO raw VALUES ({row})")
        assert words in project.run("sync", status=1).stderr
        assert all_rows(project, "v", "id", "n", "_fivetran_deleted") == [(1, 1, False)]
    assert files_holding(project, "SECRET") == []
    source.run("DELETE FROM raw WHERE id = 2; REFRESH MATERIALIZED VIEW mv WITH NO DATA")
    assert "has not been populated" in project.run("sync", status=1).stderr
    assert (state(project, "t"), state(project, "v")) == ("streaming", "polled")
    assert len(project.read_with_pyiceberg("shop_public.mv")) == 2
    project.configure(
        tables={"public.v": {"primary_key": "nope"}, "public.t": {"primary_key": "v"}}
    )
    errors = project.run("sync", status=1).stderr
    assert "names nope" in errors
    assert "only for views" in errors


@pytest.mark.long
def test_view_does_not_reveal_what_its_table_keeps_private(source, project):
    source.run(
        "CREATE TABLE people (id int PRIMARY KEY, email text, tax_no text, age int)",
        "INSERT INTO people VALUES (1, 'SECRET', 'SECRET', 30), (2, 'SECRET', 'SECRET', 9)",
        "CREATE TABLE extra AS SELECT 1 AS a, 2 AS b, 3 AS c, 4 AS d, 5 AS e",
        "CREATE VIEW inner_view AS SELECT * FROM people, extra",
        "CREATE VIEW wide AS TABLE inner_view",
        "CREATE VIEW renamed AS SELECT id, email AS contact FROM people",
    )
    tables = {"public.people": {"hash": ["email"], "block": ["tax_no"]}}
    include(project, "people", "wide", "renamed", tables=tables)
    assert "under another name" in project.run("sync", status=1).stderr
    own = {"hash": ["contact"], "primary_key": ["id"], "where": "id = 1"}
    project.configure(tables=tables | {"public.renamed": own})
    project.sync()
    assert all_rows(project, "renamed", "contact") == all_rows(project, "wide", "email")[:1]
    assert files_holding(project, "SECRET") == []


LEAKING_VIEWS = {
    "renamed": "SELECT id, email AS contact FROM people",
    "computed": "SELECT id, email, lower(email) AS lowered FROM people",
    "borrowed_name": "SELECT email, name || email AS name FROM people",
    "swapped": "SELECT name AS email, email AS name FROM people",
    "whole_row": "SELECT id, to_jsonb(people) AS everything FROM people",
    "of_partition": "SELECT id, email AS contact FROM people_1",
    "nested": "SELECT contact FROM renamed",
    "altered": "SELECT id, email FROM people",
    "names_swapped": "SELECT name, email FROM people",
    "of_parent": "SELECT email AS contact FROM base",
    "in_union": "SELECT name, email FROM people UNION ALL SELECT email, name FROM people",
}
SWAP = ["name TO x", "email TO name", "x TO email"]
HARMLESS_VIEWS = {
    "plain": 'SELECT id, email, "a b" FROM people_1 WHERE id > 0',
    "public_only": "SELECT id, upper(name) AS shout FROM people",
}


@pytest.mark.parametrize("scope", ["connection", "unselected_table"])
def test_view_that_may_show_a_private_column_under_another_name_stops(source, project, scope):
    views = LEAKING_VIEWS | HARMLESS_VIEWS
    source.run(
        """CREATE TABLE people (id int PRIMARY KEY, name text, email text, "a b" int)
           PARTITION BY RANGE (id)""",
        "CREATE TABLE people_1 PARTITION OF people DEFAULT",
        "INSERT INTO people VALUES (1, 'ann', 'SECRET')",
        "CREATE TABLE base (email text); CREATE TABLE vips () INHERITS (base)",
        "INSERT INTO vips VALUES ('SECRET')",
        *(f"CREATE VIEW {name} AS {query}" for name, query in views.items()),
        *(f"ALTER VIEW names_swapped RENAME {each}" for each in SWAP),
        "ALTER VIEW altered RENAME COLUMN email TO contact",
    )
    keyed = {f"public.{name}": {"primary_key": ["id"]} for name in ("plain", "computed")}
    private = {"hash": ["email"]}
    if scope == "connection":
        include(project, "vips", *views, tables=keyed, **private)
    else:
        tables = keyed | {"public.people": private, "public.vips": private}
        include(project, "vips", *views, tables=tables)
    errors = project.run("sync", status=1).stderr
    assert errors.count("under another name") >= len(LEAKING_VIEWS)
    assert set(project.tables()) == {f"shop_public.{name}" for name in ["vips", *HARMLESS_VIEWS]}

    source.run(
        "CREATE OR REPLACE VIEW plain AS " + views["plain"].replace('"a b"', '"a b", email x')
    )
    assert "public.plain: it reads the private column" in project.run("sync", status=1).stderr
    assert files_holding(project, "SECRET") == []


@pytest.mark.parametrize(
    "change",
    ["listed", *(pytest.param(each, marks=pytest.mark.long) for each in ("paused", "renamed"))],
)
def test_view_loses_what_it_had_synced_of_a_column_that_becomes_private(source, project, change):
    column = "contact" if change == "renamed" else "email"
    source.run(
        f"CREATE TABLE people (id int PRIMARY KEY, {column} text, name text)",
        "INSERT INTO people VALUES (1, 'SECRET', 'ann'), (2, 'SECRET', 'bob')",
        f"CREATE VIEW v AS SELECT id, lower(name) AS name, {column} AS address FROM people",
        "CREATE VIEW harmless AS SELECT id, upper(name) AS name FROM people",
    )
    include(project, "v", "harmless", hash=["*email*"] if change == "renamed" else None)
    project.sync()
    source.run("DELETE FROM people WHERE id = 2")
    project.sync()
    if change == "renamed":
        source.run("ALTER TABLE people RENAME contact TO email")
    else:
        project.configure(tables={"public.people": {"hash": ["email"]}})
    if change == "paused":
        project.run("pause", "shop")
    assert "its rows are removed" in project.run("sync", status=int(change != "paused")).stderr
    assert files_holding(project, "SECRET") == []
    assert (all_rows(project, "v", "id"), len(all_rows(project, "harmless", "id"))) == ([], 2)

    project.run("resume", "shop")
    assert "its rows are removed" not in project.run("sync", status=1).stderr
    project.configure(tables={"public.v": {"hash": ["address"]}})
    project.sync()
    assert all_rows(project, "v", "name") == [("ann",)]
    assert files_holding(project, "SECRET") == []


@pytest.mark.long
def test_stopped_view_keeps_the_rows_that_it_can_conceal_by_name(source, project):
    source.run(
        "CREATE TABLE people AS SELECT 1 id, 'SECRET' email, 'SECRET' phone, 'ann' AS name",
        "CREATE VIEW filtered AS SELECT id, phone FROM people WHERE email <> ''",
        "CREATE VIEW replaced AS SELECT id, upper(name) AS name FROM people",
    )
    include(project, "filtered", "replaced")
    project.sync()
    source.run(
        "CREATE OR REPLACE VIEW replaced AS SELECT id, upper(name) AS name, email FROM people"
    )
    project.configure(tables={"public.people": {"hash": ["email", "phone"]}})
    assert project.run("sync", status=1).stderr.count("under another name") == 2
    assert all_rows(project, "filtered", "id") == all_rows(project, "replaced", "id") == [(1,)]
    assert files_holding(project, "SECRET") == []


@pytest.mark.parametrize("selected", [pytest.param(["t"], marks=pytest.mark.long), []])
def test_view_stops_while_its_table_has_a_misspelt_private_column(source, project, selected):
    source.run("CREATE TABLE t AS SELECT 1 id, 'SECRET' email; CREATE VIEW v AS TABLE t")
    tables = {"public.t": {"hash": ["emial"]}, "public.v": {"primary_key": ["id"]}}
    include(project, "v", *selected, tables=tables)
    assert "must be corrected first" in project.run("sync", status=1).stderr
    assert files_holding(project, "SECRET") == []


@pytest.mark.long
def test_view_stops_when_its_table_gets_a_row_filter(source, project):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'SECRET')",
        "CREATE VIEW v AS TABLE t",
    )
    keyed = {"primary_key": ["id"]}
    include(project, "t", "v", tables={"public.v": keyed})
    project.sync()
    where = {"where": "id = 1"}
    for entry in keyed, keyed | {"hash": ["x*"]}:
        project.configure(tables={"public.t": where, "public.v": entry})
        assert "public.v: it reads public.t, whose rows" in project.run("sync", status=1).stderr
    project.configure(tables={"public.t": where, "public.v": keyed | where})
    project.sync()
    assert files_holding(project, "SECRET") == []


@pytest.mark.long
def test_view_is_no_way_round_a_publication(source, project):
    source.run(BASE, "CREATE VIEW v AS TABLE t; CREATE PUBLICATION lake FOR TABLE t WHERE (id < 2)")
    include(project, "t", "v", publication="lake")
    assert "connection of its own" in messages(project.run("sync"), "warning")[0]
    assert list(project.tables()) == ["shop_public.t"]


@pytest.mark.long
def test_foreign_table_that_is_named_is_polled(source, project):
    path = source.server.write_file(f"{source.name}.csv", "1,a\n1,a\n")
    source.run(
        "CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
        f"CREATE FOREIGN TABLE f (id int, v text) SERVER files"
        f" OPTIONS (filename '{path}', format 'csv')",
    )
    include(project, "f")
    project.sync()
    assert_has_only(project, "f")


@pytest.mark.parametrize("method", ["wal", pytest.param("xmin", marks=pytest.mark.long)])
def test_hypertable_has_the_rows_of_its_chunks(method, source, project):
    source.run(
        TIMESCALE,
        "CREATE TABLE m (ts date, id int, v int, PRIMARY KEY (ts, id))",
        "CREATE SCHEMA own; CREATE TABLE n (LIKE m)",
        "INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'public', 'm'), (2, 'public', 'n')",
    )
    add_chunk(source, "m", "_timescaledb_internal._hyper_1_1_chunk", "('2024-01-01', 1, 1)")
    add_chunk(source, "m", "_timescaledb_internal._hyper_1_2_chunk", "('2024-02-01', 1, 1)")
    project.configure(method=method)
    assert messages(project.run("sync"), "warning") == []
    add_chunk(source, "m", "_timescaledb_internal._hyper_1_3_chunk", "('2024-03-01', 1, 1)")
    add_chunk(source, "n", "own._hyper_2_4_chunk", "('2024-03-01', 1, 1)")
    source.run("DROP TABLE _timescaledb_internal._hyper_1_1_chunk; UPDATE m SET v = 2")
    assert list(project.sync()) == ["shop_public.m", "shop_public.n"]
    assert all_rows(project, "m", "v", "_fivetran_deleted") == [(1, True), (2, False), (2, False)]
    assert_has_only(project, "n")
    assert source.query("SELECT * FROM pg_publication_tables") == []


@pytest.mark.long
def test_streamed_table_that_becomes_a_hypertable_keeps_its_private_columns(source, project):
    source.run("CREATE TABLE m (ts date, id int, v text, PRIMARY KEY (ts, id))")
    project.configure(tables={"public.m": {"block": ["v"]}})
    project.sync()
    source.run("CREATE SCHEMA _timescaledb_internal")
    add_chunk(source, "m", "_timescaledb_internal._hyper_1_1_chunk", "('2024-01-01', 1, 'SECRET')")
    assert list(project.sync()) == ["shop_public.m"]
    assert_has_only(project, "m", columns="ts, id")
    assert files_holding(project, "SECRET") == []


def test_parent_whose_children_are_not_synced_gets_a_warning(source, project):
    source.run("CREATE SCHEMA _internal; CREATE TABLE m (ts date, id int, PRIMARY KEY (ts, id))")
    add_chunk(source, "m", "_internal.c1", "('2024-01-01', 1)")
    include(project, "*")
    assert "_internal.c1" in project.run("debug").stdout
    assert "_internal.c1" in messages(project.run("sync"), "warning")[0]
    project.configure(include=None)
    assert messages(project.run("plan"), "warning") == []
