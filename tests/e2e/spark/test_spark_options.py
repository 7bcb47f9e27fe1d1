"""What Tarn says of `spark` and `engine`, before any job is submitted."""

import pytest

MASTER = "spark:\n  master: spark://127.0.0.1:7077\n"
MODEL = "models:\n  a.b:\n    engine: spark\n"
SHOP = "connections:\n  shop:\n    type: webhook\n    auth: none\n    table: events\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (MASTER + "  timeuot: 1h\n", 3, "timeout"),
        (MASTER + "  timeout: soon\n", 3, "timeout"),
        ("spark:\n  timeout: 1h\n", 1, "`master` is missing"),
        ("spark:\n  master: host:7077\n", 2, "spark://host:7077"),
        (MASTER + "  deploy_mode: cluster\n", 3, "only YARN and Kubernetes"),
        ("spark:\n  master: yarn\n  deploy_mode: cluster\n", 3, "catalog_url"),
        (MASTER + "  packages: [iceberg]\n", 3, "group:artifact:version"),
        (MASTER + "  conf:\n    executor.memory: 4g\n", 4, "begin with `spark.`"),
        (MASTER + "  conf:\n    spark.master: yarn\n", 4, "`master`"),
        (MASTER + "  catalog_url: http://127.0.0.1:8190/api\n", 3, "only a host and a port"),
        (MASTER + "  catalog_url: http://127.0.0.1:70000\n", 3, "only a host and a port"),
        (MASTER + "  catalog_url: https://127.0.0.1\n", 3, "serve.tls"),
        (MASTER + "  listen: 127.0.0.1\n", 3, "catalog_url"),
        (MODEL + "    sql: SELECT 1\n", 3, "no cluster"),
        (SHOP + "    compaction:\n      engine: spark\n", 7, "no cluster"),
        (SHOP + "    compaction:\n      engine: sprak\n", 7, "Did you mean `spark`"),
        (SHOP + "    compaction:\n      engin: spark\n", 7, "engine"),
        (MODEL + "    sql: SELECT 1\n    append_only: true\n" + MASTER, 5, "in full"),
        (MODEL + "    sql: SELECT 1; SELECT 2\n" + MASTER, 4, "one SELECT"),
        (MODEL + "    sql: DROP TABLE t\n" + MASTER, 4, "one SELECT"),
        (MODEL + "    sql: SELECT `a FROM t\n" + MASTER, 4, "not closed"),
    ],
)
def test_mistake_is_named_with_its_line(make_project, text, line, words):
    project = make_project()
    (project.folder / "tarn.yaml").write_text(text)
    message = project.run("plan", status=2).stderr
    assert f"tarn.yaml:{line}" in message
    assert words in message


@pytest.fixture
def lake(make_project):
    project = make_project()
    project.run("sql", "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS id")
    project.configure_spark(master="spark://127.0.0.1:7077", submit="./absent")
    return project


@pytest.mark.parametrize(
    ("sql", "missing"),
    [
        ("SELECT * FROM t JOIN s.nope USING (id)", "s.nope"),
        ("SELECT * FROM (t a LEFT JOIN (SELECT * FROM `no``pe`) b ON true)", "no`pe"),
        ("SELECT (SELECT max(id) FROM nope) FROM lake.S.T", "nope"),
        ("WITH nope AS (SELECT * FROM nope) SELECT * FROM nope", "nope"),
        ("SELECT * FROM (WITH c AS (TABLE t) TABLE c) JOIN c", "c"),
        ("WITH m AS (SELECT * FROM t), n (a) AS (FROM m) SELECT * FROM m, n JOIN m", None),
        ("WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT * FROM r) SELECT * FROM r", None),
        ("SELECT extract(year FROM d), a IS NOT DISTINCT FROM m, m FROM t ORDER BY a, m", None),
        ("SELECT 'it\\'s; FROM nope', r'\\' /* FROM /* a */ nope */ FROM t; -- FROM nope", None),
        ("SELECT * FROM range(3), VALUES (1) v JOIN LATERAL (SELECT 1 AS join, v.from)", None),
        ("SELECT * FROM t LATERAL VIEW posexplode(array(1)) e AS place, item", None),
    ],
)
def test_tables_are_told_from_other_words(lake, sql, missing):
    lake.configure_model("s.m", sql, engine="spark")
    result = lake.run("plan", status=1 if missing else 0)
    assert (f"there is no table {missing}\n" in result.stderr) == bool(missing)


def test_circle_through_both_engines_is_refused(lake):
    lake.configure_model("s.a", "SELECT `id` FROM t, b", engine="spark")
    lake.configure_model("s.b", "FROM a")
    assert "s.a reads s.b reads s.a" in lake.run("sync", status=2).stderr


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("CREATE VIEW s.x AS FROM s.t", "s.x is a view"),
        ("CREATE TABLE s.x AS SELECT TIME '10:00' AS at_time", "column at_time is of type time"),
    ],
)
def test_input_that_spark_cannot_read_is_refused(lake, statement, words):
    lake.run("sql", statement)
    lake.configure_model("s.m", "SELECT * FROM x", engine="spark")
    assert words in lake.run("plan", status=1).stderr
    assert words in lake.run("sync", status=1).stderr


def test_missing_spark_submit_is_named(lake):
    lake.configure_model("s.m", "SELECT * FROM t", engine="spark")
    assert "spark.submit" in lake.run("sync", status=1).stderr
    [check] = [row for row in lake.json("debug", status=1) if row["subject"] == "spark"]
    assert "spark.submit" in check["detail"]


def test_resync_from_a_time_is_refused(lake):
    lake.configure_model("s.m", "SELECT * FROM t", engine="spark")
    assert "--from" in lake.run("resync", "s.m", "--from", "2024-01-01", status=2).stderr
