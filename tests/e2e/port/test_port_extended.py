"""Prepared statements, portals and pipelines."""

import struct
import time

import pytest
from wire_client import (
    BINARY,
    FLUSH,
    SYNC,
    TEXT,
    bind,
    close,
    describe,
    execute,
    message,
    parse,
    statement,
)

from sql_client import run

INT4, INT8, TEXT_OID, NUMERIC, DATE = 23, 20, 25, 1700, 1082


def test_named_statement_is_described_and_run_with_other_values(wire):
    text = "SELECT $2 + 1 AS next, $1 AS word, $3::date AS day, 1.5::DECIMAL(9,2) AS price"
    answer = wire.ask(parse(text, "s", [0, INT8]), describe("S", "s"), SYNC)
    assert answer.types == "1tTZ"
    assert struct.unpack("!h3i", answer.bodies("t")[0]) == (3, TEXT_OID, INT8, DATE)
    assert answer.columns == [
        ("next", INT8, 8, -1, TEXT),
        ("word", TEXT_OID, -1, -1, TEXT),
        ("day", DATE, 4, -1, TEXT),
        ("price", NUMERIC, -1, (9 << 16) + 2 + 4, TEXT),
    ]
    answer = wire.ask(
        bind("a", "1", "2024-02-29", statement="s"),
        execute(),
        bind(
            None,
            struct.pack("!q", 9),
            None,
            statement="s",
            formats=[TEXT, BINARY, TEXT],
            results=[BINARY, TEXT, TEXT, TEXT],
        ),
        execute(),
        SYNC,
    )
    assert answer.rows == [
        [b"2", b"a", b"2024-02-29", b"1.50"],
        [struct.pack("!q", 10), None, None, b"1.50"],
    ]


def test_describing_runs_nothing(wire, writer, table):
    insert = parse(f"INSERT INTO {table} VALUES ($1) RETURNING id")
    assert wire.ask(insert, describe("S"), bind("1"), describe("P"), SYNC).types == "1tT2TZ"
    delete = parse(f"DELETE FROM {table}")
    assert wire.ask(delete, describe("S"), bind(), describe("P"), SYNC).types == "1tn2nZ"
    assert run(writer, f"FROM {table}") == []


def test_empty_statement_has_its_own_answer(wire):
    assert wire.ask(parse(""), bind(), describe(), execute(), SYNC).types == "12nIZ"


@pytest.mark.parametrize(
    "value", ["'; DROP TABLE t; --", "\\", "\\'", "$2", "$$", "/*", "a\n'b", "\u00a0\u200b", ""]
)
def test_parameter_is_only_ever_a_value(wire, value):
    text = "SELECT $1, '$1', $q$ $1 $q$, E'\\'' ||\n$1 AS \"$1\" /* $2 */ -- $3"
    row = [value, "$1", " $1 ", "'" + value]
    for oid in (0, TEXT_OID):
        answer = wire.ask(parse(text, oids=[oid]), bind(value), execute(), SYNC)
        assert answer.rows == [[cell.encode() for cell in row]]


def test_untyped_parameter_takes_the_type_of_its_place(wire):
    text = """SELECT i FROM range(9) t(i)
        WHERE i > $1 AND DATE '2024-01-02' > $2 AND 'b' = ANY($3) LIMIT $4"""
    answer = wire.ask(
        parse(text), describe("S"), bind("5", "2024-01-01", "{a,b}", "2"), execute(), SYNC
    )
    assert answer.rows == [[b"6"], [b"7"]]


def test_portals_are_suspended_and_read_in_turns(wire):
    wire.query("BEGIN")
    wire.ask(parse("FROM range($1::int)"), bind("5000", portal="a"), bind("3", portal="b"), SYNC)
    assert wire.ask(execute("a", 2), SYNC).types == "DDsZ"
    assert wire.ask(execute("b", 1), SYNC).rows == [[b"0"]]
    assert wire.query("SELECT 7").rows == [[b"7"]]
    assert wire.ask(describe("P", "b"), execute("b", 5), SYNC).types == "TDDCZ"
    assert wire.ask(execute("a"), SYNC).rows == [[b"%d" % i] for i in range(2, 5000)]
    wire.query("COMMIT")
    assert wire.ask(execute("a"), SYNC).state == "34000"


def test_portal_outside_a_transaction_lasts_until_sync(wire):
    answer = wire.ask(
        parse("FROM range(1000000000000)"), bind(), execute(limit=1), FLUSH, until="s"
    )
    assert answer.rows == [[b"0"]]
    assert wire.ask(execute(limit=1), SYNC).rows == [[b"1"]]
    assert wire.ask(execute(), SYNC).state == "34000"


@pytest.mark.parametrize("later_rows", ["hash(i) = 0", "error('too late')"])
def test_rows_of_a_portal_that_nobody_asks_for_cannot_undo_a_change(
    connect, credential, later_rows
):
    wire = connect(credential)
    wire.query("SET statement_timeout = '10s'; CREATE TEMP TABLE k (n INT)")
    # DuckDB's own buffer takes about 12,000 of these rows, and a worker's socket the rest.
    rows = parse(
        "SELECT repeat('x', 10), i, i, i, i, i, i, i FROM range(10000000000000) r(i)"
        f" WHERE i < 24000 OR {later_rows}"
    )
    wire.ask(
        statement("INSERT INTO k VALUES (7)"), rows, bind(), execute(limit=1), FLUSH, until="s"
    )
    time.sleep(0.3)  # Nothing should happen, so there is no condition to wait for.
    assert wire.ask(SYNC).types == "Z"
    assert wire.query("FROM k").rows == [[b"7"]]


