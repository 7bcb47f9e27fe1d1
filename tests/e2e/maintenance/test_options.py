"""Mistakes in the options for files and maintenance."""

import pytest

from lake_table import LakeTable
from source_database import Source


@pytest.fixture(scope="module")
def unused_source(postgres):
    with Source(postgres) as source:
        yield source


@pytest.fixture
def unsynced(unused_source, make_project):
    return make_project(unused_source)


def assert_refused_at(project, key):
    lines = (project.folder / "tarn.yaml").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, start=1) if f" {key}: " in line]
    assert f"tarn.yaml:{number}" in project.run("sync", status=2).stderr
    assert not project.lake.exists()


@pytest.mark.parametrize(
    "options",
    [
        {"partition_by": ["week(at)"]},
        {"partition_by": ["month(at"]},
        {"partition_by": ["bucket(id)"]},
        {"partition_by": ["bucket(0, id)"]},
        {"partition_by": ["truncate(-1, id)"]},
        {"partition_by": [""]},
        {"deletes": "equality"},
        {"delta": "perhaps"},
        {"delta": True, "deletes": "position"},
        {"retain": "soon"},
        {"retain": {"column": "at"}},
    ],
    ids=str,
)
def test_bad_table_option_is_refused_with_its_line(options, unsynced):
    LakeTable(unsynced, "t").configure(**options)
    assert_refused_at(unsynced, "tables")


@pytest.mark.parametrize("key", ["keep_recent", "keep_history", "keep_orphans"])
def test_bad_duration_is_refused_with_its_line(key, unsynced):
    unsynced.configure_lake(**{key: "-1d"})
    assert_refused_at(unsynced, key)


def test_option_that_does_not_fit_the_columns_stops_only_its_table(project, make_table):
    columns = "id int PRIMARY KEY, born date, ratio float8, flag boolean, tags int[]"
    mistakes = [
        ("nothing", {"partition_by": ["nothing"]}),
        ("ratio", {"partition_by": ["month(ratio)"]}),
        ("born", {"partition_by": ["hour(born)"]}),
        ("flag", {"partition_by": ["bucket(4, flag)"]}),
        ("born", {"partition_by": ["truncate(4, born)"]}),
        ("tags", {"partition_by": ["tags"]}),
        ("nothing", {"sort_by": ["nothing"]}),
        ("nothing", {"retain": {"column": "nothing", "for": "1d"}}),
        ("ratio", {"retain": {"column": "ratio", "for": "1d"}}),
    ]
    tables = [make_table(f"t{i}", columns, 1, **wrong) for i, (_, wrong) in enumerate(mistakes)]
    sound = make_table("sound", rows=1)
    project.sync(status=1)
    sound.assert_equals_source()
    status = project.status()
    for table, (column, _) in zip(tables, mistakes, strict=True):
        assert status[table.name]["state"] == "failed"
        assert column in status[table.name]["last_error"]

    project.configure(tables=None)
    assert {row["state"] for row in project.sync().values()} == {"streaming"}
    assert project.json("verify") == []


def test_column_takes_only_one_time_transform(project, make_table):
    make_table("t", "id int PRIMARY KEY, born date", partition_by=["year(born)", "day(born)"])
    result = project.run("sync", status=None)
    assert result.returncode in (1, 2)
    assert "born" in result.stderr


def test_maintain_names_an_unknown_table(project, make_table):
    make_table("t")
    project.sync()
    assert "shop_public.nothing" in project.run("maintain", "shop_public.nothing", status=2).stderr
