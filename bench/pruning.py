"""The data files that a query for one day of 20 opens, however the query reaches the table."""

from answers import Engine, checked_seconds, expect
from opened_files import opened_files
from query_lake import Lake, prepared
from report import Line, against, milliseconds, print_table
from workbench import Workbench

DAYS = 20
ROWS_A_DAY = 10_000
TARGET = 1
DAY_NUMBER, DAY = 7, "DATE '2024-01-08'"

EVENTS = f"""
    SELECT range AS id, DATE '2024-01-01' + (range // {ROWS_A_DAY})::int AS day, range % 2 AS kind
    FROM range({DAYS * ROWS_A_DAY})
"""
CALENDAR = f"SELECT DATE '2024-01-01' + range::int AS day, range AS number FROM range({DAYS})"
VIEW = "CREATE VIEW recent AS SELECT id, day AS event_day FROM events WHERE kind >= 0"
TOTALS = "SELECT count(*), sum(id) FROM"
QUERIES = {
    "The table itself": f"{TOTALS} events WHERE day = {DAY}",
    "A view": f"{TOTALS} recent WHERE event_day = {DAY}",
    "A CTE": f"WITH e AS (SELECT id, day FROM events) {TOTALS} e WHERE day = {DAY}",
    "A subquery": f"{TOTALS} (SELECT id, day AS d FROM events) WHERE d = {DAY}",
    "UNION ALL": f"""
        {TOTALS} (FROM events WHERE kind = 0 UNION ALL FROM events WHERE kind = 1) WHERE day = {DAY}
    """,
    "A join": f"{TOTALS} events e JOIN calendar c ON e.day = c.day WHERE c.day = {DAY}",
    "A view, with a computed constant": f"""
        {TOTALS} recent WHERE event_day = strptime('07/01/2024', '%d/%m/%Y')::date + 1
    """,
    "A view, with a function of the day": f"""
        {TOTALS} recent WHERE date_trunc('day', event_day) = {DAY}
    """,
}
ANSWER = [[ROWS_A_DAY, sum(range(DAY_NUMBER * ROWS_A_DAY, (DAY_NUMBER + 1) * ROWS_A_DAY))]]


def main(bench: Workbench) -> None:
    lines: list[Line] = []
    for storage in bench.options.storage:
        with prepared(bench, "pruning", storage, _build) as lake:
            lines += [_measure(lake, name) for name in QUERIES]
    print_table(f"Data files opened for one day of {DAYS}, with empty caches.", lines)


def _build(lake: Lake) -> list[str]:
    """Returns the data files of `events`."""
    lake.sql(f"""
        CREATE TABLE events (id BIGINT, day DATE, kind BIGINT) PARTITIONED BY (day);
        INSERT INTO events {EVENTS};
        CREATE TABLE calendar AS {CALENDAR};
        {VIEW}
    """)
    lake.maintain()
    files = [path for (path,) in lake.sql('SELECT file_path FROM "events$files"')]
    expect("the count of files", [[len(files)]], [[DAYS]])
    return files


def _measure(lake: Lake, name: str) -> Line:
    """Each query has a new server, since a cache would hide the files that it needs."""

    def run(engine: Engine) -> tuple[int, float]:
        with opened_files(lake, lake.facts) as opened:
            seconds = checked_seconds(engine, QUERIES[name], ANSWER)
        if not opened:
            raise RuntimeError(f"{name}: no file was seen to be opened, so the count is broken")
        return len(opened), seconds

    with lake.port(cold=True) as port:
        files, seconds = run(port)
    scans = lake.scans()
    with lake.iceberg_peer() as peer:
        for table in ("events", "calendar"):
            peer(f"CREATE VIEW {table} AS FROM {scans[f'main.{table}']}")
        peer(VIEW)
        peer_files, _ = run(peer)
    return {
        "Lake": lake.storage,
        "Through": name,
        "Files": against(files, TARGET),
        "Time": milliseconds(seconds),
        "Iceberg extension's files": peer_files,
    }
