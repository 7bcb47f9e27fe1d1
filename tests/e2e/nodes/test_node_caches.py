"""What a node's cache keeps of a table that another node has removed."""

from erased_person import TABLE, create_people, traces
from rest_client import create_credential, open_catalog


def test_row_copies_of_a_purged_table_leave_every_node(cluster):
    create_people(cluster.source)
    cluster.source.run("INSERT INTO people (id) SELECT generate_series(100001, 103000)")
    one, two = (cluster.node(mode="soft_delete") for _ in range(2))

    def row_copies():
        return [path for path in traces(one) if path.endswith(".rows")]

    server = one.serve()
    one.sync()
    for key in range(100001, 100007):
        cluster.source.run(f"DELETE FROM people WHERE id = {key}")
        one.sync()
    server.stop()
    assert row_copies()

    cluster.source.run("DROP TABLE people")
    two.sync()
    open_catalog(two.serve(), create_credential(two, "owner", "admin")).purge_table(TABLE)
    one.run("maintain")
    assert not row_copies()
