import pytest

from lake_table import LakeTable


@pytest.fixture
def make_table(source, project):
    """Creates a source table. With `rows`, its first column counts from 1 to that."""

    def make(name, columns="id int PRIMARY KEY, n int DEFAULT 0", rows=0, **options):
        source.run(
            f"CREATE TABLE {name} ({columns})",
            f"INSERT INTO {name} SELECT generate_series(1, {rows})",
        )
        table = LakeTable(project, name)
        if options:
            table.configure(**options)
        return table

    return make


@pytest.fixture
def sync_each(source, project):
    """Runs each transaction, with a sync after it."""

    def run(*transactions):
        for transaction in transactions:
            source.run(transaction)
            project.sync()

    return run
