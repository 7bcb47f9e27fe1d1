"""Files that others put into each of the three clouds' stores."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inferred_tables import column


@pytest.mark.long
@pytest.mark.parametrize(
    "cloud",
    [
        "minio",
        pytest.param("azurite", marks=pytest.mark.interop),
        pytest.param("gcs", marks=pytest.mark.interop),
    ],
)
def test_a_prefix_is_watched(request, make_project, cloud):
    store = request.getfixturevalue(cloud)
    project = make_project()
    bucket = store.hold_lake(project, "in/lake")
    project.configure(type="files", path=f"{bucket.url}/in", table="t")
    buffer = io.BytesIO()
    pq.write_table(pa.table({"id": [2]}), buffer)
    bucket.write("in/a b.csv.gz", gzip.compress(b"id\n1\n"))
    bucket.write("in/deep/b.parquet", buffer.getvalue())
    bucket.write("inside/c.csv", b"id\n9\n")
    project.sync()
    bucket.write("in/a b.csv.gz", gzip.compress(b"id\n3\n"))
    assert project.sync()["shop.t"]["copied"] == 1
    assert column(project, "shop.t", "id") == [3, 2]
    project.run("load", f"{bucket.url}/inside/c.csv", "raw.t")
    assert column(project, "raw.t", "id") == [9]
