"""`tarn erase` on the tables of files and events, and on their rejects."""

import json
import urllib.request

import pytest

from erased_person import KEY, MARK, erase, erase_subject, traces
from inferred_tables import column, ids, rows
from waiting import TIMEOUT_SECONDS


def post(server, *events):
    url = f"http://127.0.0.1:{server.port}/webhooks/shop"
    with urllib.request.urlopen(url, json.dumps(events).encode(), TIMEOUT_SECONDS) as reply:
        assert json.load(reply)["accepted"] == len(events)


def test_files_and_their_rejects(project, put):
    project.configure(on_error="skip")
    project.configure_subject("customer", {"shop.t": "who"})
    put("a.csv", f"id,who,v\n1,{KEY},{MARK}\n2,7,a\n3,{KEY},{MARK},extra\n4,{KEY + 1},b,extra\n")
    project.sync()
    receipts = erase_subject(project, KEY)
    assert [
        (r["table"], r["kind"], r["rows_erased"], r["complete"]) for r in receipts.values()
    ] == [
        ("shop.t", "table", 1, True),
        ("shop.t_rejects", "rejects", 1, True),
    ]
    # The column widens to text.
    put("b.csv", f"id,who,v\n5,{KEY},{MARK}\n6,guest,c\n7,{KEY},{MARK},extra\n")
    project.sync()
    assert traces(project) == []
    assert ids(project, "shop.t") == [2, 6]
    assert column(project, "shop.t_rejects", "text") == [f"4,{KEY + 1},b,extra", None]
    project.run("resync", "shop", "--discard-history")
    assert traces(project) == []


@pytest.mark.long
def test_first_rows_and_first_rejects_leave_the_person_out(project, put):
    project.configure(on_error="skip", primary_key=["id"], hash=["who"])
    project.configure_subject("customer", {"shop.t": "who"})
    put("a.csv", f"id,who,v\n1,{KEY},{MARK}\n2,7,a\n3,7,b\n4,{KEY},{MARK},extra\n")
    assert erase_subject(project, KEY)["shop.t"]["complete"]
    assert "now removed" not in project.run("sync").stderr
    put("b.csv", f"id,who,v\n2,{KEY},{MARK}\n")
    project.sync()
    assert traces(project) == []
    assert ids(project, "shop.t") == [3]


def test_condition_is_not_complete_while_a_reject_may_match(project, load):
    load(
        '{"id":1,"email":"zoë@x.de"}\n{"email":"ZO\\u00eb@x.de",\n',
        "--on-error",
        "skip",
        name="t.jsonl",
    )
    for where, complete in [
        ("email = 'zoë@x.de'", False),
        ("id > 5", False),
        ("email = 'bob@x.de' AND id > 5", True),
    ]:
        result = project.run("erase", "raw.t", "--where", where, status=0 if complete else 1)
        assert ("raw.t_rejects may have such rows" in result.stderr) != complete
    erase(project, "contains(text, 'x.de')", table="raw.t_rejects")
    assert erase(project, "email = 'zoë@x.de'", table="raw.t")["complete"]


@pytest.mark.parametrize("key", [["id"], pytest.param(None, marks=pytest.mark.long)])
def test_events_stay_out_of_the_inbox(project, key):
    def event(number, who, text):
        return {"id": number, "sentBy": {"userId": who}, "v": text}

    project.configure(type="webhook", auth="none", commit_every="1h", primary_key=key)
    project.configure_subject("customer", {"shop.events": "sent_by.userId"})
    server = project.serve()
    post(server, event(1, KEY, MARK), event(2, 7, "a"), event(3, 7, "b"))
    assert erase_subject(project, KEY)["shop.events"]["rows_erased"] == 1
    project.run("pause", "shop")
    post(server, event(4, 7, "c"), event(2, KEY, MARK), event(5, str(KEY), MARK), event(6, 8, "d"))
    assert traces(project) == []
    project.run("resume", "shop")
    project.sync()
    assert sorted(row["id"] for row in rows(project, "shop.events")) == [2, 3, 4, 6][bool(key) :]
    assert traces(project) == []


def test_condition_on_a_hashed_member_of_packed_rows(project, put):
    project.configure(packed=True, hash=["email"])
    put("a.jsonl", '{"email":"ann@x.de","n":1}\n{"email":"bob@x.de","n":2}\n')
    project.sync()
    for where in ["_data LIKE '%ann%'", "lower(_data ->> '$.email') = 'ann@x.de'"]:
        assert "is hashed" in project.run("erase", "shop.t", "--where", where, status=2).stderr
    where = "(_data ->> 'email') = 'ann@x.de' AND (_data ->> 'n')::int > 0"
    assert erase(project, where, table="shop.t")["rows_erased"] == 1


@pytest.mark.parametrize(
    ("listed", "first", "second"),
    [
        ("user", "user", "User"),
        pytest.param("user_id", "user_id", "USERID", marks=pytest.mark.long),
        pytest.param("user.id", "user", "User", marks=pytest.mark.long),
    ],
)
def test_other_spelling_of_the_column_is_searched(project, put, listed, first, second):
    def line(number, text, **people):
        values = {name: {"id": who} if "." in listed else who for name, who in people.items()}
        return json.dumps({"id": number, "v": text} | values) + "\n"

    project.configure_subject("customer", {"shop.t": listed})
    # An object with both spellings gives each a column. `user_3` is another member altogether.
    put("a.jsonl", line(1, "a", **{first: 7, second: 7, "user_3": 42}))
    project.sync()
    put("b.jsonl", line(2, MARK, **{second: 42}) + line(3, MARK, **{first: 42}))
    project.sync()
    assert erase_subject(project, 42)["shop.t"]["rows_erased"] == 2
    put("c.jsonl", line(4, MARK, **{first: 7, first.upper(): 42}) + line(5, MARK, **{second: 42}))
    project.sync()
    assert (ids(project, "shop.t"), traces(project, MARK)) == ([1], [])


@pytest.mark.long
def test_other_spelling_in_events_and_in_a_loaded_file(project, load):
    events = [{"id": 1, "user": 7, "User": 7}, {"id": 2, "User": 42, "v": MARK}]
    project.configure(type="webhook", auth="none")
    project.configure_subject("customer", {"shop.events": "user", "raw.t": "user"})
    load("".join(json.dumps(event) + "\n" for event in events), name="t.jsonl")
    post(project.serve(), *events)
    receipts = erase_subject(project, 42)
    assert [receipts[table]["rows_erased"] for table in ("shop.events", "raw.t")] == [1, 1]
    assert ids(project, "shop.events") == ids(project, "raw.t") == [1]