def test_endless_portal_can_be_left_but_not_set_aside(wire):
    endless = parse("SELECT repeat('x', 500) FROM range(1000000000000)") + bind(portal="p")
    for text, types in [("COMMIT", "CZ"), ("SELECT 1", "EZ")]:
        wire.query("BEGIN")
        wire.ask(endless, execute("p", 1), FLUSH, SYNC)
        assert wire.ask(execute("p", 1), SYNC).types == "DsZ"
        answer = wire.query(text)
        assert answer.types == types
    assert answer.state == "54000"


def test_pipeline_commits_at_its_sync_or_skips_to_it(wire, writer, table):
    def insert(value):
        return statement(f"INSERT INTO {table} VALUES ({value})")

    assert wire.ask(insert(1), FLUSH, until="C").tags == ["INSERT 0 1"]
    assert run(writer, f"FROM {table}") == []
    assert wire.ask(SYNC).status == "I"
    wire.send(insert(2), insert("NULL"), insert(3), SYNC, insert(4), insert(5), SYNC)
    failed = wire.read()
    assert (failed.types, failed.state, failed.status) == ("12C12EZ", "23502", "I")
    assert wire.read().types == "12C12CZ"
    assert wire.ask(insert(6), bind(statement="missing"), insert(7), SYNC).state == "26000"
    assert run(writer, f"FROM {table} ORDER BY id") == [(1,), (4,), (5,)]


def test_change_whose_rows_are_not_all_read_still_commits(wire, writer, table):
    insert = parse(f"INSERT INTO {table} VALUES (1), (2) RETURNING id")
    assert wire.ask(insert, bind(), execute(limit=1), SYNC).types == "12DsZ"
    assert run(writer, f"SELECT count(*) FROM {table}") == [(2,)]


def test_statement_whose_columns_changed_is_not_misread(wire, writer, table):
    run(writer, f"INSERT INTO {table} VALUES (1)")
    wire.ask(parse(f"FROM {table}", "s"), describe("S", "s"), SYNC)
    run(writer, f"ALTER TABLE {table} ALTER id TYPE BIGINT")
    again = bind(statement="s", results=[BINARY])
    assert wire.ask(again, execute(), SYNC).state == "0A000"
    assert wire.ask(again, describe(), execute(), SYNC).rows == [[struct.pack("!q", 1)]]


def test_statements_are_closed_by_message_and_by_sql(wire):
    def exists(name):
        return wire.ask(describe("S", name), SYNC).types == "tTZ"

    wire.ask(*(parse("SELECT 1", name) for name in ["a", "b", "C", "d"]), SYNC)
    assert wire.ask(parse("SELECT 2", "a"), SYNC).state == "42P05"
    assert wire.ask(close("S", "a"), close("S", "a"), close("P", "none"), SYNC).types == "333Z"
    assert wire.query('DEALLOCATE B; DEALLOCATE PREPARE "C"').tags == ["DEALLOCATE"] * 2
    assert [name for name in "abCd" if exists(name)] == ["d"]
    assert wire.ask(statement("DEALLOCATE ALL"), SYNC).tags == ["DEALLOCATE ALL"]
    assert not exists("d")


def test_prepared_statements_are_limited(wire):
    answer = wire.ask(*(parse("SELECT 1", f"s{i}") for i in range(1001)), SYNC)
    assert (answer.types, answer.state) == ("1" * 1000 + "EZ", "54000")
    assert wire.ask(statement("SELECT 1"), SYNC).rows == [[b"1"]]


def with_value(oid, value, format_code=TEXT):
    return parse("SELECT $1", oids=[oid]) + bind(value, formats=[format_code]) + execute()


MISTAKES = {
    "two statements": (parse("SELECT 1; SELECT 2"), "42601"),
    "parameter 0": (parse("SELECT $0"), "42P02"),
    "parameter 65536": (parse("SELECT $65536"), "42P02"),
    "too few values": (parse("SELECT $1, $2") + bind("1"), "08P01"),
    "too many formats": (parse("SELECT 1") + bind(results=[0, 0]) + execute(), "08P01"),
    "unknown format": (parse("SELECT 1") + bind(results=[2]), "08P01"),
    "unended string": (message("P", b"name"), "08P01"),
    "short message": (message("E", b"\0\0"), "34000"),
    "long message": (message("C", b"S\0more"), "08P01"),
    "unknown subject": (describe("X"), "08P01"),
    "value past the end": (parse("SELECT $1") + message("B", b"\0\0\0\0\0\1\x7f\0\0\0"), "08P01"),
    "negative size": (parse("SELECT $1") + message("B", b"\0\0\0\0\0\1\xff\0\0\0\0\0"), "08P01"),
    "zero byte": (with_value(TEXT_OID, b"a\0b"), "22021"),
    "short integer": (with_value(INT4, b"\1", BINARY), "22P03"),
    "SQL for an integer": (with_value(INT4, "1+1"), "22P02"),
    "SQL for a numeric": (with_value(NUMERIC, "1' AS INT) --"), "22P02"),
    "39 digits": (with_value(NUMERIC, "0." + "1" * 39), "22003"),
    "unknown binary type": (with_value(600, b"\0" * 16, BINARY), "0A000"),
    "unclosed array": (with_value(1007, "{1,2"), "22P02"),
    "deep array": (with_value(1007, "{" * 100000), "22P02"),
    "array that claims too much": (
        with_value(1007, struct.pack("!5i", 1, 0, INT4, 2**31 - 1, 1), BINARY),
        "08P01",
    ),
    "value repeated past the limit": (
        parse("SELECT " + "$1," * 1000) + bind("x" * 100000),
        "54000",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_an_error_that_the_connection_survives(wire, mistake):
    sent, state = MISTAKES[mistake]
    assert wire.ask(sent, SYNC).state == state
    assert wire.query("SELECT 1").rows == [[b"1"]]
