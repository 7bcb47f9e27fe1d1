"""psql's commands, and the parts of pg_catalog that tools read."""

import os
import subprocess

import pytest

from postgres_server import PROGRAMS
from sql_client import run
from waiting import TIMEOUT_SECONDS


@pytest.fixture(scope="module", autouse=True)
def tables(writer):
    run(
        writer,
        """CREATE SCHEMA shop;
        CREATE TABLE shop.orders (id BIGINT NOT NULL, total DECIMAL(9,2), tags VARCHAR[],
            seen TIMESTAMPTZ, note VARCHAR DEFAULT 'none', place STRUCT(x DOUBLE));
        COMMENT ON TABLE shop.orders IS 'What was bought';
        COMMENT ON COLUMN shop.orders.total IS 'In euros';
        CREATE VIEW shop.large AS SELECT id FROM shop.orders WHERE total > 100;
        CREATE TABLE notes (words VARCHAR)""",
    )


@pytest.fixture
def psql(server, credential):
    def lines(*commands, flags=("--tuples-only",)):
        address = f"host=127.0.0.1 port={server.sql_port} dbname=lake user={credential.client_id}"
        result = subprocess.run(
            [PROGRAMS[18] / "psql", address, "-XAq", *flags, *(f"-c{text}" for text in commands)],
            env=os.environ | {"PGPASSWORD": credential.client_secret},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return lines


def test_listings(psql):
    notes, orders, large = "main|notes|table|tarn", "shop|orders|table|tarn", "shop|large|view|tarn"
    assert psql(r"\dt", r"\dv", r"\d") == [notes, orders, large, notes, large, orders]
    assert psql(r"\dt shop.*", r"\dt *.n?tes", r"\dn") == [orders, notes, "main|tarn", "shop|tarn"]
    chosen = ["BEGIN", "CREATE SCHEMA empty", "SET search_path = empty", r"\dt", "ROLLBACK"]
    assert psql(*chosen) == [notes]


def test_other_listings_answer(psql):
    lines = psql(r"\dt+ shop.*", r"\l", r"\l+", r"\dn+", r"\du", r"\df", r"\dp", r"\dx")
    assert lines[0].endswith("|What was bought")
    assert lines[1].startswith("lake|tarn|UTF8|")


def test_table_is_described(psql):
    assert psql(r"\d shop.orders", r"\d notes") == [
        "id|bigint||not null|",
        "total|numeric(9,2)|||",
        "tags|text[]|||",
        "seen|timestamp with time zone|||",
        "note|text|||'none'",
        "place|json|||",
        "words|text|||",
    ]


def test_long_description_has_comments_and_a_view_its_query(psql):
    lines = psql(r"\d+ shop.orders", r"\d+ shop.large", flags=())
    assert any(line.startswith("total|") and line.endswith("|In euros") for line in lines)
    assert "total > 100" in " ".join(lines[lines.index("View definition:") :])


def test_names_and_numbers_are_cast_as_in_postgres(writer):
    assert run(
        writer,
        """SELECT attrelid::regclass, attname, atttypid::pg_catalog.regtype::text
        FROM pg_attribute WHERE attrelid = 'shop.orders'::regclass AND attname ~* 'TAG'""",
    ) == [("shop.orders", "tags", "text[]")]
    assert run(writer, "SELECT obj_description('shop.orders'::regclass)") == [("What was bought",)]
    assert run(writer, "SELECT 'integer'::regtype::oid, 'abc' ~ 'b'") == [(23, True)]
    assert run(writer, "SELECT 'abc' ~ 'b' AS pg_like") == [(False,)]
    assert run(writer, "SELECT pg_catalog.version()")[0][0].startswith("PostgreSQL 1")
