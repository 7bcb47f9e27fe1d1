"""Random changes, while `tarn serve` and `tarn maintain` race, expire everything and are killed."""

import random
import signal
import time

import pytest

from delta_log import DeltaLog

COLUMNS = "id int PRIMARY KEY, n int DEFAULT 0, body text DEFAULT repeat('large', 420)"
TABLES = {
    "plain": {"mode": "live"},
    "parted": {"mode": "soft_delete", "partition_by": ["truncate(4, n)"], "sort_by": ["id desc"]},
    "mirrored": {"mode": "live", "delta": True},
    "versioned": {"mode": "history", "deletes": "vectors", "partition_by": ["bucket(2, id)"]},
    "rewritten": {"mode": "live", "deletes": "rewrite"},
    "keyless": {"mode": "soft_delete"},
}
KEYS = 100


def random_transaction(rng):
    """The same for every table."""
    key, other = rng.randrange(KEYS), rng.randrange(KEYS)
    weights = {
        f"INSERT INTO $ SELECT generate_series({key}, {key + 3}) EXCEPT SELECT id FROM $": 30,
        f"UPDATE $ SET n = (n + 1) % 12 WHERE id % 37 = {key % 37}": 40,
        f"UPDATE $ SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM $)": 10,
        f"DELETE FROM $ WHERE id BETWEEN {key} AND {key + 2}": 20,
    }
    statements = ";".join(rng.choices(list(weights), list(weights.values()), k=rng.randint(1, 3)))
    return ";".join(statements.replace("$", table) for table in TABLES)


def write(source, rng, transactions):
    for _ in range(transactions):
        source.run(random_transaction(rng))
        # Paces the load, so that it spans many commits. Nothing waits on it.
        time.sleep(rng.uniform(0, 0.03))


def assert_tables_agree(project):
    """They commit together, so a row lost or brought back in one shows as a difference."""
    present = {
        "live": "true",
        "soft_delete": "NOT _fivetran_deleted",
        "history": "_fivetran_active",
    }
    digests = " UNION ALL ".join(
        f"SELECT count(*) AS rows, sum(hash(id, n, body))::text AS digest FROM shop_public.{name}"
        f" WHERE {present[options['mode']]}"
        for name, options in TABLES.items()
    )
    found = project.json("sql", digests)
    assert found == found[:1] * len(TABLES)


@pytest.mark.parametrize(
    ("seed", "keep_history", "rounds"),
    [
        (1, "0s", 3),
        *(
            pytest.param(seed, keep_history, 20, marks=pytest.mark.long)
            for seed, keep_history in enumerate(["0s", "1s"], start=2)
        ),
    ],
)
def test_no_row_or_file_is_lost(seed, keep_history, rounds, source, project, make_table):
    rng = random.Random(seed)
    project.configure(commit_every="50ms")
    project.configure_lake(keep_history=keep_history, keep_orphans="0s")
    tables = {name: make_table(name, COLUMNS, **options) for name, options in TABLES.items()}
    for name in tables:
        source.run(f"ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL")
        source.run(f"INSERT INTO {name} SELECT generate_series(1, {KEYS})")
    source.run("ALTER TABLE keyless DROP CONSTRAINT keyless_pkey, REPLICA IDENTITY FULL")
    project.sync()

    for _ in range(rounds):
        server = project.serve()
        for _ in range(rng.randint(1, 3)):
            maintain = project.start("maintain")
            write(source, rng, rng.randint(1, 20))
            maintain.kill()
            result = project.finish(maintain, status=None)
            assert result.returncode in (0, -signal.SIGKILL), result.stderr
        assert_tables_agree(project)
        write(source, rng, rng.randint(0, 10))
        server.stop(signal.SIGKILL)
        assert "error" not in server.log.read_text()
        for table in tables.values():
            table.assert_no_file_is_missing()

    assert {row["copied"] for row in project.sync().values()} == {0}
    project.configure_lake(keep_history="0s")
    project.run("maintain")
    for table in tables.values():
        table.assert_equals_source()
    mirrored = tables.pop("mirrored")
    log = DeltaLog(mirrored.folder())
    assert [log.read(each).rows() for each in log.readable_versions()][-1] == mirrored.all_rows()
    for table in tables.values():
        table.assert_has_exactly_the_files_it_needs()


def random_options(rng):
    deletes = rng.choice(["position", "vectors", "rewrite"])
    return {
        "deletes": deletes,
        "delta": deletes != "position" and rng.random() < 0.5,
        "partition_by": rng.choice([None, ["bucket(3, id)"], ["truncate(4, n)"]]),
        "sort_by": rng.choice([None, ["n desc"]]),
    }


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
def test_options_schemas_and_copies_change_under_maintenance(seed, source, project, make_table):
    rng = random.Random(seed)
    project.configure(commit_every="20ms", every="100ms")
    project.configure_lake(keep_history="0s", keep_orphans="0s")
    tables = [make_table(name, COLUMNS, KEYS, **options) for name, options in TABLES.items()]
    project.sync()
    server = project.serve()
    for number in range(30):
        maintain = project.start("maintain")
        for table in rng.sample(tables, 2):
            write(source, rng, rng.randint(1, 8))
            alter = f"ALTER TABLE {table.source_name}"
            match rng.randrange(5):
                case 0:
                    source.run(f"{alter} ADD IF NOT EXISTS extra int DEFAULT {number}")
                case 1:
                    source.run(f"{alter} DROP IF EXISTS extra, ALTER n TYPE bigint")
                case 2:
                    project.run(
                        "resync", "shop", f"--table=public.{table.source_name}", "--no-wait"
                    )
                case _:
                    table.configure(**random_options(rng))
        project.finish(maintain)
        if number % 5 == 4:
            project.sync()
            assert project.json("verify") == []
    server.stop()
    assert "error" not in server.log.read_text()
    for table in tables:
        table.assert_equals_source()
        table.assert_no_file_is_missing()
