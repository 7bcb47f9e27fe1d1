"""A commit of many tables has their requests in flight together, and asks only for what changed."""

from collections import Counter, defaultdict

import pytest

from waiting import wait_until

TABLES = [f"t{n}" for n in range(10)]


def hold_writes_until_every_table_has_one(proxy):
    """Holds up each data file and each metadata file until all tables have got as far."""
    folders = defaultdict(set)

    def hold(exchange):
        kind = exchange.path.rpartition(".")[2]
        if exchange.method == "PUT" and exchange.path.endswith((".parquet", ".metadata.json")):
            folders[kind].add(exchange.path.rpartition("/")[0])
            wait_until(lambda: len(folders[kind]) == len(TABLES), f"a {kind} file of each table")

    proxy.fault = hold
    return folders


def test_changed_tables_are_written_together_and_nothing_is_read(source, project, proxy):
    for table in [*TABLES, "quiet"]:
        source.run(f"CREATE TABLE {table} (id int PRIMARY KEY, v int)")
        source.run(f"INSERT INTO {table} VALUES (1, 0), (2, 0)")
    project.sync()
    source.run(*(f"UPDATE {table} SET v = 1 WHERE id = 1" for table in TABLES))
    proxy.exchanges.clear()
    folders = hold_writes_until_every_table_has_one(proxy)
    project.sync()

    assert [len(tables) for tables in folders.values()] == [len(TABLES)] * 2
    methods = Counter(each.method for each in proxy.exchanges if "/shop_public/" in each.path)
    # A data file, a delete file, a manifest for each, the manifest list and the metadata.
    assert methods.pop("PUT") == 6 * len(TABLES)
    # A sync ends by checking that each table still has its metadata file.
    assert methods == {"HEAD": len(TABLES) + 1}
    project.assert_equals_source(TABLES[-1])


@pytest.mark.parametrize("refused", [".parquet", ".metadata.json"])
def test_table_whose_files_are_refused_stops_no_other(source, project, proxy, refused):
    for table in ["bad", "good"]:
        source.run(f"CREATE TABLE {table} (id int PRIMARY KEY)")
    project.sync()
    source.run("INSERT INTO bad VALUES (1); INSERT INTO good VALUES (1)")
    proxy.fault = lambda exchange: (
        "denied" if "/bad-" in exchange.path and exchange.path.endswith(refused) else None
    )
    report = project.sync(status=1)
    assert report["shop_public.bad"]["state"] == "failed"
    assert project.read_with_pyiceberg("shop_public.bad") == []
    project.assert_equals_source("good")

    proxy.fault = lambda _: None
    project.sync()
    project.assert_equals_source("bad")


def test_tables_of_a_folder_are_written_together(project, proxy, tmp_path):
    (tmp_path / "drop").mkdir()
    for table in TABLES:
        (tmp_path / "drop" / f"{table}.csv").write_text("id,v\n1,2\n")
    project.remove_connection()
    project.configure(type="files", path=str(tmp_path / "drop"), quiet_time="0s")
    folders = hold_writes_until_every_table_has_one(proxy)
    project.sync()
    assert len(folders["json"]) == len(TABLES)
