"""Every type, encoding and kind of name, through the first copy and through the stream."""

import json
from decimal import Decimal

import pytest
from lake_checks import all_rows, column_types, messages, sync_and_compare
from odd_values import ARRAYS, TYPES, USER_TYPES, literal

from cells import Rescued
from tarn_project import scan

UNUSUAL_PRINTING = {
    "DateStyle": "'SQL, DMY'",
    "TimeZone": "'Asia/Kathmandu'",
    "IntervalStyle": "iso_8601",
    "bytea_output": "escape",
    "extra_float_digits": "-5",
    "client_encoding": "LATIN1",
    "standard_conforming_strings": "off",
    "search_path": "''",
}


def create_table_of_every_type(source, as_arrays=False):
    """Makes `v`, whose column `c<n>` has the nth type. Returns the lake's types."""
    source.run(USER_TYPES)
    columns = {}
    for number, (type_name, (_, values)) in enumerate(TYPES.items()):
        cells = [f"{literal(value)}::{type_name}" for value in values]
        if as_arrays:
            cells = [f"ARRAY[{cell}, NULL]::{type_name}[]" for cell in cells] + ["'{}'"]
        columns[f"c{number} {type_name}{'[]' if as_arrays else ''}"] = cells
    for number, (type_name, values) in enumerate(ARRAYS.items()):
        columns[f"a{number} {type_name}"] = list(map(literal, values))
    source.run(f"CREATE TABLE v (id int PRIMARY KEY, {', '.join(columns)})")
    for row in range(max(map(len, columns.values())) + 1):
        cells = [cells[row] if row < len(cells) else "NULL" for cells in columns.values()]
        source.run(f"INSERT INTO v VALUES ({row}, {', '.join(cells)})")
    return {f"c{number}": lake_type for number, (lake_type, _) in enumerate(TYPES.values())}


def assert_copy_and_stream_agree(source, project):
    sync_and_compare(project)
    columns = ", ".join(source.column_names("v")[1:])
    source.run(f"INSERT INTO v SELECT id + 100, {columns} FROM v")
    assert sync_and_compare(project)["shop_public.v"]["copied"] == 0
    source.run("UPDATE v SET id = id + 1000 WHERE id < 100", "DELETE FROM v WHERE id < 1000")
    assert sync_and_compare(project)["shop_public.v"]["copied"] == 0


@pytest.mark.sampled
@pytest.mark.parametrize("server", ["postgres", "oldest_postgres"])
@pytest.mark.parametrize("as_arrays", [False, True], ids=["scalars", "arrays"])
def test_every_type_arrives_exactly(server, as_arrays, request, make_source, make_project):
    source = make_source(request.getfixturevalue(server))
    project = make_project(source)
    expected = create_table_of_every_type(source, as_arrays)
    assert_copy_and_stream_agree(source, project)
    actual = column_types(project, "v")
    assert {name: actual[name] for name in expected} == {
        name: f"list<{lake_type}>" if as_arrays else lake_type
        for name, lake_type in expected.items()
    }


@pytest.mark.sampled
@pytest.mark.parametrize("as_arrays", [False, True], ids=["scalars", "arrays"])
def test_every_type_identifies_a_row_with_no_key(as_arrays, source, project):
    create_table_of_every_type(source, as_arrays)
    source.run("ALTER TABLE v DROP CONSTRAINT v_pkey, REPLICA IDENTITY FULL")
    assert_copy_and_stream_agree(source, project)


@pytest.mark.long
def test_print_settings_of_the_database_change_no_value(source, project):
    create_table_of_every_type(source)
    for name, value in UNUSUAL_PRINTING.items():
        source.run(f"ALTER DATABASE {source.name} SET {name} = {value}")
    assert_copy_and_stream_agree(source, project)


@pytest.mark.long
def test_new_and_extension_types_arrive_exactly(source, project):
    source.run(
        "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE DOMAIN scores AS int[]",
        "CREATE TABLE v (id int PRIMARY KEY, h hstore, c citext, m int4multirange, n numeric,"
        " hundreds numeric(3, -2), tiny numeric(2, 5), i interval, s scores, ss scores[], x xml)",
        "INSERT INTO v VALUES (1, 'a=>NULL', 'MiXed', '{[1,2),[5,9)}', 'Infinity', 12345, 0.00099,"
        """ 'infinity', '{1,2}', '{"{1}","{2,3}"}', NULL),"""
        " (2, '', '', '{}', '-Infinity', -100, 0, '-infinity', '{}', '{}', NULL)",
    )
    assert_copy_and_stream_agree(source, project)


