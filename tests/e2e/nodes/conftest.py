import pytest
from cluster import Cluster


@pytest.fixture
def cluster(source, make_source, make_project, tmp_path):
    source.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
    return Cluster(source, make_source(), make_project, tmp_path / "lake")