def test_cell_holds_rounded_value_or_null_beside_the_rescued_text(source, project):
    project.configure(mode="live")
    source.run(
        "CREATE TABLE r (id int PRIMARY KEY, n numeric)",
        "INSERT INTO r VALUES (1, 0.12345678906), (2, 'NaN'), (3, 1e28), (4, 1.5)",
    )
    project.sync()
    rows = scan(project.iceberg_table("shop_public.r")).sort_by("id").to_pylist()
    assert [(row["n"], json.loads(row["_tarn_rescued"] or "null")) for row in rows] == [
        (Decimal("0.1234567891"), {"n": "0.12345678906"}),
        (None, {"n": "NaN"}),
        (None, {"n": "1" + "0" * 28}),
        (Decimal("1.5"), None),
    ]


def test_rescue_column_is_added_when_first_needed_with_one_warning(source, project):
    source.run(
        "CREATE TABLE r (id int PRIMARY KEY, due date)", "INSERT INTO r VALUES (0, '2024-01-01')"
    )
    project.sync()
    assert "_tarn_rescued" not in column_types(project, "r")
    source.run(*(f"INSERT INTO r VALUES ({n}, 'infinity')" for n in (1, 2, 3)))
    [warning] = messages(project.run("sync"), "warning")
    assert "due" in warning
    assert "_tarn_rescued" in warning
    project.assert_equals_source("r")


def test_deleted_row_keeps_its_rescued_value(source, project):
    source.run("CREATE TABLE r (id int PRIMARY KEY, n numeric)", "INSERT INTO r VALUES (1, 'NaN')")
    project.sync()
    source.run("DELETE FROM r")
    project.sync()
    assert all_rows(project, "r", "n", "_fivetran_deleted") == [(Rescued("NaN"), True)]


def test_unbounded_numeric_key_is_a_string(source, project):
    source.run("CREATE TABLE k (id numeric PRIMARY KEY)", "INSERT INTO k VALUES (1e-12), (2e-12)")
    project.sync()
    assert all_rows(project, "k", "id") == [("0.000000000001",), ("0.000000000002",)]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("encoding", "word"), [("LATIN1", "Ærø café"), ("WIN1251", "привет"), ("EUC_JP", "日本語")]
)
def test_text_of_another_encoding_arrives_as_unicode(encoding, word, make_source, make_project):
    source = make_source(options=f"ENCODING '{encoding}' TEMPLATE template0")
    project = make_project(source)
    project.configure(naming="source")
    source.run(
        f"CREATE TYPE label AS ENUM ('{word}')",
        f'CREATE TABLE v (id int, "{word}" text, l label, ws text[], doc jsonb, raw bytea,'
        f' PRIMARY KEY (id, "{word}"))',
        f"""INSERT INTO v VALUES (1, '{word}', '{word}', '{{{word}}}', '["{word}"]', '\\xe9')""",
    )
    sync_and_compare(project)
    source.run(f'INSERT INTO v SELECT 2, "{word}", l, ws, doc, raw FROM v', "UPDATE v SET id = -id")
    assert sync_and_compare(project)["shop_public.v"]["copied"] == 0
    assert all_rows(project, "v", word)[0] == (word,)


@pytest.mark.long
def test_bytes_that_are_not_utf8_are_rescued(make_source, make_project):
    source = make_source(options="ENCODING 'SQL_ASCII' TEMPLATE template0")
    project = make_project(source)
    source.run(
        "CREATE TABLE v (id int PRIMARY KEY, t text)",
        r"INSERT INTO v VALUES (1, E'caf\xe9'), (2, E'caf\xc3\xa9')",
    )
    assert_copy_and_stream_agree(source, project)
    assert [row["t"] for row in project.read_with_pyiceberg("shop_public.v")] == [
        Rescued("\\x636166e9"),
        "café",
    ]


@pytest.mark.long
def test_keys_that_are_not_utf8_stay_apart(make_source, make_project):
    source = make_source(options="ENCODING 'SQL_ASCII' TEMPLATE template0")
    project = make_project(source)
    source.run(
        "CREATE TABLE k (code text PRIMARY KEY, n int)",
        r"INSERT INTO k VALUES (E'\xe9', 1), (E'\xe8', 2), ('\xe9', 3)",
    )
    sync_and_compare(project)
    source.run("UPDATE k SET n = 10 WHERE n = 1", "DELETE FROM k WHERE n = 3")
    sync_and_compare(project)
